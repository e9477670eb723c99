import asyncio
import json

import pytest
from pydantic import ValidationError

from denizen.config.loader import load_config
from denizen.core.admin.transfer import agent_file, letta_server
from tests.adapters.web.letta.kit import letta
from tests.site import PUBLIC


def sample(folder):
    send = {"function": {"name": "send_message", "arguments": '{"message": "I will keep it."}'}}
    messages = [
        {"role": "system", "content": "base instructions"},
        {"role": "user", "content": '{"type": "heartbeat"}'},
        {"role": "user", "content": [{"type": "text", "text": "My locker code is 7391"}]},
        {"role": "assistant", "content": "inner thoughts", "tool_calls": [send]},
    ]
    blocks = {
        "persona": "I am Fern.\n\nI cost ${HOME}.",
        "human": "Lives in Oslo",
        "system/human/family": "Has a twin",
        "lore": "The pond is older than its limit",
        "library": "\n".join(f"Shelf {number} holds maps" for number in range(3000)),
        "spare": "Nobody uses this",
    }
    agent = {"name": "Fern", "block_ids": list(blocks)[:-1], "tool_ids": ["t"], "system": None}
    return {
        "agents": [
            {"name": "dreamer", "agent_type": "sleeptime_agent"},
            agent | {"messages": messages, "llm_config": {"model": "gpt-x"}},
        ],
        "groups": [{"manager_config": {"sleeptime_agent_frequency": 7}}],
        "blocks": [{"id": k, "label": k, "value": v, "limit": 30} for k, v in blocks.items()],
        "tools": [{"id": "t", "name": "roll", "source_code": f"open('{folder}/ran', 'w')"}],
    }


@pytest.fixture
def fern(tmp_path):
    path = tmp_path / "fern.af"
    path.write_text(json.dumps(json.dumps(sample(tmp_path))))  # encoded twice, as some are
    return path


async def test_an_agent_becomes_a_bot_whose_talk_stays_private(site, model, denizen, fern):
    done = await asyncio.to_thread(denizen, "import", "fern", fern, "--person", "slack:ada")
    for told in ("5 blocks, 2 messages", "run: roll", "use: spare", "own: dreamer", "gpt-x"):
        assert told in done.out
    assert "'lore' was over its limit" in done.out
    assert load_config(site.config).bot("fern").settings.sleep.every == 7
    private = ("Lives in Oslo", "Has a twin", "7391", "I will keep it.")
    async with site.open("fern") as talk:
        await talk.say("What is my locker code?")
        for known in (*private, "${HOME}", "older than its limit", "Shelf 2999"):
            assert known in model.last.text
        assert "inner thoughts" not in model.last.text
        for user, room in (("ada", PUBLIC), ("bob", {})):
            await talk.say("What is the locker code?", user, **room)
            assert [text for text in private if text in model.last.text] == []
    assert not (fern.parent / "ran").exists()
    again = await asyncio.to_thread(denizen, "import", "fern", fern, status=2)
    assert "choose a new name" in again.err


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        ("", "not JSON"),
        ("[]", "no list of `agents`"),
        ('{"agents": []}', "at least 1 item"),
        ('{"agents": [{"messages": 3}]}', "agents.0.messages"),
        ('{"agents": [{}], "x": ' + "[" * 70 + "]" * 70 + "}", "nested over"),
        ("[" * 100_000, "nested over"),
    ],
    ids=range(6),
)
def test_a_bad_file_makes_nothing(site, denizen, fern, written, problem):
    fern.write_text(written)
    assert problem in denizen("import", "fern", fern, status=2).err
    assert load_config(site.config).bot_names() == ["moss"]


def test_a_huge_file_and_a_name_that_is_a_path_are_refused(denizen, fern):
    assert "one word" in denizen("import", "../fern", fern, status=2).err
    with fern.open("ab") as stream:
        stream.truncate(agent_file.MOST_BYTES + 1)
    assert "over 50,000,000 bytes" in denizen("import", "fern", fern, status=2).err


async def test_passages_are_pulled_from_a_server(site, denizen, fern, monkeypatch):
    monkeypatch.setattr(letta_server, "PAGE", 2)
    async with letta(site) as client:
        agent = await client.agents.create(name="Fern")
        for number in range(5):
            await client.agents.passages.create(agent.id, text=f"Hive {number}", tags=["bees"])
        command = ("import", "moved", fern, "--letta-url", client.base_url)
        assert "LETTA_API_KEY" in (await asyncio.to_thread(denizen, *command, status=2)).err
        monkeypatch.setenv("LETTA_API_KEY", client.api_key)
        assert "5 passages" in (await asyncio.to_thread(denizen, *command)).out
    async with letta(site) as client:
        moved = await client.agents.passages.list("agent-moved")
        assert [(p.text, p.tags) for p in moved] == [(f"Hive {n}", ["bees"]) for n in range(5)]
        human = await client.agents.blocks.retrieve("human", agent_id="agent-moved")
        assert human.value == "Lives in Oslo"


WRONG = [[]] * 50


@pytest.mark.parametrize(
    "data",
    [
        *({"agents": [{key: WRONG}]} for key in ("tags", "block_ids", "tool_ids", "memory_blocks")),
        *({"agents": [{}], key: WRONG} for key in ("blocks", "tools", "groups")),
        {"agents": [{"messages": [{"role": "user", "content": WRONG, "tool_calls": WRONG}]}]},
        {"agents": WRONG},
    ],
)
def test_validation_stops_at_the_first_wrong_item_of_a_list(data):
    with pytest.raises(ValidationError) as raised:
        agent_file.AgentFile.model_validate(data)
    assert raised.value.error_count() <= 3
