"""Blocks as Letta has them: each with an id, and attached to any number of agents.

One made here has a home of its own for its lines, which each agent's file names. Its definition is
in the store, so that it outlives them. A block that is only in a bot's file belongs to that bot.
"""

import time
import uuid
from collections.abc import Sequence
from typing import Any

from fastapi import HTTPException
from pydantic import Field

from denizen.adapters.web.letta.wire import Body, Json, Metadata, Tags
from denizen.config.bot import LABEL_PATTERN
from denizen.core.admin import Session, items
from denizen.core.admin.transfer import caller
from denizen.core.admin.transfer.bot_files import literal
from denizen.core.admin.transfer.caller import CALLER, is_personal
from denizen.core.audience import PUBLIC, Reader, private_scope
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Text
from denizen.core.bot import Bot
from denizen.core.memory import editing, people, rewriting
from denizen.core.memory.blocks import Block, BlockSpec, load_blocks
from denizen.core.store import state

_KEY, _HOME = "letta-block:", "shared/"
PRIVATE = private_scope(CALLER)
MOST_CHARACTERS = 500_000


class NewBlock(Body):
    label: Text = Field(pattern=LABEL_PATTERN)
    value: Text = ""
    description: Text = ""
    limit: int = Field(default=20_000, ge=1, le=MOST_CHARACTERS)
    read_only: bool = False
    metadata: Metadata = Field(default_factory=dict)
    tags: Tags = Field(default_factory=list)


class Definition(NewBlock):
    """`value` is what it began with, which stands in the files of its agents."""

    id: str
    made_with: str = ""
    """The agent that takes it along when it is deleted, unless another has it."""

    @property
    def spec(self) -> BlockSpec:
        return BlockSpec(
            self.label,
            self.description,
            _HOME + self.id,
            self.limit,
            self.value,
            "operator" if self.read_only else "bot",
            per_person=is_personal(self.label),
        )

    def put_in(self, keys: dict[str, Any]) -> None:
        """Add it to a bot file's keys, or bring it up to date there."""
        entry: Json = {"label": self.label, "home": self.spec.home, "limit": self.limit}
        if self.description:
            entry["description"] = literal(self.description)
        if self.read_only:
            entry["read_only"] = True
        if self.spec.per_person and self.label != "human":
            entry["per_person"] = True
        blocks = keys["blocks"] = keys.get("blocks") or []
        for other in blocks:
            if other.get("home") == self.spec.home:  # its text there is the operator's by now
                for key in {"description", "read_only"} - set(entry):
                    other.pop(key, None)
                other.update(entry)
                return
            if other["label"] == self.label:
                raise OperatorError(f"the agent has a block '{self.label}'; detach that one first")
        if self.value:
            target, key = (keys, "persona") if self.label == "persona" else (entry, "value")
            target[key] = literal(self.value)
        blocks.append(entry)


def create(session: Session, new: NewBlock, made_with: str = "") -> Definition:
    if new.label in ("emotion", "policies"):
        raise OperatorError(f"each bot has its own '{new.label}'; choose another label")
    require_room(new.value, new.limit)
    given = "" if is_personal(new.label) else new.value.strip()  # a file's lines are public
    if new.label == "persona":
        given = given or "I am an assistant."
    key = f"block-{time.time_ns():016x}{uuid.uuid4().hex[:8]}"  # so that ids sort by age
    fields = new.model_dump(include=set(NewBlock.model_fields))
    fields["value"] = given
    definition = Definition(**fields, id=key, made_with=made_with)
    save(session, definition)
    rewriting.sync_file(session, definition.spec)
    if definition.spec.per_person:
        set_value(session, alone(session, definition), new.value)
    return definition


def save(session: Session, definition: Definition) -> None:
    state.save(session, state.EVERY_BOT, _KEY + definition.id, definition.model_dump())


def find(session: Session, key: str) -> Definition | None:
    saved = state.load(session, state.EVERY_BOT, _KEY + key)
    return Definition.model_validate(saved) if saved else None


def to_attach(session: Session, key: str) -> Definition:
    if found := find(session, key):
        return found
    if "." in key:
        raise OperatorError("that block is its bot's own; to share one, make it with blocks.create")
    raise absent(key)


def every(session: Session) -> list[Definition]:
    return [Definition.model_validate(saved) for saved in caller.saved_under(session, _KEY)]


def delete(session: Session, definition: Definition) -> None:
    items.erase_all(session, definition.spec.home)
    state.save(session, state.EVERY_BOT, _KEY + definition.id, None)


def absent(key: str) -> HTTPException:
    return HTTPException(404, f"there is no block {key[:100]!r}")


def require_room(value: str, limit: int) -> None:
    if (size := len(value.strip())) > limit:
        raise OperatorError(f"the value has {size} characters, and the limit is {limit}; raise it")


def set_value(session: Session, block: Block, value: str) -> None:
    """An edit of private lines is private, since it may repeat them."""
    require_room(value, block.spec.limit)
    kept = value.splitlines()
    private = any(line.scope != PUBLIC and line.text not in kept for line in block.lines)
    scope = PRIVATE if private or block.spec.per_person else PUBLIC
    editing.set_text(session, block, value.strip(), scope)


def alone(session: Session, definition: Definition, bots: Sequence[Bot] = ()) -> Block:
    """Load a block as the caller sees it: in its agent's turns, if it has just one."""
    reader = caller.reader(session, bots[0]) if len(bots) == 1 else Reader.at(PRIVATE)
    return load_blocks(session, [definition.spec], reader, CALLER)[definition.label]


def of_agent(session: Session, bot: Bot) -> dict[str, Block]:
    """By id, as the caller sees them. Built-in ones that nobody has used are left out."""
    person = people.find(session, bot.name, CALLER)
    reader = caller.reader(session, bot)
    declared = {block.label for block in bot.settings.blocks}
    found = {}
    for label, block in load_blocks(session, bot.specs, reader, CALLER, person.accounts).items():
        untouched = {"persona": f"I am {bot.name}.", "human": "", "policies": ""}
        if label in declared or (label != "emotion" and untouched.get(label) != block.text):
            home = block.spec.home
            key = home.removeprefix(_HOME) if "/" in home else f"block-{bot.name}.{label}"
            found[key] = block
    return found


def has(bot: Bot, key: str) -> bool:
    return any(spec.home == _HOME + key for spec in bot.specs)


def shown(session: Session, key: str, block: Block) -> Json:
    definition = find(session, key)
    return {
        "id": key,
        "label": block.spec.label,
        "value": block.text,
        "description": block.spec.description,
        "limit": block.spec.limit,
        "read_only": block.spec.writable_by == "operator",
        "metadata": definition.metadata if definition else {},
        "tags": definition.tags if definition else [],
    }
