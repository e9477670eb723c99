import pytest

from denizen.core.base.errors import OperatorError
from tests.operating import OWNER, answers, cli, live, queued
from tests.standins.model import Failure
from tests.support import eventually


async def test_parked_work_is_shown_and_a_running_bot_retries_it(site, model):
    model.script(Failure(400, "unknown parameter"))
    async with live(site) as moss:
        asked = await moss.send("two\nlines \x1b[2J")
        await moss.settle()
        assert await moss.say("a later one") == "Noted."
        shown = await cli(site, "queue")
        header, row = (line.split("\t") for line in shown.stdout.splitlines())
        row = dict(zip(header, row, strict=True))
        assert (row["state"], row["account"], row["message"]) == ("parked", "slack:ada", asked.id)
        assert row["text"] == "two lines \\x1b[2J" and "unknown parameter" in row["reason"]
        assert "1 to be tried again" in (await cli(site, "queue", "--retry", row["number"])).stderr
        await moss.settle()
        await eventually(lambda: "Noted." in answers(moss, asked))


async def test_all_means_what_is_parked_for_the_bot_that_is_named(site, model):
    site.write_bot("fern")
    model.script(*[Failure(400)] * 3)
    async with site.open("moss", "fern") as (moss, fern):
        for bot in (moss, moss, fern):
            await bot.say("hi")
        await cli(site, "pause", "moss")
        await moss.say("hi")
    ferns = next(row["number"] for row in await queued(site) if row["bot"] == "fern")
    with pytest.raises(OperatorError, match="no parked work"):
        await cli(site, "queue", "moss", "--drop", ferns)
    await cli(site, "queue", "moss", "--drop", "all")
    assert [row["state"] for row in await queued(site)] == ["parked", "paused"]
    await cli(site, "queue", "--retry", "all")
    assert [row["state"] for row in await queued(site)] == ["waiting", "paused"]


async def test_one_wrong_number_and_nothing_is_done(site):
    async with live(site, approval=True) as moss:
        await moss.say("hi")
    (held,) = await queued(site)
    for command in ("approve", "reject"):
        with pytest.raises(OperatorError, match="no held work has the number 99"):
            await cli(site, command, held["number"], 99)
    with pytest.raises(OperatorError, match="no parked work"):
        await cli(site, "queue", "--retry", held["number"])  # no way round an approval
    assert await queued(site) == [held]


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["queue", "mos"], "did you mean 'moss'"),
        (["queue", "--retry", "soon"], "takes a number"),
        (["queue", "--drop", "9" * 5000], "takes a number"),
        (["queue", "--retry", "all", "--drop", "all"], "choose one"),
        (["pause", "mos"], "did you mean 'moss'"),
        (["pause", "moss", "--conversation", ""], "no such message"),
        (["pause", "moss", "--conversation", "%"], "no such message"),
        (["retract", "moss", "nothing"], "no such post"),
        (["approve", "9" * 30], "no held work"),
    ],
)
async def test_bad_input_is_explained(site, words, error):
    with pytest.raises(OperatorError, match=error):
        await cli(site, *words)
    assert not site.sql("SELECT 1 FROM state WHERE key = 'paused'")


async def test_a_conversation_is_paused_by_the_link_of_a_message(site):
    async with live(site) as moss:
        await moss.say("hi", id="C1:1700000000.000100")
        link = "https://a.slack.com/archives/C1/p1700000000000100"
        await cli(site, "pause", "moss", "--conversation", link)
        assert await moss.say("hi") is None and await moss.say("hi", OWNER) == "Noted."


async def test_a_brake_works_while_the_bots_file_is_broken(site):
    (site.folder / "bots" / "moss.yaml").write_text("persona: [")
    assert "moss is paused" in (await cli(site, "pause", "moss")).stderr


def test_the_real_command_explains_a_damaged_store(site):
    site.data.mkdir()
    (site.data / "denizen.db").write_text("rubble" * 100)
    (line,) = site.run("queue", status=2).stderr.splitlines()
    assert "denizen.db: this is not a database" in line
