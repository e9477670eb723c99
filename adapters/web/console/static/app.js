// The console's frame. It reads the address, and shows the page that it names.

import { query, Refusal, withBot } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { botsPage } from "./bots.js";
import { chatPage } from "./chat.js";
import { checkContact, contact, keepPolling } from "./contact.js";
import { contextPage } from "./context.js";
import { ignoreRepeatedClick, messageOf } from "./controls.js";
import { fill, find, h, svg } from "./dom.js";
import { statePill } from "./health.js";
import { redraw } from "./live.js";
import { memoryPage } from "./memory.js";
import { overviewPage } from "./overview.js";
import { peoplePage } from "./people.js";
import { reviewPage } from "./review.js";
import { storiesPage } from "./stories.js";
import { tracesPage } from "./traces.js";
import { card, empty, link, pill } from "./ui.js";

/** @type {Record<string, { render: (page: Page) => Promise<Child>, icon: string }>} */
const PAGES = {
  overview: { render: overviewPage, icon: "M4 20V12M10 20V4M16 20V9M21 20H3" },
  review: { render: reviewPage, icon: "M2 12c5-9 15-9 20 0-5 9-15 9-20 0M12 9a3 3 0 1 0 .01 0" },
  chat: { render: chatPage, icon: "M4 5h16v11H10l-5 4v-4H4z" },
  context: { render: contextPage, icon: "M3 7h18v10H3zM9 7v10M13 7v10" },
  memory: { render: memoryPage, icon: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5" },
  people: { render: peoplePage, icon: "M12 4a4 4 0 1 0 .01 0M4 21c1-8 15-8 16 0" },
  traces: { render: tracesPage, icon: "M2 12h5l3-8 4 16 3-8h5" },
  approvals: { render: approvalsPage, icon: "M4 4h16v16H4zM8 12l3 3 5-6" },
  stories: { render: storiesPage, icon: "M5 3h14v18H5zM9 8h6M9 12h6M9 16h3" },
  bots: { render: botsPage, icon: "M4 8h16v12H4zM12 8V3M9 13v2M15 13v2" },
};
const root = document.documentElement;
const main = find("main");
const botPicker = /** @type {HTMLSelectElement} */ (find("#bot"));
let visitCount = 0;
let drawnFrame = "";
/**
 * The visit in view, with the updates of its live parts. There is none while a page loads.
 * @type {{ visit: Visit, watchers: Watcher[], mustReload: boolean } | null}
 */
let shown = null;

function readAddress() {
  const [, name = "", search = ""] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/) ?? [];
  return {
    name: Object.hasOwn(PAGES, name) ? name : "overview",
    params: Object.fromEntries(new URLSearchParams(search)),
  };
}

/** @param {string | undefined} name */
function chosenBot(name) {
  const { bots } = contact;
  return bots.find((one) => one.name === name) ?? bots.find((one) => one.running) ?? bots.at(0);
}

/**
 * @param {string} name
 * @param {FormValues} params
 * @param {Watcher[]} watchers
 * @returns {Visit}
 */
function newVisit(name, params, watchers) {
  const [bot, number] = [chosenBot(params.bot), visitCount];
  const isCurrent = () => number === visitCount;
  /** @type {Visit["link"]} */
  const link = (page, more) => `#/${page}${query({ bot: bot?.name, ...more })}`;
  /** @type {Visit["go"]} */
  async function go(page, more) {
    if (!isCurrent()) return; // the operator moved on while a save was on its way
    if (location.hash === link(page, more)) await show({ keepScroll: true });
    else location.hash = link(page, more);
  }
  /** @type {Visit["replaceAddress"]} */
  function replaceAddress(more) {
    if (isCurrent()) history.replaceState(null, "", link(name, more));
  }
  /** @type {Visit["watch"]} */
  const watch = (watcher) => void watchers.push(watcher);
  return { name, params, bot, link, go, replaceAddress, watch, update: () => update(false) };
}

/**
 * Brings the frame and the live parts of the page up to date.
 * @param {boolean} isPoll False after an action, which waits until its effect is in view.
 */
async function update(isPoll) {
  await checkContact();
  if (!shown) return;
  const { visit, watchers, mustReload } = shown;
  drawFrame(visit);
  // The Bots page does not depend on a running bot, and is left alone while someone types.
  const hasStartedOrStopped = chosenBot(visit.bot?.name)?.running !== visit.bot?.running;
  if (!contact.problem && (mustReload || (hasStartedOrStopped && visit.name !== "bots"))) {
    return show({ keepScroll: true });
  }
  const updates = Promise.all(watchers.map((watcher) => watcher(isPoll)));
  if (!isPoll) await updates;
}

/** @param {string} word */
function capitalize(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/** @param {Visit} visit @param {string} name @param {number} needAttention */
function navigationLink(visit, name, needAttention) {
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
 * Updates the window's title, the list of bots, the chosen one's state and the navigation.
 * @param {Visit} visit
 */
function drawFrame(visit) {
  const names = contact.bots.map((bot) => bot.name);
  const bot = contact.problem ? null : contact.bots.find((one) => one.name === visit.bot?.name);
  const needAttention = bot ? bot.queue.held + bot.queue.parked : 0;
  fill(find("#state"), bot ? statePill(bot) : contact.problem && pill("no contact", "bad"));
  find("#state").setAttribute("href", visit.link("overview"));
  const frame = JSON.stringify([visitCount, names, needAttention]);
  if (frame === drawnFrame) return;
  drawnFrame = frame;
  const options = names.map((value) =>
    h("option", { value, selected: value === visit.bot?.name }, value),
  );
  const links = Object.keys(PAGES).map((name) => navigationLink(visit, name, needAttention));
  document.title = [capitalize(visit.name), visit.bot?.name, "Denizen"].filter(Boolean).join(" · ");
  fill(botPicker, options);
  botPicker.onchange = () => visit.go(visit.name, { bot: botPicker.value });
  redraw(find("nav"), links);
}

/**
 * Says why a bot is not running.
 * @param {Page} page
 */
function notRunning(page) {
  const { name, problems } = page.bot;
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
  return canShow ? PAGES[page.name].render(page) : notRunning(page);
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
  const { name, params } = readAddress();
  /** @type {Watcher[]} */
  const watchers = [];
  shown = null;
  main.setAttribute("aria-busy", "true");
  await checkContact();
  if (number !== visitCount) return;
  const visit = newVisit(name, params, watchers);
  let mustReload = false;
  let content;
  drawFrame(visit);
  try {
    if (contact.problem) throw new Error(contact.problem);
    content = await render(visit);
  } catch (error) {
    const reason = h("span.error", { role: "alert" }, messageOf(error));
    const back = link(visit.link(name), "Start again");
    content = card("", empty("This page cannot be shown", reason, " ", back));
    mustReload = !(error instanceof Refusal) || error.status >= 500;
  }
  if (number !== visitCount) return;
  replacePage(name, content);
  shown = { visit, watchers, mustReload };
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
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  show();
});
addEventListener("click", ignoreRepeatedClick, { capture: true });
keepPolling(() => update(true));
show();
