// The Chat page: talk to a bot as any person in any audience, and watch its memory change.

import { request } from "./api.js";
import { field, form, select, submit, submitOwnForm, textArea } from "./controls.js";
import { Conversation } from "./conversation.js";
import { fill, find, h } from "./dom.js";
import { withDraft } from "./drafts.js";
import { live } from "./live.js";
import { audiencePill, card, heading, pill, text } from "./ui.js";

/** @typedef {{ person: string, audience: string, community?: string, room?: string }} Speaker */

const AUDIENCES = {
  private: "Direct message",
  restricted: "Private room",
  community: "Community",
  public: "Public",
};
const ABOUT = "Nothing is posted to a platform, but the bot remembers this as said by that person.";

/** @param {Page} page */
export async function chatPage(page) {
  const { person = "console:you", audience = "private", community, room } = page.params;
  /** @type {Speaker} */
  let speaker = { person, audience, community, room };
  let conversation = new Conversation(page);
  const talk = h(".stack", conversation.element);
  const inspect = h("a.button", "Inspect the last prompt");
  const highlights = new Highlights();

  async function load() {
    const shown = conversation;
    const { messages, last_turn, blocks } = await page.get("/chat", speaker);
    shown.show(messages);
    inspect.hidden = last_turn === null;
    inspect.href = page.link("context", { turn: `turn:${last_turn}` });
    return blocks;
  }

  /** Takes the speaker from the fields, if they name another one. */
  async function followFields() {
    const typed = /** @type {Speaker} */ (Object.fromEntries(new FormData(speakerForm)));
    if (page.link("chat", typed) === page.link("chat", speaker)) return;
    await page.get("/chat", typed); // a mistake is told beside the fields, and changes nothing
    if (page.link("chat", typed) === page.link("chat", speaker)) return;
    speaker = typed;
    page.replaceAddress(typed);
    conversation = new Conversation(page);
    highlights.forget();
    fill(talk, conversation.element);
    await page.update();
    await followFields(); // they may have changed again meanwhile
  }

  /** @param {FormValues} values @param {HTMLFormElement} element */
  async function say({ words }, element) {
    if (!words.trim() || !speakerForm.reportValidity()) return;
    await followFields();
    highlights.clear();
    const [asker, shown] = [speaker, conversation];
    const response = await request("POST", page.path("/chat"), { ...asker, text: words });
    clearSent(element, words);
    await shown.follow(words, response, async () => (await page.get("/chat", asker)).messages);
    await page.update();
  }

  const speakerForm = form(followFields, speakerFields(speaker));
  speakerForm.addEventListener("change", () => {
    showFieldsFor(speakerForm);
    speakerForm.requestSubmit();
  });
  showFieldsFor(speakerForm);
  const memory = await live(page, load, (blocks) => blockCards(blocks, highlights));
  const messageForm = withDraft(`chat:${page.bot.name}`, form(say, messageFields()));
  return [
    heading("Chat", ABOUT, inspect),
    h(".split", card("", speakerForm, talk, messageForm), memory),
  ];
}

/** Tells which lines are new since the last message was sent. */
class Highlights {
  /** @type {Set<number> | null} */
  old = null;
  /** @type {Set<number>} */
  shown = new Set();

  /** Counts the lines in view as old. */
  clear() {
    this.old = this.shown;
  }

  /** Counts all of the next drawing as old, since it is another audience's. */
  forget() {
    this.old = null;
  }

  /** @param {Api.Block[]} blocks */
  oldAmong(blocks) {
    this.shown = new Set(blocks.flatMap((block) => block.lines.map((line) => line.id)));
    this.old ??= this.shown;
    return this.old;
  }
}

/** @param {Api.Block[]} blocks @param {Highlights} highlights */
function blockCards(blocks, highlights) {
  const oldIds = highlights.oldAmong(blocks);
  const personalFirst = blocks.toSorted((a, b) => Number(b.personal) - Number(a.personal));
  return personalFirst.map((block) => blockCard(block, oldIds));
}

/** @param {Api.Block} block @param {Set<number>} oldIds */
function blockCard(block, oldIds) {
  const lines = block.lines.map((line) =>
    h(
      oldIds.has(line.id) ? ".line" : ".line.added",
      text(line.text),
      line.scope !== "public" && audiencePill(line.scope.split(":")[0]),
    ),
  );
  return card(
    "",
    h(".row", h("h2", block.label), block.mood && pill(block.mood, "good")),
    lines.length ? lines : !block.mood && h("p.soft", "Nothing that this audience may know."),
  );
}

/** @param {Speaker} speaker */
function speakerFields({ person, audience, community, room }) {
  return h(
    ".row.fields",
    field("Speak as", "person", person, { required: true, title: "A name, or PLATFORM:ID" }),
    select("Audience", "audience", audience, AUDIENCES),
    field("Community", "community", community, { placeholder: "console" }),
    field("Room", "room", room, { placeholder: "console" }),
    submit("Switch", "plain"),
  );
}

/**
 * Shows the fields that the chosen audience has. The others keep their text, and are not sent.
 * @param {HTMLFormElement} speakerForm
 */
function showFieldsFor(speakerForm) {
  const audience = String(new FormData(speakerForm).get("audience"));
  const needed = {
    community: ["community", "restricted"].includes(audience),
    room: audience === "restricted",
  };
  for (const [name, isNeeded] of Object.entries(needed)) {
    find(`label:has([name=${name}])`, speakerForm).hidden = !isNeeded;
    find(`[name=${name}]`, speakerForm).toggleAttribute("disabled", !isNeeded);
  }
}

function messageFields() {
  const placeholder = "Enter sends; Shift+Enter starts a new line";
  return h(
    ".row.fields",
    textArea("Message", "words", "", { rows: 2, onkeydown: sendOnEnter, placeholder }),
    submit("Send"),
  );
}

/**
 * Takes the words that were sent out of the box, and leaves any that were typed since.
 * @param {HTMLFormElement} messageForm
 * @param {string} words
 */
function clearSent(messageForm, words) {
  const box = /** @type {HTMLTextAreaElement} */ (find("textarea", messageForm));
  const rest = box.value.startsWith(words) ? box.value.slice(words.length) : box.value;
  messageForm.reset();
  box.value = rest;
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

/** @param {KeyboardEvent} event */
function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submitOwnForm(event);
}
