// The Chat page: talk to a bot as any person in any audience, and watch its memory change.

import { request, streamedLines } from "./api.js";
import { field, form, select, submit, submitOwnForm, textArea } from "./controls.js";
import { fill, h } from "./dom.js";
import { audiencePill, card, empty, heading, link, pill, text } from "./ui.js";

/** @typedef {{ person: string, audience: string, community?: string, room?: string }} Speaker */

const AUDIENCES = {
  private: "Direct message",
  restricted: "Private room",
  community: "Community",
  public: "Public",
};
const ABOUT = "Nothing is posted to a platform, but the bot remembers this as said by that person.";
const ADVICE = "Tell it a fact here, then switch the audience to see what it keeps to itself.";

/** @param {Page} page */
export async function chatPage(page) {
  const { person = "console:you", audience = "private", community, room } = page.params;
  const speaker = { person, audience, community, room };
  const load = () => page.get("/chat", speaker);
  const { messages, blocks } = await load();
  const log = conversationLog(page, messages);
  const memory = new MemoryPanel(blocks);

  /** @param {FormValues} values @param {HTMLFormElement} element */
  async function say({ words }, element) {
    if (!words.trim()) return;
    memory.clearHighlights();
    const response = await request("POST", page.path("/chat"), { ...speaker, text: words });
    element.reset();
    log.querySelector(".empty")?.remove();
    log.append(bubble("person", words));
    await streamReply(page, log, response);
    memory.show((await load()).blocks);
  }

  // The sleep-time agent writes between turns.
  page.every(3, async () => memory.showIfNew((await load()).blocks));
  requestAnimationFrame(() => scrollToEnd(log));
  return [
    heading(
      "Chat",
      ABOUT,
      h("a.button", { href: page.link("context") }, "Inspect the last prompt"),
    ),
    h(
      ".split",
      card("", speakerForm(page, speaker), log, form(say, messageFields())),
      memory.element,
    ),
  ];
}

/** Shows the blocks that this audience may know, and highlights the lines that are new. */
class MemoryPanel {
  element = h(".stack");

  /** @param {Api.Block[]} blocks */
  constructor(blocks) {
    this.shownIds = new Set(lineIds(blocks));
    this.oldIds = this.shownIds;
    this.show(blocks);
  }

  /** Counts the lines in view as old, from the next drawing on. */
  clearHighlights() {
    this.oldIds = this.shownIds;
  }

  /** @param {Api.Block[]} blocks */
  show(blocks) {
    const personalFirst = blocks.toSorted((a, b) => Number(b.personal) - Number(a.personal));
    fill(
      this.element,
      personalFirst.map((block) => blockCard(block, this.oldIds)),
    );
    this.shownIds = new Set(lineIds(blocks));
  }

  /** @param {Api.Block[]} blocks */
  showIfNew(blocks) {
    if (lineIds(blocks).some((id) => !this.shownIds.has(id))) this.show(blocks);
  }
}

/** @param {Api.Block[]} blocks */
function lineIds(blocks) {
  return blocks.flatMap((block) => block.lines.map((line) => line.id));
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

/** @param {Page} page @param {Speaker} speaker */
function speakerForm(page, { person, audience, community, room }) {
  const inCommunity = ["community", "restricted"].includes(audience);
  return form(
    (values) => page.go("chat", values),
    h(
      ".row.fields",
      field("Speak as", "person", person, {
        required: true,
        pattern: "[^:]+:.+",
        title: "PLATFORM:ID",
      }),
      select("Audience", "audience", audience, AUDIENCES, { onchange: submitOwnForm }),
      inCommunity && field("Community", "community", community, { placeholder: "console" }),
      audience === "restricted" && field("Room", "room", room, { placeholder: "console" }),
      submit("Switch", "plain"),
    ),
  );
}

function messageFields() {
  const placeholder = "Enter sends; Shift+Enter starts a new line";
  return h(
    ".row.fields",
    textArea("Message", "words", "", { rows: 2, onkeydown: sendOnEnter, placeholder }),
    submit("Send"),
  );
}

/** @param {KeyboardEvent} event */
function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submitOwnForm(event);
}

/** @param {Page} page @param {Api.Entry[]} messages */
function conversationLog(page, messages) {
  const bubbles = messages.map((message) => bubble(message.author, message.text));
  return h(
    ".talk",
    { role: "log", tabindex: 0, "aria-label": "Conversation" },
    bubbles.length ? bubbles : empty(`Say something to ${page.bot.name}`, ADVICE),
  );
}

/** @param {string} author @param {string | null} words */
function bubble(author, words) {
  return h(author === "self" ? ".bubble.text.self" : ".bubble.text", { dir: "auto" }, words);
}

/** @param {Element} log */
function scrollToEnd(log) {
  log.scrollTo(0, log.scrollHeight);
}

/**
 * Shows the reply while it is written.
 * @param {Page} page
 * @param {Element} log
 * @param {Response} response
 */
async function streamReply(page, log, response) {
  const reply = bubble("self", "…");
  log.append(reply);
  scrollToEnd(log);
  try {
    for await (const line of streamedLines(response)) {
      showEvent(page, reply, JSON.parse(line));
      scrollToEnd(log);
    }
  } catch (error) {
    reply.remove(); // what was streamed is not final
    throw error;
  }
}

/** @param {Page} page @param {Element} reply @param {Api.ChatEvent} event */
function showEvent(page, reply, event) {
  if ("error" in event) throw new Error(event.error);
  if ("tool" in event) {
    reply.before(
      h("code.soft", `${event.tool}${event.failed ? " failed" : ""} ${event.arguments}`),
    );
  } else if ("writing" in event) {
    reply.textContent = event.writing || "…";
  } else if (event.reply !== null) {
    reply.textContent = event.reply;
  } else {
    const approvals = link(page.link("approvals"), "Approvals");
    reply.replaceWith(
      h("p.soft", "No reply: the bot kept silent, or its reply waits in ", approvals, "."),
    );
  }
}
