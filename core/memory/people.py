"""Accounts, and the links that make several of them one person."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlmodel import Session, col, select

from denizen.core.audience import Reader, audience_of, community_scope
from denizen.core.base.message import Message
from denizen.core.store.prepared import Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Account, Entry

_OURS = col(Account.bot) == given("bot")
_BY_KEY = Rows(Account, _OURS, one_of(Account.key, given("keys")))
_PERSON = select(Account.person).where(_OURS, Account.key == given("key")).correlate(None)
_LINKED = Rows(Account, _OURS, Account.person == _PERSON.scalar_subquery(), order=Account.key)


@dataclass(frozen=True)
class Person:
    accounts: tuple[str, ...]
    communities: frozenset[str] = frozenset()
    remember: bool = True
    timezone: str | None = None
    name: str = ""


def meet(session: Session, bot: str, message: Message) -> Account:
    """Note what a message tells of its author."""
    account = _BY_KEY.first(session, bot=bot, keys=[message.account]) or _new(
        session, bot, message.account
    )
    _note(account, message)
    return account


def meet_all(session: Session, bot: str, messages: Sequence[Message]) -> set[str]:
    """Record many messages' authors, and return those who asked not to be remembered."""
    keys = {message.account for message in messages}
    known = select(Account).where(Account.bot == bot, one_of(Account.key, keys))
    accounts = {account.key: account for account in session.exec(known)}
    accounts |= {key: _new(session, bot, key) for key in keys - accounts.keys()}
    last: dict[str, object] = {}
    for m in messages:
        told = (m.name, m.timezone, m.member_of, m.community, m.audience)
        if last.get(m.account) != told:
            last[m.account] = told
            _note(accounts[m.account], m)
    return {key for key, account in accounts.items() if not account.remember}


def _new(session: Session, bot: str, key: str) -> Account:
    account = Account(bot=bot, key=key, person=uuid.uuid4().hex)
    session.add(account)
    return account


def _note(account: Account, message: Message) -> None:
    if account.remember and message.name not in ("", account.name):
        account.name = message.name
    if account.remember and message.timezone:
        account.timezone = message.timezone
    # Kept up even for someone who opted out, or they would go on reading a community they left.
    if message.member_of is not None:
        communities = {community_scope(message.platform, key) for key in message.member_of}
    else:
        communities = set(account.communities)
        # Anyone can speak in a public room, so that proves no membership.
        if message.community and audience_of(message) != "public":
            communities.add(community_scope(message.platform, message.community))
    if communities != set(account.communities):
        account.communities = sorted(communities)


def linked(session: Session, bot: str, key: str) -> list[Account]:
    """Return the account and every one that is linked to it."""
    return _LINKED.all(session, bot=bot, key=key)


def find(session: Session, bot: str, key: str) -> Person:
    accounts = linked(session, bot, key)
    return Person(
        accounts=tuple(account.key for account in accounts) or (key,),
        communities=frozenset(scope for account in accounts for scope in account.communities),
        remember=all(account.remember for account in accounts),
        timezone=next((account.timezone for account in accounts if account.key == key), None),
        name=next((account.name for account in accounts if account.key == key), ""),
    )


def reader_at(session: Session, bot: str, scope: str) -> Reader:
    """Return what a turn with a scope may read. In a DM, that depends on whose it is."""
    kind, _, account = scope.partition(":")
    person = find(session, bot, account) if kind == "private" else Person(())
    return Reader.at(scope, person.accounts, person.communities)


def name_known_to(session: Session, bot: str, reader: Reader, key: str) -> str | None:
    """Return the name under which a reader last heard an account, or None if it never has.

    The account's own name may be one that it uses only in a DM, or in another community.
    """
    said = select(Entry.name).where(Entry.bot == bot, Entry.account == key, reader.entries())
    said = said.where(Entry.kind == "message", col(Entry.author).in_(("person", "bot")))
    return session.exec(said.order_by(col(Entry.id).desc()).limit(1)).first()


def opted_out(session: Session, bot: str, keys: Collection[str]) -> set[str]:
    """Return those of some accounts that have asked not to be remembered."""
    query = select(Account.key).where(Account.bot == bot, one_of(Account.key, keys))
    return set(session.exec(query.where(~col(Account.remember))))


def link(session: Session, bot: str, one: str, other: str) -> None:
    person = session.get_one(Account, (bot, one)).person
    for account in linked(session, bot, other):
        account.person = person
    set_remember(session, bot, one, find(session, bot, one).remember)


def unlink(session: Session, bot: str, key: str) -> None:
    session.get_one(Account, (bot, key)).person = uuid.uuid4().hex


def set_remember(session: Session, bot: str, key: str, remember: bool) -> None:
    for account in linked(session, bot, key):
        account.remember = remember
