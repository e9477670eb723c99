// The Memory page: a bot's blocks and its archive, as the operator or any one audience sees them.

import {
  button,
  confirmFirst,
  field,
  form,
  openDialog,
  pagedList,
  submit,
  textArea,
} from "./controls.js";
import { h } from "./dom.js";
import {
  audiencePill,
  count,
  diffLine,
  empty,
  heading,
  link,
  messageItem,
  pill,
  text,
  timestamp,
} from "./ui.js";

const ORIGINS = {
  file: "from the bot's file",
  operator: "written by the operator",
  learned: "learned",
};
const SCOPES = "public, community:PLATFORM/ID, room:PLATFORM/COMMUNITY/ID or private:PLATFORM:USER";
const ABOUT =
  "Each line, with its source and who may hear it. People's own blocks are under People.";

/** @param {Page} page */
export async function memoryPage(page) {
  const { view = "" } = page.params;
  const person = view.match(/^private:(.*)/)?.[1] ?? "";
  /** @param {Api.Cursor} cursor */
  const load = (cursor) => page.get("/blocks", { view, person, cursor });
  const [first, archive] = await Promise.all([load(null), archiveCard(page)]);
  const cards = await pagedList(
    async (cursor) => {
      const { blocks, next } = cursor === null ? first : await load(cursor);
      return { items: blocks, next };
    },
    (block) => blockCard(page, block),
    empty("There are no blocks"),
  );
  const viewField = scopeField("View as", "view", view, {
    placeholder: "The operator: everything",
    size: 28,
  });
  const scopes = ["public", ...first.rooms].map((value) => h("option", { value }));
  return [
    heading(
      "Memory",
      view ? `Only what a turn in ${view} can know.` : ABOUT,
      filterForm(page, "View", viewField),
    ),
    h("datalist", { id: "scopes" }, scopes),
    h(".split", cards, archive),
  ];
}

/**
 * Builds a form whose values join those in the address.
 * @param {Page} page
 * @param {string} label
 * @param {...Child} fields
 */
function filterForm(page, label, ...fields) {
  return form(
    (values) => page.go("memory", { ...page.params, ...values }),
    h(".row.fields", fields, submit(label, "plain")),
  );
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string} scope
 * @param {Attributes} attributes
 */
function scopeField(label, name, scope, attributes) {
  return field(label, name, scope, {
    list: "scopes",
    title: SCOPES,
    pattern: "public|(community|room|private):.+",
    ...attributes,
  });
}

/** @param {string} words @param {string} scope */
function textAndAudienceFields(words, scope) {
  return [
    textArea("Text", "text", words, { required: true }),
    scopeField("Audience", "audience", scope, { required: true }),
    h("p.soft", SCOPES),
  ];
}

/**
 * Opens a form in a dialog. Once it is saved, the dialog closes and the page is loaded again.
 * @param {Page} page
 * @param {string} title
 * @param {Child} fields
 * @param {(values: FormValues) => Promise<unknown>} save
 * @param {() => Promise<unknown>} [remove] With this, the dialog has a Remove button too.
 */
function openEditor(page, title, fields, save, remove) {
  /** @param {Promise<unknown>} saving */
  async function finish(saving) {
    await saving;
    dialog.close();
    await page.refresh();
  }
  const removeButton = remove && button("Remove", () => finish(remove()), "danger");
  const buttons = h(".row.spread", submit("Save"), removeButton);
  const dialog = openDialog(
    title,
    form((values) => finish(save(values)), fields, buttons),
  );
}

/** @param {Page} page @param {Api.Block} block */
export function blockCard(page, block) {
  const size = `${count(block.size)} of ${count(block.limit)} characters`;
  const title = h(
    ".row",
    h("h2", block.label),
    block.person && h("code.text", block.person),
    block.mood && pill(block.mood, "good"),
    h("span.grow"),
    button("Add", () => addLine(page, block.label, block.person), "quiet"),
    button("History", () => showHistory(page, block.label, block.person), "quiet"),
  );
  return h(
    "section.card",
    { "aria-label": block.label },
    h("div", title, h("p.soft", [block.description, size].filter(Boolean).join(" · "))),
    block.lines.filter((line) => line.text.trim()).map((line) => lineItem(page, line)),
  );
}

/** @param {Page} page @param {Api.Line} line */
function lineItem(page, line) {
  return h(
    ".item",
    text(line.text),
    h(
      ".row",
      audiencePill(line.scope),
      h("span.soft", ORIGINS[line.origin]),
      h("span.grow"),
      line.origin === "learned" && button("Source", () => showSources(page, line), "quiet"),
      line.origin !== "file" && button("Edit", () => editLine(page, line), "quiet"),
    ),
  );
}

/** @param {Page} page @param {string} label @param {string} person */
function addLine(page, label, person) {
  const scope = page.params.view || (person ? `private:${person}` : "public");
  openEditor(page, `Add to ${label}`, textAndAudienceFields("", scope), (values) =>
    page.send("POST", `/blocks/${encodeURIComponent(label)}/lines`, values, { person }),
  );
}

/** @param {Page} page @param {Api.Line} line */
function editLine(page, line) {
  /** @param {FormValues} values */
  const save = (values) => page.send("PUT", `/lines/${line.id}`, values);
  const remove = () => save({ text: "" });
  openEditor(page, "Edit the line", textAndAudienceFields(line.text, line.scope), save, remove);
}

/** @param {Page} page @param {Api.Line} line */
async function showSources(page, line) {
  const messages = await page.get(`/lines/${line.id}/sources`);
  openDialog(
    "Where this came from",
    text(line.text),
    messages.length ? messages.map(messageItem) : empty("No message is on record"),
    line.turn_id &&
      link(page.link("traces", { turn: `turn:${line.turn_id}` }), "See the turn that wrote it"),
  );
}

/** @param {Page} page @param {string} label @param {string} person */
async function showHistory(page, label, person) {
  const block = encodeURIComponent(label);
  /** @param {number} change */
  async function rollBack(change) {
    await page.send("POST", `/blocks/${block}/rollback`, { change }, { person });
    dialog.close();
    await page.refresh();
  }
  const changes = await pagedList(
    (cursor) => page.get(`/blocks/${block}/history`, { person, cursor }),
    (change) => changeItem(change, rollBack),
    empty("No changes yet", "Each edit will be listed here, and can be undone."),
  );
  const dialog = openDialog(`History of ${label}`, changes);
}

/** @param {Api.Change} change @param {(change: number) => unknown} rollBack */
function changeItem(change, rollBack) {
  return h(
    ".item",
    h(
      ".row",
      timestamp(change.time),
      audiencePill(change.scope),
      h("span.soft.grow", ORIGINS[change.origin]),
      change.before === 0 && button("Roll back to the start", () => rollBack(0), "quiet"),
      button("Roll back to here", () => rollBack(change.number), "quiet"),
    ),
    change.removed.map((line) => diffLine(`- ${line}`)),
    change.added.map((line) => diffLine(`+ ${line}`)),
  );
}

/** @param {Page} page */
async function archiveCard(page) {
  const { view, q, tag } = page.params;
  const passages = await pagedList(
    (cursor) => page.get("/passages", { view, q, tag, cursor }),
    (passage) => passageItem(page, passage),
    q || tag
      ? empty("No passage matches", "Try other words, or clear the tag.")
      : empty(
          "The archive is empty here",
          "Add a passage, or let the bot file things away as it talks.",
        ),
  );
  return h(
    "section.card",
    { "aria-label": "Archive" },
    h(
      ".row.spread",
      h("h2", "Archive"),
      button("Add a passage", () => addPassage(page), "quiet"),
    ),
    filterForm(
      page,
      "Search",
      field("Words", "q", q, { type: "search" }),
      field("Tag", "tag", tag),
    ),
    passages,
  );
}

/** @param {Page} page @param {Api.Passage} passage */
function passageItem(page, passage) {
  const tags = passage.tags.map((tag) =>
    link(page.link("memory", { ...page.params, tag }), pill(`#${tag}`)),
  );
  return h(
    ".item",
    text(passage.text),
    h(
      ".row",
      audiencePill(passage.scope),
      tags,
      h("span.grow"),
      button("Tags", () => editTags(page, passage), "quiet"),
      button("Erase", () => erasePassage(page, passage), "quiet"),
    ),
  );
}

/** @param {string[]} tags */
function tagsField(tags) {
  return field("Tags, with commas between", "tags", tags.join(", "));
}

/** @param {string} written */
function parseTags(written) {
  return written
    .split(",")
    .map((tag) => tag.trim())
    .filter(Boolean);
}

/** @param {Page} page */
function addPassage(page) {
  const fields = [textAndAudienceFields("", page.params.view || "public"), tagsField([])];
  openEditor(page, "Add a passage", fields, (values) =>
    page.send("POST", "/passages", { ...values, tags: parseTags(values.tags) }),
  );
}

/** @param {Page} page @param {Api.Passage} passage */
function editTags(page, passage) {
  openEditor(page, "Tags", tagsField(passage.tags), ({ tags }) =>
    page.send("PUT", `/passages/${passage.id}/tags`, { tags: parseTags(tags) }),
  );
}

/** @param {Page} page @param {Api.Passage} passage */
function erasePassage(page, passage) {
  confirmFirst("Erase this passage?", "It cannot be undone.", "Erase", async () => {
    await page.send("DELETE", `/passages/${passage.id}`);
    await page.refresh();
  });
}
