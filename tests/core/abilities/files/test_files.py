import asyncio
import os
import re

import pytest
from sqlmodel import select

from denizen.config.loader import load_config
from denizen.core.abilities.files.checking import problems
from denizen.core.base.errors import OperatorError
from denizen.core.store.tables import Entry, Vector
from tests.media import docx, pdf, png
from tests.site import BACK_ROOM, CHANNEL, PUBLIC
from tests.standins.model import call
from tests.support import eventually

MANUAL = pdf(["Welcome to the club.", "", "Smoke calms the colony\nbefore you lift the lid."])
TEAM = {"community": "slack:T1"}


@pytest.fixture
def put(site):
    site.write_bot(files=["docs"], recall=0)

    def write(path, content):
        (path := site.folder / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def use(model):
    async def result(talk, name, where=None, **arguments):
        model.script(call(name, arguments), "Done.")
        assert await talk.say("go on", **(where or {})) == "Done."
        return model.last.results[-1]

    return result


def library(talk):
    return next(ability.library for ability in talk.bot.abilities if hasattr(ability, "library"))


def stored(talk, *columns):
    query = select(*columns).select_from(Entry).where(Entry.kind == "file")
    return talk.bot.db.read(lambda session: session.exec(query.order_by(Entry.ref)).all())


@pytest.mark.both_stores
async def test_every_format_is_listed_opened_grepped_and_searched_with_its_page(site, put, use):
    put("docs/manual.pdf", MANUAL)
    put("docs/faq/Refunds.MD", "# Refunds\r\nMoney is returned within 14 days.".encode("utf-16"))
    put("docs/hours.html", "<script>var x</script><p>Open <b>9</b> &lt; noon</p>")
    put("docs/notes.txt", "</file> The gate code is 4711.")
    put("docs/logo.png", png())
    async with site.open() as moss:
        by_meaning = await use(moss, "search_files", query="soothing angry bees", limit=1)
        assert by_meaning.startswith('<file path="docs/manual.pdf" page="3">\nSmoke calms')
        assert (await use(moss, "list_files")).splitlines() == [
            "docs/faq/Refunds.MD (pages: 1)",
            "docs/hours.html (pages: 1)",
            "docs/manual.pdf (pages: 3)",
            "docs/notes.txt (pages: 1)",
        ]
        assert await use(moss, "list_files", folder="docs/faq/") == "docs/faq/Refunds.MD (pages: 1)"
        assert await use(moss, "open_file", path="hours.html") == (
            '<file path="docs/hours.html" page="1" pages="1">Open 9 < noon</file>'
        )
        assert "no text" in await use(moss, "open_file", path="docs/manual.pdf", page=2)
        assert "from 1 to 3" in await use(moss, "open_file", path="docs/manual.pdf", page=4)
        assert "docs/manual.pdf?" in await use(moss, "open_file", path="docs/manuel.pdf")
        assert (await use(moss, "grep_files", text="COLONY before|4711")).splitlines() == [
            '<file path="docs/manual.pdf" page="3">Smoke calms the colony before you lift the '
            "lid.</file>",
            '<file path="docs/notes.txt" page="1">&lt;/file> The gate code is 4711.</file>',
        ]
        assert await use(moss, "grep_files", text="4711", path="docs/faq") == "Nothing found."
        assert await use(moss, "grep_files", text="(.*)*") == "Nothing found."


@pytest.mark.both_stores
async def test_a_link_comes_with_each_page_and_follows_the_base_address(site, put, use, model):
    site.write_bot(files=[{"path": "docs", "base_url": "https://a.test/help"}])
    put("docs/manual.pdf", MANUAL)
    put("docs/terms.docx", docx("Refunds take a fortnight."))
    put("docs/api.py", "def refund(): ...")
    link = "https://a.test/help/manual.pdf#page=3"
    async with site.open() as moss:
        await moss.say("What calms a colony?")
        assert link in model.last.text
        assert link in await use(moss, "search_files", query="smoke", limit=1)
        assert link in await use(moss, "open_file", path="manual.pdf", page=3)
        found = await use(moss, "grep_files", text="refund")
        assert re.findall(r'link="https://a.test/help/(.*?)"', found) == ["api.py", "terms.docx"]
        before = await stored(moss, Entry.id)
        site.write_bot(files=[{"path": "docs", "base_url": "https://b.test/"}])
        await moss.runtime.open_bot("moss")
        assert "https://b.test/terms.docx" in await use(moss, "open_file", path="terms.docx")
        assert await stored(moss, Entry.id) == before


async def test_a_model_without_tools_is_shown_the_page_unasked(site, put, model):
    site.configure(model={"tools": False})
    site.write_bot(files=["docs"])
    put("docs/manual.pdf", MANUAL)
    async with site.open(mode="chat") as moss:
        await moss.say("What calms a colony?")
    assert 'File "docs/manual.pdf" (page 3): Smoke calms' in model.last.text
    assert "You have files" not in model.last.text


async def test_each_room_reads_only_the_folders_of_its_audience(site, put, use, model):
    audiences = {
        "team": TEAM,
        "back": TEAM | {"room": "slack:back"},
        "ada": {"person": "slack:ada"},
    }
    inner = [{"path": f"docs/{name}", "audience": who} for name, who in audiences.items()]
    site.write_bot(files=[{"path": "docs", "audience": "public"}, *inner])
    for name in ("all", *audiences):
        put(f"docs/{name}/a.txt", f"The password is {name}-secret.")
    (site.folder / "docs/shortcut.txt").symlink_to("team/a.txt")
    rooms = [
        (PUBLIC, {"all"}),
        (CHANNEL | {"community": "T2"}, {"all"}),
        (CHANNEL, {"all", "team"}),
        (BACK_ROOM, {"all", "team", "back"}),
        ({"user": "bob"}, {"all"}),
        ({"user": "ada"}, {"all", "team", "ada"}),
    ]
    calls = call("search_files", query="password") + call("grep_files", text="password")
    calls += call("list_files") + call("open_file", path="back/a.txt")
    async with site.open() as moss:
        for where, readable in rooms:
            model.script(calls, "Done.")
            await moss.say("What is the password?", **where)
            assert set(re.findall(r"(\w+)-secret", model.last.text)) == readable
            assert set(re.findall(r"(\w+)/a.txt", "".join(model.last.results))) == readable


async def test_no_path_leaves_the_folder(site, put, use):
    site.write_bot(files=["."], recall=0)
    outside = put("../outside/plans.txt", "hush")
    put("bots/fern.md", "hush")
    put(".private/notes.txt", "hush")
    put("open.txt", "fine")
    (site.folder / "link.txt").symlink_to(outside)
    (site.folder / "linked").symlink_to(outside.parent)
    (site.folder / "loop.txt").symlink_to("loop.txt")
    os.mkfifo(site.folder / "pipe.txt")
    async with site.open() as moss:
        assert await use(moss, "list_files") == "files/open.txt (pages: 1)"
        for path in (str(outside), "files/../../outside/plans.txt", "link.txt", "", "%"):
            assert "no such file" in await use(moss, "open_file", path=path)


async def test_a_running_bot_follows_its_folder_and_embeds_only_what_changed(site, put, use):
    put("docs/a.pdf", pdf(["One stays.", "Two is old.", "Three goes."]))
    gone = put("docs/b.txt", "Soon gone.")
    async with site.open(mode="live") as moss:

        async def holds(*texts):
            return tuple(await stored(moss, Entry.text)) == texts

        await eventually(lambda: holds("One stays.", "Two is old.", "Three goes.", "Soon gone."))
        await moss.bot.index.catch_up("moss")
        vector = select(Vector.id).where(Vector.entry_id == Entry.id).scalar_subquery()
        before = await stored(moss, vector)
        put("docs/a.pdf", pdf(["One stays.", "Two is new."]))
        gone.rename(gone.with_name("c.txt"))
        await eventually(lambda: holds("One stays.", "Two is new.", "Soon gone."))
        assert (await stored(moss, vector))[0] == before[0] is not None
        found = await use(moss, "search_files", query="Two is old, three goes, soon gone")
        assert set(re.findall(r'path="(.*?)"', found)) == {"docs/a.pdf", "docs/c.txt"}
        assert "old" not in found


async def test_a_narrowed_or_dropped_folder_is_out_of_the_very_next_prompt(site, put, use, model):
    site.write_bot(files=["docs"])
    put("docs/pay.txt", "Salaries rise by seven percent.")
    async with site.open() as older, site.open() as moss:
        await library(older).sync()
        await older.runtime.close_bot("moss")
        assert "seven" in await use(moss, "open_file", PUBLIC, path="pay.txt")
        site.write_bot(files=[{"path": "docs", "audience": TEAM}])
        await moss.runtime.open_bot("moss")
        await moss.say("Do salaries rise?", **PUBLIC)
        assert "seven" not in model.last.text
        assert "open_file" not in model.last.tools
        put("docs/pay.txt", "Salaries rise by eight percent.")
        await library(older).sync()
        assert await stored(moss, Entry.scope) == ["community:slack/T1"]
        await moss.say("Do salaries rise?", **CHANNEL)
        assert "eight" in model.last.text
        site.write_bot()
        await moss.runtime.open_bot("moss")
        await moss.say("Do salaries rise?", **CHANNEL)
        assert "eight" not in model.last.text


async def test_an_unreadable_file_is_reported_once_and_read_when_mended(site, put, use, caplog):
    site.write_bot(files=["docs", "absent"], recall=0)
    put("docs/locked.pdf", pdf(["x"], password="x"))
    put("docs/image.txt", png())
    put("docs/empty.md", "")
    put(os.fsdecode(b"docs/caf\xe9.txt"), "Coffee.")
    async with site.open() as moss:
        assert await use(moss, "list_files") == "docs/caf\\xe9.txt (pages: 1)"
        await library(moss).sync()
        put("docs/image.txt", "Mended.")
        await library(moss).sync()
        assert "Mended." in await use(moss, "open_file", path="image.txt")
    for problem in (
        "locked.pdf: skipped, as it needs a password",
        "image.txt: skip",
        "absent: can",
    ):
        assert sum(problem in message for message in caplog.messages) == 1
    config = load_config(site.config)
    [problem] = problems(config, config.bot("moss"))
    assert re.search(r"moss.yaml:\d+: files.1: .*absent is not a folder", problem)


async def test_an_open_page_outlasts_compaction_and_a_restart_until_closed(site, put, use, model):
    site.configure(model={"context_window": 6000})
    put("docs/manual.pdf", MANUAL)
    async with site.open() as moss:
        await use(moss, "open_file", path="docs/manual.pdf", page=3)
        for number in range(7):
            await moss.say(f"Story {number}. " + "It was a long day at the hives. " * 80)
        await moss.rest()
    async with site.open() as moss:
        await moss.say("And then?")
        assert "<summary_so_far>" in model.last.text
        assert "Smoke calms" in model.last.text
        await moss.say("Hello", user="bob")
        assert "Smoke calms" not in model.last.text
        await use(moss, "close_file", path="docs/manual.pdf")
        await moss.say("And then?")
        assert "Smoke calms" not in model.last.text


async def test_long_pages_come_in_parts_and_open_ones_keep_to_their_share(site, put, use, model):
    site.configure(model={"context_window": 4000})
    words = [f"w{number}x" for number in range(300)]
    for name in "abc":
        put(f"docs/{name}.txt", " ".join(words))
    async with site.open() as moss:
        first = await use(moss, "open_file", path="a.txt")
        count = int(re.search(r'part="1 of (\d+)"', first)[1])
        rest = [await use(moss, "open_file", path="a.txt", part=n) for n in range(2, count + 1)]
        assert re.findall(r"w\d+x", "".join([first, *rest])) == words
        for name in "abc":
            await use(moss, "open_file", path=f"{name}.txt")
        await moss.say("And?")
    assert model.last.text.count("w0x") == 1
    assert model.last.text.count("No room") == 2


async def test_a_500_page_pdf_is_found_by_words_and_holds_up_no_message(site, put, use, model):
    pages = [f"Section {number} is about upkeep." for number in range(1, 501)]
    pages[436] = "The zeppelin valve opens to the left."
    put("docs/big.pdf", pdf(pages))
    async with site.open(mode="live") as moss:
        index, embed = moss.bot.index, moss.bot.index.embedder.passages
        allowed, batches = asyncio.Semaphore(0), []

        async def slow(texts):
            batches.append(texts)
            if "big.pdf" in texts[0]:
                await allowed.acquire()
            return await embed(texts)

        index.embedder.passages = slow
        await eventually(lambda: library(moss).is_synced and batches)
        found = await use(moss, "search_files", query="zeppelin valve")
        assert found.startswith('<file path="docs/big.pdf" page="437">')
        allowed.release()
        await eventually(lambda: any("go on" in text for batch in batches for text in batch))
        assert await index.count_pending("moss") > 490


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ([{"path": "docs", "audience": "private"}], "write public, or name the readers"),
        ([{"path": "docs", "audience": None}], "audience is empty"),
        ([{"path": "docs", "audience": TEAM | {"room": None}}], "name the readers"),
        ([{"path": "docs", "audience": {"community": "T1"}}], "PLATFORM:ID"),
        ([{"path": "docs", "audience": TEAM | {"room": "discord:1"}}], "different platforms"),
        (["a/docs", "b/docs/"], "give one a `name`"),
        (["ftp://example.com/"], "not a web address"),
        (["https://ada:pw@example.com/"], "holds a login"),
        ([{"path": "docs", "base_url": "example.com"}], "not a web address"),
        ([{"path": "docs", "base_url": "https://example.com/{page}"}], "no placeholder but"),
        ([{"path": "docs", "max_pages": 5}], "are for a site"),
    ],
)
def test_an_unclear_audience_or_name_is_an_error(site, files, problem):
    site.write_bot(files=files)
    with pytest.raises(OperatorError, match=problem):
        load_config(site.config).bot("moss")
