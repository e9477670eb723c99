"""Model-written small talk, shuffled into messages, and a stand-in model that takes part in it."""

import json
import random
import re
from itertools import count
from pathlib import Path

from ruamel.yaml import YAML

from tests.standins.model import ModelServer, Request, call

NAMES = """Ada Bob Carol Dmitri Esi Farid Greta Hiro Ines Jamal Kaja Liam Mei Noor Omar Priya Quinn
Rosa Sven Tariq Uma Vera Wim Xena Yusuf Zoe Anton Bea Cyril Dana Emil Fatima Gus Hana Ivo Jade Kofi
Lena Marco Nia""".split()  # noqa: SIM905
_CHATTER = YAML(typ="safe").load(Path(__file__).with_name("data") / "chatter.yaml")
_NUMBERED = re.compile(rf"^\[(\d+)\] ({'|'.join(NAMES)})\b[^:\n]*: ([^.\n]+)", re.MULTILINE)


class Words:
    """Seeded text. Each speaker has a seed, so that the talk does not depend on the model."""

    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)

    def sentence(self) -> str:
        """Return a sentence with a number in it, so that none is said twice."""
        topic, pick = self.random.choice(_CHATTER["topics"]), self.random.choice
        number = self.random.randrange(2, 9999)
        return f"As for {pick(topic['things'])}, {pick(topic['remarks'])} ({number})."

    def text(self, most: int) -> str:
        return " ".join(self.sentence() for _ in range(self.random.randint(1, most)))

    def chat_line(self, names: list[str]) -> str:
        """Return a line as short as those of a chat channel."""
        topic, pick = self.random.choice(_CHATTER["topics"]), self.random.choice
        parts = {key: pick(_CHATTER[key]) for key in ("opener", "verdict", "aside", "reaction")}
        parts |= {"thing": pick(topic["things"]), "other": pick(topic["things"])}
        parts |= {"remark": pick(topic["remarks"]), "when": pick(_CHATTER["when"])}
        return pick(_CHATTER["frames"]).format(name=pick(names), **parts)

    def chat_reply(self) -> str:
        return self.random.choice(_CHATTER["reply"])


def take_part(model: ModelServer) -> None:
    """Have the stand-in call a tool in one reply of five, and note one message of five."""
    replies, background = Words("replies"), Words("background")
    turns, messages = count(1), count(1)

    def reply(request: Request) -> object:
        if not request.results and next(turns) % 5 == 0:
            return call("archival_memory_insert", content=replies.sentence())
        return replies.text(4)

    def learn(request: Request) -> str:
        said = _NUMBERED.findall(request.messages[-1]["content"])
        kept = [one for one in said if next(messages) % 5 == 0]
        notes = [
            {"line": [int(n)], "about": who, "note": f"{who}: {text}."} for n, who, text in kept
        ]
        return json.dumps({"notes": notes})

    def summarize(_: Request) -> str:
        return "Facts:\n" + "\n".join(f"- {background.text(1)}" for _ in range(8))

    def digest(request: Request) -> str:
        said = re.findall(r"As for [^.\n]+\.", request.messages[-1]["content"])
        return "\n".join(f"- {sentence}" for sentence in said[:6])

    model.always |= {"reply": reply, "learn": learn, "fold": summarize, "digest": digest}
