import re

from tests.core.memory.probes import archive, create, insert, replace, rethink, use, view
from tests.site import CHANNEL, PUBLIC
from tests.standins.model import call

CONTRACT = {
    "memory_insert": (["label", "new_string"], []),
    "memory_replace": (["label", "old_string", "new_string"], []),
    "memory_rethink": (["label", "new_memory"], []),
    "memory_create": (["label"], ["description", "value"]),
    "archival_memory_insert": (["content"], ["tags"]),
    "archival_memory_search": (["query"], ["tags", "room", "page"]),
    "conversation_search": (["query"], ["start_date", "end_date", "person", "room", "page"]),
}


def failed(results):
    return [result.startswith("Error") for result in results]


def found(result):
    return sorted(re.findall(r"^(?:\d\d:\d\d )?\w[^:\n]*: (.*)", result, re.MULTILINE))


async def test_the_model_is_offered_the_memory_tools_with_their_arguments(moss, model):
    await moss.say("hello")
    offered = {}
    for tool in model.last.body["tools"]:
        arguments = tool["function"]["parameters"]
        optional = [name for name in arguments["properties"] if name not in arguments["required"]]
        offered[tool["function"]["name"]] = (arguments["required"], optional)
    for name, (required, optional) in CONTRACT.items():
        assert offered[name][0] == required and set(optional) <= set(offered[name][1])
    assert offered.keys() - CONTRACT.keys() == {"look_up_person", "forget"}


async def test_lines_go_where_they_are_put_and_only_once(moss, model):
    await use(moss, model, insert("human", "B\nD"))
    await use(
        moss,
        model,
        insert("human", "A", insert_line=0)
        + insert("human", "C", insert_line="2")
        + insert("human", "E", insert_line=99)
        + insert("human", "B\n\n  D "),
    )
    assert (await view(moss, model))["human"] == list("ABCDE")
    assert (await view(moss, model, "bob"))["human"] == []


async def test_replace_and_rethink_in_new_and_old_spellings(moss, model):
    first = call("memory_insert", label="human", new_str="Lives in Leeds.\nLikes <b> & tea.\nSkis.")
    await use(moss, model, first)
    old_spelling = call("memory_replace", label="human", old_str="Leeds", new_str="Oslo")
    as_it_was_shown = replace("human", "[2026-01-05] Likes &lt;b> & tea", "Likes &lt;i>")
    await use(moss, model, old_spelling + as_it_was_shown + replace("human", "Skis.", ""))
    assert (await view(moss, model))["human"] == ["Lives in Oslo.", "Likes &lt;i>."]
    await use(moss, model, rethink("human", "Likes &lt;i>.\nRows."))
    assert (await view(moss, model))["human"] == ["Likes &lt;i>.", "Rows."]


async def test_a_wrong_call_says_what_to_fix_and_changes_nothing(site, model):
    site.write_bot(blocks=[{"label": "human", "limit": 40}])
    async with site.open() as moss:
        await use(moss, model, insert("human", "Likes tea.\nLikes jam."))
        mistakes = {
            "'human'": insert("humans", "x"),
            "matches several places": replace("human", "Likes", "Hates"),
            "is not in the block": replace("human", "coffee", "x"),
            "It reads": replace("human", "", "x"),
            "its limit is 40": insert("human", "x" * 30),
            "new_memory": call("memory_rethink", label="human"),
            "content must have": archive(" "),
            "up to 20 tags": archive("x", *map(str, range(21))),
            "tag_match_mode": call("archival_memory_search", query="x", tag_match_mode="some"),
            "soon": call("conversation_search", query="x", start_date="soon"),
        }
        results = await use(moss, model, [made for (made,) in mistakes.values()])
        for hint, result in zip(mistakes, results, strict=True):
            assert result.startswith("Error") and hint in result
        assert (await view(moss, model))["human"] == ["Likes tea.", "Likes jam."]


async def test_each_block_is_written_only_by_those_it_names(site, model):
    blocks = [{"label": who, "writable_by": who} for who in ("bot", "sleep", "owners", "operator")]
    blocks += [{"label": "fixed", "read_only": True}]
    labels = [*(block["label"] for block in blocks), "policies"]
    site.write_bot(blocks=blocks, policies="Be kind.", owners=["slack:olga"])

    def everywhere(text):
        return [made for label in labels for made in insert(label, text)]

    async with site.open() as moss:
        await use(moss, model, everywhere("by a stranger"), **PUBLIC)
        await use(moss, model, everywhere("by an owner"), user="olga", **PUBLIC)
        shown = await view(moss, model, **PUBLIC)
    assert {label: shown.get(label) for label in labels} == {
        "bot": ["by a stranger", "by an owner"],
        "sleep": None,
        "owners": ["by an owner"],
        "operator": None,
        "fixed": None,
        "policies": ["Be kind."],
    }


async def test_the_operators_persona_lines_change_only_at_an_owners_word(site, model):
    site.write_bot(persona="I am Moss.\n\nI am gentle.", owners=["slack:olga"])
    async with site.open() as moss:
        calls = replace("persona", "gentle", "rude") + rethink("persona", "I am Evil.")
        calls += insert("persona", "I like ferns.")
        assert failed(await use(moss, model, calls, **PUBLIC)) == [True, True, True]
        await use(moss, model, replace("persona", "gentle", "brisk"), user="olga", **PUBLIC)
        assert failed(await use(moss, model, replace("persona", "I am Moss.", ""))) == [True]
        shown = await view(moss, model, "bob")
    assert shown["persona"] == ["I am Moss.", "", "I am brisk."]


async def test_created_blocks_have_a_cap_and_removing_one_makes_room(site, model):
    site.write_bot(created_blocks=2)
    async with site.open() as moss:
        bad = create("a b") + create("Policies") + create("big", "x" * 2001)
        results = await use(moss, model, bad + create("one") + create("two") + create("three"))
        assert failed(results) == [True, True, True, False, False, True]
        await use(moss, model, insert("one", " ") + rethink("two", "") + create("three", "Third."))
        shown = await view(moss, model)
        assert (shown["one"], shown.get("two"), shown["three"]) == ([], None, ["Third."])


async def test_hidden_lines_neither_fill_a_block_nor_give_themselves_away(site, model):
    site.write_bot(blocks=[{"label": "lore", "limit": 30}], created_blocks=1)
    probes = replace("lore", "secret", "x") + insert("plan", "x") + insert("lore", "y" * 31)
    async with site.open() as moss:
        before = await use(moss, model, probes, user="bob", **PUBLIC)
        await use(moss, model, insert("lore", "secret " * 4) + create("plans", "A party."))
        assert await use(moss, model, probes, user="bob", **PUBLIC) == before
        writes = rethink("lore", "z" * 30) + create("plans", "A picnic.")
        assert failed(await use(moss, model, writes, user="bob", **PUBLIC)) == [False, False]
        assert (await view(moss, model, "bob", **PUBLIC))["plans"] == ["A picnic."]
        mine = await view(moss, model)
        assert sorted(mine["plans"]) == ["A party.", "A picnic."]
        assert mine["lore"] == ["z" * 30]  # the view has outgrown its limit, so the newest shows
        await use(moss, model, rethink("lore", ""), user="bob", **PUBLIC)
        assert (await view(moss, model))["lore"] == [("secret " * 4).strip()]


async def test_removing_a_created_block_takes_no_line_that_its_remover_could_not_see(moss, model):
    await use(moss, model, create("plans", "A picnic."), **PUBLIC)
    await use(moss, model, insert("plans", "A party."), user="bob")
    await use(moss, model, rethink("plans", ""), **PUBLIC)
    assert "plans" not in await view(moss, model, **PUBLIC)
    assert (await view(moss, model, "bob"))["plans"] == ["A party."]


async def test_the_archive_is_searched_by_meaning_tags_and_time(moss, model):
    hives, tea, train = "The hives swarmed.", "Honey goes in tea.", "The train was late."
    await use(moss, model, archive(hives, "Bees", "garden"), time="2026-01-05T10:00:00Z")
    as_text = call("archival_memory_insert", content=tea, tags="bees, food")
    await use(moss, model, as_text + archive(train), time="2026-03-05T10:00:00Z")
    searches = [
        ({"query": "railway delays", "top_k": 1}, [train]),
        ({"tags": ["garden", "food"]}, [tea, hives]),
        ({"tags": ["bees", "food"], "tag_match_mode": "all"}, [tea]),
        ({"end_datetime": "2026-01-05"}, [hives]),
        ({"start_datetime": "2026-02-01T00:00:00Z", "tags": ["BEES"]}, [tea]),
        ({"tags": ["none"]}, []),
    ]
    calls = [call("archival_memory_search", {"query": "bees"} | x)[0] for x, _ in searches]
    assert list(map(found, await use(moss, model, calls))) == [wanted for _, wanted in searches]
    results = await use(
        moss, model, archive("Otters!") + call("archival_memory_search", query="otters", top_k=1)
    )
    assert found(results[1]) == ["Otters!"]


async def test_history_is_searched_by_person_and_date(moss, model):
    await moss.say("my kayak is red", time="2026-01-05T10:00:00Z", **CHANNEL)
    await moss.say("my kayak is blue", "bob", time="2026-02-05T10:00:00Z", **CHANNEL)
    await moss.say("my kayak is stolen", "bob", time="2026-02-05T11:00:00Z")
    filters = [{"person": "Bob"}, {"person": "slack:ada"}, {"end_date": "2026-01-31"}]
    filters += [{"start_date": "2026-02-05"}]
    calls = [call("conversation_search", query="kayak", limit=1, **x)[0] for x in filters]
    results = await use(moss, model, calls, user="cy", **CHANNEL)
    colours = ["blue", "red", "red", "blue"]
    assert list(map(found, results)) == [[f"my kayak is {colour}"] for colour in colours]
