// The records at which a connector's tasks have failed, or its partitions are held.

import { call, clock, counted, find, fromTemplate, onPress, pathOf, setChildren, setText } from "./shared.js";

/** @typedef {{topic: string, partition: number, offset: number}} Spot */
/** @typedef {Spot & {cause: string, since: string, next_retry?: string}} Hold */

const maxShownLength = 10_000;

/** @type {(spot: Spot) => string} */
const placeOf = ({ topic, partition, offset }) => `${topic}-${partition}${offset < 0 ? "" : ` at offset ${offset}`}`;

/** @type {(name: string, route: string, spot: Spot) => Promise<any>} */
const callAt = (name, route, { topic, partition, offset }) => call("POST", `${pathOf(name, route)}?${new URLSearchParams({ topic, partition, offset })}`);

/** @type {(record: any) => string} */
function describe(record) {
  const data = (part) => record[part] ?? (record[`${part}_base64`] ? `${record[`${part}_base64`]} (Base64)` : "(null)");
  const parts = { key: data("key"), value: data("value"), headers: JSON.stringify(record.headers ?? []), converted: JSON.stringify(record.converted) };
  const shortened = (text) => (text.length > maxShownLength ? `${text.slice(0, maxShownLength)}… (sinkworker peek shows it all)` : text);
  return Object.entries(parts).map(([label, text]) => `${label}: ${shortened(text)}`).join("\n");
}

/** @type {(name: string, spot: Spot) => HTMLElement} */
function newRow(name, spot) {
  const row = fromTemplate("#stuck");
  const [record, skip, place] = [find(".record", row), find("[data-action=skip]", row), placeOf(spot)];
  setText(find(".place", row), place);
  record.hidden = skip.hidden = spot.offset < 0;
  // Only the records that come into view are read, or they would crowd out the refreshes.
  new IntersectionObserver(async (entries, observer) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    setText(record, await callAt(name, "peek", spot).then(([found]) => describe(found), (error) => `Cannot read the record: ${error.message}`));
  }).observe(record);
  skip.ariaLabel = `Skip ${place}`;
  onPress(skip, async () => {
    if (!confirm(`Skip ${place}?\n\n${name} will not deliver this record. It goes to the dead-letter topic if there is one.`)) return;
    return (await callAt(name, "skip", spot)).message;
  });
  return row;
}

/** @type {(section: HTMLElement, c: import("./page.js").Connector) => void} */
export function fillStuck(section, c) {
  const failures = c.tasks.filter((t) => t.failed_at).map((t) => ({ ...t.failed_at, cause: t.last_error, since: t.last_error_at }));
  const list = find("ul", section);
  const before = new Map([...list.children].map((row) => [find(".place", row).textContent, row]));
  const rows = [...failures, ...c.held].map((/** @type {Hold} */ hold) => {
    const row = before.get(placeOf(hold)) ?? newRow(c.name, hold);
    const retries = Date.parse(hold.next_retry) > 0;
    setText(find(".times", row), `since ${clock(hold.since)}${retries ? `, next try at ${clock(hold.next_retry)}` : ""}`);
    setText(find(".cause", row), hold.cause);
    return row;
  });
  setChildren(list, rows);

  const titles = [failures.length && `${counted(failures.length, "task")} failed at a record`, c.held_count && `${counted(c.held_count, "partition")} held`];
  setText(find("summary", section), titles.filter(Boolean).join(", "));
  section.hidden = rows.length === 0;
}
