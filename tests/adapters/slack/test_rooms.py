import pytest

from denizen.config.places import Destination
from denizen.core.base.errors import Refused
from tests.adapters.kit import post, reply
from tests.adapters.slack.kit import connected, place, running, started
from tests.standins.host import MemoryHost


async def test_destinations_have_their_real_audience(stage, bot):
    space, ada = stage.workspace, stage.person("Ada")
    rooms = [stage.channel, space.add_channel("b", "group"), space.add_channel("c", connected=True)]
    named = [
        *(Destination(room=f"slack:{r}") for r in rooms),
        Destination(person=f"slack:T1:{ada}"),
    ]
    places = [await bot.adapter.locate(to) for to in named]
    for found in places:
        await bot.adapter.send(post(found.route))
    assert [place(found) for found in places] == [
        *(("community", "T1"), ("restricted", "T1"), ("restricted", None), ("private", "T1"))
    ]
    assert [channel for channel, _ in space.posts()] == [found.room for found in places]
    archived = space.add_channel("d", archived=True)
    for wrong in ({"room": "slack:C0"}, {"room": f"slack:{archived}"}, {"person": "slack:U0"}):
        with pytest.raises(Refused, match="check the id"):
            await bot.adapter.locate(Destination(**wrong))


EXTRAS = [
    "conversations.history",
    "conversations.info",
    "conversations.members",
    "conversations.replies",
    "users.conversations",
    "users.info",
    "users.list",
]


@pytest.mark.parametrize(
    ("kind", "connected", "other", "expected"),
    [
        ("channel", False, {}, ("community", "T1")),
        ("group", False, {}, ("restricted", "T1")),
        ("mpim", False, {}, ("restricted", "T1")),
        ("channel", True, {}, ("restricted", None)),
        ("channel", False, {"is_restricted": True}, ("restricted", None)),
        ("channel", False, {"is_restricted": True, "deleted": True}, ("community", "T1")),
        ("mpim", False, {"team_id": "T2"}, ("restricted", None)),
    ],
)
async def test_audience_follows_who_can_read(stage, bot, kind, connected, other, expected):
    space, ada = stage.workspace, stage.person("Ada")
    members = [ada, space.add_user("Silent", **other)]
    channel = space.add_channel("room", kind, members, connected=connected)
    assert place(await bot.hear(channel, ada, f"<@{space.bot}> hi")) == expected


@pytest.mark.parametrize("fields", [{"is_ultra_restricted": True}, {"team_id": "T2"}])
async def test_guests_and_outsiders_belong_to_no_community(stage, bot, fields):
    user = stage.workspace.add_user("Gus", **fields)
    message = await bot.hear(stage.workspace.add_channel("", "im", [user]), user, "hi")
    assert (message.member_of, place(message)) == ((), ("private", None))
    assert message.user == f"{fields.get('team_id', 'T1')}:{user}"


async def test_a_room_narrows_when_a_guest_joins_and_widens_when_they_are_hired(stage, bot):
    assert place(await bot.heard(await stage.mention("Ada", "1"))) == ("community", "T1")
    guest = stage.workspace.add_user("Gus", is_restricted=True)
    stage.workspace.join(stage.channel, guest)
    assert place(await bot.heard(await stage.mention("Ada", "2"))) == ("restricted", None)
    stage.workspace.change_user(guest, is_restricted=False)
    assert place(await bot.heard(await stage.mention("Ada", "3"))) == ("community", "T1")


async def test_a_guest_is_found_in_a_crowd_without_a_call_for_each_member(stage, bot):
    space, ada = stage.workspace, stage.person("Ada")
    crowd = [space.add_user(f"p{n}", is_restricted=n == 1199) for n in range(1200)]
    channel = space.add_channel("all", members=[ada, *crowd])
    assert place(await bot.hear(channel, ada, f"<@{space.bot}> hi")) == ("restricted", None)
    assert stage.calls["users.info"] == 1


@pytest.mark.parametrize("method", ["conversations.info", "conversations.members"])
async def test_an_error_does_not_change_the_audience_even_after_a_restart(stage, method):
    stage.faults[method].append(500)
    async with running(stage) as bot:
        assert place(await bot.heard(await stage.mention("Ada", "1"))) == ("community", "T1")
    stage.broken[method] = 500
    async with running(stage, bot.host) as bot:
        assert place(await bot.heard(await stage.mention("Ada", "2"))) == ("community", "T1")


@pytest.mark.parametrize("failure", [500, "fetch_members_failed"])
async def test_a_room_that_cannot_be_checked_after_a_join_is_narrowest(stage, bot, failure):
    await bot.heard(await stage.mention("Ada", "1"))
    stage.broken["conversations.members"] = failure
    assert place(await bot.heard(await stage.mention("Bo", "2"))) == ("restricted", None)


@pytest.mark.parametrize("refusal", ["unknown_method", "not_allowed_token_type", 404])
async def test_events_alone_are_enough(stage, refusal):
    stage.broken = dict.fromkeys(EXTRAS, refusal)
    space, ada = stage.workspace, stage.person("Ada")
    async with running(stage) as bot:
        messages = [
            await bot.heard(await stage.mention("Ada", "1")),
            await bot.hear(space.add_channel("x", "group"), ada, f"<@{space.bot}> 2"),
            await bot.heard(await stage.dm("Ada", "3")),
        ]
        for message in messages:
            await bot.adapter.send(reply(message, maybe_sent=True))
    assert [m.audience for m in messages] == ["community", "restricted", "private"]
    assert {(m.user, m.member_of) for m in messages} == {(f"T1:{ada}", None)}
    assert len(await stage.posts()) == 3


async def test_a_process_that_never_listens_sees_a_room_close_and_saves_nothing(stage):
    space, host, ada = stage.workspace, MemoryHost(), stage.person("Ada")
    to = Destination(room=f"slack:{stage.channel}")
    async with connected(stage, host) as adapter:
        assert place(await adapter.locate(to)) == ("community", "T1")
        space.channels[stage.channel].type = "group"
        assert place(await adapter.locate(to)) == ("restricted", "T1")
        assert (stage.sockets.connections, host.state) == (0, {})

        space.change_user(ada, is_restricted=True)  # an event that this process does not get
        missed = await stage.mention("Bo", "before the lease moved here")
        async with started(stage, host, adapter) as bot:
            assert place(await bot.heard(missed)) == ("restricted", None)
