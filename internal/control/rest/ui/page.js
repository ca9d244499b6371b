import { followCostly } from "./costly.js";
import { call, clock, counted, find, fromTemplate, onPress, pathOf, setChildren, setItems, setText, withRest } from "./shared.js";
import { fillStuck } from "./stuck.js";

/** @typedef {{state: string, worker_id: string, trace?: string, next_retry?: string}} State */
/** @typedef {State & {id: number, partitions: number, interrupted?: boolean, last_error?: string, last_error_at?: string, failed_at?: import("./stuck.js").Spot}} Task */
/**
 * @typedef {object} Connector
 * @property {string} name
 * @property {string} class
 * @property {string} selects
 * @property {boolean} has_dead_letter_topic
 * @property {State} connector
 * @property {Task[]} tasks
 * @property {boolean} healthy
 * @property {import("./stuck.js").Hold[]} held
 * @property {number} held_count
 * @property {{kind: string, message: string, count: number}[]} warnings
 * @property {number | null} lag
 * @property {number} records_per_second
 * @property {string[]} matched_topics
 * @property {number} matched_topic_count
 */
/** @typedef {{element: HTMLElement, rates: number[], lags: number[], status?: Connector, isOnScreen?: boolean, listsAllHolds: boolean}} Card */

const refreshMillis = 1000;
const samples = 120;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {Map<string, Card>} */
const cards = new Map();

const screen = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const card = cards.get(find(".name", target).textContent);
    if (card?.element === target) card.isOnScreen = isIntersecting;
  }
});

/** @type {(figure: HTMLElement, history: number[], value: number | null) => void} */
function plot(figure, history, value) {
  setText(find("b", figure), value === null ? "unknown" : compact.format(value));
  if (value === null) return;
  history.push(value);
  history.splice(0, history.length - samples);

  const peak = Math.max(...history);
  const step = 300 / Math.max(history.length - 1, 1);
  const line = history.map((v, i) => `${(i * step).toFixed(1)},${(39 - (37 * v) / (peak || 1)).toFixed(1)}`).join("L");
  find(".line", figure).setAttribute("d", `M${line}`);
  find(".area", figure).setAttribute("d", `M0,40L${line}V40Z`);
  setText(find(".peak", figure), peak > 0 ? `peak ${compact.format(peak)}` : "");
}

/**
 * Connect calls a connector RUNNING even when all its tasks have failed.
 * @type {(c: Connector) => string}
 */
function conditionOf(c) {
  if (c.tasks.some((task) => task.state === "FAILED")) return "FAILED";
  if (c.healthy || c.connector.state !== "RUNNING") return c.connector.state;
  if (c.tasks.some((task) => task.interrupted || task.next_retry)) return "RETRYING";
  return c.held_count > 0 ? "HELD" : "UNASSIGNED";
}

/** @type {(c: Connector) => string} */
function problemOf(c) {
  const retry = (state) => (state.next_retry ? `\nNext try at ${clock(state.next_retry)}.` : "");
  if (c.connector.trace) return c.connector.trace + retry(c.connector);

  const latestFirst = c.tasks.filter((task) => task.last_error).sort((a, b) => (a.last_error_at < b.last_error_at ? 1 : -1));
  const task = latestFirst.find((t) => t.state === "FAILED") ?? latestFirst[0];
  if (!task || task.failed_at || conditionOf(c) === "HELD") return "";
  return `Task ${task.id}${task.last_error_at ? ` at ${clock(task.last_error_at)}` : ""}: ${task.last_error}${retry(task)}`;
}

/** @type {(name: string) => Card} */
function newCard(name) {
  const element = fromTemplate("#connector");
  const card = { element, rates: [], lags: [], listsAllHolds: false };
  const [toggle, restart, retry, more] = ["pause", "restart", "retry", "more"].map((action) => find(`[data-action=${action}]`, element));
  const change = (method, route) => call(method, pathOf(name, route)).then(refresh);
  setText(find(".name", element), name);
  element.ariaLabel = name;
  onPress(toggle, () => change("PUT", toggle.dataset.action));
  onPress(restart, () => change("POST", "restart?includeTasks=true"));
  onPress(retry, () => change("POST", `restart?includeTasks=true&onlyFailed=${card.status.held_count === 0}`).then(() => "Trying again."));
  onPress(more, () => {
    card.listsAllHolds = !card.listsAllHolds;
    return refresh();
  });
  screen.observe(element);
  return card;
}

/**
 * The overview has only the start of each list.
 * @type {(c: Connector) => Promise<Connector>}
 */
async function withOpenLists(c) {
  const card = cards.get(c.name);
  if (!card?.isOnScreen && !card?.listsAllHolds) return c;
  if (!card.listsAllHolds && !find(".topics", card.element).parentElement.open) return c;
  const { held, matched_topics } = await call("GET", pathOf(c.name, "status")).catch(() => c); // it may be deleted just now
  return { ...c, matched_topics, held: card.listsAllHolds ? held : c.held };
}

/** @type {(card: Card, c: Connector) => void} */
function fillCard({ element, rates, lags, listsAllHolds }, c) {
  const part = (selector) => find(selector, element);
  const condition = conditionOf(c);
  const problem = problemOf(c);
  const halted = ["PAUSED", "STOPPED"].includes(c.connector.state);

  part(".state").dataset.state = part(".problem").dataset.state = condition;
  setText(part(".state"), condition);
  setText(part(".class"), c.class.split(".").pop());
  setText(part(".selects"), c.selects);
  part(".toggle").dataset.action = halted ? "resume" : "pause";
  setText(part(".toggle"), halted ? "Resume" : "Pause");
  plot(part(".rate"), rates, c.records_per_second);
  plot(part(".lag"), lags, c.lag);
  setText(part(".task-count"), counted(c.tasks.length, "task"));
  setItems(part(".tasks"), c.tasks.map((t) => `${t.id}: ${t.state} on ${t.worker_id}, ${counted(t.partitions, "partition")}`));
  setText(part(".topic-count"), counted(c.matched_topic_count, "matched topic"));
  setItems(part(".topics"), withRest(c.matched_topics, c.matched_topic_count));
  setText(part(".problem"), problem);
  part(".problem").hidden = !problem;
  fillStuck(part(".held"), c);
  part("[data-action=more]").hidden = !listsAllHolds && c.held.length === c.held_count;
  setText(part("[data-action=more]"), listsAllHolds ? "Show fewer" : "Show more");
  setItems(part(".warnings ul"), c.warnings.map((w) => `${w.count.toLocaleString("en")} ${w.kind}: ${w.message}`));
  part(".warnings").hidden = c.warnings.length === 0;
}

/** @type {() => Promise<void>} */
async function refresh() {
  const { version, worker_id, workers, connectors: overview } = await call("GET", "/ui/connectors");
  const connectors = await Promise.all(overview.map(withOpenLists));
  setText(find("#about"), `${version} on ${worker_id}, ${counted(workers.length, "worker")}`);

  const names = new Set(connectors.map((c) => c.name));
  for (const [name, card] of cards) {
    if (!names.has(name) && cards.delete(name)) screen.unobserve(card.element);
  }
  const conditions = new Map();
  connectors.sort((a, b) => a.healthy - b.healthy);
  for (const c of connectors) {
    if (!cards.has(c.name)) cards.set(c.name, newCard(c.name));
    cards.get(c.name).status = c;
    fillCard(cards.get(c.name), c);
    conditions.set(conditionOf(c), (conditions.get(conditionOf(c)) ?? 0) + 1);
  }
  setChildren(find("#connectors"), connectors.map((c) => cards.get(c.name).element));
  setText(find("#summary"), [...conditions].map(([condition, count]) => `${count} ${condition.toLowerCase()}`).join(", "));
  find("#empty").hidden = connectors.length > 0;
}

/** @type {() => Promise<void>} */
async function keepFresh() {
  try {
    if (!document.hidden || cards.size === 0) await refresh();
    find("#trouble").hidden = true;
  } catch (error) {
    setText(find("#trouble"), `The worker does not answer, so what you see may be old: ${error.message}`);
    find("#trouble").hidden = false;
  }
  setTimeout(keepFresh, refreshMillis);
}

const hint = find("#verdict").textContent;

/** @type {() => Promise<void>} */
async function tryPattern() {
  const pattern = find("#pattern").value;
  let [verdict, topics, failed] = [hint, [], false];
  try {
    if (pattern.trim()) {
      const answer = await call("GET", `/ui/match?pattern=${encodeURIComponent(pattern)}`);
      [verdict, topics] = [`Matches ${answer.matched} of ${counted(answer.total, "topic")}.`, withRest(answer.topics, answer.matched)];
    }
  } catch (error) {
    [verdict, failed] = [error.message, true];
  }
  if (pattern !== find("#pattern").value) return;
  setText(find("#verdict"), verdict);
  find("#verdict").className = failed ? "error" : "muted";
  setItems(find("#matches"), topics);
}

let typing;
find("#pattern").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(tryPattern, 200);
});
keepFresh();
followCostly(cards);
