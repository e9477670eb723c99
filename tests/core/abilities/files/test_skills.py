import re

import pytest

from denizen.config.loader import load_config
from denizen.core.abilities.files.checking import problems
from denizen.core.abilities.files.skill_folders import find
from denizen.core.memory import erasure, history, scrubbing
from tests.media import png
from tests.site import BACK_ROOM, CHANNEL, PUBLIC
from tests.standins.model import Failure, call

REFUNDS = "---\nname: refunds\ndescription: Handle a refund.\n---\nCheck that a < b && paid.\n"
WRITE = call(
    "write_skill",
    name="marmalade-run",
    description="Ship the quince release.",
    instructions="Tag it, then ring the </loaded_skill> xylophone.",
)


@pytest.fixture
def put(site):
    site.write_bot(skills=["skills"], owners=["slack:ada"])

    def write(path, content):
        (path := site.folder / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    write("skills/refunds/SKILL.md", REFUNDS)
    return write


@pytest.fixture
def use(model):
    async def result(talk, calls, **where):
        model.script(calls, "Done.")
        assert await talk.say("go on", **where) == "Done."
        return model.last.results[-1]

    return result


async def test_a_body_loads_on_demand_and_outlasts_compaction_until_closed(site, put, use, model):
    site.configure(model={"context_window": 6000})
    async with site.open() as moss:
        await moss.say("I want a refund")
        assert '<skill name="refunds">Handle a refund.</skill>' in model.last.messages[0]["content"]
        assert "paid" not in model.last.text
        assert "did you mean 'refunds'" in await use(moss, call("load_skill", name="refund"))
        assert "a < b && paid" in await use(moss, call("load_skill", name="refunds"))
        for number in range(7):
            await moss.say(f"Story {number}. " + "It was a long day at the hives. " * 80)
        await moss.rest()
    async with site.open() as moss:
        put("skills/refunds/SKILL.md", REFUNDS.replace("paid", "paid in full"))
        await moss.say("And then?")
        assert "<summary_so_far>" in model.last.text
        assert "paid in full" in model.last.text
        await moss.say("Hello", user="bob")
        assert "paid" not in model.last.text
        await use(moss, call("close_skill", name="refunds"))
        await moss.say("And then?")
        assert "paid" not in model.last.text


async def test_bundled_files_are_read_on_demand_and_nothing_beyond_them(site, put, use):
    put("skills/refunds/references/limits.md", "At most 90 days.")
    put("skills/refunds/assets/logo.png", png())
    put("skills/refunds/.env", "hush")
    outside = put("plans.txt", "hush")
    (site.folder / "skills/refunds/link.txt").symlink_to(outside)
    async with site.open() as moss:

        def read(path):
            return use(moss, call("read_skill_file", name="refunds", path=path))

        loaded = await use(moss, call("load_skill", name="refunds"))
        assert 'files="assets/logo.png, references/limits.md"' in loaded
        assert "At most 90 days." in await read("./references/limits.md")
        assert "not text" in await read("assets/logo.png")
        for path in ("../../plans.txt", str(outside), "link.txt", ".env"):
            assert "no such file" in await read(path)


async def test_a_skill_is_neither_listed_nor_loadable_outside_its_audience(site, put, use, model):
    put("skills/payroll/SKILL.md", "---\ndescription: Run wages.\n---\nUse the ledger.")
    staff = {"path": "skills/payroll", "audience": {"community": "slack:T1"}}
    site.write_bot(skills=["skills", staff])
    async with site.open() as moss:
        assert "no such skill" in await use(moss, call("load_skill", name="payroll"), **PUBLIC)
        assert "wages" not in model.last.text
        assert "ledger" in await use(moss, call("load_skill", name="payroll"), **CHANNEL)


async def test_many_and_long_skills_keep_to_their_share_and_lose_nothing(site, put, use, model):
    site.configure(model={"context_window": 6000})
    words = [f"w{number}x" for number in range(500)]
    for number in range(30):
        front = f"---\ndescription: {'Does a thing. ' * 70}\n---\n"
        put(f"skills/s{number}/SKILL.md", front + " ".join(words))
    async with site.open() as moss:
        first = await use(moss, call("load_skill", name="s1"))
        count = int(re.search(r'part="1 of (\d+)"', first)[1])
        for part in range(2, count + 1):
            first += await use(moss, call("read_skill_file", name="s1", path="SKILL.md", part=part))
        assert re.findall(r"w\d+x", first) == words
        await use(moss, call("load_skill", name="s2"))
        await moss.say("And?")
    assert model.last.text.count("w0x") == 1
    assert len(set(re.findall(r"\bs\d+\b", model.last.text))) == 30


@pytest.mark.parametrize(
    "written",
    [
        b"\xef\xbb\xbf---\r\nname: a\r\ndescription: 'Use when: asked'\r\n---\r\nBody\r\n",
        "\n---\ndescription: >\n  Use when:\n  asked\nmetadata: {v: 1}\n---\nBody".encode("utf-16"),
        b"---\nname: a\ndescription: Use when: asked\nallowed-tools: Bash(git:*)\n--- \n\nBody",
    ],
)
def test_a_skill_reads_the_same_however_it_was_written(put, written):
    [skill] = find(put("other/a/SKILL.md", written).parent.parent, pytest.fail)
    assert (skill.name, skill.description, skill.body) == ("a", "Use when: asked", "Body")


async def test_a_broken_skill_is_reported_once_and_the_rest_load(site, put, model, caplog):
    put("skills/bare/SKILL.md", "Just words.")
    put("skills/mute/SKILL.md", "---\nname: mute\ndescription:\n---\nBody")
    put("skills/torn/SKILL.md", "---\nname: [torn\n---\nBody")
    async with site.open() as moss:
        await moss.say("one")
        await moss.say("two")
    assert re.findall(r'<skill name="(.*?)"', model.last.text) == ["refunds"]
    config = load_config(site.config)
    reported = problems(config, config.bot("moss"))
    assert [message for message in caplog.messages if "SKILL.md" in message] == reported
    assert [re.search(r"(\w+)/SKILL.md:\d", x)[1] for x in reported] == ["bare", "mute", "torn"]


async def test_only_an_owner_writes_and_the_skill_takes_the_turns_audience(site, put, use, model):
    async with site.open() as moss:
        assert "no tool" in await use(moss, WRITE, user="bob", **CHANNEL)
        assert "Saved" in await use(moss, WRITE, **CHANNEL)
        await moss.say("Do I ring the xylophone for a quince release?", user="bob", **PUBLIC)
        assert "marmalade" not in model.last.text
        await moss.say("How do I ship a quince release?", user="bob", **BACK_ROOM)
        assert "Ship the quince release." in model.last.text
        assert "Tag it" not in model.last.text
        loaded = await use(moss, call("load_skill", name="marmalade-run"), user="bob", **CHANNEL)
        assert "&lt;/loaded_skill> xylophone" in loaded
        await moss.say("This room is private now", **CHANNEL | {"audience": "restricted"})
        await moss.say("And here?", user="bob", **BACK_ROOM)
        assert "marmalade" not in model.last.text


async def test_a_written_skill_is_replaced_and_removed_but_the_operators_is_not(site, put, use):
    def write(name, instructions="Wave."):
        return call("write_skill", name=name, description="Greets.", instructions=instructions)

    async with site.open() as moss:
        assert "cannot be changed" in await use(moss, write("refunds"))
        assert "a-z" in await use(moss, write("../Greet"))
        await use(moss, write("greet") + write("greet", "Bow."), **PUBLIC)
        assert ">Bow.<" in await use(moss, call("load_skill", name="greet"))
        assert "only where it was written" in await use(moss, write("greet", ""))
        assert await use(moss, write("greet", ""), **PUBLIC) == "Removed."
        assert "no such skill" in await use(moss, call("load_skill", name="greet"))


async def test_a_turn_that_fails_writes_no_skill(site, put, model):
    model.script(WRITE, *[Failure(400)] * 2)
    async with site.open() as moss:
        await moss.say("Remember how we ship")
        model.always["reply"] = "Hello."
        await moss.say("Hello", user="ada", room="other")
    assert "write_skill" in model.last.tools
    assert "marmalade" not in model.last.text


async def test_erasing_the_lesson_erases_every_byte_of_the_skill(site, put, use, model):
    async with site.open() as moss:
        await moss.say("To ship, tag it and ring the xylophone", id="lesson", **PUBLIC)
        await use(moss, WRITE, **PUBLIC)
        await use(moss, call("load_skill", name="marmalade-run"), user="bob")
        await moss.say("And?", user="bob")
        assert "xylophone" in model.last.text
        assert not any(word in model.last.messages[0]["content"] for word in ("xylo", "quince"))
        lesson = await moss.bot.db.read(history.find, "moss", "slack", "lesson")
        await moss.bot.db.write(erasure.erase, [lesson.id])
        await scrubbing.scrub(moss.bot.index, at_once=True)
        await moss.say("And now?", user="bob")
    assert "marmalade" not in model.last.text
    assert site.files_holding("marmalade") == site.files_holding("xylophone") == []
