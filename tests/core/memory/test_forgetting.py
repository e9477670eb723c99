import asyncio

import pytest
from sqlmodel import select

from denizen.core.admin import people
from denizen.core.app import runtime
from denizen.core.memory import erasure, forgetting, traces
from denizen.core.store import queue
from denizen.core.store.tables import Job, Line, Summary
from denizen.core.work import inbox
from tests.core.agent.learning.kit import finds
from tests.core.memory.probes import (
    Pause,
    archive,
    create,
    insert,
    prompt,
    replace,
    rethink,
    scrub,
    use,
    view,
)
from tests.site import CHANNEL, PUBLIC
from tests.standins.model import Failure, call
from tests.support import eventually

pytestmark = pytest.mark.both_stores

HER = {"user": "U1", "name": "Zenobia Quarrington"}
HERS = [
    *("zenobia", "quarrington", "pangolin", "marzipan", "xylograph", "quokka", "zeppelin"),
    *("narwhal", "kumquat", "obelisk", "gazpacho", "tamarind", "ocarina", "Kiritimati"),
]


async def fold_all(talk):
    def ask(session):
        for conversation in set(session.exec(select(Job.conversation_id))) - {None}:
            job = queue.recurring("fold", "moss", conversation)
            job.payload = {"through": 1000}
            queue.ensure(session, job)

    await talk.bot.db.write(ask)
    await talk.rest()


async def forget(talk, what="me", **who):
    assert "!confirm" in await talk.say(f"!forget {what}", **who)
    assert "Done" in await talk.say("!confirm", **who)


async def live_a_little(moss, model):
    """Leaves one of her words in each place that can hold text."""
    notes = insert("human", "Eats marzipan.") + insert("lore", "There is a xylograph.")
    notes += archive("Met a quokka.", "zeppelin") + rethink("emotion", "tender 0.9: a narwhal")
    notes += create("kumquat", "Ripe.", "All about the obelisk")
    said = {"text": "I have a pangolin", "reply": "A pangolin, Zenobia!", "id": "hers"}
    await use(moss, model, notes, **said, **HER, **CHANNEL, timezone="Pacific/Kiritimati")
    await use(moss, model, replace("human", "marzipan", "gazpacho"), "I like tamarind", **HER)
    his = insert("human", "Plays the tuba.") + insert("kumquat", "Band on Friday.")
    his += archive("Bought a mouthpiece.") + call("conversation_search", query="pets")
    news = "I play the tuba, in a band on Friday, and bought a mouthpiece"
    await use(moss, model, his, news, "bob", "Zenobia has a pangolin.", **CHANNEL)
    model.always["learn"] = finds("Likes tamarind.", about=HER["name"])
    await moss.rest()
    model.always["learn"] = finds()
    model.always["fold"] = lambda request: (
        "Facts:\n- " + " ".join(word for word in ("pangolin", "tuba") if word in request.text)
    )
    await fold_all(moss)
    await moss.say("what is new?", "bob", **CHANNEL)
    model.script(Failure(400, "This request is refused."))
    await moss.say("an ocarina", **HER, id="parked")
    await moss.runtime.update_index()


async def assert_only_she_is_gone(site, moss, model):
    assert {word: files for word in HERS if (files := site.files_holding(word))} == {}
    await moss.rest()
    shown = await view(moss, model, "bob", **CHANNEL)
    assert shown["human"] == ["Plays the tuba."]
    assert ["Band on Friday."] in shown.values()
    assert "- tuba" in model.last.text  # the summary was made again
    recalled = await prompt(moss, model, "my tuba and mouthpiece", "bob")
    # A remark recalls only its closest matches, and his message says all that the note does.
    assert "I play the tuba, in a band on Friday, and bought a mouthpiece" in recalled
    assert ("Bought a mouthpiece.",) in site.sql("SELECT text FROM entry")
    for key, text in (("hers", "I have a pangolin"), ("parked", "an ocarina")):
        for addressed in (True, False):
            assert await moss.say(text, **HER, id=key, addressed=addressed, **CHANNEL) is None
    assert [word for word in HERS if site.files_holding(word)] == []


async def test_forget_me_leaves_no_byte_of_her_and_all_of_the_others(site, model):
    site.write_bot(blocks=[{"label": "lore"}], sleep={"every": 99})
    async with site.open() as moss:
        await live_a_little(moss, model)
        assert [word for word in HERS if not site.files_holding(word)] == []
        await forget(moss, **HER)
        await eventually(lambda: not site.files_holding("pangolin"))  # the bot scrubs unasked
        await scrub(moss)
        await assert_only_she_is_gone(site, moss, model)


@pytest.mark.parametrize("by", ["the operator", "herself"])
async def test_a_talkative_person_goes_in_steps_and_to_the_same_end(site, model, monkeypatch, by):
    monkeypatch.setattr(forgetting, "_AT_ONCE", 0)
    monkeypatch.setattr(forgetting, "_IN_A_STEP", 1)
    site.write_bot(blocks=[{"label": "lore"}], sleep={"every": 99})
    async with site.open() as moss:
        await live_a_little(moss, model)
        ((hers,),) = site.sql("SELECT count(*) FROM entry WHERE account = 'slack:U1'")
        if by == "herself":
            await forget(moss, **HER)
        else:
            assert await people.forget(moss.bot, "slack:U1") == hers
        await scrub(moss)
        await assert_only_she_is_gone(site, moss, model)


async def test_a_running_bot_finishes_steps_that_were_cut_short(site, model, monkeypatch):
    def crash(*_):
        raise OSError

    monkeypatch.setattr(forgetting, "_AT_ONCE", 0)
    async with site.open() as moss:
        await use(moss, model, insert("human", "Eats marzipan."), "I eat marzipan", **HER)
        with monkeypatch.context() as patch, pytest.raises(OSError):
            patch.setattr(erasure, "erase", crash)
            await people.forget(moss.bot, "slack:U1")
        assert site.files_holding("marzipan")
    monkeypatch.setattr(runtime, "_ABANDONED_SECONDS", 0.1)
    async with site.open() as moss:
        await eventually(lambda: not site.sql("SELECT 1 FROM account WHERE name = ?", HER["name"]))
        await scrub(moss)
        assert not site.files_holding("marzipan")
        assert await moss.bot.db.read(forgetting._begun, "moss") == {}  # so it is done only once


async def test_a_repeat_that_comes_after_the_search_for_repeats_goes_too(site, moss, model):
    await use(moss, model, insert("human", "Keeps a pangolin."), "I keep a pangolin")
    model.script("You keep a pangolin.", "Still a pangolin keeper: you keep a pangolin.", "Sunny.")
    await moss.say("any pets?")
    db = moss.bot.db
    ids = await db.read(lambda s: s.exec(select(Line.id).where(Line.label == "human")).all())
    ahead = await db.read(forgetting.search_ahead, [], ids)
    assert ahead.search.entries
    await moss.say("and now?")
    await moss.say("the weather?")
    await db.write(erasure.erase_notes, [], ids, ahead=ahead)
    replies = site.sql("SELECT text FROM entry WHERE author = 'self' ORDER BY id")
    assert replies[1:] == [(None,), (None,), ("Sunny.",)]


@pytest.mark.embedded
async def test_the_command_does_the_same_while_another_process_has_the_store_open(site, model):
    site.write_bot(blocks=[{"label": "lore"}], sleep={"every": 99})
    async with site.open() as moss:
        await live_a_little(moss, model)
        (old_index,) = (site.data / "chroma").iterdir()
        done = await asyncio.to_thread(site.run, "forget", "moss", "slack:U1", "--yes")
        assert "backups" in done.stderr and not old_index.exists()
        await assert_only_she_is_gone(site, moss, model)


async def test_a_reply_that_waits_in_the_outbox_is_erased_and_never_posted(site, model):
    site.write_bot(approval=True)
    async with site.open() as moss:
        model.script("Give it marzipan.")
        assert await moss.say("I have a pangolin") is None
        await forget(moss)
        await scrub(moss)
        assert await moss.bot.db.read(queue.unfinished) == []
        assert site.files_holding("marzipan") == []


async def test_turns_in_flight_bring_nothing_back(site, model):
    site.write_bot(sleep={"every": 1})
    sleeping = Pause(finds("Has a pangolin."))
    hers, his = Pause(archive("Has a pangolin.")), Pause("She has a pangolin.")
    model.script(sleeping, kind="learn")
    async with site.open() as moss:
        await moss.say("I have a pangolin", **PUBLIC)
        await eventually(lambda: sleeping.reached)
        for pause, user, where in ((hers, "ada", {}), (his, "bob", PUBLIC)):
            model.script(pause)
            await moss.send("any news?", user, **where)
            await eventually(lambda pause=pause: pause.reached)
        for posts, command in enumerate(["!forget me", "!confirm"], start=2):
            await moss.send(command)
            await eventually(lambda posts=posts: len(moss.posts) == posts)
        sleeping.released = hers.released = his.released = True
        await moss.rest()
        await scrub(moss)
        assert [post.text for post in moss.posts[3:]] == ["Noted."]  # his turn ran again
        assert site.files_holding("pangolin") == []


async def test_a_turn_in_flight_does_not_keep_a_summary_that_was_made_again(site, moss, model):
    model.script("Facts:\n- A pangolin.", kind="fold")
    await moss.say("I have a pangolin", id="hers", **PUBLIC)
    await moss.say("I play the tuba", "bob", **PUBLIC)
    await fold_all(moss)
    his = Pause("Hello.")
    model.script(his)
    await moss.send("hello", "bob", **PUBLIC)
    await eventually(lambda: his.reached)
    await moss.bot.db.write(inbox.delete, moss.bot, "slack", "hers")
    moss.runtime.worker.wake()
    await eventually(lambda: moss.bot.db.read(lambda s: s.exec(select(Summary.text)).one()))
    his.released = True
    await moss.settle()
    await scrub(moss)
    assert site.files_holding("pangolin") == []


async def test_what_the_bot_repeats_from_a_summary_goes_with_its_source(site, model):
    site.write_bot(recall=0)
    async with site.open() as moss:
        model.script("Facts:\n- Ada has a pet pangolin.", kind="fold")
        await moss.say("I have a pet pangolin", **PUBLIC)
        await fold_all(moss)
        note = archive("Someone has a pangolin.")
        await use(moss, model, note, "any news?", "bob", "There is a pet pangolin.", **PUBLIC)
        await forget(moss)
        await scrub(moss)
        assert site.files_holding("pangolin") == []


async def test_what_another_person_retold_remains(moss, model):
    await moss.say("I have a pangolin", **PUBLIC)
    await use(
        moss, model, insert("human", "Feeds a pangolin."), "I feed Ada's pangolin", "bob", **PUBLIC
    )
    await forget(moss)
    assert (await view(moss, model, "bob"))["human"] == ["Feeds a pangolin."]


async def test_forgetting_reaches_a_persons_block_that_bots_share(site, model):
    site.configure(blocks=[{"label": "profile", "per_person": True}])
    for name in ("moss", "fern"):
        site.write_bot(name, shared_blocks=["profile"])
    async with site.open("moss", "fern") as (moss, fern):
        await use(fern, model, insert("profile", "Rows.") + insert("human", "Skis."))
        await forget(moss)
        assert (await view(moss, model))["profile"] == []
        assert (await view(fern, model))["human"] == ["Skis."]


async def test_deleting_a_message_erases_what_came_from_it_and_no_more(site, moss, model):
    await use(moss, model, insert("human", "Lives in Leeds.\nRows."), "I row in Leeds")
    moved = replace("human", "Leeds", "Zanzibar") + archive("Moved to Zanzibar.")
    await use(moss, model, moved, "I moved to Zanzibar", reply="Zanzibar!", id="move")
    model.script("In Zanzibar.")
    await moss.say("where do I live?")
    await moss.bot.db.write(inbox.delete, moss.bot, "slack", "move")
    await scrub(moss)
    assert site.files_holding("zanzibar") == []
    assert (await view(moss, model))["human"] == ["Lives in Leeds.", "Rows."]
    assert "I row in Leeds" in model.last.text and "where do I live?" in model.last.text
    assert await moss.bot.db.read(traces.requests_of, 1)


async def test_a_like_note_on_someone_else_outlasts_forgetting(moss, model):
    for user, said, colour in (("ada", "Ich mag Rot", "red"), ("bob", "Grün für mich", "green")):
        await use(moss, model, insert("human", f"Favourite colour: {colour}"), said, user, **PUBLIC)
    await forget(moss, user="ada")
    await moss.rest()  # it could have come from her words, so his own stand in for it
    assert (await view(moss, model, "bob"))["human"] == ['Bob said: "Grün für mich"']
