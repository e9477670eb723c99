"""The `denizen` command."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from denizen.adapters.terminal import explain_cli, memory_cli, operations_cli, review_cli, streams
from denizen.adapters.terminal.options import (
    CONFIG,
    AsJson,
    BotName,
    ConfigPath,
    Learn,
    Yes,
    new_app,
)
from denizen.core.base.errors import AlreadyReported, OperatorError, ToolError, TryLater

_SECTIONS = {
    "Make a bot": ("init", "start", "chat", "check", "test", "simulate"),
    "Run it": ("run", "worker", "emit"),
    "Its memory": ("memory", "search", "import", "export", "backfill", "forget"),
    "See what it did": ("review", "why", "trace", "diff", "replay", "usage"),
    "Step in": ("queue", "pause", "resume", "approve", "reject", "retract"),
    "Keep its data": ("backup", "restore", "migrate"),
}


class _InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """List the commands by what they are for. One that no section names comes last."""
        left = dict(self.commands)
        for title, names in [*_SECTIONS.items(), ("More", tuple(left))]:
            listed = [(name, left.pop(name)) for name in names if name in left]
            rows = [(name.ljust(8), command.get_short_help_str(200)) for name, command in listed]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


app = new_app(
    "Chat bots that remember the people they meet.", no_args_is_help=True, cls=_InSections
)
app.add_typer(memory_cli.app, name="memory")
app.add_typer(operations_cli.app)
app.add_typer(explain_cli.app)
app.add_typer(review_cli.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"denizen {version('denizen')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


@app.command()
def init(
    config: ConfigPath = CONFIG,
    platform: Annotated[
        list[str] | None, typer.Option(help="Put the bot on this platform. May be repeated.")
    ] = None,
    bot: Annotated[
        str | None, typer.Option(help="The bot to put there. A new name makes a new file.")
    ] = None,
) -> None:
    """Write a starting config, bot and story, or put a bot on a platform."""
    from denizen.adapters.terminal import starting

    starting.init(config, bot, platform or [])


@app.command()
def start(config: ConfigPath = CONFIG) -> None:
    """Run the bots if any names a platform, else open a chat. Writes a config if there is none."""
    from denizen.adapters.terminal import starting

    if name := starting.bot_to_chat_with(config):
        chat(name, config)
    else:
        run(config)


@app.command()
def run(
    config: ConfigPath = CONFIG,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print replies; post nothing.")
    ] = False,
) -> None:
    """Run every bot on its platforms."""
    from denizen.adapters.terminal import opening, running

    opening.with_runtime(config, lambda runtime: running.run(runtime, dry_run), timed=True)


@app.command()
def worker(config: ConfigPath = CONFIG) -> None:
    """Add capacity to bots whose store is Postgres. Like `run`, with no console or API."""
    from denizen.adapters.terminal import opening, running

    opening.with_runtime(config, running.work, timed=True)


@app.command()
def chat(
    bot: BotName,
    config: ConfigPath = CONFIG,
    person: Annotated[
        str | None, typer.Option("--as", help="Your name; by default your login.")
    ] = None,
) -> None:
    """Talk to a bot in the terminal."""
    from denizen.adapters.terminal import chatting, opening

    opening.with_bot(config, bot, lambda runtime, opened: chatting.chat(runtime, opened, person))


@app.command()
def check(
    config: ConfigPath = CONFIG,
    online: Annotated[
        bool, typer.Option("--online", help="Try the model and each login too.")
    ] = False,
) -> None:
    """Validate the config and every bot file."""
    from denizen.adapters.terminal import checking

    checking.check(config, online)


@app.command()
def test(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Stories or folders; by default stories/."),
    ] = None,
    config: ConfigPath = CONFIG,
    no_model: Annotated[
        bool, typer.Option("--no-model", help="Call no model, and check only what needs none.")
    ] = False,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Another model.")] = None,
    runs: Annotated[int, typer.Option(min=1, help="Play each story this many times.")] = 1,
    copy_memory: Annotated[
        bool, typer.Option("--copy-memory", help="Start from a copy of today's memory.")
    ] = False,
    as_json: AsJson = False,
    junit: Annotated[Path | None, typer.Option(help="Also write JUnit XML here.")] = None,
) -> None:
    """Play stories against the bots, and check what they say and remember."""
    from denizen.adapters.terminal import testing

    options = testing.Options(model, no_model, copy_memory)
    raise typer.Exit(testing.run(config, paths or [], options, runs, as_json, junit))


@app.command()
def simulate(
    bot: BotName,
    file: Annotated[Path | None, typer.Argument(help="Message lines; by default stdin.")] = None,
    config: ConfigPath = CONFIG,
    concurrency: Annotated[int, typer.Option(min=1, help="Conversations in hand at once.")] = 1,
) -> None:
    """Play message lines through a bot, and print its replies."""
    from denizen.adapters.terminal import opening, simulating

    opening.with_bot(
        config, bot, lambda runtime, it: simulating.simulate(runtime, it, file, concurrency)
    )


@app.command("import")
def import_(
    bot: BotName,
    file: Annotated[
        Path, typer.Argument(help="Message lines (- for stdin), Letta's .af, or an export.")
    ],
    config: ConfigPath = CONFIG,
    person: Annotated[
        str | None,
        typer.Option(metavar="PLATFORM:ID", help="For a .af: whom the agent was talking to."),
    ] = None,
    letta_url: Annotated[
        str | None,
        typer.Option(help="For a .af: pull passages from this server, with $LETTA_API_KEY."),
    ] = None,
    letta_agent: Annotated[
        str | None, typer.Option(help="The agent's id there. By default it is found by name.")
    ] = None,
    learn: Learn = False,
    yes: Yes = False,
) -> None:
    """Store message lines as history, or make a new bot from a .af file or an export."""
    from denizen.adapters.terminal import importing

    move = importing.Move(person, letta_url, letta_agent)
    importing.import_any(config, bot, file, move, learn=learn, yes=yes)


@app.command()
def export(
    bot: BotName,
    file: Annotated[Path | None, typer.Argument(help="A new file; by default stdout.")] = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Write a whole bot, with its memory and without its secrets, for `import`."""
    from denizen.adapters.terminal import exporting, opening

    opening.with_bot(config, bot, lambda _, opened: exporting.export(opened, file))


@app.command()
def backfill(
    bot: BotName,
    config: ConfigPath = CONFIG,
    since: Annotated[str | None, typer.Option(help="Only from this ISO date or time on.")] = None,
    learn: Learn = False,
    yes: Yes = False,
) -> None:
    """Load the past of the channels that a bot listens to. Run it again to resume."""
    from denizen.adapters.terminal import backfilling, opening

    opening.with_bot(
        config,
        bot,
        lambda runtime, it: backfilling.backfill(runtime, it, since, learn=learn, yes=yes),
    )


@app.command()
def search(
    bot: BotName,
    query: Annotated[str | None, typer.Argument()] = None,
    config: ConfigPath = CONFIG,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most results.")] = 10,
    as_json: AsJson = False,
    queries: Annotated[Path | None, typer.Option(help="A query a line; - is stdin.")] = None,
    tag: Annotated[
        list[str] | None, typer.Option(help="Only passages with every such tag.")
    ] = None,
    person: Annotated[str | None, typer.Option(help="Only from this name or PLATFORM:ID.")] = None,
    since: Annotated[str | None, typer.Option(help="Only from this ISO date or time on.")] = None,
    until: Annotated[str | None, typer.Option(help="Only up to this ISO date or time.")] = None,
    kind: Annotated[Literal["message", "passage"] | None, typer.Option(help="Only these.")] = None,
) -> None:
    """Search history and archive, across every audience."""
    from denizen.adapters.terminal import opening, searching

    texts = searching.read_queries(query, queries)
    template = searching.template(limit, tag or [], person, since, until, kind)
    lines = as_json or queries is not None
    opening.with_bot(config, bot, lambda _, it: searching.search_all(it, template, texts, lines))


@app.command()
def emit(
    event: Annotated[str, typer.Argument(metavar="TYPE", help="As under a bot's `accepts`.")],
    data: Annotated[str, typer.Argument(help="A JSON object, or - for stdin.")] = "{}",
    config: ConfigPath = CONFIG,
    person: Annotated[
        str | None, typer.Option(metavar="PLATFORM:ID", help="It is about them, and private.")
    ] = None,
    community: Annotated[
        str | None, typer.Option(metavar="PLATFORM:ID", help="Only this community may read it.")
    ] = None,
    key: Annotated[str | None, typer.Option(help="An event with the same key counts once.")] = None,
) -> None:
    """Send an event to every bot that accepts it. By default it is public."""
    from denizen.adapters.terminal import events, opening

    readers = {"person": person, "community": community}
    opening.with_runtime(config, lambda runtime: events.emit(runtime, event, data, key, readers))


@app.command()
def forget(
    bot: BotName,
    account: Annotated[str, typer.Argument(metavar="PLATFORM:USER")],
    config: ConfigPath = CONFIG,
    yes: Yes = False,
) -> None:
    """Erase a person, down to the bytes in the data folder."""
    from denizen.adapters.terminal import forgetting, opening

    opening.with_bot(config, bot, lambda _, opened: forgetting.forget(opened, account, yes))


def execute(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        if any(re.search("[\udc80-\udcff]", word) for word in arguments):
            raise OperatorError("an argument is not UTF-8; set the terminal to UTF-8")
        app(arguments, prog_name="denizen")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except (OperatorError, TryLater, ToolError, OSError) as error:
        from denizen.adapters.terminal.printing import complain

        if isinstance(error, OSError) and error.filename:
            complain(f"{error.filename}: {error.strerror}; check the path and its permissions")
        elif not isinstance(error, AlreadyReported):
            complain(error)
        return 2
    return 0


def main() -> None:
    streams.prepare()
    status = execute(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # all is on disk; do not wait for a thread that is loading a model
