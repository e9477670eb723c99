import pytest

from denizen import Adapter, Platform, PlatformTool, PlatformTurn, Receipt, ToolError, TryLater
from denizen.core.base.via import Via
from denizen.core.bot import Surface
from tests.site import PUBLIC
from tests.standins.model import Failure, call


async def like(turn: PlatformTurn, fail: bool = False) -> str:
    """Like the message."""
    turn.act("like", {"id": turn.message.id})
    if fail:
        raise ToolError("no")
    return "Liked."


async def announce(turn: PlatformTurn, text: str) -> str:
    """Post to the feed."""
    turn.post({"id": "feed"}, text)
    return "Posted."


async def look_up(turn: PlatformTurn, name: str) -> str:
    """Read a profile."""
    if name not in turn.adapter.profiles:
        raise TryLater("the pond is busy")
    return turn.adapter.profiles[name]


async def croak(turn: PlatformTurn) -> str:
    """Greet a frog."""
    return "Croak."


class Pond(Platform):
    def adapter(self, host):
        return Jetty()

    @classmethod
    def tools(cls):
        return [
            PlatformTool(like, here=True),
            PlatformTool(announce, public=True),
            PlatformTool(look_up),
            PlatformTool(croak, when=lambda message: "frog" in message.text),
        ]


class Jetty(Adapter):
    def __init__(self):
        self.profiles, self.done = {"bo": "<b>Bo</b>"}, []

    async def send(self, post):
        self.done.append(post.text)
        return Receipt(post.key)

    async def act(self, action):
        self.done.append((action.name, dict(action.arguments)))


@pytest.fixture
async def pond(site):
    site.configure(model={"retries": 0})
    site.write_bot(tools=["like", "announce", "look_up", "croak"])
    async with site.open() as moss:
        surface = Surface(Via("pond"), Pond(), "simulated", Jetty())
        await moss.runtime.attach(moss.bot, surface)
        yield moss, surface


async def test_a_turn_elsewhere_can_only_read(pond, use, model):
    moss, _ = pond
    results = await use(moss, call("look_up", name="bo"), call("look_up", name="cy"), **PUBLIC)
    assert results == ["<result>&lt;b>Bo&lt;/b></result>", "Error: the pond is busy"]
    assert not {"like", "announce"} & set(model.last.tools)


async def test_actions_happen_once_on_commit_and_public_ones_need_a_public_turn(pond, model):
    moss, moss.surface = pond
    await moss.send("hello", platform="pond")
    await moss.settle()
    assert "like" in model.last.tools and "announce" not in model.last.tools
    both = call("like") + call("announce", text="News!")
    model.script(both, Failure(500), call("like", fail=True), both, "Done.")
    await moss.send("hello", platform="pond", id="p2", **PUBLIC)
    await moss.settle()
    done = moss.surface.adapter.done
    assert sorted(done, key=str) == [("like", {"id": "p2"}), "Done.", "News!", "Noted."]


async def test_a_tool_is_offered_only_when_its_turn_can_use_it(pond, model):
    moss, moss.surface = pond
    for text, offered in [("a duck", False), ("a frog", True)]:
        await moss.send(text, platform="pond")
        await moss.settle()
        assert ("look_up" in model.last.tools, "croak" in model.last.tools) == (True, offered)
