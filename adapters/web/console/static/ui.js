// The parts of a page that only show something: headings, cards, tables, numbers and times.

import { h } from "./dom.js";

const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
});
const TIME_ONLY = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
/**
 * What became of a reply that did not simply go out, in words and in colour.
 * @type {Record<string, [string, string?] | undefined>}
 */
const REPLY_STATES = {
  waiting: ["not sent yet", "warn"],
  held: ["held for approval", "warn"],
  parked: ["parked, not sent", "bad"],
  rejected: ["rejected, never sent", "bad"],
  dropped: ["dropped, never sent", "bad"],
  erased: ["erased, never sent", "bad"],
  retracted: ["retracted", "bad"],
  failed: ["failed to answer", "bad"],
  silent: ["kept silent"],
};

/** @param {string} title @param {Child} about @param {...Child} actions */
export function heading(title, about, ...actions) {
  return h("header.row.spread", h("div", h("h1", title), h("p.soft", about)), h(".row", actions));
}

/** @param {string} title @param {...Child} children */
export function card(title, ...children) {
  return h("section.card", title && h("h2", title), children);
}

/**
 * Says that there is nothing to show, and what to do next.
 * @param {string} what
 * @param {...Child} advice
 */
export function empty(what, ...advice) {
  return h("p.empty", h("strong", what), advice);
}

/**
 * Keeps an item's buttons together, at the end of its row.
 * @param {...Child} buttons
 */
export function actions(...buttons) {
  return h(".row.actions", buttons);
}

/** @param {string} href @param {...Child} children */
export function link(href, ...children) {
  return h("a", { href }, children);
}

/** @param {string} label @param {string} [tone] */
export function pill(label, tone) {
  return h(tone ? `span.pill.${tone}` : "span.pill", { title: label }, label);
}

/** @param {string | null | undefined} state */
export function replyState(state) {
  const shown = REPLY_STATES[state ?? ""];
  return shown && pill(...shown);
}

/** @param {Visit} visit @param {string} account @param {string | null} [name] */
export function personLink(visit, account, name) {
  return link(visit.link("people", { account }), h("bdi.text", name || account));
}

/**
 * Builds the links to the parts of a page.
 * @param {Visit} visit
 * @param {Record<string, string>} titles The title for each value of the parameter `tab`.
 * @param {Params} [params]
 */
export function tabs(visit, titles, params) {
  const links = Object.entries(titles).map(([tab, title]) =>
    link(
      visit.link(visit.name, { ...params, tab }),
      { "aria-current": tab === (visit.params.tab ?? "") && "true" },
      title,
    ),
  );
  return h(".row.tabs", links);
}

/** @param {string | null | undefined} scope */
export function audiencePill(scope) {
  return scope && pill(scope, scope.match(/^(public|community|room|private)/)?.[0]);
}

/**
 * Shows what someone wrote, in the direction of its own script.
 * @param {string | null} [words]
 */
export function text(words) {
  return h(".text", { dir: "auto" }, words ?? "(erased)");
}

/** @param {number} number */
export function count(number) {
  return number.toLocaleString("en");
}

/** @param {number} number @param {string} one @param {string} many */
export function plural(number, one, many) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

/** @param {number | null} [amount] */
export function usd(amount) {
  if (amount === null || amount === undefined) return "price unknown";
  return `$${amount.toFixed(amount && amount < 0.1 ? 4 : 2)}`;
}

/**
 * Shows a time, with its date unless that is today.
 * @param {string | null} [time]
 */
export function timestamp(time) {
  if (!time) return null;
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return h("time.soft", { datetime: time }, (isToday ? TIME_ONLY : DATE_AND_TIME).format(date));
}

/**
 * Colours one line of a diff by its first character.
 * @param {string} line
 */
export function diffLine(line) {
  if (line.startsWith("+")) return h(".text.added", line);
  return h(line.startsWith("-") ? ".text.removed" : ".text", line);
}

/** @param {Api.Entry} entry */
export function messageItem(entry) {
  const author =
    entry.author === "self" ? "The bot" : entry.name || entry.account || "The operator";
  return h(
    ".item",
    h(".row", h("strong.text", author), audiencePill(entry.scope), timestamp(entry.time)),
    text(entry.text),
  );
}

/** @param {...Child} cells */
export function tableRow(...cells) {
  return h(
    "tr",
    cells.map((cell) => h("td", cell)),
  );
}

/** @param {string[]} titles @param {Node[]} rows */
export function table(titles, rows) {
  const cells = titles.map((title) => h("th", title));
  return h("table", h("thead", h("tr", cells)), h("tbody", rows));
}
