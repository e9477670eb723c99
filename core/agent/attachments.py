"""Read what came with a message. What is read stays with its job, so a retry reads nothing."""

import asyncio
import email.message
import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from sqlmodel import Session

from denizen.config.rooms import AttachmentSettings
from denizen.core.agent.markup import inert
from denizen.core.agent.readers import Unreadable, documents, images
from denizen.core.base.errors import TryLater
from denizen.core.base.message import Attachment, Message, Reading
from denizen.core.bot import Bot
from denizen.core.memory import archive, history
from denizen.core.models import tokens
from denizen.core.store.tables import Entry, Job
from denizen.core.work import retries, sending
from denizen.core.work.waiting import Waiting

log = logging.getLogger(__name__)

_IMAGES_SHARE = 0.4
_TRIES = 3
_MESSAGE_SECONDS = 27  # for all of a message's files, so that its room waits under half a minute
_FILE_SECONDS = 3  # are kept for each later file, so that a slow one does not cost the others
_MOST_NAMED = 5
_image_thread = ThreadPoolExecutor(1, "denizen-images")  # one image can take 200 MB to decode


async def read_all(bot: Bot, job: Job, batch: Sequence[Waiting]) -> list[Waiting]:
    """Return the same messages, with a `reading` on each attachment. `job` is the turn's."""
    done = []
    for waiting in batch:
        message, files = waiting.message, list(waiting.message.attachments)
        if any(file.message_id for file in files):
            files = await bot.db.read(_still_stored, bot, message)
        left = float(_MESSAGE_SECONDS)
        for at, file in enumerate(files):
            if file.reading is None:
                later = max(0, min(len(files), bot.settings.attachments.files) - at - 1)
                seconds = max(left - later * _FILE_SECONDS, left / (later + 1))
                started = time.monotonic()
                reading = await _reading(bot, job, file, at, seconds)
                left -= min(seconds, time.monotonic() - started)
                files[at] = file.model_copy(update={"reading": reading})
                if file.message_id:
                    files[at] = await bot.db.write(_store_with_owner, bot, message, files[at])
                await bot.db.write(_keep, waiting.job.id, files)
        done.append(Waiting(waiting.job, message.model_copy(update={"attachments": tuple(files)})))
    return done


def _owner(session: Session, bot: Bot, message: Message, file: Attachment) -> Entry | None:
    """Find the earlier message that a file came with, unless it is erased or was never kept."""
    entry = history.find(session, bot.name, message.platform, file.message_id or "")
    return entry if entry and entry.text is not None else None


def _still_stored(session: Session, bot: Bot, message: Message) -> list[Attachment]:
    return [f for f in message.attachments if not f.message_id or _owner(session, bot, message, f)]


def _store_with_owner(session: Session, bot: Bot, message: Message, file: Attachment) -> Attachment:
    """Move a file's text into the message that it came with, so that it is erased with that."""
    assert file.reading
    entry, words = _owner(session, bot, message, file), file.reading.text
    if entry and entry.text and words and words not in entry.text:
        unread = file.model_copy(update={"message_id": None, "reading": None}).as_text
        before, found, after = entry.text.rpartition(unread)
        if found:
            archive.set_text(session, entry, f"{before}{unread}\n{words}{after}")
            attached = entry.details.get("attached", 0) + len(words) + 1
            entry.details = {**entry.details, "attached": attached}
    return file.model_copy(update={"reading": file.reading.model_copy(update={"text": ""})})


def images_to_show(bot: Bot, batch: Sequence[Waiting]) -> list[str]:
    model = bot.room(batch[0].message).model_for(batch[0].job)
    most = int(model.window * _IMAGES_SHARE) // tokens.IMAGE
    return [r.image for file in _files(batch) if (r := file.reading) and r.image][:most]


def count_images(batch: Sequence[Waiting]) -> int:
    pictures = [file for file in _files(batch) if _media_type(file).startswith("image/")]
    return sum(file.reading is not None and not file.reading.problem for file in pictures)


def apologies(batch: Sequence[Waiting]) -> str:
    """Name the unread files for the reply, since a model cannot be trusted to."""
    lines = [
        f"I could not read {inert(file.name or 'a file', 60)}: {file.reading.problem}."
        for file in _files([waiting for waiting in batch if waiting.message.addressed])
        if file.reading and file.reading.problem
    ]
    more = [f"Nor {len(lines) - _MOST_NAMED} more."] if len(lines) > _MOST_NAMED else []
    return "\n".join([*lines[:_MOST_NAMED], *more])


def _files(batch: Sequence[Waiting]) -> list[Attachment]:
    return [file for waiting in batch for file in waiting.message.attachments]


async def _reading(bot: Bot, job: Job, file: Attachment, at: int, seconds: float) -> Reading:
    """Download and read one file within a time, or give the reason why it is unread."""
    settings, kind = bot.settings.attachments, _media_type(file).partition("/")[0]
    room = bot.room(Waiting.of(job).message)
    sees = room.model_for(job).sees if room.vision is None else room.vision
    if (kind == "image" and not sees) or (kind in ("audio", "video") and file.description):
        return Reading()  # its description stands for it
    if at >= settings.files:
        return Reading(problem=f"I read up to {settings.files} files of a message")
    if job.via not in bot.surfaces or bot.surfaces[job.via].adapter is None:
        raise TryLater(f"{job.via} is not connected", after=1)
    most = int(settings.megabytes * 1_000_000)
    too_large = Reading(problem=f"it is too large, at over {settings.megabytes:g} MB")
    if (file.size or 0) > most:
        return too_large
    try:
        async with asyncio.timeout(seconds) as limit:
            with sending.connected(bot, job) as adapter:
                data = await adapter.download(file, most)
            if kind in ("audio", "video"):
                limit.reschedule(None)  # speech is bounded by its length, and its model must load
            return await _understand(data, file, settings) if len(data) <= most else too_large
    except TimeoutError:
        return Reading(problem="it took too long to read; send it alone, or a smaller one")
    except Unreadable as error:
        return Reading(problem=str(error))
    except Exception as error:  # the edge of a stranger's file: the text must still be answered
        if isinstance(error, TryLater) and job.attempts + 1 < _TRIES:
            raise
        log.warning("%s: an attachment went unread: %s", bot.name, retries.reason_for(error))
        return Reading(problem="it could not be fetched or opened just now")


async def _understand(data: bytes, file: Attachment, settings: AttachmentSettings) -> Reading:
    media_type, stop = _media_type(file), threading.Event()
    try:
        if media_type.startswith("image/"):
            run = asyncio.get_running_loop().run_in_executor
            return Reading(image=await run(_image_thread, images.as_data_url, data, stop))
        if media_type.startswith(("audio/", "video/")):
            from denizen.core.agent.readers import speech

            words = await speech.transcribe(data, settings.transcriber, file.name)
        else:
            read = asyncio.to_thread(documents.read, data, media_type, _charset(file), stop=stop)
            words = (await read).text
    finally:
        stop.set()  # the time limit ends the parser's process too
    if not words.strip():
        raise Unreadable("it has no text in it")
    most = settings.characters
    cut = f"\n[Only its first {most:,} characters were read.]" if len(words) > most else ""
    return Reading(text=words[:most].strip() + cut)


def _charset(file: Attachment) -> str | None:
    """Return the declared charset, unless it is UTF-8, which platforms claim for any text."""
    header = email.message.Message()
    header["Content-Type"] = file.media_type
    return None if (charset := header.get_content_charset()) == "utf-8" else charset


def _media_type(file: Attachment) -> str:
    told = file.media_type.partition(";")[0].strip().lower()
    if told in ("", "application/octet-stream"):
        told = documents.media_type_of(file.name)
    # A drawing in XML, and TypeScript that is taken for an MPEG stream.
    return "text/plain" if told in ("image/svg+xml", "video/mp2t") else told


def _keep(session: Session, job_id: int, files: Sequence[Attachment]) -> None:
    job = session.get_one(Job, job_id)
    if job.state != "done":  # or an erased message would come back
        job.payload = {**job.payload, "attachments": [f.model_dump(mode="json") for f in files]}
