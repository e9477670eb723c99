"""Letta has no people. An agent has one caller, and all that they tell it is private."""

import re
from typing import Any

from sqlmodel import Session, col, select

from denizen.core.admin import reading
from denizen.core.audience import Reader, private_scope
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import people
from denizen.core.store import state
from denizen.core.store.tables import State

CALLER = "letta:caller"
ABOUT = "letta-agent"
"""The state that marks a bot which came from Letta: its name there, its tags and so on."""

MEMORY_TOOLS = frozenset(
    {
        *("memory", "memory_insert", "memory_replace", "memory_rethink", "memory_create"),
        *("memory_apply_patch", "memory_finish_edits", "core_memory_append", "core_memory_replace"),
        *("archival_memory_insert", "archival_memory_search", "conversation_search"),
        "send_message",
    }
)
"""Letta's tools whose work every bot does already."""
BUILT_IN_TOOLS = {"web_search": "web_search", "fetch_webpage": "fetch_page", "run_code": "run_code"}
_PERSONAL = re.compile(r"(?i)(?<![a-z])(human|user)s?(?![a-z])")


def is_personal(label: str) -> bool:
    """Tell whether a block is about the caller, as `human`, `user_notes` and `userProfile` are."""
    return bool(_PERSONAL.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", label)))


def said(text: str, message_id: str, account: str = CALLER) -> Message:
    platform, _, user = account.partition(":")
    return Message(id=message_id, platform=platform, user=user, text=text)


def meet(session: Session, bot: str, account: str = CALLER) -> None:
    people.meet(session, bot, said("", "-", account))


def reader(session: Session, bot: Bot) -> Reader:
    """Return what the caller's turns may read."""
    return reading.reader_for(session, bot, private_scope(CALLER))


def saved_under(session: Session, prefix: str) -> list[Any]:
    """Return the store's own values whose keys have a prefix, in the order of those keys."""
    query = select(State.value).where(
        State.bot == state.EVERY_BOT, col(State.key).startswith(prefix)
    )
    return list(session.exec(query.order_by(State.key)))
