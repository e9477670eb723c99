"""Store what arrives, once, before the platform is told that it arrived."""

from sqlmodel import Session, col, or_, select

from denizen.core.audience import audience_of
from denizen.core.base.message import Message
from denizen.core.base.via import Via
from denizen.core.bot import Bot
from denizen.core.memory import erasure, history, people, rewording, traces, withdrawal
from denizen.core.memory.conversations import conversation_for
from denizen.core.store import log, queue
from denizen.core.store.tables import Conversation, Entry, Job
from denizen.core.work import budget, guards, notices
from denizen.core.work.command_syntax import parse_command


async def receive(bot: Bot, via: Via, message: Message) -> Job | None:
    bot.db.require_space()
    job = await bot.db.write_inline(accept, bot, via, message)
    answerable = job and (job.kind, job.state) == ("reply", "waiting")
    if answerable and bot.settings.recall and not bot.db.is_shared:
        with budget.metering(bot, job):  # its turn is most likely about to start, and here
            bot.index.expect(message.text)
    bot.wake()
    return job


def accept(session: Session, bot: Bot, via: Via, message: Message) -> Job | None:
    """Queue a message and return its job, or None if it is a repeat or its author is not heard."""
    addressed = message.addressed and message.author != "self"
    stored = history.find(session, bot.name, message.platform, message.id)
    key = queue.message_key(message.platform, message.id, addressed=addressed)
    earlier = queue.of_message(session, bot.name, message.platform, message.id)
    if any(job.key in (key, queue.message_key(message.platform, message.id)) for job in earlier):
        return None
    if history.own_post(session, bot.name, message.platform, message.id):
        return None
    if stored and (not addressed or stored.text is None or stored.turn_id is not None):
        return None
    is_person = message.author == "person"
    command = parse_command(message.text, addressed=addressed) if is_person else None
    if not guards.is_heard(bot, message) or (command and not addressed):
        queue.add(
            session, Job(bot=bot.name, kind="ignored", key=key, lane="", via=via, state="done")
        )
        return None
    conversation = _conversation(session, bot, message)
    kind = "control" if command else "reply" if addressed else "context"
    if not addressed and message.overheard:
        most = bot.settings.limits.message_characters
        message = message.model_copy(update={"text": message.text[:most]})
        kind = "listen" if message.author == "person" and not message.staff else kind
    for overheard in earlier if kind == "reply" else ():  # or it is answered twice
        if overheard.state != "done" and overheard.kind in ("listen", "reply"):
            queue.finish(session, overheard.id, "it came again, addressed")
    job = Job(
        bot=bot.name,
        kind=kind,
        key=key,
        # A command must not wait behind a reply that waits for the model.
        lane=f"control:{bot.name}" if kind == "control" else f"turn:{conversation.id}",
        via=via,
        room=f"{message.platform}:{message.room or message.user}",
        account=message.account,
        conversation_id=conversation.id,
        payload=message.model_dump(mode="json"),
    )
    queue.add(session, job)
    log.append(session, bot.name, "message", job_id=job.id)
    if stored and kind == "reply":  # it was overheard, and an edit has added a mention
        edit(session, bot, message.platform, message.id, message.text)
    if addressed and bot.is_owner(message.account) and audience_of(message) == "private":
        notices.note_owners_room(session, bot, job, message)
    seen_before = addressed and notices.may_be_answered(session, bot, via, message)
    if len(message.text) > bot.settings.limits.message_characters:
        why = guards.Objection(keep=False) if seen_before else guards.too_long(bot, message)
        guards.decline(session, bot, job, message, why)
    elif seen_before:
        job.state, job.reason = "parked", "sent before the restore, so it may have been answered"
    return job


async def keep_context(bot: Bot, job: Job) -> None:
    """Store a message that gets no reply in the history, in its order."""

    def keep(session: Session) -> None:
        if queue.is_unchanged(session, job):
            guards.decline(session, bot, job, Message.model_validate(job.payload), guards.SILENT)

    await bot.db.write(keep)


def knows(session: Session, bot: str, platform: str, message_id: str) -> bool:
    addressed = queue.find(session, bot, queue.message_key(platform, message_id))
    return bool(addressed or history.own_post(session, bot, platform, message_id))


def edit(session: Session, bot: Bot, platform: str, message_id: str, text: str) -> None:
    """Apply an edit to a message, whether it waits or is stored, unless its author is blocked."""
    text = text[: bot.settings.limits.message_characters]
    for job in _unfinished_jobs(session, bot.name, platform, message_id):
        if job.kind != "control" and guards.hears(bot, job.account or ""):
            if job.payload.get("text") != text:
                traces.erase_unanswered(session, bot.name, f"{platform}:{message_id}")
            job.payload = {**job.payload, "text": text}
    entry = history.find(session, bot.name, platform, message_id)
    if entry is None or entry.author == "self" or entry.text is None:
        return
    if not guards.hears(bot, entry.account or ""):
        return
    if attached := entry.details.get("attached"):  # what was read from its files stays
        text = "\n".join(filter(None, [text, entry.text[-attached:]]))
    if text != entry.text:
        rewording.reword(session, entry, text)


def delete(session: Session, bot: Bot, platform: str, message_id: str) -> None:
    traces.erase_unanswered(session, bot.name, f"{platform}:{message_id}")
    for job in _unfinished_jobs(session, bot.name, platform, message_id):
        erasure.erase_job(session, job)
    if entry := history.find(session, bot.name, platform, message_id):
        erasure.erase(session, [entry.id])
    elif jobs := queue.of_message(session, bot.name, platform, message_id):
        withdrawal.withdraw_answers(session, [job.id for job in jobs])


def delete_thread(session: Session, bot: Bot, platform: str, thread: str) -> None:
    """Erase a deleted thread's messages and jobs. A thread with its own readers is a room."""
    there = select(Conversation.id).where(
        Conversation.bot == bot.name,
        Conversation.platform == platform,
        or_(Conversation.thread == thread, Conversation.room == thread),
    )
    if not (conversations := set(session.exec(there))):
        return
    for job in queue.unfinished(session, bot.name):
        if job.conversation_id in conversations and job.kind in ("reply", "listen", "context"):
            erasure.erase_job(session, job)
    said = select(Entry.id).where(col(Entry.conversation_id).in_(there), Entry.kind == "message")
    erasure.erase(session, session.exec(said).all())


def _unfinished_jobs(session: Session, bot: str, platform: str, message_id: str) -> list[Job]:
    jobs = queue.of_message(session, bot, platform, message_id)
    return [job for job in jobs if job.state != "done"]


def _conversation(session: Session, bot: Bot, message: Message) -> Conversation:
    if message.author != "self":
        people.meet(session, bot.name, message)
    return conversation_for(session, bot.name, message, single=bot.settings.thread == "single")
