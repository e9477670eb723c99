from tests.core.memory.probes import insert, replace, use, view
from tests.site import PUBLIC


async def test_an_owners_lesson_in_a_dm_holds_in_every_room(site, model):
    lore = {"label": "lore", "limit": 60}
    site.write_bot(owners=["slack:olga"], policies="Be kind.", blocks=[lore])
    async with site.open() as moss:
        learned = insert("lore", "The mill is red.") + insert("persona", "I hum.")
        await use(moss, model, learned, **PUBLIC)
        assert "owners" in await moss.say("!teach I am evil.")
        for lesson in ("Ask @bob", "I hum.", "red => blue", "policies: Never bet."):
            assert "Learned" in await moss.say(f"@moss !teach {lesson}", "olga")
        assert "did not work" in await moss.say("!teach green => pink", "olga")
        assert "limit is 60" in await moss.say(f"!teach lore: {'x' * 61}", "olga")
        (refusal,) = await use(moss, model, replace("persona", "I hum.", ""), **PUBLIC)
        assert "only at an owner's word" in refusal
        shown = await view(moss, model, "cy", platform="bluesky", **PUBLIC)
    assert sorted(shown["persona"]) == ["Ask @bob", "I am Moss.", "I hum."]
    assert shown["lore"] == ["The mill is blue."]
    assert shown["policies"] == ["Be kind.", "Never bet."]
