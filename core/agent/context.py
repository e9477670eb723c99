"""Build a reply's prompt, with what changes least first, so that prefix caches hit."""

from collections.abc import Sequence
from dataclasses import dataclass

from denizen.core.agent import attachments, recall
from denizen.core.agent.ability import Offer
from denizen.core.agent.blocks import fit_blocks, render_blocks
from denizen.core.agent.markup import (
    element,
    escape,
    one_line,
    prompt_text,
)
from denizen.core.agent.output import SILENCE
from denizen.core.agent.prompt import ChatMessage, Prompt, chat, newest_that_fit
from denizen.core.agent.state import MOST_RECENT, TurnState
from denizen.core.agent.tools import Tool
from denizen.core.audience import audience_of
from denizen.core.memory import emotion, history, summaries
from denizen.core.models import tokens
from denizen.core.search.hybrid import Hit
from denizen.core.store.tables import Entry

# Shares of the room that the instructions and tools leave. History gets whatever is not used.
STEPS, MESSAGE, BLOCKS, RECALL, SUMMARY = 0.12, 0.3, 0.25, 0.15, 0.12
SUMMARIZE_AT, SUMMARIZE_TO = 0.75, 0.35
_READERS = {
    "public": "anyone can read this",
    "community": "the whole community can read this",
    "restricted": "only this room's members can read this",
    "private": "a private conversation",
}


@dataclass(frozen=True)
class Layout:
    """A prompt before its recalled memories are known."""

    prompt: Prompt
    recall_budget: int
    summarize_through: int | None
    """The place up to which history should now be summarized, if it is near its limit."""


def lay_out(turn: TurnState, offer: Offer) -> Layout:
    tools = [tool for tool in offer.tools if tool.is_listed]
    instructions = "\n\n".join(filter(None, [_instructions(turn, tools), offer.steady]))
    given = [line.text or "" for line in turn.lines if line.is_operators]
    room = turn.model.window - tokens.count("\n".join([instructions, offer.changing, *given]))
    room -= tokens.IMAGE * len(turn.images)
    room = max(200, room - sum(tokens.count_json(tool.schema) for tool in tools))
    fit_blocks(turn, int(room * BLOCKS))
    editable = any(tool.name == "memory_insert" for tool in tools)
    steady, changing = render_blocks(turn, editable)
    system = "\n\n".join([instructions, *steady])
    before = [_now(turn), *changing, *filter(None, [offer.changing])]
    # Collected events are not shown again, so they were counted to fit, and must stay whole.
    least = min(room // 2, turn.model.window // 4) if turn.message.trigger else 0
    after = _new_message(turn, max(int(room * MESSAGE), least))
    summary = summaries.combine(
        turn.summaries, int(room * SUMMARY), lambda text: tokens.count(escape(text))
    )
    opening = [chat("user", element("summary_so_far", escape(summary)))] if summary else []
    used = Prompt(system, "\n".join(after), opening, images=turn.images, memory="\n".join(before))
    # Without that, a local model calls some tool for every message, or goes on with the transcript.
    used.is_primed = turn.model.endpoints[0].is_one_at_a_time or turn.model.has_few_parameters
    budget = turn.model.window - int(room * (RECALL + STEPS * bool(tools)))
    budget -= used.request(turn.model.window, [tool.schema for tool in tools]).size
    recent = _as_chat(turn, room // 8)
    shown = newest_that_fit(recent, budget)
    turn.mark_read(turn.recent[len(recent) - len(shown) :])
    used.earlier += shown
    return Layout(used, int(room * RECALL), _summarize_through(turn, recent, budget))


def with_recalled(turn: TurnState, layout: Layout, hits: Sequence[Hit]) -> Prompt:
    """Finish a prompt. What was recalled goes next to the message, where small models use it."""
    if recalled := recall.render(turn, hits, layout.recall_budget, turn.transcript):
        layout.prompt.memory += f"\n{recalled}"
    return layout.prompt


def _instructions(turn: TurnState, tools: Sequence[Tool]) -> str:
    settings = turn.bot.settings
    privacy = prompt_text("privacy") + " " if settings.privacy == "scoped" else ""
    name = turn.bot.name
    parts = [prompt_text("reply").format(name=name, privacy=privacy, silence=SILENCE)]
    if any(tool.name == "memory_insert" for tool in tools):
        # With no background learning, whatever a reply does not write down is never noted.
        parts.append(prompt_text("remember" if settings.sleep.enabled else "remember_all"))
    if settings.emotion.enabled and any(tool.name == "memory_rethink" for tool in tools):
        parts.append(prompt_text("mood").format(moods=", ".join(settings.emotion.moods)))
    if turn.surface:
        parts.append(turn.surface.platform.for_route(turn.message.route).style)
    return "\n\n".join(filter(None, [*parts, turn.room.instructions.reply]))


def _now(turn: TurnState) -> str:
    """Tell the model when and where it is, and how it feels."""
    message, name = turn.message, turn.message.room_name or turn.conversation.room_name
    where = escape(message.platform) + (f", in #{escape(one_line(name))[:80]}" if name else "")
    said = [
        f"{turn.time.astimezone(turn.zone):%A %Y-%m-%d %H:%M} {turn.zone}.",
        f"On {where}: {_READERS[audience_of(message)]}.",
        *["The speaker is your owner."] * ("owners" in turn.draft.roles),
        *[f"Mood: {emotion.in_words(turn.feeling)}."] * turn.bot.settings.emotion.enabled,
    ]
    return element("now", " ".join(said))


def _new_message(turn: TurnState, budget: int) -> list[str]:
    referred = [entry for entry in turn.referred if entry.id not in _last_id(turn.recent)]
    turn.mark_read(referred)
    quoted = [element("in_reply_to", turn.transcript.render([e], budget // 6)) for e in referred]
    said = [waiting.message for waiting in turn.batch] or [turn.message]
    entries = [history.as_entry(turn.conversation, message) for message in said]
    texts = _share([escape(e.text or "") for e in entries], budget - sum(map(tokens.count, quoted)))
    new = [
        element("message", text, from_=turn.transcript.speaker(entry))
        for entry, text in zip(entries, texts, strict=True)
    ]
    return [*quoted, *_notes(turn), *new]


def _share(texts: list[str], budget: int) -> list[str]:
    """Short texts stay whole, and long ones divide what is left."""
    clipped = list(texts)
    for done, at in enumerate(sorted(range(len(texts)), key=lambda at: len(texts[at]))):
        clipped[at] = tokens.clip(texts[at], budget // (len(texts) - done))
        budget -= tokens.count(clipped[at])
    return clipped


def _notes(turn: TurnState) -> list[str]:
    notes = []
    if len(turn.batch) > 1:
        notes.append(f"The next {len(turn.batch)} messages are all new. Give one answer to all.")
    if turn.message.overheard and not turn.message.addressed:
        notes.append(f"Nobody addressed you. Unless you can really help, write only {SILENCE}.")
    if unseen := attachments.count_images(turn.batch) - len(turn.images):
        notes.append(f"You cannot see {unseen} of the attached images, only any text given below.")
    if attachments.apologies(turn.batch):
        notes.append("A line that names the unread files is added to your reply. Answer the rest.")
    return [element("note", " ".join(notes))] if notes else []


def _last_id(entries: list[Entry]) -> list[int]:
    return [entry.id for entry in entries[-1:]]


def _as_chat(turn: TurnState, budget: int) -> list[ChatMessage]:
    """Render the recent messages, one chat message each, with a heading where the day changes."""
    transcript, messages, previous = turn.transcript, [], None
    for entry in turn.recent:
        if entry.author == "self":
            messages.append(chat("assistant", tokens.clip(entry.text or "", budget) or "…"))
            continue
        lines = [transcript.heading(entry, previous), transcript.line(entry, budget)]
        messages.append(chat("user", "\n".join(filter(None, lines))))
        previous = entry
    return messages


def _summarize_through(turn: TurnState, recent: list[ChatMessage], budget: int) -> int | None:
    crowded = len(recent) > MOST_RECENT * SUMMARIZE_AT
    if not crowded and len(newest_that_fit(recent, int(budget * SUMMARIZE_AT))) == len(recent):
        return None
    kept = min(
        len(newest_that_fit(recent, int(budget * SUMMARIZE_TO))), int(MOST_RECENT * SUMMARIZE_TO)
    )
    cut = len(recent) - kept
    while cut < len(recent) and turn.recent[cut].author == "self":  # keep an exchange whole
        cut += 1
    return turn.recent[cut - 1].place if cut else None
