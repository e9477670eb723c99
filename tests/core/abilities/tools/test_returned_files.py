from pathlib import Path

import pytest

from denizen import File, Refused
from denizen.core.abilities.tools import sandbox
from denizen.core.base.files import dump_file
from denizen.core.platform.local import LocalPlatform
from tests.rooms import Noting, delete, texts
from tests.standins.model import Failure, call
from tests.support import missing

CHART = '''
from pathlib import Path
from denizen import File

def chart(size: int = 3):
    """Draw a chart."""
    with Path("sent.txt").open("a") as sent:
        sent.write("drawn\\n")
    return "Sales rose.", File("../sales.png", b"zug" * size, "Sales by month.")
'''
SALES = File("sales.png", b"zug" * 3, "Sales by month.")


class Uploading(LocalPlatform):
    def postable(self, files):
        return files


async def test_a_file_outlives_a_failed_attempt_and_is_posted_once(site, model, give, sent):
    give(CHART)
    site.configure(model={"retries": 0})
    model.script(call("chart"), Failure(500), "Here.")
    async with site.open(mode="live") as moss:
        moss.surface.platform = Uploading()
        await moss.say("a chart?")
    (post,) = moss.posts
    assert (post.files, sent()) == ((SALES,), ["drawn"])
    text, line = post.text.split("\n")
    path, _, alt = line.removeprefix("[File: ").partition("] ")
    assert (text, Path(path).read_bytes(), alt) == ("Here.", SALES.data, SALES.description)
    assert dump_file(SALES)["data"] not in str(
        site.sql("SELECT payload FROM job") + site.sql("SELECT files FROM toolcall")
    )


async def test_a_file_that_cannot_be_posted_is_named(site, model, give):
    class Strict(Noting):
        async def send(self, post):
            if post.files:
                raise Refused("uploads are turned off")
            return await super().send(post)

    give(CHART)
    line = "I could not attach `sales.png` here."
    async with site.open(mode="live") as moss:
        model.script(call("chart"), "Here.", call("chart"), "Again.")
        moss.surface.platform = LocalPlatform()
        await moss.say("a chart?")
        moss.surface.platform, moss.surface.adapter = Uploading(), Strict(moss.posts.append)
        await moss.say("again?")
    assert texts(moss) == [f"Here.\n\n{line}", "Again.", line]


async def test_a_waiting_file_is_erased_with_its_turn(site, model, give):
    give(CHART, bot={"approval": True})
    model.script(call("chart"), "Here.")
    async with site.open(mode="live") as moss:
        moss.surface.platform = Uploading()
        asked = await moss.send("a chart?")
        await moss.settle()
        assert dump_file(SALES)["data"] in str(site.sql("SELECT payload FROM job"))
        await delete(moss, asked)
    assert dump_file(SALES)["data"] not in str(site.sql("SELECT payload FROM job"))


@pytest.mark.parametrize(("size", "told"), [(0, "it is empty"), (3_000_000, "over 8 MB")])
async def test_the_model_is_told_why_a_file_is_not_posted(site, give, use, size, told):
    give(CHART)
    async with site.open() as moss:
        assert told in (await use(moss, call("chart", size=size)))[0]


async def test_a_program_can_attach_a_file(site, model):
    if problem := sandbox.missing():
        missing(problem)
    site.write_bot(tools=["run_code"])
    codes = [
        "attach('a.csv', 'old')",
        "attach('a.csv', 'é', 'Sums.')",
        "attach('b', bytes(15**6 * 2))",
    ]
    model.script(*(call("run_code", code=code) for code in codes), "Here.")
    async with site.open() as moss:
        moss.surface.platform = Uploading()
        await moss.say("a table?")
    assert moss.posts[0].files == (File("a.csv", "é".encode(), "Sums."),)
    assert "A file was dropped" in model.last.results[2]
