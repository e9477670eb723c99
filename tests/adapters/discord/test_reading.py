import asyncio

import pytest

from denizen.adapters.discord.reading import HIDDEN, WORDLESS
from tests.adapters.discord.kit import heard, listening
from tests.standins.discord import Stage
from tests.standins.host import MemoryHost
from tests.support import eventually


async def test_a_mention_arrives_in_the_core_s_terms(stage, host):
    ada, bob, channel = stage.person("ada"), stage.person("bob"), stage.channel()
    stage.guild.nicks[ada] = "Countess"
    crew = stage.server.add_role(stage.guild, "crew")
    secret = stage.server.add_thread(channel, "layoffs", private=True)
    async with listening(stage, host, gateway_url=None):
        text = f"ask <@!{bob.id}> or <@&{crew}> in <#{channel.id}> <#{secret.id}> <:hi:12> <t:0:R>"
        message = await heard(host, await stage.mention("ada", text))
    assert (
        message.text == "@Moss ask @bob or @crew in #main #private-thread :hi: 1970-01-01 00:00 UTC"
    )
    assert (message.account, message.name) == (f"discord:{ada.id}", "Countess")
    assert (message.audience, message.community) == ("community", stage.guild.id)
    assert (message.room, message.thread, message.addressed) == (channel.id, None, True)


async def test_only_what_addresses_the_bot_is_heard(stage, host):
    say, ada, channel = stage.server.say, stage.person("ada"), stage.channel()
    crew = stage.server.add_role(stage.guild, "crew")
    stage.guild.members[stage.bot].append(crew)
    async with listening(stage, host):
        lunch = say(ada, channel, "@everyone lunch")
        say(ada, channel, f"<@&{crew}> lunch")
        say(stage.person("bob"), channel, "coming", reply_to=lunch)
        say(stage.bot, channel, f"I am <@{stage.bot.id}>")
        dm = stage.server.dm_channel(ada, stage.bot)
        say(stage.bot, dm, "hello")
        say(ada, dm, "", type=6)  # pinned a message
        last = await heard(host, await stage.mention("ada", "hello"))
    assert list(host.messages.values()) == [last]


@pytest.mark.parametrize("intent", [False, True])
async def test_a_mention_of_the_bot_s_role_is_heard(stage, host, intent):
    stage.bot.content_intent = intent
    [role] = stage.guild.members[stage.bot]
    async with listening(stage, host, message_content=intent):
        said = stage.server.say(stage.person("ada"), stage.channel(), f"<@&{role}> hi")
        message = await heard(host, said)
    assert message.addressed
    assert message.text == ("@Moss hi" if intent else HIDDEN)


@pytest.mark.parametrize("ping", [True, False])
async def test_a_reply_to_the_bot_follows_what_it_answers(stage, host, ping):
    say, channel = stage.server.say, stage.channel()
    own = say(stage.bot, channel, "Tea?")
    async with listening(stage, host):
        await heard(host, say(stage.person("ada"), channel, "Yes", reply_to=own, ping_reply=ping))
    parent, reply = host.messages.values()
    assert (parent.id, parent.text, parent.author, parent.addressed) == (
        own.id,
        "Tea?",
        "self",
        False,
    )
    assert (reply.refers_to, reply.text) == ((own.id,), "Yes" if ping else HIDDEN)


@pytest.mark.parametrize("intent", [False, True])
async def test_another_person_s_message_is_context_if_it_can_be_read(stage, host, intent):
    stage.bot.content_intent = intent
    say, channel = stage.server.say, stage.channel()
    claim = say(stage.person("bob"), channel, "Cats are liquid")
    async with listening(stage, host, message_content=intent):
        asked = say(stage.person("ada"), channel, f"<@{stage.bot.id}> true?", reply_to=claim)
        assert (await heard(host, asked)).refers_to == (claim.id,)
    context = [message.text for message in host.messages.values() if not message.addressed]
    assert context == (["Cats are liquid"] if intent else [])


async def test_a_dm_without_text_is_described(stage, host):
    async with listening(stage, host):
        assert (await heard(host, await stage.dm("ada", ""))).text == WORDLESS


async def test_edits_and_deletions_are_reported(stage, host):
    server, ada, channel = stage.server, stage.person("ada"), stage.channel()
    async with listening(stage, host):
        one, two, three = (server.say(ada, channel, f"<@{stage.bot.id}> hi") for _ in range(3))
        server.edit(one, f"<@{stage.bot.id}> hello")
        server.edit(two, "never mind")
        server.delete(one)
        server.delete(two, three)
        await eventually(lambda: host.deletions == [one.id, two.id, three.id])
    assert host.edits == [(one.id, "@Moss hello"), (two.id, HIDDEN)]


async def test_an_event_that_the_sdk_cannot_read_does_not_end_the_session(stage, host):
    async with listening(stage, host):
        stage.server.gateway.sessions[stage.bot].dispatch("CHANNEL_UPDATE", {"type": 0})
        await heard(host, await stage.mention("ada", "hi"))


async def test_messages_keep_their_order_when_the_host_is_slow(stage):
    class Slow(MemoryHost):
        async def receive(self, message):
            await asyncio.sleep(0.1 if "slow" in message.text else 0)
            await super().receive(message)

    host = Slow()
    async with listening(stage, host):
        await heard(host, first := await stage.mention("ada", "hi"))
        ids = [await stage.mention("ada", text) for text in ["slow", "quick"] * 3]
        await stage.redeliver()
        await heard(host, last := await stage.mention("ada", "bye"))
    assert list(host.messages) == [first, *ids, last]


async def test_two_bots_share_a_process_and_know_each_other_as_bots(stage, host):
    fern, fern_host = stage.server.add_user("Fern", bot=True), MemoryHost()
    stage.server.join(stage.guild, fern)
    async with listening(stage, host), listening(stage, fern_host, token=fern.token):
        to_moss = stage.server.say(fern, stage.channel(), f"<@{stage.bot.id}> hi")
        to_fern = stage.server.say(stage.bot, stage.channel(), f"<@{fern.id}> hi")
        assert (await heard(host, to_moss)).author == "bot"
        assert (await heard(fern_host, to_fern)).author == "bot"
    assert (list(host.messages), list(fern_host.messages)) == ([to_moss.id], [to_fern.id])


async def test_each_bot_keeps_its_own_addresses(stage, host):
    other_host = MemoryHost()
    async with Stage() as other, listening(stage, host), listening(other, other_host):
        await heard(host, await stage.dm("ada", "hi"))
        await heard(other_host, await other.dm("ada", "hi"))
        assert ("history", 200) in stage.server.rest.log


async def test_an_api_with_only_the_basic_routes_is_enough(stage, host):
    stage.server.rest.missing = {"history", "member", "channel", "gateway", "delete"}
    async with listening(stage, host):
        await heard(host, await stage.mention("ada", "hi"))
        assert (await heard(host, await stage.dm("ada", "hi"))).member_of is None


async def test_a_forward_is_read(stage, host):
    ada, extra = stage.person("ada"), {"message_snapshots": [{"message": {"content": "a\nb"}}]}
    async with listening(stage, host):
        said = stage.server.say(ada, stage.server.dm_channel(ada, stage.bot), "", extra=extra)
        assert (await heard(host, said)).text == "Forwarded:\n> a\n> b"


async def test_a_message_names_its_room_and_whom_it_mentions(stage, host):
    server, channel = stage.server, stage.channel("help")
    ada, bob, eve = map(stage.person, ("Ada", "Bob", "Eve"))
    text = f"<@{stage.bot.id}> ask <@{bob.id}> or <@!{bob.id}>"
    missed = server.say(ada, channel, text, reply_to=server.say(eve, channel, "Hm."))
    async with listening(stage, host, listen=[channel.id]) as adapter:
        live = server.say(ada, server.add_thread(channel, "A question"), text)
        messages = [await heard(host, missed), await heard(host, live)]
        messages += [m async for m in adapter.past(None) if m.user == ada.id]
    assert [(m.room_name, m.mentions) for m in messages] == [("help", (bob.id,))] * 4


async def test_a_private_thread_names_the_channel_that_it_is_in(stage, host):
    server, channel = stage.server, stage.channel("help")
    async with listening(stage, host):
        thread = server.add_thread(channel, "Aside", private=True)
        said = server.say(stage.person("Ada"), thread, f"<@{stage.bot.id}> hello")
        message = await heard(host, said)
    assert (message.room, message.parent_room) == (thread.id, channel.id)
