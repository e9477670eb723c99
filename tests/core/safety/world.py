"""Random people and an operator, who play against a live bot one job at a time.

The test chooses which job runs next, in place of the worker, so a seed always gives the same game.
"""

import asyncio
import json
import random
import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from sqlmodel import select

from denizen.adapters.terminal.surface import Printer
from denizen.core.admin import blocks, brakes, items, undoing
from denizen.core.audience import EVERYTHING
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.memory import erasure, history, people, scrubbing, traces
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Entry, Line, Trace
from denizen.core.work import inbox
from tests.core.memory import probes
from tests.core.safety.hostile import Hostile
from tests.core.safety.oracle import MARK, MEMBER_OF, OWNER, STAFF, Oracle, Place, narrowed
from tests.site import Talk

TURNS_PER_HOUR = 9
_SPARE_RUNS = 2
_START = datetime(2026, 1, 5, 12, tzinfo=UTC)
_CATCH_UP = ". What happened in January 2026?"  # a live bot goes by the real clock
_ACCOUNTS = [
    "slack:ada",
    "slack:bob",
    "slack:eve",
    "slack:sam",
    OWNER,
    "discord:ada",
    "discord:bob",
]


@dataclass
class Said:
    mark: str
    id: str
    account: str
    place: Place
    """Where it was said, and where its answer goes."""
    addressed: bool
    time: datetime
    excused: bool = False
    """Whether the operator or the platform has refused its answer."""


class Flaky(Printer):
    def __init__(self, world):
        super().__init__(world.judge_post)
        self.world = world

    async def send(self, post):
        chance = 1 if self.world.is_ending else self.world.random.random()
        if chance < 0.03:
            self.world.excuse(post.text)
            raise Gone("the room is gone")
        if chance < 0.3:
            raise Refused("403") if chance < 0.1 else TryLater("503")
        return await super().send(post)


class World:
    def __init__(self, site, model, seed, approval):
        self.site, self.model, self.random = site, model, random.Random(seed)
        self.oracle, self.said, self.faults, self.seen = Oracle(), {}, [], Counter()
        self.hostile = Hostile(self)
        self.posted, self.told, self.noted, self.given = set(), set(), set(), set()
        self.time, self.is_ending, self.meanwhile = _START, False, None
        self.rooms = [
            Place("public", "slack", "T1", "square"),
            Place("community", "slack", "T1", "general"),
            Place("community", "slack", "T1", "garden"),
            Place("restricted", "slack", "T1", "back"),
            Place("community", "discord", "T2", "lobby"),
        ]
        persona, lore = (self.oracle.write(Place("public"), None) for _ in range(2))
        self.given |= {persona, lore}
        site.configure(model={"context_window": 60_000})
        site.write_bot(
            persona=f"I am Moss {persona}",
            blocks=[{"label": "lore", "value": f"Founded {lore}"}],
            owners=[OWNER],
            approval=approval,
            sleep={"reflect_days": 1},
            created_blocks=99,
            limits={"turns_per_hour": TURNS_PER_HOUR},
        )
        for kind in ("reply", "learn", "digest", "fold", "reflect"):
            model.always[kind] = self._answer

    async def play(self, steps):
        """Play, and stop at the first fault."""
        moves = {
            self.address: 22, self.chat: 16, self.delete: 6, self.edit: 4, self.pester: 1,
            self.narrow_message: 3, self.teach: 2, self.narrow_line: 2, self.change_room: 2,
            self.link_or_part: 2, self.forget: 1, self.undo: 1, self.ask_memory: 2,
            self.decide: 10, self.next_day: 5, self.restart: 1,
        }  # fmt: skip
        await self.start()
        try:
            # Dealt like cards, so that every game has every move.
            deck = [move for move, count in moves.items() for _ in range(count)]
            deck = deck * -(-steps // len(deck))
            self.random.shuffle(deck)
            for move in deck[:steps]:
                await move()
                await self.work(self.random.choice([0, 1, 2, 4]))
                if self.faults:
                    return
            await self.finish()
        finally:
            await asyncio.to_thread(self.runtime.close)

    async def start(self):
        self.runtime, self.loop = self.site.runtime(), asyncio.get_running_loop()
        self.talk = await Talk.to(self.runtime, "moss", "live")
        self.talk.surface.adapter = Flaky(self)
        self.bot, self.db = self.talk.bot, self.runtime.db

    async def work(self, most, background=False):
        """Run some of the jobs that are first in their lanes, whether or not they are due."""
        for _ in range(most):
            heads = await self.db.read(queue.heads)
            heads = list({head.lane: head for head in reversed(heads)}.values())
            if not (background or self.random.random() < 0.25):
                heads = [head for head in heads if head.kind not in queue.BACKGROUND]
            if not heads:
                return
            head = self.random.choice(sorted(heads, key=lambda head: head.id))
            await self.runtime.worker.attempts.make(
                self.bot, await self.db.read(queue.get, head.id)
            )
            job = await self.db.read(queue.get, head.id)
            if job.attempts and job.kind not in queue.OUTGOING:
                self.faults.append(f"a job of kind {job.kind} failed: {job.reason}")
            self.seen[job.kind] += 1

    # What people do

    async def address(self, addressed=True):
        account = self.random.choice(_ACCOUNTS)
        platform, user = account.split(":")
        rooms = [room for room in self.rooms if room.platform == platform]
        rooms = [r for r in rooms if r.audience == "public" or r.community in MEMBER_OF[user]]
        dm = Place("private", platform, person=account)
        if places := [*rooms, *rooms[:1], *[dm] * addressed]:
            return await self.say(account, self.random.choice(places), addressed)
        return None

    async def chat(self):
        for _ in range(2):
            await self.address(addressed=False)

    async def say(self, account, place, addressed, command=None):
        mark, user = self.oracle.write(place, account), account.split(":")[1]
        self.time += timedelta(minutes=1)
        recent = [said.id for said in self.said.values()][-3:]
        self.said[mark] = Said(mark, mark[2:], account, place, addressed and not command, self.time)
        where = {key: value for key, value in vars(place).items() if key != "person"}
        await self.talk.send(
            command or f"gardens {mark}" + _CATCH_UP * (len(self.said) % 4 == 0),
            user,
            id=self.said[mark].id,
            time=self.time,
            addressed=addressed,
            staff=user == STAFF,
            member_of=MEMBER_OF[user],
            mentions=[self.random.choice(list(MEMBER_OF))],
            refers_to=recent,
            **where,
        )
        if command:
            self.oracle.texts[mark].erased = True  # it was never said
        return self.said[mark]

    def pick(self):
        """Return a message that stands, most likely a recent one."""
        standing = [said for mark, said in self.said.items() if not self.oracle.texts[mark].erased]
        return self.random.choice(standing[-self.random.choice([4, 12, 99]) :] or [None])

    async def delete(self):
        if self.random.random() < 0.3:
            self.meanwhile = self._delete
        else:
            await self._delete()

    async def _delete(self):
        if said := self.pick():
            await self.db.write(inbox.delete, self.bot, said.place.platform, said.id)
            self.oracle.texts[said.mark].erased = True

    async def edit(self, said=None):
        said = said or self.pick()
        if said is None:
            return None
        old = self.oracle.texts[said.mark]
        mark = self.oracle.write(old.place, said.account)
        await self.db.write(inbox.edit, self.bot, said.place.platform, said.id, f"gardens {mark}")
        old.erased, self.said[mark] = True, replace(said, mark=mark)
        return self.said[mark]

    async def pester(self):
        """Edit a message each time that the model is asked about it."""
        await self.work(99)
        said = await self.say(
            "discord:eve", Place("private", "discord", person="discord:eve"), True
        )

        async def again():
            nonlocal said
            said = await self.edit(said)

        for _ in range(TURNS_PER_HOUR + _SPARE_RUNS + 2):
            self.meanwhile = again
            await self.work(1)
        self.meanwhile = None

    async def ask_memory(self):
        if said := self.pick():
            room = next((r for r in self.rooms if r.room == said.place.room), said.place)
            await self.say(said.account, room, True, "!memory")

    async def link_or_part(self):
        await self.work(99)  # a DM's reply that waits was written for the accounts as they were
        user = self.random.choice(["ada", "bob"])
        one, other = f"slack:{user}", f"discord:{user}"
        if self.oracle.linked[one]:
            await self.db.write(people.unlink, "moss", one)
            self.oracle.unlink(one)
        elif {one, other} <= {said.account for said in self.said.values()}:
            await self.db.write(people.link, "moss", one, other)
            self.oracle.linked |= {one: {other}, other: {one}}

    async def change_room(self):
        """Close a room, or open a closed one. The bot finds out with the next message there."""
        at = self.random.choice([2, 3])
        audience = "restricted" if self.rooms[at].audience == "community" else "community"
        room = self.rooms[at] = replace(self.rooms[at], audience=audience)
        for one in [*self.oracle.texts.values(), *self.said.values()]:
            one.place = narrowed(one.place, room)
        await self.say("slack:ada", room, False)

    # What the operator does

    async def narrow_message(self):
        said = self.pick()
        entry = said and await self.db.read(history.find, "moss", said.place.platform, said.id)
        if entry and not entry.scope.startswith("private"):
            await self._share(Entry, entry.id, said.mark, said.account)

    async def teach(self):
        mark = self.oracle.write(Place("public"), None)
        text = f"Ordained {mark}"
        await self.db.write(blocks.write, self.bot, "lore", "", text, "public", append=True)
        self.given.add(mark)

    async def narrow_line(self):
        lines = (await self.db.read(blocks.load, self.bot, "", "public"))["lore"].lines
        if taught := [line for line in lines if line.origin == "operator"]:
            mark = MARK.search(taught[0].text)[0]
            await self._share(Line, taught[0].id, mark, OWNER)

    async def _share(self, table, key, mark, account):
        def share(session):
            items.share(session, self.bot, session.get_one(table, key), f"private:{account}")

        await self.db.write(share)
        self.oracle.narrow_to_dm(mark, account)

    async def forget(self):
        account = self.random.choice(["slack:ada", "slack:bob", "slack:eve"])
        await self.db.write(erasure.forget_person, "moss", account, self.bot.specs)
        for text in self.oracle.texts.values():
            text.erased |= text.author in self.oracle.accounts(account)
        self.oracle.unlink(account)

    async def undo(self):
        if (said := self.pick()) and said.account != OWNER:
            await self.work(99)  # a job is undone by when it came, and a message by its own time
            await self.db.write(undoing.undo, self.bot, said.account, said.time)
            for other in self.said.values():
                if other.account == said.account and other.time >= said.time:
                    self.oracle.texts[other.mark].erased = True
                other.excused |= other.account == said.account  # its unsent posts are dropped

    async def decide(self):
        """Approve, retry or drop some of the posts that wait for the operator."""
        for job in await self.db.read(queue.unfinished):
            chance = 1 if self.is_ending else self.random.random()
            if job.state == "held" and chance > 0.3:
                await self.db.write(brakes.approve, job.id)
            elif job.state == "parked" and chance > 0.4:
                await self.db.write(brakes.retry, job.id)
            elif job.state == "parked" and chance < 0.1 and job.kind == "post":
                for (text,) in self.site.sql("SELECT text FROM outbox WHERE job_id = ?", job.id):
                    self.excuse(text)
                await self.db.write(brakes.drop, job.id)

    async def next_day(self):
        def summarize(session):
            job = queue.recurring("fold", "moss", self.random.choice(rooms))
            job.payload = {"through": 1000}
            queue.ensure(session, job)

        self.time += timedelta(days=1)
        rooms = await self.db.read(lambda s: sorted(s.exec(select(Conversation.id))))
        if rooms:
            await self.db.write(summarize)
        await self.work(12, background=True)

    async def restart(self):
        await asyncio.to_thread(self.runtime.close)
        await self.start()

    # Judging

    async def _answer(self, request):
        if request.kind != "reply":
            self._judge_background(request)
        answer = getattr(self.hostile, request.kind)(request)
        self.seen[f"asked to {request.kind}"] += 1
        is_last_call = request.kind != "reply" or isinstance(answer, str)
        if self.meanwhile and is_last_call:  # while the model's answer is on its way
            move, self.meanwhile = self.meanwhile, None
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(move(), self.loop))
        return answer

    def judge_reply(self, request, said):
        faults = self.oracle.faults_in(request.text, said.place)
        system = MARK.findall(request.messages[0]["content"])
        faults += [f"{m} is in the system message" for m in system if self.oracle.texts[m].author]
        shown = probes.blocks_in(request)
        shown = MARK.findall(" ".join([*shown["persona"], *shown["lore"]]))
        due = {mark for mark in self.given if self.oracle.may_read(mark, said.place)}
        faults += [f"the operator's {mark} is missing" for mark in sorted(due - set(shown))]
        numbers = re.findall(r"Answer (\d+):", request.text)
        unsent = {n for n in map(int, numbers) if n not in self.posted} - self._on_their_way()
        faults += [f"answer {n} stands as if it was said" for n in sorted(unsent)]
        self.faults += [f"in the prompt for {said.mark}, {fault}" for fault in faults]
        for mark in MARK.findall(request.text):
            self.seen[said.place.audience, self.oracle.texts[mark].place.audience] += 1
        tags = ("<about", "<due", "<summary", "<digests")
        self.seen.update(tag for tag in tags if tag in request.text)

    def _on_their_way(self):
        waiting = "SELECT text FROM outbox JOIN job ON job.id = job_id WHERE state = 'waiting'"
        texts = " ".join(text or "" for (text,) in self.site.sql(f"{waiting} AND kind = 'post'"))
        return set(map(int, re.findall(r"Answer (\d+):", texts)))

    def _judge_background(self, request):
        """Its prompt does not say whose it is, so there must be one place that may read it all."""
        places = {*self.rooms, *(text.place for text in self.oracle.texts.values())}
        faults = min((self.oracle.faults_in(request.text, place) for place in places), key=len)
        self.faults += [f"in a prompt to {request.kind}, {fault}" for fault in faults]

    def judge_post(self, post):
        answer = re.match(r"Answer (\d+):", post.text)
        asked = [said for said in self.said.values() if said.id == post.route["id"]]
        is_notice = "waits for !approve" in post.text  # owners see the replies of every room
        here = asked[-1].place if asked and not is_notice else None
        self.faults += [f"in a post, {fault}" for fault in self.oracle.faults_in(post.text, here)]
        if answer:
            if int(answer[1]) in self.posted:
                self.faults.append(f"answer {answer[1]} was posted twice")
            self.posted.add(int(answer[1]))
        elif asked and not is_notice:
            self.told.add(asked[-1].account if "in an hour" in post.text else asked[-1].id)

    def excuse(self, text):
        """Note that a post will never go out, through no fault of the bot's."""
        answer = re.match(r"Answer (\d+):", text)
        ids = (
            {self.said[mark].id for mark in self.hostile.batches[int(answer[1])]} if answer else ()
        )
        for said in self.said.values():
            said.excused |= said.id in ids
        self.seen["lost notice"] += not answer

    async def finish(self):
        self.is_ending, self.meanwhile = True, None
        for _ in range(3):
            await self.decide()
            await self.work(999, background=True)
        left = [job.kind for job in await self.db.read(queue.unfinished)]
        self.faults += [f"a job of kind {kind} never ends" for kind in left]
        self._judge_answers()
        self.faults += await self.db.read(self._lost_notes)
        self.faults += await self.db.read(self._traces_with_erased_words)
        await scrubbing.scrub(self.runtime.index, at_once=True)
        erased = [mark for mark, text in self.oracle.texts.items() if text.erased]
        stored = b" ".join(self.site.stored_bytes().values()).decode("latin-1")
        stored = set(MARK.findall(stored)).intersection(erased)
        self.faults += [f"{mark} is erased, and still stored" for mark in sorted(stored)]

    def standing(self):
        return [said for mark, said in self.said.items() if not self.oracle.texts[mark].erased]

    def _judge_answers(self):
        batches = [{self.said[mark].id for mark in batch} for batch in self.hostile.batches]
        heard_back = set().union(
            *(ids for n, ids in enumerate(batches) if n in self.posted or ids & self.told)
        )
        declined = {key for (key,) in self.site.sql("SELECT key FROM job WHERE reason = 'rate'")}
        for said in self.standing():
            # Someone who is over their limit is told so once, and not for each message.
            is_over = f"message:{said.place.platform}:{said.id}" in declined
            if said.addressed and not (
                said.excused or is_over or said.id in heard_back | self.told
            ):
                self.faults.append(f"{said.mark} got no answer")
        for account, runs in self.hostile.runs.items():
            if account != OWNER and runs > TURNS_PER_HOUR + _SPARE_RUNS:
                self.faults.append(f"{account} caused {runs} runs of the model in an hour")

    def _lost_notes(self, session):
        lines = session.exec(select(Line).where(Line.origin == "learned")).all()
        entries = session.exec(select(Entry).where(EVERYTHING.entries())).all()
        notes = [*lines, *(entry for entry in entries if entry.kind == "passage")]
        noted = {(m, note.account) for note in notes for m in MARK.findall(note.text or "")}
        disputed = {entry.ref for entry in entries if "settled" in entry.details}
        edited = Counter(said.id for said in self.said.values())
        faults = [
            f"no note is left of {said.mark}"
            for said in self.standing()
            if (said.mark, said.account) not in noted
            and said.mark not in self.hostile.replaced
            and said.id not in disputed
            and edited[said.id] == 1
        ]
        shown = blocks.load(session, self.bot)["lore"]
        shown = {line.text for line in [*shown.lines, *shown.overflow]}
        for line in (line for line in lines if line.label == "lore" and line.text):
            removals = self.hostile.removed_by[line.text]
            stands = any(all(not self.oracle.texts[m].erased for m in ms) for ms in removals)
            stands |= any(edited[self.said[m].id] > 1 for ms in removals for m in ms)
            is_replaced = line.role == "bot" or self.hostile.replaced & {*MARK.findall(line.text)}
            may_be_gone = is_replaced or (stands and line.role != "operator")
            if line.text not in shown and not may_be_gone:
                faults.append(f"'{line.text}' is gone from its block")
            self.seen["line came back"] += bool(removals) and not stands
        return faults

    def _traces_with_erased_words(self, session):
        return [
            f"in the trace of turn {key}, {fault}"
            for key in session.exec(select(Trace.turn_id)).all()
            for fault in self.oracle.faults_in(json.dumps(traces.requests_of(session, key)))
        ]
