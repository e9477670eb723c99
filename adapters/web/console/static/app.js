// The console's frame. It reads the address, and shows the page that it names.

import { listBots, query, withBot } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { botsPage } from "./bots.js";
import { chatPage } from "./chat.js";
import { contextPage } from "./context.js";
import { messageOf } from "./controls.js";
import { fill, find, h, svg } from "./dom.js";
import { memoryPage } from "./memory.js";
import { overviewPage } from "./overview.js";
import { peoplePage } from "./people.js";
import { tracesPage } from "./traces.js";
import { card, empty, link, pill } from "./ui.js";

/** @type {Record<string, { render: (page: Page) => Promise<Child>, icon: string }>} */
const PAGES = {
  overview: { render: overviewPage, icon: "M4 20V12M10 20V4M16 20V9M21 20H3" },
  chat: { render: chatPage, icon: "M4 5h16v11H10l-5 4v-4H4z" },
  context: { render: contextPage, icon: "M3 7h18v10H3zM9 7v10M13 7v10" },
  memory: { render: memoryPage, icon: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5" },
  people: { render: peoplePage, icon: "M12 4a4 4 0 1 0 .01 0M4 21c1-8 15-8 16 0" },
  traces: { render: tracesPage, icon: "M2 12h5l3-8 4 16 3-8h5" },
  approvals: { render: approvalsPage, icon: "M4 4h16v16H4zM8 12l3 3 5-6" },
  bots: { render: botsPage, icon: "M4 8h16v12H4zM12 8V3M9 13v2M15 13v2" },
};
const root = document.documentElement;
const main = find("main");
const botPicker = /** @type {HTMLSelectElement} */ (find("#bot"));
let visitCount = 0;

function readAddress() {
  const [, name = "", search = ""] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/) ?? [];
  return {
    name: Object.hasOwn(PAGES, name) ? name : "overview",
    params: Object.fromEntries(new URLSearchParams(search)),
  };
}

/**
 * @param {string} name
 * @param {FormValues} params
 * @param {Api.Bot[]} bots
 * @param {() => boolean} isCurrent
 * @returns {Visit}
 */
function newVisit(name, params, bots, isCurrent) {
  const bot =
    bots.find((one) => one.name === params.bot) ?? bots.find((one) => one.running) ?? bots.at(0);
  /** @type {Visit["link"]} */
  const link = (page, more) => `#/${page}${query({ bot: bot?.name, ...more })}`;
  const refresh = () => show({ keepScroll: true });
  /** @type {Visit["go"]} */
  async function go(page, more) {
    if (readAddress().name !== name) return; // the operator moved on while a save was on its way
    if (location.hash === link(page, more)) await refresh();
    else location.hash = link(page, more);
  }
  /** @type {Visit["every"]} */
  function every(seconds, work) {
    setTimeout(async () => {
      if (!isCurrent()) return;
      if (!document.hidden) await work().catch(() => {}); // the next round tries again
      every(seconds, work);
    }, seconds * 1000);
  }
  return { name, params, bots, bot, link, go, refresh, every };
}

/** @param {string} word */
function capitalize(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/** @param {Visit} visit @param {string} name */
function navigationLink(visit, name) {
  const needAttention = visit.bot ? visit.bot.queue.held + visit.bot.queue.parked : 0;
  return link(
    visit.link(name),
    { "aria-current": name === visit.name && "page" },
    svg(
      "svg",
      { viewBox: "0 0 24 24", "aria-hidden": "true" },
      svg("path", { d: PAGES[name].icon }),
    ),
    capitalize(name),
    name === "approvals" && needAttention > 0 && pill(String(needAttention), "warn"),
  );
}

/**
 * Updates the window's title, the list of bots and the navigation.
 * @param {Visit} visit
 */
function drawFrame(visit) {
  const options = visit.bots.map((bot) =>
    h("option", { value: bot.name, selected: bot === visit.bot }, bot.name),
  );
  const links = Object.keys(PAGES).map((name) => navigationLink(visit, name));
  document.title = [capitalize(visit.name), visit.bot?.name, "Denizen"].filter(Boolean).join(" · ");
  fill(botPicker, options);
  botPicker.onchange = () => visit.go(visit.name, { bot: botPicker.value });
  fill(find("nav"), links);
}

/**
 * Says why a bot is not running, and shows the page once it is.
 * @param {Page} page
 */
function waitForBot(page) {
  const { name, problems } = page.bot;
  page.every(2, async () => {
    const bots = await listBots();
    if (bots.some((bot) => bot.name === name && bot.running)) await page.refresh();
  });
  const reason = problems.join(" ") || "It is loading.";
  return card("", empty(`${name} is not running`, reason, " ", link(page.link("bots"), "Edit it")));
}

/** @param {Visit} visit */
async function render(visit) {
  if (!visit.bot) {
    if (visit.name === "bots") return botsPage(visit);
    return card("", empty("There is no bot yet", link(visit.link("bots"), "Create one")));
  }
  const page = withBot(visit, visit.bot);
  const canShow = page.bot.running || ["overview", "bots"].includes(page.name);
  return canShow ? PAGES[page.name].render(page) : waitForBot(page);
}

/**
 * Puts a page in view. If it was there before, its field keeps the focus.
 * @param {string} name
 * @param {Child} content
 */
function replacePage(name, content) {
  const staying = main.dataset.page === name && main.contains(document.activeElement);
  const fieldName = staying && document.activeElement?.getAttribute("name");
  fill(main, content);
  const field = fieldName && main.querySelector(`[name="${fieldName}"]`);
  if (visitCount > 1) (field instanceof HTMLElement ? field : main).focus({ preventScroll: true });
  main.dataset.page = name;
  main.removeAttribute("aria-busy");
}

/** Loads and shows the page in the address, unless a later visit overtakes it. */
async function show({ keepScroll = false } = {}) {
  const number = ++visitCount;
  const isCurrent = () => number === visitCount;
  const { name, params } = readAddress();
  let content;
  main.setAttribute("aria-busy", "true");
  try {
    const visit = newVisit(name, params, await listBots(), isCurrent);
    if (isCurrent()) drawFrame(visit);
    content = await render(visit);
  } catch (error) {
    const reason = h("span.error", { role: "alert" }, messageOf(error));
    content = card("", empty("This page cannot be shown", reason));
  }
  if (!isCurrent()) return;
  replacePage(name, content);
  if (!keepScroll) scrollTo(0, 0);
}

function toggleTheme() {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || systemTheme) === "dark" ? "light" : "dark";
  localStorage.theme = root.dataset.theme;
}

root.dataset.theme = localStorage.theme ?? "";
find("#theme").addEventListener("click", toggleTheme);
find("#skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close();
  show();
});
show();
