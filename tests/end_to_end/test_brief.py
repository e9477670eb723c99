"""bots/examples/brief, from real audio to Slack, killed at every stage on the way."""

import asyncio
import json
import re
from importlib.resources import files

from ruamel.yaml import YAML

from tests.core.abilities.events.kit import by_bot
from tests.end_to_end.processes import Run, unfinished
from tests.media import voice_note
from tests.standins.model import call
from tests.standins.slack.server import POST


def install(site, slack):
    """The example's own files, with the stand-in's address and a smaller Whisper."""
    example = files("denizen") / "bots/examples/brief"
    (site.folder / "bots/moss.yaml").unlink()
    (site.folder / "bots/editor.yaml").write_text((example / "editor.yaml").read_text())
    scribe = YAML(typ="safe").load((example / "scribe.yaml").read_text())
    scribe["platforms"]["slack"] = slack.settings
    site.write_bot("scribe", **scribe, attachments={"transcriber": "local/openai/whisper-tiny"})


class Crew:
    """Plays both bots' model, and hangs when it comes to the stage named in `hang_at`."""

    def __init__(self):
        self.hang_at, self.reached = None, []

    async def answer(self, stage, given):
        self.reached.append(stage)
        if stage == self.hang_at:
            await asyncio.Future()
        return given

    def scribe(self, request):
        if "Give them this brief" in request.said:
            return self.answer("relay", json.loads(request.said.splitlines()[-1])["text"])
        note = call("emit_note", title="A note", kind="task", text=request.said.splitlines()[-1])
        return self.answer("note", "Filed.") if request.results else note

    def editor(self, request):
        notes = [json.loads(line)["text"] for line in re.findall(r"\{.*\}", request.said)]
        brief = call("emit_brief", text=f"Brief: {' / '.join(notes)}")
        return self.answer("brief", "Done.") if request.results else brief


def let_morning_come(site):
    change = "json_set(value, '$.morning.due', '2026-01-05T07:30:00+00:00')"
    site.sql(f"UPDATE state SET value = {change} WHERE key = 'schedules'")


async def test_one_brief_with_every_note_however_often_it_is_killed(site, model, slack):
    ada, crew = slack.person("Ada"), Crew()
    dm = slack.workspace.add_channel("", "im", [ada])
    audio = await asyncio.to_thread(voice_note, "I must call my sister tomorrow morning.", "mp4")
    model.always["reply"] = by_bot(scribe=crew.scribe, editor=crew.editor)
    install(site, slack)

    async def kill_at(stage):
        crew.hang_at, crew.reached = stage, []
        async with Run(site) as run:
            await run.until(lambda: stage in crew.reached, timeout=550)
        crew.hang_at = None

    async def kill_while_posting():
        """Slack takes the post, and the bot never hears that it did."""
        gate, before = slack.gate(POST), slack.calls[POST]
        gate.clear()
        slack.faults[POST].append("lose")
        async with Run(site) as run:
            await run.until(lambda: slack.calls[POST] > before)
            gate.set()
            await run.until(lambda: not slack.faults[POST])

    async with Run(site) as run:  # killed with the clip stored, and unheard
        await slack.ready()
        await run.until(lambda: site.sql("SELECT * FROM state WHERE key = 'schedules'"))
        clip = slack.upload("audio_message.m4a", audio, "audio/mp4")
        slack.workspace.say(dm, ada, "", subtype="file_share", files=[clip])
        await run.until(lambda: unfinished(site))
    assert not model.requests
    await kill_at("note")  # with the note made, and its turn not committed
    await kill_while_posting()  # the confirmation
    slack.workspace.say(dm, ada, "Buy figs.")  # while it is down
    async with Run(site) as run:
        await run.until(lambda: len(slack.workspace.posts()) == 2 and not unfinished(site))
    let_morning_come(site)
    await kill_at("brief")
    await kill_at("relay")
    await kill_while_posting()  # the brief
    async with Run(site) as run:
        await run.says("is on slack as")  # a late kill may have left it nothing to finish
        await run.until(lambda: not unfinished(site))
        assert await run.stop() == 0

    assert [channel for channel, _ in slack.workspace.posts()] == [dm] * 3
    *confirmations, brief = [post.text for post in await slack.posts()]
    assert confirmations == ["Filed."] * 2
    assert re.fullmatch(r"Brief: [^/]*sister tomorrow[^/]* / Buy figs\.", brief), brief
    assert site.sql("SELECT name, count(*) FROM event GROUP BY name") == [
        ("brief", 1),
        ("morning", 1),
        ("note", 2),
    ]
