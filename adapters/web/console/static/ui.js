// Everything on a page is built here, from elements and text nodes. No string is parsed as markup.

function dress(node, children) {
  for (const child of children.flat(Infinity)) {
    if (child === null || child === undefined || child === false || child === "") continue;
    if (child instanceof Node || typeof child !== "object") node.append(child);
    else for (const [key, value] of Object.entries(child)) {
      if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
      else if (value !== false && value !== null && value !== undefined) node.setAttribute(key, value);
    }
  }
  return node;
}

/** h("p.soft", {title: "x"}, "text", child): plain objects are attributes, the rest children. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return dress(document.createElement(tag || "div"), [{ class: classes.join(" ") || null }, children]);
}
export const svg = (tag, ...children) => dress(document.createElementNS("http://www.w3.org/2000/svg", tag), children);
export function fill(node, ...children) {
  node.replaceChildren();
  return dress(node, children);
}

export function query(params = {}) {
  const given = Object.entries(params).filter(([, value]) => value !== "" && value !== null && value !== undefined);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export async function request(method, path, body) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api${path}`, { method, ...json }).catch(() => {
    throw new Error("Denizen does not answer. Is `denizen run` still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error("Open the link that `denizen run` printed, to sign in again.");
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(Array.isArray(detail) ? detail.map((one) => one.msg).join("; ") : detail || response.statusText);
}
export async function call(method, path, body) {
  const response = await request(method, path, body);
  return response.status === 204 ? null : response.json();
}

let fading;
export function toast(text) {
  const node = document.getElementById("toast");
  node.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => node.replaceChildren(), 6000);
}

/** Runs one action at a time, and shows its error beside the control. */
async function attempt(control, place, action) {
  if (control.hasAttribute("aria-disabled")) return;
  control.setAttribute("aria-disabled", "true");
  place?.querySelector(":scope > .error")?.remove();
  try {
    await action();
  } catch (error) {
    if (place) place.append(h("p.error", { role: "alert" }, error.message));
    else toast(error.message);
  } finally {
    control.removeAttribute("aria-disabled");
  }
}

export function button(label, action, look = "") {
  const onclick = () => attempt(node, node.closest("dialog > div"), action);
  const node = h(look ? `button.${look}` : "button", { type: "button", onclick }, label);
  return node;
}
export const submit = (label, look = "primary") => h(`button.${look}`, { type: "submit" }, label);
export function form(action, ...children) {
  const node = h("form.stack", children);
  node.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(node.querySelector("[type=submit]"), node, () => action(Object.fromEntries(new FormData(node)), node));
  });
  return node;
}
export const field = (label, name, value = "", more = {}) => h("label", label, h("input", { name, value, autocomplete: "off", ...more }));
export const area = (label, name, value = "", more = {}) => h("label", label, h("textarea", { name, rows: 3, ...more }, value));
export const check = (label, name, checked) => h("label", h("input", { type: "checkbox", name, checked }), label);
export const choice = (label, name, value, options, more = {}) =>
  h("label", label, h("select", { name, "aria-label": label, ...more }, options.map(([key, text]) => h("option", { value: key, selected: key === value }, text))));

export function dialog(title, build) {
  const node = h("dialog", { "aria-label": title, onclose: () => node.remove() });
  const close = () => node.close();
  node.append(h(".stack", h(".row.spread", h("h2", title), button("Close", close, "quiet")), build(close)));
  document.body.append(node);
  node.showModal();
  node.querySelector("textarea, input")?.focus();
}
export const confirmFirst = (title, warning, label, action) =>
  dialog(title, (close) => form(async () => { await action(); close(); }, h("p", warning), h(".row", submit(label, "danger"))));

export const heading = (title, about, ...actions) => h("header.row.spread", h("", h("h1", title), h("p.soft", about)), h(".row", actions));
export const card = (title, ...children) => h("section.card", title && h("h2", title), children);
export const empty = (what, ...next) => h("p.empty", h("strong", what), next);
export const pill = (text, tone) => h(tone ? `span.pill.${tone}` : "span.pill", { title: text }, text);
export const audience = (scope) => scope && pill(scope, scope.match(/^(public|community|room|private)/)?.[0]);
export const text = (words) => h(".text", { dir: "auto" }, words ?? "(erased)");
export const count = (number) => number.toLocaleString("en");
export const usd = (amount) => (amount === null || amount === undefined ? "price unknown" : `$${amount.toFixed(amount && amount < 0.1 ? 4 : 2)}`);
export const change = (line) => h(`.text${{ "+": ".added", "-": ".removed" }[line[0]] ?? ""}`, line);
export const message = (entry) => h(".item",
  h(".row", h("strong.text", entry.author === "self" ? "The bot" : entry.name || entry.account || "The operator"), audience(entry.scope), when(entry.time)),
  text(entry.text));
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const hour = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const isToday = (date) => date.toDateString() === new Date().toDateString();
export const when = (time) => time && h("time.soft", { datetime: time }, (isToday(new Date(time)) ? hour : clock).format(new Date(time)));
export const row = (...cells) => h("tr", cells.map((cell) => h("td", cell)));
export const table = (titles, body) => h("table", h("thead", h("tr", titles.map((title) => h("th", title)))), body);

/** A list that grows by a page at each "Show more". With `titles`, it is a table. */
export async function paged(load, show, nothing, titles) {
  const body = h(titles ? "tbody" : ".stack");
  let cursor;
  async function next() {
    const page = await load(cursor);
    body.append(...page.items.map(show));
    cursor = page.next;
    more.hidden = cursor === null;
  }
  const more = button("Show more", next);
  await next();
  return body.children.length ? h(".stack", titles ? table(titles, body) : body, more) : nothing;
}
