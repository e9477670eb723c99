"""Find the web addresses in a text, and those that a turn was given."""

import json
import re
from collections import defaultdict
from urllib.parse import unquote

from denizen.core.agent.markup import unescape
from denizen.core.agent.state import TurnState

Links = dict[str, str]
"""Addresses as they were written, by `key_of`."""
_REST = r"(?:(?!\]\()[^\s<>\"`\\|“”，。、！？；：（）「」])"
_FULL = re.compile(rf"https?://{_REST}+", re.IGNORECASE)
_BARE = re.compile(
    rf"(?<![\w@./-])(?:[\w-]{{1,63}}\.){{1,8}}\w{{1,24}}(?::\d+)?(?:[/?]{_REST}*)?", re.ASCII
)
_PUNCTUATION = ".,;:!?'*…’"
_LONGEST = 4000


def key_of(address: str) -> str:
    """Return what two spellings of an address share: no scheme, fragment, escapes or end mark."""
    rest = re.sub(r"(?i)^https?://", "", unescape(address.strip())).partition("#")[0]
    host, slash, path = rest.partition("/")
    return (host.lower() + slash + unquote(path)).rstrip(_PUNCTUATION + "/)]}")


def site_of(key: str) -> str:
    """Return the last two labels of an address's host."""
    return ".".join(re.split("[/?:]", key)[0].split(".")[-2:])


def find(text: str, *, typed: bool = False) -> Links:
    """Find addresses. In `typed` text they may lack a scheme, or run into unspaced words."""
    found = _FULL.findall(text)
    if typed:
        found = [*_BARE.findall(text), *(re.split(r"[^ -~]", one)[0] for one in found), *found]
    return {key_of(one): _trimmed(one) for one in found if len(one) <= _LONGEST}


def _trimmed(address: str) -> str:
    """Drop the punctuation that belongs to the sentence around an address."""
    while True:
        address = address.rstrip(_PUNCTUATION)
        opening = {")": "(", "]": "[", "}": "{"}.get(address[-1:])
        if opening is None or address.count(opening) >= address.count(address[-1]):
            return address
        address = address[:-1]


def operator_text(turn: TurnState) -> str:
    """Return what the operator wrote that this turn may have been shown."""
    keys = turn.bot.settings.model_dump(mode="json", exclude={"platforms", "tools", "model"})
    entries = turn.progress.read.values()
    return "\n".join(
        [
            json.dumps(keys, ensure_ascii=False),
            *(line.text or "" for line in turn.lines if line.origin in ("file", "operator")),
            *(e.text or "" for e in entries if e.kind == "file" or e.author == "operator"),
            *(e.details.get("link", "") for e in entries if e.kind == "file"),
        ]
    )


def given(turn: TurnState) -> Links:
    """Return the addresses that the speaker or the operator wrote.

    What a model wrote (replies, notes, learned lines, an event's text) never counts, or it could
    write an address down in order to fetch it.
    """
    entries = [*turn.recent, *turn.referred, *turn.progress.read.values()]
    own = [
        entry.text or ""
        for entry in entries
        if (entry.kind, entry.author) == ("message", "person")
        and entry.account in turn.person.accounts
    ]
    said = "" if turn.message.trigger else turn.message.text
    return find("\n".join([operator_text(turn), *own, said]), typed=True)


def from_others(turn: TurnState) -> dict[str, Links]:
    """Return the addresses in attachments, other people's messages and events, by their source."""
    found: dict[str, Links] = defaultdict(dict)
    for entry in turn.progress.read.values():
        by_someone = entry.kind == "message" and entry.author in ("person", "bot")
        if by_someone or entry.details.get("known_links"):
            found[f"account {entry.account}"] |= find(entry.text or "")
    for file in turn.message.attachments:
        found["attachments"] |= find(file.as_text)
    return found


def are_known(turn: TurnState, text: str) -> bool:
    """Tell whether every address in a text that the model wrote came from someone else.

    An event stores this as `known_links`, and only then may its turn fetch those addresses.
    """
    written = set(find(text))
    return not written or written <= set(given(turn)).union(*from_others(turn).values())
