"""A bot's memory around the chat completions of an OpenAI-style client."""

import asyncio
import inspect
import logging
import os
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack, cast

from denizen.adapters.python import local
from denizen.adapters.python.local import Setting, message_from
from denizen.adapters.python.streams import AsyncStream, Overlay, Stream, reply_in
from denizen.core.admin import NotFound, people
from denizen.core.agent import exchanges
from denizen.core.agent.state import TurnState
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.memory import scrubbing

log = logging.getLogger(__name__)

T = TypeVar("T")


class Memory:
    """A bot's memory, for your own model calls.

    It runs the bot in a thread of its own, so sync and async programs use it alike.
    """

    def __init__(self, bot: str, config: str | os.PathLike[str] = "denizen.yaml") -> None:
        opened: Future[None] = Future()
        self._closed = False
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._work(bot, Path(config), opened)), daemon=True
        )
        self._thread.start()
        opened.result()

    def wrap(self, client: T, *, user: str, **setting: Unpack[Setting]) -> T:
        """Return the client, with a `chat.completions.create` that remembers this person."""
        message_from(user, "", setting)  # a mistake is reported here, and not at the first call
        chat = cast(Any, client).chat
        create = chat.completions.create
        is_async = inspect.iscoroutinefunction(inspect.unwrap(create))
        wrapped = (self._around_async if is_async else self._around)(create, user, setting)
        completions = Overlay(chat.completions, create=wrapped)
        return cast(T, Overlay(client, chat=Overlay(chat, completions=completions)))

    def forget(self, user: str, *, platform: str = "python") -> bool:
        """Erase a person, as `denizen forget` does. False if the bot has never met them."""
        account = message_from(user, "", {"platform": platform}).account
        return self._start(_forget(self._bot, account)).result()

    def rest(self) -> None:
        """Learn now from all that was said, without waiting for conversations to go quiet."""
        self._start(self._runtime.worker.settle(background=True)).result()

    def close(self) -> None:
        """Finish learning, and stop. Without this, the next start learns what is left."""
        if not self._closed:
            try:
                self.rest()
            finally:
                self._closed = True
                self._loop.call_soon_threadsafe(self._stop.set)
                self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _work(self, name: str, config: Path, opened: Future[None]) -> None:
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        try:
            async with local.working(name, config) as (self._runtime, self._bot, self._surface):
                opened.set_result(None)
                await self._stop.wait()
        except Exception as error:  # raised again in the caller
            if opened.done():
                raise
            opened.set_exception(error)

    def _start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        if self._closed:
            work.close()
            raise OperatorError("this Memory is closed; make a new one")
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _around(self, create: Any, user: str, setting: Setting) -> Callable[..., Any]:
        def remembering(*, messages: Any, **options: Any) -> Any:
            turn, messages = self._start(self._recall(list(messages), user, setting)).result()
            answer = create(messages=messages, **options)

            def keep(reply: str) -> None:
                self._start(_record(turn, reply)).result()

            if options.get("stream"):
                return Stream(answer, keep)
            keep(reply_in(answer))
            return answer

        return remembering

    def _around_async(self, create: Any, user: str, setting: Setting) -> Callable[..., Any]:
        async def remembering(*, messages: Any, **options: Any) -> Any:
            recalling = self._start(self._recall(list(messages), user, setting))
            turn, messages = await asyncio.wrap_future(recalling)
            answer = await create(messages=messages, **options)

            async def keep(reply: str) -> None:
                await asyncio.wrap_future(self._start(_record(turn, reply)))

            if options.get("stream"):
                return AsyncStream(answer, keep)
            await keep(reply_in(answer))
            return answer

        return remembering

    async def _recall(
        self, messages: list[Any], user: str, setting: Setting
    ) -> tuple[TurnState | None, list[Any]]:
        said = next((_text(m) for m in reversed(messages) if _role(m) == "user"), "")
        message = message_from(user, said, setting)
        turn, known = await exchanges.recall(self._bot, self._surface.via, message)
        if known and messages and _role(messages[0]) in ("system", "developer"):
            # Many chat templates take only one system message.
            first, content = messages[0], messages[0]["content"]
            part = {"type": "text", "text": known}
            content = f"{content}\n\n{known}" if isinstance(content, str) else [*content, part]
            messages = [{**first, "content": content}, *messages[1:]]
        elif known:
            messages = [{"role": "system", "content": known}, *messages]
        return turn if said.strip() else None, messages


async def _forget(bot: Bot, account: str) -> bool:
    try:
        async with scrubbing.scrubbed(bot.index):
            await people.forget(bot, account)
    except NotFound:
        return False
    return True


async def _record(turn: TurnState | None, reply: str) -> None:
    try:
        if turn and reply:
            await exchanges.record(turn, reply)
    except OperatorError as error:  # the caller has paid for its answer, and still gets it
        log.error("an exchange was not remembered: %s", error)


def _role(message: object) -> object:
    """Return a message's role. The client's own objects are always the assistant's."""
    return message.get("role") if isinstance(message, Mapping) else "assistant"


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "text")
