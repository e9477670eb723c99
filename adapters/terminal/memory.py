"""What the `denizen memory` commands do."""

import re
import sys
from dataclasses import replace

from sqlmodel import Session, col, select

from denizen.adapters.terminal import searching
from denizen.adapters.terminal.forgetting import scrubbed
from denizen.adapters.terminal.printing import note, print_json, print_table, say
from denizen.config.section import nearest
from denizen.config.text_files import text_lines
from denizen.core.audience import EVERYTHING, PUBLIC, Reader, private_scope
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import storable
from denizen.core.bot import Bot
from denizen.core.memory import archive, editing, emotion, erasure, people, rewriting
from denizen.core.memory.blocks import Block, BlockSpec, load_blocks
from denizen.core.memory.rewriting import Author
from denizen.core.search.hybrid import search
from denizen.core.store.tables import Account, Entry, Line, now

_SCOPE = re.compile(r"public|community:[^/]+/[^/]+|room:[^/]+/[^/]*/[^/]+|private:[^:]+:.+")


async def show(bot: Bot, label: str | None, person: str | None, as_json: bool) -> None:
    feeling = await bot.db.read(emotion.current, bot.name, bot.settings.emotion, now())

    def load(session: Session) -> list[Block]:
        if label:
            return [_block(session, bot, label, person)]
        return [
            b for b in _blocks(session, bot, person).values() if person or not b.spec.per_person
        ]

    def lines_of(block: Block) -> list[Line]:
        if block.spec.label == "emotion":
            return emotion.with_current_reasons(block, feeling).lines
        return sorted([*block.lines, *block.overflow], key=lambda line: (line.position, line.id))

    blocks = {block.spec.label: lines_of(block) for block in await bot.db.read(load)}
    if as_json:
        fields = {"id", "text", "scope", "origin", "created"}
        return print_json({k: [x.model_dump(include=fields) for x in v] for k, v in blocks.items()})
    rows: list[tuple[object, ...]] = []
    for name, lines in blocks.items():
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
    query = select(Account).where(Account.bot == bot.name).order_by(Account.key)
    accounts = await bot.db.read(lambda session: session.exec(query).all())
    if as_json:
        return print_json([account.model_dump(exclude={"bot"}) for account in accounts])
    rows = [(a.key, a.name, a.person[:8], "" if a.remember else "opted out") for a in accounts]
    print_table(["account", "name", "person", ""], rows)


async def write(
    bot: Bot, label: str, text: str, person: str | None, audience: str | None, add: bool
) -> None:
    text, scope = _text(text), _scope(audience, person)
    if add and not text:
        raise OperatorError("there is no text to add")

    def work(session: Session) -> None:
        whose = people.find(session, bot.name, scope.removeprefix("private:"))
        block = _block(
            session, bot, label, person, Reader.at(scope, whose.accounts, whose.communities)
        )
        if label == "emotion":
            return _set_mood(session, bot, block, text, Author(scope))
        (editing.append if add else editing.set_text)(session, block, text, scope)

    await bot.db.write(work)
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
    text = _text(text)
    if not text or not all("=" in pair for pair in meta):
        raise OperatorError("a passage needs some text, and each --meta the form KEY=VALUE")
    details = dict(pair.split("=", 1) for pair in meta)
    passage = archive.Passage(text, archive.clean_tags(tags), details=details)
    await bot.db.read(_accounts, bot, person)
    author = Author(_scope(audience, person), account=person)
    say((await bot.db.write(archive.insert, bot.name, passage, author)).ref)


async def edit(bot: Bot, key: str, text: str) -> None:
    text = _text(text)

    def work(session: Session) -> None:
        row = _row(session, bot, key)
        if not text or (isinstance(row, Line) and "\n" in text):
            raise OperatorError("give one line of text; `denizen memory erase` removes one")
        if isinstance(row, Entry):
            return archive.set_text(session, row, text)
        if row.origin == "file":
            raise OperatorError(f"{key} comes from a config file; change it there")
        block = _block(session, bot, row.label, row.subject or None)
        if row.id not in {line.id for line in [*block.lines, *block.overflow]}:
            raise OperatorError(f"{key} has been replaced; `memory show` lists the current lines")
        editing.replace_text(session, replace(block, lines=[row]), row.text or "", text)

    await bot.db.write(work)


async def erase(bot: Bot, key: str) -> None:
    def work(session: Session) -> None:
        row = _row(session, bot, key)
        if isinstance(row, Line) and row.origin == "file":
            raise OperatorError(f"{key} comes from a config file; remove it there")
        erasure.erase(session, [row.id] * isinstance(row, Entry), [row.id] * isinstance(row, Line))

    async with scrubbed(bot):
        await bot.db.write(work)


async def share(bot: Bot, key: str, audience: str) -> None:
    scope = _scope(audience, None)

    def work(session: Session) -> None:
        row = _row(session, bot, key)
        if isinstance(row, Line) and row.origin == "file":
            raise OperatorError(f"{key} comes from a config file, and those lines are public")
        editing.set_audience(session, row, scope)

    await bot.db.write(work)


async def source(bot: Bot, key: str) -> None:
    def find(session: Session) -> list[Entry]:
        row = _row(session, bot, key)
        ids = (rewriting if isinstance(row, Line) else archive).sources_of(session, [row.id])
        return list(session.exec(select(Entry).where(col(Entry.id).in_(ids))))

    messages = await bot.db.read(find)
    if not messages:
        return note(f"{key} came from no other message.")
    rows = [(m.ref, f"{m.time:%Y-%m-%d %H:%M}", m.account, m.name, m.text) for m in messages]
    print_table(["message", "time", "account", "name", "text"], rows)


async def history(bot: Bot, label: str, person: str | None) -> None:
    def load(session: Session) -> list[editing.Change]:
        block = _past_block(session, bot, label, person)
        return editing.changes(session, block, _accounts(session, bot, person))

    for change in await bot.db.read(load):
        say(
            f"change {change.number}  {change.time:%Y-%m-%d %H:%M}  {change.origin}  {change.scope}"
        )
        for sign, lines in (("-", change.removed), ("+", change.added)):
            for line in lines:
                say(f"  {sign} {line.text}  (L{line.id})")


async def rollback(bot: Bot, label: str, change: int, person: str | None) -> None:
    def work(session: Session) -> None:
        block = _past_block(session, bot, label, person)
        editing.roll_back(session, block, _accounts(session, bot, person), change)

    await bot.db.write(work)
    note(f"Rolled '{label}' back. `denizen memory history` shows this as a change of its own.")


def _set_mood(session: Session, bot: Bot, block: Block, text: str, author: Author) -> None:
    feeling = emotion.named_in(text, bot.settings.emotion)
    if feeling is None:
        moods = ", ".join(bot.settings.emotion.moods)
        raise OperatorError(f'write it as "MOOD 0.7: reason", with one of: {moods}')
    emotion.explain(session, block, text.splitlines(), author)
    emotion.record(session, bot.name, feeling, None, author.time)


def _past_block(session: Session, bot: Bot, label: str, person: str | None) -> Block:
    """A block that the bot created and removed still has a history."""
    made = select(Line.id).where(Line.home == bot.name, Line.label == label, col(Line.heading))
    if session.exec(made).first():
        return Block(BlockSpec(label, "", bot.name, created=True), [])
    return _block(session, bot, label, person)


def _accounts(session: Session, bot: Bot, person: str | None) -> list[str]:
    linked = [account.key for account in people.linked(session, bot.name, person or "")]
    if person and not linked:
        raise OperatorError(f"{bot.name} has not met '{person}'; see `denizen memory people`")
    return linked


def _blocks(
    session: Session, bot: Bot, person: str | None, reader: Reader = EVERYTHING
) -> dict[str, Block]:
    accounts = _accounts(session, bot, person)
    return load_blocks(
        session, bot.specs, reader, person or "", accounts, operator=reader is EVERYTHING
    )


def _block(
    session: Session, bot: Bot, label: str, person: str | None, reader: Reader = EVERYTHING
) -> Block:
    blocks = _blocks(session, bot, person, reader)
    if label not in blocks:
        raise OperatorError(f"{bot.name} has no block '{label}'; {nearest(label, list(blocks))}")
    if blocks[label].spec.per_person and not person:
        raise OperatorError(f"each person has their own '{label}'; add --person PLATFORM:USER")
    return blocks[label]


def _row(session: Session, bot: Bot, key: str) -> Line | Entry:
    row: Line | Entry | None = None
    if re.fullmatch(r"[Ll]\d{1,15}", key):
        homes = col(Line.home).in_({spec.home for spec in bot.specs})
        row = session.exec(select(Line).where(Line.id == int(key[1:]), homes)).first()
    row = row or session.exec(select(Entry).where(Entry.bot == bot.name, Entry.ref == key)).first()
    if row is None or row.text is None:
        raise OperatorError(
            f"{bot.name} has no '{key}'; `memory show` and `memory passages` list ids"
        )
    return row


def _scope(audience: str | None, person: str | None) -> str:
    scope = audience or (private_scope(person) if person else PUBLIC)
    if not _SCOPE.fullmatch(scope):
        raise OperatorError(
            f"'{scope}' is not an audience; write public, community:PLATFORM/ID, "
            "room:PLATFORM/COMMUNITY/ID or private:PLATFORM:USER"
        )
    return scope


def _text(given: str) -> str:
    return storable(
        "".join(text_lines(sys.stdin.buffer, "stdin")) if given == "-" else given
    ).strip()
