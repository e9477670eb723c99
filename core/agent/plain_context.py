"""The prompt for a very small model. Shown XML, it writes XML; so it is shown only a chat."""

import re
from collections.abc import Sequence

from denizen.core.agent.blocks import fit_blocks
from denizen.core.agent.markup import defuse, one_line, prompt_text, speaker
from denizen.core.agent.prompt import Prompt, chat, newest_that_fit
from denizen.core.agent.state import TurnState
from denizen.core.models import tokens
from denizen.core.search.hybrid import Hit
from denizen.core.search.words import share_found
from denizen.core.store.tables import Entry

_ASKS = re.compile(r"[?？]|^\W*(what|who|where|when|which)\b|\b(remind|tell) me\b", re.IGNORECASE)
_OF_THEMSELVES = re.compile(r"\b(i|my|mine|we|our|about me|remember|told)\b", re.IGNORECASE)
_OPENING_MENTION = re.compile(r"^@\S+\s+(?=\S)")  # mostly the bot's own, which it would parrot
_RECENT, _RECALLED = 4, 2
_SHARE = 6  # each part of the prompt may take one such share of the window


def plain_prompt(turn: TurnState, hits: Sequence[Hit]) -> Prompt:
    """It can keep a character or use a memory, not both, so each message gets one or the other."""
    share, text = turn.model.window // _SHARE, _OPENING_MENTION.sub("", turn.message.text)
    fit_blocks(turn, share)
    last, name = tokens.clip(defuse(text), share), turn.bot.name.title()
    if _ASKS.search(text) and (told := _memories(turn, hits, share // 2)):
        question = last if last.rstrip()[-1:] in "?？.!" else f"{last}?"
        last = "\n".join(["Earlier I told you:", *told, "", question])
        return Prompt(prompt_text("recall_small"), last)
    blocks = turn.draft.blocks
    shared = [block for label, block in blocks.items() if label not in ("human", "emotion")]
    character = [line.text or "" for block in shared for line in block.shown if line.is_operators]
    character.append(turn.room.instructions.reply)
    mood = f" You feel {turn.feeling.mood}." if turn.bot.settings.emotion.enabled else ""
    system = prompt_text("reply_small").format(
        name=name, mood=mood, character=defuse(one_line(" ".join(character)))
    )
    turn.mark_read(turn.recent[-_RECENT:])
    recent = [
        chat("assistant" if entry.author == "self" else "user", _said(turn, entry, share // 2))
        for entry in turn.recent[-_RECENT:]
    ]
    return Prompt(system, last, newest_that_fit(recent, share))


def _memories(turn: TurnState, hits: Sequence[Hit], budget: int) -> list[str]:
    """The best goes last. Their own words come before notes, which are in the third person."""
    asked = turn.message.text
    entries = [hit.entry for hit in hits if _tells_something(hit.entry)]
    if not _OF_THEMSELVES.search(asked):
        entries = [entry for entry in entries if share_found(asked, entry.text or "")]
    turn.mark_read(entries[:_RECALLED])
    notes = [line for line in turn.draft.lines("human") if share_found(asked, line)]
    found = [*(_said(turn, entry, budget) for entry in entries), *map(defuse, notes)]
    return [f'- "{text}"' for text in reversed(found[:_RECALLED])]


def _tells_something(entry: Entry) -> bool:
    return entry.kind == "passage" or not (entry.author == "self" or _is_question(entry.text or ""))


def _is_question(text: str) -> bool:
    return all(_ASKS.search(part) for part in re.split(r"(?<=[.!?])\s+", text.strip()))


def _said(turn: TurnState, entry: Entry, budget: int) -> str:
    text = entry.text or ""
    if opening := _OPENING_MENTION.match(turn.message.text):
        text = text.removeprefix(opening[0])
    text = tokens.clip(one_line(text), budget)
    theirs = entry.author in ("self", "operator") or entry.account in turn.person.accounts
    return defuse(text if theirs else f"{speaker(entry)} said: {text}")
