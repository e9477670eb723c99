// The Overview page: every bot's health, then how the chosen one's answers went, and their cost.

/** @import { ChartOptions, Point } from "./charts.js" */
import { chart } from "./charts.js";
import { h } from "./dom.js";
import { healthCards } from "./health.js";
import { liveOrError } from "./live.js";
import { TURN_TITLES, turnRow } from "./traces.js";
import { card, count, empty, heading, link, plural, table, usd } from "./ui.js";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const LATEST_TURNS = 8;

/** @param {Page} page */
export async function overviewPage(page) {
  const latest = async () => (await page.get("/turns")).items.slice(0, LATEST_TURNS);
  const parts = [healthCards(page)];
  if (page.bot.running) {
    parts.push(
      liveOrError(
        page,
        () => page.get("/reception"),
        (reception) => receptionTiles(page, reception),
      ),
      liveOrError(
        page,
        () => page.get("/figures"),
        (figures) => [h("h2", "Cost and speed"), figureTiles(figures), figureCharts(figures)],
      ),
      liveOrError(page, latest, (turns) => activityCard(page, turns)),
    );
  }
  return [
    heading("Overview", `Every bot's health, and the last two weeks of ${page.bot.name}.`),
    await Promise.all(parts),
  ];
}

/** @param {Page} page @param {Api.Reception} reception */
function receptionTiles(page, { replies, liked, disliked, corrected, unanswered, open }) {
  const review = open ? `${plural(open, "needs", "need")} your eye` : "Nothing needs your eye";
  return [
    h(".row.spread", h("h2", "How answers were received"), link(page.link("review"), review)),
    h(
      ".grid.tiles",
      tile("Replies", count(replies)),
      tile("Liked", count(liked)),
      tile("Disliked", count(disliked)),
      tile("Corrected by staff", count(corrected)),
      tile("Unanswered", count(unanswered)),
    ),
  ];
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
    ".grid.tiles",
    spent,
    tile("Model calls today", count(today.calls)),
    tile("Accounts met", count(accounts)),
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
  return card("Latest turns", rows.length ? table(TURN_TITLES, rows) : whenEmpty);
}
