// Names, patterns and errors are users' text: they reach the page only through textContent.

/** @typedef {{state: string, worker_id: string, trace?: string, next_retry?: string}} State */
/** @typedef {State & {id: number, partitions: number, interrupted?: boolean, last_error?: string, last_error_at?: string}} Task */
/** @typedef {{topic: string, partition: number, offset: number, cause: string, since: string, next_retry: string}} Hold */
/**
 * @typedef {object} Connector
 * @property {string} name
 * @property {string} class
 * @property {string} selects
 * @property {State} connector
 * @property {Task[]} tasks
 * @property {boolean} healthy
 * @property {Hold[]} held
 * @property {number} held_count
 * @property {{kind: string, message: string, count: number}[]} warnings
 * @property {number | null} lag
 * @property {number} records_per_second
 * @property {string[]} matched_topics
 * @property {number} matched_topic_count
 */
/** @typedef {{element: HTMLElement, rates: number[], lags: number[]}} Card */

const refreshMillis = 1000;
const samples = 120;
const partitionsPerCause = 12;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {Map<string, Card>} */
const cards = new Map();

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
const find = (selector, within = document) => within.querySelector(selector);

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(time: string) => string} */
const clock = (time) => new Date(time).toLocaleTimeString();

/** @type {(method: string, path: string) => Promise<any>} */
async function call(method, path) {
  // The origin leaves out a login in the address, which fetch would refuse.
  const answer = await fetch(location.origin + path, { method });
  const text = await answer.text();
  const body = text && JSON.parse(text);
  if (!answer.ok) throw new Error(body.message ?? answer.statusText);
  return body;
}

/**
 * Leaves unchanged text alone, so that a selection in it survives a refresh.
 * @type {(element: HTMLElement, text: string) => void}
 */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(list: HTMLElement, texts: string[]) => void} */
function setItems(list, texts) {
  while (list.children.length > texts.length) list.lastChild.remove();
  texts.forEach((text, i) => setText(list.children[i] ?? list.appendChild(document.createElement("li")), text));
}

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

/**
 * Returns a text for each cause: the partitions that it holds, and the cause.
 * @type {(c: Connector) => string[]}
 */
function holdsOf(c) {
  const texts = [...Map.groupBy(c.held, (hold) => hold.cause)].map(([cause, holds]) => {
    const places = holds.slice(0, partitionsPerCause).map((h) => `${h.topic}-${h.partition}${h.offset < 0 ? "" : ` at offset ${h.offset}`}`);
    const since = new Date(Math.min(...holds.map((h) => Date.parse(h.since))));
    return `${withRest(places, holds.length).join(", ")}; since ${since.toLocaleString()}\n${cause}`;
  });
  return c.held_count > c.held.length ? [...texts, `and ${counted(c.held_count - c.held.length, "more partition")}`] : texts;
}

/** @type {(c: Connector) => string} */
function problemOf(c) {
  const retry = (state) => (state.next_retry ? `\nNext try at ${clock(state.next_retry)}.` : "");
  if (c.connector.trace) return c.connector.trace + retry(c.connector);

  const latestFirst = c.tasks.filter((task) => task.last_error).sort((a, b) => (a.last_error_at < b.last_error_at ? 1 : -1));
  const task = latestFirst.find((t) => t.state === "FAILED") ?? latestFirst[0];
  if (!task || (task.state !== "FAILED" && c.held.some((hold) => hold.cause === task.last_error))) return "";
  return `Task ${task.id}${task.last_error_at ? ` at ${clock(task.last_error_at)}` : ""}: ${task.last_error}${retry(task)}`;
}

/** @type {(name: string) => Card} */
function newCard(name) {
  const element = find("#connector").content.firstElementChild.cloneNode(true);
  setText(find(".name", element), name);
  for (const button of element.querySelectorAll("button")) {
    button.addEventListener("click", async () => {
      const action = button.dataset.action;
      const path = `/connectors/${encodeURIComponent(name)}/${action}`;
      button.disabled = true;
      try {
        await (action === "restart" ? call("POST", `${path}?includeTasks=true`) : call("PUT", path));
        await refresh();
      } catch (error) {
        alert(`Cannot ${action} ${name}: ${error.message}`);
      }
      button.disabled = false;
    });
  }
  return { element, rates: [], lags: [] };
}

/** @type {(card: Card, c: Connector) => void} */
function fillCard({ element, rates, lags }, c) {
  const part = (selector) => find(selector, element);
  const condition = conditionOf(c);
  const problem = problemOf(c);
  const halted = ["PAUSED", "STOPPED"].includes(c.connector.state);

  part(".state").dataset.state = part(".problem").dataset.state = condition;
  setText(part(".state"), condition);
  setText(part(".class"), c.class.split(".").pop());
  setText(part(".selects"), c.selects);
  part("[data-action=pause]").hidden = halted;
  part("[data-action=resume]").hidden = !halted;
  plot(part(".rate"), rates, c.records_per_second);
  plot(part(".lag"), lags, c.lag);
  setText(part(".task-count"), counted(c.tasks.length, "task"));
  setItems(part(".tasks"), c.tasks.map((t) => `${t.id}: ${t.state} on ${t.worker_id}, ${counted(t.partitions, "partition")}`));
  setText(part(".topic-count"), counted(c.matched_topic_count, "matched topic"));
  setItems(part(".topics"), withRest(c.matched_topics, c.matched_topic_count));
  setText(part(".problem"), problem);
  part(".problem").hidden = !problem;
  setText(part(".held summary"), `${counted(c.held_count, "partition")} held`);
  setItems(part(".held ul"), holdsOf(c));
  part(".held").hidden = c.held_count === 0;
  setItems(part(".warnings ul"), c.warnings.map((w) => `${w.count.toLocaleString("en")} ${w.kind}: ${w.message}`));
  part(".warnings").hidden = c.warnings.length === 0;
}

/** @type {(listed: string[], total: number) => string[]} */
const withRest = (listed, total) => (total > listed.length ? [...listed, `and ${total - listed.length} more`] : listed);

/** @type {() => Promise<void>} */
async function refresh() {
  const { version, worker_id, workers, connectors } = await call("GET", "/ui/connectors");
  setText(find("#about"), `${version} on ${worker_id}, ${counted(workers.length, "worker")}`);

  const names = new Set(connectors.map((c) => c.name));
  for (const [name, card] of cards) {
    if (!names.has(name) && cards.delete(name)) card.element.remove();
  }
  const list = find("#connectors");
  const conditions = new Map();
  connectors.sort((a, b) => a.healthy - b.healthy);
  connectors.forEach((c, i) => {
    if (!cards.has(c.name)) cards.set(c.name, newCard(c.name));
    const card = cards.get(c.name);
    if (list.children[i] !== card.element) list.insertBefore(card.element, list.children[i] ?? null);
    fillCard(card, c);
    conditions.set(conditionOf(c), (conditions.get(conditionOf(c)) ?? 0) + 1);
  });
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
