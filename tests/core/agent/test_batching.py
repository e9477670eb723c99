from denizen.core.admin.explain import turns
from tests.rooms import Slow, delete, edit, history, live, piling_up, texts
from tests.site import CHANNEL
from tests.standins.model import Failure
from tests.support import eventually


async def test_what_piles_up_during_a_turn_gets_one_answer_at_the_last_message(site, model):
    model.script(slow := Slow("First."), "Both.")
    async with live(site) as moss:
        one = await moss.send("one")
        await eventually(lambda: slow.asked)
        assert moss.platform.signs == ["on"]
        _, three = await moss.send("two"), await moss.send("three")
        slow.free = True
        await moss.settle()
    assert [(p.route["id"], p.text) for p in moss.posts] == [
        (one.id, "First."),
        (three.id, "Both."),
    ]
    assert history(site) == ["one", "First.", "two", "three", "Both."]
    assert moss.platform.signs == ["on", "off"] * 2
    assert model.last.text.count(">two<") == model.last.text.count(">three<") == 1


async def test_each_person_gets_their_own_answer(site, model):
    model.always["reply"] = lambda request: f"re {request.said}"
    async with live(site) as moss, piling_up(moss):
        for text, user in [("a1", "ada"), ("b1", "bob"), ("a2", "ada")]:
            await moss.send(text, user, **CHANNEL)
    assert texts(moss) == ["re a2", "re b1"]


async def test_each_message_of_a_batch_is_traced_and_erased_by_itself(site):
    async with live(site) as moss:
        async with piling_up(moss):
            sent = [await moss.send(text) for text in ("my pin is 4471", "any news?")]
        for message in sent:
            assert "4471" in str(await moss.bot.db.read(turns.trace, "moss", message.id))
        await delete(moss, sent[0])
    assert history(site) == ["any news?"]


async def test_a_message_edited_or_deleted_during_the_turn_has_it_run_again(site, model):
    model.script(slow := Slow("Stale."), "Fresh.")
    async with live(site) as moss:
        async with piling_up(moss, settle=False):
            _, two, three = [await moss.send(text) for text in ("one", "two", "three")]
        await eventually(lambda: slow.asked)
        await edit(moss, two, "2")
        await delete(moss, three)
        slow.free = True
        await moss.settle()
    assert history(site) == ["one", "2", "Fresh."]
    assert texts(moss) == ["Fresh."]


async def test_a_message_that_the_model_refuses_does_not_take_the_others_with_it(site, model):
    model.always["reply"] = lambda request: Failure(400) if "poison" in request.text else "Hello."
    async with live(site) as moss, piling_up(moss):
        hello, _ = await moss.send("hello"), await moss.send("poison")
    assert (hello.id, "Hello.") in [(post.route["id"], post.text) for post in moss.posts]


async def test_with_batching_off_each_message_gets_its_own_answer(site):
    async with live(site, batching=False) as moss, piling_up(moss):
        sent = [await moss.send(text) for text in "ab"]
    assert [post.route["id"] for post in moss.posts] == [message.id for message in sent]


async def test_in_a_simulation_each_line_gets_its_own_answer(moss):
    async with piling_up(moss):
        sent = [await moss.send(text) for text in "ab"]
    assert [post.route["id"] for post in moss.posts] == [message.id for message in sent]
