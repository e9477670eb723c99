import asyncio
import json

import httpx
import pytest
from letta_client import BadRequestError, NotFoundError

from tests.adapters.web.letta.kit import every, letta
from tests.site import PUBLIC
from tests.standins.model import call

BLOCKS = [
    {"label": "persona", "value": "I am Fern.\n\nI cost ${HOME}."},
    {"label": "human", "value": "Lives in Oslo"},
]


async def test_an_agent_talks_at_once_and_after_a_restart_and_keeps_its_caller_private(site, model):
    async with letta(site) as client:
        agent = await client.agents.create(
            name="../Fern", memory_blocks=BLOCKS, tools=["memory_insert", "fetch_webpage"]
        )
        assert (agent.id, agent.name) == ("agent-fern", "../Fern")
        assert {b.label: b.value for b in agent.blocks} == {b["label"]: b["value"] for b in BLOCKS}
        assert [tool.name for tool in agent.tools] == ["memory_insert", "fetch_webpage"]
        model.script(call("memory_insert", label="human", new_string="Keeps bees"), "Noted.")
        answer = await client.agents.messages.create(agent.id, input="I keep bees")
        kinds = [message.message_type for message in answer.messages]
        assert kinds == ["tool_call_message", "tool_return_message", "assistant_message"]
        assert answer.messages[-1].content == "Noted."
        assert "Lives in Oslo" in model.last.text
        assert "${HOME}" in model.last.text
    async with letta(site) as client:
        human = await client.agents.blocks.retrieve("human", agent_id=agent.id)
        assert human.value == "Lives in Oslo\nKeeps bees"
        for by_token in (False, True):
            model.script("Bees are fine company.")
            stream = await client.agents.messages.create(
                agent.id,
                messages=[{"role": "user", "content": [{"type": "text", "text": "Well?"}]}],
                streaming=True,
                stream_tokens=by_token,
            )
            *said, stop, _ = await every(stream)
            assert "".join(one.content for one in said) == "Bees are fine company."
            assert stop.stop_reason == "end_turn"
        listed = await every(client.agents.messages.list(agent.id, limit=4))
        assert [one.content for one in listed[:3]] == ["I keep bees", "Noted.", "Well?"]
        assert (len(listed), listed[1].id) == (6, answer.messages[-1].id)
        newest = await every(client.agents.messages.list(agent.id, limit=4, order="desc"))
        assert newest == listed[::-1]
    async with site.open("fern") as fern:
        await fern.say("Who lives in Oslo, and has bees?", **PUBLIC)
        assert "Lives in Oslo" not in model.last.text
        assert "eep bees" not in model.last.text


async def test_any_block_about_the_caller_is_private_and_stays_out_of_the_file(site, model):
    given = {"user": "Lives in Oslo", "humanNotes": "Has a twin", "humanities": "Reads Ovid"}
    async with letta(site) as client:
        blocks = [{"label": label, "value": value} for label, value in given.items()]
        agent = await client.agents.create(name="fern", memory_blocks=blocks)
        assert {block.label: block.value for block in agent.blocks} == given
    async with site.open("fern") as fern:
        await fern.say("What do you know?", **PUBLIC)
    for text in (model.last.text, (site.folder / "bots" / "fern.yaml").read_text()):
        assert [value for value in given.values() if value in text] == ["Reads Ovid"]


@pytest.mark.parametrize("label", ["plans", "human", "persona", "user"])
async def test_a_block_is_really_shared_and_outlives_an_agent(site, model, label):
    async with letta(site) as client:
        block = await client.blocks.create(label=label, value="Sow in May")
        namesake = await client.blocks.create(label=label, value="Another matter")
        one = await client.agents.create(name="twin", block_ids=[block.id])
        two = await client.agents.create(name="twin")
        await client.agents.blocks.attach(block.id, agent_id=two.id)
        with pytest.raises(BadRequestError, match="detach that one first"):
            await client.agents.blocks.attach(namesake.id, agent_id=two.id)
        model.script(call("memory_insert", label=label, new_string="Reap in August"), "Done.")
        await client.agents.messages.create(one.id, input="We reap in August")
        await client.agents.delete(one.id)
        await client.agents.messages.create(two.id, input="What now?")
        assert "Reap in August" in model.last.text
        assert "Another matter" not in model.last.text
        await client.blocks.update(block.id, value="Rest", limit=50, description="The year")
    async with letta(site) as client:
        (seen,) = await every(client.agents.blocks.list(two.id))
        assert (seen.id, seen.value, seen.limit) == (block.id, "Rest", 50)
        with pytest.raises(BadRequestError, match="limit is 50"):
            await client.agents.blocks.update(label, agent_id=two.id, value="x" * 51)
        assert (await client.agents.blocks.detach(block.id, agent_id=two.id)).blocks == []
        assert (await client.blocks.retrieve(block.id)).value == "Rest"
        await client.blocks.delete(block.id)
        left = [one.id for one in await every(client.blocks.list(label=label, limit=1))]
        assert namesake.id in left
        assert block.id not in left


async def test_agents_are_listed_updated_and_deleted(site):
    async with letta(site) as client:
        made = [await client.agents.create(name=n, tags=[n], memory_blocks=BLOCKS) for n in "ab"]
        assert [a.name for a in await every(client.agents.list(limit=1))] == ["a", "b", "moss"]
        await client.agents.update(made[0].id, name="Ash", system="Be brief.", metadata={"n": 1})
        (found,) = await every(client.agents.list(tags=["a"]))
        assert (found.name, found.system, found.metadata) == ("Ash", "Be brief.", {"n": 1})
        await client.agents.delete(found.id)
        assert not (site.folder / "bots" / "a.yaml").exists()
        for gone in (client.agents.retrieve(found.id), client.blocks.retrieve(found.blocks[0].id)):
            with pytest.raises(NotFoundError):
                await gone
        assert (await client.agents.create(name="a")).id != found.id
        with pytest.raises(BadRequestError, match="did not come from Letta"):
            await client.agents.delete("agent-moss")


async def test_passages_are_tagged_searched_paged_and_deleted(site):
    async with letta(site) as client:
        passages, agent = client.agents.passages, "agent-moss"
        texts = {"The cat is called Pixel": "pets", "The boiler broke": "house", "Dog food": "pets"}
        made = [(await passages.create(agent, text=t, tags=[tag]))[0] for t, tag in texts.items()]
        found = await passages.search(agent, query="name of the kitten", tags=["pets", "x"])
        assert [hit.content for hit in found.results] == ["The cat is called Pixel", "Dog food"]
        await passages.delete(made[0].id, agent_id=agent)
        assert await passages.list(agent, after=made[0].id, limit=1) == [made[1]]
        assert await passages.list(agent, ascending=False) == [made[2], made[1]]
        other = await client.agents.create()
        with pytest.raises(NotFoundError):
            await passages.delete(made[1].id, agent_id=other.id)


async def test_what_is_not_supported_says_so_and_leaves_nothing(site):
    async with letta(site) as client:
        with pytest.raises(NotFoundError, match="not supported"):
            await client.tools.list()
        for bad in ({"tools": ["tools/mine.py"]}, {"tool_ids": ["tool-1"]}):
            with pytest.raises(BadRequestError, match="not supported"):
                await client.agents.create(memory_blocks=BLOCKS, **bad)
        with pytest.raises(BadRequestError):
            await client.agents.create(memory_blocks=BLOCKS * 2)
        assert [b.id for b in await every(client.blocks.list())] == ["block-moss.persona"]
        assert [path.name for path in (site.folder / "bots").iterdir()] == ["moss.yaml"]
        async with httpx.AsyncClient(base_url=client.base_url, trust_env=False) as plain:
            for path in ("v1/health", "v1/health/", "v1/agents", "v1/agents/agent-moss/messages/"):
                assert (await plain.get(path, headers=client.auth_headers)).status_code == 200
            assert (await plain.get("v1/agents/")).status_code == 401


async def test_changing_a_limit_keeps_what_the_operator_wrote_in_the_file(site):
    path = site.folder / "bots" / "fern.yaml"
    async with letta(site) as client:
        agent = await client.agents.create(name="fern", memory_blocks=BLOCKS)
        path.write_text(path.read_text().replace("I am Fern.", "I am Bracken."))
        await client.agents.blocks.update("persona", agent_id=agent.id, limit=777)
    assert "I am Bracken." in path.read_text() and "777" in path.read_text()


async def test_labels_may_hold_slashes_and_an_agent_edits_the_blocks_it_was_given(site, model):
    given = {"persona": "I am Fern.", "notes/garden": "Sow in May", "system/human": "Likes tea"}
    blocks = [{"id": label, "label": label, "value": value} for label, value in given.items()]
    said = [{"role": "user", "content": "Hello"}]
    saved = {"agents": [{"name": "Fern", "block_ids": list(given), "messages": said}]}
    saved |= {"blocks": blocks, "files": ["x" * 1_200_000]}
    async with letta(site) as client:
        made = await client.agents.create(name="made", memory_blocks=blocks)
        imported = await client.agents.import_file(file=json.dumps(saved).encode())
        assert imported.agent_ids == ["agent-fern"]
        assert "- files: 1" in imported.report
        assert [one.content for one in await every(client.agents.messages.list("agent-fern"))] == [
            "Hello"
        ]
        for agent in (made.id, "agent-fern"):
            for label, old in given.items():
                edit = call("memory_replace", label=label, old_string=old, new_string="Changed")
                model.script(edit, "Done.")
                await client.agents.messages.create(agent, input="Change it")
                block = await client.agents.blocks.retrieve(label, agent_id=agent)
                assert (block.label, block.value) == (label, "Changed")
            block = await client.agents.blocks.update("notes/garden", agent_id=agent, value="Rest")
            assert (await client.blocks.retrieve(block.id)).value == "Rest"
        bare = await client.agents.import_file(
            file=json.dumps(saved | {"files": []}).encode(), name="Ash", strip_messages=True
        )
        assert (await client.agents.retrieve(bare.agent_ids[0])).name == "Ash"
        assert await every(client.agents.messages.list(bare.agent_ids[0])) == []
        with pytest.raises(BadRequestError, match="not JSON"):
            await client.agents.import_file(file=b"{oops")
        with pytest.raises(BadRequestError, match="secrets"):
            await client.agents.import_file(file=json.dumps(saved).encode(), secrets='{"A": "b"}')


async def test_tools_are_listed_and_their_code_cannot_be_uploaded(site):
    async with letta(site) as client:
        agent = await client.agents.create(tools=["fetch_webpage"])
        tools = {one.name: one for one in await every(client.agents.tools.list(agent.id, limit=3))}
        assert {"memory_replace", "conversation_search", "fetch_webpage"} <= tools.keys()
        assert "url" in tools["fetch_webpage"].json_schema["parameters"]["properties"]
        for upload in (client.tools.create, client.tools.upsert):
            with pytest.raises(BadRequestError, match="client_tools"):
                await upload(source_code="def roll(): return 4")


async def test_sleeptime_is_the_learning_pass_and_keeps_the_operators_settings(site, model):
    path = site.folder / "bots" / "fern.yaml"
    async with letta(site) as client:
        agent = await client.agents.create(name="fern", enable_sleeptime=True)
        path.write_text(path.read_text().replace("every: 5", "every: 2"))
        for enabled in (False, True):
            changed = await client.agents.update(agent.id, enable_sleeptime=enabled)
            assert changed.enable_sleeptime is enabled
        assert "every: 2" in path.read_text()
        for text in ("I keep bees in Oslo", "They made honey in June"):
            await client.agents.messages.create(agent.id, input=text)
        while not model.of("learn"):
            await asyncio.sleep(0.05)
    assert "I keep bees in Oslo" in model.of("learn")[0].text
