// The People page: everyone that a bot has met, and what it holds on one of them.

import {
  button,
  confirmFirst,
  decision,
  field,
  form,
  openDialog,
  submit,
  toast,
} from "./controls.js";
import { h } from "./dom.js";
import { blockCard } from "./lines.js";
import { live, liveList } from "./live.js";
import { passageItem } from "./memory.js";
import {
  audiencePill,
  card,
  count,
  diffLine,
  empty,
  heading,
  link,
  messageItem,
  pill,
  plural,
  tableRow,
  text,
  timestamp,
} from "./ui.js";

const TITLES = ["Name", "Account", "Communities", "Kept", "Last seen"];
const FORGET_WARNING =
  "This erases their messages, the replies to them and all that was learned from them, " +
  "on every linked account. It cannot be undone. What others retold remains, " +
  "and so do your backups.";
const UNDO_WARNING =
  "with the replies and all that was learned from them. " +
  "What that had replaced comes back. It cannot be undone.";

/** @param {Page} page */
export async function peoplePage(page) {
  const { account, q } = page.params;
  if (account) return personPage(page, account);
  const people = await liveList(
    page,
    (cursor) => page.get("/people", { q, cursor }),
    (listed) => accountRow(page, listed),
    q
      ? empty("Nobody matches", "Try part of a name or of an account's id.")
      : empty("Nobody yet", link(page.link("chat"), "Be the first to say hello")),
    { titles: TITLES },
  );
  const search = form(
    (values) => page.go("people", values),
    h(
      ".row.fields",
      field("Name or account", "q", q, { type: "search" }),
      submit("Search", "plain"),
    ),
  );
  return [heading("People", `Everyone that ${page.bot.name} has met.`, search), card("", people)];
}

/** @param {Api.Account} account */
function statusPills(account) {
  return [
    account.blocked && pill("blocked", "bad"),
    !account.remember && pill("opted out", "warn"),
  ];
}

/** @param {Page} page @param {Api.ListedAccount} account */
function accountRow(page, account) {
  return tableRow(
    link(page.link("people", { account: account.key }), text(account.name || account.key)),
    h("span.soft", account.key),
    h(".row", account.communities.slice(0, 3).map(audiencePill), statusPills(account)),
    plural(account.entries, "entry", "entries"),
    timestamp(account.last),
  );
}

/** @param {Api.Account} account */
function accountItem(account) {
  const communities = account.communities.map(audiencePill);
  return h(
    ".item.account",
    h(".row", h("code.text", account.key), statusPills(account), communities),
  );
}

/** @param {Page} page @param {string} account */
function personPage(page, account) {
  const load = () =>
    Promise.all([page.get("/person", { account }), page.get("/blocks", { person: account })]);
  return live(page, load, ([person, { blocks }]) => personCards(page, account, person, blocks));
}

/**
 * @param {Page} page
 * @param {string} account
 * @param {Api.Person} person
 * @param {Api.Block[]} blocks
 */
function personCards(page, account, { accounts, notes, latest }, blocks) {
  const name = accounts.find((linked) => linked.key === account)?.name || account;
  const blocked = accounts.some((linked) => linked.blocked);
  const cards = blocks.filter((block) => block.personal).map((block) => blockCard(page, block));
  return [
    heading(
      name,
      link(page.link("people"), "← All people"),
      personActions(page, account, name, blocked),
    ),
    h(
      ".split",
      h(
        ".stack",
        card("Linked accounts", accounts.map(accountItem)),
        cards,
        notesCard(page, notes),
      ),
      card("Latest", latest.length ? latest.map(messageItem) : empty("Nothing of theirs is kept")),
    ),
  ];
}

/** @param {Page} page @param {Api.Entry[]} notes */
function notesCard(page, notes) {
  const items = notes.map((note) => passageItem(page, note));
  return card("Notes about them", items.length ? items : h("p.soft", "There are none yet."));
}

/**
 * Asks from which day to take back what an account taught, and then asks whether to do it.
 * @param {Page} page
 * @param {string} account
 * @param {string} name
 */
function openUndo(page, account, name) {
  /** @param {FormValues} values */
  async function confirmUndo({ day }) {
    const params = { account, since: day && new Date(`${day}T00:00`).toISOString() };
    const { messages, going, returning } = await page.get("/person/undo", params);
    if (!messages) throw new Error("They said nothing in that time.");
    const warning = [
      `This erases ${plural(messages, "message", "messages")} of ${account}, ${UNDO_WARNING}`,
      going.map((line) => diffLine(`- ${line}`)),
      returning.map((line) => diffLine(`+ ${line}`)),
    ];
    confirmFirst(`Undo what ${name} taught?`, warning, "Undo for good", async () => {
      await page.send("POST", "/person/undo", null, params);
      dialog.close();
      toast("It is undone.");
      await page.update();
    });
  }
  const since = field("Since (empty for all time)", "day", "", { type: "date" });
  const dialog = openDialog(
    `Undo what ${name} taught`,
    form(confirmUndo, h(".row.fields", since, submit("Continue"))),
  );
}

/** @param {Page} page @param {string} account @param {string} name @param {boolean} blocked */
function personActions(page, account, name, blocked) {
  async function toggleBlocked() {
    await page.send("PUT", "/person/blocked", { blocked: !blocked }, { account });
    await page.update();
  }
  async function forget() {
    const answer = await page.send("DELETE", "/person", null, { account });
    const { erased } = /** @type {{ erased: number }} */ (answer);
    toast(`Erased ${count(erased)} messages, replies and passages.`);
    await page.go("people");
  }
  const confirmForget = () =>
    confirmFirst(`Forget ${name}?`, FORGET_WARNING, "Forget for good", forget);
  const exportPath = `/api${page.path("/person/export", { account })}`;
  return [
    h("a.button", { href: page.link("chat", { person: account }) }, "Chat as them"),
    h(
      "a.button",
      { href: page.link("memory", { view: `private:${account}` }) },
      "View as their DM",
    ),
    h("a.button", { href: exportPath, download: "person.json" }, "Export"),
    decision(blocked ? "Unblock" : "Block", toggleBlocked),
    button("Undo their teaching", () => openUndo(page, account, name), "danger"),
    button("Forget", confirmForget, "danger"),
  ];
}
