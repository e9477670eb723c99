"""A reply: take what is waiting, load its state, recall, converse, and commit it all at once."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import partial

from sqlmodel import Session

from denizen.core.agent import (
    attachments,
    background,
    context,
    guesses,
    listening,
    listing,
    markup,
    plain_context,
    recall,
    recording,
    strangers,
)
from denizen.core.agent.ability import Offer
from denizen.core.agent.commit import (
    author_of,
    is_light,
    may_commit,
    record_reply,
    record_said,
    record_turn,
)
from denizen.core.agent.loop import converse
from denizen.core.agent.memory_tools import memory_tools
from denizen.core.agent.output import OutputParser
from denizen.core.agent.prompt import Prompt
from denizen.core.agent.state import TurnState, load_turn, with_conversation
from denizen.core.agent.tools import Tool
from denizen.core.base.errors import OperatorError, Refused, ToolError
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory.traces import Failure
from denizen.core.search.hybrid import Hit
from denizen.core.store import prepared, queue
from denizen.core.store.tables import Conversation, Job
from denizen.core.work import feedback, guards, outbox, retries, waiting
from denizen.core.work.guards import Objection
from denizen.core.work.waiting import Waiting

_MOST_CORRECTIONS = 2


async def reply(bot: Bot, job: Job) -> None:
    batch, objection = await bot.db.read_inline(_take, bot, job)
    if objection:
        return await bot.db.write(_decline, bot, batch, objection)
    message = waiting.as_one(batch)
    recall.expect(bot, message)
    async with _typing_indicator(bot, job, message):
        await bot.ready_model(job)
        batch = await attachments.read_all(bot, job, batch)
        images = [] if job.failures else attachments.images_to_show(bot, batch)
        try:
            await _answer(bot, batch, images)
        except (Refused, OperatorError) as error:  # servers refuse an image with any status
            if not (images or (len(batch) > 1 and isinstance(error, Refused))):
                raise
            await _answer(bot, batch if images else batch[:1], [])


async def _answer(bot: Bot, batch: list[Waiting], images: list[str]) -> None:
    turn = await bot.db.read_inline(load, bot, batch, images)
    text = await compose(turn)
    await (bot.db.write_inline if is_light(turn, text) else bot.db.write)(commit, turn, text)


async def compose(turn: TurnState) -> str:
    """Return the text of a loaded turn's reply, which is empty for silence.

    If the model fails, the turn leaves its trace and nothing else.
    """
    try:
        return await _compose(turn)
    except retries.EXPECTED as error:
        answers = turn.progress.answers
        if answers and (isinstance(error, Refused) or isinstance(answers[-1], Failure)):
            await turn.bot.db.write(_record_failure, turn)
        raise


async def _compose(turn: TurnState) -> str:
    offer = await _offer(turn)
    prompt = await _prompt(turn, offer)
    for _ in range(1 + _MOST_CORRECTIONS):
        # A turn that may return events gets a last step in which to do so.
        early = offer.review is None
        text = await _ask(turn, prompt, offer.tools, may_end_early=early)
        if turn.progress.handed_over:
            return ""
        try:
            reviewed = offer.review(text) if offer.review else text
        except ToolError as error:
            # Told of an error, a small model apologizes to the person.
            prompt.add_note(f"A requirement for this turn, which people do not see: {error}")
            continue
        if reviewed != text:  # a review starts again from the model's raw text
            text = OutputParser(bot_name=turn.bot.name).parse(reviewed).text
        text = strangers.withhold_links(turn, markup.restore(text, prompt.text))
        text = text or ", ".join(turn.progress.files)  # a small model may stop after the tool
        return "\n\n".join(filter(None, [text, attachments.apologies(turn.batch)]))
    raise Refused("the model returned no event that fits its schema, though it was corrected")


async def _ask(
    turn: TurnState, prompt: Prompt, tools: Sequence[Tool], *, may_end_early: bool
) -> str:
    """Return the model's answer. One with few parameters is asked once more if it guesses."""
    ask = partial(converse, turn, turn.model, prompt, tools, may_end_early=may_end_early)
    text = await ask() or ""
    if not turn.model.has_few_parameters:
        return text
    if objection := guesses.objection(turn, text, prompt.text):
        prompt.add_note(objection)
        text = await ask() or ""
    return guesses.without_guesses(turn, text, prompt.text)


def _record_failure(session: Session, turn: TurnState) -> None:
    if may_commit(session, turn):
        recording.record_failure(session, turn)


def _take(session: Session, bot: Bot, job: Job) -> tuple[list[Waiting], Objection | None]:
    batch = waiting.batch(session, bot, job)
    # A turn that keeps failing is tried with less, so that the blame finds the right message.
    batch = batch[:1] if job.failures else batch
    message = waiting.as_one(batch)
    objection = guards.objection(session, bot, job, message)
    return batch, objection or listening.stands_down(session, bot, job, message)


def _decline(session: Session, bot: Bot, batch: Sequence[Waiting], why: Objection) -> None:
    for one in batch:
        guards.decline(session, bot, one.job, one.message, why)


def _typing_indicator(bot: Bot, job: Job, message: Message) -> AbstractAsyncContextManager[object]:
    """Not when the turn may well end in silence, nor at every retry of an outage."""
    adapter = bot.surfaces[job.via].adapter
    promised = message.addressed and not job.attempts and not bot.settings.approval
    sign = getattr(adapter, "working", None)  # an adapter need not subclass `Adapter`
    return sign(message.route) if sign and promised else nullcontext()


def load(session: Session, bot: Bot, batch: list[Waiting], images: list[str]) -> TurnState:
    turn = load_turn(session, bot, batch[0].job, waiting.as_one(batch), sleeping=False)
    return with_conversation(session, replace(turn, batch=batch, images=images))


async def _offer(turn: TurnState) -> Offer:
    which = turn.bot.settings.memory_tools
    offer = Offer(memory_tools("search" if which == "all" and not turn.person.remember else which))
    for ability in turn.bot.abilities:
        offer += await ability.offer(turn)
    if turn.is_second_answer:  # the first one's reminders, events and other effects still stand
        tools = memory_tools("none" if which == "none" else "search")
        offer = replace(offer, tools=tools, review=None)
    by_name: dict[str, Tool] = {}  # providers refuse two tools of one name
    for tool in offer.tools if turn.model.calls_tools else ():
        if not turn.room.withholds(tool.name):
            by_name.setdefault(tool.name, tool)
    return replace(offer, tools=listing.with_listing(turn, by_name.values()))


async def _prompt(turn: TurnState, offer: Offer) -> Prompt:
    # A small model gets older messages back by recall, so it needs no summary.
    if turn.model.is_small and not (offer.review or turn.message.trigger):
        return plain_context.plain_prompt(turn, await _recall(turn))
    layout = context.lay_out(turn, offer)
    turn.progress.summarize_through = layout.summarize_through
    prompt = context.with_recalled(turn, layout, await _recall(turn))
    if not any(tool.is_listed for tool in offer.tools) and (advice := guesses.advice(turn)):
        prompt.add_note(advice)
    return prompt


async def _recall(turn: TurnState) -> list[Hit]:
    return strangers.without_orders(turn, await recall.recall(turn))


def commit(session: Session, turn: TurnState, text: str) -> None:
    if not may_commit(session, turn):
        return
    if why := listening.stands_down(session, turn.bot, turn.job, turn.message):
        return _decline(session, turn.bot, turn.batch, why)
    for one in turn.batch:
        queue.finish(session, one.job.id)
    row = record_turn(session, turn)
    if turn.person.remember:
        conversation = prepared.get(session, Conversation, turn.conversation.id)
        said = record_said(session, turn, row)
        turn.draft.save(session, author_of(session, turn, row, said), turn.time)
        if text:
            record_reply(session, turn, row, text)
        if not turn.progress.handed_over:
            answer = turn.progress.stored[-1] if text else None
            feedback.note_turn(session, turn.bot, turn.message, said, answer)
        background.schedule(session, turn, conversation, turn.progress.summarize_through)
    for effect in turn.progress.on_commit:
        effect(session, row)
    if text and not turn.message.trigger:  # last, since a turn is known by its last post
        files = list(turn.progress.files.values())
        outbox.stage_reply(session, turn.bot, turn.job, turn.message, text, row.id, files)
