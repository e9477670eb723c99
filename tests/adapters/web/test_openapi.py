"""Schemathesis, over every route in the OpenAPI document."""

import asyncio
import socket
import traceback
from urllib.parse import urlsplit

import httpx
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode

from tests.adapters.web.serving import serving

EXAMPLES = 4
# Each of these can name an address or a provider for the server to call, so none is sent.
LEFT_OUT = ("callback", "model", "embedding", "llm_config", "tool", "url", "api_base", "endpoint")


@pytest.fixture
def allowed(monkeypatch, model):
    """Should a new field name an address, the test fails and nothing is called."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    # The stand-in fetches its embedder on first use, which is none of the server's doing.
    httpx.post(f"{model.url}/embeddings", json={"input": ["hi"]}, trust_env=False, timeout=None)
    allowed, stopped = {("127.0.0.1", urlsplit(model.url).port)}, []
    connect, look_up = socket.socket.connect, socket.getaddrinfo

    def check(address, fine):
        if not fine:
            stopped.append(f"{address}, from\n{''.join(traceback.format_stack())}")
            raise OSError("only the stand-ins may be called")

    def checked_connect(self, address):
        check(address, address in allowed)
        return connect(self, address)

    def checked_look_up(host, *rest, **options):
        check(host, host in ("127.0.0.1", b"127.0.0.1"))
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket.socket, "connect", checked_connect)
    monkeypatch.setattr(socket, "getaddrinfo", checked_look_up)
    yield allowed
    assert not stopped, stopped[0]


def harmless(value):
    if isinstance(value, dict):
        kept = [key for key in value if not any(word in str(key) for word in LEFT_OUT)]
        return {key: harmless(value[key]) for key in kept}
    return [harmless(item) for item in value] if isinstance(value, list) else value


def cases_for(operation, mode):
    cases = []

    @seed(8)
    @settings(
        max_examples=EXAMPLES if mode == GenerationMode.POSITIVE else 2,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode))
    def collect(case):
        cases.append(case)

    collect()
    return cases


def real_names(web, url):
    """Made-up names stop at a 404, so most requests are given ones that exist."""
    line = {"id": "m1", "user": "ada", "text": "hello"}
    assert web.post(f"{url}/bots/moss/messages", json=line).ok
    agent = web.post(f"{url}/v1/agents", json={"name": "fern"}).json()
    block = web.post(f"{url}/v1/blocks", json={"label": "lore", "value": "Bees."}).json()
    names = {"bot": "moss", "name": "moss", "label": "persona", "number": 1, "account": "web:ada"}
    return names | {"agent_id": agent["id"], "block_id": block["id"]}


def how_final(operation):
    """What stops or removes a bot comes last, or the other routes would have none to try."""
    removes = operation.method.lower() == "delete"
    return removes, operation.path.endswith(("/paused", "/blocked")), -len(operation.path) * removes


def fuzz(url, token):
    failures, answered = [], set()
    with requests.Session() as web:
        web.trust_env, web.headers["Authorization"] = False, f"Bearer {token}"
        document, real = web.get(f"{url}/openapi.json").json(), real_names(web, url)
        for hows in document["paths"].values():
            for details in hows.values():
                details.pop("security", None)  # or made-up tokens would replace ours
        operations = [
            found.ok() for found in schemathesis.openapi.from_dict(document).get_all_operations()
        ]
        for operation in sorted(operations, key=how_final):
            cases = cases_for(operation, GenerationMode.POSITIVE)
            if operation.body:
                cases += cases_for(operation, GenerationMode.NEGATIVE)
            for number, case in enumerate(cases):
                case.body, case.query = harmless(case.body), harmless(case.query)
                for part in (case.path_parameters, case.query) if number % EXAMPLES != 3 else ():
                    (part or {}).update({key: real[key] for key in part or () if key in real})
                request = case.as_transport_kwargs(base_url=url)
                answer = web.request(**request, allow_redirects=False, timeout=120)
                if answer.status_code >= 500:
                    failures.append((answer.status_code, answer.url, operation.label, case.body))
                elif answer.ok:
                    answered.add(operation.label)
    return failures, answered


async def test_no_request_gets_a_500(site, allowed):
    async with serving(site) as (url, token, _):
        allowed.add(("127.0.0.1", urlsplit(url).port))
        failures, answered = await asyncio.to_thread(fuzz, url, token)
    assert failures == []
    assert {"POST /bots/{name}/messages", "GET /api/bots/{bot}/blocks"} <= answered
