// Each bot's health: whether it answers, and if not, why, and who waits.

import { botPath, call } from "./api.js";
import { contact } from "./contact.js";
import { decision } from "./controls.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { count, link, pill, plural, timestamp } from "./ui.js";

const STATE_TONES = { running: "good", degraded: "warn", paused: "warn", failing: "bad" };
/** @type {Record<string, string | undefined>} */
const QUEUE_TONES = { held: "warn", parked: "bad" };

/** @param {Page} page */
export function healthCards(page) {
  return live(
    page,
    () => ({ bots: contact.bots, isLost: Boolean(contact.problem) }),
    ({ bots, isLost }) => bots.map((bot) => (isLost ? unknownCard(bot) : healthCard(page, bot))),
    { local: true },
  );
}

/** @param {Api.Bot} bot */
export function statePill({ health }) {
  return health ? pill(health.state, STATE_TONES[health.state]) : pill("not running", "bad");
}

/** @param {Api.Bot} bot */
function unknownCard(bot) {
  return h("section.card.health", h(".row", h("h2", bot.name), pill("state unknown")));
}

/** @param {Page} page @param {Api.Bot} bot */
function healthCard(page, bot) {
  const { name, health, paused } = bot;
  async function togglePause() {
    await call("PUT", botPath(name, "/paused"), { paused: !paused });
    await page.update();
  }
  const tone = health ? STATE_TONES[health.state] : "bad";
  return h(
    `section.card.health.${tone}`,
    { "data-key": name, "aria-label": name },
    h(
      ".row",
      h("h2.text", link(page.link("overview", { bot: name }), name)),
      statePill(bot),
      h("span.grow"),
      bot.running && decision(paused ? "Resume" : "Pause", togglePause),
    ),
    bot.problems.map((problem) => h("p.error", problem)),
    health?.causes.map((cause) => h(cause.stops_replies ? "p.error" : "p.text", cause.text)),
    health && health.state !== "running" && whoWaits(page, name, health),
    h(".row", h("span.soft", bot.model), platformPills(bot), queuePills(page, bot)),
  );
}

/** @param {Page} page @param {string} bot @param {Api.Health} health */
function whoWaits(page, bot, { waiting, longest_waiting: longest }) {
  if (!waiting) return h("p.soft", "Nobody waits for an answer.");
  const names = longest.map(({ account, name }, index) => [
    index > 0 && ", ",
    link(page.link("people", { bot, account }), h("bdi", name || account)),
  ]);
  return h(
    "p.text",
    h("strong", `${plural(waiting, "person waits", "people wait")}: `),
    names,
    waiting > longest.length && ` and ${count(waiting - longest.length)} more`,
    h("span.soft", " · the first since "),
    timestamp(longest[0].since),
  );
}

/** @param {Api.Bot} bot */
function platformPills(bot) {
  const pills = Object.entries(bot.platforms).map(([name, connected]) =>
    connected ? pill(`${name}: connected`, "good") : pill(`${name}: disconnected`, "bad"),
  );
  return pills.length || !bot.running ? pills : pill("console and API only");
}

/** @param {Page} page @param {Api.Bot} bot */
function queuePills(page, bot) {
  const pills = Object.entries(bot.queue)
    .filter(([state, size]) => size && state !== "scheduled")
    .map(([state, size]) => pill(`${count(size)} ${state}`, QUEUE_TONES[state]));
  return pills.length > 0 && h("a.row", { href: page.link("approvals", { bot: bot.name }) }, pills);
}
