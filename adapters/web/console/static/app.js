import { approvals } from "./approvals.js";
import { bots } from "./bots.js";
import { chat } from "./chat.js";
import { memory } from "./memory.js";
import { overview } from "./overview.js";
import { people } from "./people.js";
import { context, traces } from "./traces.js";
import { call, card, empty, fill, h, pill, query, svg } from "./ui.js";

const PAGES = new Map([
  ["overview", [overview, "M4 20V12M10 20V4M16 20V9M21 20H3"]],
  ["chat", [chat, "M4 5h16v11H10l-5 4v-4H4z"]],
  ["context", [context, "M3 7h18v10H3zM9 7v10M13 7v10"]],
  ["memory", [memory, "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5"]],
  ["people", [people, "M12 4a4 4 0 1 0 .01 0M4 21c1-8 15-8 16 0"]],
  ["traces", [traces, "M2 12h5l3-8 4 16 3-8h5"]],
  ["approvals", [approvals, "M4 4h16v16H4zM8 12l3 3 5-6"]],
  ["bots", [bots, "M4 8h16v12H4zM12 8V3M9 13v2M15 13v2"]],
]);
const main = document.querySelector("main"), picker = document.getElementById("bot");
const capital = (word) => word[0].toUpperCase() + word.slice(1);
let visit = 0, current;

function address() {
  const [, wanted, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { name: PAGES.has(wanted) ? wanted : "overview", search };
}

/** What a page is given: the chosen bot, the address's parameters, and ways to move on. */
function place(name, params, all, mine) {
  const bot = all.find((one) => one.name === params.bot) ?? all.find((one) => one.running) ?? all[0];
  const link = (page, more) => `#/${page}${query({ bot: bot?.name, ...more })}`;
  const path = (route, more) => `/bots/${encodeURIComponent(bot.name)}${route}${query(more)}`;
  return {
    name, bot, all, params, link, path,
    get: (route, more) => call("GET", path(route, more)),
    send: (method, route, body, more) => call(method, path(route, more), body),
    go(page, more) {
      if (address().name !== name) return; // the operator has moved on while a save was on its way
      if (location.hash === link(page, more)) return show(true);
      location.hash = link(page, more);
    },
    refresh: () => show(true),
    /** Repeats while this page is the one in view. */
    every(seconds, work) {
      const tick = async () => {
        if (mine !== visit) return;
        if (!document.hidden) await work().catch(() => {}); // the next tick tries again
        setTimeout(tick, seconds * 1000);
      };
      setTimeout(tick, seconds * 1000);
    },
  };
}

function frame({ name, bot, all, link }) {
  const needed = bot ? bot.queue.held + bot.queue.parked : 0;
  document.title = [capital(name), bot?.name, "Denizen"].filter(Boolean).join(" · ");
  fill(picker, all.map((one) => h("option", { value: one.name, selected: one === bot }, one.name)));
  fill(document.querySelector("nav"), [...PAGES].map(([page, [, d]]) => h("a",
    { href: link(page), "aria-current": page === name && "page" },
    svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d })),
    capital(page),
    page === "approvals" && needed > 0 && pill(needed, "warn"))));
}

function build(at) {
  if (at.name === "bots" || (at.bot && (at.bot.running || at.name === "overview"))) return PAGES.get(at.name)[0](at);
  if (!at.bot) return card("", empty("There is no bot yet", h("a", { href: at.link("bots") }, "Create one")));
  at.every(2, async () => (await call("GET", "/bots")).some((one) => one.name === at.bot.name && one.running) && at.refresh());
  return card("", empty(`${at.bot.name} is not running`, at.bot.problems.join(" ") || "It is loading.", " ", h("a", { href: at.link("bots") }, "Edit it")));
}

async function show(inPlace = false) {
  const mine = ++visit, { name, search } = address();
  let content;
  main.setAttribute("aria-busy", "true");
  try {
    const at = place(name, Object.fromEntries(new URLSearchParams(search)), await call("GET", "/bots"), mine);
    if (mine === visit) frame(current = at);
    content = await build(at);
  } catch (error) {
    content = card("", empty("This page cannot be shown", h("span.error", { role: "alert" }, error.message)));
  }
  if (mine !== visit) return;
  const focused = main.dataset.page === name && main.contains(document.activeElement) && document.activeElement.name;
  fill(main, content);
  if (!inPlace) scrollTo(0, 0);
  if (mine > 1) ((focused && main.querySelector(`[name="${focused}"]`)) || main).focus({ preventScroll: true });
  main.dataset.page = name;
  main.removeAttribute("aria-busy");
}

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
});
document.getElementById("skip").addEventListener("click", () => main.focus());
picker.addEventListener("change", () => current.go(current.name, { bot: picker.value }));
addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close();
  show();
});
show();
