"""`denizen why`, `trace`, `diff`, `replay` and `usage`. None of them loads a bot into the store."""

import sys
from contextlib import aclosing
from datetime import date
from pathlib import Path

from denizen.adapters.terminal import explain_text as text
from denizen.adapters.terminal.printing import note, print_json, say
from denizen.config.section import nearest
from denizen.core.admin.explain import replay as replaying
from denizen.core.admin.explain import turns
from denizen.core.admin.explain.diff import diff as diff_turns
from denizen.core.admin.explain.usage import report
from denizen.core.admin.explain.why import why as why_posted
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import OperatorError
from denizen.core.store.tables import now

_USUAL_DAYS = 30
_MOST_FAILURES_IN_A_ROW = 3


async def why(runtime: Runtime, bot: str, post: str | None, as_json: bool) -> None:
    found = await runtime.db.read(why_posted, bot, await _or_latest(runtime, bot, post))
    (print_json if as_json else text.why)(found)


async def trace(
    runtime: Runtime, bot: str, turn: str | None, raw: int | None, as_json: bool
) -> None:
    requests = await runtime.db.read(turns.trace, bot, await _or_latest(runtime, bot, turn))
    if raw is None:
        return (print_json if as_json else text.trace)(requests)
    if raw > len(requests):
        raise OperatorError(f"that turn made {len(requests)} request(s); give --raw a lower number")
    body = requests[raw - 1]["body"]
    if body is None and requests[raw - 1]["erased"]:
        raise OperatorError("that request's body held text that was erased; drop --raw")
    if body is None:
        raise OperatorError("that request did not go over HTTP, so it has no body; drop --raw")
    if sys.stdout.isatty():
        return say(body)
    sys.stdout.buffer.write(body.encode())
    sys.stdout.buffer.flush()


async def diff(runtime: Runtime, bot: str, first: str, second: str, as_json: bool) -> None:
    found = await runtime.db.read(diff_turns, _known(runtime, bot), first, second)
    (print_json if as_json else text.diff)(found)


async def replay(
    runtime: Runtime,
    bot: str,
    turn: str | None,
    last: int | None,
    model: str | None,
    path: Path | None,
    today: bool,
    as_json: bool,
) -> None:
    if (turn is None) == (last is None):
        raise OperatorError("give one turn's ID, or --last N")
    file = replaying.bot_file(runtime.config, _known(runtime, bot), path, model)
    if turn is not None:
        chosen = [(await runtime.db.read(turns.find, bot, turn)).id]
    elif not (chosen := await runtime.db.read(turns.latest, bot, last or 0)):
        raise OperatorError(f"{bot} has no traced reply to replay; see trace_days")
    results, failures = [], 0
    played = replaying.replay(runtime.config, runtime.index, file, chosen, today)
    async with aclosing(played):
        async for result in played:
            (print_json if as_json else text.replayed)(result)
            results.append(result)
            failures = failures + 1 if result["replay"]["error"] else 0
            if failures == _MOST_FAILURES_IN_A_ROW:
                break
    (note if as_json else say)(text.replay_summary(results))
    if errors := [result["replay"]["error"] for result in results if result["replay"]["error"]]:
        missed = len(chosen) - len(results) + len(errors)
        raise OperatorError(f"{missed} of {len(chosen)} not replayed: {errors[-1]}")


async def usage(
    runtime: Runtime,
    bot: str | None,
    by: list[str],
    since: str | None,
    until: str | None,
    as_json: bool,
) -> None:
    end = _day("--until", until) or now().date()
    start = _day("--since", since) or date.fromordinal(max(1, end.toordinal() - _USUAL_DAYS + 1))
    groups = [name.strip() for names in by for name in names.split(",")]
    found = await runtime.db.read(report, groups, bot and _known(runtime, bot), start, end)
    (print_json if as_json else text.usage)(found)


async def _or_latest(runtime: Runtime, bot: str, named: str | None) -> str:
    """Return the named turn, or else the bot's latest, since `denizen chat` shows no ids."""
    _known(runtime, bot)
    if named is not None:
        return named
    if not (latest := await runtime.db.read(turns.latest, bot, 1)):
        raise OperatorError(f"{bot} has no traced reply; talk to it first, or see trace_days")
    return f"turn:{latest[0]}"


def _known(runtime: Runtime, bot: str) -> str:
    """Check that a bot has a file, without loading it, so that a broken file is no obstacle."""
    names = runtime.config.bot_names()
    if bot not in names:
        raise OperatorError(
            f"{runtime.config.bots_dir}: no bot is named '{bot}'; {nearest(bot, names)}"
        )
    return bot


def _day(option: str, written: str | None) -> date | None:
    try:
        return None if written is None else date.fromisoformat(written)
    except ValueError:
        raise OperatorError(f"{option}: '{written}' is not a day; write it as 2026-01-31") from None
