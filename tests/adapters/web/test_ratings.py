import pytest

import denizen
from tests.adapters.web.test_messages import LINE, ROUTE, calling


async def test_a_rating_over_http_is_stored_and_starts_no_turn(site, model):
    rating = {"reply_to": "m1", "user": 42, "rating": "bad"}
    async with calling(site) as web:
        await web.post(ROUTE, json=LINE)
        for change, status in (({}, 200), ({"reply_to": "m2"}, 404), ({"rating": "meh"}, 422)):
            assert (
                await web.post("/bots/moss/ratings", json=rating | change)
            ).status_code == status
    assert site.sql("SELECT kind, account FROM signal") == [("disliked", "web:42")]
    assert len(model.of("reply")) == 1


async def test_a_program_rates_a_reply(site):
    async with denizen.open_bot("moss", site.config) as moss:
        await moss.say("hello", user="ada", id="m1")
        await moss.rate("m1", "good", user="ada")
        with pytest.raises(denizen.OperatorError, match="not a rating"):
            await moss.rate("m1", "up", user="ada")
    assert site.sql("SELECT kind, account FROM signal") == [("liked", "python:ada")]
