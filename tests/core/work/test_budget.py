import asyncio
import time

import pytest

from denizen.core.base.errors import OperatorError
from denizen.core.work import budget
from tests.operating import OWNER, answers, cli, let_pass, live, owners_dm, queued
from tests.standins.model import Failure, call
from tests.support import eventually

pytestmark = pytest.mark.both_stores

# An answer is 10 tokens at the stand-in, so at this price each call costs a dollar.
A_DOLLAR_A_CALL = {"price": {"input": 0, "output": 100_000}, "params": {"max_tokens": 10}}


@pytest.fixture(autouse=True)
def within_one_day():
    """A budget that renewed halfway would fail a test."""
    if (left := -time.time() % 86_400) < 120:
        time.sleep(left)


async def spent(moss):
    return await moss.bot.db.read(budget.spent_today, "moss")


async def test_when_the_money_is_gone_messages_wait_for_the_next_day(site, model):
    site.configure(A_DOLLAR_A_CALL)
    async with live(site, limits={"daily_usd": 2}) as moss:
        alerts = await owners_dm(moss)
        assert [await moss.say("hi") for _ in range(2)] == ["Noted."] * 2
        late = [await moss.send("hi", user) for user in ("ada", "ada", "bo")]
        await eventually(lambda: len(answers(moss, *late)) == 2 and alerts())
        assert all("budget" in text for text in answers(moss, *late))
        assert len(model.requests) == 2 and (await spent(moss))[1] == pytest.approx(2)

        site.sql("UPDATE job SET due = created")  # they are tried again, and nobody is told again
        await eventually(lambda: site.sql("SELECT 1 FROM job WHERE attempts > 1")[1:])
        assert len(alerts()) == 1 and "limits.daily_usd" in alerts()[0]
        assert len(answers(moss, *late)) == 2

        let_pass(site, days=1)
        await eventually(lambda: answers(moss, *late).count("Noted.") == 2)


async def test_the_budget_is_checked_between_the_calls_of_one_turn(site, model):
    site.configure(A_DOLLAR_A_CALL)
    model.always["reply"] = lambda r: call("conversation_search", query=f"q{len(r.results)}")
    async with live(site, limits={"daily_usd": 3}) as moss:
        assert "budget" in await moss.say("hi")
    assert len(model.requests) == 3


async def test_a_token_budget_outlives_a_restart_and_can_be_raised(site, model):
    async with live(site) as moss:
        await moss.say("hi")
        tokens, _ = await spent(moss)
        assert tokens == model.last.tokens + 10
    async with live(site, limits={"daily_tokens": tokens + 100}) as moss:
        late = await moss.send("hi")
        await moss.settle()
        assert "budget" in answers(moss, late)[0] and len(model.requests) == 1
        assert "limits.daily_tokens" in (await queued(site))[0]["reason"]
    async with live(site, limits={"daily_tokens": tokens * 10}) as moss:
        assert await eventually(lambda: answers(moss, late)) == ["Noted."]


async def test_a_crowd_in_flight_cannot_overspend(site, model):
    site.configure(A_DOLLAR_A_CALL)
    gate = []

    async def slowly(_):
        await eventually(lambda: gate)
        return "Noted."

    model.always["reply"] = slowly
    async with live(site, limits={"daily_usd": 3}) as moss:
        sent = [await moss.send("hi", f"p{n}") for n in range(10)]
        await eventually(lambda: len(budget._in_flight.get(moss.bot, [])) == 10)
        assert answers(moss, *sent) == []  # nothing is spent yet, so nobody is told that it is
        gate.append("open")
        await eventually(lambda: len(answers(moss, *sent)) == 10)
        assert answers(moss, *sent).count("Noted.") == len(model.requests) == 3


async def test_a_call_that_fails_leaves_its_share_to_the_next_in_line(site, model):
    site.configure(A_DOLLAR_A_CALL)
    async with live(site, limits={"daily_usd": 1}) as moss:

        async def fail_once_both_are_in_line(_):
            await eventually(lambda: len(budget._in_flight[moss.bot]) == 2)
            return Failure(400)

        model.script(fail_once_both_are_in_line)
        await moss.send("hi")
        await eventually(lambda: model.requests)
        assert await moss.say("hi", "bo") == "Noted."


async def test_a_dear_fallback_is_allowed_for(site, model):
    free = {"price": {"input": 0, "output": 0}}
    site.configure(free | {"fallbacks": [{"name": "openai/dear", **A_DOLLAR_A_CALL}]})
    async with live(site, limits={"daily_usd": 0.5}) as moss:
        assert "budget" in await moss.say("hi")
    assert not model.requests


async def test_an_unknown_price_is_not_recorded_as_free_and_only_tokens_limit_it(site):
    with pytest.raises(OperatorError, match=r"daily_usd: .*openai/stand-in.*model\.price"):
        async with live(site, limits={"daily_usd": 5}):
            pass
    async with live(site) as moss:
        assert await moss.say("hi") == "Noted."
    assert site.sql("SELECT usd FROM spend") == [(None,)]
    site.sql("UPDATE spend SET prompt_tokens = ?", budget.DEFAULT_TOKENS)
    async with live(site) as moss:
        assert "budget" in await moss.say("hi")


async def test_a_listed_price_is_used_unasked(site):
    site.configure({"name": "openai/gpt-4o-mini"})
    async with live(site) as moss:
        await moss.say("hi")
        tokens, usd = await spent(moss)
    assert usd == pytest.approx(((tokens - 10) * 0.15 + 10 * 0.6) / 1e6)


async def test_each_bot_has_its_own_budget(site):
    site.configure(A_DOLLAR_A_CALL)
    for name in ("moss", "fern"):
        site.write_bot(name, limits={"daily_usd": 1})
    async with site.open("moss", "fern", mode="live") as (moss, fern):
        assert [await bot.say("hi") for bot in (moss, fern)] == ["Noted."] * 2
        assert "budget" in await moss.say("hi")


async def test_background_work_is_budgeted_and_commands_are_free(site, model):
    site.configure(A_DOLLAR_A_CALL)
    async with live(site, sleep={"every": 1}, limits={"daily_usd": 1}) as moss:
        await moss.say("I keep bees")
        await moss.rest()
        assert [(row["kind"], row["state"]) for row in await queued(site)] == [("sleep", "waiting")]
        assert "Paused" in await moss.say("!pause", OWNER)
    assert [request.kind for request in model.requests] == ["reply"]


async def test_twelve_idle_days_cost_no_model_call(site, model):
    async with live(site, sleep=True) as moss:
        await moss.say("I keep bees")
        await moss.rest()
    assert [request.kind for request in model.requests] == ["reply", "learn"]
    for days in (1, 4, 7):
        let_pass(site, days=days)
        async with live(site, sleep=True) as moss:  # a start runs every chore, however rare
            ticked = asyncio.Event()

            async def tick(ticked=ticked):
                ticked.set()

            moss.runtime.every(3600, tick)
            await ticked.wait()
            await moss.rest()
    assert len(model.requests) == 2
    assert "Nothing is waiting" in (await cli(site, "queue")).stderr
