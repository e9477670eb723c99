"""Answers in each provider's own format, through the real litellm. They are model-written.

The server shares the test's event loop, so a request that blocks the loop fails its test.
"""

import json
import time
from email.utils import formatdate
from pathlib import Path

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from denizen.config.models import EmbedderSettings, ModelSettings
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.models import tokens
from denizen.core.models.client import Model, Request
from denizen.core.models.failures import PromptTooLong
from denizen.core.models.library import load_litellm
from denizen.core.models.metering import metered_by, report_response
from denizen.core.search.embedder import Embedder

pytestmark = pytest.mark.timeout(120)
OPENAI, CLAUDE, GEMINI = "openai/x", "anthropic/claude-haiku-latest", "gemini/gemini-flash-latest"
HELLO = [{"role": "user", "content": "hello"}]
ASKED = Request(HELLO)
CLAUDES_USAGE = {"input_tokens": 9, "output_tokens": 0}
GEMINIS_USAGE = {"promptTokenCount": 9, "totalTokenCount": 9}


class Provider:
    """`answer` is a status, a body and headers, or a function of the request that gives them."""

    def __init__(self):
        self.url, self.answer, self.bodies = "", None, []

    async def handle(self, request):
        self.bodies.append(body := await request.json())
        status, said, *headers = self.answer(body) if callable(self.answer) else self.answer
        text = json.dumps(said, indent=2)  # as Google does
        return web.json_response(text=text, status=status, headers=dict(*headers))

    def model(self, name, **keys):
        settings = {"name": name, "api_base": self.url, "api_key": "key-1", "retries": 0}
        return Model(ModelSettings(**settings | keys))

    async def ask(self, name, *answer, **request):
        self.answer = answer
        return await self.model(name).ask(Request(HELLO, **request))

    def embedder(self, name="openai/e", **keys):
        return Embedder(EmbedderSettings(name=name, api_base=self.url, **keys), Path())


@pytest.fixture
async def provider(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    app, provider = web.Application(), Provider()
    app.router.add_post("/{path:.*}", provider.handle)
    async with TestServer(app, host="127.0.0.1") as server:
        provider.url = f"http://127.0.0.1:{server.port}"
        yield provider


def error(message, **more):
    return {"error": {"message": message, **more}}


def tool(name):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}


def completion(text, finish_reason, **more):
    message = {"role": "assistant", "content": text, **more}
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


FINE = 200, completion("Hi.", "stop")


def vectors(*rows):
    data = [{"object": "embedding", "index": i, "embedding": row} for i, row in enumerate(rows)]
    usage = {"prompt_tokens": 1, "total_tokens": 1}
    return 200, {"object": "list", "model": "e", "data": data, "usage": usage}


@pytest.mark.parametrize(
    ("name", "status", "message", "kind"),
    [
        (GEMINI, 400, "API key not valid", OperatorError),
        (GEMINI, 400, "User location is not supported for the API use", OperatorError),
        (CLAUDE, 400, "You have reached your specified API usage limits", OperatorError),
        (CLAUDE, 529, "Overloaded", TryLater),
        (OPENAI, 403, "Your input was flagged by moderation", Refused),
        (OPENAI, 400, "max_tokens is too large: 99999", Refused),
        (OPENAI, 400, "Invalid 'tools': array too long", Refused),
        (OPENAI, 504, "upstream took too long", TryLater),
        (OPENAI, 503, "The API key service is unavailable", TryLater),
        (OPENAI, 500, "The model was not found in this replica's cache", TryLater),
        (OPENAI, 502, "Request too large for the upstream context window", TryLater),
        (OPENAI, 402, "Prompt tokens limit exceeded: 9000 > 512", OperatorError),
        (OPENAI, 401, "Rate limit reached for anonymous users", OperatorError),
        (OPENAI, 400, "Unknown parameter: metadata.api_key", Refused),
        (OPENAI, 400, "max_tokens exceeds the limit of 8192 tokens", Refused),
    ],
)
async def test_an_error_goes_to_whoever_can_act_in_the_providers_words(
    provider, name, status, message, kind
):
    with pytest.raises(kind, match=rf"\({message}\)"):
        await provider.ask(name, status, error(message))


async def test_a_prompt_over_a_whole_minutes_allowance_is_shortened_not_waited_for(provider):
    with pytest.raises(PromptTooLong):
        await provider.ask(OPENAI, 429, error("Request too large on tokens per min (TPM)"))
    with pytest.raises(TryLater):
        await provider.ask(CLAUDE, 429, error("This would exceed 50,000 input tokens per minute"))


async def test_each_way_of_asking_for_a_wait_is_heard(provider):
    async def wait(name, headers, **more):
        with pytest.raises(TryLater) as raised:
            await provider.ask(name, 429, error("Slow down", **more), headers)
        return raised.value.after

    assert await wait(CLAUDE, {"retry-after": "40"}) == 40
    assert await wait(OPENAI, {"retry-after-ms": "20000"}) == 20
    assert await wait(GEMINI, {}, details=[{"retryDelay": "41s"}]) == 41
    date = formatdate(time.time() + 3000, usegmt=True)
    assert 2000 < await wait(OPENAI, {"Retry-After": date}) <= 3000
    assert await wait(OPENAI, {"Retry-After": "soon"}) == 0.5


@pytest.mark.parametrize(
    ("body", "words"), [({"choices": []}, "no answer"), (completion("Half", "error"), "partway")]
)
async def test_a_failure_with_status_200_is_a_failure(provider, body, words):
    with pytest.raises(TryLater, match=words):
        await provider.ask(OPENAI, 200, body)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        (OPENAI, completion("Half a sen", "content_filter")),
        (OPENAI, completion("", "refusal")),
        (OPENAI, completion(None, "stop", refusal="I cannot help with that.")),
        (OPENAI, completion("", "length", reasoning_content="Let me think")),
        (CLAUDE, {"content": [], "stop_reason": "refusal", "model": "c", "usage": CLAUDES_USAGE}),
        (GEMINI, {"candidates": [{"finishReason": "SAFETY"}], "usageMetadata": GEMINIS_USAGE}),
        (GEMINI, {"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": GEMINIS_USAGE}),
    ],
)
async def test_a_200_without_an_answer_is_a_refusal_and_is_paid_for(provider, name, body):
    billed = []

    async def meter(usage):
        billed.append(usage.prompt_tokens)

    with metered_by(meter), pytest.raises(Refused):
        await provider.ask(name, 200, body)
    assert len(billed) == 1 and billed[0] > 0


@pytest.mark.parametrize(
    "failed",
    [
        (200, completion("", "content_filter")),
        (402, error("Prompt tokens limit exceeded: 9000 > 512")),
        (400, error("The prompt is too long")),  # and it cannot be made any shorter
        (400, error("Failed to call a function", code="tool_use_failed")),
    ],
)
async def test_the_fallback_is_asked(provider, failed):
    provider.answer = lambda body: failed if body["model"] == "x" else FINE
    assert (await provider.model(OPENAI, fallbacks=["openai/y"]).ask(ASKED)).model == "openai/y"


@pytest.mark.parametrize(
    ("name", "failed"),
    [
        ("groq/x", (400, error("Failed to call a function", code="tool_use_failed"))),
        ("groq/x", (400, error("Parsing failed", code="output_parse_failed"))),
        (OPENAI, (400, error("No", code="tool_use_failed", failed_generation="context window"))),
        (OPENAI, (200, completion("", "MALFORMED_FUNCTION_CALL"))),
    ],
)
async def test_a_badly_sampled_call_is_sampled_again(provider, name, failed):
    provider.answer = lambda _: FINE if provider.bodies[1:] else failed
    seen = []
    answer = await provider.model(name, retries=1).ask(ASKED, on_failure=seen.append)
    assert answer.message["content"] == "Hi."
    (first,) = seen
    assert "could not parse" in first.error and json.loads(first.body) == provider.bodies[0]


@pytest.mark.parametrize("status", [400, 403, 404, 413, 415, 422, 500])
async def test_an_image_that_is_refused_in_any_form_is_a_refusal(provider, status):
    provider.answer = lambda body: (
        (status, error("No endpoints found")) if body["model"] == "x" else (503, error("Down"))
    )
    pictured = Request([HELLO[0] | {tokens.IMAGES: ["data:image/png;base64,AAAA"]}])
    with pytest.raises(Refused):
        await provider.model(OPENAI, fallbacks=["openai/y"]).ask(pictured)


@pytest.mark.parametrize(
    "complaint",
    [
        "Invalid schema for function 'bad': array schema missing items at properties.api_key",
        "tools.1.custom.input_schema: JSON schema is invalid",
        "Invalid 'tools[1].function.name': string too long",
        "* GenerateContentRequest.tools[0].function_declarations[1].parameters: missing field",
    ],
)
async def test_a_refused_tool_costs_only_that_tool(provider, complaint, caplog):
    provider.answer = lambda body: (400, error(complaint)) if "'bad'" in str(body) else FINE
    model = provider.model(OPENAI)
    for _ in range(2):
        await model.ask(Request(HELLO, [tool("good"), tool("bad"), tool("fine")]))
    assert [len(body["tools"]) for body in provider.bodies] == [3, 2, 2]
    assert "refused the tool bad" in caplog.text


async def test_a_schema_that_is_refused_is_left_out_from_then_on(provider):
    provider.answer = lambda body: (400, error("No")) if "response_format" in body else FINE
    model = provider.model(OPENAI)
    for _ in range(2):
        await model.ask(Request(HELLO, schema={"type": "object"}))
    assert ["response_format" in body for body in provider.bodies] == [True, False, False]


async def test_a_limit_on_the_answer_is_lifted_for_a_model_that_spends_it_on_reasoning(provider):
    provider.answer = lambda body: (200, completion("", "length")) if "max_tokens" in body else FINE
    model = provider.model(OPENAI)
    for _ in range(2):
        assert (await model.ask(Request(HELLO, max_tokens=20))).message["content"] == "Hi."
    assert [body.get("max_tokens") for body in provider.bodies] == [20, None, None]


@pytest.mark.parametrize(("name", "tries"), [("deepseek/deepseek-flash", 1), (OPENAI, 2)])
async def test_deepseek_is_given_reasoning_on_earlier_replies(provider, name, tries):
    wanted = error("The `reasoning_content` in the thinking mode must be passed back to the API.")
    provider.answer = lambda body: (
        FINE if body["messages"][1].get("reasoning_content") else (400, wanted)
    )
    talk = [*HELLO, {"role": "assistant", "content": "Hello."}, *HELLO]
    await provider.model(name).ask(Request(talk, [tool("roll")]))
    assert len(provider.bodies) == tries


async def test_an_answer_cut_short_is_used_and_the_operator_is_told(provider, caplog):
    answer = await provider.ask(OPENAI, 200, completion("Half\0 a sen", "length"))
    assert answer.message["content"] == "Half a sen" and "max_tokens" in caplog.text
    assert answer.cut_short


async def test_ollama_is_shown_no_tools_when_it_must_answer(provider):
    tools = [{"type": "function", "function": {"name": "roll", "parameters": {"type": "object"}}}]
    said = {"message": {"role": "assistant", "content": "Hi."}, "done": True}
    for must_answer in (False, True):
        await provider.ask("ollama_chat/x", 200, said, tools=tools, must_answer=must_answer)
    assert ["tools" in body for body in provider.bodies] == [True, False]


async def test_an_embedder_on_ones_own_server_needs_no_key_and_gets_no_empty_text(provider):
    provider.answer = vectors([3, 4], [0, 2])
    assert np.allclose(await provider.embedder().passages(["a", ""]), [[0.6, 0.8], [0, 1]])
    assert all(provider.bodies[0]["input"])


async def test_too_few_vectors_are_not_shared_out_among_the_texts(provider):
    provider.answer = vectors([1, 2, 3, 4])
    with pytest.raises(TryLater, match="one vector for each"):
        await provider.embedder().passages(["a", "b"])


async def test_a_text_past_the_servers_limit_is_cut_until_it_fits(provider):
    provider.answer = lambda body: (
        vectors([1, 0]) if len(body["input"][0]) < 600 else (413, error("over 512 tokens"))
    )
    assert (await provider.embedder().passages(["word " * 400])).tolist() == [[1, 0]]
    provider.answer = (400, error("no"))
    with pytest.raises(TryLater):
        await provider.embedder().passages(["word " * 400])


async def test_ollama_is_asked_for_vectors_and_nothing_else(provider):
    provider.answer = 200, {"embeddings": [[1, 0]], "prompt_eval_count": 1}
    await provider.embedder("ollama/e").query("dog")
    assert provider.bodies == [{"model": "e", "input": ["dog"]}]


@pytest.mark.parametrize("name", ["cohere/embed-v4.0", "voyage/voyage-3"])
async def test_a_provider_that_tells_queries_from_passages_is_told(provider, name):
    provider.answer = 200, vectors([1, 0])[1] | {"embeddings": {"float": [[1, 0]]}}
    embedder = provider.embedder(name, api_key="key-1")
    await embedder.query("dog")
    await embedder.passages(["dog"])
    assert [body["input_type"].split("_")[-1] for body in provider.bodies] == ["query", "document"]


async def test_a_hosted_transcript_is_priced_by_its_length():
    billed = []

    async def meter(usage):
        billed.append(usage.usd)

    response = load_litellm().TranscriptionResponse(text="Hello.")
    response.duration = 60
    with metered_by(meter):
        await report_response("transcription", "openai/whisper-1", None, response)
    assert billed == [pytest.approx(0.006)]
