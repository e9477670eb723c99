import pytest

from denizen.core.work import inbox
from tests.rooms import history, live, piling_up, texts
from tests.site import CHANNEL

pytestmark = pytest.mark.both_stores


async def test_a_deleted_thread_takes_all_of_its_messages_and_no_others(site, model):
    model.script("Kept.", "Erased.")
    async with live(site) as moss:
        await moss.say("elsewhere", thread="2", **CHANNEL)
        await moss.say("answered", thread="1", **CHANNEL)
        async with piling_up(moss):
            await moss.send("waiting", "bob", thread="1", **CHANNEL)
            await moss.bot.db.write(inbox.delete_thread, moss.bot, "slack", "1")
    assert history(site) == ["elsewhere", "Kept."]
    assert texts(moss) == ["Kept.", "Erased."]
