"""A sound adapter passes every check, and each way of breaking it is caught."""

import asyncio
import re
import subprocess
import sys
import uuid
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from denizen import (
    Adapter,
    Destination,
    Gone,
    Message,
    OperatorError,
    Place,
    Platform,
    Receipt,
    Refused,
    TryLater,
    testing,
)
from denizen.core.platform.conformance import checks

LONGEST = 100


class Wall(testing.Stage):
    """A platform in memory, whose limit counts bytes."""

    name, destination, patience = "wall", Destination(room="wall:hall"), 1

    def __init__(self, kind):
        class Settings(Platform):
            password: str

            def adapter(settings, host):
                return kind(self, settings.password, host)

            def fits(settings, markdown):
                return kind.length(markdown) <= LONGEST

            def mention(settings, user):
                return f"<{user}>"

            def postable(settings, files):
                return files

        self.platform, self.wrong_platform = Settings(password="right"), Settings(password="")
        self.rows, self.keys, self.gone, self.lossy = [], {}, set(), False
        self.uploads = {}

    async def say(self, person, text):
        said = {"id": str(len(self.rows)), "user": person, "text": text, "time": datetime.now(UTC)}
        self.rows.append(said)
        return said["id"]

    async def posts(self):
        ours = [row for row in self.rows if row["user"] == "bot" and row["id"] not in self.gone]
        return {row["id"]: row["text"] for row in ours}

    async def files(self):
        return [data for post in await self.posts() for data in self.uploads.get(post, ())]

    async def notified(self):
        return re.findall(r"<(\w+)>", " ".join((await self.posts()).values()))

    async def lose_next_answer(self):
        self.lossy = True

    async def post(self, key, text):
        if len(text.encode()) > LONGEST:
            raise Refused("too long")
        if key not in self.keys:
            self.keys[key] = await self.say("bot", text)
        if self.lossy:
            self.lossy = False
            raise TryLater("no answer")
        return self.keys[key]


class Sound(Adapter):
    def __init__(self, wall, password, host):
        self.wall, self.password, self.host = wall, password, host

    @staticmethod
    def length(text):
        return len(text.encode())

    async def connect(self):
        if not self.password:
            raise OperatorError("wrong password")
        self.session = "bot"
        return self.session

    async def listen(self):
        self.listened = True
        while True:
            for row in self.wall.rows[await self.host.load("cursor") or 0 :]:
                await self.take(row)
            await asyncio.sleep(0.01)

    async def take(self, row):
        await self.store(row)
        await self.host.save("cursor", int(row["id"]) + 1)

    async def store(self, row):
        if row["user"] != "bot" and row["time"] >= self.host.catch_up_from:
            await self.host.receive(Message(platform="wall", **row))

    async def send(self, post):
        text = f"<{post.mention}> " * bool(post.mention) + post.text.replace("<", "(")
        posted = await self.wall.post(post.key, text)
        self.wall.uploads[posted] = [file.data for file in post.files]
        return Receipt(posted)

    async def delete(self, receipt):
        self.wall.gone.add(receipt.id)

    async def locate(self, to):
        return Place({}, "public")

    async def close(self):
        pass


class ListensOnConnecting(Sound):
    async def connect(self):
        self.task = asyncio.create_task(self.listen())
        return "bot"

    async def close(self):
        self.task.cancel()


class HidesAWrongLogin(Sound):
    async def connect(self):
        raise TryLater("401")


class ClosesWhatItNeverOpened(Sound):
    async def close(self):
        del self.session


class LeavesAHeartbeat(Sound):
    async def listen(self):
        self.heartbeat = asyncio.create_task(asyncio.Event().wait())
        await super().listen()


class StopsListening(Sound):
    async def listen(self):
        pass


class MakesUpIds(Sound):
    async def store(self, row):
        await super().store(row | {"id": uuid.uuid4().hex})


class RenamesRepeats(Sound):
    async def store(self, row):
        again = await self.host.knows(row["id"])
        await super().store(row | {"id": f"{row['id']} again"} if again else row)


class MixesPeopleUp(Sound):
    async def store(self, row):
        await super().store(row | {"user": "someone"})


class AcknowledgesFirst(Sound):
    async def take(self, row):
        await self.host.save("cursor", int(row["id"]) + 1)
        await self.store(row)


class SwallowsTheHostsError(Sound):
    async def store(self, row):
        with suppress(OperatorError):
            await super().store(row)


class SkipsWhatItMissed(Sound):
    async def store(self, row):
        if "missed" not in row["text"]:
            await super().store(row)


class CatchesUpBackwards(Sound):
    async def listen(self):
        for row in self.wall.rows[::-1]:
            await self.store(row)
        await super().listen()


class AnswersThePast(Sound):
    async def store(self, row):
        await super().store(row | {"time": datetime.now(UTC)})


class AnswersItself(Sound):
    async def store(self, row):
        await super().store(row | {"user": row["user"].upper()})


class KeepsKeysInMemory(Sound):
    async def connect(self):
        self.run = uuid.uuid4().hex
        return await super().connect()

    async def send(self, post):
        return await super().send(replace(post, key=self.run + post.key))


class GivesItsOwnReceipt(Sound):
    async def send(self, post):
        await super().send(post)
        return Receipt(post.key)


class KnowsAPostByItsText(Sound):
    async def send(self, post):
        return await super().send(replace(post, key=post.text))


class CountsCharacters(Sound):
    length = staticmethod(len)


class CutsPosts(Sound):
    async def send(self, post):
        return await super().send(replace(post, text=post.text[:50]))


class NeverDeletes(Sound):
    async def delete(self, receipt):
        pass


class DeletesOnlyOnce(Sound):
    async def delete(self, receipt):
        if receipt.id in self.wall.gone:
            raise Gone("404")
        await super().delete(receipt)


class LocatesFromWhatItHeard(Sound):
    async def locate(self, to):
        return self.listened and await super().locate(to)


class UploadsAtEachAttempt(Sound):
    async def send(self, post):
        posted = await self.wall.post(post.key, post.text)
        self.wall.uploads.setdefault(posted, []).extend(file.data for file in post.files)
        return Receipt(posted)


class LetsTheTextPing(Sound):
    async def send(self, post):
        return Receipt(await self.wall.post(post.key, f"<{post.mention}> {post.text}"))


BROKEN = [
    (UploadsAtEachAttempt, checks.a_file_is_posted_once, "must land once"),
    (NeverDeletes, checks.a_file_is_posted_once, "with its files"),
    (LetsTheTextPing, checks.only_its_person_is_notified, "nobody else"),
    (ListensOnConnecting, checks.connecting_receives_nothing, "before listen"),
    (HidesAWrongLogin, checks.a_wrong_login_is_the_operators_error, "must raise OperatorError"),
    (ClosesWhatItNeverOpened, checks.a_wrong_login_is_the_operators_error, "close must work"),
    (LeavesAHeartbeat, checks.closing_leaves_no_task, "outlived close"),
    (StopsListening, checks.it_catches_up_in_order, "until it is cancelled"),
    (MakesUpIds, checks.ids_are_stable, "must be the platform's"),
    (RenamesRepeats, checks.ids_are_stable, "the id that it had"),
    (MixesPeopleUp, checks.ids_are_stable, "one user id"),
    (AcknowledgesFirst, checks.a_message_is_stored_before_it_is_acknowledged, "never came again"),
    (SwallowsTheHostsError, checks.a_message_is_stored_before_it_is_acknowledged, "never came"),
    (SkipsWhatItMissed, checks.it_catches_up_in_order, "after a restart"),
    (CatchesUpBackwards, checks.it_catches_up_in_order, "in order"),
    (AnswersThePast, checks.the_distant_past_gets_no_reply, "before catch_up_from"),
    (AnswersItself, checks.it_does_not_answer_itself, "own post"),
    (KeepsKeysInMemory, checks.one_key_gives_one_post, "landed 2 times"),
    (GivesItsOwnReceipt, checks.one_key_gives_one_post, "the receipt must name"),
    (KnowsAPostByItsText, checks.each_key_gives_a_post, "must both land"),
    (CountsCharacters, checks.what_fits_is_taken_whole, "were refused"),
    (CutsPosts, checks.what_fits_is_taken_whole, "were cut"),
    (NeverDeletes, checks.deleting_twice_is_fine, "still there"),
    (DeletesOnlyOnce, checks.deleting_twice_is_fine, "no error"),
    (LocatesFromWhatItHeard, checks.a_turn_needs_no_listener, "without listen"),
]


@pytest.mark.parametrize("check", testing.CHECKS)
async def test_a_sound_adapter_passes(check):
    await check(Wall(Sound))


@pytest.mark.parametrize(("kind", "check", "complaint"), BROKEN)
async def test_a_broken_adapter_is_told_what_is_wrong(kind, check, complaint):
    with pytest.raises(AssertionError, match=complaint):
        await check(Wall(kind))


def test_every_check_has_been_seen_to_fail():
    assert {check for _, check, _ in BROKEN} == set(testing.CHECKS)


def test_the_kit_needs_no_test_runner_store_or_model():
    code = "import sys, denizen.testing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pytest", "sqlalchemy", "litellm"} & set(loaded)
