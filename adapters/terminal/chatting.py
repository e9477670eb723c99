"""`denizen chat`."""

import getpass
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress

from rich.live import Live
from rich.text import Text

from denizen.adapters.terminal.message_lines import PLATFORM
from denizen.adapters.terminal.printing import inert, note, stdout
from denizen.adapters.terminal.surface import attended, finish_background, next_blocking
from denizen.core.bot import Bot
from denizen.core.errors import AlreadyReported
from denizen.core.message import Message
from denizen.core.platform import Post
from denizen.core.runtime import Runtime
from denizen.core.store import state
from denizen.core.work import queue


class Screen:
    """Shows the reply as it is written. That is erased again: only a posted reply stays."""

    def __init__(self, bot: str) -> None:
        self.bot = bot
        self.live = Live(console=stdout, transient=True, redirect_stdout=False)
        self.replied = False
        self.put_off: list[Text] = []
        """What happened in the background while the person was typing."""

    def writing(self, text: str) -> None:
        self.live.update(self._said(text or "…"))

    def used_tool(self, name: str, arguments: dict[str, object], failed: bool) -> None:
        shown = ", ".join(f"{key}: {str(value)[:200]}" for key, value in arguments.items())
        self.put_off.append(Text(inert(f"  · {name}{' failed' * failed} ({shown})"), "dim"))
        if self.live.is_started:
            self.flush()

    def post(self, post: Post) -> None:
        self.replied = True
        self.live.update("")
        self.flush()
        stdout.print(self._said(post.text), soft_wrap=True)

    def flush(self) -> None:
        while self.put_off:
            stdout.print(self.put_off.pop(0), soft_wrap=True)

    def _said(self, text: str) -> Text:
        return Text.assemble((f"{self.bot}: ", "bold green"), inert(text))


async def chat(runtime: Runtime, bot: Bot, person: str | None) -> None:
    person, screen = person or _login(), Screen(bot.name)
    note(f"Using {bot.model.description}.")
    await bot.model.load()
    note(f"You are talking to {bot.name} as {person}. !help lists commands; Ctrl-D leaves.")
    async with attended(runtime, bot, "chat", screen.post, screen) as surface:
        await _await_replies(runtime, screen)
        typed = _typed_lines()
        while (text := await next_blocking(typed)) is not None:
            message = Message(
                id=uuid.uuid4().hex[:16], platform=PLATFORM, user=person, name=person, text=text
            )
            screen.replied = False
            await runtime.receive(bot, surface, message)
            if await _await_replies(runtime, screen) and not screen.replied:
                paused = await runtime.db.read(state.load, bot.name, queue.PAUSED)
                note(
                    f"({bot.name} is paused; say !resume)"
                    if paused
                    else f"({bot.name} says nothing)"
                )
        unanswered = any(head.kind == "reply" for head in await runtime.worker.heads())
        if unanswered:
            raise AlreadyReported
        if await runtime.worker.heads():
            note("Tidying memory. Ctrl-C leaves that for next time.")
        await finish_background(runtime)
        screen.flush()


async def _await_replies(runtime: Runtime, screen: Screen) -> bool:
    """False if one is stuck. It stays in the inbox, and is answered when the model is back."""
    screen.flush()
    screen.writing("")
    with screen.live:
        await runtime.worker.settle(background=False)
        screen.live.update("")
    reasons = set(runtime.worker.stuck.values())
    for reason in reasons:
        note(f"error: {reason}. Your message is kept.")
    return not reasons


def _typed_lines() -> Iterator[str]:
    interactive = sys.stdin.isatty()
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    while True:
        if interactive:
            stdout.print(Text("you: ", "bold cyan"), end="")
        line = sys.stdin.readline()
        if not line or line.strip() in ("/quit", "/exit"):
            print(end="\n" * interactive)
            return
        if line.strip():
            yield line.strip().removeprefix("\ufeff")


def _login() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return "you"
