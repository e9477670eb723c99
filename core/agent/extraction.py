"""Learning for a model that cannot call tools: it lists facts as JSON, and code checks them."""

import json
import logging
import re

from denizen.core.agent.loop import converse
from denizen.core.agent.markup import escape, one_line, prompt_text, speaker, unescape
from denizen.core.agent.output import find_object
from denizen.core.agent.prompt import Prompt, chat
from denizen.core.agent.state import TurnState
from denizen.core.base.errors import ToolError
from denizen.core.base.message import storable
from denizen.core.memory.archive import Passage
from denizen.core.models import tokens
from denizen.core.models.client import Model
from denizen.core.search.words import NEGATIONS, terms, topic_terms

log = logging.getLogger(__name__)

_EXAMPLES = [
    ("Tom", [], "hey! I keep bees, and my sister is called Ana",
     ["Tom keeps bees.", "Tom's sister is called Ana."], []),
    ("Mei", [], "What do you think of this weather?", [], []),
    ("Raj", ["Raj lives in Leeds.", "Raj plays chess."], "I moved to Oslo last month",
     ["Raj moved to Oslo last month."], ["Raj lives in Leeds."]),
    ("Eva", [], "I don't drink coffee. Any tips?", ["Eva does not drink coffee."], []),
]  # fmt: skip
_PLAIN_NAME = "Sam"  # a small model is thrown by a handle such as "root" or "xX_k9"
_SUPPORTED = 0.7
_STEM = 4
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|[.](?=\w))+[.!?。！？]*")


async def extract_facts(turn: TurnState, model: Model) -> None:
    said = [entry for entry in turn.recent if entry.author != "self"]
    name = speaker(said[-1])
    alias = _PLAIN_NAME if model.is_small else name
    told = [text for entry in said if (text := _statements(entry.text or ""))]
    # A small model manages one message at a time, and cannot judge what is outdated.
    for text in told if model.is_small else filter(None, ["\n".join(told)]):
        known = [] if model.is_small else turn.draft.lines("human")
        found = await _ask(turn, model, alias, known, tokens.clip(text, model.window // 4))
        facts = [
            fact.replace(alias, name, 1)
            for fact in _strings(found.get("facts"))
            if is_supported(fact, alias, text)
        ]
        outdated = set(_strings(found.get("outdated"))) & set(known) if facts else set()
        for fact in facts:
            lines = [line for line in turn.draft.lines("human") if line not in outdated]
            try:
                turn.draft.set_lines("human", [*lines, fact])
            except ToolError:  # no room, or not this agent's to write
                turn.draft.passages.append(Passage(fact, frozenset(["human"]), turn.time))
            if turn.surface and turn.surface.watcher:
                turn.surface.watcher.used_tool("remembered", {"human": fact}, False)


def is_supported(fact: str, name: str, said: str) -> bool:
    """Whether a fact is made of the speaker's own words, and denies only what they denied."""
    heard = {term[:_STEM] for term in terms(said)}
    claimed = [term for term in topic_terms(fact) if term not in terms(name)]
    found = [term for term in claimed if {term[:_STEM], term.removesuffix("s")} & heard]
    # Names and numbers are what a model invents, so every one must have been said.
    exact = terms(" ".join(re.findall(r"(?<=\s)[A-Z]\w*|\d+", fact)))
    closest = max(_SENTENCE.findall(said), key=lambda part: len(set(terms(part)) & set(claimed)))
    return (
        not fact.startswith(f"{name} says:")
        and len(found) >= max(1, _SUPPORTED * len(claimed))
        and all(term in found for term in exact if term in claimed)
        and (_denies(fact) == _denies(closest) or (" and " in closest and not _denies(fact)))
    )


def _denies(text: str) -> bool:
    return bool(NEGATIONS & set(terms(text)))


def _statements(text: str) -> str:
    """A question tells nothing, and tempts a model to answer it with a made-up fact."""
    parts = [part.strip() for part in _SENTENCE.findall(text)]
    return " ".join(part for part in parts if topic_terms(part) and part[-1] not in "?？")


async def _ask(
    turn: TurnState, model: Model, name: str, known: list[str], text: str
) -> dict[str, object]:
    examples = []
    for who, before, words, facts, outdated in _EXAMPLES:
        before = [] if model.is_small else before
        answer = json.dumps({"facts": facts} | ({"outdated": outdated} if before else {}))
        examples += [chat("user", _task(who, before, words)), chat("assistant", answer)]
    prompt = Prompt(prompt_text("extract"), _task(name, known, text), examples)
    for _ in range(2):
        reply = await converse(turn, model, prompt, []) or ""
        if (found := find_object(reply, "facts")) is not None:
            return found
        again = 'Answer with JSON only, such as {"facts": [], "outdated": []}.'
        prompt.steps.append(
            [chat("assistant", tokens.clip(reply, 100) or "…"), chat("user", again)]
        )
    log.warning(
        "%s: the sleep-time model gave no JSON; the messages stay searchable", turn.bot.name
    )
    return {}


def _task(name: str, known: list[str], text: str) -> str:
    quoted = [json.dumps(value, ensure_ascii=False) for value in (known, text)]
    return escape((f"Known: {quoted[0]}\n" if known else "") + f"{name} says: {quoted[1]}")


def _strings(value: object) -> list[str]:
    items = value if isinstance(value, list) else []
    return [one_line(unescape(storable(item))) for item in items if isinstance(item, str)]
