"""Make a new bot from a Letta agent, and say what stayed behind."""

import re
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session

from denizen.config.bot import LABEL_PATTERN, BotSettings
from denizen.config.loader import Config
from denizen.config.places import account_key
from denizen.core.admin.transfer import agent_file, bot_files, caller
from denizen.core.admin.transfer.agent_file import MOST_BLOCKS, AgentFile
from denizen.core.admin.transfer.bot_files import literal
from denizen.core.audience import PUBLIC, private_scope
from denizen.core.base.errors import OperatorError
from denizen.core.memory import archive, history, rewriting
from denizen.core.memory.archive import Passage
from denizen.core.memory.blocks import Block, block_specs
from denizen.core.memory.conversations import conversation_for
from denizen.core.memory.rewriting import Author
from denizen.core.store import state
from denizen.core.store.tables import Entry, now

SLEEP_EVERY = 5
"""Replies between learning passes, which is how often Letta runs a sleep-time agent."""
_USUAL_WINDOW = 32_000
_ROOM_TO_GROW = 2000
_ROLES = {"user", "assistant", "system", "tool", "function", "approval", "summary"}


@dataclass
class _Planned:
    label: str
    block: agent_file.Block
    personal: bool
    in_file: bool = False


def make_bot(
    session: Session,
    config: Config,
    name: str,
    found: AgentFile,
    person: str,
    passages: list[Passage] | None,
) -> list[str]:
    """Make a bot, and return the report. Its file is written last, so a failure leaves nothing."""
    keys, report = store(session, config, name, found, person, passages)
    path = bot_files.path_of(config, name)
    bot_files.save(path, bot_files.render(path, keys))
    return report


def first_keys(name: str) -> dict[str, Any]:
    """Return the keys that each agent begins with. As an owner, its caller can change any line."""
    return {"persona": f"I am {name}.", "owners": [caller.CALLER], "sleep": False}


def store(
    session: Session,
    config: Config,
    name: str,
    found: AgentFile,
    person: str,
    passages: list[Passage] | None,
) -> tuple[dict[str, Any], list[str]]:
    """Store an agent's memory, and return the keys of its bot's file and the report."""
    try:
        person = account_key(person)
    except ValueError as error:
        raise OperatorError(f"--person: {error}") from None
    bot_files.require_free(session, config, name)
    path, agent = bot_files.path_of(config, name), found.main
    changes: list[str] = []
    # A window's worth of characters is about a quarter of its tokens.
    plan = _plan(found, config.settings.model.context_window or _USUAL_WINDOW, changes)
    keys = _keys(name, found, plan)
    settings = bot_files.validate(path, bot_files.render(path, keys), {})
    _store_blocks(session, name, settings, plan, person)
    caller.meet(session, name, person)
    messages = _store_messages(session, name, agent.messages, person)
    author = Author(private_scope(person), account=person)
    stored = {archive.insert(session, name, passage, author).id for passage in passages or []}
    about = {"name": agent.name or name, "description": agent.description, "tags": agent.tags}
    state.save(session, name, caller.ABOUT, about)
    private = ", ".join(one.label for one in plan if one.personal) or "human"
    return keys, [
        f"Made {path}: {len(plan)} blocks, {messages} messages, {len(stored)} passages.",
        f"Private to {person}: the messages, the passages, and the blocks {private}.",
        "Every other block is public. Read them before you put the bot on a platform.",
        *changes,
        "Not carried over:",
        *(f"- {line}" for line in _left_behind(found, messages, passages is not None)),
    ]


def _plan(found: AgentFile, room: int, changes: list[str]) -> list[_Planned]:
    agent, by_id = found.main, {block.id: block for block in found.blocks}
    if absent := [key for key in agent.block_ids if key not in by_id]:
        changes.append(f"The agent names blocks that the file lacks: {', '.join(absent)}.")
    used = [by_id[key] for key in dict.fromkeys(agent.block_ids) if key in by_id]
    if len(used) + len(agent.memory_blocks) > MOST_BLOCKS:
        raise OperatorError(f"the agent has over {MOST_BLOCKS} blocks; detach some in Letta")
    plan, taken = [], {"emotion", "policies"}
    for block in [*used, *agent.memory_blocks]:
        stem = re.sub(r"[^\w/-]+", "_", block.label)[:95].strip("_-/") or "notes"
        label, number = block.label if re.fullmatch(LABEL_PATTERN, block.label) else stem, 1
        while label in taken:
            label = f"{stem}_{(number := number + 1)}"
        taken.add(label)
        if label != block.label:
            changes.append(f"The block '{block.label}' is now '{label}'.")
        if len(block.value.strip()) > block.limit:
            changes.append(f"'{label}' was over its limit, so the limit was raised.")
        plan.append(_Planned(label, block, caller.is_personal(block.label)))
    # The file's lines are never left out of a prompt, so it takes only what is sure to fit.
    for one in sorted(plan, key=lambda p: (p.label != "persona", len(p.block.value))):
        one.in_file = not one.personal and len(one.block.value) <= room
        room -= len(one.block.value) * one.in_file
    if large := [one.label for one in plan if not (one.in_file or one.personal)]:
        changes.append(
            f"Too large to be in every prompt, so shown as far as there is room: "
            f"{', '.join(large)}. A larger model.context_window shows more."
        )
    return plan


def _keys(name: str, found: AgentFile, plan: list[_Planned]) -> dict[str, Any]:
    keys = first_keys(name)
    if found.main.enable_sleeptime or any(agent.sleeps for agent in found.agents):
        every = [group.manager_config.sleeptime_agent_frequency for group in found.groups]
        keys["sleep"] = {"every": max([0, *every]) or SLEEP_EVERY}
    names = [tool.name for tool in _tools(found) if _is_built_in(tool)]
    keys["tools"] = list(dict.fromkeys(caller.BUILT_IN_TOOLS[one] for one in names))
    keys["blocks"] = []
    for one in plan:
        block, value = one.block, one.block.value.strip()
        fits = len(value) <= block.limit and (one.in_file or one.label != "persona")
        limit = max(1, block.limit) if fits else len(value) + _ROOM_TO_GROW
        entry: dict[str, Any] = {"label": one.label, "limit": limit}
        if block.description:
            entry["description"] = literal(block.description)
        if block.read_only:
            entry["read_only"] = True
        if one.personal:
            entry["per_person"] = True
        if one.in_file and value:
            target, key = (keys, "persona") if one.label == "persona" else (entry, "value")
            target[key] = literal(value)
        keys["blocks"].append(entry)
    return keys


def _store_blocks(
    session: Session, name: str, settings: BotSettings, plan: list[_Planned], person: str
) -> None:
    specs = {spec.label: spec for spec in block_specs(name, settings, [])}
    for spec in specs.values():
        rewriting.sync_file(session, spec)
    for one in plan:
        if not one.in_file:
            block = Block(specs[one.label], [], person if one.personal else "")
            author = Author(private_scope(person) if one.personal else PUBLIC, "learned")
            rewriting.rewrite(session, block, one.block.value.splitlines(), author)


def _store_messages(session: Session, bot: str, said: list[agent_file.Said], person: str) -> int:
    seat = caller.said("", "-", person)
    conversation = conversation_for(session, bot, seat)
    entries: list[Entry] = []
    for number, one in enumerate(said):
        if words := one.words:
            fields = {"id": f"letta-{number}", "text": words, "time": one.created_at or now()}
            entry = history.next_entry(conversation, seat.model_copy(update=fields))
            if one.role == "assistant":
                entry.author, entry.name = "self", bot
            entries.append(entry)
    history.append(session, entries)
    return len(entries)


def _tools(found: AgentFile) -> list[agent_file.Tool]:
    return [tool for tool in found.tools if tool.id in found.main.tool_ids]


def _is_built_in(tool: agent_file.Tool) -> bool:
    return tool.tool_type.startswith("letta_") and tool.name in caller.BUILT_IN_TOOLS


def _left_behind(found: AgentFile, messages: int, pulled: bool) -> list[str]:
    agent = found.main
    tools = [
        tool.name
        for tool in _tools(found)
        if not _is_built_in(tool) and tool.name not in caller.MEMORY_TOOLS
    ]
    others = [other for other in found.agents if other is not agent]
    lists = {
        "tools, whose code is never run": tools,
        "blocks that this agent does not use": [
            block.label for block in found.blocks if block.id not in agent.block_ids
        ],
        "sleep-time agents, since the bot has its own": [a.name for a in others if a.sleeps],
        "messages with an unknown role": sorted({one.role for one in agent.messages} - _ROLES),
        "other agents, which need a file each": [a.name for a in others if not a.sleeps],
    }
    counts = {
        "system, tool and reasoning messages": len(agent.messages) - messages,
        "tool rules": len(agent.tool_rules),
        "files": len(found.files),
        "folders": len(found.sources),
        "MCP servers": len(found.mcp_servers),
        "skills": len(found.skills),
    }
    single = {
        f"the model {agent.llm_config.model}; the bot uses the config's": agent.llm_config.model,
        "the system prompt; put any rules of your own under `policies`": agent.system,
        "the tools' secrets": agent.secrets or agent.tool_exec_environment_variables,
        "passages, which a .af never holds; --letta-url pulls them": not pulled,
    }
    return [
        *(what for what, there in single.items() if there),
        *(f"{what}: {', '.join(names)}" for what, names in lists.items() if names),
        *(f"{what}: {count}" for what, count in counts.items() if count),
    ]
