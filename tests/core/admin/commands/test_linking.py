import re
from datetime import timedelta

from denizen.core.admin.commands import request
from tests.core.memory.probes import insert, use, view
from tests.site import PUBLIC

OTHER = {"user": "77", "platform": "discord"}


async def code(talk, **who):
    return re.search(r"!link (\w+)", await talk.say("!link", **who))[1]


async def link(talk):
    await talk.say(f"!link {await code(talk)}", **OTHER)
    await talk.say("!link confirm slack:ada", **OTHER)
    assert "Linked" in await talk.say("!link confirm discord:77")


async def test_linked_accounts_share_a_memory_until_they_are_parted(moss, model):
    await use(moss, model, insert("human", "Is ill."))
    await link(moss)
    await use(moss, model, insert("human", "Rows."), **OTHER)
    assert (await view(moss, model))["human"] == ["Is ill.", "Rows."]
    assert (await view(moss, model, **OTHER, **PUBLIC))["human"] == []
    assert "Unlinked" in await moss.say("!unlink")
    assert (await view(moss, model))["human"] == ["Is ill."]
    assert (await view(moss, model, **OTHER))["human"] == ["Rows."]
    assert "not linked" in await moss.say("!unlink")


async def test_a_code_alone_links_nothing(moss, model, monkeypatch):
    await use(moss, model, insert("human", "Is ill."))
    seen_by_all = await code(moss, **PUBLIC)
    assert "slack:ada" in await moss.say(f"!link {seen_by_all.lower()}", "eve")
    for _ in range(2):
        assert "Confirmed here" in await moss.say("!link confirm slack:ada", "eve")
    assert "used or expired" in await moss.say(f"!link {seen_by_all}", **OTHER)
    assert "No link" in await moss.say("!link confirm discord:77")
    assert (await view(moss, model, "eve"))["human"] == []
    monkeypatch.setattr(request, "VALID_FOR", timedelta(0))
    assert "used or expired" in await moss.say(f"!link {await code(moss)}", **OTHER)


async def test_forgetting_covers_every_linked_account_and_parts_them(moss, model):
    await use(moss, model, insert("human", "Is ill."))
    await link(moss)
    await moss.say("!forget me", **OTHER)
    await moss.say("!confirm", **OTHER)
    assert (await view(moss, model))["human"] == []
    assert "not linked" in await moss.say("!unlink")
