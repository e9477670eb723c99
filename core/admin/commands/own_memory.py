"""Commands by which a person sees, shares and erases what the bot knows of them."""

import re

from sqlmodel import col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from denizen.core.admin import items, reading
from denizen.core.admin.commands.request import Request
from denizen.core.audience import PUBLIC, community_scope
from denizen.core.memory import archive, editing, erasure, history, people, rewriting, scrubbing
from denizen.core.memory.blocks import visible_lines
from denizen.core.search import fulltext
from denizen.core.search.words import terms, topic_terms
from denizen.core.store.prepared import Filter
from denizen.core.store.tables import Entry, Line

_MOST_SHOWN = 20
_REMAINS = "What other people retold, and the operator's backups, will remain."


def memory(request: Request) -> str:
    """List the notes on the speaker that this room may read."""
    lines, theirs = _their_lines(request), _their_entries(request)
    passages = theirs.where(Entry.kind == "passage").order_by(col(Entry.id).desc())
    found = request.session.exec(passages).all()
    said = theirs.where(Entry.kind == "message", Entry.author != "self").subquery()
    notes = [f"{_quoted(line.text)} (L{line.id})" for line in lines]
    notes += [f"{_quoted(entry.text)} (P{entry.id})" for entry in found]
    page = int(request.argument) if re.fullmatch(r"[1-9]\d{0,5}", request.argument) else 1
    shown = [f"- {item}" for item in notes[(page - 1) * _MOST_SHOWN : page * _MOST_SHOWN]]
    more = [f"More: !memory {page + 1}"] if len(notes) > page * _MOST_SHOWN else []
    count = request.session.exec(select(func.count()).select_from(said)).one()
    heading = (
        "My notes on you, for this room:" if notes else "I have no notes on you for this room."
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
    if request.argument.lower().strip(".! ") in ("me", "all", "everything"):
        request.offer(key, {"all": True})
        return (
            "This erases your messages, my replies to you and all I learned from them, on every "
            f"account that you linked. {_REMAINS} Say `!confirm` within 10 minutes."
        )
    lines, entries = _matching(request)
    if not lines and not entries:
        return "I find nothing like that for this room. `!memory` lists my notes."
    request.offer(key, {"lines": [x.id for x in lines], "entries": [x.id for x in entries]})
    texts = list(dict.fromkeys([*(x.text for x in lines), *(x.text for x in entries)]))
    listed = [f"- {_quoted(text, 120)}" for text in texts[:5]]
    listed += [f"- and {len(texts) - 5} more"] if len(texts) > 5 else []
    closing = (
        "The messages that these came from go too, with all else I learned from those. "
        f"{_REMAINS} Say `!confirm` within 10 minutes."
    )
    return "\n".join(["I would erase:", *listed, "", closing])


def confirm(request: Request) -> str:
    """Erase what the speaker's last `!forget` offered to."""
    session, key = request.session, f"confirm:{request.message.account}"
    offer = request.offered(key)
    if offer is None:
        return "Nothing is waiting to be confirmed."
    request.offer(key, None)
    if offer.get("all"):
        erasure.forget_person(session, request.bot.name, request.message.account, request.bot.specs)
        return f"Done. I have forgotten you. {_REMAINS}"
    sources = rewriting.sources_of(session, offer["lines"])
    sources += archive.sources_of(session, offer["entries"])
    own = select(Entry.id).where(
        col(Entry.id).in_(sources), col(Entry.account).in_(request.person.accounts)
    )
    erasure.erase(
        session, [*offer["entries"], *session.exec(own)], editing.copies_of(session, offer["lines"])
    )
    scrubbing.request(session)
    return "Done. That is erased."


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
    lines, entries = _numbered(request, match[1])
    # A line of a shared block may hold what others said; only one about this person is theirs.
    rows: list[Line | Entry] = [*(line for line in lines if line.subject), *entries]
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
    derived = set(session.exec(reading.lines_from(request.bot, accounts)))
    lines = visible_lines(session, homes, request.reader, accounts)
    own = {(spec.home, spec.label) for spec in request.bot.specs if spec.per_person}
    return [
        line
        for line in lines
        if line.text and (line.id in derived or (line.subject and (line.home, line.label) in own))
    ]


def _their_entries(request: Request) -> SelectOfScalar[Entry]:
    return reading.entries(
        request.bot, request.reader, col(Entry.account).in_(request.person.accounts)
    )


def _numbered(request: Request, number: str) -> tuple[list[Line], list[Entry]]:
    if number[0] in "Ll":
        meant = editing.copies_of(request.session, [int(number[1:])])  # sharing renumbers a line
        return [line for line in _their_lines(request) if line.id in meant], []
    query = _their_entries(request).where(Entry.id == int(number[1:]))
    return [], list(request.session.exec(query.where(Entry.kind == "passage")))


def _matching(request: Request) -> tuple[list[Line], list[Entry]]:
    words, session = request.argument, request.session
    if re.fullmatch(r"[LlPp]\d{1,15}", words):
        return _numbered(request, words)
    theirs = _their_entries(request).whereclause
    assert theirs is not None
    sought = fulltext.Words(request.bot.name, words)
    found = fulltext.match(session, sought, Filter(theirs), 500)
    entries = history.readable(session, request.reader, found)
    wanted = _singular(topic_terms(words) or terms(words))

    def holds(text: str | None) -> bool:
        return bool(wanted) and wanted <= _singular(terms(text or ""))

    lines = [line for line in _their_lines(request) if holds(line.text)]
    return lines, [entry for entry in entries if holds(entry.text)]


def _singular(words: list[str]) -> set[str]:
    """Drop a final s, because a person says "I keep" where a note says "keeps"."""
    return {word.removesuffix("s") if len(word) > 3 else word for word in words}


def _only_from_them(request: Request, note: Line | Entry) -> bool:
    sources = items.source_ids(request.session, note)
    speakers = request.session.exec(select(Entry.account).where(col(Entry.id).in_(sources)))
    return set(speakers) <= set(request.person.accounts)


def _quoted(text: str | None, longest: int = 300) -> str:
    """Shorten stored text and escape it, so that it stays text in a post."""
    flat = " ".join((text or "").split())
    return re.sub(r"([\\`*_~\[\]<>#|])", r"\\\1", flat[:longest]) + "…" * (len(flat) > longest)
