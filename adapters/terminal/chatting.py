"""`denizen chat`."""

import asyncio
import getpass
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from rich.live import Live
from rich.text import Text

from denizen.adapters.terminal.printing import inert, note, stdout
from denizen.adapters.terminal.surface import (
    attended,
    finish_background,
    next_blocking,
    stuck_jobs,
    unanswered,
)
from denizen.core.abilities.tools.settings import check_tools
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import AlreadyReported
from denizen.core.base.message import Message
from denizen.core.bot import Bot, Surface
from denizen.core.platform.interface import Post
from denizen.core.store import queue
from denizen.core.work import inbox
from denizen.core.work.message_lines import PLATFORM

_PROMPT = "you: "


class Screen:
    """Shows a reply as it is written, and then erases it, so that only a posted reply stays."""

    def __init__(self, bot: str) -> None:
        self.bot = bot
        self.replied = False
        self._live: Live | None = None
        self._put_off: list[Text] = []
        """What happened in the background while the person was typing."""

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self.flush()
        with Live(self._said("…"), console=stdout(), transient=True, redirect_stdout=False) as live:
            self._live = live
            try:
                yield
            finally:
                self._live = None
                live.update("")

    def writing(self, text: str) -> None:
        if self._live:
            self._live.update(self._said(text or "…"))

    def used_tool(self, name: str, arguments: dict[str, object], failed: bool) -> None:
        shown = ", ".join(f"{key}: {str(value)[:200]}" for key, value in arguments.items())
        line = " ".join(f"{name}{' failed' * failed} ({shown})".split())
        self._put_off.append(Text(inert(f"  · {line}"), "dim"))
        if self._live:
            self.flush()

    def post(self, post: Post) -> None:
        self.replied = True
        if self._live:
            self._live.update("", refresh=True)
        self.flush()
        stdout().print(self._said(post.text), soft_wrap=True)

    def flush(self) -> None:
        while self._put_off:
            stdout().print(self._put_off.pop(0), soft_wrap=True)

    def _said(self, text: str) -> Text:
        return Text.assemble((f"{self.bot}: ", "bold green"), inert(text))


async def chat(runtime: Runtime, bot: Bot, person: str | None) -> None:
    await asyncio.to_thread(check_tools, bot.file, bot.config)
    person, screen = (person or "").strip() or _login(), Screen(bot.name)
    note(f"Using {bot.model.description}.")
    # Now, so that no download interrupts a reply; and together, as each is slow on a new machine.
    await asyncio.gather(bot.model.load(), bot.index.embedder.load())
    note(f"You are talking to {bot.name} as {person}. !help lists commands; Ctrl-D leaves.")
    async with attended(runtime, bot, "chat", screen.post, screen) as surface:
        await _await_replies(runtime, bot, screen)  # what the last chat left
        with _keyboard() as typed:
            while (text := await next_blocking(typed)) is not None:
                key, screen.replied = uuid.uuid4().hex[:16], False
                message = Message(id=key, platform=PLATFORM, user=person, name=person, text=text)
                await inbox.receive(bot, surface.via, message)
                if await _await_replies(runtime, bot, screen) and not screen.replied:
                    note(f"({await _why_silent(bot, surface)})")
        heads = await runtime.worker.heads()
        if any(head.kind == "reply" for head in heads):
            raise AlreadyReported
        if heads:
            note("Tidying memory. Ctrl-C leaves that for next time.")
        await finish_background(runtime)
        screen.flush()


async def _await_replies(runtime: Runtime, bot: Bot, screen: Screen) -> bool:
    """Wait for the replies, report any that is stuck, and tell whether none was.

    A stuck message stays in the inbox, and is answered when the model is back.
    """
    known = {job.id for job, _ in await stuck_jobs(runtime, bot) if job.state == "parked"}
    with screen.waiting():
        await runtime.worker.settle(background=False)
    reasons = {
        reason
        for job, reason in await stuck_jobs(runtime, bot)
        if job.id not in known and job.kind not in queue.BACKGROUND
    }
    for reason in reasons:
        note(f"error: {reason}. Your message is kept.")
    return not reasons


async def _why_silent(bot: Bot, surface: Surface) -> str:
    if any(job.state == "waiting" for job in await unanswered(bot, surface)):
        return f"{bot.name} is paused, and will answer after `denizen resume`"
    return f"{bot.name} says nothing"


@contextmanager
def _keyboard() -> Iterator[Iterator[str]]:
    """Yield an iterator of typed lines, with editing and history where Python has readline."""
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    with ExitStack() as stack:
        if interactive:
            with suppress(ImportError):  # Windows
                import readline  # noqa: F401
                import termios

                # Ctrl-C ends the command while readline, in its thread, has echo turned off.
                modes = termios.tcgetattr(sys.stdin)
                stack.callback(termios.tcsetattr, sys.stdin, termios.TCSANOW, modes)
            stack.callback(print)
        yield _typed_lines(_PROMPT * interactive)


def _typed_lines(prompt: str) -> Iterator[str]:
    sys.stdin.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    with suppress(EOFError):
        while (line := input(prompt).removeprefix("\ufeff").strip()) not in ("/quit", "/exit"):
            if line:
                yield line


def _login() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return "you"
