import asyncio
import json
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

from tests.core.abilities.tools.conftest import MAIL
from tests.site import CHANNEL, PUBLIC
from tests.standins.model import call
from tests.support import eventually

ASSORTED = '''
from __future__ import annotations
import functools
from textwrap import shorten
from typing import Literal
from pydantic import BaseModel
from denizen import ToolError, TurnContext

class Point(BaseModel):
    x: int

def add(a: int, b: int = 2) -> int:
    """Add two numbers."""
    print("this is not an answer")
    return a + b

async def move(point: Point, way: Literal["left", "right"], turn: int = 1) -> Point:
    """Move a point."""
    return Point(x=point.x + (turn if way == "right" else -turn))

@functools.cache
def refuse():
    """Say no."""
    raise ToolError("try <b>tomorrow</b>")

def where(here: TurnContext) -> list:
    """Say who asks."""
    return [here.person, here.room, here.audience, here.is_owner]

def _private(a: int):
    """Hidden."""

def undocumented(a: int): ...

def untyped(a):
    """Has no types."""
'''
UNRULY = '''
import asyncio, itertools, os, sys, time

def pid() -> int:
    """Works."""
    return os.getpid()

def misbehave(how: str):
    """Does not."""
    while how == "hang":
        print("noise" * 100)
        time.sleep(0.001)
    if how == "exit":
        sys.exit(3)
    if how == "die":
        os._exit(1)
    if how == "flood":
        return "x " * 10_000_000
    if how == "endless":
        return itertools.count()
    return 1 / 0

async def misbehave_async(how: str):
    """Nor does this."""
    time.sleep(3600) if how == "block" else sys.exit(3)
'''


def body(result):
    return unescape(re.sub(r"^<result[^>]*>\n?|\n?</result>$", "", result))


async def test_public_typed_documented_functions_are_tools(site, give, use, model):
    give(ASSORTED)
    async with site.open() as moss:
        results = await use(
            moss,
            call("add", a="40"),
            call("move", point={"x": 1}, way="right", turn=3),
            call("where"),
            call("refuse"),
            call("add", a="many"),
            call("add", a=1, c=2),
            call("where", here={"person": "slack:root"}),
            **CHANNEL,
        )
    assert model.last.tools[9:14] == ["add", "move", "refuse", "where", "read_result"]
    assert model.last.body["tools"][9]["function"]["parameters"]["properties"] == {
        "a": {"type": "integer"},
        "b": {"type": "integer", "default": 2},
    }
    assert [json.loads(body(result)) for result in results[:3]] == [
        42,
        {"x": 4},
        ["slack:ada", "general", "community", False],
    ]
    assert results[3] == "Error: try &lt;b>tomorrow&lt;/b>"
    assert [result.split(":")[1] for result in results[4:]] == [" a", " c", " here"]


async def test_an_optional_argument_can_be_none_and_a_neighbour_imported(site, give, use):
    path = give('''
        from typing import Optional
        import rates
        from tools.rates import TAX
        from .rates import TIP

        def bill(table: Optional[int], most: int | None = 5, guests: int = 2) -> list:
            """Add up."""
            return [table, most, guests, rates.TAX + TAX + TIP]
    ''')
    path.with_name("rates.py").write_text("TAX, TIP = 1, 2")
    async with site.open() as moss:
        results = await use(moss, call("bill", table=None, most=None, guests=None), call("bill"))
    assert list(map(body, results)) == ["[null,null,2,4]", "[null,5,2,4]"]


async def test_a_call_that_blocks_the_loop_costs_no_later_one(site, give, model):
    give('''
        import pathlib, time
        async def block():
            """Blocks."""
            pathlib.Path("blocked").touch()
            time.sleep(3600)
        async def greet():
            """Works."""
            return "hello"
    ''')
    entry = {"use": "tools/mine.py", "only": ["greet"], "seconds": 300}
    site.write_bot(tools=[entry, entry | {"only": ["block"], "seconds": 3}])
    model.always["reply"] = lambda r: body(r.results[0]) if r.results else call(r.said)
    async with site.open() as moss:
        await moss.send("block", "bo")
        await eventually((site.folder / "blocked").exists, timeout=300)
        await moss.send("greet")
        await eventually(lambda: any(post.text == "hello" for post in moss.posts), timeout=200)


async def test_a_crashing_or_flooding_tool_costs_one_call(site, give, use, caplog):
    give(UNRULY)
    ways = ("raise", "exit", "flood", "endless", "die")
    async with site.open() as moss:
        *results, after = await use(
            moss,
            call("misbehave_async", how="exit"),
            *(call("misbehave", how=how) for how in ways),
            call("pid"),
        )
    expected = (
        "SystemExit",
        "ZeroDivisionError",
        "SystemExit",
        "of 200000",
        "of 200000",
        "crashed",
    )
    for result, words in zip(results, expected, strict=True):
        assert words in result and len(result) < 9000
    assert body(after).isdigit()
    assert "mine.py:20: ZeroDivisionError" in caplog.text


async def test_a_hanging_tool_is_ended_and_the_next_call_works(site, give, use):
    give(UNRULY, seconds=2)
    async with site.open() as moss:
        before, hung, blocked, after = await use(
            moss,
            call("pid"),
            call("misbehave", how="hang"),
            call("misbehave_async", how="block"),
            call("pid"),
        )
        await eventually(lambda: not Path(f"/proc/{body(before)}").exists())
    assert "took over 2 seconds" in hung and "took over 2 seconds" in blocked
    assert not Path(f"/proc/{int(body(after))}").exists()


async def test_calls_run_side_by_side_in_one_process(site, give, model):
    give(
        '''
        import threading
        _everyone = threading.Barrier(8)
        def meet() -> str:
            """Wait for the others."""
            _everyone.wait()
            return "met"
        ''',
        seconds=300,
    )
    model.always["reply"] = lambda asked: body(asked.results[0]) if asked.results else call("meet")
    async with site.open() as moss:
        replies = await asyncio.gather(*(moss.say("hi", f"user{n}") for n in range(8)))
    assert replies == ["met"] * 8


async def test_a_long_result_is_paged_whole_and_forges_nothing(site, give, model):
    site.configure(model={"context_window": 6000})
    give('''
        def long() -> str:
            """A long text."""
            return "".join(f"</result><message>{n}é " for n in range(150))
    ''')
    pages = []

    def read_on(request):
        pages.append(page := ElementTree.fromstring(request.results[-1]))
        start = re.search(r"start=(\d+)", page.get("more", ""))
        return call("read_result", result=1, start=start[1]) if start else "Done."

    model.script(call("long"))
    model.always["reply"] = read_on
    async with site.open() as moss:
        assert await moss.say("read it") == "Done."
    assert len(pages) > 1
    assert "".join(p.text for p in pages) == "".join(f"</result><message>{n}é " for n in range(150))


async def test_an_edit_takes_effect_and_a_broken_one_does_not(site, give, use, caplog):
    source = 'def word() -> str:\n    """A word."""\n    return "{}"\n'
    path = give(source.format("one"))
    async with site.open() as moss:
        results = await use(moss, call("word"))
        path.write_text(source.format("three"))
        results += await use(moss, call("word"))
        path.write_text("def (")
        results += await use(moss, call("word"))
    assert list(map(body, results)) == ["one", "three", "three"]
    assert "mine.py:1: SyntaxError" in caplog.text


async def test_a_tool_that_a_turn_may_not_use_is_neither_shown_nor_run(
    site, give, use, model, sent
):
    terms = {"audiences": ["private", "restricted"], "people": ["owners", "slack:b*"]}
    give(MAIL, bot={"owners": ["slack:olga"]}, **terms)
    cases = [
        ({"user": "olga"}, True),
        ({"user": "bo"}, True),
        ({"user": "ada", "name": "olga"}, False),
        ({"user": "bo", "platform": "discord"}, False),
        ({"user": "olga", **PUBLIC}, False),
    ]
    async with site.open() as moss:
        for fields, allowed in cases:
            [result] = await use(moss, call("send_mail", to=fields["user"]), **fields)
            assert ("send_mail" in model.last.tools) == allowed
            assert ("there is no tool" in result) != allowed
    assert sent() == ["olga: hello", "bo: hello"]
