"""Find the people whom a bot has met, export what it holds on one, and forget them."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import islice

from sqlmodel import Session, col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from denizen.core.admin import NotFound, reading
from denizen.core.audience import Reader, private_scope
from denizen.core.bot import Bot
from denizen.core.memory import forgetting, people
from denizen.core.store.sql import epoch, one_of
from denizen.core.store.tables import Account, Entry, Line

_WITHOUT_STROKES = str.maketrans("øłđħı", "oldhi")  # Unicode does not decompose these


def search(
    session: Session, bot: Bot, words: str = "", after: str = "", limit: int | None = None
) -> list[Account]:
    """Return the accounts whose key or name holds these words, whatever the case or accents."""
    ours = [col(Account.bot) == bot.name, col(Account.key) > after]
    if wanted := _folded(
        words.strip()
    ):  # in Python, because SQLite knows the case of ASCII letters only
        named = session.exec(select(Account.key, Account.name).where(*ours).order_by(Account.key))
        keys = (key for key, name in named.all() if wanted in _folded(f"{key}\n{name}"))
        ours.append(one_of(Account.key, islice(keys, limit)))
    return list(session.exec(select(Account).where(*ours).order_by(Account.key).limit(limit)))


def accounts_of(session: Session, bot: Bot, key: str) -> list[Account]:
    """Return an account and those that are linked to it."""
    if linked := people.linked(session, bot.name, key):
        return linked
    raise NotFound(
        f"{bot.name} has not met '{key}'; write it as PLATFORM:USER, as "
        f"`denizen memory people {bot.name}` lists it"
    )


def is_blocked(bot: Bot, key: str) -> bool:
    """Say whether `limits.block` matches an account."""
    return any(fnmatchcase(key, pattern) for pattern in bot.settings.limits.block)


def activity(session: Session, bot: Bot, key: str) -> tuple[datetime | None, int]:
    """Return the time of an account's latest message, and how many entries are kept on it."""
    its = [Entry.bot == bot.name, Entry.account == key]
    said = select(func.max(Entry.time)).where(*its, Entry.kind == "message", Entry.author != "self")
    kept = select(func.count()).where(*its, col(Entry.text).is_not(None))
    return session.exec(said).one(), session.exec(kept).one()


def entries_of(
    session: Session, bot: Bot, reader: Reader, keys: Sequence[str], limit: int | None = None
) -> list[Entry]:
    """Return their messages, the replies, the notes on them and what their DMs hold, last first."""
    theirs = [col(Entry.account).in_(keys), col(Entry.scope).in_([*map(private_scope, keys)])]
    theirs.append(col(Entry.subject).in_(keys))
    # By the bare time, SQLite would go through all of the bot's entries in that order.
    order = (epoch(Entry.time).desc(), col(Entry.id).desc())
    queries = (reading.entries(bot, reader, one).order_by(*order).limit(limit) for one in theirs)
    found = {entry.id: entry for query in queries for entry in session.exec(query)}
    return sorted(found.values(), key=lambda entry: (entry.time, entry.id), reverse=True)[:limit]


def lines_of(session: Session, bot: Bot, reader: Reader, keys: Sequence[str]) -> list[Line]:
    """Return the lines of their blocks, those for their DMs, and those learned from their words."""
    theirs = col(Line.subject).in_(keys) | col(Line.scope).in_([*map(private_scope, keys)])
    theirs |= col(Line.id).in_(reading.lines_from(bot, keys))
    return list(session.exec(reading.lines(bot, reader, theirs).order_by(col(Line.id))))


def messages_with(bot: Bot, reader: Reader, key: str) -> SelectOfScalar[Entry]:
    """Select what an account said to the bot, and the replies."""
    said = [Entry.account == key, Entry.kind == "message", Entry.author != "event"]
    return reading.entries(bot, reader, *said)


async def forget(bot: Bot, key: str) -> int:
    """Erase a person on every linked account, and return how many entries went."""
    await bot.db.read(accounts_of, bot, key)
    return await forgetting.forget(bot.db, bot.name, key, bot.specs)


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_WITHOUT_STROKES)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
