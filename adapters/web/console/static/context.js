// The Context page: what filled the model's window in one turn.

import { tokenBar, toneOf } from "./charts.js";
import { find, h } from "./dom.js";
import { live } from "./live.js";
import { turnFinder } from "./traces.js";
import { card, count, empty, heading, link } from "./ui.js";

const ABOUT = "What filled the model's window, word for word.";

/** @param {Page} page */
export async function contextPage(page) {
  let { turn } = page.params;
  async function load() {
    const context = await page.get("/context", { turn });
    if (context) turn = `turn:${context.turn}`; // a newer turn must not replace one being read
    return context;
  }
  const chat = link(page.link("chat"), "Chat with the bot");
  const whenEmpty = card("", empty("No reply has a trace yet", chat, ", then come back."));
  return [
    heading("Context inspector", ABOUT, turnFinder(page)),
    await live(page, load, (context) => (context ? promptCard(page, context) : whenEmpty)),
  ];
}

/** @param {Page} page @param {Api.Context} context */
function promptCard(page, { turn, window, billed, parts }) {
  const used = parts.reduce((sum, part) => sum + part.tokens, 0);
  const sections = parts.map((part, index) => partSection(part, index, used));
  /** @param {number} index */
  function reveal(index) {
    sections[index].open = true;
    find("summary", sections[index]).focus();
  }
  const reported = billed ? `; the model reported ${count(billed)}` : "";
  return card(
    "",
    h(
      ".row.spread",
      h(
        "p",
        h("span.figure", count(used)),
        h("span.soft", ` of ${count(window)} tokens, by our count${reported}`),
      ),
      link(page.link("traces", { turn: `turn:${turn}` }), `Why turn ${turn} went as it did`),
    ),
    h("progress", { value: used, max: window, "aria-label": "How full the window is" }),
    tokenBar(parts, used, reveal),
    sections,
  );
}

/** @param {Api.PromptPart} part @param {number} index @param {number} total */
function partSection(part, index, total) {
  const percent = Math.round((100 * part.tokens) / total);
  return h(
    "details.item",
    { open: part.name === "block human" },
    h(
      "summary",
      h(`span.swatch.${toneOf(index)}`),
      h("strong", part.name),
      h("span.soft", ` ${count(part.tokens)} tokens · ${percent}%`),
    ),
    h("pre", part.text),
  );
}
