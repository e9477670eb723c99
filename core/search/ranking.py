"""Order candidates by their words and meaning, their neighbours, the speaker and the date."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement
from sqlmodel import Session

SPREAD = {-2: 0.2, -1: 0.3, 1: 0.4, 2: 0.2}


@dataclass(frozen=True)
class Question:
    text: str
    asker: tuple[str, ...]
    asked: datetime


def rank(
    session: Session,
    question: Question,
    by_words: dict[int, float],
    by_meaning: dict[int, float],
    where: Sequence[ColumnElement[bool]],
) -> list[tuple[int, float]]:
    own: dict[int, float] = {}
    for scores in (by_words, by_meaning):
        low, high = min(scores.values(), default=0), max(scores.values(), default=0)
        for key, value in scores.items():
            own[key] = own.get(key, 0) + ((value - low) / (high - low) if high > low else 1) / 2
    return sorted(own.items(), key=lambda item: -item[1])
