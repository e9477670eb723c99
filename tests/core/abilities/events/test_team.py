import asyncio

from tests.core.abilities.events.kit import asked_of, by_bot, forget, running
from tests.rooms import Slow
from tests.site import PUBLIC
from tests.standins.model import Failure, call
from tests.support import eventually

LEADS = {"team": ["fern"]}


def asks(bot, message="How far?", **options):
    def answer(request):
        if request.results:
            return f"[{request.results[-1]}]"
        return call("message_bot", bot=bot, message=message, **options)

    return answer


async def test_a_turn_waits_for_the_answer_and_may_ask_only_its_team(site, model):
    model.always["reply"] = by_bot(moss=asks("fern"), fern="Nine <miles>.")
    async with running(site, moss=LEADS, fern={}, ivy={}) as (moss, fern, _):
        assert "Nine <miles>." in await moss.say("Find out.")
        assert "Nine &lt;miles>." in model.last.results[0]
        model.always["reply"] = asks("ivy")
        assert "not in your team" in await moss.say("Ask ivy.")
    assert [request.said for request in asked_of(model, "fern")] == ["How far?"]
    assert not fern.posts and not asked_of(model, "ivy")


async def test_an_answer_that_is_not_waited_for_starts_a_turn_where_it_was_asked(site, model):
    model.script(call("message_bot", bot="fern", message="How far?", wait=False), "On it.")
    model.always["reply"] = by_bot(fern="Nine.", moss=lambda request: f"Fern says {request.said}")
    async with running(site, moss=LEADS, fern={}) as (moss, _):
        assert await moss.say("Find out.") == "On it.\nFern says Nine."


async def test_an_answer_that_comes_too_late_is_not_lost(site, model):
    slow = Slow("Nine.")
    model.always["reply"] = by_bot(
        fern=slow, moss=lambda r: r.said if r.said == "Nine." else asks("fern")(r)
    )
    hasty = {"team": [{"bot": "fern", "wait_seconds": 0.01}]}
    async with running(site, moss=hasty, fern={}) as (moss, _):
        await moss.send("Find out.")
        await eventually(lambda: moss.posts)
        slow.free = True
        await moss.settle()
    assert "not answered yet" in moss.posts[0].text
    assert [post.text for post in moss.posts[1:]] == ["Nine."]


async def test_a_retry_asks_once_however_it_rewords_the_question(site, model):
    site.configure({"retries": 0})
    model.script(call("message_bot", bot="fern", message="Distance?"), "Nine.", Failure(500))
    model.always["reply"] = asks("fern")
    async with running(site, moss=LEADS, fern={}) as (moss, _):
        await moss.say("Find out.")
    (result,) = model.last.results
    assert "Distance?" in result and "Nine." in result
    assert len(asked_of(model, "fern")) == 1


async def test_two_bots_that_ask_each_other_in_one_slot_both_finish(site, model):
    site.configure(concurrency=1)
    model.always["reply"] = by_bot(moss=asks("fern"), fern=asks("moss"))
    moss, fern = LEADS | {"chain_depth": 3}, {"team": ["moss"], "chain_depth": 3}
    async with running(site, moss=moss, fern=fern) as talks:
        replies = await asyncio.gather(*(talk.say("Go.") for talk in talks))
    assert all("there is no tool" in reply for reply in replies)
    assert site.sql("SELECT count(*) FROM turn WHERE kind = 'ask'") == [(6,)]


async def test_a_teammate_reads_only_what_the_asking_room_may(site, model):
    model.script(call("memory_insert", label="human", new_string="Has a quokka."), "Noted.")
    model.always["reply"] = by_bot(
        moss=asks("fern"), fern=lambda r: "A quokka." if "quokka" in r.text else "No idea."
    )
    async with running(site, moss=LEADS, fern={}) as (moss, fern):
        await fern.say("I have a quokka.")
        assert "A quokka." in await moss.say("Ask about my pet.")
        assert "No idea." in await moss.say("Ask about my pet.", **PUBLIC)
        assert "No idea." in await moss.say("Ask about ada's pet.", "bo")


async def test_forgetting_reaches_a_question_whose_asker_never_finished(site, model):
    model.script(call("message_bot", bot="fern", message="Is a quokka a pet?"), "No quokka is.")
    model.always["reply"] = slow = Slow("Never said.")
    async with running(site, moss=LEADS, fern={}) as (moss, _):
        await moss.send("Find out.")
        await eventually(lambda: slow.asked)
        await forget(moss, "slack:ada")
        slow.free = True
        await moss.settle()
    assert not moss.posts
    assert not site.files_holding("quokka")
