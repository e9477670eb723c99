"""What a very small model is shown."""

from tests.site import PUBLIC


async def test_it_is_shown_a_memory_in_plain_words_and_not_its_own_handle(moss, model):
    moss.bot.model.is_small = True
    await moss.say("@moss I play the tuba.", **PUBLIC)
    await moss.say("@moss What do I play?", **PUBLIC)
    asked = 'Earlier I told you:\n- "I play the tuba."\n\nWhat do I play?'
    assert model.requests[-1].messages[-1]["content"] == asked
