import pytest

from denizen.config.loader import load_config
from denizen.core.abilities.tools.settings import tool_problems
from denizen.core.base.errors import OperatorError
from tests.site import CHANNEL
from tests.standins.model import KEY, ModelServer, call

HR = CHANNEL | {"room": "hr"}


@pytest.fixture
def local():
    with ModelServer() as server:
        yield server


def on(server, **keys):
    return {"name": "openai/small", "api_base": server.url, "api_key": KEY, **keys}


async def test_a_room_and_its_threads_have_their_own_instructions_and_tools(site, model):
    own = {"instructions": "Be formal.", "tools": ["fetch_page"]}
    room = {"room": "slack:hr", "without_tools": ["run_code", "memory_*"], **own}
    site.write_bot(instructions="Be brief.", tools=["run_code"], rooms=[room])
    async with site.open() as moss:
        model.script(call("run_code", code="print(1)"), "I cannot.")
        await moss.say("Hello", **HR, thread="t1")
        assert "Be brief.\n\nBe formal." in model.last.text
        assert {"fetch_page", "conversation_search"} <= set(model.last.tools)
        assert not {"run_code", "memory_insert"} & set(model.last.tools)
        assert "there is no tool 'run_code'" in model.last.results[0]
        await moss.say("Hello", **CHANNEL)
        assert "Be formal." not in model.last.text
        assert {"run_code", "memory_insert"} <= set(model.last.tools)
        assert "fetch_page" not in model.last.tools


async def test_a_rooms_model_answers_listens_learns_and_summarizes_within_its_window(
    site, model, local
):
    local.window = 3000
    room = {"room": "slack:hr", "model": on(local, context_window=3000, tools=False)}
    room["instructions"] = {"learning": "Note no salaries."}
    hosted = {"model": "openai/cheap"}
    site.write_bot(sleep=hosted, listening=hosted, rooms=[room])
    async with site.open() as moss:
        for number in range(8):
            await moss.say(f"I have grievance {number}. " + "It is about my pay. " * 70, **HR)
        await moss.say("Can anyone help?", **HR, addressed=False, overheard=True)
        await moss.rest()
        assert model.requests == []
        assert {one.kind for one in local.requests} >= {"reply", "gate", "learn", "fold"}
        assert (local.too_long, local.last.tools) == (0, [])
        assert "Note no salaries." in local.of("learn")[0].text
        asked = len(local.requests)
        await moss.say("I keep bees", **CHANNEL)
        await moss.rest()
        assert [one.body["model"] for one in model.requests] == ["stand-in", "cheap"]
        assert len(local.requests) == asked


def test_a_room_chooses_its_background_model_and_inherits_no_fallback(site, model):
    site.configure(model={"fallbacks": ["openai/hosted"]})
    elsewhere = {"api_base": "http://127.0.0.1:9"}
    rooms = [{"room": "slack:a", "model": elsewhere, "sleep_model": "openai/tiny"}]
    site.write_bot(rooms=rooms)
    file = load_config(site.config).bot("moss")
    models = file.models_in(file.settings.rooms[0])
    assert [(x.name, x.api_base, x.api_key) for x in models.reply.chain + models.gate.chain] == [
        ("openai/stand-in", elsewhere["api_base"], None),
        ("openai/tiny", elsewhere["api_base"], None),
    ]
    tried = file.with_model("openai/new")
    assert tried.models_in(tried.settings.rooms[0]).reply.name == "openai/new"


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"rooms": [{"room": "#hr"}]}, "PLATFORM:ID"),
        ({"rooms": [{"room": "slak:C1"}]}, "did you mean 'slack'"),
        ({"rooms": [{"room": "slack:C1"}, {"room": "Slack:C1"}]}, "named twice"),
        (
            {
                "rooms": [{"room": "slack:C1", "model": "a/b"}],
                "thread": "single",
                "privacy": "open",
            },
            "every model",
        ),
    ],
)
def test_a_room_that_could_not_work_is_refused(site, keys, problem):
    site.write_bot(**keys)
    with pytest.raises(OperatorError, match=problem):
        load_config(site.config).bot("moss")


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"without_tools": ["fetch_pag"]}, "did you mean 'fetch_page'"),
        ({"tools": ["gone.py"]}, "there is no file"),
        ({"tools": [{"use": "fetch_page", "people": ["staff"]}], "without_tools": ["forget"]}, ""),
    ],
)
def test_a_rooms_tools_are_checked(site, keys, problem):
    site.write_bot(tools=["fetch_page"], rooms=[{"room": "slack:C1", **keys}])
    config = load_config(site.config)
    problems = tool_problems(config.bot("moss"), config)
    assert [problem in one and "rooms" in one for one in problems] == [True] * bool(problem)


def test_a_schedule_takes_the_bots_time_zone_unless_it_names_one(site):
    daily = {"cron": "@daily", "prompt": "Post."}
    schedules = [{"name": "a", **daily}, {"name": "b", "timezone": "UTC", **daily}]
    site.write_bot(timezone="Asia/Tokyo", schedules=schedules)
    found = load_config(site.config).bot("moss").settings.schedules
    assert [one.timezone for one in found] == ["Asia/Tokyo", "UTC"]


async def test_a_private_thread_follows_its_channel_unless_it_has_an_entry(site, model, local):
    rooms = [{"room": "slack:hr", "model": on(local)}, {"room": "slack:own", "instructions": "Hi."}]
    site.write_bot(sleep={"model": "openai/cheap"}, rooms=rooms)
    inside = CHANNEL | {"parent_room": "hr", "audience": "restricted"}
    async with site.open() as moss:
        await moss.say("I have a grievance about my pay", **inside | {"room": "aside"})
        await moss.rest()
        assert model.requests == []
        assert {one.kind for one in local.requests} >= {"reply", "learn"}
        await moss.say("Hello", **inside | {"room": "own"})
        assert [one.kind for one in model.requests] == ["reply"]
