"""Choose which of a turn's tools its model is shown. The others still run if it calls them."""

import re
from collections.abc import Iterable
from dataclasses import replace

from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Tool

_SEARCHING = {"archival_memory_search", "conversation_search", "look_up_person"}
_TENDING = {"memory_replace", "memory_rethink", "memory_create", "archival_memory_insert"}
_FORGETTING = r"(?:forget|olvid|oublie|vergiss|esque[cç]|dimentic|забудь|忘)"
_REMEMBER = re.compile(
    r"(?<!\bi )(?<!\bdo you )\b(?:remember|recuerda|apunta|souviens|retiens|merk|lembr[ae]|ricorda)"
    r"|\bnote that\b|запомни|记住|覚えて"
    rf"|(?<!\bi )\b(?:don['’]?t |do not |never |no |n['’]|não |non |не |别){_FORGETTING}"
)
_FORGET = re.compile(
    rf"(?<!\bi )(?<!always ){_FORGETTING}"
    r"|\b(?:erase|delete) (?:me|my|that|what|everything)\b|\b(?:borra|efface|lösch|apag|удали)"
)


def with_listing(turn: TurnState, tools: Iterable[Tool]) -> list[Tool]:
    """Return the tools, each marked with whether it is listed in the request."""
    hidden = _not_worth_listing(turn)
    return [replace(tool, is_listed=False) if tool.name in hidden else tool for tool in tools]


def is_spared_tools(turn: TurnState) -> bool:
    """Tell whether the model is shown only those of our own tools that the message asks for.

    Shown any tool, a model of a few billion parameters calls it in place of reading its prompt,
    which already holds what recall found.
    """
    return turn.model.has_few_parameters and bool(turn.bot.settings.recall) and not _is_set(turn)


def _is_set(turn: TurnState) -> bool:
    return "memory_tools" in turn.bot.settings.model_fields_set


def _not_worth_listing(turn: TurnState) -> set[str]:
    settings, hidden = turn.bot.settings, set[str]()
    learns_later = settings.sleep.enabled
    may_need_a_block = not learns_later or "staff" in turn.draft.roles or _is_set(turn)
    if not (settings.created_blocks and may_need_a_block):
        hidden.add("memory_create")
    if is_spared_tools(turn):
        text = turn.message.text[:2000].casefold()
        hidden |= _SEARCHING | _TENDING
        is_to_keep = _REMEMBER.search(text)
        if learns_later and not is_to_keep:
            hidden.add("memory_insert")
        if is_to_keep or not _FORGET.search(text):
            hidden.add("forget")
    return hidden
