// Parts of a page that keep themselves current. They hold no fields, so no typing is lost.

import { contact } from "./contact.js";
import { button, holdBack, messageOf } from "./controls.js";
import { fill, h } from "./dom.js";
import { table } from "./ui.js";

// A part that is slow to load is polled less often, so that an open console does not slow the bots.
const REST_PER_LOAD = 8;
const LONGEST_REST_MILLISECONDS = 20_000;

/**
 * Builds an element that is drawn again whenever its data changes.
 * @template Data
 * @param {Visit} visit
 * @param {() => Promise<Data> | Data} load
 * @param {(data: Data) => Child} draw
 * @param {object} options
 * @param {boolean} [options.polled] False for costly data, which then follows only our own actions.
 * @param {boolean} [options.local] True if it makes no request, and so can do without contact.
 */
export async function live(visit, load, draw, { polled = true, local = false } = {}) {
  const content = h(".stack", { tabindex: -1 });
  const warning = h("p.error", { role: "alert", hidden: true });
  const element = h(".stack", warning, content);
  const first = await load();
  let drawn = JSON.stringify(first);
  let asked = 0;
  let answered = 0;
  let restsUntil = 0;
  fill(content, draw(first));

  /** @param {boolean} isPoll */
  async function update(isPoll) {
    if (!element.isConnected || (contact.problem && !local)) return;
    if (isPoll && (!polled || answered < asked || performance.now() < restsUntil)) return;
    const [number, start] = [++asked, performance.now()];
    const [result] = await Promise.allSettled([load()]);
    if (number < answered) return;
    answered = number;
    const end = performance.now();
    restsUntil = end + Math.min(REST_PER_LOAD * (end - start), LONGEST_REST_MILLISECONDS);
    warning.hidden = result.status === "fulfilled";
    content.classList.toggle("stale", !warning.hidden);
    if (result.status === "rejected") {
      warning.textContent = `This is out of date: ${messageOf(result.reason)}`;
    } else if (JSON.stringify(result.value) !== drawn) {
      drawn = JSON.stringify(result.value);
      redraw(content, draw(result.value));
    }
  }
  visit.watch(update);
  return element;
}

/**
 * Builds a live element that shows a failure to load in its place, so that the page can do without.
 * @template Data
 * @param {Visit} visit
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child} draw
 */
export function liveOrError(visit, load, draw) {
  const attempt = () =>
    load().then(
      (data) => ({ data }),
      (error) => ({ error: messageOf(error) }),
    );
  return live(visit, attempt, (result) =>
    "data" in result ? draw(result.data) : h("p.error", result.error),
  );
}

/**
 * Builds a live list that grows by a page at each "Show more".
 * @template Item
 * @param {Visit} visit
 * @param {(cursor: Api.Cursor) => Promise<Api.Paged<Item>>} loadPage
 * @param {(item: Item) => Node} show
 * @param {Node} whenEmpty
 * @param {{ titles?: string[], polled?: boolean }} options With titles, the list is a table.
 */
export function liveList(visit, loadPage, show, whenEmpty, { titles, polled } = {}) {
  let pages = 1;
  async function load() {
    let { items, next } = await loadPage(null);
    for (let loaded = 1; loaded < pages && next !== null; loaded++) {
      const page = await loadPage(next);
      items = [...items, ...page.items];
      next = page.next;
    }
    return { items, next };
  }
  function showMore() {
    pages++;
    return visit.update();
  }
  /** @param {Api.Paged<Item>} list */
  function draw({ items, next }) {
    if (!items.length) return whenEmpty;
    const rows = items.map(show);
    return [titles ? table(titles, rows) : rows, next !== null && button("Show more", showMore)];
  }
  return live(visit, load, draw, { polled });
}

/**
 * Replaces an element's children, and keeps the focus. If buttons that decide something have moved,
 * they rest for a moment, so that a click which was meant for the old ones misses.
 * @param {HTMLElement} element
 * @param {Child} content
 */
export function redraw(element, content) {
  const deciding = () => [...element.querySelectorAll("button.decides")];
  const before = deciding().map(identity);
  const active = document.activeElement;
  const focused = active && element.contains(active) ? identity(active) : null;
  fill(element, content);
  const after = deciding().map(identity);
  if (before.some((old, index) => old !== after[index])) deciding().forEach(holdBack);
  if (focused === null) return;
  const same = [...element.querySelectorAll("a, button")].find((one) => identity(one) === focused);
  (same instanceof HTMLElement ? same : element).focus({ preventScroll: true });
}

/**
 * Names a control by its words, and by the item that it belongs to.
 * @param {Element} control
 */
function identity(control) {
  const item = control.closest("[data-key]")?.getAttribute("data-key");
  return [item, control.getAttribute("href"), control.textContent].join(" ");
}
