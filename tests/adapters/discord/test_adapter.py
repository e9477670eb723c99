import socket
from datetime import UTC, datetime

import pytest

from denizen.adapters.discord import Discord
from denizen.adapters.discord.tools import discord_react
from denizen.config.places import Destination
from denizen.core.base.errors import Gone, OperatorError, Refused, ToolError, TryLater
from denizen.core.platform.interface import Action, PlatformTurn
from tests.adapters.discord.kit import connected, heard, listening
from tests.adapters.kit import listen, post
from tests.standins.discord.world import FORUM, REACT, VIEW
from tests.support import eventually


@pytest.mark.parametrize("slash", ["", "/"])
async def test_connecting_gives_the_name_and_opens_no_gateway(stage, host, slash):
    async with connected(stage, host, api_base=stage.server.api_base + slash):
        assert stage.server.gateway.identifies == 0
    adapter = Discord(**stage.settings).adapter(host)
    assert await adapter.connect() == "Moss"
    await adapter.close()


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"token": "a.wrong.secret"}, "token"),
        ({"token": "a.wrong\n.secret"}, "token"),
        ({"token": ""}, "token"),
        ({"message_content": True}, "message_content"),
        ({"listen": [1]}, "listen.*"),
    ],
)
async def test_a_bad_setting_is_one_line_that_names_its_key(stage, host, settings, key):
    stage.bot.content_intent = False
    with pytest.raises(OperatorError, match=f"^Discord.*platforms.discord.{key}.$") as error:
        async with connected(stage, host, **settings):
            pass
    assert "secret" not in str(error.value)


async def test_a_wrong_api_base_is_named(stage, host):
    with pytest.raises(OperatorError, match="api_base"):
        async with connected(stage, host, api_base=stage.server.api_base + "/x"):
            pass


async def test_the_gateway_s_refusals_reach_the_operator(stage, host):
    async with connected(stage, host, message_content=True) as adapter:
        stage.bot.content_intent = False
        with pytest.raises(OperatorError, match="message_content"):
            await adapter.listen()
        stage.bot.token = "reset"
        with pytest.raises(OperatorError, match="token"):
            await adapter.listen()


@pytest.mark.parametrize(("key", "scheme"), [("api_base", "http"), ("gateway_url", "ws")])
async def test_an_outage_is_for_a_later_try(stage, host, key, scheme):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}/"
        with pytest.raises(TryLater):
            async with connected(stage, host, **{key: address}) as adapter:
                await adapter.listen()


async def test_a_file_is_fetched_up_to_the_limit_even_after_its_address_expired(stage, host):
    server, ada = stage.server, stage.person("ada")
    file = server.upload("voice-message.ogg", b"x" * 500_000, "audio/ogg")
    async with listening(stage, host) as adapter:
        said = server.say(ada, server.dm_channel(ada, stage.bot), "", files=[file])
        message = await heard(host, said)
        [note] = message.attachments
        assert (message.text, note.media_type, note.size) == ("", "audio/ogg", 500_000)
        assert await adapter.download(note, 10) == b"x" * 11
        server.expire_addresses()
        assert len(await adapter.download(note, 500_000)) == 500_000
        server.delete(said)
        with pytest.raises(Gone):
            await adapter.download(note, 10)
        elsewhere = note.source | {"url": file["url"].replace("127.0.0.1", "localhost")}
        with pytest.raises(Refused, match="own host"):
            await adapter.download(note.model_copy(update={"source": elsewhere}), 10)


@pytest.mark.parametrize(("missing", "status"), [(set(), 204), ({"typing"}, 404)])
async def test_typing_is_no_post_and_fails_quietly(stage, host, missing, status):
    stage.server.rest.missing = missing
    async with connected(stage, host) as adapter, adapter.working({"channel": stage.channel().id}):
        await eventually(lambda: ("typing", status) in stage.server.rest.log)
    assert await stage.posts() == []


async def test_the_tool_reacts_once_to_the_message_in_hand(stage, host):
    said, acts = stage.server.say(stage.person("ada"), stage.channel(), f"<@{stage.bot.id}>"), []
    async with listening(stage, host) as adapter:
        turn = PlatformTurn(await heard(host, said), adapter, lambda *a: acts.append(a), None)
        for wrong in (":thumbsup:", "", "..", "👍 👍"):
            with pytest.raises(ToolError, match="one emoji"):
                await discord_react(wrong, turn)
        await discord_react("👍", turn)
        await discord_react("⌘", turn)
        good, unknown = (Action("k", datetime.now(UTC), *act) for act in acts)
        await adapter.act(good)
        await adapter.act(good)
        with pytest.raises(Gone):
            await adapter.act(unknown)
        stage.channel().deny[stage.bot.id] = REACT
        with pytest.raises(Refused, match="Add Reactions"):
            await adapter.act(good)
    assert said.reactions == {"👍"}


async def test_destinations_have_their_real_audience(stage, host):
    server, main, ada = stage.server, stage.channel(), stage.person("ada")
    back = server.add_channel(stage.guild, "back", deny={ada.id: VIEW})
    forum = server.add_channel(stage.guild, "bugs", type=FORUM)
    async with connected(stage, host) as adapter:
        rooms = [Destination(room=f"discord:{c.id}") for c in (main, back)]
        places = [
            await adapter.locate(to) for to in [*rooms, Destination(person=f"discord:{ada.id}")]
        ]
        for place in places:
            await adapter.send(post(place.route))
        for wrong in ({"room": forum.id}, {"room": 1}, {"room": "help"}, {"person": 1}):
            with pytest.raises(Refused):
                await adapter.locate(Destination(**{k: f"discord:{v}" for k, v in wrong.items()}))
    assert [(place.audience, place.community) for place in places] == [
        ("community", stage.guild.id),
        ("restricted", stage.guild.id),
        ("private", None),
    ]
    assert [p.conversation for p in await stage.posts()] == ["main", "back", "dm:ada"]


async def test_a_process_that_never_listens_sees_a_room_close(stage, host):
    channel = stage.channel()
    thread = stage.server.add_thread(channel, "open")
    async with connected(stage, host) as adapter:

        async def audiences():
            rooms = [Destination(room=f"discord:{room.id}") for room in (channel, thread)]
            return [(await adapter.locate(room)).audience for room in rooms]

        assert await audiences() == ["community"] * 2
        channel.deny, channel.allow = {stage.guild.id: VIEW}, {stage.bot.id: VIEW}
        assert await audiences() == ["restricted"] * 2
        assert (stage.server.gateway.identifies, host.state) == (0, {})

        missed = await stage.mention("ada", "before the lease moved here")
        async with listen(adapter):
            assert (await heard(host, missed)).audience == "restricted"
        channel.deny = {}
        assert await audiences() == ["community"] * 2
