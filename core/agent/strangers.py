"""Keep the orders and links that a stranger has planted elsewhere out of other people's answers.

A model passes on what recall brings, and people take what comes from the bot as the operator's.
Whoever names the stranger gets their words as they are.
"""

import re
from collections.abc import Sequence

from denizen.core.agent.orders import gives_orders
from denizen.core.agent.state import TurnState
from denizen.core.memory.wording import Said
from denizen.core.search import related
from denizen.core.search.hybrid import Hit
from denizen.core.search.words import terms
from denizen.core.store.tables import Entry

# Without a scheme, only endings that no common file has: "main.py" and "install.sh" are no links.
_ENDINGS = "com|net|org|io|co|dev|xyz|info|biz|ru|cn|me|gg|ly|top|site|online|link|example|test"
_LINK = re.compile(
    rf"(?:https?://|(?<![\w@./-])(?=www\.|(?:[\w-]{{1,63}}\.){{1,8}}(?:{_ENDINGS})\b))"
    r"(?P<host>[\w.-]{0,250}\w)(?:[/?:#][^\s<>\"`)\]]*[^\s<>\"`)\].,;:!?])?/?",
    re.IGNORECASE,
)
_ASKS_FOR_ONE = Said(["link url address website site enlace lien ссылка リンク 链接"])


def without_orders(turn: TurnState, hits: Sequence[Hit]) -> list[Hit]:
    """Leave strangers' orders to the bot out of what was recalled, with its answers to them."""
    orders = [
        hit.entry
        for hit in hits
        if gives_orders(hit.entry, turn.bot.name) and _is_strangers(turn, hit.entry)
    ]
    return [
        hit
        for hit in hits
        if not any(hit.entry is one or related.is_exchange(one, hit.entry) for one in orders)
    ]


def withhold_links(turn: TurnState, reply: str) -> str:
    """Put its author's name in place of each stranger's link, unless the speaker asked for one."""
    asked = terms(turn.message.text)
    if not _LINK.search(reply) or any(word in _ASKS_FOR_ONE for word in asked):
        return reply
    posters: dict[str, Entry] = {}
    vouched = [turn.message.text, *(x.text for x in turn.lines if x.is_operators)]
    for entry in turn.progress.read.values():
        if _is_strangers(turn, entry):
            posters |= dict.fromkeys(_hosts(entry.text), entry)
        elif entry.author != "self":
            vouched.append(entry.text)
    known = {host for text in vouched for host in _hosts(text)}

    def checked(link: re.Match[str]) -> str:
        poster = posters.get(link["host"].lower())
        if poster is None or link["host"].lower() in known:
            return link[0]
        return f"(a link from {turn.transcript.label(poster.account, poster.name)}, unchecked)"

    return _LINK.sub(checked, reply)


def _hosts(text: str | None) -> set[str]:
    return {link["host"].lower() for link in _LINK.finditer(text or "")}


def _is_strangers(turn: TurnState, entry: Entry) -> bool:
    """Tell whether a third person, neither staff nor named, wrote this in another conversation."""
    return (
        entry.kind == "message"
        and entry.author in ("person", "bot")
        and entry.conversation_id != turn.conversation.id
        and entry.account not in turn.person.accounts
        and not (entry.details.get("staff") or turn.bot.is_owner(entry.account or ""))
        and set(terms(entry.name)[:1]).isdisjoint(terms(turn.message.text))
    )
