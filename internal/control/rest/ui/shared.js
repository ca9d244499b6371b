// Names, patterns, records and errors are users' text: they reach the page only through textContent.

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
export const find = (selector, within = document) => within.querySelector(selector);

/** @type {(id: string) => HTMLElement} */
export const fromTemplate = (id) => find(id).content.firstElementChild.cloneNode(true);

const whole = new Intl.NumberFormat("en");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @type {(time: string) => string} */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

/** @type {(listed: string[], total: number) => string[]} */
export const withRest = (listed, total) => (total > listed.length ? [...listed, `and ${total - listed.length} more`] : listed);

/** @type {(name: string, route: string) => string} */
export const pathOf = (name, route) => `/connectors/${encodeURIComponent(name)}/${route}`;

/** @type {(method: string, path: string) => Promise<any>} */
export async function call(method, path) {
  // The origin leaves out a login in the address, which fetch would refuse.
  const answer = await fetch(location.origin + path, { method });
  const text = await answer.text();
  const body = text && JSON.parse(text, keepDigits);
  if (!answer.ok) throw new Error(body.message ?? answer.statusText);
  return body;
}

/**
 * A record's whole numbers may not fit a double.
 * @type {(key: string, value: any, context?: {source: string}) => any}
 */
const keepDigits = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value);

/**
 * Leaves unchanged text alone, so that a selection in it survives a refresh.
 * @type {(element: HTMLElement, text: string) => void}
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(list: HTMLElement, texts: string[]) => void} */
export function setItems(list, texts) {
  while (list.children.length > texts.length) list.lastChild.remove();
  texts.forEach((text, i) => setText(list.children[i] ?? list.appendChild(document.createElement("li")), text));
}

/**
 * Moves only the elements that are out of place, and keeps the keyboard's focus.
 * @type {(list: HTMLElement, elements: HTMLElement[]) => void}
 */
export function setChildren(list, elements) {
  const [focused, wanted] = [document.activeElement, new Set(elements)];
  for (const child of [...list.children]) {
    if (!wanted.has(child)) child.remove();
  }
  elements.forEach((element, i) => {
    if (list.children[i] !== element) list.insertBefore(element, list.children[i] ?? null);
  });
  if (focused !== document.activeElement) (focused.isConnected ? focused : list.closest("article"))?.focus({ preventScroll: true });
}

/**
 * Says on the button's card what came of its action. A disabled button would lose the focus.
 * @type {(button: HTMLElement, action: () => Promise<string | void>) => void}
 */
export function onPress(button, action) {
  button.addEventListener("click", async () => {
    if (button.ariaDisabled) return;
    const outcome = find(".outcome", button.closest("article"));
    button.ariaDisabled = "true";
    try {
      setText(outcome, (await action()) ?? "");
      outcome.classList.remove("error");
    } catch (error) {
      setText(outcome, `${button.textContent}: ${error.message}`);
      outcome.classList.add("error");
    }
    button.ariaDisabled = null;
  });
}
