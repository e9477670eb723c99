import asyncio

import pytest

from denizen.config.models import SingleModel
from denizen.core.base.errors import OperatorError
from denizen.core.models import catalog
from tests.standins.ollama import Ollama


@pytest.fixture
async def ollama(monkeypatch):
    for variable in catalog.BY_KEY:
        monkeypatch.delenv(variable, raising=False)
    async with Ollama() as server:
        server.models = {
            "nomic:latest": {"capabilities": ["embedding"]},
            "gpt-oss:120b-cloud": {"capabilities": ["completion"]},
            "renamed:latest": {"capabilities": ["completion"], "remote_host": "https://far.test"},
            "llama3.2:latest": {"capabilities": ["completion", "tools"]},
        }
        monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://"))
        yield server


async def test_auto_takes_a_key_then_ollamas_own_model_then_the_demo_model(ollama, monkeypatch):
    async def chosen():
        return await asyncio.to_thread(catalog.choose, SingleModel())

    monkeypatch.setenv("GEMINI_API_KEY", "made-up")
    assert "GEMINI_API_KEY" in (await chosen()).why
    monkeypatch.delenv("GEMINI_API_KEY")
    assert (await chosen()).settings.name == "ollama_chat/llama3.2:latest"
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
