from denizen.adapters.discord import Discord
from denizen.adapters.discord.commands import COMMANDS
from denizen.core.work.command_syntax import COMMANDS as LISTED
from tests.adapters.discord.kit import heard, listening
from tests.adapters.kit import post
from tests.standins.discord.interactions import EPHEMERAL
from tests.standins.discord.world import VIEW
from tests.standins.host import MemoryHost
from tests.support import eventually


def test_every_control_for_everyone_is_a_slash_command():
    assert {c["name"] for c in COMMANDS} == {
        n for n, usage in LISTED.items() if not usage.for_owners
    }


async def test_a_slash_command_is_stored_then_acknowledged_and_answered_privately(stage):
    slash, flags_when_stored = stage.server.interactions, []

    class Watching(MemoryHost):
        async def receive(self, message):
            flags_when_stored.append(typed.flags)
            await super().receive(message)

    host = Watching()
    back = stage.server.add_channel(stage.guild, "back", deny={"1": VIEW})
    async with listening(stage, host) as adapter:
        await eventually(lambda: slash.registered)
        typed = slash.type(stage.bot, stage.person("ada"), back, "forget", what="me")
        message = await heard(host, typed)
        first = await adapter.send(post(message.route, "Sure?"))
        await adapter.send(post(message.route, "Sure?", maybe_sent=True))
        await adapter.send(post(message.route, "More.", previous=first))
        await adapter.delete(first)
    assert (message.text, message.audience, message.room) == ("!forget me", "restricted", back.id)
    assert (flags_when_stored, typed.flags) == ([None], EPHEMERAL)
    assert (typed.original, typed.follow_ups) == ("Sure?", [("More.", EPHEMERAL | 1 << 2)])
    assert await stage.posts() == []


async def test_an_expired_command_is_answered_in_a_dm(stage, host):
    slash = stage.server.interactions
    async with listening(stage, host) as adapter:
        await eventually(lambda: slash.registered)
        typed = slash.type(stage.bot, stage.person("ada"), stage.channel(), "memory")
        message = await heard(host, typed)
        await eventually(lambda: typed.flags)
        typed.expired = True
        await adapter.send(post(message.route))
    assert [(p.text, p.conversation) for p in await stage.posts()] == [("Hello.", "dm:ada")]


async def test_a_dry_run_registers_nothing(stage, host):
    assert not Discord(**stage.settings).unseen().commands
    async with listening(stage, host, commands=False):
        await heard(host, await stage.mention("ada", "hi"))
    assert stage.server.interactions.registered == {}
