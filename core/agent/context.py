"""Build a reply's prompt, with what changes least first, so that prefix caches hit."""

from collections.abc import Sequence
from dataclasses import dataclass

from denizen.core.agent import attachments
from denizen.core.agent.ability import Offer
from denizen.core.agent.markup import (
    block_element,
    element,
    entry_element,
    escape,
    one_line,
    prompt_text,
    speaker,
)
from denizen.core.agent.output import SILENCE
from denizen.core.agent.prompt import ChatMessage, Prompt, chat, newest_that_fit
from denizen.core.agent.state import MOST_RECENT, TurnState
from denizen.core.agent.tools import Tool
from denizen.core.audience import audience_of
from denizen.core.memory import history, summaries
from denizen.core.memory.blocks import Block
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
    before: list[str]
    after: list[str]
    recall_budget: int
    summarize_through: int | None
    """The place up to which history should now be summarized, if it is near its limit."""


def lay_out(turn: TurnState, offer: Offer) -> Layout:
    tools = offer.tools
    instructions = "\n\n".join(filter(None, [_instructions(turn, tools), offer.steady]))
    given = [line.text or "" for line in turn.lines if line.origin != "learned"]
    room = turn.bot.model.window - tokens.count("\n".join([instructions, offer.changing, *given]))
    room -= tokens.IMAGE * len(turn.images)
    room = max(200, room - sum(tokens.count_json(tool.schema) for tool in tools))
    fit_blocks(turn, int(room * BLOCKS))
    editable = any(tool.name == "memory_insert" for tool in tools)
    steady, changing = render_blocks(turn, editable)
    system = "\n\n".join([instructions, *steady])
    before = [_now(turn), element("memory", "\n".join(changing))]
    before += filter(None, [offer.changing])
    # Collected events are not shown again, so they were counted to fit, and must stay whole.
    least = min(room // 2, turn.bot.model.window // 4) if turn.message.trigger else 0
    after = _new_message(turn, max(int(room * MESSAGE), least))
    summary = summaries.combine(
        turn.summaries, int(room * SUMMARY), lambda text: tokens.count(escape(text))
    )
    opening = [chat("user", element("summary_so_far", escape(summary)))] if summary else []
    used = Prompt(system, "\n".join([*before, *after]), opening, images=turn.images)
    budget = turn.bot.model.window - int(room * (RECALL + STEPS * bool(tools)))
    budget -= used.request(turn.bot.model.window, [tool.schema for tool in tools]).size
    recent = [_as_chat(entry, room // 8) for entry in turn.recent]
    shown = newest_that_fit(recent, budget)
    turn.mark_read(turn.recent[len(recent) - len(shown) :])
    used.earlier += shown
    return Layout(used, before, after, int(room * RECALL), _summarize_through(turn, recent, budget))


def with_recalled(turn: TurnState, layout: Layout, hits: Sequence[Hit]) -> Prompt:
    """The best memory goes last, next to the message, where small models use it."""
    budget, shown = layout.recall_budget, []
    for hit in hits:
        text = tokens.clip(escape(hit.entry.text or ""), layout.recall_budget // 3)
        rendered = entry_element(hit.entry, text, hit.tags)
        if (size := tokens.count(rendered)) <= budget:
            budget -= size
            shown.append(rendered)
            turn.mark_read([hit.entry])
    recalled = [element("recalled", "\n".join(reversed(shown)))] if shown else []
    layout.prompt.last = "\n".join([*layout.before, *recalled, *layout.after])
    return layout.prompt


def fit_blocks(turn: TurnState, budget: int) -> None:
    """Show fewer learned lines until they fit. Those that are not shown cannot be overwritten."""

    def learned() -> int:
        lines = [line.text or "" for line in turn.lines if line.origin == "learned"]
        return tokens.count(escape("\n".join(lines)))

    def trimmed(block: Block, characters: int) -> Block:
        given = sum(len(line.text or "") + 1 for line in block.lines if line.origin != "learned")
        return block.within(given + characters)

    blocks = turn.draft.blocks
    characters = max(block.spec.limit for block in blocks.values())
    while characters and learned() > budget:
        characters = int(characters * 0.8)
        blocks.update({label: trimmed(block, characters) for label, block in blocks.items()})
        turn.others[:] = [(entry, trimmed(block, characters // 2)) for entry, block in turn.others]


def render_blocks(turn: TurnState, editable: bool) -> tuple[list[str], list[str]]:
    """The blocks that seldom change, and those that may change on any turn."""
    steady, shared, personal = [], [], []
    for label, block in turn.draft.blocks.items():
        writable = editable and turn.draft.may_write(block)
        if label == "emotion":
            feeling = turn.feeling
            shared.append(
                block_element(block, writable, mood=feeling.mood, intensity=feeling.intensity)
            )
        elif not block.lines and not writable:
            continue
        elif block.spec.per_person:
            name = one_line(turn.message.name)[:80]
            personal.append(block_element(block, writable, person=name, id=turn.message.account))
        elif label == "persona" or block.spec.writable_by == "operator":
            steady.append(block_element(block, writable))
        else:
            shared.append(block_element(block, writable))
    others = [
        element("about", escape(block.text), person=speaker(entry), id=entry.account)
        for entry, block in turn.others
        if block.lines
    ]
    return steady, [*shared, *others, *personal]


def _instructions(turn: TurnState, tools: Sequence[Tool]) -> str:
    parts = [prompt_text("reply").format(name=turn.bot.name, silence=SILENCE)]
    if any(tool.name == "memory_insert" for tool in tools):
        moods = ", ".join(turn.bot.settings.emotion.moods)
        parts.append(prompt_text("remember").format(moods=moods))
    if turn.surface and (style := turn.surface.platform.for_route(turn.message.route).style):
        parts.append(style)
    return "\n\n".join(parts)


def _now(turn: TurnState) -> str:
    time = f"{turn.time:%A %Y-%m-%d %H:%M} UTC"
    local = turn.time.astimezone(turn.zone)
    if local.utcoffset():
        time += f"; for them {local:%A %H:%M} ({turn.zone})"
    return element(
        "now",
        f"{time}. On {escape(turn.message.platform)}: {_READERS[audience_of(turn.message)]}.",
        earlier_messages=turn.conversation.length or None,
        speaker_is_owner="true" if "owners" in turn.draft.roles else None,
    )


def _new_message(turn: TurnState, budget: int) -> list[str]:
    referred = [entry for entry in turn.referred if entry.id not in _last_id(turn.recent)]
    turn.mark_read(referred)
    quoted = [entry_element(e, tokens.clip(escape(e.text or ""), budget // 6)) for e in referred]
    said = [waiting.message for waiting in turn.batch] or [turn.message]
    entries = [history.as_entry(turn.conversation, message) for message in said]
    texts = _share([escape(e.text or "") for e in entries], budget - sum(map(tokens.count, quoted)))
    new = map(entry_element, entries, texts)
    return [*(element("in_reply_to", item) for item in quoted), *_notes(turn), *new]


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


def _as_chat(entry: Entry, budget: int) -> ChatMessage:
    if entry.author == "self":
        return chat("assistant", tokens.clip(entry.text or "", budget) or "…")
    return chat("user", entry_element(entry, tokens.clip(escape(entry.text or ""), budget)))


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
