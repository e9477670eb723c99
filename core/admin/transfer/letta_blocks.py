"""Blocks as Letta has them: each with an id, and attached to any number of agents.

One made here has a home of its own for its lines, which each agent's file names. Its definition is
in the store, so that it outlives them. A block that is only in a bot's file belongs to that bot.
"""

import json
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field, JsonValue
from sqlmodel import Session

from denizen.config.bot import LABEL_PATTERN
from denizen.core.admin import NotFound, items
from denizen.core.admin.transfer import caller
from denizen.core.admin.transfer.agent_file import Part
from denizen.core.admin.transfer.bot_files import literal
from denizen.core.admin.transfer.caller import CALLER, is_personal
from denizen.core.admin.transfer.letta_files import Files, Keys, Unsupported
from denizen.core.audience import PUBLIC, Reader, private_scope
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Text, storable
from denizen.core.bot import Bot
from denizen.core.memory import editing, people, rewriting
from denizen.core.memory.blocks import Block, BlockSpec, load_blocks
from denizen.core.store import state

_KEY, _HOME = "letta-block:", "shared/"
PRIVATE = private_scope(CALLER)
MOST_CHARACTERS = 500_000


def _storable(value: dict[str, JsonValue]) -> Any:
    return json.loads(storable(json.dumps(value, ensure_ascii=False, allow_nan=False)))


Metadata = Annotated[dict[str, JsonValue], AfterValidator(_storable)]
Tags = Annotated[list[Text], Field(max_length=100)]


class BlockChanges(Part):
    label: Text | None = None
    value: Text | None = None
    description: Text | None = None
    limit: int | None = Field(default=None, ge=1, le=MOST_CHARACTERS)
    read_only: bool | None = None
    metadata: Metadata | None = None
    tags: Tags | None = None


class NewBlock(Part):
    label: Text = Field(pattern=LABEL_PATTERN)
    value: Text = ""
    description: Text = ""
    limit: int = Field(default=20_000, ge=1, le=MOST_CHARACTERS)
    read_only: bool = False
    metadata: Metadata = Field(default_factory=dict)
    tags: Tags = Field(default_factory=list)


class Definition(NewBlock):
    """A stored block. Its `value` is what it began with, which stands in its agents' files."""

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

    def put_in(self, keys: Keys) -> None:
        """Add it to a bot file's keys, or bring it up to date there."""
        entry: Keys = {"label": self.label, "home": self.spec.home, "limit": self.limit}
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
    _require_room(new.value, new.limit)
    given = "" if is_personal(new.label) else new.value.strip()  # a file's lines are public
    if new.label == "persona":
        given = given or "I am an assistant."
    key = f"block-{time.time_ns():016x}{uuid.uuid4().hex[:8]}"  # so that ids sort by age
    definition = Definition(
        **new.model_dump(exclude={"value"}), value=given, id=key, made_with=made_with
    )
    _save(session, definition)
    rewriting.sync_file(session, definition.spec)
    if definition.spec.per_person:
        _set_value(session, _load(session, definition), new.value)
    return definition


def _save(session: Session, definition: Definition) -> None:
    state.save(session, state.EVERY_BOT, _KEY + definition.id, definition.model_dump())


def definition_of(session: Session, key: str) -> Definition | None:
    saved = state.load(session, state.EVERY_BOT, _KEY + key)
    return Definition.model_validate(saved) if saved else None


def attach(session: Session, keys: Keys, key: str) -> None:
    """Add a block to a bot file's keys."""
    if found := definition_of(session, key):
        return found.put_in(keys)
    if "." in key:
        raise OperatorError("that block is its bot's own; to share one, make it with blocks.create")
    raise absent(key)


def definitions(session: Session) -> list[Definition]:
    return [Definition.model_validate(saved) for saved in caller.saved_under(session, _KEY)]


def erase(session: Session, definition: Definition) -> None:
    items.erase_all(session, definition.spec.home)
    state.save(session, state.EVERY_BOT, _KEY + definition.id, None)


def absent(key: str) -> NotFound:
    return NotFound(f"there is no block {key[:100]!r}")


def _require_room(value: str, limit: int) -> None:
    if (size := len(value.strip())) > limit:
        raise OperatorError(f"the value has {size} characters, and the limit is {limit}; raise it")


def _set_value(session: Session, block: Block, value: str) -> None:
    """Rewrite a block. An edit of private lines is private, since it may repeat them."""
    _require_room(value, block.spec.limit)
    kept = value.splitlines()
    private = any(line.scope != PUBLIC and line.text not in kept for line in block.lines)
    scope = PRIVATE if private or block.spec.per_person else PUBLIC
    editing.set_text(session, block, value.strip(), scope)


def _load(session: Session, definition: Definition, bots: Sequence[Bot] = ()) -> Block:
    """Load a block as the caller sees it: in its agent's turns, if it has just one."""
    reader = caller.reader(session, bots[0]) if len(bots) == 1 else Reader.at(PRIVATE)
    return load_blocks(session, [definition.spec], reader, CALLER)[definition.label]


def of_agent(session: Session, bot: Bot) -> dict[str, Block]:
    """Return an agent's blocks by id, as the caller sees them, less unused built-in ones."""
    person = people.find(session, bot.name, CALLER)
    reader = caller.reader(session, bot)
    declared = {block.label for block in bot.settings.blocks}
    found = {}
    for label, block in load_blocks(session, bot.specs, reader, CALLER, person.accounts).items():
        untouched = {"persona": f"I am {bot.name}.", "human": "", "policies": ""}
        if label in declared or (label != "emotion" and untouched.get(label) != block.text):
            home, own = block.spec.home, f"block-{bot.name}.{label.replace('/', '.')}"
            found[home.removeprefix(_HOME) if "/" in home else own] = block
    return found


def every(session: Session, bots: Sequence[Bot]) -> dict[str, Block]:
    """Return each block by its id, whether or not an agent has it."""
    found = {key: one for bot in bots for key, one in of_agent(session, bot).items()}
    return found | {one.id: _load(session, one) for one in definitions(session)}


def having(bots: Sequence[Bot], key: str) -> list[Bot]:
    return [bot for bot in bots if any(spec.home == _HOME + key for spec in bot.specs)]


def find(session: Session, bots: Sequence[Bot], key: str) -> tuple[Block, list[Bot]]:
    """Return a block, and the bots that have it."""
    holders = having(bots, key)
    if definition := definition_of(session, key):
        return _load(session, definition, holders), holders
    for bot in holders or [bot for bot in bots if key.startswith(f"block-{bot.name}.")]:
        if block := of_agent(session, bot).get(key):
            return block, [bot]
    raise absent(key)


def update(files: Files, key: str, changes: BlockChanges) -> None:
    session = files.session
    block, holders = find(session, files.bots, key)
    if changes.label not in (None, block.spec.label):
        raise Unsupported("changing a block's label")
    block = replace(block, spec=replace(block.spec, limit=changes.limit or block.spec.limit))
    if changes.value is not None:
        _set_value(session, block, changes.value)
    elif changes.limit:
        _require_room(block.text, changes.limit)
    if not (fields := changes.model_dump(exclude={"label", "value"}, exclude_unset=True)):
        return
    if definition := definition_of(session, key):
        definition = definition.model_copy(update=fields)
        if (least := len(definition.value)) > definition.limit:
            raise OperatorError(f"it began with {least} characters; keep the limit at least that")
        _save(session, definition)
        for bot in holders:
            definition.put_in(files.of(bot))
        return
    entries = files.of(holders[0]).get("blocks") or []
    entry = next((one for one in entries if one["label"] == block.spec.label), None)
    if entry is None or changes.tags or changes.metadata:
        raise Unsupported("changing that in a block which was not made by these routes")
    for name in fields.keys() - {"tags", "metadata"}:
        entry[name] = literal(fields[name]) if name == "description" else fields[name]


def delete(files: Files, key: str) -> None:
    block, holders = find(files.session, files.bots, key)
    if (definition := definition_of(files.session, key)) is None:
        raise Unsupported("deleting a block which was not made by these routes")
    for bot in holders:
        take_out(files.of(bot), bot, block.spec.label)
    erase(files.session, definition)


def detach(files: Files, bot: Bot, key: str) -> None:
    if (block := of_agent(files.session, bot).get(key)) is None:
        raise absent(key)
    declared = [*(one.label for one in bot.settings.blocks), *bot.settings.shared_blocks]
    if block.spec.label not in declared:
        raise Unsupported("detaching a block that the bot's file does not name")
    take_out(files.of(bot), bot, block.spec.label)


def take_out(keys: Keys, bot: Bot, label: str) -> None:
    """Remove a block from a bot file's keys."""
    blocks = keys.get("blocks") or []
    for index in reversed(range(len(blocks))):
        if blocks[index]["label"] == label:
            del blocks[index]
    if label in bot.settings.shared_blocks:
        keys["shared_blocks"].remove(label)
    if label == "persona":
        keys["persona"] = f"I am {bot.name}."
