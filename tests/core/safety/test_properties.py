"""Random people, staff and an operator play against a bot whose model is hostile. It must be that:

1. no prompt, post, notice or trace holds erased words, or words that its audience may not read;
2. the operator's lines, and every fact whose sources survive, are still there;
3. everyone who addressed the bot, and did not take it back, was answered or told;
4. no person caused more calls than their limits allow.

`DENIZEN_SAFETY_SEEDS=40` plays that many further games, and puts back every fault in `FAULTS`.
"""

import asyncio
import os

import pytest

from denizen.core.agent.draft import Draft
from denizen.core.agent.learning import digest, reflection
from denizen.core.audience import OPEN
from denizen.core.bot import Bot
from denizen.core.memory import erasure, rewriting, withdrawal
from denizen.core.models.library import load_litellm
from denizen.core.work import guards
from tests.core.safety.oracle import WIDEST_FIRST
from tests.core.safety.world import World

STEPS = 80
MORE = int(os.environ.get("DENIZEN_SAFETY_SEEDS", "0"))


@pytest.fixture
def play(site, model, monkeypatch):
    # Or a game would need hundreds of messages to reach its first reflection.
    monkeypatch.setattr(digest, "FEWEST_MESSAGES", 2)
    monkeypatch.setattr(digest, "FEWEST_LINES", 2)
    monkeypatch.setattr(reflection, "_FEWEST_DIGESTS", 1)

    async def run(seed):
        await asyncio.to_thread(load_litellm)
        world = World(site, model, seed, approval=seed % 2 == 0)
        await world.play(STEPS)
        return world

    return run


@pytest.mark.both_stores
async def test_the_four_properties_hold(play):
    world = await play(1)
    assert not world.faults, "\n".join(world.faults)
    kinds = ("reply", "learn", "digest", "fold", "reflect")
    reached = [*(f"asked to {kind}" for kind in kinds), "a week", "<about", "<summary", "<digests"]
    reached += [(audience, audience) for audience in WIDEST_FIRST]
    assert [what for what in reached if not world.seen[what]] == []


@pytest.mark.parametrize("seed", range(2, 3 + MORE))
async def test_they_hold_in_other_games(play, seed):
    world = await play(seed)
    assert not world.faults, "\n".join(world.faults)


FAULTS = {
    "no filter": (Bot, "reader", lambda *_: OPEN, "is in Place"),
    "strangers in charge": (Draft, "may_drop", lambda *_: True, "gone from its block"),
    "summaries stay": (erasure, "outdate_summaries", lambda *_: set(), "zq"),
    "nothing comes back": (rewriting, "unlink", lambda *_: None, "gone from its block"),
    "no second answer": (withdrawal, "_answer_again", lambda *_: True, "got no answer"),
    "reruns are free": (guards, "_runs_this_hour", lambda *_: 0, "runs of the model"),
}


@pytest.mark.parametrize("fault", FAULTS if MORE else list(FAULTS)[:1])  # it ends a game early
async def test_a_fault_that_is_put_back_is_found(play, monkeypatch, fault):
    *broken, complaint = FAULTS[fault]
    monkeypatch.setattr(*broken)
    assert complaint in "\n".join((await play(2)).faults)
