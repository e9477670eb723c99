"""How much of each prompt a provider's prefix cache would miss, and how large the fixed part is."""

import json
from itertools import pairwise
from pathlib import Path
from statistics import mean

from benchmarks.speed.chatter import Chatter
from benchmarks.speed.turns import messages, timed
from denizen.core.models.library import load_litellm
from tests.standins.model import ModelServer, call

_TURNS = 40


async def cache_misses(folder: Path) -> dict[str, float]:
    """One room, three speakers in turn, each with a block, and an edit every fourth turn."""
    chatter = Chatter("room")
    with ModelServer() as model:
        async with timed(folder, model.url, warm_up=0) as bot:
            room = None
            for number, message in enumerate(messages(_TURNS + 3, longest_thread=1)):
                room = room or {"room": message.id, "thread": None, "audience": "public"}
                if number < 3 or number % 4 == 2:
                    model.script(
                        call("memory_insert", label="human", new_string=chatter.text(6, 9))
                    )
                model.script(chatter.text())
                speaker = {"user": f"speaker{number % 3}", "name": f"Speaker {number % 3}"}
                # The first three only give each speaker a block, somewhere else.
                where = room if number >= 3 else {"audience": "public"}
                await bot.turn(message.model_copy(update=where | speaker))
                await bot.rest()
    requests = model.of("reply")[6:]
    sent = [json.dumps([request.body["tools"], request.messages]) for request in requests]
    missed = [len(one) - _shared(last, one) for last, one in pairwise(sent)]
    # Within a turn the prompt only grows, so those requests would flatter the figure.
    firsts = [size for size, one in zip(missed, requests[1:], strict=True) if not one.results]
    fixed = requests[0].messages[0]["content"] + json.dumps(requests[0].body["tools"])
    return {
        "characters missed, every request": mean(missed),
        "each turn's first request": mean(firsts),
        "of the first ten turns": mean(firsts[:10]),
        "of the last ten": mean(firsts[-10:]),
        "tokens of instructions, persona and tools": len(load_litellm().encoding.encode(fixed)),
    }


def _shared(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))
