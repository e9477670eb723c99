from tests.standins.model import Failure, call


async def test_one_refusal_of_a_short_prompt_leaves_the_window_as_it_was(moss, model):
    model.script(Failure(400, "This model's maximum context length is 8192 tokens"))
    assert await moss.say("hello") == "Noted."
    assert moss.bot.model.window == 16000


async def test_a_call_larger_than_the_window_still_gets_its_result(site, model):
    site.configure(model={"context_window": 4000})
    model.window = 4000
    model.script(call("memory_insert", label="human", new_string="word " * 5000))
    async with site.open() as moss:
        assert await moss.say("hello") == "Noted."
    (result,) = model.last.results
    assert "its limit is 5000" in result
