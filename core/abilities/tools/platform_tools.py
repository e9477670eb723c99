"""A platform's own tools. What they do waits in the outbox, so it happens once, on commit."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from pydantic import JsonValue
from sqlmodel import Session

from denizen.core.abilities.tools.api import TurnContext
from denizen.core.abilities.tools.calls import is_replay
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Arguments, Output, Tool, tool
from denizen.core.audience import audience_of
from denizen.core.platform.dry_run import DryRun, for_reading
from denizen.core.platform.interface import PlatformTool, PlatformTurn
from denizen.core.store.tables import Turn
from denizen.core.work import guards, outbox


def platform_tool(turn: TurnState, name: str, *, for_schedule: bool = False) -> Tool | None:
    """Find the tool of this name that the turn may use, trying its own platform first.

    `for_schedule` says that this is a scheduled turn, and the operator gave schedules the tool.
    """
    surfaces = sorted(turn.bot.surfaces.values(), key=lambda s: s is not turn.surface)
    for surface in surfaces:
        home, platform = surface.via.source, surface.platform
        for declared in (platform.platform if isinstance(platform, DryRun) else platform).tools():
            if (
                declared.function.__name__ == name
                and surface.adapter
                and _fits(turn, home, declared, for_schedule)
            ):
                return _bound(turn, home, for_reading(surface.adapter), declared)
    return None


def _fits(turn: TurnState, home: str, declared: PlatformTool, for_schedule: bool) -> bool:
    needs_home = declared.here or (declared.public and not for_schedule)
    if needs_home and turn.message.platform != home:
        return False
    if declared.when and not declared.when(turn.message):
        return False
    return not declared.public or audience_of(turn.message) == "public"


def _bound(turn: TurnState, home: str, adapter: object, declared: PlatformTool) -> Tool:
    bot, job = turn.bot, turn.job
    staged: list[Callable[[Session, Turn], None]] = []

    def act(name: str, arguments: Mapping[str, JsonValue]) -> None:
        def stage(session: Session, _: Turn) -> None:
            outbox.stage_action(session, bot, job, home, name, arguments)

        staged.append(stage)

    def post(route: Mapping[str, JsonValue], text: str) -> None:
        def stage(session: Session, row: Turn) -> None:
            outbox.stage_post(session, bot, job, home, route, text, row.id)

        staged.append(stage)

    def hears(user: str) -> bool:
        return guards.hears(bot, f"{home}:{user}")

    plain = tool(declared.function).bound_to(PlatformTurn(turn.message, adapter, act, post, hears))

    async def run(arguments: Arguments, context: TurnContext) -> str | Output:
        staged.clear()  # of what a call that failed halfway left
        result = await plain.run(arguments, context)
        if staged and is_replay(turn):
            return "Not run: this is a rehearsal, and the tool has outside effects."
        turn.progress.on_commit.extend(staged)
        return result

    return replace(plain, run=run)
