"""What is recorded as people talk and react, and what review makes of it."""

import pytest

from denizen.core.admin import NotFound, people
from denizen.core.admin.explain.why import why
from denizen.core.admin.review import actions, listing, ratings, reception
from denizen.core.audience import EVERYTHING, PUBLIC, Reader
from denizen.core.memory import people as accounts
from denizen.core.work import inbox, reactions
from tests.rooms import OVERHEARD
from tests.site import CHANNEL


async def listed(talk, reader=EVERYTHING, **options):
    found = await talk.bot.db.read(listing.items, talk.bot, reader, **options)
    return [(item.reason, item.question, item.reply) for item in found]


def last_post(site):
    return site.sql("SELECT receipt_id FROM outbox ORDER BY id DESC")[0][0]


async def react(talk, post, user, emoji, added=True):
    await talk.bot.db.write(reactions.react, talk.bot, "slack", post, user, emoji, added=added)


@pytest.mark.both_stores
async def test_a_thumbs_down_is_listed_until_it_is_removed_or_dealt_with(site, model, moss):
    model.script("Ten megabytes.")
    await moss.say("What is the upload limit?", id="q", **CHANNEL)
    post, wrong = last_post(site), [("disliked", "What is the upload limit?", "Ten megabytes.")]
    for emoji in ("👍🏽", "👀"):
        await react(moss, post, "cy", emoji)
    await react(moss, "q", "bob", "👎")  # not the bot's post
    assert await listed(moss) == []
    for emoji in ("👎", "👎", ":-1::skin-tone-3:"):
        await react(moss, post, "bob", emoji)
    assert await listed(moss) == wrong
    assert await listed(moss, Reader.at(PUBLIC)) == []
    figures = await moss.bot.db.read(reception.figures, moss.bot)
    assert (figures.replies, figures.liked, figures.disliked, figures.open) == (1, 1, 1, 1)

    item = await moss.bot.db.write(actions.mark, moss.bot, "q")
    assert (item.handled, item.likes, item.dislikes) == (True, 1, 1)
    await react(moss, post, "bob", "👎")
    assert (await listed(moss), await listed(moss, handled=True)) == ([], wrong)
    await react(moss, post, "dee", "❌")
    assert await listed(moss) == wrong
    await react(moss, post, "dee", "❌", added=False)
    assert await listed(moss) == []
    assert len(model.requests) == 1


@pytest.mark.both_stores
async def test_signals_go_with_their_giver_and_with_their_turn(site, model, moss):
    bot, db = moss.bot, moss.bot.db
    await moss.say("What is the upload limit?", id="q", **CHANNEL)
    await moss.say("hi", "shy")
    await db.write(accounts.set_remember, "moss", "slack:shy", False)
    post = site.sql("SELECT receipt_id FROM outbox ORDER BY id")[0][0]
    for user in ("bob", "cy", "shy"):
        await react(moss, post, user, "👎")
    await people.forget(bot, "slack:bob")
    assert site.sql("SELECT account FROM signal") == [("slack:cy",)]
    await db.write(inbox.delete, bot, "slack", "q")
    assert site.sql("SELECT * FROM signal") == []


async def test_a_later_rating_replaces_the_earlier(model, moss):
    await moss.say("Where is the export?", id="q")
    for rating, count in (("bad", 1), ("good", 0), ("bad", 1), (None, 0)):
        await moss.bot.db.write(ratings.rate, moss.bot, "slack", "q", "ada", rating)
        assert len(await listed(moss)) == count
    with pytest.raises(NotFound, match="no reply on record"):
        await moss.bot.db.write(ratings.rate, moss.bot, "slack", "other", "ada", "bad")


@pytest.mark.both_stores
async def test_each_way_of_not_answering_is_listed_newest_first_and_explained(model, moss):
    model.script("No lo sé, lo siento.", "Under Settings.", "NO_REPLY", "NO_REPLY", *[""] * 3)
    await moss.say("¿Hay modo oscuro?")
    await moss.say("Where is the export?")
    await moss.say("ok thanks")
    await moss.say("Is there an Android app?", id="silent")
    await moss.say("Do you take cheques?", id="parked")
    assert await listed(moss) == [
        ("parked", "Do you take cheques?", None),
        ("silent", "Is there an Android app?", None),
        ("unanswered", "¿Hay modo oscuro?", "No lo sé, lo siento."),
    ]
    for message, cause in (("silent", "model"), ("parked", "failure")):
        assert (await moss.bot.db.read(why, "moss", message))["silence"]["cause"] == cause
    model.script("Yes, we do.")
    await moss.bot.db.write(actions.answer, moss.bot, "parked", "We take cheques.")
    assert (await actions.try_again(moss.bot, "parked"))["replay"]["reply"] == "Yes, we do."
    assert "We take cheques." in model.last.text
    assert len(await listed(moss)) == 2


async def test_a_question_that_the_gate_passed_over_stays_until_someone_takes_it_up(model, moss):
    model.script(*["NO"] * 20, kind="gate")
    question = "How do I export my notes?"
    for number, (text, fields, stays) in enumerate(
        [
            ("lol look at this cat", {}, True),
            ("Does anyone play chess here?", {"refers_to": ["elsewhere"]}, True),
            ("Go to Settings, then Data.", {}, False),
            ("Which version have you got?", {"refers_to": ["q3"]}, False),
            ("Which version have you got?", {"thread": "q4"}, False),
            ("That needs the paid plan.", {"staff": True}, False),
            ("nvm, found it", {"user": "ada"}, False),
        ]
    ):
        room = OVERHEARD | {"room": f"room{number}"}
        await moss.say(question, id=f"q{number}", **room)
        await moss.say(text, **{"user": "bob"} | room | fields)
        found = await moss.bot.db.read(listing.items, moss.bot, EVERYTHING)
        assert [x.reason for x in found if x.room == room["room"]] == ["passed_over"] * stays, text
    assert (await moss.bot.db.read(why, "moss", "q0"))["silence"]["cause"] == "gate"
    model.script("Under Settings.")
    assert (await actions.try_again(moss.bot, "q0"))["change"] == "substance"


async def test_staff_correct_a_reply_and_others_do_not(site, model, moss):
    model.script(*["NO"] * 9, kind="gate")
    for number, (text, staff, replies, corrects) in enumerate(
        [
            ("That's wrong, it is more.", True, False, True),
            ("The upload limit is 50 MB.", True, False, True),
            ("Paid plans get five times as much.", True, True, True),
            ("Yep, exactly.", True, True, False),
            ("Lunch is at 12 today.", True, False, False),
            ("That's wrong, it is more.", False, True, False),
        ]
    ):
        model.script("The upload limit is 10 MB.")
        await moss.say("What is the limit?", id=f"q{number}", **CHANNEL | {"room": f"r{number}"})
        fields = {"room": f"r{number}", "refers_to": [last_post(site)] * replies, "staff": staff}
        await moss.say(text, "sam", **OVERHEARD | fields)
        item = await moss.bot.db.read(listing.find, moss.bot, EVERYTHING, f"q{number}")
        assert [remark.text for remark in item.remarks] == [text] * corrects
        assert item.reason == ("corrected" if corrects else None)


async def test_why_names_the_guard_that_kept_a_message_from_its_turn(site):
    site.write_bot(
        limits={"turns_per_hour": 1, "block": ["slack:troll"], "message_characters": 100}
    )
    async with site.open(mode="live") as moss:
        await moss.say("One?")
        await moss.say("Two?", id="rate")
        await moss.say("Hello?", "troll", id="block")
        await moss.say("long " * 50, "bob", id="size")
        for message, setting in (
            ("rate", "turns_per_hour"),
            ("block", "limits.block"),
            ("size", "message_characters"),
        ):
            silence = (await moss.bot.db.read(why, "moss", message))["silence"]
            assert silence["cause"] == "guard"
            assert setting in silence["explanation"]
        assert await listed(moss) == []
