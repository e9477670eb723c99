"""A reply: load the scene, recall, converse, and commit all of it at once."""

from sqlmodel import Session

from denizen.core.agent import background, context
from denizen.core.agent.commit import author_of, may_commit, record_turn
from denizen.core.agent.loop import converse
from denizen.core.agent.memory_tools import memory_tools
from denizen.core.agent.scene import Scene, load_conversation, load_scene
from denizen.core.bot import Bot
from denizen.core.memory import history
from denizen.core.message import Message
from denizen.core.search.hybrid import Hit, Query, search
from denizen.core.store.tables import Conversation, Job
from denizen.core.work import brakes, guards, outbox, queue


async def reply(bot: Bot, job: Job) -> None:
    await bot.model.ready()
    scene = await bot.db.read(_load, bot, job)
    if objection := await bot.db.read(guards.objection, bot, job, scene.message):
        return await bot.db.write(guards.decline, bot, job, scene.message, objection)
    which = bot.settings.memory_tools
    if not scene.person.remember and which == "all":
        which = "search"
    tools = memory_tools(which) if bot.model.calls_tools else []
    layout = context.lay_out(scene, tools)
    prompt = context.with_recalled(scene, layout, await _recall(scene))
    text = await converse(scene, bot.model, prompt, tools)
    await bot.db.write(_commit, scene, text, layout.fold_through)


def _load(session: Session, bot: Bot, job: Job) -> Scene:
    scene = load_scene(session, bot, job, Message.model_validate(job.payload), sleeping=False)
    load_conversation(session, scene)
    return scene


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
            history.record_reply(session, conversation, scene.message, text, turn.id, scene.time)
        background.schedule(session, scene, conversation, fold_through)
    if text:
        address = outbox.Address.of(scene.job, scene.message)
        post = outbox.stage(session, scene.bot, address, text, turn_id=turn.id)
        brakes.hold_for_approval(session, scene.bot, post, text)
