"""Commands by which a person sees, shares and erases what the bot knows of them."""

import re
from collections.abc import Collection
from typing import Any

from sqlmodel import Session, col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from denizen.core.admin import items, reading
from denizen.core.admin.commands.matching import best_matches
from denizen.core.admin.commands.request import Request, renew_offer
from denizen.core.audience import PUBLIC, community_scope
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import (
    editing,
    erasure,
    forgetting,
    lineage,
    notes,
    people,
    scrubbing,
    sources,
)
from denizen.core.memory.blocks import visible_lines
from denizen.core.memory.erasure import Ahead
from denizen.core.memory.lineage import Note
from denizen.core.memory.withdrawal import number_of
from denizen.core.memory.wording import Said
from denizen.core.search import fulltext
from denizen.core.store import queue
from denizen.core.store.prepared import Filter
from denizen.core.store.tables import Entry, Job, Line
from denizen.core.work.command_syntax import parse_command

_MOST_SHOWN, _MOST_OFFERED, _MOST_SEARCHED = 20, 5, 2000
_NUMBER = re.compile(r"[LP]\d{1,15}", re.IGNORECASE)
_LAST_MESSAGE = re.compile(r"my (last|previous) message", re.IGNORECASE)
_REMAINS = "What other people retold, and the operator's backups, will remain."
_CONFIRM = "Say `!confirm` within 10 minutes."


def memory(request: Request) -> str:
    """List the notes on the speaker that this room may read, with those that others told."""
    theirs = _their_entries(request)
    passages = theirs.where(Entry.kind == "passage").order_by(col(Entry.id).desc())
    hearsay = _hearsay(request).order_by(col(Entry.id).desc())
    found: list[Note] = [*_their_lines(request)]
    found += [*request.session.exec(passages), *request.session.exec(hearsay)]
    page = int(request.argument) if re.fullmatch(r"[1-9]\d{0,5}", request.argument) else 1
    request.quoted.extend(found[(page - 1) * _MOST_SHOWN : page * _MOST_SHOWN])
    shown = [f"- {_described(request, note)} ({number_of(note)})" for note in request.quoted]
    if any(_is_hearsay(request, note) for note in request.quoted):
        shown.append("If what someone said of you is wrong, say `!forget` and its number.")
    more = [f"More: !memory {page + 1}"] if len(found) > page * _MOST_SHOWN else []
    said = theirs.where(Entry.kind == "message", Entry.author != "self").subquery()
    count = request.session.exec(select(func.count()).select_from(said)).one()
    heading = (
        "My notes on you, for this room:" if found else "I have no notes on you for this room."
    )
    return "\n".join(
        [heading, *shown, *more, "", f"Messages of yours that I can read here: {count}."]
    )


def forget(request: Request) -> str:
    """Say what would be erased, and wait for `!confirm`."""
    key = f"confirm:{request.message.account}"
    request.offer(key, None)  # `!confirm` must never mean an earlier request
    if not request.argument:
        return "Say `!forget me`, or `!forget` and a few words of the thing to forget."
    if _means_all(request.argument):
        request.offer(key, {"all": True})
        return (
            "This erases your messages, my replies to you and all I learned from them, on every "
            f"account that you linked. {_REMAINS} {_CONFIRM}"
        )
    found, heading = _matching(request), "I would erase:"
    if not found and request.nearest:
        near = _their_entries(request).where(col(Entry.id).in_(request.nearest))
        found = list(request.session.exec(near.order_by(col(Entry.id))))
        heading = "I find no such words. If you mean this, I would erase:"
    if not found:
        return "I find nothing like that for this room. `!memory` lists my notes."
    lines = [row.id for row in found if isinstance(row, Line)]
    request.offer(key, {"lines": lines, "entries": [x.id for x in found if isinstance(x, Entry)]})
    different = list({row.text: row for row in found}.values())
    request.quoted.extend(different[:_MOST_OFFERED])
    listed = [f"- {_quoted(row.text, 120)}" for row in request.quoted]
    if left_out := len(different) - len(listed):
        listed.append(f"- and {left_out} more")
    if _is_hearsay(request, found[0]):
        closing = (
            "I will not note it again. The message in which they said it is theirs, and stays."
        )
    else:
        closing = "The messages that these came from go too, with all else I learned from those. "
        closing += _REMAINS
    return "\n".join([heading, *listed, "", f"{closing} {_CONFIRM}"])


async def begin_confirming(bot: Bot, job: Job) -> Ahead | None:
    """Do the slow parts of a command that is a `!confirm`, if there is anything to confirm."""
    message = Message.model_validate(job.payload)
    command, account = parse_command(message.text), message.account
    if not (command and command.name == "confirm" and await bot.db.read(queue.is_unchanged, job)):
        return None
    if (offer := await bot.db.write(renew_offer, bot, f"confirm:{account}")) is None:
        return None
    if offer.get("all"):
        return await forgetting.begin(bot.db, bot.name, account, bot.specs)
    return await bot.db.read(
        forgetting.search_ahead, *await bot.db.read(_to_erase, bot, account, offer)
    )


def confirm(request: Request) -> str:
    """Erase what the speaker's last `!forget` offered to."""
    session, bot, account = request.session, request.bot, request.message.account
    offer = request.offered(key := f"confirm:{account}")
    if offer is None:
        return "Nothing is waiting to be confirmed."
    request.offer(key, None)
    ahead = request.ahead or Ahead()
    if offer.get("all"):
        erasure.forget_person(session, bot.name, account, bot.specs, ahead)
        return f"Done. I have forgotten you. {_REMAINS}"
    erasure.erase_notes(session, *_to_erase(session, bot, account, offer), ahead=ahead)
    scrubbing.hurry(session, bot.name)
    return "Done. That is erased."


def _to_erase(
    session: Session, bot: Bot, account: str, offer: dict[str, Any]
) -> tuple[list[int], Collection[int]]:
    """Return the ids of the entries and lines that were offered, and of their own sources."""
    # A reply's sources are all that it quotes, which is more than was offered.
    offered = lineage.rows(session, Entry, Entry.id, offer["entries"])
    cited = sources.cited_by(session, Entry, [e.id for e in offered if e.kind != "message"])
    cited += sources.cited_by(session, Line, offer["lines"])
    theirs = people.find(session, bot.name, account).accounts
    own = [e.id for e in lineage.rows(session, Entry, Entry.id, cited) if e.account in theirs]
    return [*offer["entries"], *own], editing.copies_of(session, offer["lines"])


def is_description(argument: str) -> bool:
    """Tell whether what follows `!forget` describes a thing in words."""
    return bool(argument) and not (_means_all(argument) or _NUMBER.fullmatch(argument))


def optout(request: Request) -> str:
    """Stop keeping what the speaker says."""
    people.set_remember(request.session, request.bot.name, request.message.account, False)
    return (
        "From now on I keep nothing that you say, so each message stands alone. "
        "`!forget me` erases what I have already, and `!optin` undoes this."
    )


def optin(request: Request) -> str:
    """Keep what the speaker says again."""
    people.set_remember(request.session, request.bot.name, request.message.account, True)
    return "I will remember you from now on."


def share(request: Request) -> str:
    """Widen a note that is about the speaker, and holds nobody else's words."""
    match = re.fullmatch(r"([LP]\d{1,15})\s+(public|community)\s*(\S*)", request.argument, re.I)
    if match is None:
        return "Say `!share L12 public` or `!share L12 community`; `!memory` gives the numbers."
    # A line of a shared block may hold what others said; only one about this person is theirs.
    rows = [row for row in _numbered(request, match[1]) if isinstance(row, Entry) or row.subject]
    if not rows:
        return f"{match[1]} is not a note about you that this room can see."
    if not _only_from_them(request, rows[0]):
        return f"{match[1]} holds someone else's words too, so only my operator can share it."
    named = match[3] or request.message.community
    choices = (
        {community_scope(request.message.platform, named)} if named else request.person.communities
    )
    scopes = (
        [PUBLIC] if match[2].lower() == "public" else sorted(choices & request.person.communities)
    )
    if len(scopes) != 1:
        return f"I can't tell which community you mean. Say `!share {match[1]} community ID`."
    if rows[0].scope == PUBLIC:
        return "That is public already."
    items.share(request.session, request.bot, rows[0], scopes[0])
    return (
        f"Done. {'Anyone' if scopes[0] == PUBLIC else 'That community'} may now hear that from me."
    )


def _their_lines(request: Request) -> list[Line]:
    """Return the lines of their own blocks, and those anywhere that came from their messages."""
    session, accounts = request.session, request.person.accounts
    homes = {spec.home for spec in request.bot.specs}
    told = set(session.exec(reading.lines_from(request.bot, accounts)))
    lines = visible_lines(session, homes, request.reader, accounts)
    own = {(spec.home, spec.label) for spec in request.bot.specs if spec.per_person}
    return [
        line
        for line in lines
        if line.text
        and (
            (line.id in told and line.origin == "learned")
            or (line.subject and (line.home, line.label) in own)
        )
    ]


def _their_entries(request: Request) -> SelectOfScalar[Entry]:
    return reading.entries(
        request.bot, request.reader, col(Entry.account).in_(request.person.accounts)
    )


def _hearsay(request: Request) -> SelectOfScalar[Entry]:
    """Select the notes that other people told about the speaker."""
    accounts = request.person.accounts
    others = [col(Entry.subject).in_(accounts), col(Entry.account).not_in(accounts)]
    return reading.entries(request.bot, request.reader, *others)


def _is_theirs(request: Request, row: Note) -> bool:
    return row.account in request.person.accounts


def _is_hearsay(request: Request, note: Note) -> bool:
    return isinstance(note, Entry) and note.subject is not None and not _is_theirs(request, note)


def _described(request: Request, note: Note) -> str:
    """Return a note's text, with who told it if that was someone else, or when it is due."""
    text = _quoted(note.text)
    if isinstance(note, Line):
        return text
    if _is_hearsay(request, note):
        return f"{_quoted(note.name, 40) or 'Someone'} said on {note.time:%Y-%m-%d}: {text}"
    if due := note.details.get(notes.DUE):
        return (
            f"My promise for {_quoted(due)}{', kept' * bool(note.details.get(notes.KEPT))}: {text}"
        )
    return text


def _means_all(argument: str) -> bool:
    return argument.lower().strip(".! ") in ("me", "all", "everything")


def _numbered(request: Request, number: str) -> list[Note]:
    if number[0] in "Ll":
        meant = editing.copies_of(request.session, [int(number[1:])])  # sharing renumbers a line
        return [line for line in _their_lines(request) if line.id in meant]
    wanted = [Entry.id == int(number[1:]), Entry.kind == "passage"]
    queries = (query.where(*wanted) for query in (_their_entries(request), _hearsay(request)))
    return [entry for query in queries for entry in request.session.exec(query)]


def _matching(request: Request) -> list[Note]:
    """Return what a `!forget` means. By words, that is only ever the speaker's own."""
    words, session, theirs = request.argument, request.session, _their_entries(request)
    if _NUMBER.fullmatch(words):
        return _numbered(request, words)
    newest = theirs.order_by(col(Entry.id).desc())
    if _LAST_MESSAGE.fullmatch(words):
        here = [Entry.conversation_id == request.job.conversation_id, Entry.kind == "message"]
        return list(session.exec(newest.where(*here, Entry.author != "self").limit(1)))
    # The index stems only English, so their latest entries are all read as well.
    sought = fulltext.Words(request.bot.name, words)
    indexed = fulltext.match(session, sought, Filter(theirs.whereclause), _MOST_SEARCHED)
    found = [
        *session.exec(newest.limit(_MOST_SEARCHED)),
        *lineage.rows(session, Entry, Entry.id, indexed),
    ]
    entries = sorted({entry.id: entry for entry in found}.values(), key=lambda entry: entry.id)
    return best_matches(words, [*_their_lines(request), *entries])


def _only_from_them(request: Request, note: Note) -> bool:
    """Tell whether a note neither cites another person, nor has words that only they used."""
    session = request.session
    linked = sources.of(session, type(note), [note.id])
    said: list[Entry] = lineage.rows(session, Entry, Entry.id, linked)
    others = [entry for entry in said if entry.text and not _is_theirs(request, entry)]
    beyond = lineage.words_beyond(note, [entry for entry in said if _is_theirs(request, entry)])
    unshared = Said(entry.text or "" for entry in others if entry.scope != PUBLIC)
    return not (
        _is_hearsay(request, note)
        or any(linked[entry.id] for entry in others)
        or any(word in unshared for word in beyond)
    )


def _quoted(text: str | None, longest: int = 300) -> str:
    """Shorten stored text and escape it, so that it stays text in a post."""
    flat = " ".join((text or "").split())
    return re.sub(r"([\\`*_~\[\]<>#|])", r"\\\1", flat[:longest]) + "…" * (len(flat) > longest)
