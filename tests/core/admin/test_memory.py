"""The rules of the operator's edits, which every surface shares."""

import pytest
from sqlalchemy import event

from denizen.core.admin import Conflict, blocks, items, passages, people
from denizen.core.audience import EVERYTHING
from denizen.core.base.errors import OperatorError
from denizen.core.memory.archive import Passage
from denizen.core.memory.rewriting import Author
from denizen.core.store.tables import Account, Line, Supersession, now
from tests.core.memory.probes import insert, prompt, rethink, use, view
from tests.site import CHANNEL, PUBLIC

DM = "private:slack:ada"


class Operator:
    def __init__(self, talk):
        self.bot, self.db = talk.bot, talk.bot.db

    async def write(self, label, text, scope="public", person="", append=True):
        await self.db.write(blocks.write, self.bot, label, person, text, scope, append=append)

    async def texts(self, label, view, person=""):
        return (await self.db.read(blocks.load, self.bot, person, view))[label].texts

    async def line(self, label, text, person=""):
        block = (await self.db.read(blocks.load, self.bot, person))[label]
        (found,) = [line for line in block.lines if line.text == text]
        return found

    async def edit(self, label, old, new=None, scope=None, person=""):
        line = await self.line(label, old, person)
        await self.db.write(blocks.edit_line, self.bot, line, new or old, scope or line.scope)

    async def numbers(self, label, person=""):
        return [one.number for one in await self.db.read(blocks.history, self.bot, label, person)]

    async def roll_back(self, label, number, person=""):
        await self.db.write(blocks.roll_back, self.bot, label, person, number)


@pytest.fixture
async def lore(site):
    site.write_bot(blocks=[{"label": "lore", "limit": 30}])
    async with site.open() as moss:
        yield Operator(moss)


async def test_on_an_open_bot_an_edit_replaces_lines_from_every_room(site, model):
    site.write_bot(privacy="open", owners=["slack:olga"])
    async with site.open() as moss:
        await use(moss, model, insert("human", "Rows."), **CHANNEL)
        await Operator(moss).write("persona", "I like tea.", DM)
        await Operator(moss).write("human", "Skis.", "public", "slack:ada", append=False)
        assert "Learned" in await moss.say("!teach tea => mead", "olga", **PUBLIC)
        shown = await view(moss, model)
    assert (shown["human"], shown["persona"]) == (["Skis."], ["I am Moss.", "I like mead."])


@pytest.mark.both_stores
@pytest.mark.parametrize("at_once", [False, True])
async def test_a_line_that_is_edited_and_narrowed_leaves_no_wording_in_public(lore, at_once):
    await lore.write("lore", "Code 1234.")
    if not at_once:
        await lore.edit("lore", "Code 1234.", "Code 5678.")
    await lore.edit("lore", "Code 1234." if at_once else "Code 5678.", "Code 5678.", DM)
    assert await lore.texts("lore", "public") == []
    assert await lore.texts("lore", DM) == await lore.texts("lore", None) == ["Code 5678."]


@pytest.mark.both_stores
@pytest.mark.parametrize(("was", "now"), [("public", DM), (DM, "public"), (DM, "room:slack/T1/b")])
async def test_a_change_of_audience_has_a_history_and_can_be_rolled_back(lore, was, now):
    async def seen():
        return [await lore.texts("lore", scope) for scope in ("public", DM, "room:slack/T1/b")]

    await lore.write("lore", "Code 1234.", was)
    before = await seen()
    for _ in range(2):
        await lore.edit("lore", "Code 1234.", scope=now)
    after = await seen()
    assert after != before
    first, second = await lore.numbers("lore")
    for number, expected in ((first, before), (first, before), (second, after), (0, [[]] * 3)):
        await lore.roll_back("lore", number)
        assert await seen() == expected


async def test_erasing_a_line_takes_its_copies_and_not_its_twin_for_another_audience(site, lore):
    await lore.write("lore", "Code 1234.", DM)
    key = f"L{(await lore.line('lore', 'Code 1234.')).id}"
    await lore.edit("lore", "Code 1234.", scope="community:slack/T1")
    await lore.write("lore", "Code 1234.", "community:slack/T2")
    await lore.db.write(lambda s: items.erase(s, items.find(s, lore.bot, EVERYTHING, key)))
    assert site.sql("SELECT scope FROM line WHERE text = 'Code 1234.'") == [("community:slack/T2",)]


async def test_an_edit_keeps_to_the_blocks_limit_and_to_current_lines(lore):
    await lore.write("lore", "The first.\nThe second.")
    stale = await lore.line("lore", "The first.")
    with pytest.raises(OperatorError, match="would have 31 characters"):
        await lore.edit("lore", "The first.", "x" * 19)
    await lore.edit("lore", "The first.", "x" * 18)
    with pytest.raises(Conflict):
        await lore.db.write(blocks.edit_line, lore.bot, stale, "Again.", "public")
    assert await lore.texts("lore", "public") == ["x" * 18, "The second."]


@pytest.mark.parametrize("learned", [False, True])
async def test_editing_or_rolling_back_emotion_reaches_the_prompt(moss, model, learned):
    operator = Operator(moss)

    async def shown(mood, *reasons):
        text = await prompt(moss, model)
        assert (await moss.bot.db.read(blocks.mood, moss.bot)).mood == mood
        assert [word for word in ("mill", "fair", "snow") if word in text] == [*reasons]

    if learned:
        await use(moss, model, rethink("emotion", "sad 0.9: the mill closed"))
    else:
        await operator.write("emotion", "sad 0.9: the mill closed")
    await operator.edit("emotion", "sad 0.9: the mill closed", "cheerful 0.8: the fair came")
    await shown("cheerful", "fair")
    await operator.edit("emotion", "cheerful 0.8: the fair came", "there is snow")
    await shown("cheerful", "snow")
    first, second, _ = await operator.numbers("emotion")
    for number, expected in (
        (first, ("sad", "mill")),
        (second, ("cheerful", "fair")),
        (0, ["calm"]),
    ):
        await operator.roll_back("emotion", number)
        await shown(*expected)


async def test_a_rollback_takes_few_statements_however_many_edits_it_undoes(lore):
    def edits(session):
        common = {"home": "moss", "label": "lore", "position": 1, "scope": "public"}
        for n in range(1000, 1300):
            session.add(Line(id=n, text=f"Edit {n}.", origin="operator", created=now(), **common))
        session.flush()
        session.add_all(Supersession(old_id=n, new_id=n + 1) for n in range(1000, 1299))

    def counted(session, number):
        statements = []
        event.listen(session.connection(), "before_cursor_execute", lambda *_: statements.append(1))
        blocks.roll_back(session, lore.bot, "lore", "", number)
        return len(statements)

    await lore.db.write(edits)
    for number in (1001, 1298):
        assert await lore.db.write(counted, number) < 40
        assert await lore.texts("lore", "public") == [f"Edit {number}."]


async def test_a_passage_like_another_is_kept_and_a_repeated_request_adds_one(site, lore):
    texts = ["The mill opens at nine", "The mill opens at nine daily"]
    for text in [*texts, texts[1]]:
        await lore.db.write(passages.add, lore.bot, Passage(text), Author())
    assert site.sql("SELECT text FROM entry ORDER BY id") == [(text,) for text in texts]


@pytest.mark.both_stores
async def test_people_are_found_whatever_the_case_or_accents(lore):
    names = ["Élodie", "Иван", "Łukasz", "STRAẞE", "İpek"]
    rows = [Account(bot="moss", key=f"x:{n}", person=one, name=one) for n, one in enumerate(names)]
    await lore.db.write(lambda session: session.add_all(rows))
    asked = [["élodie", "ELODIE", "e\u0301lo"], ["иван"], ["lukasz"], ["strasse"], ["ipek", "X:4"]]
    for name, spellings in zip(names, asked, strict=True):
        for words in spellings:
            assert [one.name for one in await lore.db.read(people.search, lore.bot, words)] == [
                name
            ]
