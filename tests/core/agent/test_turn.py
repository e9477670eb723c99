from tests.site import PUBLIC
from tests.standins.model import call


async def test_a_fact_saved_by_a_tool_is_in_the_prompt_after_a_restart(site, model):
    model.script(call("memory_insert", label="human", new_string="Keeps bees."), "Lovely!")
    async with site.open() as moss:
        assert await moss.say("I keep bees", **PUBLIC) == "Lovely!"
    async with site.open() as moss:
        await moss.say("hello again")
    assert "Keeps bees." in model.last.text
