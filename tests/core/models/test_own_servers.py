"""Servers that run one call at a time, through the real litellm."""

import asyncio

import pytest

from denizen.config.models import ModelSettings
from denizen.core.base.errors import TryLater
from denizen.core.models import endpoint, findings
from denizen.core.models.client import Model, Request
from denizen.core.models.slots import Priority, Slots
from denizen.core.models.trial import try_out
from tests.standins.model import KEY
from tests.standins.ollama import Ollama
from tests.support import eventually


@pytest.fixture
async def ollama():
    async with Ollama() as server:
        yield server


def settings(server, **keys):
    return ModelSettings(**{"name": "ollama_chat/small", "api_base": server.url} | keys)


def asking(model, text, on_failure=None, **options):
    request = Request([{"role": "user", "content": text}], **options)
    return asyncio.ensure_future(model.ask(request, on_failure=on_failure))


async def test_a_reply_goes_ahead_of_another_bots_background_call(ollama):
    ollama.answer = lambda _: "Hi." if ollama.bodies[1:] else asyncio.Future()
    failures = []
    learner = Model(settings(ollama, retries=0))
    learning = asking(learner, "learn", failures.append, background=True)
    await eventually(lambda: ollama.bodies)
    other = Model(settings(ollama, api_base=ollama.url.replace("127.0.0.1", "localhost") + "/"))
    await asking(other, "reply")
    assert (await learning).message["content"] == "Hi."
    assert ollama.asked == ["learn", "reply", "learn"] and not failures


async def test_a_slow_model_and_our_own_queue_cause_no_time_out(ollama, monkeypatch):
    for limit in ("_QUICK_SECONDS", "_HOSTED_SECONDS", "_OWN_SECONDS"):
        monkeypatch.setattr(endpoint, limit, 0.001)
    done = asyncio.Event()

    async def when_told(_):
        await done.wait()
        return "Hi."

    ollama.answer = when_told
    slow = asking(Model(settings(ollama, retries=0)), "slow", quick=True)
    await eventually(lambda: ollama.bodies)
    behind = asking(Model(settings(ollama, retries=0, timeout=2)), "behind")
    await asyncio.wait([behind], timeout=2.5)
    assert ollama.asked == ["slow"]
    done.set()
    assert [(await one).message["content"] for one in (slow, behind)] == ["Hi."] * 2


async def test_a_call_that_timed_out_is_not_made_again_at_once(ollama):
    ollama.answer = lambda _: asyncio.Future()
    failures = []
    with pytest.raises(TryLater, match="no answer"):
        await asking(Model(settings(ollama, timeout=0.5)), "hello", failures.append)
    assert len(failures) == 1


async def test_the_context_keeps_its_size_and_the_answer_is_bounded(ollama):
    large, small = (Model(settings(ollama, context_window=n)) for n in (7000, 2000))
    await asking(large, "one")
    await asking(small, "two", max_tokens=50, schema={"type": "object"})
    options = [body["options"] for body in ollama.bodies]
    assert [(o["num_ctx"], o["num_predict"]) for o in options] == [(9048, 2048), (9048, 50)]
    assert ollama.bodies[1]["format"] == {"type": "object"}


async def test_what_ollama_says_of_a_named_model_counts(ollama):
    ollama.models["small"]["capabilities"] = ["completion"]
    ollama.models["small"]["model_info"]["llama.context_length"] = 4096
    model = Model(settings(ollama, name="ollama/small"))
    assert (await asking(model, "hello")).message["content"] == "Hi."
    assert (model.calls_tools, model.sees, model.window) == (False, False, 3072)


async def test_an_openai_style_server_is_queued_for_only_if_it_runs_one_call(ollama, model):
    known = Model(settings(ollama, name="openai/small", api_base=f"{ollama.url}/v1"))
    unknown = Model(settings(model, name="openai/x"))
    for one in (known, unknown):
        await one.ready()
    assert [one.endpoints[0].is_one_at_a_time for one in (known, unknown)] == [True, False]


async def test_the_operator_can_say_how_many_calls_a_server_runs(model):
    model.script(lambda _: asyncio.Future())
    told = Model(settings(model, name="openai/x", api_key=KEY, concurrency=1))
    learning = asking(told, "learn", background=True)
    await eventually(lambda: model.requests)
    await asyncio.gather(asking(told, "reply"), learning)
    assert [request.text for request in model.requests] == ["learn", "reply", "learn"]


async def test_slots_go_by_priority_and_only_as_many_calls_give_way_as_must():
    slots, started, done = Slots(2), [], asyncio.Event()

    def start(name, priority):
        async def call():
            started.append(name)
            await done.wait()

        return asyncio.ensure_future(slots.run(priority, call))

    calls = [start(name, Priority.BACKGROUND) for name in "abc"]
    await eventually(lambda: len(started) == 2)
    calls.append(start("reply", Priority.REPLY))
    await eventually(lambda: "reply" in started)
    done.set()
    await asyncio.gather(*calls)
    assert started == ["a", "b", "reply", "b", "c"]


async def test_a_cancelled_call_frees_its_place():
    slots = Slots(1)
    calls = [asyncio.ensure_future(slots.run(Priority.REPLY, asyncio.Future)) for _ in range(2)]
    await asyncio.sleep(0)
    for call in calls:
        call.cancel()
    assert await slots.run(Priority.BACKGROUND, lambda: asyncio.sleep(0, "done")) == "done"


@pytest.mark.parametrize(
    ("said", "capabilities", "calls"),
    [
        ({"tool_calls": [{"function": {"name": "get_weather", "arguments": {}}}]}, ["tools"], True),
        ('{"name": "get_weather", "arguments": {}}', ["tools"], True),
        ("It is sunny.", ["tools"], False),
        ("It is sunny.", ["completion"], False),
    ],
)
async def test_the_defaults_follow_from_a_trial(ollama, tmp_path, said, capabilities, calls):
    ollama.models["small"]["capabilities"] = capabilities
    ollama.answer = lambda body: '{"city": "Oslo"}' if "format" in body else said
    trial = await try_out(settings(ollama))
    assert "keeps to a JSON Schema" in trial.report and ("calls tools" in trial.report) == calls
    findings.save(tmp_path, settings(ollama), trial.finding)
    assert Model(settings(ollama), tmp_path).calls_tools == calls
    assert Model(settings(ollama, tools=True), tmp_path).calls_tools


async def test_a_bot_replies_while_its_background_work_has_the_slot(site, ollama):
    free = asyncio.Event()

    async def answer(body):
        if not body["messages"][0]["content"].startswith("You are moss"):
            await free.wait()
        return "Hi."

    ollama.answer = answer
    site.configure({"name": "ollama_chat/small", "api_base": ollama.url})
    site.write_bot(sleep={"every": 1})
    async with site.open(mode="live") as moss:
        assert await moss.say("I keep bees.") == "Hi."
        await eventually(lambda: ollama.bodies[1:])
        assert await moss.say("Hello.", "bo") == "Hi."
        assert not site.sql("SELECT 1 FROM job WHERE attempts > 0")
