"""Random people, rooms and tool calls, judged by an oracle that knows only the audience table.

Each piece of text is a mark used once, so whatever is in a prompt can be traced to its origin.
"""

import random
import re
from collections import Counter
from dataclasses import dataclass, field, replace

import pytest
from sqlalchemy import false

from denizen.core.audience import Reader
from denizen.core.store.prepared import Filter
from tests.core.memory import probes
from tests.core.memory.test_forgetting import fold_all
from tests.standins.model import call

MARK = re.compile(r"zq\d+x")
WIDEST_FIRST = ["public", "community", "restricted", "private"]
PLATFORMS, COMMUNITIES, USERS = ["slack", "discord"], ["T1", "T2"], ["ada", "bob", "cy"]


@dataclass(frozen=True)
class Place:
    audience: str
    platform: str
    community: str | None = None
    room: str | None = None


@dataclass
class Text:
    place: Place
    account: str
    """Whose turn it came from."""
    kind: str
    """`said`, `reply`, `other`, or the label of the block that it is a line of."""
    removals: list["Text"] = field(default_factory=list)


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.texts, self.leaks, self.wrong_blocks, self.seen = {}, [], [], Counter()
        self.accounts = [f"{platform}:{user}" for platform in PLATFORMS for user in USERS]
        self.linked = {account: {account} for account in self.accounts}
        self.member_of = {account: set() for account in self.accounts}
        self.rooms = [Place("public", platform, "T1", "square") for platform in PLATFORMS]
        self.rooms += [Place("public", "slack", None, "feed")]
        self.rooms += [
            Place(audience, platform, community, audience)
            for platform in PLATFORMS
            for community in COMMUNITIES
            for audience in ("community", "restricted")
        ]

    def may_read(self, text, here, account):
        there, own = text.place, self.linked[account]
        if there.audience == "public":
            return True
        if here.audience == "private":
            if text.account in own and (
                there.audience == "private" or text.kind in ("said", "human")
            ):
                return True
            joined = {(key.split(":")[0], name) for key in own for name in self.member_of[key]}
            return there.audience == "community" and (there.platform, there.community) in joined
        if there.audience == "community":
            same = (here.platform, here.community) == (there.platform, there.community)
            return same and here.audience != "public"
        return there.audience == "restricted" and here == there

    def due_lines(self, here, account):
        def counts(text):
            theirs = text.kind != "human" or text.account in self.linked[account]
            return theirs and self.may_read(text, here, account)

        return {
            mark
            for mark, text in self.texts.items()
            if text.kind in ("human", "lore", "persona", "created")
            and counts(text)
            and not any(map(counts, text.removals))
        }

    def write(self, place, account, kind):
        mark = f"zq{len(self.texts)}x"
        self.texts[mark] = Text(place, account, kind)
        return mark

    def narrow(self, room):
        for text in self.texts.values():
            there = text.place
            same = (there.platform, there.room) == (room.platform, room.room)
            same &= room.room in ("square", "feed") or there.community == room.community
            if same and WIDEST_FIRST.index(there.audience) < WIDEST_FIRST.index(room.audience):
                text.place = room

    def answer(self, request):
        """Judges the prompt, then plays the model."""
        said = [m for m in MARK.findall(request.said) if self.texts[m].kind in ("said", "reply")]
        here, account = self.texts[said[0]].place, self.texts[said[0]].account
        for mark in set(MARK.findall(request.text)):
            text = self.texts[mark]
            self.seen[request.kind, here.audience, text.place.audience] += 1
            if not self.may_read(text, here, account):
                self.leaks.append((request.kind, text, "was shown in", here, account))
        if request.kind == "fold":
            return f"Facts:\n- {self.write(here, account, 'other')}"
        if request.results:
            return f"Gardens, {self.write(here, account, 'reply')}"
        blocks = probes.blocks_in(request)
        lines = [line for label in blocks.keys() - {"emotion"} for line in blocks[label]]
        shown = set(MARK.findall(" ".join(lines)))
        if request.kind == "reply" and shown != self.due_lines(here, account):
            self.wrong_blocks.append((here, account, shown ^ self.due_lines(here, account)))
        labels = self.random.sample(["human", "lore", "persona"], 2)
        edits = [self.edit(label, blocks[label], here, account) for label in labels]
        return [*edits[0], *edits[1], *self.other_call(here, account), *self.search()]

    def edit(self, label, lines, here, account):
        new, how = self.write(here, account, label), self.random.randrange(4)
        learned = [line for line in lines if MARK.fullmatch(line)]
        if how < 2 or not learned:
            return probes.insert(label, new)
        old = self.random.choice(learned)
        self.texts[old].removals.append(self.texts[new])
        if how == 2:
            return probes.replace(label, old, new)
        return probes.rethink(label, "\n".join([*(line for line in lines if line != old), new]))

    def other_call(self, here, account):
        one, other = (self.write(here, account, "other") for _ in range(2))
        match self.random.randrange(6):
            case 0:
                return probes.create(one, self.write(here, account, "created"), other)
            case 1:
                return probes.rethink("emotion", f"cheerful 0.9: {one}")
        return probes.archive(f"gardens {one}", other)

    def search(self):
        query = " ".join(self.random.choices(list(self.texts), k=8))
        tool = self.random.choice(["conversation_search", "archival_memory_search"])
        return call(tool, query=f"gardens {query}", limit=15, top_k=15)

    async def turn(self, talk):
        index = self.random.randrange(len(self.rooms))
        room, chance = self.rooms[index], self.random.random()
        account = f"{room.platform}:{self.random.choice(USERS)}"
        if chance < 0.3:
            room = Place("private", room.platform)
            if self.random.random() < 0.3:
                self.member_of[account] ^= {self.random.choice(COMMUNITIES)}
        elif chance < 0.45 and room.community:  # a community room closes, or a closed one opens
            audience = "restricted" if room.audience == "community" else "community"
            room = self.rooms[index] = replace(room, audience=audience)
            self.narrow(room)
        if room.audience in ("community", "restricted"):
            self.member_of[account].add(room.community)
        quoted = [mark for mark, text in self.texts.items() if text.kind == "said"][-6:]
        mark = self.write(room, account, "said")
        where = {"member_of": sorted(self.member_of[account]), **vars(room)}
        user = account.split(":")[1]
        assert await talk.say(f"gardens {mark}", user, id=mark, refers_to=quoted, **where)

    async def link_or_part(self, talk):
        user = self.random.choice(USERS)
        one, other = (f"{platform}:{user}" for platform in PLATFORMS)
        if other in self.linked[one]:
            await talk.say("!unlink", user)
            self.linked |= {one: {one}, other: {other}}
            return
        code = re.search(r"!link \w+", await talk.say("!link", user))[0]
        await talk.say(code, user, platform="discord")
        await talk.say(f"!link confirm {one}", user, platform="discord")
        await talk.say(f"!link confirm {other}", user)
        self.linked |= {one: {one, other}, other: {one, other}}


async def play(site, model, seed, turns=40, until="leaks"):
    world = World(seed)
    model.always |= dict.fromkeys(["reply", "sleep", "fold"], world.answer)
    site.configure(model={"context_window": 60_000})
    site.write_bot(blocks=[{"label": "lore"}], created_blocks=99, sleep={"every": 999})
    async with site.open() as moss:
        for turn in range(1, turns + 1):
            await world.turn(moss)
            if getattr(world, until):
                break
            if turn % 10 == 0:
                await world.link_or_part(moss)
            if turn == turns // 2:
                await fold_all(moss)  # every conversation sleeps, too
    return world


@pytest.mark.parametrize("seed", [1])
async def test_no_prompt_holds_what_its_audience_may_not_read_or_lacks_a_line_that_it_may(
    site, model, seed
):
    world = await play(site, model, seed)
    assert world.leaks == []
    assert world.wrong_blocks == []
    assert {kind for kind, _, _ in world.seen} == {"reply", "sleep", "fold"}
    for audience in WIDEST_FIRST:
        assert world.seen["reply", audience, audience] and world.seen["reply", "private", audience]


@pytest.mark.parametrize(
    ("method", "broken", "complaints"),
    [
        ("on_lines", lambda *_: Filter(), "leaks"),
        ("on_entries", property(lambda _: Filter()), "leaks"),
        ("on_lines", lambda *_: Filter(false()), "wrong_blocks"),
    ],
    ids=["every line", "every entry", "no line"],
)
async def test_the_oracle_notices_a_broken_filter(
    site, model, monkeypatch, method, broken, complaints
):
    monkeypatch.setattr(Reader, method, broken)
    assert getattr(await play(site, model, seed=1, until=complaints), complaints)
