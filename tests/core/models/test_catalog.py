import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from denizen.config.models import SingleModel
from denizen.core.base.errors import OperatorError
from denizen.core.models import catalog


@pytest.fixture
async def ollama(monkeypatch):
    """The two routes that say which models Ollama has, and what each can do."""
    able = {"nomic:latest": ["embedding"], "llama3.2:latest": ["completion", "tools"]}

    async def tags(request):
        return web.json_response({"models": [{"name": name} for name in able]})

    async def show(request):
        return web.json_response({"capabilities": able[(await request.json())["model"]]})

    app = web.Application()
    app.add_routes([web.get("/api/tags", tags), web.post("/api/show", show)])
    for variable in catalog.BY_KEY:
        monkeypatch.delenv(variable, raising=False)
    async with TestServer(app, host="127.0.0.1") as server:
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.port}")
        yield server


async def test_auto_takes_a_key_then_ollama_then_the_demo_model(ollama, monkeypatch):
    async def chosen():
        return await asyncio.to_thread(catalog.choose, SingleModel())

    monkeypatch.setenv("GEMINI_API_KEY", "made-up")
    assert "GEMINI_API_KEY" in (await chosen()).why
    monkeypatch.delenv("GEMINI_API_KEY")
    found = (await chosen()).settings
    assert (found.name, found.tools) == ("ollama_chat/llama3.2:latest", True)
    await ollama.close()
    assert (await chosen()).settings.name == catalog.DEMO_MODEL


@pytest.mark.parametrize("name", catalog.BY_KEY.values())
def test_each_default_is_a_model_that_litellm_knows(name):
    assert catalog.facts(name).get("supports_function_calling")
    assert catalog.price_warning(SingleModel(name=name)) is None


@pytest.mark.parametrize("name", ["antropic/claude", "my model", "openai/", "nonsense"])
async def test_a_malformed_name_is_an_error_at_start(site, name):
    site.configure(model={"name": name})
    with pytest.raises(OperatorError, match=r"denizen\.yaml:\d+: model: .*PROVIDER/MODEL"):
        async with site.open():
            pass
