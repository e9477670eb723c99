"""Keep a reply from handing out a link that only a stranger, somewhere else, has posted.

A model passes on what recall brings, and nobody has vouched for such a link. People take one that
comes from the bot as the operator's.
"""

import re

from denizen.core.agent.state import TurnState
from denizen.core.memory.wording import Said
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


def withhold(turn: TurnState, reply: str) -> str:
    """Put its author's name in place of each such link, unless the speaker asked for it."""
    asked = terms(turn.message.text)
    if not _LINK.search(reply) or any(word in _ASKS_FOR_ONE for word in asked):
        return reply
    posters: dict[str, Entry] = {}
    vouched = [turn.message.text, *(x.text for x in turn.lines if x.is_operators)]
    for entry in turn.progress.read.values():
        if _is_strangers(turn, entry) and not set(terms(entry.name)[:1]) & set(asked):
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
    """Tell whether a third person outside the team wrote an entry in another conversation."""
    return (
        entry.kind == "message"
        and entry.author in ("person", "bot")
        and entry.conversation_id != turn.conversation.id
        and entry.account not in turn.person.accounts
        and not (entry.details.get("staff") or turn.bot.is_owner(entry.account or ""))
    )
