// The Review page: the turns that need an eye, what the docs lack, and what a correction outdated.

import { decision } from "./controls.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { reviewItemPage } from "./review-item.js";
import { card, diffLine, empty, heading, link, pill, plural, tabs, timestamp } from "./ui.js";
import { exchange, reviewHeader } from "./verdicts.js";

const ABOUT = "Answers that went badly and questions that got none. Open one to put it right.";
const TABS = { "": "To review", corrections: "Corrected facts", handled: "Handled" };

/** @param {Page} page */
export async function reviewPage(page) {
  const { item, tab } = page.params;
  if (item) return reviewItemPage(page, item);
  const content =
    tab === "corrections" ? correctionCards(page) : itemCards(page, tab === "handled");
  return [heading("Review", ABOUT), tabs(page, TABS), await content];
}

/** @param {Api.ReviewItem} item */
function isUnanswered({ reasons }) {
  return reasons.some((reason) => !["corrected", "disliked", "outdated"].includes(reason));
}

/** @param {Page} page @param {boolean} handled */
function itemCards(page, handled) {
  let grouped = { from: "", topics: /** @type {Api.Topic[]} */ ([]), problem: "" };
  async function load() {
    const items = await page.get("/review", { handled: String(handled) });
    const from = JSON.stringify(items.filter(isUnanswered).map((item) => item.id));
    if (!handled && from !== grouped.from) {
      // Grouping calls the embedder, so it waits for a change, and the list does without it.
      grouped = await page.get("/review/topics").then(
        (topics) => ({ from, topics, problem: "" }),
        (error) => ({ from: "", topics: [], problem: error.message }),
      );
    }
    return { items, ...grouped };
  }
  return live(page, load, ({ items, topics, problem }) => {
    const whenEmpty = handled
      ? empty("Nothing is handled yet")
      : empty("Nothing needs your eye", "A thumbs-down or an unanswered question will show here.");
    const list = card("", items.length ? items.map((one) => listItem(page, one)) : whenEmpty);
    return handled ? list : h(".split", list, topicsCard(page, topics, problem));
  });
}

/** @param {Page} page @param {Api.ReviewItem} item */
function listItem(page, item) {
  async function mark() {
    await page.send("PUT", "/review/handled", { item: item.id, handled: !item.handled });
    await page.update();
  }
  const actions = [
    decision(item.handled ? "Reopen" : "Dismiss", mark, "quiet"),
    h("a.button", { href: page.link("review", { item: item.id }) }, "Open"),
  ];
  return h(".item", { "data-key": item.id }, reviewHeader(page, item, actions), exchange(item));
}

/** @param {Page} page @param {Api.ReviewItem} item */
function questionLink(page, { id, question }) {
  return h("a.text", { href: page.link("review", { item: id }), dir: "auto" }, question);
}

/** @param {Page} page @param {Api.Topic[]} topics @param {string} problem */
function topicsCard(page, topics, problem) {
  const items = topics.map(({ label, count, people, items }) =>
    h(
      ".item",
      h("h3.text", label),
      h(
        "p.soft",
        `Asked ${plural(count, "time", "times")}, by ${plural(people, "person", "people")}`,
      ),
      items.slice(0, 5).map((item) => questionLink(page, item)),
    ),
  );
  const whenEmpty = empty("No question went unanswered", "Those that do show what the docs lack.");
  return card(
    "Unanswered, by topic",
    problem ? h("p.error", problem) : items.length ? items : whenEmpty,
  );
}

/** @param {Page} page */
function correctionCards(page) {
  const advice = "When you correct a line or a file, the replies that had the old one show here.";
  return live(
    page,
    () => page.get("/review/corrections"),
    (corrections) =>
      corrections.length
        ? corrections.map((correction) => correctionCard(page, correction))
        : card("", empty("No recent reply had a fact that was since corrected", advice)),
  );
}

/** @param {Page} page @param {Api.Correction} correction */
function correctionCard(page, { kind, where, before, after, time, replies }) {
  return card(
    "",
    h(".row", pill(kind), h("h2.text", where), timestamp(time)),
    before && diffLine(`- ${before}`),
    after && diffLine(`+ ${after}`),
    h("p.soft", `${plural(replies.length, "reply", "replies")} had the old version in the prompt:`),
    replies.map((item) =>
      h(
        ".item",
        reviewHeader(page, item, link(page.link("review", { item: item.id }), "Open")),
        exchange(item),
      ),
    ),
  );
}
