"""What every command shares. Heavy imports wait until a command runs, so `--help` is quick."""

from pathlib import Path
from typing import Annotated, Any

import typer

ConfigPath = Annotated[Path, typer.Option("--config", "-c", help="The operator's config file.")]
BotName = Annotated[str, typer.Argument(metavar="BOT", help="A bot file's name, less its suffix.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
Learn = Annotated[bool, typer.Option("--learn", help="Also take notes, after a cost estimate.")]
CONFIG = Path("denizen.yaml")


def new_app(about: str, **options: Any) -> typer.Typer:
    return typer.Typer(
        help=about,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        **options,
    )
