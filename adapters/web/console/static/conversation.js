// The talk on the Chat page: what is stored, and a reply while it is written.

import { streamedLines } from "./api.js";
import { messageOf } from "./controls.js";
import { fill, h } from "./dom.js";
import { empty, link, replyState } from "./ui.js";

/** @typedef {{ id?: string, reply?: string | null, error?: string }} Outcome */

const ADVICE = "Tell it a fact here, then switch the audience to see what it keeps to itself.";
/** @type {Record<string, string | undefined>} */
const UNANSWERED = {
  waiting: "Waits for an answer",
  held: "A tool call waits for approval",
  parked: "Parked, and not answered",
};

export class Conversation {
  element = h(".talk", { role: "log", tabindex: 0, "aria-label": "Conversation" });
  /**
   * What the store does not keep, such as tool calls and the answers to commands, by the key of
   * the message that it follows.
   * @type {Map<string, Child[]>}
   */
  extras = new Map();
  drawn = "";
  isStreaming = false;

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /** @param {Api.Said[]} messages */
  show(messages) {
    if (this.isStreaming || JSON.stringify(messages) === this.drawn) return;
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    const items = messages.map((one) => [this.item(one), this.extras.get(one.key)]);
    const invitation = empty(`Say something to ${this.page.bot.name}`, ADVICE);
    this.drawn = JSON.stringify(messages);
    fill(this.element, this.extras.get("") ?? (!items.length && invitation), items);
    this.element.scrollTop = scrollTop;
    if (scrollTop + clientHeight > scrollHeight - 40) requestAnimationFrame(() => this.scroll());
  }

  /**
   * Shows a message and its reply as that is written, and then as the store has them.
   * @param {string} words
   * @param {Response} response
   * @param {() => Promise<Api.Said[]>} load
   */
  async follow(words, response, load) {
    const [asked, tools, reply] = [bubble("person", words), h(".tools"), bubble("self", "…")];
    this.isStreaming = true;
    this.element.querySelector(".empty")?.remove();
    this.element.append(asked, tools, reply);
    this.scroll();
    const outcome = await this.stream(response, tools, reply);
    if (outcome.reply) reply.textContent = outcome.reply;
    else reply.remove(); // what was streamed is not final
    const messages = await load().finally(() => {
      this.isStreaming = false;
      this.drawn = "";
    });
    const at = messages.findIndex((one) => one.key === outcome.id);
    const isReplyStored = at >= 0 && messages.slice(at).some((one) => one.author === "self");
    const error = at < 0 && outcome.error && h("p.error", outcome.error);
    const unstored = [at < 0 && asked, tools, outcome.reply && !isReplyStored && reply, error];
    const after = messages.at(at)?.key ?? "";
    this.extras.set(after, [this.extras.get(after), unstored]);
    this.show(messages);
  }

  /**
   * @param {Response} response
   * @param {Element} tools
   * @param {Element} reply
   * @returns {Promise<Outcome>}
   */
  async stream(response, tools, reply) {
    const outcome = {};
    try {
      for await (const line of streamedLines(response)) {
        /** @type {Api.ChatEvent} */
        const event = JSON.parse(line);
        if ("tool" in event) {
          const failed = event.failed ? " failed" : "";
          tools.append(h("code.soft", `${event.tool}${failed} ${event.arguments}`));
        } else if ("writing" in event) {
          reply.textContent = event.writing || "…";
        } else {
          Object.assign(outcome, event);
        }
        this.scroll();
      }
    } catch (error) {
      return { ...outcome, error: `The answer broke off (${messageOf(error)}).` };
    }
    return outcome;
  }

  /** @param {Api.Said} said */
  item({ author, text, state, reason }) {
    const element = text !== null && bubble(author, text);
    if (!state || state === "sent") return element;
    const canAct = state in UNANSWERED;
    const approvals = canAct && link(this.page.link("approvals"), "See Approvals");
    if (author === "self") {
      if (element) element.classList.add("unsent");
      return [element, h("p.row.soft", replyState(state), approvals)];
    }
    const why = [UNANSWERED[state], reason].filter(Boolean).join(": ");
    return [element, h("p.soft.end", `${why}. `, approvals)];
  }

  scroll() {
    this.element.scrollTo(0, this.element.scrollHeight);
  }
}

/** @param {string} author @param {string} words */
function bubble(author, words) {
  return h(author === "self" ? ".bubble.text.self" : ".bubble.text", { dir: "auto" }, words);
}
