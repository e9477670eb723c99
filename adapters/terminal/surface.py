"""What `chat` and `simulate` share: a surface whose posts are printed."""

import asyncio
import json
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

from denizen.adapters.terminal.events import open_downstream
from denizen.config.places import Destination
from denizen.core.admin import jobs
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import Gone, Refused
from denizen.core.base.files import File
from denizen.core.base.message import Attachment
from denizen.core.base.via import Via
from denizen.core.bot import Bot, Surface, Watcher
from denizen.core.memory import scrubbing
from denizen.core.platform.interface import Action, Place, Post, Receipt
from denizen.core.platform.local import LocalAdapter, LocalPlatform
from denizen.core.store import queue
from denizen.core.store.tables import Job

T = TypeVar("T")


class _Terminal(LocalPlatform):
    def postable(self, files: Sequence[File]) -> Sequence[File]:
        return files


def _saved(post: Post) -> list[str]:
    """Write a post's files to a new temporary folder, and return a line that points to each."""
    folder, lines = Path(tempfile.mkdtemp(prefix="denizen-")), []
    for file in post.files:
        (folder / file.name).write_bytes(file.data)
        lines.append(f"[File: {folder / file.name}] {file.description}".rstrip())
    return lines


class Printer(LocalAdapter):
    """An adapter that shows each post, and reads attachments from local files."""

    def __init__(self, show: Callable[[Post], None]) -> None:
        self._show = show

    async def send(self, post: Post) -> Receipt:
        if post.files:
            post = replace(
                post, text="\n".join([post.text, *await asyncio.to_thread(_saved, post)])
            )
        # A post that answers no line has a route of its platform's making.
        self._show(replace(post, route={"id": None, "room": None, **post.route}))
        return Receipt(post.key)

    async def act(self, action: Action) -> None:
        text = f"[{action.name} {json.dumps(dict(action.arguments), ensure_ascii=False)}]"
        await self.send(Post(action.key, action.created, text, {}))

    async def locate(self, to: Destination) -> Place:
        """Return a destination as a narrow place, since nobody can be asked who reads it."""
        route = {"id": None, "room": to.room or to.person}
        return Place(route, "restricted" if to.room else "private", room=to.id)

    async def download(self, attachment: Attachment, most_bytes: int) -> bytes:
        def read(path: Path) -> bytes:
            if not path.is_file():  # a pipe would never end
                raise Gone("there is no such file")
            with path.open("rb") as file:
                return file.read(most_bytes + 1)

        try:
            return await asyncio.to_thread(read, Path(str(attachment.source.get("path"))))
        except OSError as error:
            raise Refused(error.strerror) from None


@asynccontextmanager
async def attended(
    runtime: Runtime,
    bot: Bot,
    mode: Literal["simulated", "chat"],
    show: Callable[[Post], None],
    watcher: Watcher | None = None,
) -> AsyncIterator[Surface]:
    """Run a bot on a surface of this command's own, taking over what an earlier one left undone."""
    with runtime.slot(mode) as slot:
        surface = Surface(Via(slot), _Terminal(), mode, Printer(show), watcher)
        await runtime.attach(bot, surface, slot)
        for other in await open_downstream(runtime, bot):
            await runtime.attach(other, replace(surface, watcher=None))
        async with runtime.working():
            yield surface


async def unanswered(bot: Bot, surface: Surface) -> list[Job]:
    """Return this surface's unfinished work, with that of the bots which it feeds."""
    ours = [job for job in await bot.db.read(queue.unfinished) if job.bot in bot.peers]
    return [job for job in ours if job.via == surface.via and job.kind not in queue.BACKGROUND]


async def stuck_jobs(runtime: Runtime, bot: Bot) -> list[tuple[Job, str]]:
    """Return the jobs that the worker has stopped waiting for, and why."""
    reasons = dict(runtime.worker.stuck)
    if not reasons:
        return []
    return [(job, reasons[job.id]) for job in await bot.db.read(jobs.unfinished_among, reasons)]


async def finish_background(runtime: Runtime) -> None:
    """Finish all background work, scrubbing and indexing, once the input has ended."""
    await runtime.worker.settle(background=True)
    await scrubbing.scrub(runtime.index, at_once=True)
    await runtime.update_index()


async def next_blocking(items: Iterator[T]) -> T | None:
    """Return the next item, read in a daemon thread because stdin cannot be interrupted."""
    result: Future[T | None] = Future()
    result.set_running_or_notify_cancel()

    def read() -> None:
        try:
            result.set_result(next(items, None))
        except Exception as error:  # raised again in the caller
            result.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(result)
