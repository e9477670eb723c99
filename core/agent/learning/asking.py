"""Ask the background model for a list of items, and read as many as it wrote well."""

import json
import logging
import re
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from denizen.core.agent.loop import converse
from denizen.core.agent.prompt import Prompt
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Tool
from denizen.core.base.errors import Refused

log = logging.getLogger(__name__)

Item = TypeVar("Item", bound=BaseModel)
_MOST_TOKENS = 1200
_MOST_OBJECTS = 200


def with_instructions(turn: TurnState, system: str) -> str:
    """Add the operator's own instructions for learning to a system prompt."""
    own = turn.room.instructions.learning.strip()
    return f"{system}\n\nThe operator adds: {own}" if own else system


async def ask_for(
    turn: TurnState, prompt: Prompt, key: str, item: type[Item], fields: dict[str, Any]
) -> list[Item]:
    """Return the items of the answer `{key: [...]}`. `fields` is the JSON Schema of each one."""
    model, listed = turn.model, {"type": "array", "items": fields}
    schema = {"type": "object", "properties": {key: listed}, "required": [key]}
    handed_in: list[str] = []

    async def hand_in(arguments: dict[str, Any], _: object) -> str:
        handed_in.append(json.dumps(arguments))
        turn.progress.handed_over = True
        return "Kept."

    try:
        if turn.bot.settings.sleep.mode == "tools" and model.calls_tools:
            tool = Tool(f"keep_{key}", f"Hand in your {key}.", schema, hand_in)
            text = await converse(turn, model, prompt, [tool], max_tokens=_MOST_TOKENS)
        else:
            text = await converse(turn, model, prompt, [], schema=schema, max_tokens=_MOST_TOKENS)
    except Refused as error:  # or one filtered message would stop a room's learning for good
        log.warning("%s: %s. The messages stay searchable.", turn.bot.name, error)
        return []
    answers = [*handed_in, text or ""]
    if not any(f'"{key}"' in answer for answer in answers):
        log.warning("%s: the background model gave no %s as JSON", turn.bot.name, key)
    return items_in(answers, item)


def items_in(answers: Sequence[str], item: type[Item]) -> list[Item]:
    """Return each whole JSON object that fits, even from an answer that was cut short."""
    decoder, found = json.JSONDecoder(strict=False), []
    for answer in answers:
        for start in list(re.finditer(r'\{\s*"', answer))[:_MOST_OBJECTS]:
            try:
                found.append(item.model_validate(decoder.raw_decode(answer, start.start())[0]))
            except (ValidationError, ValueError, RecursionError):
                continue
    return found


def numbers(value: object) -> list[int]:
    """Read line numbers, which a model may write as `3`, `"[3]"` or `[3, 4]`."""
    return [int(number) for number in re.findall(r"\d{1,6}", str(value or ""))][:20]
