"""The mood that every room sees. Only a word from the operator's list and one digit cross rooms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlmodel import Session, col

from denizen.config.bot import EmotionSettings
from denizen.core.memory import rewriting
from denizen.core.memory.blocks import Block
from denizen.core.memory.rewriting import Author
from denizen.core.store.prepared import Rows, given
from denizen.core.store.tables import Line, Mood, now

RESTING = 0.2
_LATEST = Rows(Mood, Mood.bot == given("bot"), order=col(Mood.id).desc(), most=1)
_USUAL = 0.6
_YEAR = 24 * 365
# Only a number that stands as the intensity: one from the reason would cross rooms with it.
_NUMBER = r"(0?\.\d+|[01](?:\.0+)?)(?![\w/]|[.,]\d)"
_INTENSITY = re.compile(rf"\A[\s,(=]*{_NUMBER}|\A:\s*{_NUMBER}(?!\s*\w)|intensity\W*?{_NUMBER}")


@dataclass(frozen=True)
class Feeling:
    mood: str
    intensity: float
    turn_id: int | None = None
    """The turn that set it, if one did."""
    since: datetime | None = None
    """None at the baseline."""
    notes_after: tuple[int, datetime] | None = None
    """At the baseline, the turn and the time after which words that name no mood still show."""


def current(session: Session, bot: str, settings: EmotionSettings, at: datetime) -> Feeling:
    last = _LATEST.first(session, bot=bot)
    if last is not None and last.mood in settings.moods:
        hours = max(0, (at - last.time).total_seconds() / 3600)
        intensity = round(last.intensity * 0.5 ** (hours / settings.half_life_hours), 1)
        if intensity >= min(RESTING, last.intensity):
            return Feeling(last.mood, intensity, last.turn_id, last.time)
    fresh = now() - timedelta(hours=min(2 * settings.half_life_hours, _YEAR))
    after = ((last.turn_id or 0) if last else 0, fresh)
    return Feeling(settings.baseline or settings.moods[0], RESTING, notes_after=after)


def with_current_reasons(block: Block, feeling: Feeling) -> Block:
    """Return the block with only the reasons for the current mood.

    A reason for a mood that has passed, or was replaced in another room, is not shown.
    """

    def is_current(line: Line) -> bool:
        if line.origin == "learned" and feeling.notes_after:
            turn_id, time = feeling.notes_after
            return (line.turn_id or 0) > turn_id and line.created > time
        if line.origin == "learned":
            return feeling.turn_id is not None and (line.turn_id or 0) >= feeling.turn_id
        by_operator = feeling.since is not None and feeling.turn_id is None
        return line.origin == "file" or (by_operator and line.created == feeling.since)

    past = [line for line in block.lines if not is_current(line)]
    lines = [line for line in block.lines if is_current(line)]
    return replace(block, lines=lines, overflow=[*block.overflow, *past])


def explain(session: Session, block: Block, texts: Sequence[str], author: Author) -> None:
    """Store the reasons for a new mood in place of the earlier ones, even in the same words."""
    given = [line for line in block.lines if line.origin == "file"]
    past = [line for line in [*block.lines, *block.overflow] if line.origin != "file"]
    if past:
        rewriting.retire(session, block, past, author)
    kept = [line.text or "" for line in given]
    rewriting.rewrite(session, replace(block, lines=given, overflow=[]), [*kept, *texts], author)


def named_in(text: str, settings: EmotionSettings) -> Feeling | None:
    """Read a feeling from words such as `cheerful 0.7: good news`."""
    moods = {mood.casefold(): mood for mood in settings.moods}
    longest_first = "|".join(map(re.escape, sorted(moods, key=len, reverse=True)))
    text = text.casefold()
    named = re.search(rf"(?<!\w)(?<!not )(?<!no longer )({longest_first})(?!\w)", text)
    if named is None:
        return None
    number = _INTENSITY.search(text[named.end() :])
    intensity = float(next(filter(None, number.groups()))) if number else _USUAL
    return Feeling(moods[named[1]], max(0.1, round(intensity, 1)))


def without_intensity(text: str) -> str:
    """Take the number out of `cheerful 0.7: good news`, since a model repeats what it is shown."""
    return re.sub(rf"[\s,(=]*(?:intensity\W*?)?(?<![\w.]){_NUMBER}\)?", "", text, count=1)


def in_words(feeling: Feeling) -> str:
    degree = "very " if feeling.intensity >= 0.8 else "a little " if feeling.intensity < 0.4 else ""
    return (degree if feeling.since or feeling.intensity > RESTING else "") + feeling.mood


def record(session: Session, bot: str, feeling: Feeling, turn_id: int | None, at: datetime) -> None:
    session.add(
        Mood(bot=bot, mood=feeling.mood, intensity=feeling.intensity, time=at, turn_id=turn_id)
    )
