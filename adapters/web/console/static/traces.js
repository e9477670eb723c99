// The Traces page: past turns, why one went as it did, and how it goes when played again.

import { field, form, select, submit } from "./controls.js";
import { fill, h } from "./dom.js";
import { live, liveList } from "./live.js";
import {
  actions,
  audiencePill,
  card,
  count,
  diffLine,
  empty,
  heading,
  link,
  personLink,
  pill,
  replyState,
  tableRow,
  text,
  timestamp,
  usd,
} from "./ui.js";

export const TURN_TITLES = ["When", "Who", "Said", "Reply", ""];
const TURN_HINT = "Number, message id or link";
const ABOUT = "Open a turn to see why it went as it did, compare it, or replay it.";
const ABOUT_REPLAY =
  "Runs the turn again with today's bot file. It costs model calls, and changes and posts nothing.";

/** @param {Page} page */
export async function tracesPage(page) {
  if (page.params.turn) return turnPage(page, page.params.turn);
  const turns = await liveList(
    page,
    (cursor) => page.get("/turns", { cursor }),
    (turn) => turnRow(page, turn),
    empty("No turns yet", link(page.link("chat"), "Chat with the bot"), " to make the first."),
    { titles: TURN_TITLES },
  );
  return [heading("Traces", ABOUT, turnFinder(page)), card("", turns)];
}

/**
 * Builds the form that opens this page on another turn.
 * @param {Page} page
 */
export function turnFinder(page) {
  const turn = field("Turn", "turn", page.params.turn, { placeholder: TURN_HINT, size: 28 });
  /** @param {FormValues} values */
  async function open({ turn }) {
    const route = page.name === "context" ? "/context" : "/why";
    if (turn.trim()) await page.get(route, { turn }); // a mistake is told beside the field
    await page.go(page.name, { turn: turn.trim() });
  }
  return form(open, h(".row.fields", turn, submit("Open", "plain")));
}

/** @param {Page} page @param {Api.Turn} turn */
export function turnRow(page, { id, kind, time, account, name, message, reply, state }) {
  const href = page.link("traces", { turn: `turn:${id}` });
  return tableRow(
    timestamp(time),
    account && personLink(page, account, name),
    message ? text(message) : kind === "reply" ? h("span.soft", "Not kept") : pill(kind),
    [reply && h(".text.reply", { dir: "auto" }, reply), replyState(state)],
    h("a.whole", { href, "aria-label": `Why: turn ${id}` }, `Turn ${id}`),
  );
}

/** @param {Page} page @param {string} reference */
async function turnPage(page, reference) {
  const load = () => page.get("/why", { turn: reference });
  const [{ turn, memories }, latest, story, known] = await Promise.all([
    load(),
    page.get("/turns"),
    live(page, load, (why) => [causesCard(why), effectsCard(why)]),
    live(page, load, (why) => card("Memories in the prompt", memoryList(page, why.memories))),
  ]);
  const traced = turn !== null && memories !== null;
  const earlier = traced ? (await page.get("/turns", { cursor: turn.id })).items : [];
  const others = [...latest.items.filter((one) => one.id > (turn?.id ?? 0)), ...earlier];
  const own = `turn:${turn?.id}`;
  return [
    heading(
      turn ? `Turn ${turn.id}` : "No turn was taken",
      turn?.models && describeUsage(turn),
      turn?.state && h("a.button", { href: page.link("review", { item: own }) }, "Correct it"),
      traced && h("a.button", { href: page.link("context", { turn: own }) }, "Inspect the prompt"),
    ),
    h(
      ".split",
      h(".stack", story, traced && [replayCard(page, turn.id), compareCard(page, turn.id, others)]),
      known,
    ),
  ];
}

/** @param {Api.Why} why */
function causesCard({ causes }) {
  const items = causes.map(logItem);
  return card("What led to it", items.length ? items : h("p.soft", "The log has no cause for it."));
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
function effectsCard({ turn, post, effects, silence }) {
  return card(
    "What came of it",
    turn?.reply && h(`.bubble.self.text${turn.state === "sent" ? "" : ".unsent"}`, turn.reply),
    h(".row", replyState(turn?.state)),
    silence && h("p.text", silence.explanation),
    post?.state === "sent" && h("p.soft", `Sent on ${post.platform}`),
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

/**
 * @param {Page} page
 * @param {Api.Memory[] | null} memories
 * @param {(memory: Api.Memory) => Child} [buttonsFor]
 */
export function memoryList(page, memories, buttonsFor) {
  if (!memories) {
    return empty(
      "The prompt is not on record",
      "It held erased text, or is older than trace_days.",
    );
  }
  return memories
    .filter((memory) => memory.text !== "")
    .map((memory) => memoryItem(page, memory, buttonsFor?.(memory)));
}

/** @param {Page} page @param {Api.Memory} memory @param {Child} buttons */
function memoryItem(page, memory, buttons) {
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
      actions(buttons),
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

/** @param {Page} page @param {number} turnId @param {Api.Turn[]} turns */
function compareCard(page, turnId, turns) {
  const others = turns.filter((turn) => turn.traced);
  if (!others.length) return null;
  const results = h(".stack");
  /** @param {FormValues} values */
  async function compare({ other }) {
    const { parts } = await page.get("/diff", { first: other, second: `turn:${turnId}` });
    const changed = parts.filter((part) => part.status !== "same").map(differenceItem);
    fill(results, changed.length ? changed : h("p.soft", "The two are the same in every part."));
  }
  const choices = others.map(({ id, name, message, kind }) => [
    `turn:${id}`,
    `Turn ${id}: ${[name, message.slice(0, 60) || kind].filter(Boolean).join(", ")}`,
  ]);
  const previous = others.find((turn) => turn.id < turnId) ?? others[0];
  const other = select("Compare with", "other", `turn:${previous.id}`, Object.fromEntries(choices));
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
