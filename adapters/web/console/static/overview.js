import { chart } from "./charts.js";
import { turnRow, TURN_TITLES } from "./traces.js";
import { button, call, card, count, empty, fill, h, heading, pill, row, table, usd } from "./ui.js";

const short = new Intl.NumberFormat("en", { notation: "compact" });
const day = (time) => new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

function botRow(at, bot) {
  const platforms = Object.entries(bot.platforms).map(([name, up]) => pill(`${name}: ${up ? "connected" : "disconnected"}`, up ? "good" : "bad"));
  const queued = Object.entries(bot.queue).filter(([, size]) => size).map(([state, size]) => pill(`${count(size)} ${state}`, { held: "warn", parked: "bad" }[state]));
  const toggle = async () => {
    await call("PUT", `/bots/${encodeURIComponent(bot.name)}/paused`, { paused: !bot.paused });
    await at.refresh();
  };
  return row(
    [h("a", { href: at.link("overview", { bot: bot.name }) }, h("strong", bot.name)), bot.problems.map((problem) => h("p.error", problem))],
    !bot.running ? pill("not running", "bad") : bot.paused ? pill("paused", "warn") : pill("running", "good"),
    h("span.soft", bot.model),
    platforms.length ? h(".row", platforms) : h("span.soft", "None: console and API only"),
    queued.length ? h("a.row", { href: at.link("approvals", { bot: bot.name }) }, queued) : h("span.soft", "Empty"),
    bot.running && button(bot.paused ? "Resume" : "Pause", toggle, "quiet"),
  );
}

function figures({ days, moods, mood, accounts }) {
  const today = days.at(-1), priced = days.some((one) => one.usd) || !days.some((one) => one.unpriced);
  const series = (key) => days.map((one) => ({ label: day(one.day), value: one[key] }));
  const tile = (title, value) => h(".card", h("", h("p.soft", title), h("p.figure", value)));
  const felt = moods.map((one) => ({ label: day(one.time), value: one.intensity, note: one.mood }));
  const drawn = (title, points, options) => card(title, points.some((point) => point.value) ? chart(title, points, options) : empty("Nothing yet", "It fills in as the bot talks."));
  return [
    h(".grid",
      tile("Accounts met", count(accounts)),
      tile("Model calls today", count(today.calls)),
      priced ? tile(today.unpriced ? "Spent today, where priced" : "Spent today", usd(today.usd)) : tile("Tokens today", count(today.tokens)),
      tile("Mood", mood)),
    h(".grid",
      drawn(priced ? "Cost a day" : "Tokens a day (price unknown)", series(priced ? "usd" : "tokens"), { format: priced ? usd : short.format, tone: 0, bars: true }),
      drawn("Mean model latency", series("seconds"), { format: (value) => `${value.toFixed(1)} s`, tone: 1 }),
      drawn("Mood intensity", felt, { format: (value) => value.toFixed(1), tone: 3, top: 1 })),
  ];
}

export async function overview(at) {
  const states = h("tbody"), charts = h(".stack"), activity = h(""), seen = new Map();
  // Only what has changed is drawn again, so that focus and selections survive.
  function draw(node, data, view) {
    if (seen.get(node) !== JSON.stringify(data)) fill(node, view(data));
    seen.set(node, JSON.stringify(data));
  }
  async function update(all) {
    draw(states, all, () => all.map((bot) => botRow(at, bot)));
    if (!all.some((bot) => bot.name === at.bot.name && bot.running)) return;
    const [numbers, turns] = await Promise.all([at.get("/figures"), at.get("/turns")]);
    draw(charts, numbers, figures);
    draw(activity, turns.items.slice(0, 8), (latest) => card("Live activity", latest.length
      ? table(TURN_TITLES, h("tbody", latest.map((turn) => turnRow(at, turn))))
      : empty("No turns yet", h("a", { href: at.link("chat") }, `Say hello to ${at.bot.name}`))));
  }
  await update(at.all);
  at.every(3, async () => update(await call("GET", "/bots")));
  return [
    heading("Overview", `Every bot's state, and the last two weeks of ${at.bot.name}.`),
    card("", table(["Bot", "State", "Model", "Platforms", "Queue", ""], states)),
    charts,
    activity,
  ];
}
