// Lag in seconds and dead letters make the worker read from Kafka. So each is asked
// for one connector at a time, and only while its card is on the screen.

import { call, counted, find, pathOf, setItems, setText, withRest } from "./shared.js";

/** @typedef {import("./page.js").Card} Card */

const maxListed = 20;

/** The share of the time that a card's question may take. */
const duty = 0.1;

/** @type {(seconds: number) => string} */
function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

/** @type {(card: Card) => Promise<void>} */
async function showAge({ element, status }) {
  const lags = status.lag > 0 ? await call("GET", pathOf(status.name, "lag")).catch(() => []) : [];
  const oldest = lags.reduce((most, lag) => Math.max(most, lag.seconds), 0);
  setText(find(".age", element), lags.length > 0 ? `, ${duration(oldest)} behind` : "");
}

/** @type {(card: Card) => Promise<void>} */
async function showLetters({ element, status }) {
  const section = find(".letters", element);
  let [title, lines] = ["Dead-letter records", []];
  try {
    if (status.has_dead_letter_topic) {
      const sum = await call("GET", pathOf(status.name, "dead-letters"));
      title = `${counted(sum.letters + sum.without_headers, "dead-letter record")} in ${sum.dead_letter_topic}`;
      lines = withRest(sum.causes.slice(0, maxListed).map((c) => `${c.count} from ${c.topic}: ${c.cause}`), sum.causes.length);
      if (sum.without_headers > 0) lines.push(`${sum.without_headers} with no cause: set errors.deadletterqueue.context.headers.enable=true`);
    }
  } catch (error) {
    lines = [`Cannot read them: ${error.message}`];
  }
  setText(find("summary", section), title);
  setItems(find("ul", section), lines);
  section.hidden = lines.length === 0;
}

/** @type {(cards: Map<string, Card>, show: (card: Card) => Promise<void>, leastMillis: number) => Promise<never>} */
async function keepShowing(cards, show, leastMillis) {
  const dueAt = new WeakMap();
  for (;;) {
    for (const card of [...cards.values()]) {
      const started = performance.now();
      if (document.hidden || !card.isOnScreen || dueAt.get(card) > started) continue;
      await show(card);
      dueAt.set(card, started + Math.max(leastMillis, (performance.now() - started) / duty));
    }
    await new Promise((resume) => setTimeout(resume, 500));
  }
}

/** @type {(cards: Map<string, Card>) => void} */
export function followCostly(cards) {
  keepShowing(cards, showAge, 2000);
  keepShowing(cards, showLetters, 5000);
}
