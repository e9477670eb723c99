"""The story of `bots/examples/assistant.yaml`, through Bolt, with real audio and a real Whisper."""

import asyncio

from denizen.adapters.slack.tools import WORKING
from tests.end_to_end.example_bots import idle, install, posted, serving
from tests.media import pdf, png, voice_note
from tests.standins.model import call
from tests.support import eventually


async def test_an_assistant_takes_text_files_and_voice_notes(site, model, slack):
    space, ada = slack.workspace, slack.person("Ada")
    dm = space.add_channel("", "im", [ada])
    spoken = await asyncio.to_thread(
        voice_note, "Please remind me to call my sister tomorrow morning.", "mp4"
    )
    install(site, "assistant.yaml", {"slack": slack})

    def share(text, *file):
        return space.say(dm, ada, text, subtype="file_share", files=[slack.upload(*file)])

    async def once_the_sign_shows(_):
        await eventually(lambda: any(name == WORKING for *_, name in set(space.reactions)))
        return call("memory_insert", label="tasks", new_string="Renew the lease")

    async with serving(site, {"slack": slack}):
        model.script(once_the_sign_shows, call("slack_react", name="thumbsup"), "On your list.")
        first = space.say(dm, ada, "I have to renew the lease")
        await posted(slack, "On your list.")

        model.script("The rent is 950.")
        share("what is the rent?", "lease.pdf", pdf(["Monthly rent: 950 euros"]), "application/pdf")
        await posted(slack, "The rent is 950.")
        assert "Monthly rent: 950 euros" in model.last.text
        assert "Renew the lease" in model.last.text

        model.script("It is red.")
        share("which colour?", "door.png", png(), "image/png")
        await posted(slack, "It is red.")
        assert "data:image/" in str(model.last.messages[-1])

        model.script("I have that down.")
        share("", "audio_message.m4a", spoken, "audio/mp4")
        await posted(slack, "I have that down.", timeout=900)  # Whisper has to load
        assert "sister tomorrow" in model.last.said.lower()

        # With no right to read files it gets Slack's sign-in page, and says so rather than read it.
        slack.scopes.remove("files:read")
        model.script("Tuesday suits.")
        share("does Tuesday suit?", "notes.txt", b"minutes", "text/plain")
        assert "could not read `notes.txt`" in (await posted(slack, "Tuesday suits.")).text
        assert "Sign in" not in model.last.text

        # What Ada told it is hers alone, and she can see it by the slash command.
        await slack.dm("Bo", "what is the rent on the lease?")
        await posted(slack, "Noted.")
        assert "950 euros" not in model.last.text and "Renew the lease" not in model.last.text
        slack.command(dm, ada, "memory")
        [(_, reader, notes)] = await eventually(lambda: space.ephemeral)
        assert reader == ada and "Renew the lease" in notes
        await idle(site)
    assert space.reactions == {(dm, first, "thumbsup")}
    assert len(await slack.posts()) == 6
