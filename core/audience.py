"""The audience rule. Every read of a line, message or passage takes its filter from here.

A scope names the readers of a piece of text. It is one of:

    public
    community:PLATFORM/ID
    room:PLATFORM/COMMUNITY/ID
    private:ACCOUNT
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar
from urllib.parse import quote, unquote

from sqlalchemy import ColumnElement, and_, or_
from sqlmodel import col, select

from denizen.config.rooms import StaffRoom
from denizen.core.base.message import Audience, Message
from denizen.core.store.prepared import Filter, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Conversation, Entry, Job, Line, Outgoing

PUBLIC = "public"
ASIDE = ":aside"
"""At the end of a post's key, which outlasts its payload: its turn stands if it is withdrawn."""
WIDEST_FIRST: tuple[Audience, ...] = ("public", "community", "restricted", "private")


def _path(*ids: str | None) -> str:
    return "/".join(quote(part or "", safe="") for part in ids)


def community_scope(platform: str, community: str | None) -> str:
    return f"community:{_path(platform, community)}"


def room_scope(platform: str, community: str | None, room: str | None) -> str:
    return f"room:{_path(platform, community, room)}"


def private_scope(account: str) -> str:
    return f"private:{account}"


def community_in(scope: str) -> str | None:
    """Return the id of the community that a scope is, or lies in."""
    in_one = scope.startswith(("community:", "room:"))
    return (unquote(scope.split("/")[1]) or None) if in_one else None


def room_in(scope: str) -> str | None:
    """Return the id of the room that a scope is."""
    return unquote(scope.split("/")[2]) if scope.startswith("room:") else None


def is_wider(scope: str, other: str) -> bool:
    """Tell whether one scope is of a wider kind than another, as a community is than a room."""
    kinds = ["public", "community", "room", "private"]
    return kinds.index(scope.partition(":")[0]) < kinds.index(other.partition(":")[0])


def audience_of(message: Message) -> Audience:
    """Return a message's audience, narrowed if it does not name its community or room."""
    if message.audience == "public":
        return "public"
    if message.audience == "community" and message.community:
        return "community"
    if message.audience != "private" and (message.room or message.thread):
        return "restricted"
    return "private"


def scope_of(message: Message) -> str:
    match audience_of(message):
        case "public":
            return PUBLIC
        case "community":
            return community_scope(message.platform, message.community)
        case "restricted":
            return room_scope(message.platform, message.community, message.room or message.thread)
        case "private":
            return private_scope(message.account)


def write_scope(conversation: Conversation, message: Message) -> str:
    """Return the scope of what a turn writes, even if its room narrowed while it ran."""
    return conversation.scope if conversation.narrowed else scope_of(message)


def may_leave_its_room(message: Message) -> bool:
    """Tell whether an alert may carry a message to the team. DMs and closed rooms never go."""
    return audience_of(message) in ("public", "community")


def staff_reads(message: Message, staff_rooms: Iterable[StaffRoom]) -> frozenset[str]:
    """Return the other communities that a staff room may read, unless outsiders can read it."""
    if not message.community or audience_of(message) not in ("community", "restricted"):
        return frozenset()
    here = f"{message.platform}:{message.room}"
    named = [key for staff in staff_rooms if staff.room == here for key in staff.reads]
    return frozenset(community_scope(*key.split(":", 1)) for key in named)


_HELD_UP = select(Job.id).where(
    col(Job.state).in_(["held", "parked"]), ~col(Job.key).endswith(ASIDE)
)
_UNPOSTED_TURNS = select(Outgoing.turn_id).where(
    col(Outgoing.job_id).in_(_HELD_UP.correlate(None)), (col(Outgoing.turn_id) + 0).is_not(None)
)
WAS_SAID = or_(
    col(Entry.author) != "self",
    col(Entry.kind) != "message",
    col(Entry.turn_id).is_(None),
    col(Entry.turn_id).not_in(_UNPOSTED_TURNS.correlate(None)),
)
"""Holds for every entry but a reply that is held or parked, which nobody has seen."""
_ENTRY_IN_SCOPE = one_of(Entry.scope, given("scopes"))
_ENTRY_IN_SCOPE_OR_OWN = _ENTRY_IN_SCOPE | and_(
    one_of(Entry.account, given("own")),
    col(Entry.kind) == "message",
    col(Entry.author).not_in(("self", "event")),
)


@lru_cache(maxsize=8)
def _line_rules(line: type[Line]) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
    in_scope = one_of(line.scope, given("scopes"))
    # Only a person's own turns write their blocks, so those lines count as what they said.
    # The operator's notes on them come from no conversation.
    said_it = one_of(line.subject, given("own")) & col(line.conversation_id).is_not(None)
    return in_scope, in_scope | said_it


@dataclass(frozen=True)
class Reader:
    scopes: frozenset[str] | None
    """None reads everything."""
    own_accounts: frozenset[str] = frozenset()
    """In a DM, the person's accounts: what they said anywhere can be read there."""
    reads_unposted: bool = False
    """Whether it reads the replies that are held or parked, as only the operator does."""
    reads_buried: ClassVar[bool] = False
    """Whether it may read lines that are superseded for everyone today, as a replay does."""

    @classmethod
    def of(
        cls,
        message: Message,
        accounts: Iterable[str],
        communities: Iterable[str],
        staff_rooms: Iterable[StaffRoom] = (),
    ) -> "Reader":
        """Make the reader for a turn on this message, given its author's memberships."""
        usual = cls.at(scope_of(message), accounts, communities)
        return replace(usual, scopes=staff_reads(message, staff_rooms).union(usual.scopes or ()))

    @classmethod
    def at(
        cls, scope: str, accounts: Iterable[str] = (), communities: Iterable[str] = ()
    ) -> "Reader":
        """Make the reader for a scope. For a DM, give the person's accounts and communities."""
        kind, _, path = scope.partition(":")
        if kind == "private":
            own = frozenset([path, *accounts])
            return cls(frozenset({PUBLIC, *communities, *map(private_scope, own)}), own)
        scopes = {PUBLIC, scope}
        if kind == "room" and (community := community_in(scope)):
            scopes.add(community_scope(unquote(path.split("/")[0]), community))
        return cls(frozenset(scopes))

    def may_read(self, scope: str) -> bool:
        """Tell whether a scope may be read, for what the operator keeps outside the store."""
        return self.scopes is None or scope in self.scopes

    @property
    def on_entries(self) -> Filter:
        readable = self._filter(_ENTRY_IN_SCOPE, _ENTRY_IN_SCOPE_OR_OWN)
        return readable if self.reads_unposted else readable & Filter(WAS_SAID)

    def on_lines(self, line: type[Line] = Line) -> Filter:
        return self._filter(*_line_rules(line))

    def entries(self) -> ColumnElement[bool]:
        return self.on_entries.clause

    def lines(self, line: type[Line] = Line) -> ColumnElement[bool]:
        return self.on_lines(line).clause

    def _filter(self, usual: ColumnElement[bool], in_a_dm: ColumnElement[bool]) -> Filter:
        if self.scopes is None:
            return Filter()
        return Filter(
            in_a_dm if self.own_accounts else usual, scopes=self.scopes, own=self.own_accounts
        )


EVERYTHING = Reader(None, reads_unposted=True)
OPEN = Reader(None)
"""What a turn reads under `privacy: open`."""
