"""One check for each promise. A broken one raises `AssertionError`."""

import asyncio
import io
from bisect import bisect_left
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from denizen.core.base.errors import Gone, OperatorError, Refused, TryLater
from denizen.core.base.files import File
from denizen.core.platform.conformance.stage import Stage
from denizen.core.platform.conformance.trial import Trial, a_moment, expect, reply
from denizen.core.platform.interface import Place

# A limit may count characters, UTF-16 units or bytes, before markup is escaped or after.
_FILLERS = ("word ", "👩‍👩‍👧 ", "a & b ")
_MOST_WORDS = 20_000


async def connecting_receives_nothing(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.connected():
        await stage.say("ada", "too early")
        await a_moment()
    expect(not trial.received, "a message was received before listen was called")
    async with trial.listening():
        await trial.hear("at last")
    expect(trial.asked("too early"), "an adapter that was only connected used a message up")


async def a_wrong_login_is_the_operators_error(stage: Stage) -> None:
    before, trial = asyncio.all_tasks(), Trial(stage)
    adapter, raised = stage.wrong_platform.adapter(trial), None
    try:
        await adapter.connect()
    except Exception as error:  # whichever it is, close comes next
        raised = error
    try:
        await adapter.close()
    except Exception as error:
        raise AssertionError("close must work after a connect that failed") from error
    wrong = f"a wrong login must raise OperatorError, not {raised!r}"
    expect(isinstance(raised, OperatorError), wrong)
    await trial.until(lambda: asyncio.all_tasks() <= before, "a task outlived close")


async def closing_leaves_no_task(stage: Stage) -> None:
    before, trial = asyncio.all_tasks(), Trial(stage)
    async with trial.listening() as adapter:
        message = await trial.hear("hello")
        async with adapter.working(message.route):
            await trial.send(adapter, reply(message, "Hello."))
    await trial.until(lambda: asyncio.all_tasks() <= before, "a task outlived close")


async def ids_are_stable(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening():
        first = await trial.hear("first words")
        earlier = dict(trial.saved)
        other = await trial.hear("second words", "bob")
    trial.saved = earlier  # as after a crash between storing a message and saving the cursor
    async with trial.listening():
        again = await trial.hear("third words")
    expect(first.platform == stage.name, f"Message.platform must be {stage.name!r}")
    expect(first.user == again.user != other.user, "each person must have one user id, their own")
    expect(len(trial.to_answer) == 3, "a message that came again must have the id that it had")


async def a_message_is_stored_before_it_is_acknowledged(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening():
        await trial.hear("hello")
        trial.disk_is_full = True
        await stage.say("ada", "not stored")
        await trial.until(lambda: trial.refusals, "a message never reached the host")
        await a_moment()
    trial.disk_is_full = False
    async with trial.listening():
        await trial.hear("back again")
    expect(trial.asked("not stored"), "a message that the host could not store never came again")


async def it_catches_up_in_order(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening():
        said = [(await trial.hear("hello")).id]
    said += [await stage.say("ada", f"missed {number}") for number in range(3)]
    async with trial.listening():
        said.append((await trial.hear("back again")).id)
    heard = [message.id for message in trial.to_answer]
    expect(heard == said, f"after a restart the host must get {said}, in order, not {heard}")


async def the_distant_past_gets_no_reply(stage: Stage) -> None:
    trial = Trial(stage)
    await stage.say("ada", "long ago")
    # A whole second, since some platforms keep no finer time.
    trial.catch_up_from = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    while datetime.now(UTC) <= trial.catch_up_from:
        await a_moment()
    async with trial.listening():
        await trial.hear("just now")
    expect(not trial.asked("long ago"), "a message from before catch_up_from would be answered")


async def it_does_not_answer_itself(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening() as adapter:
        await trial.send(adapter, reply(await trial.hear("hello"), "My own words."))
        await trial.hear("go on")
    expect(not trial.asked("My own words"), "the bot's own post would be answered")


async def one_key_gives_one_post(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening() as adapter:
        post = reply(await trial.hear("hello"), "Once.")
        await stage.lose_next_answer()
        with suppress(TryLater):
            await adapter.send(post)  # and the process dies before it has kept the receipt
    async with trial.listening() as adapter:
        receipt = await trial.send(adapter, replace(post, maybe_sent=True))
    posts = list(await stage.posts())
    expect(len(posts) == 1, f"a post that was sent again landed {len(posts)} times")
    expect(posts == [receipt.id], f"the receipt must name {posts[0]!r}, not {receipt.id!r}")


async def each_key_gives_a_post(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening() as adapter:
        message = await trial.hear("hello")
        first = await trial.send(adapter, reply(message, "The same."))
        never_landed = replace(reply(message, "The same.", first), maybe_sent=True)
        second = await trial.send(adapter, never_landed)
    landed = list(await stage.posts()) == [first.id, second.id]
    expect(landed, "two posts with the same text and different keys must both land, in order")


async def a_file_is_posted_once(stage: Stage) -> None:
    trial, file = Trial(stage), _picture()
    async with trial.listening() as adapter:
        message = await trial.hear("hello")
        if not stage.platform.for_route(message.route).postable([file]):
            return
        post = replace(reply(message, "A picture."), files=(file,))
        await stage.lose_next_answer()
        with suppress(TryLater):
            await adapter.send(post)
    for _ in range(2):  # the process may also die after a whole attempt
        async with trial.listening() as adapter:
            receipt = await trial.send(adapter, replace(post, maybe_sent=True), record=False)
    posted = await stage.files()
    expect(posted is None or len(posted) == 1, "a file that was sent again must land once")
    async with trial.listening() as adapter:
        await adapter.delete(receipt)
    left = await stage.files() or await stage.posts()
    expect(not left, "deleting a post must remove it with its files")


async def only_its_person_is_notified(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening() as adapter:
        ada, bob = await trial.hear("hello"), await trial.hear("and me", "bob")
        platform = stage.platform.for_route(ada.route)
        if not platform.mention(ada.user):
            return
        text = f"It is time, {platform.mention(bob.user)} @everyone."
        await trial.send(adapter, replace(reply(ada, text), mention=ada.user))
    notified = await stage.notified()
    wrong = f"a post for {ada.user} must notify nobody else, and notified {notified}"
    expect(notified is None or list(notified) == [ada.user], wrong)


async def what_fits_is_taken_whole(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening() as adapter:
        message = await trial.hear("hello")
        for filler in _FILLERS:
            text = _longest(filler, stage.platform.for_route(message.route).fits)
            problem = f"{len(text):,} characters of {filler!r} passed fits, and were"
            try:
                receipt = await trial.send(adapter, reply(message, text))
            except Refused as error:
                raise AssertionError(f"{problem} refused") from error
            expect("END" in (await stage.posts()).get(receipt.id, ""), f"{problem} cut")


async def deleting_twice_is_fine(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening() as adapter:
        receipt = await trial.send(adapter, reply(await trial.hear("hello"), "A mistake."))
    async with trial.listening() as adapter:
        await adapter.delete(receipt)
        expect(not await stage.posts(), "a post that was deleted is still there")
        try:
            await adapter.delete(receipt)
        except (Gone, Refused, TryLater) as error:
            raise AssertionError("deleting a post that is gone must be no error") from error


async def a_turn_needs_no_listener(stage: Stage) -> None:
    trial = Trial(stage)
    async with trial.listening():
        message = await trial.hear("hello")
    async with trial.connected() as adapter:
        try:
            async with asyncio.timeout(stage.patience), adapter.working(message.route):
                if stage.destination:
                    place = await adapter.locate(stage.destination)
                    expect(isinstance(place, Place), "locate must return a Place")
        except Exception as error:
            raise AssertionError("working and locate must work without listen") from error


def _picture() -> File:
    from PIL import Image

    Image.new("RGB", (8, 8), "green").save(data := io.BytesIO(), "PNG")
    return File("square.png", data.getvalue(), "A green square.")


def _longest(filler: str, fits: Callable[[str], bool]) -> str:
    too_many = bisect_left(range(_MOST_WORDS), True, key=lambda n: not fits(filler * n + "END"))
    return filler * (too_many - 1) + "END"


CHECKS: tuple[Callable[[Stage], Awaitable[None]], ...] = (
    connecting_receives_nothing,
    a_wrong_login_is_the_operators_error,
    closing_leaves_no_task,
    ids_are_stable,
    a_message_is_stored_before_it_is_acknowledged,
    it_catches_up_in_order,
    the_distant_past_gets_no_reply,
    it_does_not_answer_itself,
    one_key_gives_one_post,
    each_key_gives_a_post,
    a_file_is_posted_once,
    only_its_person_is_notified,
    what_fits_is_taken_whole,
    deleting_twice_is_fine,
    a_turn_needs_no_listener,
)
