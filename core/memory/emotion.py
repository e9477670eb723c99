"""The mood that every room sees. Only a word from the operator's list and one digit cross rooms."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from sqlmodel import Session, col, select

from denizen.config.bot import EmotionSettings
from denizen.core.memory.blocks import Block
from denizen.core.store.tables import Mood

RESTING = 0.2
_USUAL = 0.6
_INTENSITY = re.compile(r"(?<![\w.])(0?\.\d+|1\.0+)(?!\d)")


@dataclass(frozen=True)
class Feeling:
    mood: str
    intensity: float
    turn_id: int | None = None
    """The turn that set it; None at the baseline."""


def current(session: Session, bot: str, settings: EmotionSettings, at: datetime) -> Feeling:
    last = session.exec(
        select(Mood).where(Mood.bot == bot).order_by(col(Mood.id).desc()).limit(1)
    ).first()
    if last is not None and last.mood in settings.moods:
        hours = max(0, (at - last.time).total_seconds() / 3600)
        intensity = round(last.intensity * 0.5 ** (hours / settings.half_life_hours), 1)
        if intensity >= min(RESTING, last.intensity):
            return Feeling(last.mood, intensity, last.turn_id)
    return Feeling(settings.baseline or settings.moods[0], RESTING)


def with_current_reasons(block: Block, feeling: Feeling) -> Block:
    """A reason for a mood that has passed, or was replaced in another room, is not shown."""
    since = feeling.turn_id
    lines = [
        line
        for line in block.lines
        if line.origin != "learned" or (since is not None and (line.turn_id or 0) >= since)
    ]
    return replace(block, lines=lines, overflow=[])


def named_in(text: str, settings: EmotionSettings) -> Feeling | None:
    """Read a feeling from words such as `cheerful 0.7: good news`."""
    moods = {mood.casefold(): mood for mood in settings.moods}
    named = re.search(rf"(?<!\w)({'|'.join(map(re.escape, moods))})(?!\w)", text.casefold())
    if named is None:
        return None
    number = _INTENSITY.search(text)
    return Feeling(moods[named[1]], max(0.1, round(float(number[1]), 1)) if number else _USUAL)


def record(session: Session, bot: str, feeling: Feeling, turn_id: int | None, at: datetime) -> None:
    session.add(
        Mood(bot=bot, mood=feeling.mood, intensity=feeling.intensity, time=at, turn_id=turn_id)
    )
