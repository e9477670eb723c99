"""A reply: load the scene, recall, converse, and commit all of it at once."""

from dataclasses import replace

from sqlmodel import Session

from denizen.core.agent import background, context, plain_context
from denizen.core.agent.ability import Offer
from denizen.core.agent.commit import author_of, may_commit, record_reply, record_turn
from denizen.core.agent.loop import converse
from denizen.core.agent.memory_tools import memory_tools
from denizen.core.agent.prompt import Prompt
from denizen.core.agent.scene import Scene, load_conversation, load_scene
from denizen.core.bot import Bot
from denizen.core.memory import history
from denizen.core.message import Message
from denizen.core.search.hybrid import Hit, Query, search
from denizen.core.store.tables import Conversation, Job
from denizen.core.work import guards, outbox, queue


async def reply(bot: Bot, job: Job) -> None:
    await bot.model.ready()
    scene = await bot.db.read(_load, bot, job)
    if objection := await bot.db.read(guards.objection, bot, job, scene.message):
        return await bot.db.write(guards.decline, bot, job, scene.message, objection)
    offer = await _offer(scene)
    prompt, fold_through = await _prompt(scene, offer)
    text = await converse(scene, bot.model, prompt, offer.tools)
    await bot.db.write(_commit, scene, text, fold_through)


def _load(session: Session, bot: Bot, job: Job) -> Scene:
    scene = load_scene(session, bot, job, Message.model_validate(job.payload), sleeping=False)
    load_conversation(session, scene)
    return scene


async def _offer(scene: Scene) -> Offer:
    which = scene.bot.settings.memory_tools
    offer = Offer(memory_tools("search" if which == "all" and not scene.person.remember else which))
    for ability in scene.bot.abilities:
        offer += await ability.offer(scene)
    return offer if scene.bot.model.calls_tools else replace(offer, tools=())


async def _prompt(scene: Scene, offer: Offer) -> tuple[Prompt, int | None]:
    if scene.bot.model.is_small:  # older messages come back by recall, so it needs no summary
        return plain_context.plain_prompt(scene, await _recall(scene)), None
    layout = context.lay_out(scene, offer)
    return context.with_recalled(scene, layout, await _recall(scene)), layout.fold_through


async def _recall(scene: Scene) -> list[Hit]:
    limit, text = scene.bot.settings.recall, scene.message.text
    if not limit or not text.strip():
        return []
    query = Query(
        text, limit, asker=scene.person.accounts, asked=scene.time, skip=frozenset(scene.read)
    )
    return await search(scene.bot.index, scene.bot.name, scene.reader, query)


def _commit(session: Session, scene: Scene, text: str | None, fold_through: int | None) -> None:
    if not may_commit(session, scene):
        return
    queue.finish(session, scene.job.id)
    turn = record_turn(session, scene)
    if scene.person.remember:
        conversation = session.get_one(Conversation, scene.conversation.id)
        said = history.record(session, conversation, scene.message)
        said.turn_id = turn.id
        scene.draft.save(session, author_of(session, scene, turn, [said]), scene.time)
        if text:
            record_reply(session, scene, turn, text)
        background.schedule(session, scene, conversation, fold_through)
    for effect in scene.on_commit:
        effect(session, turn)
    if text:  # last, so that it is the post which the turn is known by
        outbox.stage_reply(session, scene.bot, scene.job, scene.message, text, turn.id)
