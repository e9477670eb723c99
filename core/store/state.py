"""Small named values, for one bot or, under `EVERY_BOT`, for the whole store."""

from typing import Any

from sqlmodel import Session, col, delete, select

from denizen.core.store import prepared
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.tables import State

EVERY_BOT = ""
_NAMED = (col(State.bot) == given("bot"), col(State.key) == given("key"))
_VALUE = Prepared(select(State.value).where(*_NAMED))
_DROP = Prepared(delete(State).where(*_NAMED))


def load(session: Session, bot: str, key: str) -> Any:
    return _VALUE.value(session, bot=bot, key=key)


def store_id(session: Session) -> str:
    """Return the id that was made with the store, and that its backups keep."""
    return str(load(session, EVERY_BOT, "store-id"))


def save(session: Session, bot: str, key: str, value: Any) -> None:
    """Store a value under a key, or remove the key if the value is None."""
    _DROP.all(session, bot=bot, key=key)
    if value is not None:
        prepared.add_plain(session, State, [{"bot": bot, "key": key, "value": value}])


def setdefault(session: Session, bot: str, key: str, value: Any) -> Any:
    if load(session, bot, key) is None:
        save(session, bot, key, value)
    return load(session, bot, key)
