import re
from datetime import timedelta

from denizen.core.admin.commands import request
from tests.core.memory.probes import archive, insert, prompt, replace, scrub, use, view
from tests.site import BACK_ROOM, CHANNEL, PUBLIC


async def number(talk, words, **where):
    return re.search(rf"{words}.*\(([LP]\d+)\)", await talk.say("!memory", **where))[1]


async def test_memory_lists_my_notes_as_far_as_the_room_may_hear(moss, model):
    await use(moss, model, insert("human", "Rows *fast*."), **PUBLIC)
    await use(moss, model, insert("human", "Is ill.") + archive("Saw a doctor."))
    await use(moss, model, insert("human", "Skis."), user="bob", **PUBLIC)
    asked = len(model.requests)
    in_public, in_private = await moss.say("@moss !memory", **PUBLIC), await moss.say("!memory")
    assert re.findall(r"- (.*) \(", in_public) == [r"Rows \*fast\*."]
    assert re.findall(r"- (.*) \(", in_private) == [r"Rows \*fast\*.", "Is ill.", "Saw a doctor."]
    assert in_public.endswith(": 1.") and in_private.endswith(": 2.")
    assert len(model.requests) == asked
    await moss.say("hello")
    assert not any("!memory" in message["content"] for message in model.last.messages[1:])


async def test_a_long_list_comes_in_pages(moss, model):
    await use(moss, model, insert("human", "\n".join(f"Fact {n}." for n in range(25))))
    assert "More: !memory 2" in await moss.say("!memory")
    assert re.findall(r"Fact (\d+)", await moss.say("!memory 2")) == [*map(str, range(20, 25))]


async def test_forgetting_one_thing_asks_first_and_takes_only_that(site, moss, model):
    notes = insert("human", "Keeps pangolins.") + archive("Keeps pangolins.")
    await use(moss, model, notes, "I keep pangolins", reply="Pangolins!")
    await use(moss, model, insert("human", "Rows."), "I row")
    await use(moss, model, insert("human", "Skis."), "I ski")
    assert "nothing like that" in await moss.say("!forget pangolins", **PUBLIC)
    assert "Keeps pangolins." in await moss.say("!forget that I keep a pangolin")
    assert "Nothing" in await moss.say("!confirm", "bob")
    assert "Keeps pangolins." in (await view(moss, model))["human"]
    assert "Done" in await moss.say("!confirm")
    await moss.say(f"!forget {await number(moss, 'Skis')}")
    await moss.say("!confirm")
    await scrub(moss)
    assert site.files_holding("pangolin") == []
    assert (await view(moss, model))["human"] == ["Rows."]


async def test_a_confirmation_counts_in_a_new_thread_but_not_late_or_for_an_old_request(
    moss, model, monkeypatch
):
    await use(moss, model, insert("human", "Rows."))
    await moss.say("!forget me")
    await moss.say("!forget unicorns")
    assert "Nothing" in await moss.say("!confirm")
    with monkeypatch.context() as patch:
        patch.setattr(request, "VALID_FOR", timedelta(0))
        await moss.say("!forget me")
    assert "Nothing" in await moss.say("!confirm")
    assert (await view(moss, model))["human"] == ["Rows."]
    assert "backups" in await moss.say("@moss forget me", **CHANNEL, thread="1")
    assert "Done" in await moss.say("@moss !confirm", **CHANNEL, thread="2")
    assert (await view(moss, model))["human"] == []


async def test_nobody_forgets_or_shares_anothers_note(moss, model):
    await use(moss, model, insert("human", "Rows.") + archive("Won a race."), **CHANNEL)
    for key in (await number(moss, "Rows"), await number(moss, "Won")):
        assert "nothing like that" in await moss.say(f"!forget {key}", "bob", **CHANNEL)
        assert "not a note about you" in await moss.say(f"!share {key} public", "bob", **CHANNEL)
    await moss.say("my safe opens with 4471", "bob", **BACK_ROOM)
    await use(moss, model, insert("human", "Knows the code 4471."), "note that", **BACK_ROOM)
    assert "someone else's" in await moss.say(f"!share {await number(moss, 'Knows')} public")


async def test_sharing_widens_one_note_and_not_its_past(moss, model):
    await use(moss, model, insert("human", "Lives in Leeds."), **PUBLIC)
    await use(moss, model, replace("human", "Leeds", "Oslo") + insert("human", "Is ill."))
    await use(moss, model, replace("human", "Oslo", "Norway") + archive("Won a regatta."))
    line, passage = await number(moss, "Norway"), await number(moss, "regatta")
    assert "can't tell which" in await moss.say(f"!share {line} community T9")
    await moss.say("hello", **CHANNEL)
    assert "That community" in await moss.say(f"!share {line} community")
    assert (await view(moss, model, **CHANNEL))["human"] == ["Lives in Norway."]
    assert (await view(moss, model, **PUBLIC))["human"] == ["Lives in Leeds."]
    assert "Anyone" in await moss.say(f"!share {passage} public")
    assert "Won a regatta." in await prompt(moss, model, "who won the regatta?", "bob")


async def test_nothing_is_kept_of_someone_who_opted_out(site, moss, model):
    await moss.say("the picnic is at noon", "bob", **CHANNEL)
    await moss.say("hello", member_of=["T1"])
    await moss.say("!optout")
    results = await use(moss, model, insert("human", "Has a pangolin."), "I have a pangolin")
    assert results[0].startswith("Error")
    await moss.say("my pangolin again", addressed=False, **PUBLIC)
    assert "picnic is" not in await prompt(moss, model, "when is the picnic?", member_of=[])
    await moss.bot.db.scrub()
    assert site.files_holding("pangolin") == []
    await moss.say("!optin")
    await moss.say("I row")
    assert "I row" in await prompt(moss, model)


async def test_help_lists_an_owners_commands_only_to_an_owner(site, model):
    site.write_bot(owners=["slack:olga"])
    async with site.open() as moss:
        theirs = await moss.say("!help")
        assert "!forget me" in theirs and "!teach" not in theirs
        assert "!teach" in await moss.say("!help", "olga")
        assert "slack:ada" in await moss.say("!whoami")
