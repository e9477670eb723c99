// Buttons, forms, dialogs and lists: the parts of a page that the operator acts on.

import { find, h } from "./dom.js";
import { table } from "./ui.js";

const TOAST_MILLISECONDS = 6000;
let toastTimer = 0;

/**
 * Shows a short notice, which fades by itself.
 * @param {string} text
 */
export function toast(text) {
  const element = find("#toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_MILLISECONDS);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Runs a control's action unless it is still running. An error is shown in the container, or in a
 * toast if there is none.
 * @param {Element} control
 * @param {Element | null} container
 * @param {() => unknown} action
 */
async function attempt(control, container, action) {
  if (control.hasAttribute("aria-disabled")) return;
  control.setAttribute("aria-disabled", "true");
  container?.querySelector(":scope > .error")?.remove();
  try {
    await action();
  } catch (error) {
    if (container) container.append(h("p.error", { role: "alert" }, messageOf(error)));
    else toast(messageOf(error));
  } finally {
    control.removeAttribute("aria-disabled");
  }
}

/** @param {string} label @param {() => unknown} action @param {string} [look] */
export function button(label, action, look) {
  const element = h("button", { type: "button", class: look }, label);
  element.addEventListener("click", () =>
    attempt(element, element.closest("dialog > div"), action),
  );
  return element;
}

/** @param {string} label */
export function submit(label, look = "primary") {
  return h("button", { type: "submit", class: look }, label);
}

/**
 * @param {(values: FormValues, element: HTMLFormElement) => unknown} action
 * @param {...Child} children
 */
export function form(action, ...children) {
  const element = h("form.stack", children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = /** @type {FormValues} */ (Object.fromEntries(new FormData(element)));
    attempt(find("[type=submit]", element), element, () => action(values, element));
  });
  return element;
}

/**
 * Submits the form of the control that an event came from.
 * @param {Event} event
 */
export function submitOwnForm(event) {
  if (event.target instanceof Element) event.target.closest("form")?.requestSubmit();
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string | number} value
 * @param {Attributes} attributes
 */
export function field(label, name, value = "", attributes = {}) {
  return h("label", label, h("input", { name, value, autocomplete: "off", ...attributes }));
}

/** @param {string} label @param {string} name @param {Attributes} attributes */
export function textArea(label, name, value = "", attributes = {}) {
  return h("label", label, h("textarea", { name, rows: 3, ...attributes }, value));
}

/** @param {string} label @param {string} name @param {boolean} [checked] */
export function checkbox(label, name, checked) {
  return h("label", h("input", { type: "checkbox", name, checked }), label);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string} chosen
 * @param {Record<string, string>} choices The text for each value.
 * @param {Attributes} attributes
 */
export function select(label, name, chosen, choices, attributes = {}) {
  const options = Object.entries(choices).map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return h("label", label, h("select", { name, "aria-label": label, ...attributes }, options));
}

/** @param {string} title @param {...Child} children */
export function openDialog(title, ...children) {
  const element = h("dialog", { "aria-label": title });
  const close = () => element.close();
  const header = h(".row.spread", h("h2", title), button("Close", close, "quiet"));
  element.addEventListener("close", () => element.remove());
  element.append(h(".stack", header, children));
  document.body.append(element);
  element.showModal();
  /** @type {HTMLElement | null} */ (element.querySelector("textarea, input"))?.focus();
  return element;
}

/**
 * Shows a warning, and runs the action only if the operator confirms it.
 * @param {string} title
 * @param {string} warning
 * @param {string} label
 * @param {() => unknown} action
 */
export function confirmFirst(title, warning, label, action) {
  async function confirmed() {
    await action();
    dialog.close();
  }
  const dialog = openDialog(
    title,
    form(confirmed, h("p", warning), h(".row", submit(label, "danger"))),
  );
}

/**
 * Builds a list that grows by a page at each "Show more".
 * @template Item
 * @param {(cursor: Api.Cursor) => Promise<Api.Paged<Item>>} load
 * @param {(item: Item) => Node} show
 * @param {Node} whenEmpty
 * @param {string[]} [titles] With these, the list is a table.
 */
export async function pagedList(load, show, whenEmpty, titles) {
  const body = h(titles ? "tbody" : ".stack");
  /** @type {Api.Cursor} */
  let cursor = null;
  async function loadNext() {
    const { items, next } = await load(cursor);
    body.append(...items.map(show));
    cursor = next;
    more.hidden = next === null;
  }
  const more = button("Show more", loadNext);
  await loadNext();
  if (!body.children.length) return whenEmpty;
  return h(".stack", titles ? table(titles, body) : body, more);
}
