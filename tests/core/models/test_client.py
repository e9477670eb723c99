import asyncio
import socket

import pytest

from denizen.config.models import ModelSettings
from denizen.core.base import secrets
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.models import tokens, wire
from denizen.core.models.client import Model, Request
from denizen.core.models.failures import PromptTooLong
from tests.standins.model import KEY, Failure, call

HELLO = Request([{"role": "user", "content": "hello"}])


def client(server, **keys):
    settings = {"name": "openai/first", "api_base": server.url, "api_key": KEY} | keys
    secrets.register(ModelSettings.model_validate(settings))
    return Model(ModelSettings.model_validate(settings))


async def test_passing_failures_are_retried(model):
    model.script(Failure(500), Failure(429, headers={"Retry-After": "0"}), "Hi.")
    assert (await client(model).ask(HELLO)).message["content"] == "Hi."
    assert len(model.requests) == 3


async def test_a_fallback_answers_and_goes_first_for_a_while(model):
    model.always["reply"] = lambda r: Failure(503) if r.body["model"] == "first" else "Hi."
    both = client(model, retries=1, fallbacks=["openai/second"])
    assert [(await both.ask(HELLO)).model for _ in range(2)] == ["openai/second"] * 2
    assert [r.body["model"] for r in model.requests] == ["first", "first", "second", "second"]


async def test_a_long_retry_after_is_left_to_the_queue(model):
    model.script(Failure(429, headers={"Retry-After": "90"}))
    with pytest.raises(TryLater) as raised:
        await client(model).ask(HELLO)
    assert (raised.value.after, len(model.requests)) == (90, 1)


@pytest.mark.parametrize(
    ("failure", "kind", "fix"),
    [
        (Failure(404, "The model `first` does not exist"), OperatorError, "model.name"),
        (Failure(400, "first does not support tools"), OperatorError, "model.tools"),
        (Failure(400, "temperature is out of range"), Refused, "model.params"),
        (Failure(400, "prompt is too long: 9000 tokens"), PromptTooLong, "context_window"),
        (Failure(413, "no"), PromptTooLong, "context_window"),
        (Failure(502, "bad gateway"), TryLater, "model.api_base"),
    ],
)
async def test_a_failure_is_one_line_that_names_the_model_and_the_fix(model, failure, kind, fix):
    model.script(failure)
    with pytest.raises(kind, match=rf"\Amodel openai/first at http.*{fix}.*\Z"):
        await client(model, retries=0).ask(HELLO)


async def test_a_wrong_key_is_not_repeated_in_the_error(model):
    with pytest.raises(OperatorError, match=r"model\.api_key") as raised:
        await client(model, api_key="sk-wrong-key-1234").ask(HELLO)
    assert "sk-wrong-key-1234" not in str(raised.value)


async def test_a_server_that_is_down_or_hangs(model):
    model.script(lambda request: asyncio.sleep(600))
    with pytest.raises(TryLater, match="no answer in 1 s"):
        await client(model, retries=0, timeout=1).ask(HELLO)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = client(model, retries=0, api_base=f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(TryLater, match="unreachable"):
            await down.ask(HELLO)


async def test_a_stream_gives_the_same_answer(model):
    model.script({"content": "Hello there.", "tool_calls": call("roll", sides=6)})
    seen = []
    answer = await client(model).ask(HELLO, seen.append)
    assert len(seen) > 1 and seen[-1] == answer.message["content"] == "Hello there."
    assert answer.message["tool_calls"][0]["function"]["arguments"] == '{"sides": 6}'
    assert answer.prompt_tokens == model.last.tokens


async def test_an_unknown_price_is_not_taken_for_free(model):
    assert (await client(model).ask(HELLO)).usd is None
    priced = await client(model, price={"input": 1e6, "output": 2e6}).ask(HELLO)
    assert priced.usd == priced.prompt_tokens + 2 * priced.completion_tokens


def test_signatures_and_cache_marks_go_only_where_they_belong():
    claude, other = ModelSettings(name="anthropic/claude-x"), ModelSettings(name="openai/x")
    messages = [
        {"role": "system", "content": "s", wire.ENDS_PREFIX: True},
        {"role": "assistant", "content": "a", "thinking_blocks": [1], wire.WRITTEN_BY: claude.name},
    ]
    system, thought = wire.payload(claude, messages, [], False)["messages"]
    assert "cache_control" in system["content"][0] and thought["thinking_blocks"] == [1]
    assert wire.payload(other, messages, [], False)["messages"] == [
        {"role": "system", "content": "s"},
        {"role": "assistant", "content": "a"},
    ]


@pytest.mark.parametrize("text", ["word " * 5000, "日本語の文章。" * 900, "x" * 30_000])
@pytest.mark.parametrize("budget", [0, 5, 300])
def test_clipped_text_fits(text, budget):
    assert tokens.count(tokens.clip(text, budget)) <= budget
