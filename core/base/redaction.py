"""Blank the lines of a text that hold erased wording, in whatever markup it was rendered.

Texts are compared without their white space, case and escaping, so that a wording is found when it
was indented, escaped, quoted as JSON or clipped. Whole lines go, since the line around a wording
says who wrote it and when.
"""

import html
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

GAP = "[erased]"

_ENTITY = re.compile(r"&(?:amp;)*(?:lt|gt|quot|amp);")
_IGNORED = re.compile(r"\\+[nrt]|[\s\\\u200b]")
_WORD = re.compile(r"\w{4,}|\d+")
_CLIP_MARK = re.compile(r"\[…[^\[\]]{0,30}…\]|…")
_OPENING_TAG = re.compile(r"\s*<\w+ [^<>]*>\s*")
_MOST_FRAGMENTS = 300
_TELLING = 24
"""A run of this many characters is taken to be a copy, wherever it stands."""


def normalize(text: str) -> str:
    plain = _ENTITY.sub(lambda found: html.unescape(re.sub("(amp;)+(?=.)", "", found[0])), text)
    return _IGNORED.sub("", plain).casefold()


class Redactor:
    """Blanks the erased wordings in a set of texts that were all made from the same sources."""

    def __init__(self, erased: Iterable[str], kept: Iterable[str], texts: Iterable[str]) -> None:
        """Mark what to blank in `texts`, which are all to be redacted. `kept` wordings survive."""
        self._kept = "\0".join(map(normalize, kept))
        self._texts = {text: _Text(text) for text in texts}
        self._blank: dict[str, set[int]] = {text: set() for text in self._texts}
        self._words: set[str] = set()
        for wording in filter(normalize, erased):
            self._words |= self._own_words(wording)
            self._mark_fragments(normalize(wording))
            if self._mark(wording):
                continue
            for line in filter(normalize, wording.split("\n")):
                if not self._mark(line):  # it may be here in a form that cannot be recognized
                    self._mark_words(self._own_words(line))

    def is_kept(self, text: str) -> bool:
        """Return whether a text stands, letter for letter, in a wording that survives."""
        return normalize(text) in self._kept

    def redact(self, text: str, *, strict: bool = False) -> str:
        """Return one of the texts with its gaps. `strict` also blanks single erased words."""
        lines = text.split("\n")
        blank = self._blank[text] | (self._texts[text].with_words(self._words) if strict else set())
        # An element of several lines names its author in the line above.
        blank |= {at - 1 for at in blank if at and _OPENING_TAG.fullmatch(lines[at - 1])} - {
            at - 1 for at in blank if lines[at].lstrip().startswith("<")
        }
        return "\n".join(
            GAP if at in blank else line
            for at, line in enumerate(lines)
            if not (at in blank and at - 1 in blank)
        )

    def _own_words(self, wording: str) -> set[str]:
        return {word for word in _WORD.findall(wording.casefold()) if word not in self._kept}

    def _mark(self, wording: str) -> bool:
        """Mark each copy of a wording, whole or clipped. Return whether there is one."""
        found = {text: set(one.copies(wording)) for text, one in self._texts.items()}
        for text, lines in found.items():
            self._blank[text] |= lines
        return any(found.values())

    def _mark_fragments(self, wanted: str) -> None:
        step = max(_TELLING // 4, len(wanted) // _MOST_FRAGMENTS)
        starts = [*range(0, len(wanted) - _TELLING, step), len(wanted) - _TELLING]
        runs = {wanted[at : at + _TELLING] for at in starts if at >= 0}
        for run in (run for run in runs if run not in self._kept):
            for text, one in self._texts.items():
                self._blank[text].update(one.holding(run))

    def _mark_words(self, words: set[str]) -> None:
        for text, one in self._texts.items():
            self._blank[text] |= one.with_words(words)


class _Text:
    """A text in normal form. Its methods give the numbers of the original's lines."""

    def __init__(self, text: str) -> None:
        self._lines: Sequence[str] = text.split("\n")
        normal = list(map(normalize, self._lines))
        self._normal, self._ends = "".join(normal), list(accumulate(map(len, normal)))

    def copies(self, wording: str) -> Iterator[int]:
        wanted = normalize(wording)
        if len(wanted) >= _TELLING:
            yield from self.holding(wanted)
        else:
            yield from self._standing_alone(wanted)
        for mark in _CLIP_MARK.finditer(self._normal):
            start, end = mark.span()
            sizes = range(min(len(wanted) - 1, max(start, len(self._normal) - end)), 0, -1)
            head = next((n for n in sizes if self._is_at(wanted, 0, n, start - n)), 0)
            tail = next((n for n in sizes if self._is_at(wanted, len(wanted) - n, n, end)), 0)
            if head > 2:
                yield from self._span(start - head, end + tail)
            elif tail >= _TELLING // 3:
                yield from self._span(start, end + tail)

    def holding(self, wanted: str) -> Iterator[int]:
        for at in self._positions(wanted):
            yield from self._span(at, at + len(wanted))

    def with_words(self, words: set[str]) -> set[int]:
        found = (_WORD.findall(line.casefold()) for line in self._lines)
        return {at for at, its in enumerate(found) if words.intersection(its)}

    def _standing_alone(self, wanted: str) -> Iterator[int]:
        """Find a short wording only where it is no part of a longer sentence, as "ok" may be."""
        for at in self._positions(wanted):
            end = at + len(wanted)
            opens = not at or at in self._ends or not self._normal[at - 1].isalnum()
            if opens and (end in self._ends or not self._normal[end].isalnum()):
                yield from self._span(at, end)

    def _is_at(self, wanted: str, start: int, size: int, at: int) -> bool:
        if at < 0 or not self._normal.startswith(wanted[start], at):
            return False
        return self._normal.startswith(wanted[start : start + size], at)

    def _positions(self, wanted: str) -> Iterator[int]:
        at = -1
        while (at := self._normal.find(wanted, at + 1)) >= 0:
            yield at

    def _span(self, start: int, end: int) -> range:
        return range(bisect_right(self._ends, start), bisect_right(self._ends, end - 1) + 1)
