// One item under review: why it is there, what was asked, and what was answered.

import { h } from "./dom.js";
import { audiencePill, personLink, pill, text, timestamp } from "./ui.js";

/** @type {Record<string, string | undefined>} */
const TONES = { corrected: "bad", disliked: "bad", parked: "bad" };

/** @param {Page} page @param {Api.ReviewItem} item @param {Child} [actions] */
export function reviewHeader(page, item, actions) {
  const { reasons, handled, account, name, room, audience, time } = item;
  return h(
    ".row",
    reasons.map((reason) => pill(reason.replace("_", " "), TONES[reason] ?? "warn")),
    handled && pill("handled", "good"),
    account && personLink(page, account, name),
    room ? h("span.soft", `in ${room}`) : audiencePill(audience),
    timestamp(time),
    h("span.grow"),
    actions,
  );
}

/** @param {Api.ReviewItem} item */
export function exchange({ question, reply, likes, dislikes, remarks, answer }) {
  return [
    text(question),
    reply === null ? h("p.soft", "No reply") : h(".bubble.self.text", { dir: "auto" }, reply),
    likes + dislikes > 0 && h("p.soft", `${likes} liked it, ${dislikes} disliked it`),
    remarks.map((remark) => said(remark.name || remark.account || "Staff", remark.text)),
    answer && said("Your answer", answer),
  ];
}

/** @param {string} who @param {string} words */
function said(who, words) {
  return h("p.text", h("strong", h("bdi", who), ": "), words);
}
