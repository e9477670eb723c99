// One item under review: why it is there, what was asked, and what was answered.

import { h } from "./dom.js";
import { actions, audiencePill, personLink, pill, text, timestamp } from "./ui.js";

/** @type {Record<string, string | undefined>} */
const TONES = { corrected: "bad", disliked: "bad", parked: "bad" };

/** @param {Page} page @param {Api.ReviewItem} item @param {Child} [buttons] */
export function reviewHeader(page, item, buttons) {
  const { reasons, handled, account, name, room, audience, time } = item;
  return h(
    ".row",
    reasons.map((reason) => pill(reason.replace("_", " "), TONES[reason] ?? "warn")),
    handled && pill("handled", "good"),
    account && personLink(page, account, name),
    room ? h("span.soft", `in ${room}`) : audiencePill(audience),
    timestamp(time),
    actions(buttons),
  );
}

/** @param {Api.ReviewItem} item */
export function exchange({ question, reply, likes, dislikes, remarks, answer }) {
  const ratings = [likes && `${likes} liked it`, dislikes && `${dislikes} disliked it`];
  return [
    text(question),
    reply === null ? h("p.soft", "No reply") : h(".bubble.self.text", { dir: "auto" }, reply),
    likes + dislikes > 0 && h("p.soft", ratings.filter(Boolean).join(", ")),
    remarks.map((remark) => said(remark.name || remark.account || "Staff", remark.text)),
    answer && said("Your answer", answer),
  ];
}

/** @param {string} who @param {string} words */
function said(who, words) {
  return h("p.text", h("strong", h("bdi", who), ": "), words);
}
