// The Bots page: the form that creates or edits a bot's file.

import { botPath, call, Refusal, withBot } from "./api.js";
import { contact } from "./contact.js";
import {
  button,
  checkbox,
  confirmFirst,
  field,
  form,
  select,
  submit,
  textArea,
  toast,
} from "./controls.js";
import { find, h } from "./dom.js";
import { readDraft, writeDraft } from "./drafts.js";
import { live } from "./live.js";
import { card, heading } from "./ui.js";

/** @typedef {{ name: string, base: Api.BotForm, edited: Api.BotForm }} Draft */

const EDITABLE = /** @type {const} */ ([
  "persona",
  "policies",
  "model",
  "privacy",
  "approval",
  "blocks",
  "tools",
]);
const ABOUT_ONE_MODEL = ["price", "tools"];
const ABOUT_ONE_PROVIDER = [
  "api_base",
  "api_key",
  "context_window",
  "timeout",
  "retries",
  "concurrency",
];
/** @type {Api.BotForm} */
const BLANK = {
  version: "",
  persona: "",
  policies: "",
  model: "",
  model_keys: [],
  privacy: "scoped",
  approval: false,
  blocks: [],
  tools: [],
};
const PRIVACY = {
  scoped: "Scoped: what is said in private stays there",
  open: "Open: anything may come up anywhere",
};
const ABOUT =
  "Saved to the bot's file. Its comments, platforms and other keys stay, " +
  "and so does what the bot has learned.";
const ABOUT_BLOCKS =
  "Memory that is always in the prompt, besides persona, policies, emotion and human.";
const ABOUT_TOOLS =
  "web_search, fetch_page, run_code, or a Python file such as tools/dice.py. " +
  "Tools with settings, and MCP servers, are edited in the file.";

/** @param {Visit} visit */
export async function botsPage(visit) {
  const { bot } = visit;
  if (!bot || "new" in visit.params) return [heading("A new bot", ABOUT), botForm(visit, BLANK)];
  const load = () => withBot(visit, bot).get("/form");
  const saved = await load();
  const problems = () => contact.bots.find((one) => one.name === bot.name)?.problems ?? [];
  const takeUp = button("Show the new version", () => visit.go("bots"), "quiet");
  const changed = h("p.notice", "The file has changed since this form was filled. ", takeUp);
  const notices = await live(
    visit,
    async () => ({ problems: problems(), version: (await load()).version }),
    ({ problems, version }) => [
      problems.map((problem) => h("p.error", problem)),
      version !== saved.version && changed,
    ],
  );
  return [
    heading(
      `Edit ${bot.name}`,
      ABOUT,
      h("a.button", { href: visit.link("bots", { new: 1 }) }, "New bot"),
    ),
    notices,
    botForm(visit, saved, bot.name),
  ];
}

/** @param {unknown} one @param {unknown} other */
function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}

/**
 * Lays a draft's edits over the file as it is now, and says what the operator should know.
 * @param {Draft | null} draft
 * @param {Api.BotForm} saved
 */
function withEdits(draft, saved) {
  if (!draft) return { shown: saved, notice: "" };
  const { base, edited } = draft;
  const mine = EDITABLE.filter((key) => !isSame(edited[key], base[key]));
  const shown = { ...saved, ...Object.fromEntries(mine.map((key) => [key, edited[key]])) };
  const both = mine.filter((key) => !isSame(saved[key], base[key]));
  const notice = [
    "These edits are not saved yet.",
    base.version !== saved.version && "The file changed meanwhile, and they now lie on top of it.",
    both.length > 0 && `Saving replaces the file's new ${both.join(" and ")} with yours.`,
  ];
  return { shown, notice: notice.filter(Boolean).join(" ") };
}

/**
 * Names the model's other keys that a change of its name removes from the file.
 * @param {Api.BotForm} saved
 * @param {string} model
 */
function keysLost({ model: old, model_keys: keys }, model) {
  if (model.trim() === old) return [];
  const sameProvider = model.trim().split("/")[0] === old.split("/")[0];
  const lost = [...ABOUT_ONE_MODEL, ...(sameProvider ? [] : ABOUT_ONE_PROVIDER)];
  return keys.filter((key) => lost.includes(key));
}

/**
 * @param {Visit} visit
 * @param {Api.BotForm} saved
 * @param {string} [savedName] A new bot has none.
 */
function botForm(visit, saved, savedName) {
  const key = `bot:${savedName ?? ""}`;
  const draft = /** @type {Draft | null} */ (readDraft(key));
  const { shown, notice } = withEdits(draft, saved);
  const blockList = h(".stack", shown.blocks.map(blockFields));

  /** @returns {Draft} */
  function read() {
    const values = /** @type {FormValues} */ (Object.fromEntries(new FormData(element)));
    const { persona, policies, model } = values;
    const edited = {
      ...saved,
      ...{ persona, policies, model },
      privacy: /** @type {Api.BotForm["privacy"]} */ (values.privacy),
      approval: Boolean(values.approval),
      tools: values.tools.split("\n").flatMap((tool) => tool.trim() || []),
      blocks: [...blockList.children].map(readBlock),
    };
    return { name: savedName ?? values.name, base: saved, edited };
  }
  function keep() {
    const now = read();
    writeDraft(key, savedName && isSame(now.edited, saved) ? null : now);
  }
  async function save() {
    const { name, edited } = read();
    try {
      await call("PUT", botPath(name, "/form"), edited);
    } catch (error) {
      if (!(savedName && error instanceof Refusal && error.status === 409)) throw error;
      toast("Not saved yet: the file had changed. Look over the form, and save again.");
      return visit.go("bots");
    }
    if (isSame(read().edited, edited)) writeDraft(key, null);
    toast(`Saved. ${name} takes it up within a few seconds.`);
    await visit.go("bots", { bot: name });
  }
  function confirmAndSave() {
    const lost = keysLost(saved, read().edited.model).join(", ");
    const warning = `The keys that describe the old model leave the file: ${lost}.`;
    return lost ? confirmFirst("Change the model?", warning, "Change it", save) : save();
  }
  const discard = () =>
    confirmFirst("Discard your edits?", "The form goes back to the file.", "Discard them", () => {
      writeDraft(key, null);
      return visit.go("bots", visit.params);
    });

  const left = h(
    ".stack",
    characterCard(shown, savedName ? null : (draft?.name ?? "")),
    blocksCard(blockList),
  );
  const right = h(
    ".stack",
    behaviourCard(shown),
    toolsCard(shown),
    h(".row", submit(savedName ? "Save" : "Create")),
  );
  const element = form(
    confirmAndSave,
    notice && h("p.notice", notice, " ", button("Discard", discard, "quiet")),
    h(".split", left, right),
  );
  element.addEventListener("input", keep);
  new MutationObserver(keep).observe(blockList, { childList: true });
  return element;
}

/** @param {Api.BotForm} saved @param {string | null} newName Null unless the bot is new. */
function characterCard(saved, newName) {
  const nameRules = {
    required: true,
    pattern: "[a-z0-9][a-z0-9_\\-]*",
    title: "Small letters, digits, _ and -",
  };
  return card(
    "Character",
    newName !== null && field("Name", "name", newName, nameRules),
    textArea("Persona", "persona", saved.persona, {
      rows: 6,
      required: true,
      placeholder: "Who the bot is, in the first person",
    }),
    textArea("Policies", "policies", saved.policies, {
      placeholder: "Rules that it reads and cannot edit",
    }),
  );
}

/** @param {Api.BotForm} saved */
function behaviourCard(saved) {
  return card(
    "Behaviour",
    field("Model", "model", saved.model, { placeholder: "The one in denizen.yaml" }),
    select("Privacy", "privacy", saved.privacy, PRIVACY),
    checkbox("Hold each reply until I approve it", "approval", saved.approval),
  );
}

/** @param {Api.BotForm} saved */
function toolsCard(saved) {
  return card(
    "Tools",
    textArea("Tools, one a line", "tools", saved.tools.join("\n")),
    h("p.soft", ABOUT_TOOLS),
  );
}

/** @param {HTMLElement} blockList */
function blocksCard(blockList) {
  function addBlock() {
    const fields = blockFields({ limit: 5000 });
    blockList.append(fields);
    find("input", fields).focus();
  }
  return card(
    "Blocks",
    h("p.soft", ABOUT_BLOCKS),
    blockList,
    h(".row", button("Add a block", addBlock)),
  );
}

/** @param {Partial<Api.BlockForm>} block */
function blockFields(block) {
  const item = h(".item.block");
  const warning = "Once you save, the bot no longer sees it, nor the lines that it learned there.";
  const remove = () =>
    confirmFirst("Remove this block?", warning, "Remove it", () => item.remove());
  item.append(
    h(
      ".stack",
      h(
        ".row.fields",
        h("input", { type: "hidden", name: "saved_as", value: block.saved_as }),
        field("Label", "label", block.label, { required: true }),
        field("Limit, in characters", "limit", block.limit, {
          type: "number",
          min: 1,
          required: true,
        }),
      ),
      textArea("Description", "description", block.description, { rows: 2 }),
      textArea("Your own lines", "value", block.value, { rows: 2 }),
      h(
        ".row",
        checkbox("Read-only", "read_only", block.read_only),
        checkbox("One for each person", "per_person", block.per_person),
        h("span.grow"),
        button("Remove", remove, "quiet"),
      ),
    ),
  );
  return item;
}

/**
 * Reads back the fields that `blockFields` built.
 * @param {Element} item
 * @returns {Api.BlockForm}
 */
function readBlock(item) {
  /** @param {string} name */
  const input = (name) => /** @type {HTMLInputElement} */ (find(`[name=${name}]`, item));
  return {
    label: input("label").value.trim(),
    saved_as: input("saved_as").value,
    description: input("description").value,
    value: input("value").value,
    limit: input("limit").valueAsNumber,
    read_only: input("read_only").checked,
    per_person: input("per_person").checked,
  };
}
