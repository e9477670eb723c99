"""Read what came with a message. What is read stays with its job, so a retry reads nothing."""

import asyncio
import logging
import mimetypes
from collections.abc import Sequence

from sqlmodel import Session

from denizen.config.rooms import AttachmentSettings
from denizen.core.agent.markup import inert
from denizen.core.agent.readers import images, text
from denizen.core.agent.readers.text import Unreadable
from denizen.core.base.errors import TryLater
from denizen.core.base.message import Attachment, Reading
from denizen.core.bot import Bot
from denizen.core.models import tokens
from denizen.core.store.tables import Job
from denizen.core.work import retries, sending
from denizen.core.work.waiting import Waiting

log = logging.getLogger(__name__)

_IMAGES_SHARE = 0.4
_TRIES = 3
_DOWNLOAD_SECONDS = 120
_MOST_NAMED = 5


async def read_all(bot: Bot, job: Job, batch: Sequence[Waiting]) -> list[Waiting]:
    """The same messages, with a `reading` on each attachment. `job` is the turn's."""
    done = []
    for waiting in batch:
        files = list(waiting.message.attachments)
        for at, file in enumerate(files):
            if file.reading is None:
                files[at] = file.model_copy(update={"reading": await _reading(bot, job, file, at)})
                await bot.db.write(_keep, waiting.job.id, files)
        message = waiting.message.model_copy(update={"attachments": tuple(files)})
        done.append(Waiting(waiting.job, message))
    return done


def images_to_show(bot: Bot, batch: Sequence[Waiting]) -> list[str]:
    most = int(bot.model.window * _IMAGES_SHARE) // tokens.IMAGE
    return [r.image for file in _files(batch) if (r := file.reading) and r.image][:most]


def count_images(batch: Sequence[Waiting]) -> int:
    pictures = [file for file in _files(batch) if _media_type(file).startswith("image/")]
    return sum(file.reading is not None and not file.reading.problem for file in pictures)


def apologies(batch: Sequence[Waiting]) -> str:
    """Added to the reply, since a model cannot be trusted to say what it did not read."""
    lines = [
        f"I could not read {inert(file.name or 'a file', 60)}: {file.reading.problem}."
        for file in _files([waiting for waiting in batch if waiting.message.addressed])
        if file.reading and file.reading.problem
    ]
    more = [f"Nor {len(lines) - _MOST_NAMED} more."] if len(lines) > _MOST_NAMED else []
    return "\n".join([*lines[:_MOST_NAMED], *more])


def _files(batch: Sequence[Waiting]) -> list[Attachment]:
    return [file for waiting in batch for file in waiting.message.attachments]


async def _reading(bot: Bot, job: Job, file: Attachment, at: int) -> Reading:
    settings, kind = bot.settings.attachments, _media_type(file).partition("/")[0]
    sees = bot.model.sees if settings.vision is None else settings.vision
    if (kind == "image" and not sees) or (kind in ("audio", "video") and file.description):
        return Reading()  # its description stands for it
    if at >= settings.files:
        return Reading(problem=f"I read up to {settings.files} files of a message")
    if job.via not in bot.surfaces or bot.surfaces[job.via].adapter is None:
        raise TryLater(f"{job.via} is not connected", after=1)
    most = int(settings.megabytes * 1_000_000)
    try:
        if (file.size or 0) <= most:
            async with asyncio.timeout(_DOWNLOAD_SECONDS):
                with sending.connected(bot, job) as adapter:
                    data = await adapter.download(file, most)
            if len(data) <= most:
                return await _understand(data, file, settings)
        return Reading(problem=f"it is too large, at over {settings.megabytes:g} MB")
    except Unreadable as error:
        return Reading(problem=str(error))
    except Exception as error:  # the edge of a stranger's file: the text must still be answered
        if isinstance(error, TryLater) and job.attempts + 1 < _TRIES:
            raise
        reason = "it timed out" if isinstance(error, TimeoutError) else retries.reason_for(error)
        log.warning("%s: an attachment went unread: %s", bot.name, reason)
        return Reading(problem="it could not be fetched or opened just now")


async def _understand(data: bytes, file: Attachment, settings: AttachmentSettings) -> Reading:
    media_type = _media_type(file)
    if media_type.startswith("image/"):
        return Reading(image=await asyncio.to_thread(images.as_data_url, data))
    if media_type.startswith(("audio/", "video/")):
        from denizen.core.agent.readers import speech

        words = await speech.transcribe(data, settings.transcriber, file.name)
    else:
        words = await asyncio.to_thread(_text, data, media_type)
    if not words.strip():
        raise Unreadable("it has no text in it")
    most = settings.characters
    cut = f"\n[Only its first {most:,} characters were read.]" if len(words) > most else ""
    return Reading(text=words[:most].strip() + cut)


def _text(data: bytes, media_type: str) -> str:
    if media_type == "application/pdf" or data.startswith(b"%PDF-"):
        return "\n\n".join(text.pdf_pages(data))
    decoded = text.decode(data)
    return text.html_text(decoded) if media_type == "text/html" else decoded


def _media_type(file: Attachment) -> str:
    told = file.media_type.partition(";")[0].strip().lower()
    if told in ("", "application/octet-stream"):
        told = mimetypes.guess_type(f"a.{file.name.rpartition('.')[2]}")[0] or ""
    # A drawing in XML, and TypeScript that is taken for an MPEG stream.
    return "text/plain" if told in ("image/svg+xml", "video/mp2t") else told


def _keep(session: Session, job_id: int, files: Sequence[Attachment]) -> None:
    job = session.get_one(Job, job_id)
    if job.state != "done":  # or an erased message would come back
        job.payload = {**job.payload, "attachments": [f.model_dump(mode="json") for f in files]}
