import { area, audience, button, card, change, confirmFirst, count, dialog, empty, field, form, h, heading, message, paged, pill, submit, text, when } from "./ui.js";

const ORIGINS = { file: "from the bot's file", operator: "written by the operator", learned: "learned" };
const SCOPES = "public, community:PLATFORM/ID, room:PLATFORM/COMMUNITY/ID or private:PLATFORM:USER";
const scopeField = (label, name, value, more) =>
  field(label, name, value, { list: "scopes", title: SCOPES, pattern: "public|(community|room|private):.+", ...more });
const tagList = (written) => written.split(",").map((tag) => tag.trim()).filter(Boolean);
const wording = (words, scope) => [area("Text", "text", words, { required: true }), scopeField("Audience", "audience", scope, { required: true }), h("p.soft", SCOPES)];

function ask(at, title, fields, save, other) {
  dialog(title, (close) => {
    const done = async (work) => { await work; close(); await at.refresh(); };
    return form((values) => done(save(values)), fields, h(".row.spread", submit("Save"), other?.(done)));
  });
}

function lineItem(at, line) {
  const save = (values) => at.send("PUT", `/lines/${line.id}`, values);
  const edit = () => ask(at, "Edit the line", wording(line.text, line.scope), save, (done) => button("Remove", () => done(save({ text: "" })), "danger"));
  async function source() {
    const said = await at.get(`/lines/${line.id}/sources`);
    dialog("Where this came from", () => [
      text(line.text),
      said.length ? said.map(message) : empty("No message is on record"),
      line.turn_id && h("a", { href: at.link("traces", { turn: `turn:${line.turn_id}` }) }, "See the turn that wrote it"),
    ]);
  }
  return h(".item", text(line.text), h(".row",
    audience(line.scope), h("span.soft", ORIGINS[line.origin]), h("span.grow"),
    line.origin === "learned" && button("Source", source, "quiet"),
    line.origin !== "file" && button("Edit", edit, "quiet")));
}

async function history(at, route, label, person) {
  async function rollBack(number) {
    await at.send("POST", `${route}/rollback`, { change: number }, { person });
    document.querySelector("dialog").close();
    await at.refresh();
  }
  const list = await paged((cursor) => at.get(`${route}/history`, { person, cursor }), (one) => h(".item",
    h(".row", when(one.time), audience(one.scope), h("span.soft.grow", ORIGINS[one.origin]), button("Roll back to here", () => rollBack(one.number), "quiet")),
    one.removed.map((line) => change(`- ${line}`)),
    one.added.map((line) => change(`+ ${line}`))), empty("No changes yet", "Each edit will be listed here, and can be undone."));
  dialog(`History of ${label}`, () => list);
}

export function blockCard(at, block, person = "") {
  const route = `/blocks/${encodeURIComponent(block.label)}`, whose = block.personal ? person : "";
  const scope = at.params.view || (whose ? `private:${whose}` : "public");
  const add = () => ask(at, `Add to ${block.label}`, wording("", scope), (values) => at.send("POST", `${route}/lines`, values, { person: whose }));
  return h("section.card", { "aria-label": block.label },
    h("",
      h(".row", h("h2", block.label), block.mood && pill(block.mood, "good"), h("span.grow"),
        button("Add", add, "quiet"), button("History", () => history(at, route, block.label, whose), "quiet")),
      h("p.soft", [block.description, `${count(block.size)} of ${count(block.limit)} characters`].filter(Boolean).join(" · "))),
    block.lines.filter((line) => line.text.trim()).map((line) => lineItem(at, line)));
}

function passageItem(at, passage) {
  const route = `/passages/${passage.id}`;
  const retag = () => ask(at, "Tags", field("Tags, with commas between", "tags", passage.tags.join(", ")), ({ tags }) => at.send("PUT", `${route}/tags`, { tags: tagList(tags) }));
  const erase = () => confirmFirst("Erase this passage?", "It cannot be undone.", "Erase", () => at.send("DELETE", route).then(at.refresh));
  return h(".item", text(passage.text), h(".row",
    audience(passage.scope),
    passage.tags.map((tag) => h("a", { href: at.link("memory", { ...at.params, tag }) }, pill(`#${tag}`))),
    h("span.grow"), button("Tags", retag, "quiet"), button("Erase", erase, "quiet")));
}

export async function memory(at) {
  const { view = "", q = "", tag = "" } = at.params, person = view.startsWith("private:") ? view.slice(8) : "";
  const narrow = (values) => at.go("memory", { ...at.params, ...values });
  const nothing = q || tag ? empty("No passage matches", "Try other words, or clear the tag.") : empty("The archive is empty here", "Add a passage, or let the bot file things away as it talks.");
  const [{ blocks, rooms }, passages] = await Promise.all([
    at.get("/blocks", { view, person }),
    paged((cursor) => at.get("/passages", { view, q, tag, cursor }), (one) => passageItem(at, one), nothing),
  ]);
  const add = () => ask(at, "Add a passage", [wording("", view || "public"), field("Tags, with commas between", "tags")],
    (values) => at.send("POST", "/passages", { ...values, tags: tagList(values.tags) }));
  return [
    heading("Memory", view ? `Only what a turn in ${view} can know.` : "Each line, with its source and who may hear it. People's own blocks are under People.",
      form(narrow, h(".row.fields", scopeField("View as", "view", view, { placeholder: "The operator: everything", size: 28 }), submit("View", "plain")))),
    h("datalist", { id: "scopes" }, ["public", ...rooms].map((value) => h("option", { value }))),
    h(".split",
      h(".stack", blocks.map((block) => blockCard(at, block, person))),
      h("section.card", { "aria-label": "Archive" },
        h(".row.spread", h("h2", "Archive"), button("Add a passage", add, "quiet")),
        form(narrow, h(".row.fields", field("Words", "q", q, { type: "search" }), field("Tag", "tag", tag), submit("Search", "plain"))),
        passages)),
  ];
}
