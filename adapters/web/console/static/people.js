import { blockCard } from "./memory.js";
import { audience, button, card, confirmFirst, count, empty, field, form, h, heading, message, paged, pill, row, submit, text, toast, when } from "./ui.js";

const marks = (account) => [account.blocked && pill("blocked", "bad"), !account.remember && pill("opted out", "warn")];

async function person(at, account) {
  const [{ accounts, latest }, { blocks }] = await Promise.all([at.get("/person", { account }), at.get("/blocks", { person: account })]);
  const blocked = accounts.some((one) => one.blocked), name = accounts.find((one) => one.key === account).name || account;
  const block = () => at.send("PUT", "/person/blocked", { blocked: !blocked }, { account }).then(at.refresh);
  const warning = "This erases their messages, the replies to them and all that was learned from them, on every linked account. It cannot be undone. What others retold remains, and so do your backups.";
  const forget = () => confirmFirst(`Forget ${name}?`, warning, "Forget for good", async () => {
    const { erased } = await at.send("DELETE", "/person", null, { account });
    toast(`Erased ${count(erased)} messages, replies and passages.`);
    at.go("people");
  });
  return [
    heading(name, h("a", { href: at.link("people") }, "← All people"),
      h("a.button", { href: at.link("chat", { person: account }) }, "Chat as them"),
      h("a.button", { href: at.link("memory", { view: `private:${account}` }) }, "View as their DM"),
      h("a.button", { href: `/api${at.path("/person/export", { account })}`, download: "person.json" }, "Export"),
      button(blocked ? "Unblock" : "Block", block), button("Forget", forget, "danger")),
    h(".split",
      h(".stack",
        card("Linked accounts", accounts.map((one) => h(".item.account", h(".row", h("code.text", one.key), marks(one), one.communities.map(audience))))),
        blocks.filter((one) => one.personal).map((one) => blockCard(at, one, account))),
      card("Latest", latest.length ? latest.map(message) : empty("Nothing of theirs is kept"))),
  ];
}

export async function people(at) {
  if (at.params.account) return person(at, at.params.account);
  const { q = "" } = at.params;
  const show = (one) => row(
    h("a", { href: at.link("people", { account: one.key }) }, text(one.name || one.key)),
    h("span.soft", one.key), h(".row", one.communities.slice(0, 3).map(audience), marks(one)), count(one.entries), when(one.last));
  const nothing = q ? empty("Nobody matches", "Try part of a name or of an account's id.") : empty("Nobody yet", h("a", { href: at.link("chat") }, "Be the first to say hello"));
  return [
    heading("People", `Everyone that ${at.bot.name} has met.`,
      form((values) => at.go("people", values), h(".row.fields", field("Name or account", "q", q, { type: "search" }), submit("Search", "plain")))),
    card("", await paged((cursor) => at.get("/people", { q, cursor }), show, nothing, ["Name", "Account", "Communities", "Entries kept", "Last seen"])),
  ];
}
