// Buttons, forms and dialogs: the parts of a page that the operator acts on.

import { find, h } from "./dom.js";

const TOAST_MILLISECONDS = 6000;
const REST_MILLISECONDS = 600;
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

/**
 * Builds a button that acts without asking. It rests when its list shifts under the pointer.
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} [look]
 */
export function decision(label, action, look) {
  const element = button(label, action, look);
  element.classList.add("decides");
  return element;
}

/**
 * Makes a button that has just appeared ignore clicks for a moment.
 * @param {Element} control
 */
export function holdBack(control) {
  control.setAttribute("aria-disabled", "true");
  setTimeout(() => control.removeAttribute("aria-disabled"), REST_MILLISECONDS);
}

/**
 * Keeps the second click of a double-click from whichever button is under the pointer by then.
 * @param {MouseEvent} event
 */
export function ignoreRepeatedClick(event) {
  if (event.detail < 2 || !(event.target instanceof Element)) return;
  if (!event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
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
 * @param {Child} warning
 * @param {string} label
 * @param {() => unknown} action
 */
export function confirmFirst(title, warning, label, action) {
  async function confirmed() {
    await action();
    dialog.close();
  }
  const confirm = submit(label, "danger");
  const dialog = openDialog(title, form(confirmed, h(".text", warning), h(".row", confirm)));
  holdBack(confirm);
}
