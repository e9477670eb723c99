import asyncio
from itertools import count

import pytest

from denizen.core.models import metering
from denizen.core.models.library import load_litellm
from denizen.core.models.metering import Usage
from denizen.core.store.tables import Job
from denizen.core.work import budget, inbox
from tests.core.work.test_budget import A_DOLLAR_A_CALL, within_one_day  # noqa: F401
from tests.operating import OWNER, answers, let_pass, live, queued
from tests.site import PUBLIC
from tests.standins.model import KEY, call
from tests.support import eventually

pytestmark = pytest.mark.both_stores


async def flood(moss, user):
    """Write until there is no answer. Return the number of answers, and what was said then."""
    for answered in count():
        if (reply := await moss.say("hi", user)) != "Noted.":
            return answered, reply


async def test_a_handful_of_strangers_leave_enough_for_others(site):
    site.configure(A_DOLLAR_A_CALL)
    async with live(site, limits={"daily_usd": 20}) as moss:
        for user in ("ada", "bo"):
            await moss.say("hi", user)
        floods = [await flood(moss, f"troll{n}") for n in range(5)]
        assert [answered for answered, _ in floods] == [4, 3, 2, 2, 1]
        assert all("your share" in notice for _, notice in floods)
        assert await moss.say("hi", "cy") == "Noted."
        assert await moss.say("hi", "troll0") is None and not await queued(site)


async def test_an_only_user_leaves_a_reserve_on_their_first_day_and_none_later(site):
    site.configure(A_DOLLAR_A_CALL)
    async with live(site, limits={"daily_usd": 5}) as moss:
        assert (await flood(moss, "ada"))[0] == 4
    let_pass(site, days=1)
    async with live(site, limits={"daily_usd": 5}) as moss:
        assert (await flood(moss, "ada"))[0] == 5


@pytest.mark.parametrize(("user", "allow"), [(OWNER, []), ("ada", ["slack:ada", "slack:b*"])])
async def test_owners_and_people_who_are_allowed_by_name_have_no_share(site, user, allow):
    site.configure(A_DOLLAR_A_CALL)
    async with live(site, limits={"daily_usd": 5, "allow": allow}) as moss:
        await moss.say("hi", "bo")
        assert (await flood(moss, user))[0] == 4


async def test_neither_a_burst_of_threads_nor_a_long_turn_passes_a_share(site, model):
    site.configure(A_DOLLAR_A_CALL)
    async with live(site, limits={"daily_usd": 10}) as moss:
        await moss.say("hi")
        model.always["reply"] = lambda r: call("conversation_search", query=f"q{len(r.results)}")
        sent = [await moss.send("hi", "eve", thread=f"t{n}", **PUBLIC) for n in range(10)]
        await moss.settle()
        assert len(model.requests) == 1 + 3 and "your share" in answers(moss, *sent)[0]


async def test_each_edit_of_a_waiting_message_counts(site, model):
    async with live(site, limits={"turns_per_hour": 1}) as moss:
        loop = asyncio.get_running_loop()

        async def edit_meanwhile(_):
            text = f"take {min(12, len(model.requests))}"
            editing = moss.bot.db.write(inbox.edit, moss.bot, "slack", "edited", text)
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(editing, loop))
            return "Noted."

        model.always["reply"] = edit_meanwhile
        assert "an hour" in await moss.say("hi", id="edited")
    assert len(model.requests) == 3


async def test_the_steps_of_one_turn_are_one_run(site, model):
    model.script(*(call("conversation_search", query=f"q{n}") for n in range(5)))
    async with live(site, limits={"turns_per_hour": 2}) as moss:
        assert [await moss.say("hi") for _ in range(2)] == ["Noted."] * 2


async def test_gate_calls_are_limited_and_cost_no_reply(site, model):
    async with live(
        site, listening={"instructions": "Help."}, limits={"turns_per_hour": 1}
    ) as moss:
        for _ in range(6):
            await moss.say("hm", addressed=False, overheard=True, **PUBLIC)
        assert len(model.of("gate")) == 4
        assert await moss.say("hi", **PUBLIC) == "Noted."


async def test_background_work_waits_when_its_share_is_gone_and_replies_go_on(site, model):
    site.configure(A_DOLLAR_A_CALL)
    async with live(site, sleep={"every": 1}, limits={"daily_usd": 10}) as moss:
        earlier = Usage("", "m", 10, 0, 3.5, 1)
        await moss.bot.db.write(budget.record, "moss", None, earlier, kind="sleep")
        await moss.say("I keep bees.")
        await moss.rest()
        await eventually(lambda: site.sql("SELECT 1 FROM job WHERE reason LIKE '%work''s share%'"))
        assert await moss.say("hi", "bo") == "Noted."
    assert {request.kind for request in model.requests} == {"reply"}


async def test_a_call_for_many_is_shared_out_by_weight_and_loses_nothing(site):
    async with live(site) as moss:
        cost, weights = Usage("", "m", 100, 7, 3.0, 1), {"a": 1, "b": 1, "c": 0, "d": 4}
        await moss.bot.db.write(budget.record, "moss", None, cost, kind="sleep", accounts=weights)
        assert await moss.bot.db.read(budget.spent_today, "moss") == (107, pytest.approx(3))
    rows = site.sql("SELECT account, prompt_tokens FROM spend ORDER BY id")
    assert rows == [("a", 17), ("b", 16), ("d", 67)]


@pytest.mark.parametrize(
    ("name", "rows"),
    [("openai/text-embedding-3-small", [("slack:ada", "embedding", 1)]), ("openai/own", [])],
)
async def test_a_hosted_embedding_is_charged_to_its_job(site, model, name, rows):
    async def embed(bot, job):
        options = {"api_base": model.url, "api_key": KEY}
        response = await load_litellm().aembedding(model=name, input=["bees"], **options)
        await metering.report_response("embedding", name, model.url, response)

    async with live(site) as moss:
        await budget.run_job(embed, moss.bot, Job(account="slack:ada"))
    assert site.sql("SELECT account, kind, prompt_tokens FROM spend WHERE usd > 0") == rows
