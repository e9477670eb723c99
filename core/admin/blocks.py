"""Show, write and roll back blocks, and set the mood.

A `view` is an audience, such as `public`. With none, each line that some audience sees is shown.
"""

from dataclasses import replace

from sqlmodel import Session, col, select

from denizen.config.section import nearest
from denizen.core.admin import Conflict, NotFound, reading
from denizen.core.admin.people import accounts_of
from denizen.core.audience import Reader
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.memory import editing, emotion, people
from denizen.core.memory.blocks import Block, BlockSpec, load_blocks
from denizen.core.memory.rewriting import Author
from denizen.core.store.tables import Conversation, Line, Mood, now

_MOST_ROOMS = 200


def load(
    session: Session, bot: Bot, person: str = "", view: str | Reader | None = None
) -> dict[str, Block]:
    """Return the blocks by label. Those kept for each person are left out unless one is named."""
    linked = people.find(session, bot.name, person).accounts
    reader = view if isinstance(view, Reader) else reading.reader_for(session, bot, view)
    blocks = load_blocks(session, bot.specs, reader, person, linked, operator=view is None)
    if "emotion" in blocks:
        blocks["emotion"] = emotion.with_current_reasons(blocks["emotion"], mood(session, bot))
    return {label: one for label, one in blocks.items() if person or not one.spec.per_person}


def find(session: Session, bot: Bot, label: str, person: str, view: str | None = None) -> Block:
    """Return one block, or explain why there is none."""
    if person:
        accounts_of(session, bot, person)
    blocks = load(session, bot, person, view)
    if label in blocks:
        return blocks[label]
    if label in (labels := [spec.label for spec in bot.specs]):
        raise OperatorError(f"each person has their own '{label}'; add --person PLATFORM:USER")
    raise NotFound(f"{bot.name} has no block '{label}'; {nearest(label, [*{*labels, *blocks}])}")


def of_people(
    session: Session, bot: Bot, view: str, after: str, limit: int
) -> dict[str, list[Block]]:
    """Return people's own blocks as an audience sees them, for the accounts that follow one."""
    reader, specs = reading.reader_for(session, bot, view), [x for x in bot.specs if x.per_person]
    readable = reading.lines(bot, reader, Line.subject > after).subquery()
    query = select(readable.c.subject).distinct().order_by(readable.c.subject).limit(limit)
    found = {}
    for key in session.exec(query).all():
        linked = people.find(session, bot.name, key).accounts
        blocks = load_blocks(session, specs, reader, key, linked).values()
        own = [replace(one, lines=[x for x in one.lines if x.subject == key]) for one in blocks]
        found[key] = [block for block in own if block.lines]
    return found


def rooms(session: Session, bot: Bot) -> list[str]:
    """Return the audiences of the communities and closed rooms that the bot has been in."""
    query = select(Conversation.scope).where(Conversation.bot == bot.name).distinct()
    query = query.where(col(Conversation.audience).in_(["community", "restricted"]))
    return sorted(session.exec(query.limit(_MOST_ROOMS)))


def mood(session: Session, bot: Bot) -> emotion.Feeling:
    """Return the mood that a turn would be given now."""
    return emotion.current(session, bot.name, bot.settings.emotion, now())


def write(
    session: Session, bot: Bot, label: str, person: str, text: str, scope: str, *, append: bool
) -> None:
    """Rewrite a block as one audience sees it, or add to it. Writing `emotion` sets the mood."""
    block, text = find(session, bot, label, person, scope), text.strip()
    if append and not text:
        raise OperatorError("there is no text to add")
    if label != "emotion":
        return (editing.append if append else editing.set_text)(session, block, text, scope)
    feeling, author = emotion.named_in(text, bot.settings.emotion), Author(scope)
    if feeling is None:
        moods = ", ".join(bot.settings.emotion.moods)
        raise OperatorError(f'write it as "MOOD 0.7: reason", with one of: {moods}')
    editing.require_room(block, [text])
    emotion.explain(session, block, text.splitlines(), author)
    emotion.record(session, bot.name, feeling, None, author.time)


def current_lines(session: Session, bot: Bot, line: Line) -> set[int]:
    """Return the ids of the lines in this line's block that some audience still sees."""
    block = load(session, bot, line.subject).get(line.label)
    return {x.id for x in [*block.headings, *block.lines, *block.overflow]} if block else set()


def edit_line(session: Session, bot: Bot, line: Line, text: str, scope: str) -> None:
    """Give a line new text, a new audience, or both. Empty text removes it, until a rollback."""
    if line.origin == "file":
        raise OperatorError(f"L{line.id} comes from a config file, and is public; change it there")
    if line.id not in current_lines(session, bot, line):
        raise Conflict(f"L{line.id} has been replaced; look at the block's current lines")
    block = load(session, bot, line.subject, scope).get(line.label)
    block = block or find(session, bot, line.label, line.subject)
    new = editing.edit_line(session, block, line, text, scope)
    if new and line.label == "emotion" and new.origin == "operator":
        feeling = emotion.named_in(text, bot.settings.emotion) or mood(session, bot)
        emotion.record(session, bot.name, feeling, None, new.created)


def history(session: Session, bot: Bot, label: str, person: str) -> list[editing.Change]:
    """Return each change to a block, oldest first."""
    return editing.changes(session, *_with_history(session, bot, label, person))


def roll_back(session: Session, bot: Bot, label: str, person: str, number: int) -> None:
    """Make a block read as it did after a change; 0 is the start. `emotion` takes the mood back."""
    block, subjects = _with_history(session, bot, label, person)
    author = Author()
    change = editing.roll_back(session, block, subjects, number, author, renew=label == "emotion")
    if label != "emotion":
        return
    settings, then = bot.settings.emotion, None
    turn_id = next((line.turn_id for line in change if line.text), None)
    if change:
        moods = select(Mood).where(Mood.bot == bot.name).order_by(col(Mood.id).desc())
        earlier = col(Mood.turn_id) <= turn_id if turn_id else col(Mood.time) <= change[0].created
        then = session.exec(moods.where(earlier).limit(1)).first()
    resting = emotion.Feeling(settings.baseline or settings.moods[0], emotion.RESTING)
    feeling = emotion.Feeling(then.mood, then.intensity) if then else resting
    emotion.record(session, bot.name, feeling, turn_id, author.time)


def _with_history(session: Session, bot: Bot, label: str, person: str) -> tuple[Block, list[str]]:
    """Find a block and whose lines count in it. One that the bot made and removed is found too."""
    subjects = [account.key for account in accounts_of(session, bot, person)] if person else []
    made = select(Line.id).where(Line.home == bot.name, Line.label == label, col(Line.heading))
    if session.exec(made).first():
        return Block(BlockSpec(label, "", bot.name, created=True), []), subjects
    return find(session, bot, label, person), subjects
