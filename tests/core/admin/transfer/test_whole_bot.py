import asyncio
import json

from denizen.config.loader import load_config
from denizen.core.memory import erasure, people
from denizen.core.store.tables import Summary
from tests.site import CHANNEL, PUBLIC, Site
from tests.standins.model import call


async def live_a_little(site, model):
    site.configure(blocks=[{"label": "board", "value": "Market on Friday"}])
    site.write_bot(reminders=True, shared_blocks=["board"])
    async with site.open() as moss:
        model.script(
            call("memory_insert", label="human", new_string="Keeps bees")
            + call("archival_memory_insert", content="Ada's hives face south", tags=["bees"])
            + call("set_reminder", text="Feed the hives", in_minutes=600),
            "Noted.",
            call("memory_replace", label="human", old_string="bees", new_string="ten hives"),
            "Changed.",
        )
        await moss.say("I keep bees, and my hives face south")
        await moss.say("Ten hives, really")
        await moss.say("Hello all", "bob", **CHANNEL)
        await moss.say("Hello again", "ada2", **PUBLIC)
        await moss.bot.db.write(people.link, "moss", "slack:ada", "slack:ada2")
        summary = Summary(conversation_id=2, first=1, last=2, text="Facts:\n- Bob said hello")
        await moss.bot.db.write(lambda session: session.add(summary))


async def test_an_export_gives_the_same_bot(site, model, denizen, tmp_path):
    await live_a_little(site, model)
    file, elsewhere = tmp_path / "moss.jsonl", Site(tmp_path / "elsewhere", model)
    await asyncio.to_thread(denizen, "export", "moss", file)
    (elsewhere.folder / "bots" / "moss.yaml").unlink()
    await asyncio.to_thread(denizen, "import", "moss", file, config=elsewhere.config)
    again = await asyncio.to_thread(denizen, "export", "moss", config=elsewhere.config)
    assert again.out == file.read_text()
    assert {line.get("table") for line in again.lines} >= {
        *("account", "entry", "tag", "line", "supersession", "source", "summary", "reminder")
    }

    await asyncio.to_thread(denizen, "import", "copy", file)  # beside the first, so with new ids
    async with site.open("copy", "moss") as (copy, moss):
        await copy.say("Which way do my hives face?", "ada2")
        for known in ("Keeps ten hives", "hives face south", "Market on Friday"):
            assert known in model.last.text
        assert "Keeps bees" not in model.last.text
        await copy.say("Which way do they face?", "ada", **PUBLIC)
        assert "hives" not in model.last.text
        await copy.bot.db.write(erasure.forget_person, "copy", "slack:ada")
        await copy.say("Which way do they face?")
        assert "hives" not in model.last.text
        await moss.say("Which way do they face?")
        assert "Keeps ten hives" in model.last.text


def test_no_secret_is_exported(site, denizen, tmp_path):
    server = {"command": ["python3", "--token", "sesame-4"], "env": {"DB": "sesame-5"}}
    site.write_bot(
        model={"api_key": "sesame-1"},
        platforms={"slack": {"bot_token": "xoxb-sesame-2", "app_token": "${APP_TOKEN}"}},
        tools=[{"mcp": server, "only": ["look"]}],
    )
    (site.folder / ".env").write_text("APP_TOKEN=xapp-sesame-3\n")
    done = denizen("export", "moss")
    assert "sesame" not in done.out
    slack = {"bot_token": "${MOSS_PLATFORMS_SLACK_BOT_TOKEN}", "app_token": "${APP_TOKEN}"}
    assert done.lines[0]["file"]["platforms"] == {"slack": slack}
    (tmp_path / "moss.af").write_text(done.out)
    assert "MOSS_MODEL_API_KEY" in denizen("import", "copy", tmp_path / "moss.af").out


def test_a_damaged_export_makes_nothing_and_no_file_is_overwritten(site, denizen, tmp_path):
    file = tmp_path / "moss.jsonl"
    denizen("export", "moss", file)
    assert "exists" in denizen("export", "moss", file, status=2).err
    header, *rows, end = whole = file.read_text().splitlines()
    orphan = json.dumps({"table": "tag", "row": {"entry_id": 99, "tag": "x"}})
    for lines in ([header, *rows], [header, end], [header, orphan, end], [header, "{", end]):
        file.write_text("\n".join(lines))
        assert "damaged or cut short" in denizen("import", "copy", file, status=2).err
    assert load_config(site.config).bot_names() == ["moss"]
    file.write_text("\r\n".join(whole), "utf-16")
    denizen("import", "copy", file)
    assert load_config(site.config).bot("copy").settings.persona == "I am Moss."
