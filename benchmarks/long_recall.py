"""Is a fact that was told early in the prompt when it is asked about 2,000 messages later?

    python -m benchmarks.long_recall

One busy channel, through the real inbox, turns and compaction, with the default embedder. The model
is a stand-in that calls no tools and keeps nothing in its summaries: only search can find a fact.
"""

import argparse
import asyncio
import random
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

from ruamel.yaml import YAML

from denizen.core.agent.markup import escape
from denizen.core.base.progress import progress
from tests.site import CHANNEL, Site
from tests.standins.model import ModelServer

WINDOW = 8000
DATA = Path(__file__).with_name("data")
PEOPLE = "ada bruno chidi dana emil farah goran hana ines jonas kiri luis mei noor otto priya"


@dataclass(frozen=True)
class Fact:
    teller: str
    told: str
    asker: str
    question: str


def someone(rng: random.Random) -> str:
    """A few people do most of the talking."""
    names = PEOPLE.split()
    return rng.choices(names, [1 / rank for rank in range(1, len(names) + 1)])[0]


def load_facts(rng: random.Random) -> list[Fact]:
    facts = []
    for line in (DATA / "facts.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            told, question = line.split(" | ")
            teller = asker = someone(rng)
            while "{name}" in question and asker == teller:
                asker = someone(rng)
            facts.append(Fact(teller, told, asker, question.format(name=teller.title())))
    rng.shuffle(facts)
    return facts


def load_chatter() -> dict[str, list]:
    return YAML(typ="safe").load(DATA / "chatter.yaml")


def small_talk(rng: random.Random) -> Iterator[tuple[str, str]]:
    """Who speaks, and what they say; never the same words twice, except for short reactions."""
    parts, said = load_chatter(), set()
    while True:
        topic = rng.choice(parts["topics"])
        for _ in range(rng.randint(2, 8)):
            thing, other = rng.sample(topic["things"], 2)
            text = rng.choice(parts["frames"]).format(
                thing=thing,
                other=other,
                remark=rng.choice(topic["remarks"]),
                name=someone(rng).title(),
                **{k: rng.choice(parts[k]) for k in ("opener", "verdict", "aside", "reaction")},
                when=rng.choice(parts["when"]),
            )
            if text not in said or text in parts["reaction"]:
                said.add(text)
                yield someone(rng), text


async def play(site: Site, options: argparse.Namespace) -> list[Fact]:
    """Returns the facts that were not in the prompt."""
    rng, replies = random.Random(options.seed), load_chatter()["reply"]
    facts, chatter, missed = load_facts(rng), small_talk(rng), []
    site.model.always["reply"] = lambda request: replies[len(request.said) % len(replies)]
    times = (datetime(2026, 1, 5, tzinfo=UTC) + timedelta(minutes=7 * n) for n in count())
    async with site.open() as moss:

        async def say(user: str, text: str, addressed: bool = True) -> None:
            await moss.send(text, user, time=next(times), addressed=addressed, **CHANNEL)
            if addressed:
                await moss.runtime.worker.settle(background=True)

        with progress("Talking", 2 * len(facts) + options.messages) as advance:
            for fact in facts:
                await say(fact.teller, fact.told)
                for user, text in islice(chatter, rng.randint(0, 3)):
                    await say(user, text, addressed=False)
                advance(1)
            for number, (user, text) in enumerate(islice(chatter, options.messages), start=1):
                await say(user, text, addressed=number % options.reply_every == 0)
                advance(1)
            await moss.runtime.update_index()
            # An earlier answer may not help a later one: the stand-in never repeats a fact.
            for fact in rng.sample(facts, len(facts)):
                await say(fact.asker, fact.question)
                if escape(fact.question) not in site.model.last.said:
                    raise SystemExit(f"no turn answered: {fact.question}")
                if escape(fact.told) not in site.model.last.text:
                    missed.append(fact)
                advance(1)
    print(f"facts in the prompt: {len(facts) - len(missed)} of {len(facts)}")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=2000, help="people's messages in between")
    parser.add_argument("--reply-every", type=int, default=50, help="1 in N is said to the bot")
    parser.add_argument("--recall", type=int, help="in place of the default setting")
    parser.add_argument("--seed", type=int, default=1, help="decides who says what, and when")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        model.window = WINDOW
        site = Site(Path(folder), model)
        site.configure(model={"context_window": WINDOW}, embedder={})
        site.write_bot(**({} if options.recall is None else {"recall": options.recall}))
        missed = asyncio.run(play(site, options))
        print(
            f"prompts over the window: {model.too_long} of {len(model.requests) + model.too_long}"
        )
        print(f"largest prompt: {max(request.tokens for request in model.requests)} of {WINDOW}")
        print(f"summaries written: {len(model.of('fold'))}")
    for fact in missed:
        print(f"missed: {fact.question} ({fact.told})")


if __name__ == "__main__":
    main()
