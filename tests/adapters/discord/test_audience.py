import pytest

from tests.adapters.discord.kit import heard, listening
from tests.standins.discord.world import MANAGE_MESSAGES, VIEW


async def place(stage, host, channel):
    said = stage.server.say(stage.person("ada"), channel, f"<@{stage.bot.id}> hi")
    message = await heard(host, said)
    return message.audience, message.community, message.room, message.thread


def closed(stage, *readers, **more):
    allow = dict.fromkeys((stage.bot.id, *readers), VIEW)
    deny = dict.fromkeys((stage.guild.id, *more.pop("barred", ())), VIEW)
    return stage.server.add_channel(stage.guild, "closed", allow=allow, deny=deny)


@pytest.mark.parametrize("announce", [True, False])
async def test_threads(stage, host, announce):
    guild, lobby, staff = stage.guild.id, stage.channel(), closed(stage)
    async with listening(stage, host):
        open_ = stage.server.add_thread(lobby, "a", announce=announce)
        private = stage.server.add_thread(lobby, "b", private=True, announce=announce)
        inner = stage.server.add_thread(staff, "c", announce=announce)
        assert await place(stage, host, open_) == ("community", guild, lobby.id, open_.id)
        assert await place(stage, host, private) == ("restricted", guild, private.id, None)
        assert await place(stage, host, inner) == ("restricted", guild, staff.id, inner.id)


async def test_a_room_that_cannot_be_looked_up_stands_alone(stage, host):
    stage.server.rest.missing.add("channel")
    async with listening(stage, host):
        thread = stage.server.add_thread(stage.channel(), "a", announce=False)
        assert await place(stage, host, thread) == ("restricted", None, thread.id, None)


async def test_a_channel_that_anyone_is_kept_from_is_restricted(stage, host):
    server, guild = stage.server, stage.guild
    rooms = [
        closed(stage),
        server.add_channel(guild, "a", deny={server.add_role(guild, "new"): VIEW}),
        server.add_channel(guild, "b", deny={stage.person("bob").id: VIEW}),
        server.add_channel(guild, "c", nsfw=True),
    ]
    async with listening(stage, host):
        for room in rooms:
            assert await place(stage, host, room) == ("restricted", guild.id, room.id, None)


async def test_a_channel_that_closes_is_restricted_from_then_on(stage, host):
    channel = stage.channel()
    async with listening(stage, host):
        assert (await place(stage, host, channel))[0] == "community"
        channel.deny, channel.allow = {stage.guild.id: VIEW}, {stage.bot.id: VIEW}
        stage.server.update_channel(channel)
        assert (await place(stage, host, channel))[0] == "restricted"


@pytest.mark.parametrize("by_id", [False, True])
async def test_a_gated_server(stage, host, by_id):
    server, guild = stage.server, stage.guild
    member, guest = server.add_role(guild, "Member"), server.add_role(guild, "Guest")
    mod = server.add_role(guild, "Mod", MANAGE_MESSAGES)
    inside, outside = ("restricted", guild.id), ("restricted", None)
    expected = {
        closed(stage, member): ("community", guild.id),
        closed(stage, member, mod, barred=[guest]): ("community", guild.id),
        closed(stage, mod): inside,
        server.add_thread(closed(stage, member), "a", private=True): inside,
        stage.channel("welcome"): outside,
        server.add_thread(stage.channel("welcome"), "b", private=True): outside,
        closed(stage, member, guest): outside,
        closed(stage, mod, stage.person("applicant").id): outside,
    }
    async with listening(stage, host, member_role=member if by_id else "Member"):
        assert {room: (await place(stage, host, room))[:2] for room in expected} == expected


async def test_a_server_without_the_member_role_is_not_gated(stage, host, caplog):
    async with listening(stage, host, member_role="Member"):
        assert (await place(stage, host, stage.channel()))[0] == "community"
    assert "has no role 'Member'" in caplog.text


async def test_a_dm_names_the_servers_that_the_person_is_in_now(stage, host):
    stage.server.add_guild(stage.bot)
    async with listening(stage, host):
        message = await heard(host, await stage.dm("ada", "hi"))
        assert (message.audience, message.community) == ("private", None)
        assert message.member_of == (stage.guild.id,)
        await heard(host, await stage.mention("bob", "bye"))
        del stage.guild.members[stage.person("bob")]
        assert (await heard(host, await stage.dm("bob", "hi"))).member_of == ()


async def test_membership_needs_the_member_role(stage, host):
    stage.guild.members[stage.person("ada")] = [stage.server.add_role(stage.guild, "Member")]
    async with listening(stage, host, member_role="Member"):
        assert (await heard(host, await stage.dm("ada", "hi"))).member_of == (stage.guild.id,)
        assert (await heard(host, await stage.dm("bob", "hi"))).member_of == ()


async def test_membership_in_doubt_does_not_count(stage, host):
    stage.server.rest.faults["member"].append(503)
    async with listening(stage, host):
        assert (await heard(host, await stage.dm("ada", "hi"))).member_of == ()


async def test_a_bot_in_many_servers_asks_only_where_it_met_the_person(stage, host):
    for _ in range(30):
        stage.server.add_guild(stage.bot)
    async with listening(stage, host):
        await stage.mention("ada", "hi")
        assert (await heard(host, await stage.dm("ada", "hi"))).member_of == (stage.guild.id,)
    assert [name for name, _ in stage.server.rest.log].count("member") == 1
