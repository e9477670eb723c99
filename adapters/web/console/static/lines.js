// A block and its lines: who told each, its history, and editing it.

import { button, decision, openDialog } from "./controls.js";
import { h } from "./dom.js";
import { openEditor, textAndAudienceFields } from "./editors.js";
import { liveList } from "./live.js";
import {
  actions,
  audiencePill,
  count,
  diffLine,
  empty,
  link,
  messageItem,
  personLink,
  pill,
  text,
  timestamp,
} from "./ui.js";

const ORIGINS = {
  file: "from the bot's file",
  operator: "written by the operator",
  learned: "learned",
};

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
    { "aria-label": block.label, "data-key": `${block.label} ${block.person}` },
    h("div", title, h("p.soft", [block.description, size].filter(Boolean).join(" · "))),
    block.lines.filter((line) => line.text.trim()).map((line) => lineItem(page, line)),
  );
}

/** @param {Page} page @param {Api.Line} line */
function lineItem(page, line) {
  return h(
    ".item",
    { "data-key": line.id },
    text(line.text),
    h(
      ".row",
      audiencePill(line.scope),
      h("span.soft", teller(page, line)),
      line.origin !== "file" && timestamp(line.said),
      actions(
        line.origin === "learned" && button("Source", () => showSources(page, line), "quiet"),
        line.origin !== "file" && button("Edit", () => editLine(page, line), "quiet"),
      ),
    ),
  );
}

/**
 * Says on whose word a line was written.
 * @param {Page} page
 * @param {Api.Line} line
 */
function teller(page, { origin, role, account, name }) {
  if (origin === "learned" && role === "bot") return "the bot's own conclusion";
  if (origin !== "learned" || !account) return ORIGINS[origin];
  return ["told by ", personLink(page, account, name), role !== "person" && ` (${role})`];
}

/** @param {Page} page @param {string} label @param {string} person */
function addLine(page, label, person) {
  const scope = page.params.view || (person ? `private:${person}` : "public");
  openEditor(page, {
    title: `Add to ${label}`,
    about: person,
    fields: textAndAudienceFields("", scope),
    save: (values) =>
      page.send("POST", `/blocks/${encodeURIComponent(label)}/lines`, values, { person }),
  });
}

/** @param {Page} page @param {Api.Line} line */
function editLine(page, line) {
  /** @param {FormValues} values */
  const save = (values) => page.send("PUT", `/lines/${line.id}`, values);
  openEditor(page, {
    title: "Edit the line",
    about: line.id,
    fields: textAndAudienceFields(line.text, line.scope),
    save,
    remove: {
      warning: `“${line.text}” leaves the block. A rollback can bring it back.`,
      action: () => save({ text: "" }),
    },
  });
}

/** @param {Page} page @param {Api.Line} line */
export async function showSources(page, line) {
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
    await page.update();
  }
  const changes = await liveList(
    page,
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
    { "data-key": change.number },
    h(
      ".row",
      timestamp(change.time),
      audiencePill(change.scope),
      h("span.soft", ORIGINS[change.origin]),
      actions(
        change.before === 0 && decision("Roll back to the start", () => rollBack(0), "quiet"),
        decision("Roll back to here", () => rollBack(change.number), "quiet"),
      ),
    ),
    change.removed.map((line) => diffLine(`- ${line}`)),
    change.added.map((line) => diffLine(`+ ${line}`)),
  );
}
