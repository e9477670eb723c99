import asyncio

from tests.core.memory.probes import Pause, blocks_in, create, insert, replace, rethink, use, view
from tests.site import BACK_ROOM, CHANNEL, PUBLIC
from tests.support import eventually


async def test_fifty_people_who_write_to_one_block_at_once_lose_no_line(site, model):
    people = range(50)
    slots = "\n".join(f"slot {n} is free" for n in people if n % 3 == 1)
    site.configure(concurrency=50)
    site.write_bot(blocks=[{"label": "lore", "value": slots, "writable_by": "anyone"}], recall=0)
    asked = set()

    async def write(request):
        if request.results:
            return request.results[0]
        n, seen = int(request.said), blocks_in(request)["lore"]
        asked.add(n)
        while len(asked) < len(people):  # everyone has read the block before anyone writes
            await asyncio.sleep(0.05)
        return [
            insert("lore", f"line of {n}"),
            replace("lore", f"slot {n} is free", f"line of {n}"),
            rethink("lore", "\n".join([f"line of {n}", *seen])),
        ][n % 3]

    model.always["reply"] = write
    async with site.open() as moss:
        for n in people:
            await moss.send(str(n), f"u{n}", audience="public", room=f"r{n}")
        await moss.settle()
        model.script("Hello.")
        shown = await view(moss, model, **PUBLIC)
    assert sorted(shown["lore"]) == sorted(f"line of {n}" for n in people)


async def test_a_rewrite_leaves_a_line_that_was_added_meanwhile(moss, model):
    await use(moss, model, create("plans", "A picnic."), **PUBLIC)
    removal = Pause(rethink("plans", ""))
    model.script(removal)
    await moss.send("drop the plans", **PUBLIC)
    await eventually(lambda: removal.reached)
    model.script(insert("plans", "A hike."))
    await moss.send("let's hike", "bob", audience="public", room="other")
    await eventually(lambda: len(moss.posts) == 2)
    removal.released = True
    await moss.settle()
    assert (await view(moss, model, **PUBLIC))["plans"] == ["A hike."]


async def test_editing_the_bot_file_changes_its_lines_and_keeps_what_was_learned(site, model):
    site.write_bot(
        persona="I am Moss.\nI am slow.",
        owners=["slack:ada"],
        blocks=[{"label": "lore", "value": "Old."}],
    )
    async with site.open() as moss:
        await use(moss, model, insert("persona", "I like ferns.") + insert("lore", "Learned."))
        await use(moss, model, create("plans", "A picnic."))
    blocks = [{"label": "lore", "value": "New."}, {"label": "plans", "value": "Plans:"}]
    blocks += [{"label": "persona", "value": "", "limit": 900}]
    site.write_bot(persona="I am quick.\nI am Moss.", blocks=blocks)
    async with site.open() as moss:
        shown = await view(moss, model)
        assert shown["persona"] == ["I am quick.", "I am Moss.", "I like ferns."]
        assert (shown["lore"], shown["plans"]) == (["New.", "Learned."], ["Plans:", "A picnic."])
        site.write_bot()
        await moss.runtime.open_bot("moss")
        assert "lore" not in await view(moss, model)
        site.write_bot(blocks=[{"label": "lore", "value": "Old."}])
        await moss.runtime.open_bot("moss")
        assert (await view(moss, model))["lore"] == ["Old.", "Learned."]


async def test_a_block_for_each_person_starts_from_the_file_and_then_is_their_own(site, model):
    site.write_bot(blocks=[{"label": "quest", "value": "Level 1", "per_person": True}])
    async with site.open() as moss:
        await use(moss, model, replace("quest", "1", "2"), **PUBLIC)
        assert (await view(moss, model, "bob", **PUBLIC))["quest"] == ["Level 1"]
        assert (await view(moss, model))["quest"] == ["Level 2"]


async def test_bots_that_share_a_block_see_each_others_edits_under_the_audience_rule(site, model):
    site.configure(blocks=[{"label": "town", "value": "Founded 1900."}])
    site.write_bot(shared_blocks=["town"])
    site.write_bot("fern", shared_blocks=["town"])
    site.write_bot("reed")
    async with site.open("moss", "fern", "reed") as (moss, fern, reed):
        await use(moss, model, insert("town", "Has a mill.") + insert("human", "Rows."), **PUBLIC)
        await use(moss, model, insert("town", "Has a tunnel."))
        await use(fern, model, replace("town", "mill", "windmill"), user="bob", **PUBLIC)
        known = ["Founded 1900.", "Has a windmill."]
        assert (await view(moss, model, **PUBLIC))["town"] == known
        shown = await view(fern, model)
        assert (shown["town"], shown["human"]) == ([*known, "Has a tunnel."], [])
        assert "town" not in await view(reed, model)


async def test_a_correction_holds_for_those_who_may_read_it(moss, model):
    await use(moss, model, insert("human", "Lives in Leeds."), **PUBLIC)
    await use(moss, model, replace("human", "Leeds", "Oslo"), **BACK_ROOM)
    places = [(PUBLIC, "Leeds"), (CHANNEL, "Leeds"), (BACK_ROOM, "Oslo"), ({}, "Oslo")]
    for where, town in places:
        assert (await view(moss, model, **where))["human"] == [f"Lives in {town}."]
