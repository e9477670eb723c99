import { area, button, call, card, check, choice, field, form, h, heading, submit, toast } from "./ui.js";

const BLANK = { version: "", persona: "", policies: "", model: "", privacy: "scoped", approval: false, blocks: [], tools: [] };
const PRIVACY = [["scoped", "Scoped: what is said in private stays there"], ["open", "Open: anything may come up anywhere"]];

function blockFields(block) {
  const node = h(".item.block", h(".stack",
    h(".row.fields", field("Label", "label", block.label, { required: true }), field("Limit, in characters", "limit", block.limit, { type: "number", min: 1, required: true })),
    field("Description", "description", block.description),
    area("Your own lines", "value", block.value, { rows: 2 }),
    h(".row", check("Read-only", "read_only", block.read_only), check("One for each person", "per_person", block.per_person), h("span.grow"), button("Remove", () => node.remove(), "quiet"))));
  return node;
}

const readBlock = (node) => Object.fromEntries([...node.querySelectorAll("[name]")].map((input) =>
  [input.name, input.type === "checkbox" ? input.checked : input.type === "number" ? input.valueAsNumber : input.value]));

export async function bots(at) {
  const creating = !at.bot || "new" in at.params, was = creating ? BLANK : await at.get("/form");
  const blocks = h(".stack", was.blocks.map(blockFields));
  function addBlock() {
    blocks.append(blockFields({ limit: 5000 }));
    blocks.lastChild.querySelector("input").focus();
  }
  async function save({ name = at.bot.name, persona, policies, model, privacy, approval, tools }) {
    await call("PUT", `/bots/${encodeURIComponent(name)}/form`, {
      version: was.version, persona, policies, model, privacy,
      approval: Boolean(approval),
      tools: tools.split("\n").map((tool) => tool.trim()).filter(Boolean),
      blocks: [...blocks.children].map(readBlock),
    });
    toast(`Saved. ${name} takes it up within a few seconds.`);
    await at.go("bots", { bot: name });
  }
  return [
    heading(creating ? "A new bot" : `Edit ${at.bot.name}`, "Saved to the bot's file. Its comments, platforms and other keys stay, and so does what the bot has learned.",
      !creating && h("a.button", { href: at.link("bots", { new: 1 }) }, "New bot")),
    !creating && at.bot.problems.map((problem) => h("p.error", problem)),
    form(save, h(".split",
      h(".stack",
        card("Character",
          creating && field("Name", "name", "", { required: true, pattern: "[a-z0-9][a-z0-9_\\-]*", title: "Small letters, digits, _ and -" }),
          area("Persona", "persona", was.persona, { rows: 6, required: true, placeholder: "Who the bot is, in the first person" }),
          area("Policies", "policies", was.policies, { placeholder: "Rules that it reads and cannot edit" })),
        card("Blocks", h("p.soft", "Memory that is always in the prompt, besides persona, policies, emotion and human."), blocks, h(".row", button("Add a block", addBlock)))),
      h(".stack",
        card("Behaviour",
          field("Model", "model", was.model, { placeholder: "The one in denizen.yaml" }),
          choice("Privacy", "privacy", was.privacy, PRIVACY),
          check("Hold each reply until I approve it", "approval", was.approval)),
        card("Tools",
          area("Tools, one a line", "tools", was.tools.join("\n")),
          h("p.soft", "web_search, fetch_page, run_code, or a Python file such as tools/dice.py. Tools with settings, and MCP servers, are edited in the file.")),
        h(".row", submit(creating ? "Create" : "Save"))))),
  ];
}
