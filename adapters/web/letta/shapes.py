"""Agents, blocks and pending calls, as Letta's client reads them."""

import json

from denizen.adapters.web.letta.wire import Json
from denizen.core.admin import Session
from denizen.core.admin.transfer import letta_agents, letta_blocks, letta_calls
from denizen.core.agent.tools import Tool
from denizen.core.bot import Bot
from denizen.core.memory.blocks import Block
from denizen.core.store.tables import now


def agent(session: Session, bot: Bot) -> Json:
    about, model = letta_agents.about(session, bot), bot.file.model
    blocks = [block(session, *pair) for pair in letta_blocks.of_agent(session, bot).items()]
    return about | {
        "id": f"agent-{bot.name}",
        "agent_type": "letta_v1_agent",
        "system": bot.settings.policies,
        "model": model.name,
        "llm_config": {
            "model": model.name,
            "model_endpoint_type": "openai",
            "context_window": model.context_window or 0,
        },
        "enable_sleeptime": bot.settings.sleep.enabled,
        "blocks": blocks,
        "memory": {"blocks": blocks},
        "tools": [{"id": f"tool-{name}", "name": name} for name in about["tools"]],
        "sources": [],
        "pending_approval": next(map(approval_request, letta_calls.pending(session, bot)), None),
    }


def block(session: Session, key: str, found: Block) -> Json:
    definition = letta_blocks.definition_of(session, key)
    return {
        "id": key,
        "label": found.spec.label,
        "value": found.text,
        "description": found.spec.description,
        "limit": found.spec.limit,
        "read_only": found.spec.writable_by == "operator",
        "metadata": definition.metadata if definition else {},
        "tags": definition.tags if definition else [],
    }


def tool(name: str, found: Tool) -> Json:
    described = {"name": name, "description": found.description}
    schema = described | {"parameters": found.parameters}
    return described | {"id": f"tool-{name}", "json_schema": schema}


def tool_call(key: str, name: str, arguments: dict[str, object]) -> Json:
    return {"name": name, "arguments": json.dumps(arguments, default=str), "tool_call_id": key}


def approval_request(pending: letta_calls.Pending) -> Json:
    calls = [tool_call(key, call.name, call.arguments) for key, call in pending.calls.items()]
    return {
        "id": f"message-approval-{pending.record}",
        "date": now().isoformat(),
        "message_type": "approval_request_message",
        "tool_call": calls[0],
        "tool_calls": calls,
    }
