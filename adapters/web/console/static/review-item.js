// One turn under review: see why, correct it, try it again, and keep it as a story.

import {
  button,
  confirmFirst,
  decision,
  field,
  form,
  openDialog,
  select,
  submit,
  textArea,
  toast,
} from "./controls.js";
import { fill, h } from "./dom.js";
import { withDraft } from "./drafts.js";
import { live } from "./live.js";
import { memoryList } from "./traces.js";
import { card, heading, link, pill, plural, replyState, timestamp } from "./ui.js";
import { exchange, reviewHeader } from "./verdicts.js";

const ABOUT_ANSWER = "The bot recalls this, as your word, when the question comes up again.";
const ABOUT_TRYING =
  "Asks the same on today's memory and files. It costs model calls, and changes and posts nothing.";
const ABOUT_STORY = "A story asks the same again whenever you run it, and checks the reply.";
/** @type {Record<string, string | undefined>} */
const CHANGES = {
  same: "the same reply",
  wording: "only reworded",
  substance: "changed in substance",
};

/** @param {Page} page @param {string} id */
export async function reviewItemPage(page, id) {
  const load = () => page.get("/review/item", { item: id });
  const item = await load();
  const summary = await live(page, load, (now) => summaryCard(page, now));
  const memories = await live(
    page,
    async () => (await load()).why,
    (why) => causesCard(page, why),
  );
  const steps = [answerCard(page, item), tryingCard(page, id), storyCard(page, item)];
  return [
    heading("Review a turn", link(page.link("review"), "← All that need an eye")),
    h(".split", h(".stack", summary, steps), memories),
  ];
}

/** @param {Page} page @param {Api.OpenItem} item */
function summaryCard(page, item) {
  async function mark() {
    await page.send("PUT", "/review/handled", { item: item.id, handled: !item.handled });
    await page.update();
  }
  const isWebLink = item.link && /^https?:\/\//.test(item.link);
  return card(
    "",
    reviewHeader(page, item, decision(item.handled ? "Reopen" : "Dismiss", mark, "quiet")),
    exchange(item),
    item.reply !== null && h(".row", replyState(item.state)),
    isWebLink && h("a", { href: item.link, target: "_blank" }, "See it where it was said"),
  );
}

/** @param {Page} page @param {Api.Why} why */
function causesCard(page, { turn, memories, silence }) {
  if (!turn) return card("Why there was no reply", h("p.text", silence?.explanation));
  const reference = { turn: `turn:${turn.id}` };
  /** @param {Api.Memory} memory */
  const eraseButton = (memory) =>
    isErasable(memory) && button("Erase", () => eraseMemory(page, memory), "quiet");
  return card(
    "What it knew",
    silence && h("p.text", silence.explanation),
    h(
      ".row",
      memories && h("a.button", { href: page.link("context", reference) }, "Inspect the prompt"),
      h("a.button", { href: page.link("traces", reference) }, "See the trace"),
    ),
    memoryList(page, memories, eraseButton),
  );
}

/**
 * Tells whether a memory is the store's own. A line of a file is corrected in that file.
 * @param {Api.Memory} memory
 */
function isErasable({ id, kind, text, origin }) {
  return Boolean(id && text && origin !== "file" && ["line", "passage", "message"].includes(kind));
}

/** @param {Page} page @param {Api.Memory} memory */
function eraseMemory(page, { id, text }) {
  const warning = `“${text}” goes for good, with all that came from it.`;
  confirmFirst("Erase this memory?", warning, "Erase it", async () => {
    const answer = await page.send("DELETE", "/review/memory", null, { key: id });
    const replies = /** @type {Api.ReviewItem[]} */ (answer);
    await page.update();
    const others = replies.filter((reply) => reply.id !== page.params.item);
    if (!others.length) return toast("Erased. No other recent reply had it.");
    openDialog(
      `Erased. ${plural(others.length, "other reply", "other replies")} had it in the prompt`,
      others.map((item) =>
        h(
          ".item",
          reviewHeader(page, item, link(page.link("review", { item: item.id }), "Open")),
          exchange(item),
        ),
      ),
    );
  });
}

/** @param {Page} page @param {Api.OpenItem} item */
function answerCard(page, { id, audiences }) {
  /** @param {FormValues} values @param {HTMLFormElement} element */
  async function save(values, element) {
    await page.send("POST", "/review/answer", { item: id, ...values });
    element.reset();
    toast("The bot has your answer.");
    await page.update();
  }
  const choices = Object.fromEntries(audiences.map((audience) => [audience, audience]));
  const element = form(
    save,
    textArea("The right answer", "text", "", { required: true }),
    h(
      ".row.fields",
      field("Reworded question (optional)", "question"),
      select("Who may hear it", "audience", audiences[0], choices),
      submit("Teach it"),
    ),
  );
  return card(
    "Give the right answer",
    h("p.soft", ABOUT_ANSWER),
    withDraft(`${page.bot.name}:answer:${id}`, element),
  );
}

/** @param {Page} page @param {string} id */
function tryingCard(page, id) {
  const result = h(".stack", { role: "status" });
  async function run() {
    fill(result, h("p.soft", "The bot is thinking…"));
    const answer = await page.send("POST", "/review/try", { item: id }).finally(() => fill(result));
    const { replay, change } = /** @type {Api.Replay} */ (answer);
    if (replay.error) throw new Error(replay.error);
    fill(
      result,
      h(".row", pill(CHANGES[change] ?? change), timestamp(new Date().toISOString())),
      replay.reply ? h(".bubble.self.text", { dir: "auto" }, replay.reply) : h("p", "No reply"),
    );
  }
  return card(
    "Try it again",
    h("p.soft", ABOUT_TRYING),
    form(run, h(".row", submit("Try again", "plain"))),
    result,
  );
}

/** @param {Page} page @param {Api.OpenItem} item */
function storyCard(page, item) {
  /** @param {FormValues} values */
  async function draft({ has, lacks }) {
    const checks = {
      has: has.trim() ? [has.trim()] : [],
      lacks: lacks.trim() ? [lacks.trim()] : [],
    };
    const answer = await page.send("POST", "/review/story/draft", { item: item.id, ...checks });
    editStory(page, item, /** @type {Api.StoryDraft} */ (answer));
  }
  const element = form(
    draft,
    h(
      ".row.fields",
      field("A good reply has", "has"),
      field("A good reply lacks", "lacks"),
      submit("Draft the story", "plain"),
    ),
  );
  return card(
    "Keep it as a story",
    h("p.soft", ABOUT_STORY),
    withDraft(`${page.bot.name}:checks:${item.id}`, element),
  );
}

/** @param {Page} page @param {Api.OpenItem} item @param {Api.StoryDraft} draft */
function editStory(page, item, { text, notice }) {
  /** @param {FormValues} values */
  async function save(values) {
    await page.send("POST", "/review/story", values);
    element.reset();
    await page.go("stories");
  }
  const element = form(
    save,
    h("p.notice", notice),
    textArea("Story", "text", text, { rows: 14, required: true, class: "code" }),
    h(
      ".row.fields",
      field("Name", "name", `${page.bot.name}-${item.turn ?? "question"}`, { required: true }),
      submit("Save the story"),
    ),
  );
  openDialog("Save as a story", withDraft(`${page.bot.name}:story:${item.id}`, element));
}
