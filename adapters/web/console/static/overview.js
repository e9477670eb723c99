// The Overview page: every bot's state, and the chosen bot's figures and latest turns.

/** @import { ChartOptions, Point } from "./charts.js" */
import { botPath, call, listBots } from "./api.js";
import { chart } from "./charts.js";
import { button } from "./controls.js";
import { fill, h } from "./dom.js";
import { TURN_TITLES, turnRow } from "./traces.js";
import { card, count, empty, heading, link, pill, table, tableRow, usd } from "./ui.js";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const LATEST_TURNS = 8;
/** @type {Record<string, string | undefined>} */
const QUEUE_TONES = { held: "warn", parked: "bad" };
/**
 * The JSON that each element was last drawn from.
 * @type {WeakMap<Element, string>}
 */
const drawnFrom = new WeakMap();

/** @param {Page} page */
export async function overviewPage(page) {
  const states = h("tbody");
  const charts = h(".stack");
  const activity = h("div");
  /** @param {Api.Bot[]} bots */
  async function update(bots) {
    drawIfChanged(states, bots, () => bots.map((bot) => botRow(page, bot)));
    if (!bots.some((bot) => bot.name === page.bot.name && bot.running)) return;
    const [figures, turns] = await Promise.all([page.get("/figures"), page.get("/turns")]);
    const latest = turns.items.slice(0, LATEST_TURNS);
    drawIfChanged(charts, figures, () => [figureTiles(figures), figureCharts(figures)]);
    drawIfChanged(activity, latest, () => activityCard(page, latest));
  }
  await update(page.bots);
  page.every(3, async () => update(await listBots()));
  return [
    heading("Overview", `Every bot's state, and the last two weeks of ${page.bot.name}.`),
    card("", table(["Bot", "State", "Model", "Platforms", "Queue", ""], states)),
    charts,
    activity,
  ];
}

/**
 * Draws an element again only if its data has changed, so that focus and selections survive.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child} render
 */
function drawIfChanged(element, data, render) {
  const json = JSON.stringify(data);
  if (drawnFrom.get(element) !== json) fill(element, render());
  drawnFrom.set(element, json);
}

/** @param {Page} page @param {Api.Bot} bot */
function botRow(page, bot) {
  async function togglePause() {
    await call("PUT", botPath(bot.name, "/paused"), { paused: !bot.paused });
    await page.refresh();
  }
  const name = link(page.link("overview", { bot: bot.name }), h("strong", bot.name));
  return tableRow(
    [name, bot.problems.map((problem) => h("p.error", problem))],
    statePill(bot),
    h("span.soft", bot.model),
    platformPills(bot),
    queuePills(page, bot),
    bot.running && button(bot.paused ? "Resume" : "Pause", togglePause, "quiet"),
  );
}

/** @param {Api.Bot} bot */
function statePill(bot) {
  if (!bot.running) return pill("not running", "bad");
  return bot.paused ? pill("paused", "warn") : pill("running", "good");
}

/** @param {Api.Bot} bot */
function platformPills(bot) {
  const pills = Object.entries(bot.platforms).map(([name, connected]) =>
    connected ? pill(`${name}: connected`, "good") : pill(`${name}: disconnected`, "bad"),
  );
  return pills.length ? h(".row", pills) : h("span.soft", "None: console and API only");
}

/** @param {Page} page @param {Api.Bot} bot */
function queuePills(page, bot) {
  const pills = Object.entries(bot.queue)
    .filter(([, size]) => size)
    .map(([state, size]) => pill(`${count(size)} ${state}`, QUEUE_TONES[state]));
  if (!pills.length) return h("span.soft", "Empty");
  return h("a.row", { href: page.link("approvals", { bot: bot.name }) }, pills);
}

/**
 * Tells whether spending can be shown in dollars rather than tokens.
 * @param {Api.Day[]} days
 */
function isPriced(days) {
  return days.some((day) => day.usd) || !days.some((day) => day.unpriced);
}

/** @param {string} title @param {string} value */
function tile(title, value) {
  return h(".card", h("div", h("p.soft", title), h("p.figure", value)));
}

/** @param {Api.Figures} figures */
function figureTiles({ days, mood, accounts }) {
  const today = days[days.length - 1];
  const spent = isPriced(days)
    ? tile(today.unpriced ? "Spent today, where priced" : "Spent today", usd(today.usd))
    : tile("Tokens today", count(today.tokens));
  return h(
    ".grid",
    tile("Accounts met", count(accounts)),
    tile("Model calls today", count(today.calls)),
    spent,
    tile("Mood", mood),
  );
}

/** @param {Api.Figures} figures */
function figureCharts({ days, moods }) {
  /** @param {"usd" | "tokens" | "seconds"} key */
  const daily = (key) =>
    days.map((day) => ({ label: DAY.format(new Date(day.day)), value: day[key] }));
  const intensities = moods.map(({ time, intensity, mood }) => ({
    label: DAY.format(new Date(time)),
    value: intensity,
    note: mood,
  }));
  return h(
    ".grid",
    isPriced(days)
      ? chartCard("Cost a day", daily("usd"), { format: usd, tone: 0, bars: true })
      : chartCard("Tokens a day (price unknown)", daily("tokens"), {
          format: COMPACT.format,
          tone: 0,
          bars: true,
        }),
    chartCard("Mean model latency", daily("seconds"), {
      format: (seconds) => `${seconds.toFixed(1)} s`,
      tone: 1,
    }),
    chartCard("Mood intensity", intensities, {
      format: (value) => value.toFixed(1),
      tone: 3,
      max: 1,
    }),
  );
}

/** @param {string} title @param {Point[]} points @param {ChartOptions} options */
function chartCard(title, points, options) {
  if (points.some((point) => point.value)) return card(title, chart(title, points, options));
  return card(title, empty("Nothing yet", "It fills in as the bot talks."));
}

/** @param {Page} page @param {Api.Turn[]} turns */
function activityCard(page, turns) {
  const rows = turns.map((turn) => turnRow(page, turn));
  const whenEmpty = empty("No turns yet", link(page.link("chat"), `Say hello to ${page.bot.name}`));
  return card("Live activity", rows.length ? table(TURN_TITLES, h("tbody", rows)) : whenEmpty);
}
