import pytest

from denizen.core.agent.prompt import MEMORY_READ
from tests.site import CHANNEL
from tests.standins.model import call
from tests.standins.ollama import Ollama


@pytest.fixture
async def ollama(site):
    async with Ollama() as server:
        site.configure(model={"name": "ollama_chat/small", "api_base": server.url})
        yield server


def listed(ollama):
    return [tool["function"]["name"] for tool in ollama.bodies[-1].get("tools", [])]


async def test_a_tool_or_argument_that_is_not_listed_still_works(site, model):
    site.write_bot(sleep={})
    async with site.open() as moss:
        model.script(
            call("memory_create", label="games", value="Chess")
            + call("memory_insert", label="games", new_string="Go", insert_line=0),
            "Done.",
        )
        await moss.say("Keep a list of our games: chess and go.")
        assert "memory_create" not in model.last.tools
        assert "insert_line" not in str(model.last.body["tools"])
        await moss.say("Thanks", staff=True)
    assert "memory_create" in model.last.tools
    assert model.last.text.index("] Go") < model.last.text.index("] Chess")


async def test_a_model_with_few_parameters_gets_only_the_tools_that_are_asked_for(site, ollama):
    ollama.models["small"]["model_info"]["general.parameter_count"] = 3_000_000_000
    site.write_bot(sleep={})
    async with site.open() as moss:
        for text, tools in {
            "Remember that I keep bees.": ["memory_insert"],
            "Don’t forget I'm vegan": ["memory_insert"],
            "How to delete a project?": [],
            "Olvida lo de la taquilla.": ["forget"],
            "I forget, do you remember what Bob keeps?": [],
        }.items():
            await moss.say(text)
            assert listed(ollama) == tools
        await moss.say("When does the shop open?")
        assert "Never guess" in ollama.asked[-1]
        await moss.say("Do I keep bees?")
        assert "from what you remember" in ollama.asked[-1]


@pytest.mark.parametrize(("parameters", "keys"), [(8e9, {}), (3e9, {"memory_tools": "all"})])
async def test_a_larger_model_or_the_operators_word_brings_them_back(
    site, ollama, parameters, keys
):
    ollama.models["small"]["model_info"]["general.parameter_count"] = parameters
    site.write_bot(sleep={}, **keys)
    async with site.open() as moss:
        await moss.say("What does Bob keep?")
    assert {"look_up_person", "memory_replace"} <= set(listed(ollama))
    assert ollama.bodies[-1]["messages"][-2]["content"] == MEMORY_READ


async def test_a_small_models_guess_about_a_member_is_not_posted(site, ollama):
    ollama.models["small"]["model_info"]["general.parameter_count"] = 3_000_000_000
    async with site.open() as moss:
        await moss.say("I have a dog and 2 cats", "ines", addressed=False, **CHANNEL)
        ollama.answer = lambda _: "Ines has a dog. It is called Luna."
        assert await moss.say("What is Ines's dog called?", **CHANNEL) == "Ines has a dog."
        assert len(ollama.bodies) == 2 and "Nobody has told you" in ollama.asked[-1]
        ollama.answer = lambda _: "Ines: I sold my hives."
        assert await moss.say("Who has honey?", **CHANNEL) == "I don't know."
        ollama.answer = lambda _: "Ines (staff): Try the market."
        assert await moss.say("Who has eggs?", **CHANNEL) == "Try the market."
        ollama.answer = lambda _: "That was Shakespeare, in 1600."
        assert await moss.say("Who wrote Hamlet?", **CHANNEL) == "That was Shakespeare, in 1600."
