"""`denizen memory`: the commands and their options."""

from pathlib import Path
from typing import Annotated, Any

import typer

from denizen.adapters.terminal.options import CONFIG, AsJson, BotName, ConfigPath, Yes, new_app

app = new_app("Show and edit a bot's blocks and passages.", no_args_is_help=True)

Label = Annotated[str, typer.Argument(metavar="LABEL", help="The block.")]
Text = Annotated[str, typer.Argument(metavar="TEXT", help="The text, or - to read stdin.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="A line, such as L12, or a passage's id.")]
Person = Annotated[
    str | None, typer.Option(metavar="PLATFORM:USER", help="Whose block, for one kept per person.")
]
Audience = Annotated[
    str | None,
    typer.Option(
        help="Who may read it, as `show` writes it. By default public, or --person's DMs."
    ),
]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="May be repeated.")]


def _run(config: Path, bot: str, action: str, *arguments: Any) -> None:
    from denizen.adapters.terminal import memory, opening

    opening.with_bot(config, bot, lambda _, opened: getattr(memory, action)(opened, *arguments))


@app.command()
def show(
    bot: BotName,
    label: Annotated[str | None, typer.Argument(help="One block; by default all.")] = None,
    person: Person = None,
    as_json: AsJson = False,
    config: ConfigPath = CONFIG,
) -> None:
    """List the lines of blocks, each with its number and audience."""
    _run(config, bot, "show", label, person, as_json)


@app.command()
def people(bot: BotName, as_json: AsJson = False, config: ConfigPath = CONFIG) -> None:
    """List the accounts that the bot has met."""
    _run(config, bot, "list_people", as_json)


@app.command("set")
def set_(
    bot: BotName,
    label: Label,
    text: Text,
    person: Person = None,
    audience: Audience = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Rewrite a block, as that audience sees it."""
    _run(config, bot, "write", label, text, person, audience, False)


@app.command()
def append(
    bot: BotName,
    label: Label,
    text: Text,
    person: Person = None,
    audience: Audience = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Add lines to a block."""
    _run(config, bot, "write", label, text, person, audience, True)


@app.command()
def passages(
    bot: BotName,
    tags: Tags = None,
    person: Person = None,
    limit: Annotated[int, typer.Option(min=1, max=5000)] = 50,
    as_json: AsJson = False,
    config: ConfigPath = CONFIG,
) -> None:
    """List the newest passages of the archive."""
    _run(config, bot, "list_passages", tags or [], person, limit, as_json)


@app.command()
def add(
    bot: BotName,
    text: Text,
    tags: Tags = None,
    meta: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="May be repeated.")
    ] = None,
    person: Person = None,
    audience: Audience = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Add a passage to the archive."""
    _run(config, bot, "add_passage", text, tags or [], meta or [], person, audience)


@app.command()
def edit(bot: BotName, id: Id, text: Text, config: ConfigPath = CONFIG) -> None:
    """Change the text of a line or passage. It keeps its audience."""
    _run(config, bot, "edit", id, text)


@app.command()
def erase(bot: BotName, id: Id, config: ConfigPath = CONFIG) -> None:
    """Erase a line, passage or message for good, with what came from it."""
    _run(config, bot, "erase", id)


@app.command()
def share(bot: BotName, id: Id, audience: str, config: ConfigPath = CONFIG) -> None:
    """Give a line or passage another audience, such as public."""
    _run(config, bot, "share", id, audience)


@app.command()
def source(bot: BotName, id: Id, config: ConfigPath = CONFIG) -> None:
    """Show the messages that a line or passage came from."""
    _run(config, bot, "source", id)


@app.command()
def history(bot: BotName, label: Label, person: Person = None, config: ConfigPath = CONFIG) -> None:
    """Show each change to a block, as a difference."""
    _run(config, bot, "history", label, person)


@app.command()
def rollback(
    bot: BotName,
    label: Label,
    change: Annotated[int, typer.Argument(min=0, help="A number from `history`; 0 for the start.")],
    person: Person = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Make a block read as it did just after a change."""
    _run(config, bot, "rollback", label, change, person)


@app.command()
def undo(
    bot: BotName,
    account: Annotated[str, typer.Argument(metavar="PLATFORM:USER")],
    since: Annotated[str | None, typer.Option(help="Only from this ISO date or time on.")] = None,
    yes: Yes = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Take back what one account taught the bot, and restore what that replaced."""
    _run(config, bot, "undo", account, since, yes)
