import { windowBar } from "./charts.js";
import { audience, card, change, count, empty, field, fill, form, h, heading, paged, pill, row, submit, text, usd, when } from "./ui.js";

export const TURN_TITLES = ["When", "Who", "Said", "Reply", ""];
const A_TURN = "A message's id, a link, or turn:12";
const spent = (side) => `${side.models.join(", ") || "no model"} · ${count(side.prompt_tokens)} tokens in, ${count(side.completion_tokens)} out · ${usd(side.usd)} · ${side.seconds.toFixed(1)} s`;
const finder = (at, page) => form((values) => at.go(page, values), h(".row.fields", field("Turn", "turn", at.params.turn, { placeholder: A_TURN, size: 28 }), submit("Open", "plain")));
const differences = (parts) => parts.map((part) => h(".item", h(".row", h("h3", part.part), pill(part.status, "warn")), part.lines.map(change)));

export const turnRow = (at, turn) => row(
  when(turn.time),
  turn.account ? h("a", { href: at.link("people", { account: turn.account }) }, text(turn.name || turn.account)) : "",
  turn.kind === "reply" ? text(turn.message) : pill(turn.kind),
  text(turn.reply),
  h("a", { href: at.link("traces", { turn: `turn:${turn.id}` }), "aria-label": `Why: turn ${turn.id}` }, "Why"));

export async function context(at) {
  const found = await at.get("/context", { turn: at.params.turn });
  const top = heading("Context inspector", "What filled the model's window, word for word.", finder(at, "context"));
  if (!found) return [top, card("", empty("No reply has a trace yet", h("a", { href: at.link("chat") }, "Chat with the bot"), ", then come back."))];
  const used = found.parts.reduce((sum, part) => sum + part.tokens, 0);
  const parts = found.parts.map((part, n) => h("details.item", { open: part.name === "block human" },
    h("summary", h(`span.swatch.tone${n % 12}`), h("strong", part.name), h("span.soft", ` ${count(part.tokens)} tokens · ${Math.round((100 * part.tokens) / used)}%`)),
    h("pre", part.text)));
  function choose(n) {
    parts[n].open = true;
    parts[n].firstChild.focus();
  }
  return [top, card("",
    h(".row.spread",
      h("p", h("span.figure", count(used)), h("span.soft", ` of ${count(found.window)} tokens, by our count${found.billed ? `; the model reported ${count(found.billed)}` : ""}`)),
      h("a", { href: at.link("traces", { turn: `turn:${found.turn}` }) }, `Why turn ${found.turn} went as it did`)),
    h("progress", { value: used, max: found.window, "aria-label": "How full the window is" }),
    windowBar(found.parts, used, choose),
    parts)];
}

function happening(one) {
  const what = one.kind === "gone" ? "forgotten or expired" : one.kind;
  return h(".item",
    h(".row", pill(what), h("span.text", one.person || one.block || one.name), audience(one.audience), when(one.time)),
    "text" in one && text(one.text),
    one.arguments && h("pre", `${one.arguments}\n→ ${one.result ?? ""}`));
}

function remembered(at, one) {
  const from = one.from.map((who) => who.account && h("a.soft", { href: at.link("people", { account: who.account }) }, `from ${who.person || who.account}`));
  return h(".item", text(one.text), h(".row", pill(one.block ?? one.kind), audience(one.audience), from.length ? from : h("span.soft", one.origin)));
}

function experiments(at, id) {
  const compared = h(".stack"), replayed = h(".stack");
  const side = (title, one) => card(title, one.error ? h("p.error", one.error) : text(one.reply ?? "(silent)"),
    one.tool_calls.map((call) => h("code.soft", `${call.name} ${call.arguments}`)), h("p.soft", spent(one)));
  async function compare({ other }) {
    const { parts } = await at.get("/diff", { first: other, second: `turn:${id}` });
    const changed = parts.filter((part) => part.status !== "same");
    fill(compared, changed.length ? differences(changed) : h("p.soft", "The two are the same in every part."));
  }
  async function replay(values) {
    const result = await at.send("POST", `/turns/${id}/replay`, values);
    fill(replayed, h(".grid", side("Original", result.original), side(result.same ? "Replay: the same" : "Replay", result.replay)), differences(result.changes));
  }
  return [
    card("Replay", h("p.soft", "Runs the turn again with today's bot file. It costs model calls, and changes and posts nothing."),
      form(replay, h(".row.fields", field("Model", "model", "", { placeholder: at.bot.model }), submit("Replay"))), replayed),
    card("Differences", form(compare, h(".row.fields", field("Compare with", "other", id > 1 ? `turn:${id - 1}` : "", { required: true, placeholder: A_TURN }), submit("Compare", "plain"))), compared),
  ];
}

async function why(at, reference) {
  const { turn, post, causes, effects, memories } = await at.get("/why", { turn: reference });
  const traced = turn && memories !== null;
  return [
    heading(turn ? `Turn ${turn.id}` : "A post with no turn", turn?.models ? spent(turn) : "",
      traced && h("a.button", { href: at.link("context", { turn: `turn:${turn.id}` }) }, "Inspect the prompt")),
    h(".split",
      h(".stack",
        card("What led to it", causes.length ? causes.map(happening) : h("p.soft", "The log has no cause for it.")),
        card("What came of it", turn?.reply && h(".bubble.self.text", turn.reply), post && h("p.soft", `On ${post.platform}: ${post.state}`), effects.map(happening)),
        traced && experiments(at, turn.id)),
      card("Memories in the prompt", memories ? memories.filter((one) => one.text !== "").map((one) => remembered(at, one)) : empty("The prompt is not on record", "It held erased text, or is older than trace_days."))),
  ];
}

export async function traces(at) {
  if (at.params.turn) return why(at, at.params.turn);
  const nothing = empty("No turns yet", h("a", { href: at.link("chat") }, "Chat with the bot"), " to make the first.");
  return [
    heading("Traces", "Open a turn to see why it went as it did, compare it, or replay it.", finder(at, "traces")),
    card("", await paged((cursor) => at.get("/turns", { cursor }), (turn) => turnRow(at, turn), nothing, TURN_TITLES)),
  ];
}
