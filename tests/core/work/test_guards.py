import asyncio

import pytest

from denizen.core.memory import people
from tests.operating import OWNER, answers, let_pass, live, owners_dm
from tests.site import PUBLIC
from tests.support import eventually

pytestmark = pytest.mark.both_stores


async def test_a_blocked_account_costs_nothing_and_leaves_no_text(site, model):
    async with live(site, limits={"block": ["slack:eve", "discord:*"]}) as moss:
        assert await moss.say("quokka", "eve") is None
        assert await moss.say("!help", "eve") is None
        assert await moss.say("quokka", "eve", addressed=False, **PUBLIC) is None
        assert await moss.say("quokka", "ada", platform="discord") is None
        assert not model.requests
        assert await moss.say("hello", "evelyn") == "Noted."
    assert site.files_holding("quokka") == []


async def test_an_allow_list_admits_its_accounts_and_the_owners_and_a_block_wins(site):
    limits = {"allow": ["slack:a*"], "block": ["slack:al", f"slack:{OWNER}"]}
    async with live(site, limits=limits) as moss:
        heard = [user for user in ("ada", "al", "bo", OWNER) if await moss.say("hi", user)]
    assert heard == ["ada", OWNER]


async def test_a_name_does_not_pass_for_an_allowed_id(site):
    async with live(site, limits={"allow": ["slack:ada"]}) as moss:
        assert await moss.say("hi", "eve", name="ada") is None
        assert await moss.say("hi", "ada", platform="discord") is None


async def test_blocking_someone_stops_the_messages_of_theirs_that_wait(site, model):
    async with live(site) as moss:
        await moss.say("!pause", OWNER)
        waiting = await moss.send("hello", "eve")
    async with live(site, limits={"block": ["slack:eve"]}) as moss:
        await moss.say("!resume", OWNER)
        assert answers(moss, waiting) == []
    assert not model.requests


async def test_past_the_rate_a_person_is_told_once_and_answered_an_hour_later(site, model):
    async with live(site, limits={"turns_per_hour": 2}) as moss:
        alerts = await owners_dm(moss)
        replies = [await moss.say(f"number {n}") for n in range(5)]
        assert replies[:2] == ["Noted."] * 2 and replies[3:] == [None] * 2
        assert "an hour" in replies[2]
        assert len(model.requests) == 2
        assert alerts() == ["slack:ada reached limits.turns_per_hour."]
        assert await moss.say("and me?", "bo") == "Noted."
        let_pass(site, minutes=61)
        assert await moss.say("again") == "Noted."
        assert "number 4" in model.last.text


async def test_a_burst_across_many_threads_cannot_pass_the_rate(site, model):
    gate = []

    async def slowly(_):
        await eventually(lambda: gate)
        return "Noted."

    model.always["reply"] = slowly
    async with live(site, limits={"turns_per_hour": 3}) as moss:
        sent = [await moss.send("hi", thread=f"t{n}", **PUBLIC) for n in range(12)]
        declined = moss.runtime.worker.attempts.outcomes
        await eventually(lambda: len(model.requests) + declined["moss", "reply", "done"] == 12)
        gate.append("open")
        await moss.settle()
        assert answers(moss, *sent[:3]) == ["Noted."] * 3
        assert len(answers(moss, *sent[3:])) == 1
    assert len(model.requests) == 3


async def test_messages_in_a_paused_conversation_do_not_use_up_the_rate(site):
    async with live(site, limits={"turns_per_hour": 1}) as moss:
        await moss.say("!pause here", OWNER, **PUBLIC)
        await moss.send("hi", **PUBLIC)
        assert await moss.say("hi") == "Noted."


async def test_linked_accounts_share_one_rate(site):
    async with live(site, limits={"turns_per_hour": 2}) as moss:
        await moss.say("hi")
        await moss.say("hi", platform="discord")
        await moss.bot.db.write(people.link, "moss", "slack:ada", "discord:ada")
        assert "an hour" in await moss.say("hi")


@pytest.mark.parametrize(("mode", "user"), [("live", OWNER), ("simulated", "ada")])
async def test_owners_and_simulations_have_no_rate(site, mode, user):
    site.write_bot(owners=[f"slack:{OWNER}"], limits={"turns_per_hour": 1, "exchanges": 1})
    async with site.open(mode=mode) as moss:
        assert [await moss.say("hi", user, **PUBLIC) for _ in range(3)] == ["Noted."] * 3


async def test_flagged_bots_share_a_cap_until_a_person_speaks(site):
    async with live(site, limits={"bot_exchanges": 2}) as moss:
        alerts = await owners_dm(moss)
        replies = [await moss.say("beep", f"b{n}", author="bot", **PUBLIC) for n in range(4)]
        assert replies == ["Noted.", "Noted.", None, None]  # a notice would keep them going
        assert len(alerts()) == 1
        await moss.say("what are you two up to?", **PUBLIC)
        assert await moss.say("beep", "b0", author="bot", **PUBLIC) == "Noted."


async def test_an_unflagged_bot_that_always_replies_is_left_with_nothing_to_answer(site):
    async with live(site, limits={"exchanges": 3}) as moss:
        alerts, heard = await owners_dm(moss), ["hello"]
        while heard[-1] and len(heard) < 20:
            heard.append(await moss.say(f"You said: {heard[-1]}", "parrot", **PUBLIC))
        assert heard[1:4] == ["Noted."] * 3 and "hour off" in heard[4] and heard[5:] == [None]
        assert alerts() == ["slack:parrot reached limits.exchanges, and may be a bot."]
        assert await moss.say("hi", "ada", **PUBLIC) == "Noted."
        let_pass(site, minutes=61)
        assert await moss.say("rested?", "parrot", **PUBLIC) == "Noted."


async def test_a_slow_unflagged_bot_is_stopped_too(site):
    async with live(site, limits={"exchanges": 2}) as moss:
        for _ in range(2):
            await moss.say("hi", "parrot", **PUBLIC)
            let_pass(site, minutes=50)
        assert "hour off" in await moss.say("hi", "parrot", **PUBLIC)


async def test_a_dm_may_go_on_five_times_as_long(site):
    async with live(site, limits={"exchanges": 1}) as moss:
        assert [await moss.say("hi") for _ in range(6)].count("Noted.") == 5


async def test_an_overlong_message_is_refused_once_without_a_model_call_or_a_trace(site, model):
    async with live(site, limits={"message_characters": 50}) as moss:
        alerts = await owners_dm(moss)
        assert "up to 50 characters" in await moss.say("quokka " * 8)
        assert await moss.say("quokka " * 100_000) is None
        assert await moss.say("quokka " * 8, "bo", addressed=False, **PUBLIC) is None
        assert not model.requests and len(alerts()) == 1
        assert await moss.say("é" * 50) == "Noted."
        assert "quokka" not in model.last.text


async def test_the_refusal_does_not_wait_behind_a_slow_turn(site, model):
    model.script(lambda _: asyncio.Future())
    async with live(site, limits={"message_characters": 50}) as moss:
        await moss.send("take your time")
        long = await moss.send("x" * 51)
        assert "too long" in (await eventually(lambda: answers(moss, long)))[0]
