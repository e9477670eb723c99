"""What the `denizen memory` commands do."""

import re
import sys

from denizen.adapters.terminal import searching
from denizen.adapters.terminal.opening import confirm
from denizen.adapters.terminal.printing import note, print_json, print_table, say
from denizen.config.text_files import text_lines
from denizen.core.admin import blocks, items, passages, people, reading, undoing
from denizen.core.audience import EVERYTHING, PUBLIC, private_scope
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import storable
from denizen.core.bot import Bot
from denizen.core.memory.archive import Passage, clean_tags
from denizen.core.memory.rewriting import Author
from denizen.core.memory.scrubbing import scrubbed
from denizen.core.search.dates import range_bound
from denizen.core.search.hybrid import search


async def show(bot: Bot, label: str | None, person: str | None, as_json: bool) -> None:
    if person:
        await bot.db.read(people.accounts_of, bot, person)
    if label:
        found = {label: await bot.db.read(blocks.find, bot, label, person or "")}
    else:
        found = await bot.db.read(blocks.load, bot, person or "")
    feeling = await bot.db.read(blocks.mood, bot)
    shown = {  # the overflow of `emotion` is the reasons for moods that have passed
        name: sorted(
            one.lines + one.overflow * (name != "emotion"), key=lambda x: (x.position, x.id)
        )
        for name, one in found.items()
    }
    if as_json:
        fields = {"id", "text", "scope", "origin", "created"}
        return print_json({k: [x.model_dump(include=fields) for x in v] for k, v in shown.items()})
    rows: list[tuple[object, ...]] = []
    for name, lines in shown.items():
        if name == "emotion":
            rows.append((name, "", PUBLIC, "mood", f"{feeling.mood} {feeling.intensity}"))
        elif not lines:
            rows.append((name, "", "", "", "(empty)"))
        rows += [(name, f"L{line.id}", line.scope, line.origin, line.text) for line in lines]
    print_table(["block", "line", "audience", "origin", "text"], rows)
    if not person and not label:
        note(
            f"Add --person for someone's own blocks; `denizen memory people {bot.name}` lists them."
        )


async def list_people(bot: Bot, as_json: bool) -> None:
    accounts = await bot.db.read(people.search, bot)
    if as_json:
        return print_json([account.model_dump(exclude={"bot"}) for account in accounts])
    rows = [(a.key, a.name, a.person[:8], "" if a.remember else "opted out") for a in accounts]
    print_table(["account", "name", "person", ""], rows)


async def write(
    bot: Bot, label: str, text: str, person: str | None, audience: str | None, add: bool
) -> None:
    text, scope = _text(text), _scope(audience, person)
    await bot.db.write(blocks.write, bot, label, person or "", text, scope, append=add)
    note(f"Saved '{label}', for the audience {scope}.")


async def list_passages(
    bot: Bot, tags: list[str], person: str | None, limit: int, as_json: bool
) -> None:
    query = searching.template(limit, tags, person, None, None, "passage")
    hits = await search(bot.index, bot.name, EVERYTHING, query)
    if as_json:
        return print_json([searching.describe(hit) for hit in hits])
    searching.print_hits(hits)


async def add_passage(
    bot: Bot, text: str, tags: list[str], meta: list[str], person: str | None, audience: str | None
) -> None:
    if not all("=" in pair for pair in meta):
        raise OperatorError("each --meta needs the form KEY=VALUE")
    if person:
        await bot.db.read(people.accounts_of, bot, person)
    passage = Passage(_text(text), clean_tags(tags), details=dict(x.split("=", 1) for x in meta))
    author = Author(_scope(audience, person), account=person)
    say((await bot.db.write(passages.add, bot, passage, author)).entry.ref)


async def edit(bot: Bot, key: str, text: str) -> None:
    text = _text(text)
    await bot.db.write(lambda s: items.edit(s, bot, items.find(s, bot, EVERYTHING, key), text))


async def erase(bot: Bot, key: str) -> None:
    async with scrubbed(bot.index):
        await bot.db.write(lambda s: items.erase(s, items.find(s, bot, EVERYTHING, key)))


async def share(bot: Bot, key: str, audience: str) -> None:
    scope = _scope(audience, None)
    await bot.db.write(lambda s: items.share(s, bot, items.find(s, bot, EVERYTHING, key), scope))


async def source(bot: Bot, key: str) -> None:
    messages = await bot.db.read(
        lambda s: items.sources(s, EVERYTHING, items.find(s, bot, EVERYTHING, key))
    )
    if not messages:
        return note(f"{key} came from no other message.")
    rows = [(m.ref, f"{m.time:%Y-%m-%d %H:%M}", m.account, m.name, m.text) for m in messages]
    print_table(["message", "time", "account", "name", "text"], rows)


async def history(bot: Bot, label: str, person: str | None) -> None:
    for change in await bot.db.read(blocks.history, bot, label, person or ""):
        say(
            f"change {change.number}  {change.time:%Y-%m-%d %H:%M}  {change.origin}  {change.scope}"
        )
        for sign, lines in (("-", change.removed), ("+", change.added)):
            for line in lines:
                say(f"  {sign} {line.text}  (L{line.id})")


async def rollback(bot: Bot, label: str, change: int, person: str | None) -> None:
    await bot.db.write(blocks.roll_back, bot, label, person or "", change)
    note(f"Rolled '{label}' back. `denizen memory history` shows this as a change of its own.")


async def undo(bot: Bot, account: str, since: str | None, yes: bool) -> None:
    try:
        start = range_bound(since, end=False)
    except ValueError as error:
        raise OperatorError(f"--since: {error}") from None
    plan = await bot.db.read(undoing.preview, bot, account, start)
    if not (plan.messages or plan.going):
        return note(f"{bot.name} holds no message of {account} from that time.")
    for sign, texts in (("-", plan.going), ("+", plan.returning)):
        for text in texts:
            say(f"{sign} {' '.join(text.split())}")
    confirm(
        f"Erase {plan.messages:,} messages of {account} and the notes marked -, and restore those "
        "marked +? It cannot be undone.",
        yes,
    )
    done = await bot.db.write(undoing.undo, bot, account, start)
    note(
        f"Erased {done.messages:,} messages and {len(done.going):,} notes, and restored "
        f"{len(done.returning):,}. To stop hearing {account}, add it to limits.block."
    )


def _scope(audience: str | None, person: str | None) -> str:
    scope = audience or (private_scope(person) if person else PUBLIC)
    if not re.fullmatch(reading.SCOPE, scope):
        raise OperatorError(
            f"'{scope}' is not an audience; write public, community:PLATFORM/ID, "
            "room:PLATFORM/COMMUNITY/ID or private:PLATFORM:USER"
        )
    return scope


def _text(given: str) -> str:
    return storable(
        "".join(text_lines(sys.stdin.buffer, "stdin")) if given == "-" else given
    ).strip()
