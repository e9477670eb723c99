from datetime import timedelta

from denizen.core.store.tables import now
from tests.operating import let_pass
from tests.rooms import OVERHEARD, Slow, edit, history, live, piling_up, texts
from tests.site import CHANNEL
from tests.standins.model import Failure
from tests.support import eventually

IN_A_THREAD = {**OVERHEARD, "thread": "t1"}


async def test_all_is_remembered_and_only_the_gates_yes_brings_a_reply(site, model):
    model.script("No.", "Yes", kind="gate")
    gate = {"model": "openai/cheap", "instructions": "Help with printers."}
    async with live(site, listening=gate) as moss:
        assert await moss.say("lunch?", "bob", **OVERHEARD) is None
        assert await moss.say("my printer jams", **OVERHEARD) == "Noted."
    assert history(site) == ["lunch?", "my printer jams", "Noted."]
    assert [r.body["model"] for r in model.requests] == ["cheap", "cheap", "stand-in"]
    assert "Help with printers." in model.of("gate")[1].text
    assert "lunch?" in model.of("gate")[1].text
    assert model.last.text.count("my printer jams") == 1
    assert "Nobody addressed you" in model.last.text
    assert len(site.sql("SELECT * FROM spend")) == 3
    assert moss.platform.signs == []


async def test_the_gate_is_not_asked_about_bots_staff_commands_or_old_news(site, model):
    async with live(site, limits={"message_characters": 20}) as moss:
        await moss.say("beep", "robot", author="bot", **OVERHEARD)
        await moss.say("fixed " * 9, "sam", staff=True, **OVERHEARD)
        await moss.say("!whoami", **OVERHEARD)
        await moss.say("help?", time=now() - timedelta(hours=1), **OVERHEARD)
        await moss.say("!optout", "bob")
        await moss.say("help me", "bob", **OVERHEARD)
    assert (model.requests, len(moss.posts)) == ([], 1)
    assert history(site) == ["beep", "fixed fixed fixed fi", "help?"]


async def test_an_outage_of_the_gate_is_silence_with_no_notice_and_no_backlog(site, model):
    site.configure(model={"retries": 0})
    model.always["gate"] = Failure(503)
    async with live(site, limits={"outage_notice_seconds": 0}) as moss:
        for text in ("help", "anyone?"):
            await moss.say(text, **OVERHEARD)
        assert (moss.posts, len(model.requests)) == ([], 1)
        assert site.sql("SELECT * FROM job WHERE state != 'done'") == []
        model.always["gate"] = "YES"
        let_pass(site, minutes=2)
        assert await moss.say("hello?", **OVERHEARD) == "Noted."
    assert history(site) == ["help", "anyone?", "hello?", "Noted."]


async def test_nobody_is_told_of_a_limit_that_they_did_not_ask_about(site, model):
    model.always["gate"] = "YES"
    async with live(site, limits={"turns_per_hour": 1}) as moss:
        assert [await moss.say(text, **OVERHEARD) for text in "ab"] == ["Noted.", None]
    async with live(site, limits={"daily_tokens": 0}) as moss:
        assert await moss.say("c", "bob", **OVERHEARD) is None
    assert len(model.requests) == 2
    assert history(site) == ["a", "Noted.", "b", "c"]


async def test_once_staff_take_over_a_thread_it_speaks_only_when_addressed(site, model):
    model.always["gate"] = "YES"
    async with live(site) as moss:
        await moss.say("moss, help ada", "sam", staff=True, thread="t1", **CHANNEL)
        assert await moss.say("it crashes", **IN_A_THREAD)
        await moss.say("Clear the cache.", "sam", staff=True, **IN_A_THREAD)
        assert await moss.say("how?", **IN_A_THREAD) is None
        assert await moss.say("moss, how?", thread="t1", **CHANNEL)
        assert "Sam (staff): Clear the cache." in model.last.text
        assert await moss.say("mine too", "bob", **IN_A_THREAD | {"thread": "t2"})


async def test_staff_who_answer_while_it_thinks_have_the_word(site, model):
    model.always |= {"gate": "YES", "reply": (slow := Slow("A guess."))}
    async with live(site) as moss:
        await moss.send("it crashes", **OVERHEARD)
        await eventually(lambda: slow.asked)
        await moss.send("Known bug.", "sam", staff=True, **OVERHEARD)
        slow.free = True
        await moss.settle()
    assert (moss.posts, history(site)) == ([], ["it crashes", "Known bug."])


async def test_an_overheard_message_can_be_edited_and_then_addressed(site, model):
    async with live(site) as moss:
        sent = await moss.send("halp", **OVERHEARD)
        await moss.settle()
        await edit(moss, sent, "help")
        assert history(site) == ["help"]
        assert await moss.say("moss, help", id=sent.id, **CHANNEL) == "Noted."
    assert history(site) == ["moss, help", "Noted."]


async def test_a_message_that_is_addressed_while_it_is_being_answered_is_answered_once(site, model):
    model.always |= {"gate": "YES", "reply": (slow := Slow("Here."))}
    async with live(site) as moss:
        sent = await moss.send("help", **OVERHEARD)
        await eventually(lambda: slow.asked)
        await moss.send("moss, help", id=sent.id, **CHANNEL)
        slow.free = True
        await moss.settle()
    assert (texts(moss), history(site)) == (["Here."], ["moss, help", "Here."])


async def test_what_someone_adds_around_a_mention_joins_its_turn_without_the_gate(site, model):
    async with live(site) as moss:
        moss.platform.files["log.txt"] = b"disk full"
        async with piling_up(moss):
            await moss.send("", attachments=[{"name": "log.txt"}], **OVERHEARD)
            mention = await moss.send("moss, why?", **CHANNEL)
            await moss.send("on Linux", **OVERHEARD)
    assert [post.route["id"] for post in moss.posts] == [mention.id]
    assert len(model.requests) == 1
    assert history(site) == ["[Attached: log.txt]\ndisk full", "moss, why?", "on Linux", "Noted."]
