// The Traces page: past turns, why one went as it did, and how it goes when played again.

import { field, form, pagedList, submit } from "./controls.js";
import { fill, h } from "./dom.js";
import {
  audiencePill,
  card,
  count,
  diffLine,
  empty,
  heading,
  link,
  pill,
  tableRow,
  text,
  timestamp,
  usd,
} from "./ui.js";

export const TURN_TITLES = ["When", "Who", "Said", "Reply", ""];
const TURN_HINT = "A message's id, a link, or turn:12";
const ABOUT = "Open a turn to see why it went as it did, compare it, or replay it.";
const ABOUT_REPLAY =
  "Runs the turn again with today's bot file. It costs model calls, and changes and posts nothing.";

/** @param {Page} page */
export async function tracesPage(page) {
  if (page.params.turn) return turnPage(page, page.params.turn);
  const turns = await pagedList(
    (cursor) => page.get("/turns", { cursor }),
    (turn) => turnRow(page, turn),
    empty("No turns yet", link(page.link("chat"), "Chat with the bot"), " to make the first."),
    TURN_TITLES,
  );
  return [heading("Traces", ABOUT, turnFinder(page)), card("", turns)];
}

/**
 * Builds the form that opens this page on another turn.
 * @param {Page} page
 */
export function turnFinder(page) {
  const turn = field("Turn", "turn", page.params.turn, { placeholder: TURN_HINT, size: 28 });
  return form(
    (values) => page.go(page.name, values),
    h(".row.fields", turn, submit("Open", "plain")),
  );
}

/** @param {Page} page @param {Api.Turn} turn */
export function turnRow(page, { id, kind, time, account, name, message, reply }) {
  return tableRow(
    timestamp(time),
    account && link(page.link("people", { account }), text(name || account)),
    kind === "reply" ? text(message) : pill(kind),
    text(reply),
    link(page.link("traces", { turn: `turn:${id}` }), { "aria-label": `Why: turn ${id}` }, "Why"),
  );
}

/** @param {Page} page @param {string} reference */
async function turnPage(page, reference) {
  const why = await page.get("/why", { turn: reference });
  const { turn, causes, memories } = why;
  const traced = turn !== null && memories !== null;
  return [
    heading(
      turn ? `Turn ${turn.id}` : "A post with no turn",
      turn?.models && describeUsage(turn),
      traced &&
        h(
          "a.button",
          { href: page.link("context", { turn: `turn:${turn.id}` }) },
          "Inspect the prompt",
        ),
    ),
    h(
      ".split",
      h(
        ".stack",
        card(
          "What led to it",
          causes.length ? causes.map(logItem) : h("p.soft", "The log has no cause for it."),
        ),
        effectsCard(why),
        traced && [replayCard(page, turn.id), compareCard(page, turn.id)],
      ),
      card("Memories in the prompt", memoryList(page, memories)),
    ),
  ];
}

/** @param {Api.Usage} usage */
function describeUsage(usage) {
  return [
    usage.models.join(", ") || "no model",
    `${count(usage.prompt_tokens)} tokens in, ${count(usage.completion_tokens)} out`,
    usd(usage.usd),
    `${usage.seconds.toFixed(1)} s`,
  ].join(" · ");
}

/** @param {Api.Why} why */
function effectsCard({ turn, post, effects }) {
  return card(
    "What came of it",
    turn?.reply && h(".bubble.self.text", turn.reply),
    post && h("p.soft", `On ${post.platform}: ${post.state}`),
    effects.map(logItem),
  );
}

/** @param {Api.LogEntry} entry */
function logItem(entry) {
  return h(
    ".item",
    h(
      ".row",
      pill(entry.kind === "gone" ? "forgotten or expired" : entry.kind),
      h("span.text", entry.person || entry.block || entry.name),
      audiencePill(entry.audience),
      timestamp(entry.time),
    ),
    "text" in entry && text(entry.text),
    entry.arguments && h("pre", `${entry.arguments}\n→ ${entry.result ?? ""}`),
  );
}

/** @param {Page} page @param {Api.Memory[] | null} memories */
function memoryList(page, memories) {
  if (!memories) {
    return empty(
      "The prompt is not on record",
      "It held erased text, or is older than trace_days.",
    );
  }
  return memories.filter((memory) => memory.text !== "").map((memory) => memoryItem(page, memory));
}

/** @param {Page} page @param {Api.Memory} memory */
function memoryItem(page, memory) {
  const sources = memory.from.map(
    ({ account, person }) =>
      account &&
      h("a.soft", { href: page.link("people", { account }) }, `from ${person || account}`),
  );
  return h(
    ".item",
    text(memory.text),
    h(
      ".row",
      pill(memory.block ?? memory.kind),
      audiencePill(memory.audience),
      sources.length ? sources : h("span.soft", memory.origin),
    ),
  );
}

/** @param {Page} page @param {number} turnId */
function replayCard(page, turnId) {
  const results = h(".stack");
  /** @param {FormValues} values */
  async function run(values) {
    const answer = await page.send("POST", `/turns/${turnId}/replay`, values);
    const { original, replay, same, changes } = /** @type {Api.Replay} */ (answer);
    const cards = [
      outcomeCard("Original", original),
      outcomeCard(same ? "Replay: the same" : "Replay", replay),
    ];
    fill(results, h(".grid", cards), changes.map(differenceItem));
  }
  const model = field("Model", "model", "", { placeholder: page.bot.model });
  return card(
    "Replay",
    h("p.soft", ABOUT_REPLAY),
    form(run, h(".row.fields", model, submit("Replay"))),
    results,
  );
}

/** @param {string} title @param {Api.Outcome} outcome */
function outcomeCard(title, outcome) {
  return card(
    title,
    outcome.error ? h("p.error", outcome.error) : text(outcome.reply ?? "(silent)"),
    outcome.tool_calls.map((call) => h("code.soft", `${call.name} ${call.arguments}`)),
    h("p.soft", describeUsage(outcome)),
  );
}

/** @param {Page} page @param {number} turnId */
function compareCard(page, turnId) {
  const results = h(".stack");
  /** @param {FormValues} values */
  async function compare({ other }) {
    const { parts } = await page.get("/diff", { first: other, second: `turn:${turnId}` });
    const changed = parts.filter((part) => part.status !== "same").map(differenceItem);
    fill(results, changed.length ? changed : h("p.soft", "The two are the same in every part."));
  }
  const previous = turnId > 1 ? `turn:${turnId - 1}` : "";
  const other = field("Compare with", "other", previous, {
    required: true,
    placeholder: TURN_HINT,
  });
  return card(
    "Differences",
    form(compare, h(".row.fields", other, submit("Compare", "plain"))),
    results,
  );
}

/** @param {Api.Difference} difference */
function differenceItem({ part, status, lines }) {
  return h(".item", h(".row", h("h3", part), pill(status, "warn")), lines.map(diffLine));
}
