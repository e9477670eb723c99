// The Bots page: the form that creates or edits a bot's file.

import { botPath, call, withBot } from "./api.js";
import { button, checkbox, field, form, select, submit, textArea, toast } from "./controls.js";
import { find, h } from "./dom.js";
import { card, heading } from "./ui.js";

/** @type {Api.BotForm} */
const BLANK = {
  version: "",
  persona: "",
  policies: "",
  model: "",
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
  return [
    heading(
      `Edit ${bot.name}`,
      ABOUT,
      h("a.button", { href: visit.link("bots", { new: 1 }) }, "New bot"),
    ),
    bot.problems.map((problem) => h("p.error", problem)),
    botForm(visit, await withBot(visit, bot).get("/form"), bot.name),
  ];
}

/**
 * @param {Visit} visit
 * @param {Api.BotForm} saved
 * @param {string} [savedName] A new bot has none.
 */
function botForm(visit, saved, savedName) {
  const blockList = h(".stack", saved.blocks.map(blockFields));
  /** @param {FormValues} values */
  async function save({ name: newName, persona, policies, model, privacy, approval, tools }) {
    const name = savedName ?? newName;
    await call("PUT", botPath(name, "/form"), {
      version: saved.version,
      persona,
      policies,
      model,
      privacy,
      approval: Boolean(approval),
      tools: tools
        .split("\n")
        .map((tool) => tool.trim())
        .filter(Boolean),
      blocks: [...blockList.children].map(readBlock),
    });
    toast(`Saved. ${name} takes it up within a few seconds.`);
    await visit.go("bots", { bot: name });
  }
  const left = h(".stack", characterCard(saved, !savedName), blocksCard(blockList));
  const right = h(
    ".stack",
    behaviourCard(saved),
    toolsCard(saved),
    h(".row", submit(savedName ? "Save" : "Create")),
  );
  return form(save, h(".split", left, right));
}

/** @param {Api.BotForm} saved @param {boolean} isNew */
function characterCard(saved, isNew) {
  const nameRules = {
    required: true,
    pattern: "[a-z0-9][a-z0-9_\\-]*",
    title: "Small letters, digits, _ and -",
  };
  return card(
    "Character",
    isNew && field("Name", "name", "", nameRules),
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
  item.append(
    h(
      ".stack",
      h(
        ".row.fields",
        field("Label", "label", block.label, { required: true }),
        field("Limit, in characters", "limit", block.limit, {
          type: "number",
          min: 1,
          required: true,
        }),
      ),
      field("Description", "description", block.description),
      textArea("Your own lines", "value", block.value, { rows: 2 }),
      h(
        ".row",
        checkbox("Read-only", "read_only", block.read_only),
        checkbox("One for each person", "per_person", block.per_person),
        h("span.grow"),
        button("Remove", () => item.remove(), "quiet"),
      ),
    ),
  );
  return item;
}

/**
 * Reads back the fields that `blockFields` built.
 * @param {Element} item
 */
function readBlock(item) {
  const inputs = [...item.querySelectorAll("input"), ...item.querySelectorAll("textarea")];
  return Object.fromEntries(inputs.map((input) => [input.name, typedValue(input)]));
}

/** @param {HTMLInputElement | HTMLTextAreaElement} input */
function typedValue(input) {
  if (input instanceof HTMLTextAreaElement) return input.value;
  if (input.type === "checkbox") return input.checked;
  return input.type === "number" ? input.valueAsNumber : input.value;
}
