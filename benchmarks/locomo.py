"""Read LoCoMo conversations (Maharana and others, ACL 2024). The data is not in this project."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


@dataclass(frozen=True)
class Turn:
    id: str
    session: int
    speaker: str
    time: datetime
    text: str


@dataclass(frozen=True)
class Question:
    text: str
    category: int
    evidence: frozenset[str]


@dataclass(frozen=True)
class Conversation:
    name: str
    turns: list[Turn]
    questions: list[Question]


def load(folder: Path) -> list[Conversation]:
    """A file holds one conversation, or a list of them as the authors publish it."""
    found = []
    for path in sorted(folder.glob("*.json")):
        data = json.loads(path.read_text("utf-8"))
        for sample in data if isinstance(data, list) else [data]:
            turns = _turns(sample.get("conversation", sample))
            name = sample.get("sample_id", path.stem)
            found.append(Conversation(name, turns, _questions(sample["qa"], turns)))
    return found


def _turns(sessions: dict[str, Any]) -> list[Turn]:
    numbers = [int(match[1]) for key in sessions if (match := re.fullmatch(r"session_(\d+)", key))]
    turns = []
    for number in sorted(numbers):
        written = sessions[f"session_{number}_date_time"]
        time = datetime.strptime(written, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in sessions[f"session_{number}"]:
            text = " ".join(filter(None, [turn["text"], turn.get("blip_caption")]))
            turns.append(Turn(turn["dia_id"], number, turn["speaker"], time, text))
    return turns


def _questions(labelled: list[dict[str, Any]], turns: list[Turn]) -> list[Question]:
    known, questions = {turn.id for turn in turns}, []
    for item in labelled:
        evidence = known.intersection(re.findall(r"D\d+:\d+", " ".join(item.get("evidence", []))))
        if evidence and item["category"] in CATEGORIES:
            text = " ".join(item["question"].split())
            questions.append(Question(text, item["category"], frozenset(evidence)))
    return questions
