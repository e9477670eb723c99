// The Memory page: a bot's blocks and its archive, as the operator or any one audience sees them.

import { button, confirmFirst, field, form, submit } from "./controls.js";
import { h } from "./dom.js";
import { openEditor, scopeField, textAndAudienceFields } from "./editors.js";
import { digestsCard, reflectionCard } from "./learned.js";
import { blockCard } from "./lines.js";
import { liveList } from "./live.js";
import {
  actions,
  audiencePill,
  empty,
  heading,
  link,
  personLink,
  pill,
  tabs,
  text,
  timestamp,
} from "./ui.js";

const ABOUT =
  "Each line, with its source and who may hear it. People's own blocks are under People.";
const TABS = { "": "Blocks and archive", digests: "Digests", reflection: "Reflection" };

/** @param {Page} page */
export async function memoryPage(page) {
  const { view = "", tab } = page.params;
  const [{ rooms }, content] = await Promise.all([page.get("/blocks"), contentOf(page, tab)]);
  const viewField = scopeField("View as", "view", view, {
    placeholder: "The operator: everything",
    size: 28,
  });
  const scopes = ["public", ...rooms].map((value) => h("option", { value }));
  return [
    heading(
      "Memory",
      view ? `Only what a turn in ${view} can know.` : ABOUT,
      filterForm(page, "View", viewField),
    ),
    h("datalist", { id: "scopes" }, scopes),
    tabs(page, TABS, { view }),
    content,
  ];
}

/** @param {Page} page @param {string | undefined} tab */
async function contentOf(page, tab) {
  if (tab === "digests") return digestsCard(page);
  if (tab === "reflection") return reflectionCard(page);
  return h(".split", await Promise.all([blockCards(page), archiveCard(page)]));
}

/** @param {Page} page */
function blockCards(page) {
  const { view = "" } = page.params;
  const person = view.match(/^private:(.*)/)?.[1] ?? "";
  return liveList(
    page,
    async (cursor) => {
      const { blocks, next } = await page.get("/blocks", { view, person, cursor });
      return { items: blocks, next };
    },
    (block) => blockCard(page, block),
    empty("There are no blocks"),
  );
}

/**
 * Builds a form whose values join those in the address. A wrong audience is told beside it.
 * @param {Page} page
 * @param {string} label
 * @param {...Child} fields
 */
function filterForm(page, label, ...fields) {
  /** @param {FormValues} values */
  async function apply(values) {
    const typed = (values.view ?? page.params.view)?.trim();
    const { view } = await page.get("/blocks", { view: typed });
    await page.go("memory", { ...page.params, ...values, view });
  }
  return form(apply, h(".row.fields", fields, submit(label, "plain")));
}

/** @param {Page} page */
async function archiveCard(page) {
  const { view, q, tag } = page.params;
  const passages = await liveList(
    page,
    (cursor) => page.get("/passages", { view, q, tag, cursor }),
    (passage) => passageItem(page, passage),
    q || tag
      ? empty("No passage matches", "Try other words, or clear the tag.")
      : empty(
          "The archive is empty here",
          "Add a passage, or let the bot file things away as it talks.",
        ),
    { polled: !q }, // each search by words calls the embedder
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
    q && h("p.soft", "As found at ", timestamp(new Date().toISOString()), "."),
    passages,
  );
}

/**
 * Shows a passage, or a note with whom it is about and who told it.
 * @param {Page} page
 * @param {Api.Entry & { tags?: string[] }} passage
 */
export function passageItem(page, passage) {
  const { id, tags, account, name, subject, author } = passage;
  const told = author === "self" && account && ["told by ", personLink(page, account, name)];
  const about = subject && subject !== page.params.account && subject;
  return h(
    ".item",
    { "data-key": id },
    text(passage.text),
    h(
      ".row",
      audiencePill(passage.scope),
      tags?.map((tag) => link(page.link("memory", { ...page.params, tag }), pill(`#${tag}`))),
      about && h("span.soft", "about ", personLink(page, about)),
      told && h("span.soft", told),
      timestamp(passage.time),
      actions(
        tags && button("Tags", () => editTags(page, id, tags), "quiet"),
        button("Erase", () => erasePassage(page, passage), "quiet"),
      ),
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
  openEditor(page, {
    title: "Add a passage",
    fields: [textAndAudienceFields("", page.params.view || "public"), tagsField([])],
    save: (values) => page.send("POST", "/passages", { ...values, tags: parseTags(values.tags) }),
  });
}

/** @param {Page} page @param {number} id @param {string[]} tags */
function editTags(page, id, tags) {
  openEditor(page, {
    title: "Tags",
    about: id,
    fields: tagsField(tags),
    save: (values) => page.send("PUT", `/passages/${id}/tags`, { tags: parseTags(values.tags) }),
  });
}

/** @param {Page} page @param {Api.Entry} passage */
function erasePassage(page, passage) {
  const warning = `“${passage.text}” goes for good.`;
  confirmFirst("Erase this?", warning, "Erase it", async () => {
    await page.send("DELETE", `/passages/${passage.id}`);
    await page.update();
  });
}
