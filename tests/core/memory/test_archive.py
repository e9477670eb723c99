import pytest
from sqlmodel import Session, select

from denizen.core.memory import archive
from denizen.core.memory.archive import Passage
from denizen.core.memory.rewriting import Author
from denizen.core.search.tags import tags_of
from denizen.core.store.database import Database
from denizen.core.store.tables import Entry
from tests.core.memory import probes
from tests.site import PUBLIC


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    database = Database(tmp_path_factory.mktemp("archive"))
    yield database
    database.close()


def passages(session: Session, bot):
    query = select(Entry).where(Entry.bot == bot, Entry.kind == "passage")
    return session.exec(query.order_by(Entry.id)).all()


async def saved(db, *texts, account="slack:ada"):
    bot = repr(texts)
    for text in texts:
        author = Author(origin="learned", account=account)
        await db.write(archive.insert, bot, Passage(text), author)
    return [entry.text for entry in await db.read(passages, bot)]


@pytest.mark.parametrize(
    ("one", "other", "kept"),
    [
        ("Ada keeps bees.", "ada keeps bees", 0),
        ("Ada has a cat called Miso.", "Ada still has the cat called Miso!", 0),
        ("Ada keeps bees in Leeds.", "Ada keeps bees in Leeds, England.", 1),
        ("🐝🐝", "🐝🐝", 0),
        ("アダは蜂を飼っている", "アダは蜂を飼っている。", 0),
    ],
)
async def test_near_duplicates_merge_into_the_fuller_one(db, one, other, kept):
    assert await saved(db, one, other) == [(one, other)[kept]]


@pytest.mark.parametrize(
    "texts",
    [
        ("The door code is 1234.", "The door code is 4321."),
        ("Ada does like green tea.", "Ada does not like green tea."),
        ("Ada owes Bob ten pounds.", "Bob owes Ada ten pounds."),
        ("Ada works nights at Leeds hospital.", "Ada's son works nights at Leeds hospital."),
        ("Ada's blood type is A+.", "Ada's blood type is A-."),
        ("Ada writes her games in C.", "Ada writes her games in C++."),
        ("Ada voted for plan A today.", "Ada voted for plan B today."),
        ("Ada can work on Sundays.", "Ada must work on Sundays."),
        ("🐝", "🐛"),
    ],
)  # fmt: skip
async def test_passages_that_claim_different_things_both_stay(db, texts):
    assert await saved(db, *texts) == list(texts)


async def test_lines_moved_out_of_a_block_that_everyone_writes_do_not_merge(db):
    assert len(await saved(db, "Likes tea.", "Likes tea!", account=None)) == 2


async def test_a_fact_saved_on_ten_turns_is_one_record_for_each_person_and_audience(moss, model):
    for turn in range(10):
        calls = probes.archive("Bees are kept.", f"t{turn % 2}") + probes.insert("human", "Bees.")
        await probes.use(moss, model, calls, **PUBLIC)
    await probes.use(moss, model, probes.archive("Bees are kept."))
    await probes.use(moss, model, probes.archive("Bees are kept."), user="bob", **PUBLIC)
    stored = await moss.bot.db.read(passages, "moss")
    assert [(entry.account, entry.scope) for entry in stored] == [
        ("slack:ada", "public"),
        ("slack:ada", "private:slack:ada"),
        ("slack:bob", "public"),
    ]
    assert await moss.bot.db.read(tags_of, [stored[0].id]) == {stored[0].id: ["t0", "t1"]}
    assert (await moss.say("!memory", **PUBLIC)).count("Bees.") == 1
