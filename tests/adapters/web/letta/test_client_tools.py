import json

import pytest
from letta_client import BadRequestError, ConflictError

from tests.adapters.web.letta.kit import every, letta
from tests.standins.model import call

PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [{"name": "read", "description": "Read a file.", "parameters": PATH}]
COUNTER = '''
from pathlib import Path

def ring(times: int) -> str:
    """Ring the bell."""
    with Path(__file__).with_name("rung").open("a") as file:
        file.write("x")
    return "Rung."
'''


def returned(request, *texts, status="success"):
    return [
        {"type": "tool", "tool_call_id": one.tool_call_id, "tool_return": text, "status": status}
        for one, text in zip(request.tool_calls, texts, strict=True)
    ]


async def test_a_turn_pauses_for_its_caller_outlives_a_restart_and_repeats_nothing(site, model):
    (site.folder / "bell.py").write_text(COUNTER)
    site.write_bot(tools=["bell.py"], owners=["letta:caller"])
    agent, keep = "agent-moss", call("memory_insert", label="human", new_string="Keeps a diary")
    model.script(keep + call("ring", times=1), call("read", path="a") + call("read", path="b"))
    async with letta(site) as client:
        paused = await client.agents.messages.create(agent, input="My diary?", client_tools=TOOLS)
        request = paused.messages[-1]
        assert paused.stop_reason.stop_reason == "requires_approval"
        assert request.message_type == "approval_request_message"
        assert [json.loads(one.arguments)["path"] for one in request.tool_calls] == ["a", "b"]
        with pytest.raises(ConflictError, match="waiting for approval"):
            await client.agents.messages.create(agent, input="Hello?")
    async with letta(site) as client:
        send = client.agents.messages.create
        assert (await client.agents.retrieve(agent)).pending_approval.id == request.id
        results = returned(request, "Rain <all> day", "Sun")
        with pytest.raises(BadRequestError, match="one result for each"):
            await send(agent, messages=[{"type": "approval", "approvals": results[:1]}])
        model.script(call("read", path="a"), "It rained, and then the file was gone.")
        again = await send(agent, messages=[{"type": "approval", "approvals": results}])
        (second,) = again.messages
        assert second.tool_call.tool_call_id != request.tool_call.tool_call_id
        failed = returned(second, "No such file", status="error")
        for _ in range(2):  # the second is a client's retry
            done = await send(agent, messages=[{"type": "tool_return", "tool_returns": failed}])
            assert [one.content for one in done.messages] == [
                "It rained, and then the file was gone."
            ]
            assert done.stop_reason.stop_reason == "end_turn"
        assert model.last.results[1:] == [
            "<result>Rung.</result>",
            "<result>Rain &lt;all> day</result>",
            "<result>Sun</result>",
            "Error: No such file",
        ]
        assert (len(model.of("reply")), (site.folder / "rung").read_text()) == (4, "x")
        human = await client.agents.blocks.retrieve("human", agent_id=agent)
        assert human.value == "Keeps a diary"
        assert len(await every(client.agents.messages.list(agent))) == 2
        await send(agent, input="Thanks")
        assert "read" not in model.last.tools


async def test_a_streamed_call_can_be_denied_and_bad_requests_change_nothing(site, model):
    async with letta(site) as client:
        send, agent = client.agents.messages.create, "agent-moss"
        for tools in (TOOLS * 2, [{"name": "memory_insert"}]):
            with pytest.raises(BadRequestError, match="already a tool"):
                await send(agent, input="Go", client_tools=tools)
        model.script(call("read", path="a"), "As you wish.")
        stream = await send(agent, input="Go", client_tools=TOOLS, streaming=True)
        request, stop, _ = await every(stream)
        assert stop.stop_reason == "requires_approval"
        denial = {"tool_call_id": request.tool_call.tool_call_id, "approve": False, "reason": "No."}
        other = (await client.agents.create()).id
        for to, change, why in (
            (agent, {"approve": True}, "only you can run"),
            (agent, {"tool_call_id": "call-x"}, "waits for no call"),
            (other, {}, "waits for no call"),
        ):
            with pytest.raises(BadRequestError, match=why):
                await send(to, messages=[{"type": "approval", "approvals": [denial | change]}])
        denied = [{"type": "approval", "approvals": [denial]}]
        said, stop, _ = await every(await send(agent, messages=denied, streaming=True))
        assert (said.content, stop.stop_reason) == ("As you wish.", "end_turn")
        assert model.last.results == ["Error: not run: the caller denied this call. No."]


async def test_a_pause_is_erased_with_what_its_prompt_held_and_is_not_asked_for_again(site, model):
    async with letta(site) as client:
        agent = await client.agents.create()
        block = await client.blocks.create(label="user", value="The code is zq7391")
        await client.agents.blocks.attach(block.id, agent_id=agent.id)
        model.script(call("read", path="zq7391.txt"), "I cannot tell.")
        paused = await client.agents.messages.create(agent.id, input="Go", client_tools=TOOLS)
        await client.blocks.delete(block.id)
        late = [{"type": "tool_return", "tool_returns": returned(paused.messages[-1], "Tea")}]
        done = await client.agents.messages.create(agent.id, messages=late)
        assert done.messages[-1].content == "I cannot tell."
        assert "read" not in model.last.tools
        assert "zq7391" not in json.dumps([model.last.body, site.sql("SELECT * FROM toolcall")])
