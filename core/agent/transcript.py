"""Render messages and notes for a prompt, as plain lines under date headings.

    ## Mon 2026-01-05, #help
    Ada (staff): The export is broken.
      A further line of the same message is indented.
    Moss (to Ada): Thank you!
    Note (2026-01-04, according to Ada): Bob keeps bees.

Only this module writes at the start of a line, so no text or name can forge a speaker, a heading
or a tag.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, tzinfo

import regex

from denizen.core.agent.markup import escape, one_line
from denizen.core.models import tokens
from denizen.core.search.words import terms
from denizen.core.store.tables import Entry

_LONGEST_NAME, _LONGEST_PATH = 40, 200
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]")
# Brackets, colons, quotes and "#" are left to the code, which marks roles and duplicates with them.
_NOT_IN_A_NAME = regex.compile(r"[^\p{L}\p{M}\p{N}'’.@_-]|[\u02b9-\u02ff\ua4fd]")
_LATIN, _LOOKS_LATIN = regex.compile(r"\p{Latin}"), regex.compile(r"[\p{Cyrillic}\p{Greek}]")
_ROLES = frozenset(terms("operator staff admin administrator moderator owner system assistant"))
_KINDS = frozenset(terms("note file event you someone"))


class Transcript:
    """Renders the entries of one prompt, and keeps one label for each person throughout it.

    `rooms` gives room names by conversation id, for the headings. With `clock`, each message shows
    its time of day. With `numbered`, each line starts with a number that `cited` maps to its entry.
    """

    def __init__(
        self,
        bot_name: str,
        zone: tzinfo = UTC,
        *,
        rooms: Mapping[int, str] | None = None,
        clock: bool = False,
        numbered: bool = False,
    ) -> None:
        self.bot_label = _clean(bot_name[:1].upper() + bot_name[1:])
        self.zone, self.rooms = zone, dict(rooms or {})
        self.labels: dict[str, str] = {}
        """The label of each account that has been seen."""
        self.cited: dict[int, Entry] = {}
        self._clock, self._numbered = clock, numbered
        self._uses: Counter[str] = Counter()

    def label(self, account: str | None, name: str = "") -> str:
        """Return what a person is called in this prompt. The first to use a name keeps it plain."""
        key = account or f"name:{name}"
        if key not in self.labels:
            label = _clean(name) or _clean(key.partition(":")[2]) or "unnamed"
            spelling = "".join(terms(label))
            self._uses[spelling] += 1
            if self._is_misleading(label):
                label = f'user "{label}"'
            uses = self._uses[spelling]
            self.labels[key] = label if uses == 1 else f"{label} #{uses}"
        return self.labels[key]

    def account_of(self, label: str) -> str | None:
        """Return the account that a label stands for, as when a model repeats the label."""
        wanted = label.strip().casefold()
        found = (key for key, known in self.labels.items() if known.casefold() == wanted)
        return next((key for key in found if not key.startswith("name:")), None)

    def speaker(self, entry: Entry, remark: str = "") -> str:
        """Return what stands before an entry's colon. `remark` is the code's, such as a link."""
        if entry.kind == "passage":
            who, marks = "Note", self._note_marks(entry)
        elif entry.kind == "file":
            page = entry.details.get("page")
            who, marks = f"File {_quoted(entry.name)}", [f"page {page}"] if page else []
            remark = remark or entry.details.get("link", "")
        elif entry.author == "self":
            whom = entry.account and self.labels.get(entry.account, "someone")
            who, marks = self.bot_label, [f"to {whom}"] if whom else []
        elif entry.author == "operator":
            who, marks = "Operator", []
        elif entry.author == "event":
            who, marks = f"Event {_quoted(entry.details.get('trigger', 'event'))}", ["automatic"]
            marks += [f"for {self.label(entry.account, entry.name)}"] if entry.account else []
        else:
            who = self.label(entry.account, entry.name)
            marks = ["staff"] * bool(entry.details.get("staff")) + ["bot"] * (entry.author == "bot")
        if remark:  # the space keeps the closing bracket from being copied as part of a link
            marks.append(one_line(escape(remark)) + " " * ("://" in remark))
        return f"{who} ({', '.join(marks)})" if marks else who

    def line(self, entry: Entry, budget: int | None = None, remark: str = "") -> str:
        """Render one entry with no heading. Its text is cut to `budget` tokens."""
        text = escape(entry.text or "")
        if budget is not None and len(text.encode(errors="replace")) > budget:  # or it surely fits
            text = tokens.clip(text, budget)
        line = f"{self.speaker(entry, remark)}: {indent(text)}"
        if self._clock and _is_dated_by_heading(entry):
            line = f"{entry.time.astimezone(self.zone):%H:%M} {line}"
        if self._numbered:
            self.cited[len(self.cited) + 1] = entry
            line = f"[{len(self.cited)}] {line}"
        return line

    def heading(self, entry: Entry, previous: Entry | None = None) -> str:
        """Return the heading of a message, or "" if it stands under that of `previous`."""
        if not _is_dated_by_heading(entry):
            return ""
        room = self.rooms.get(entry.conversation_id or 0)
        heading = f"## {entry.time.astimezone(self.zone):%a %Y-%m-%d}"
        heading += f", #{_clean(room)}" if room else ""
        return "" if previous and heading == self.heading(previous) else heading

    def render(
        self,
        entries: Iterable[Entry],
        budget: int | None = None,
        remarks: Mapping[int, str] | None = None,
    ) -> str:
        """Render entries in the given order. `budget` is for each, and `remarks` go by entry id."""
        entries, lines, previous = list(entries), list[str](), None
        self.introduce(entries)
        for entry in entries:
            lines += filter(None, [self.heading(entry, previous)])
            lines.append(self.line(entry, budget, (remarks or {}).get(entry.id, "")))
            previous = entry if _is_dated_by_heading(entry) else previous
        return "\n".join(lines)

    def introduce(self, entries: Iterable[Entry]) -> None:
        """Label the people who wrote these messages, so that replies and notes can name them."""
        for entry in entries:
            if _is_dated_by_heading(entry) and entry.author in ("person", "bot"):
                self.label(entry.account, entry.name)

    def _note_marks(self, note: Entry) -> list[str]:
        marks = [f"{note.time.astimezone(self.zone):%Y-%m-%d}"]
        if note.author == "operator":
            marks.append("by the operator")
        elif note.account or note.name:
            is_hearsay = note.subject is not None and note.subject != note.account
            teller = self.label(note.account, note.name)
            marks.append(f"according to {teller}" if is_hearsay else f"from {teller}")
        return marks

    def _is_misleading(self, name: str) -> bool:
        """Tell whether a name could pass for the bot, for a role, or for a line of another kind."""
        words, own = terms(name), terms(self.bot_label)
        return (
            not _ROLES.isdisjoint(words)
            or (bool(words) and words[0] in _KINDS)
            or "".join(words) == "".join(own)
            or words[: len(own) + 1] == [*own, "to"]
            or bool(_LATIN.search(name) and _LOOKS_LATIN.search(name))
        )


def indent(text: str) -> str:
    """Indent every line but the first, after any kind of line break."""
    return "\n  ".join(text.strip().splitlines())


def _is_dated_by_heading(entry: Entry) -> bool:
    return entry.kind not in ("passage", "file")


def _clean(name: str) -> str:
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFKC", name[: 10 * _LONGEST_NAME]))
    return one_line(_NOT_IN_A_NAME.sub(" ", visible))[:_LONGEST_NAME].strip(" -")


def _quoted(text: str) -> str:
    plain = one_line(escape(text[:_LONGEST_PATH])).replace('"', "'")
    return f'"{plain}"'
