from datetime import UTC, datetime

import pytest
from sqlmodel import update

from denizen.core.audience import EVERYTHING
from denizen.core.search import speakers
from denizen.core.search.dates import named_span
from denizen.core.store.tables import Entry
from tests.core.search.conftest import said

NOW = datetime(2026, 6, 15, 12, tzinfo=UTC)
CHATTER = ["The train was late", "Rents keep rising", "It may rain", "I need new shoes"] * 2
LAYOUTS = {
    "a public room": {"thread": None},
    "a private room": {"thread": None, "audience": "private"},
    "no room": {"thread": None, "room": None, "audience": "private"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_a_bare_answer_is_found_by_the_question_before_it(memory, layout):
    texts = [*CHATTER, "What did you call the boat?", "Marigold", *CHATTER]
    users = ["ada", "bo"] * len(texts)
    await memory.hear(*(said(t, u, **LAYOUTS[layout]) for t, u in zip(texts, users, strict=False)))
    assert "Marigold" in await memory.find("name of the boat", limit=2)


async def test_a_message_in_another_thread_is_no_neighbour(memory, model):
    model.down = True
    await memory.hear(
        said("What did you call the boat?", thread="a"),
        said("Pasta", "cy", thread="b"),
        said("Marigold", "bo", thread="a"),
        indexed=False,
    )
    assert set(await memory.find("boat")) == {"What did you call the boat?", "Marigold"}


async def test_the_speaker_who_is_named_or_who_asks_comes_first(memory):
    dogs = {"ada": "My dog is Rex", "bo": "My dog is Fido", "cy": "My dog is Spot"}
    await memory.hear(*(said(text, user) for user, text in dogs.items()))
    for user, text in dogs.items():
        assert await memory.find(f"what is {user}'s dog called?", limit=1) == [text]
        assert await memory.find("what is my dog called?", asker=(f"slack:{user}",), limit=1) == [
            text
        ]
    assert await memory.find("tell me of Bo's dog", asker=("slack:ada",), limit=1) == [dogs["bo"]]


async def test_which_people_a_query_names(memory):
    names = {"1": "Ada Byron", "2": "Ada", "3": "Will", "4": "田中", "5": "Émile", "kim": ""}
    await memory.hear(*(said("hi", user, name=name) for user, name in names.items()))
    for query, expected in {
        "what does ada like?": {"1": 1, "2": 1},
        "what does Ada Byron like?": {"1": 1},
        "is Canada cold, and will it snow?": {},
        "田中さんの犬": {"4": 1},
        "what did émile tell @Kim?": {"5": 1, "kim": 0.5},
    }.items():
        found = await memory.bot.db.read(speakers.find, "moss", EVERYTHING.on_entries, query, ())
        assert found.weights == {f"slack:{user}": n for user, n in expected.items()}, query


async def test_a_date_in_the_query_picks_among_like_messages(memory):
    meals = {
        "2026-02-10": "I cooked soup",
        "2026-03-10": "I cooked rice",
        "2025-03-10": "I cooked eel",
    }
    await memory.hear(*(said(text, time=f"{day}T12:00") for day, text in meals.items()))
    for when, meal in {"in February": "soup", "on 9 March": "rice", "in March 2025": "eel"}.items():
        assert await memory.find(f"what was cooked {when}?", asked=NOW, limit=1) == [
            f"I cooked {meal}"
        ]


async def test_today_said_in_passing_does_not_bury_an_old_fact(memory):
    await memory.hear(
        said("I am allergic to peanuts", time="2025-01-01T10:00"),
        *(said(text, time=NOW) for text in [*CHATTER, "I had a nice lunch"]),
    )
    found = await memory.find("eating out today, what am I allergic to?", asked=NOW, limit=1)
    assert found == ["I am allergic to peanuts"]


async def test_a_when_question_prefers_the_message_that_says_when(memory):
    await memory.hear("I joined the gym last week", "I joined the gym")
    assert await memory.find("when did she join the gym?", limit=1) == [
        "I joined the gym last week"
    ]


async def test_a_statement_outranks_a_question_and_the_bots_retelling(memory):
    await memory.hear(
        "The code is 4417", "The code is 4417?", said("The code is 4417", author="self")
    )
    best, *_ = await memory.hits("the code")
    assert (best.entry.text, best.entry.author) == ("The code is 4417", "person")


@pytest.mark.parametrize(
    ("query", "first", "days"),
    [
        ("on May 23, 2023", "2023-05-23", 1),
        ("the 3rd of December", "2025-12-03", 1),
        ("2024-02", "2024-02-01", 29),
        ("in July", "2025-07-01", 31),
        ("during 2021", "2021-01-01", 365),
        ("yesterday", "2026-06-14", 1),
    ],
)
def test_the_span_that_a_query_names(query, first, days):
    start, end = named_span(query, NOW)
    assert (start.date().isoformat(), (end - start).days) == (first, days)


@pytest.mark.parametrize("query", ["you may go", "31 February 2020", "2020-13", "room 2021"])
def test_what_is_no_date(query):
    assert named_span(query, NOW) is None


async def test_what_staff_said_outranks_a_guess(memory):
    await memory.hear(said("The office opens at nine", "bo"), "The office opens at nine")
    mark = update(Entry).where(Entry.account == "slack:bo").values(details={"staff": True})
    await memory.bot.db.write(lambda session: session.exec(mark))
    best, *_ = await memory.hits("office hours")
    assert best.entry.name == "Bo"


async def test_a_crowd_of_namesakes_hides_neither_a_full_name_nor_who_is_present(memory):
    people = [said("hi", f"u{n}", name=f"Ada Number{n}") for n in range(100)]
    await memory.hear(*people, said("hi", "bo"), indexed=False)

    async def named(query, present=()):
        found = await memory.bot.db.read(
            speakers.find, "moss", EVERYTHING.on_entries, query, (), present
        )
        return list(found.weights)

    assert await named("did Ada Number99 meet Bo?") == ["slack:u99", "slack:bo"]
    assert (await named("where is Ada?", ["slack:u98"]))[0] == "slack:u98"
    assert len(await named("where is Ada?")) == 10


@pytest.mark.parametrize("name", ["Mohammed", "Muhamad", "Momo"])
async def test_someone_is_known_by_another_spelling_or_by_how_people_greet_them(memory, name):
    talk = [("Hey Momo!", "ada"), ("Hello", "muhhamed"), ("Thanks, Momo", "ada")]
    await memory.hear(*(said(text, user, thread="t") for text, user in talk))
    await memory.hear(*(said("My dog is Rex", user) for user in ("bo", "muhhamed", "mia")))
    hits = await memory.hits(f"What is the dog of {name} called?")
    assert next(hit.entry.name for hit in hits if "Rex" in hit.entry.text) == "Muhhamed"


def test_the_first_person_is_known_in_other_languages_but_not_in_lookalikes():
    own = ["Soy enfermera", "Mi perro", "J'habite à Lyon", "Mon chien", "La mia gatta", "Ik woon"]
    own += ["У меня собака", "我住在北京", "저는 간호사예요"]
    others = ["yo, how are you?", "Mia likes soy milk", "See example.io", "Open Mon and Tue"]
    assert list(filter(speakers.says_i, own + others)) == own
