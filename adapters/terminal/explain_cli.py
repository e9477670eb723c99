"""Why a bot said what it did, and what it cost: the commands and their options."""

from pathlib import Path
from typing import Annotated, Any

import typer

from denizen.adapters.terminal.options import CONFIG, AsJson, BotName, ConfigPath, new_app

app = new_app("")

_A_TURN = "A message's id, a post's id or link, or turn:NUMBER."
_OR_LATEST = f"{_A_TURN} By default, the latest reply."
TurnId = Annotated[str, typer.Argument(metavar="ID", help=_A_TURN)]


def _run(config: Path, action: str, *arguments: Any) -> None:
    from denizen.adapters.terminal import explaining, opening

    opening.with_runtime(config, lambda runtime: getattr(explaining, action)(runtime, *arguments))


@app.command()
def why(
    bot: BotName,
    post: Annotated[str | None, typer.Argument(metavar="[POST]", help=_OR_LATEST)] = None,
    as_json: AsJson = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Show what led to a post or a silence, and whose words were in its prompt."""
    _run(config, "why", bot, post, as_json)


@app.command()
def trace(
    bot: BotName,
    turn: Annotated[str | None, typer.Argument(metavar="[ID]", help=_OR_LATEST)] = None,
    raw: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the exact body of request N.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Print the model requests of the turn that answered a message."""
    _run(config, "trace", bot, turn, raw, as_json)


@app.command()
def diff(
    bot: BotName,
    first: TurnId,
    second: Annotated[str, typer.Argument(metavar="OTHER", help="The turn to compare it with.")],
    as_json: AsJson = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Compare two turns, part by part."""
    _run(config, "diff", bot, first, second, as_json)


@app.command()
def replay(
    bot: BotName,
    turn: Annotated[str | None, typer.Argument(metavar="[ID]", help=_A_TURN)] = None,
    last: Annotated[
        int | None, typer.Option(min=1, max=100_000, metavar="N", help="The last N replies.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Another model.")] = None,
    bot_file: Annotated[Path | None, typer.Option(help="An edited copy of the bot's file.")] = None,
    today: Annotated[
        bool, typer.Option("--today", help="Use today's memory and files, not those of then.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Run past turns again, beside the originals. It changes and posts nothing."""
    _run(config, "replay", bot, turn, last, model, bot_file, today, as_json)


@app.command()
def usage(
    bot: Annotated[str | None, typer.Argument(help="One bot; by default all.")] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="bot, person, model or day. May be repeated.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DAY", help="By default 30 days before --until.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="DAY", help="By default today.")] = None,
    as_json: AsJson = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Show what the models cost, by bot, person, model and day."""
    _run(config, "usage", bot, by or [], since, until, as_json)
