"""The operator's brakes, the queue and backups: the commands and their options."""

from pathlib import Path
from typing import Annotated, Any

import typer

from denizen.adapters.terminal.options import CONFIG, AsJson, BotName, ConfigPath, Yes, new_app

app = new_app("")

Numbers = Annotated[list[int], typer.Argument(metavar="NUMBER...", help="From `denizen queue`.")]
Conversation = Annotated[
    str | None,
    typer.Option(metavar="ID", help="Only the conversation of this message: its link or id."),
]


def _run(config: Path, action: str, *arguments: Any) -> None:
    from denizen.adapters.terminal import opening, operations

    opening.with_runtime(config, lambda runtime: getattr(operations, action)(runtime, *arguments))


@app.command()
def queue(
    bot: Annotated[str | None, typer.Argument(help="One bot; by default all.")] = None,
    retry: Annotated[
        list[str] | None, typer.Option(metavar="NUMBER", help="Run parked work again; or `all`.")
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(metavar="NUMBER", help="Give work up; or `all` parked.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Show work that is waiting, held or parked, and retry it."""
    _run(config, "show_queue", bot, retry or [], drop or [], as_json)


@app.command()
def pause(bot: BotName, conversation: Conversation = None, config: ConfigPath = CONFIG) -> None:
    """Hold a bot's replies. Messages are still taken in."""
    _run(config, "set_paused", bot, conversation, True)


@app.command()
def resume(bot: BotName, conversation: Conversation = None, config: ConfigPath = CONFIG) -> None:
    """Answer again, starting with what came in meanwhile."""
    _run(config, "set_paused", bot, conversation, False)


@app.command()
def retract(
    bot: BotName,
    post: Annotated[str, typer.Argument(help="Its link or id, or the id of what it answered.")],
    config: ConfigPath = CONFIG,
) -> None:
    """Delete a post, and drop what was learned in its turn."""
    _run(config, "retract", bot, post)


@app.command()
def approve(numbers: Numbers, config: ConfigPath = CONFIG) -> None:
    """Post held replies."""
    _run(config, "decide", numbers, True)


@app.command()
def reject(numbers: Numbers, config: ConfigPath = CONFIG) -> None:
    """Discard held replies, and what was learned in their turns."""
    _run(config, "decide", numbers, False)


@app.command()
def backup(
    file: Annotated[Path | None, typer.Argument(help="By default a dated name.")] = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Copy all that the bots remember to one file, while they run."""
    from denizen.adapters.terminal import moving

    moving.back_up(config, file)


@app.command()
def restore(file: Path, yes: Yes = False, config: ConfigPath = CONFIG) -> None:
    """Bring a backup back, without posting anything again."""
    from denizen.adapters.terminal import moving

    moving.restore(config, file, yes)


@app.command()
def migrate(config: ConfigPath = CONFIG) -> None:
    """Move all that the bots remember from data_dir to database_url and chroma_url."""
    from denizen.adapters.terminal import moving

    moving.migrate(config)
