"""Keep what a turn reads outside from making it send memory out through a tool's arguments."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable

from denizen.config.tools import ToolSettings
from denizen.core.abilities.files import folders, skill_folders
from denizen.core.abilities.tools import links
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Arguments
from denizen.core.audience import audience_of
from denizen.core.base.errors import ToolError
from denizen.core.search.words import topic_terms
from denizen.core.store.tables import Entry, Line

MOST_CHOICES = 64
"""A site learns which of its links were followed. This many outcomes tell it six bits."""
_ASK = "Ask the person to send it in a message."


class LeakGuard:
    """Checks one turn's calls against what it has read."""

    def __init__(self, turn: TurnState) -> None:
        self._turn = turn
        self._has_secrets = (
            audience_of(turn.message) != "public" or turn.bot.settings.privacy == "open"
        )
        self._found: dict[str, links.Links] = defaultdict(dict)
        """The addresses in results, by the page that offered them or else by their site."""
        self._followed: set[str] = set()
        self._choices = 1
        self._outside: list[str] = []
        """The arguments and results so far, whose words are outside Denizen already."""
        self._read_strangers = self._read_web = False

    def check(self, entry: ToolSettings, arguments: Arguments) -> Arguments:
        """Return the arguments to call a tool with, or raise `ToolError` if they could leak."""
        if entry.use == "fetch_page":
            return arguments | {"url": self._address(str(arguments.get("url")))}
        stays_here = entry.use == "run_code" or entry.approval  # an owner reads the arguments
        if self._has_secrets and self._read_strangers and not stays_here:
            written = _text_of(arguments)
            for address in links.find(written).values():
                if links.key_of(address) not in self._given() and not self._sources(address):
                    raise ToolError(f"not run: nobody gave the address {address}. {_ASK}")
            if self._read_web and (secret := self._remembered(written)):
                raise ToolError(
                    "not run: after reading the web, words from memory cannot be sent out "
                    f"({', '.join(secret)}). Leave them out, or ask the person to repeat them."
                )
        return arguments

    def note(self, entry: ToolSettings, arguments: Arguments, result: str) -> None:
        """Record a call's result. What merely repeats the model's own words counts for nothing."""
        if entry.use == "run_code":
            return
        written = _text_of(arguments)
        self._outside += [written, result]
        self._read_strangers |= not entry.is_file
        self._read_web |= entry.use in ("fetch_page", "web_search")
        echoed = links.find(written, typed=True)
        for key, address in links.find(result).items():
            if key not in echoed:
                source = written if entry.use == "fetch_page" else links.site_of(key)
                self._found[source][key] = address

    def _address(self, wanted: str) -> str:
        """Return an address as its source wrote it, so that no spelling can carry a message."""
        key = links.key_of(wanted)
        if address := self._given().get(key):
            if re.match("(?i)https?://", address):
                return address
            return f"{'http' if wanted.startswith('http:') else 'https'}://{address}"
        if not (sources := self._sources(wanted)):
            raise ToolError(
                "not fetched: an address must be one that a person gave, or that stood letter "
                f"for letter in a result. {_ASK}"
            )
        if self._has_secrets and key not in self._followed:
            choices = self._choices * max(2, min(map(len, sources)))
            if choices > MOST_CHOICES:
                raise ToolError(f"not fetched: this turn may follow no more such links. {_ASK}")
            self._choices = choices
            self._followed.add(key)
        return sources[0][key]

    def _sources(self, address: str) -> list[links.Links]:
        every = [*self._found.values(), *links.from_others(self._turn).values()]
        return [source for source in every if links.key_of(address) in source]

    def _given(self) -> links.Links:
        bot = self._turn.bot
        roots = [folders.located(bot.config.folder, one.path) for one in bot.settings.skills]
        skills = [s.body for root in roots for s in skill_folders.find(root, lambda _: None)]
        return links.find("\n".join(skills)) | links.given(self._turn)

    def _remembered(self, written: str) -> list[str]:
        """Return the words of a text that the turn can have only from memory that is not public."""
        turn = self._turn
        rows: list[Line | Entry] = [*turn.lines, *turn.progress.read.values()]
        memory = [row.text for row in rows if row.scope != "public"]
        memory += [summary.text for summary in turn.summaries]
        free = [turn.message.full_text, links.operator_text(turn), *self._outside]
        return sorted(_words([written]) & _words(memory) - _words(free))


def _words(texts: Iterable[str | None]) -> set[str]:
    """Split numbers from letters too, so that `code4711` gives the number away."""
    return set(topic_terms(re.sub(r"\d+", r" \g<0> ", "\n".join(filter(None, texts)))))


def _text_of(value: object) -> str:
    """Join the values in a call's arguments, one to a line."""
    if isinstance(value, dict | list):
        return "\n".join(map(_text_of, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else json.dumps(value)
