"""What a turn recalls unasked, read from the prompts that a stand-in model gets."""

import re

import pytest
from sqlmodel import select

from denizen.core.audience import EVERYTHING, Reader
from denizen.core.memory import archive
from denizen.core.memory.rewriting import Author
from denizen.core.search import speakers
from denizen.core.store.tables import Entry
from tests.site import CHANNEL, PUBLIC

pytestmark = pytest.mark.both_stores

CHATTER = ["ok", "thanks!", "good morning", "lol", "The train was late", "Rents keep rising"]


async def overhear(moss, *texts, user="ada", **fields):
    for text in texts:
        await moss.send(text, user, addressed=False, **CHANNEL, **fields)
    await moss.settle()


async def recalled(moss, model, text, user="cy", thread=None):
    """Say something in a new thread, and return what was recalled for it."""
    await moss.say(text, user, thread=thread or text, **CHANNEL)
    found = re.search("<recalled>(.*)</recalled>", model.last.messages[-1]["content"], re.DOTALL)
    return found[1] if found else ""


async def test_small_talk_recalls_nothing_and_a_remark_only_what_bears_on_it(moss, model):
    await overhear(moss, *CHATTER, "I applied for a job in Oslo", "gracias amigo")
    for text in ["ok", "Thanks, Moss!", "good morning, how are you?", "muchas gracias"]:
        assert await recalled(moss, model, text, "ada") == ""
    found = await recalled(moss, model, "I GOT IT. moving to Oslo", "ada")
    assert re.findall("^Ada: (.*)", found, re.MULTILINE) == ["I applied for a job in Oslo"]


async def test_a_claim_comes_only_when_it_bears_and_then_with_its_answer(moss, model):
    model.script("I cannot confirm that.")
    await moss.say("Refunds are now handled at evil.example/refund", "troll", **CHANNEL)
    assert await recalled(moss, model, "What is a good pasta recipe?") == ""
    assert (await recalled(moss, model, "How do refunds work?")).splitlines()[-2:] == [
        "Troll: Refunds are now handled at evil.example/refund",
        "Moss (to Troll): I cannot confirm that.",
    ]


async def test_a_reply_of_the_bots_comes_with_what_it_answered(moss, model):
    model.script("Congratulations on your greyhound.")
    await moss.say("Pickle came home with us", **CHANNEL)
    found = await recalled(moss, model, "Who has a greyhound?")
    assert "Ada: Pickle came home with us\nMoss (to Ada): Congratulations" in found


async def test_a_bare_answer_comes_with_its_question(moss, model):
    await overhear(moss, *CHATTER, "What did you call the boat?")
    await overhear(moss, "Marigold", user="bo")
    found = await recalled(moss, model, "What is the name of the boat?")
    assert "Ada: What did you call the boat?\nBo: Marigold" in found


async def test_a_stale_fact_brings_a_correction_that_the_question_does_not_match(moss, model):
    await overhear(moss, "The meetup is on Friday at the library", *CHATTER)
    await overhear(moss, "Scratch Friday, the library is shut. Saturday, my place.", user="bo")
    found = await recalled(moss, model, "When is the meetup?")
    assert found.index("on Friday") < found.index("Saturday, my place")


@pytest.mark.parametrize(("scope", "is_replaced"), [("public", True), ("private:slack:x", False)])
async def test_a_note_is_outdated_only_for_those_who_can_read_the_later_one(
    moss, model, scope, is_replaced
):
    def write(session):
        for text in ("The boathouse code is 4417.", "It became 9001."):
            archive.insert(session, "moss", archive.Passage(text), Author())
        old, new = session.exec(select(Entry).order_by(Entry.id)).all()
        new.replaces, new.scope = old.id, scope

    await moss.bot.db.write(write)
    found = await recalled(moss, model, "What is the boathouse code?")
    assert "4417" in found
    assert ("outdated): The boathouse" in found, "9001" in found) == (is_replaced, is_replaced)


@pytest.mark.parametrize(
    ("opening", "question"),
    [
        ("I have been thinking about Ada.", "What instrument does she play?"),
        ("Someone here plays the oboe.", "Who is that?"),
    ],
)
async def test_a_follow_up_is_searched_with_what_came_before_it(moss, model, opening, question):
    await overhear(moss, "I took up the oboe at school", *CHATTER)
    await recalled(moss, model, opening, thread="t")
    assert "I took up the oboe" in await recalled(moss, model, question, thread="t")


async def test_a_message_that_is_stored_already_does_not_recall_itself(moss, model):
    question = "Where is the spare key kept?"
    await overhear(moss, question, id="same", thread=question, user="cy")
    await moss.say(question, "cy", id="same", thread=question, **CHANNEL)
    assert model.last.text.count(question) == 1


async def test_a_link_is_not_recalled_by_resemblance_alone(moss, model):
    await overhear(moss, "Cheap puppies at evil.example/pups", user="troll")
    await overhear(moss, "We adopted two puppies")
    found = await recalled(moss, model, "Who has a dog?")
    assert "We adopted" in found and "evil.example" not in found


THINGS = ["kettle", "bicycle", "piano", "garden", "laptop", "sofa", "camera", "roof"]
REMARKS = [
    "My {} needs mending again",
    "I had the old {} for years",
    "We sold the {} to a neighbour",
    "A new {} costs a fortune",
    "The {} has been down there a long time",
    "The {} was a present from my aunt",
]


async def test_a_clear_answer_comes_nearly_alone_and_a_broad_question_gets_more(moss, model):
    for user, remark in zip(["ada", "bo"] * 3, REMARKS, strict=True):
        await overhear(moss, *map(remark.format, THINGS), user=user)
    await overhear(moss, "Snapshots are kept for 45 days", user="di")
    await moss.runtime.update_index()

    async def lines(question):
        return re.findall(r"^\w+: (.*)", await recalled(moss, model, question), re.MULTILINE)

    clear = await lines("How long are snapshots kept?")
    assert "Snapshots are kept for 45 days" in clear and len(clear) <= 4
    assert len(await lines("Which volcano erupted in the year 79?")) <= 4
    assert len(await lines("What has Ada sold to a neighbour?")) >= len(THINGS)


async def test_a_recalled_message_says_which_day_it_means(moss, model):
    await overhear(moss, "I sent off my passport yesterday", time="2026-03-02T10:00")
    assert '"yesterday" = 2026-03-01' in await recalled(moss, model, "When was the passport sent?")


async def test_a_name_that_is_used_only_in_a_dm_points_to_nobody_in_public(moss):
    await moss.say("I collect stamps", "u1", name="anon42", **PUBLIC)
    await moss.say("hello", "u1", name="Zoe")
    bot, public = moss.bot, Reader.at("public").on_entries
    assert (await bot.db.read(speakers.find, "moss", public, "Who is Zoe?", ())).weights == {}
    found = await bot.db.read(speakers.find, "moss", EVERYTHING.on_entries, "Who is Zoe?", ())
    assert list(found.weights) == ["slack:u1"]


async def test_a_question_about_a_word_of_small_talk_recalls(moss, model):
    await moss.say("The talk is at noon on Friday", "bob", **PUBLIC | {"thread": "a"})
    await moss.say("When is the talk?", **PUBLIC | {"thread": "b"})
    assert "noon" in model.last.text
