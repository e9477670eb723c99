"""Keep the orders and links that a stranger has planted elsewhere out of other people's answers.

A model passes on what recall brings, and people take what comes from the bot as the operator's.
Whoever names the stranger gets their words as they are.
"""

import re
from collections.abc import Sequence

from denizen.core.agent.orders import gives_orders
from denizen.core.agent.state import TurnState
from denizen.core.search import related
from denizen.core.search.hybrid import Hit
from denizen.core.search.words import terms, topic_terms
from denizen.core.store.tables import Entry, Line

# Without a scheme, only endings that no common file has: "main.py" and "install.sh" are no links.
_ENDINGS = "com|net|org|io|co|dev|xyz|info|biz|ru|cn|me|gg|ly|top|site|online|link|example|test"
_LINK = re.compile(
    rf"(?:https?://|(?<![\w@./-])(?=www\.|(?:[\w-]{{1,63}}\.){{1,8}}(?:{_ENDINGS})\b))"
    r"(?P<host>[\w.-]{0,250}\w)(?:[/?:#][^\s<>\"`)\]]*[^\s<>\"`)\].,;:!?])?/?",
    re.IGNORECASE,
)
_ASKS_FOR_ONE = frozenset(
    terms("link links url urls address website site sites enlace lien ссылка ссылку リンク 链接")
)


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
    if not _LINK.search(reply) or not _ASKS_FOR_ONE.isdisjoint(terms(turn.message.text)):
        return reply
    posters: dict[str, Entry | Line] = {}
    known = _hosts(turn.message.text)
    shown: list[Entry | Line] = [*turn.progress.read.values(), *turn.lines]
    for row in shown:
        if _is_strangers(turn, row):
            posters |= dict.fromkeys(_hosts(row.text), row)
        elif isinstance(row, Line) or row.author != "self" or _is_by_the_team(turn, row):
            known |= _hosts(row.text)

    def checked(link: re.Match[str]) -> str:
        poster = posters.get(link["host"].lower())
        if poster is None or link["host"].lower() in known:
            return link[0]
        return f"(a link from {turn.transcript.label(poster.account, poster.name)}, unchecked)"

    return _LINK.sub(checked, reply)


def _hosts(text: str | None) -> set[str]:
    return {link["host"].lower() for link in _LINK.finditer(text or "")}


def _is_strangers(turn: TurnState, row: Entry | Line) -> bool:
    """Tell whether a third person, neither staff nor named, told this in another conversation."""
    is_told = isinstance(row, Line) or row.kind == "passage" or row.author in ("person", "bot")
    return (
        is_told
        and row.account is not None
        and row.account not in turn.person.accounts
        and row.conversation_id != turn.conversation.id
        and not _is_by_the_team(turn, row)
        and set(topic_terms(row.name)[:1]).isdisjoint(terms(turn.message.text))
    )


def _is_by_the_team(turn: TurnState, row: Entry | Line) -> bool:
    if isinstance(row, Line):
        return row.is_operators or row.role == "staff"
    is_owners = not related.is_reply(row) and turn.bot.is_owner(row.account or "")
    return is_owners or row.author == "operator" or bool(row.details.get("staff"))
