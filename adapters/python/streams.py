"""Read the reply out of a completion, whole or streamed, and pass all else through."""

from collections.abc import Awaitable, Callable
from typing import Any, Self


class Overlay:
    """A proxy for another object, with some of its attributes replaced."""

    def __init__(self, under: Any, **replaced: Any) -> None:
        self._under = under
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._under, name)

    def __enter__(self) -> Self:
        self._under.__enter__()
        return self

    def __exit__(self, *details: object) -> Any:
        return self._under.__exit__(*details)

    async def __aenter__(self) -> Self:
        await self._under.__aenter__()
        return self

    async def __aexit__(self, *details: object) -> Any:
        return await self._under.__aexit__(*details)


def reply_in(completion: Any) -> str:
    """Return a completion's text, or nothing if it calls tools and so ends no exchange."""
    message = completion.choices[0].message if completion.choices else None
    if message is None or getattr(message, "tool_calls", None):
        return ""
    return message.content or ""


class _Pieces:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._spent = False

    def add(self, chunk: Any) -> bool:
        """Add a chunk, and tell whether the reply is now whole. A caller may stop reading there."""
        for choice in chunk.choices or ():
            if not choice.index:
                self._texts.append(getattr(choice.delta, "content", None) or "")
                self._spent |= bool(getattr(choice.delta, "tool_calls", None))
                return bool(choice.finish_reason)
        return False

    def take(self) -> str:
        """Return the reply once. It is empty at later calls, and if the model called tools."""
        spent, self._spent = self._spent, True
        return "" if spent else "".join(self._texts)


class Stream(Overlay):
    def __init__(self, under: Any, keep: Callable[[str], None]) -> None:
        super().__init__(under)
        self._chunks, self._keep, self._pieces = iter(under), keep, _Pieces()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        chunk = next(self._chunks, None)
        if chunk is None or self._pieces.add(chunk):
            self._keep(self._pieces.take())
        if chunk is None:
            raise StopIteration
        return chunk


class AsyncStream(Overlay):
    def __init__(self, under: Any, keep: Callable[[str], Awaitable[None]]) -> None:
        super().__init__(under)
        self._chunks, self._keep, self._pieces = aiter(under), keep, _Pieces()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        chunk = await anext(self._chunks, None)
        if chunk is None or self._pieces.add(chunk):
            await self._keep(self._pieces.take())
        if chunk is None:
            raise StopAsyncIteration
        return chunk
