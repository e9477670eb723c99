"""Refuse an account or a room in a bot file that could match nobody.

`simulate`, the APIs and other people's adapters may use any platform name and any id, so only
what is plainly a mistake is refused.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from importlib.metadata import entry_points

from denizen.config.bot import BotSettings
from denizen.config.lost_text import KeyPath
from denizen.config.section import Section


@dataclass(frozen=True)
class _IdFormat:
    exact: str
    wildcard: str
    """What the rest of an id may be, once its wildcards are taken out."""
    example: str


_ID_FORMATS = {
    "discord": _IdFormat(r"\d+", r"\d*", "discord:80351110224678912"),
    "slack": _IdFormat(r"[A-Z\d]+:[A-Z\d]+", r"[A-Z\d:]*", "slack:T024BE7LD:U024BE7LH"),
    "bluesky": _IdFormat(r"did:[a-z]+:[\w.:%-]*\w", r"did[\w.:%-]*|[\w:]*", "bluesky:did:plc:…"),
}
_PLATFORMS = (*_ID_FORMATS, "terminal", "python")
_OTHER_NAMES = {"bsky": "bluesky", "bsky.app": "bluesky", "atproto": "bluesky"}
_ACCOUNT_KEYS = ("owners", "allow", "block", "people", "person")
_PLACE_KEYS = ("room", "community", "reads")
_WILDCARD = re.compile(r"[*?]|\[[^\]]{1,100}\]")
_QUOTES = "\"'`“”„‘’‚«»"
_SEPARATORS = ",;，、"


def find_bad_accounts(settings: BotSettings) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path of each account or room that is miswritten, with the cause and fix."""
    connected = [name for name, login in settings.platforms.items() if login]
    for at, key, value in _entries(settings, []):
        platform, _, identifier = value.partition(":")
        problem = _punctuation_problem(platform, identifier) or _misspelling(platform, identifier)
        if not problem and key in _ACCOUNT_KEYS:
            problem = _id_problem(platform, identifier, connected)
        if not problem and key == "owners" and "*" in value:
            problem = "an owner cannot be a pattern; list each account"
        if problem:
            yield at, problem


def _entries(section: Section, at: KeyPath) -> Iterator[tuple[KeyPath, str, str]]:
    """Yield the path, key and value of each `PLATFORM:ID` in a section, at any depth."""
    for key, held in section:
        is_hosts = key == "allow" and "tools" in at
        for index, value in enumerate(held if isinstance(held, list) else [held]):
            path = [*at, key, index] if isinstance(held, list) else [*at, key]
            if isinstance(value, Section):
                yield from _entries(value, path)
            elif key in _ACCOUNT_KEYS + _PLACE_KEYS and ":" in str(value) and not is_hosts:
                yield path, key, value


def _punctuation_problem(platform: str, identifier: str) -> str | None:
    if not _WILDCARD.sub("", platform + identifier).isprintable():
        return "it has an invisible character; type it again"
    if any(mark in platform or mark in (identifier[0], identifier[-1]) for mark in _QUOTES):
        return 'its quotes would count as part of it; remove them, or use straight ones (")'
    is_several = re.search(
        rf"[\s{_SEPARATORS}]({'|'.join([*_PLATFORMS, re.escape(platform)])}):", identifier
    )
    if is_several or any(mark in platform or mark == identifier[-1] for mark in _SEPARATORS):
        return "write one entry on each line, with no comma"
    if re.match(r"[-•–]", platform):
        return "begin each entry of a list with a plain hyphen and a space"
    if platform in ("http", "https") and identifier.startswith("//"):
        return "this is a link; write PLATFORM:ID, which `!whoami` tells"
    return None


def _misspelling(platform: str, identifier: str) -> str | None:
    """Return a correction for a platform's name that is almost a built-in one."""
    if platform in _PLATFORMS or _WILDCARD.search(platform):
        return None
    meant = next((name for name in _PLATFORMS if _resembles(platform, identifier, name)), None)
    if meant is None or platform in entry_points(group="denizen.platforms").names:
        return None
    return f"no platform has this name; did you mean '{meant}'?"


def _resembles(platform: str, identifier: str, name: str) -> bool:
    if re.fullmatch(rf"{name}([-_.]\w+|\d+)", platform):  # such as slack-eu, named on purpose
        return False
    likeness = SequenceMatcher(None, platform[:50], name).ratio()
    if likeness > 0.8 or sorted(platform) == sorted(name):
        return True
    # A name that is further off may be a platform of its own, such as `stack`: the id decides.
    if name not in _ID_FORMATS or not (identifier == "*" or _fits(identifier, _ID_FORMATS[name])):
        return False
    return likeness == 0.8 or _OTHER_NAMES.get(platform) == name


def _id_problem(platform: str, identifier: str, connected: Collection[str]) -> str | None:
    """Return advice if a handle or a display name stands where a built-in platform has an id."""
    id_format = _ID_FORMATS.get(platform)
    if id_format is None or _fits(identifier, id_format):
        return None
    # A bot that is not on the platform meets it only in `simulate` and the APIs, with made-up ids.
    if platform not in connected and re.fullmatch(r"[\w:*?\[\]-]+", identifier):
        return None
    return f"write the id that `!whoami` tells, such as {id_format.example}, and no handle or name"


def _fits(identifier: str, id_format: _IdFormat) -> bool:
    rest, wildcards = _WILDCARD.subn("", identifier)
    return bool(re.fullmatch(id_format.wildcard if wildcards else id_format.exact, rest))
