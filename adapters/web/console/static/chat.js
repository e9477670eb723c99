import { area, audience, card, choice, empty, field, fill, form, h, heading, pill, request, submit, text } from "./ui.js";

const AUDIENCES = [["private", "Direct message"], ["restricted", "Private room"], ["community", "Community"], ["public", "Public"]];
const bubble = (author, words) => h(`.bubble.text${author === "self" ? ".self" : ""}`, { dir: "auto" }, words);

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done;) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function seating(at, seat) {
  const onchange = (event) => event.target.form.requestSubmit();
  return form((values) => at.go("chat", values), h(".row.fields",
    field("Speak as", "person", seat.person, { required: true, pattern: "[^:]+:.+", title: "PLATFORM:ID" }),
    choice("Audience", "audience", seat.audience, AUDIENCES, { onchange }),
    ["community", "restricted"].includes(seat.audience) && field("Community", "community", seat.community, { placeholder: "console" }),
    seat.audience === "restricted" && field("Room", "room", seat.room, { placeholder: "console" }),
    submit("Switch", "plain")));
}

export async function chat(at) {
  const { person = "console:you", audience: where = "private", community, room } = at.params;
  const seat = { person, audience: where, community, room };
  const talk = h(".talk", { role: "log", tabindex: 0, "aria-label": "Conversation" }), side = h(".stack");
  const toEnd = () => talk.scrollTo(0, talk.scrollHeight);
  let known, before; // the lines in view, and those that were there before the last message
  function showBlocks(blocks) {
    const line = (one) => h(before && !before.has(one.id) ? ".line.added" : ".line", text(one.text), one.scope !== "public" && audience(one.scope.split(":")[0]));
    fill(side, blocks.toSorted((a, b) => b.personal - a.personal).map((block) => card("",
      h(".row", h("h2", block.label), block.mood && pill(block.mood, "good")),
      block.lines.length ? block.lines.map(line) : !block.mood && h("p.soft", "Nothing that this audience may know."))));
    known = new Set(blocks.flatMap((block) => block.lines.map((one) => one.id)));
    before ??= known;
  }
  async function say({ words }, node) {
    if (!words.trim()) return;
    before = known;
    const response = await request("POST", at.path("/chat"), { ...seat, text: words });
    const reply = bubble("self", "…");
    node.reset();
    talk.querySelector(".empty")?.remove();
    talk.append(bubble("person", words), reply);
    toEnd();
    try {
      for await (const event of events(response)) {
        if (event.error) throw new Error(event.error);
        if (event.tool) reply.before(h("code.soft", `${event.tool}${event.failed ? " failed" : ""} ${event.arguments}`));
        else if (event.reply === null) reply.replaceWith(h("p.soft", "No reply: the bot kept silent, or its reply waits in ", h("a", { href: at.link("approvals") }, "Approvals"), "."));
        else reply.textContent = event.reply ?? (event.writing || "…");
        toEnd();
      }
    } catch (error) {
      reply.remove(); // what was streamed is not final
      throw error;
    }
    showBlocks((await at.get("/chat", seat)).blocks);
  }
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  const { messages, blocks } = await at.get("/chat", seat);
  fill(talk, messages.length ? messages.map((one) => bubble(one.author, one.text)) : empty(`Say something to ${at.bot.name}`, "Tell it a fact here, then switch the audience to see what it keeps to itself."));
  showBlocks(blocks);
  at.every(3, async () => { // the sleep-time agent writes between turns
    const now = (await at.get("/chat", seat)).blocks;
    if (now.some((block) => block.lines.some((one) => !known.has(one.id)))) showBlocks(now);
  });
  requestAnimationFrame(toEnd);
  return [
    heading("Chat", "Nothing is posted to a platform, but the bot remembers this as said by that person.", h("a.button", { href: at.link("context") }, "Inspect the last prompt")),
    h(".split",
      card("", seating(at, seat), talk, form(say, h(".row.fields", area("Message", "words", "", { rows: 2, onkeydown, placeholder: "Enter sends; Shift+Enter starts a new line" }), submit("Send")))),
      side),
  ];
}
