"""`denizen import`."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

from denizen.adapters.terminal import learning, opening
from denizen.adapters.terminal.message_lines import MessageLines
from denizen.adapters.terminal.printing import note, say
from denizen.config.loader import read_env
from denizen.core.admin.transfer import (
    agent_file,
    bot_files,
    letta_import,
    letta_server,
    past_messages,
    whole_bot,
)
from denizen.core.admin.transfer.caller import CALLER
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.bot import Bot
from denizen.core.store.database import batches

_BATCH = 2000  # short transactions, so that a running bot gets its turn to write
_SLACK_EXPORT = ("channels.json", "users.json")
_NOTE_EVERY = 10 * _BATCH


@dataclass(frozen=True)
class Move:
    """The options of a move from Letta."""

    person: str | None = None
    url: str | None = None
    agent: str | None = None


def import_any(
    config: Path, name: str, file: Path, move: Move, *, learn: bool = False, yes: bool = False
) -> None:
    _refuse_slack_export(name, file)
    is_export = whole_bot.is_export(file)
    is_agent = not is_export and agent_file.is_agent_file(file)
    if learn and (is_export or is_agent):
        raise OperatorError(
            "--learn is for message lines, and this file brings its own memory; drop it"
        )
    if is_agent:
        opening.with_runtime(config, lambda runtime: _from_letta(runtime, name, file, move))
    elif move != Move():
        raise OperatorError("--person, --letta-url and --letta-agent are for .af files; drop them")
    elif is_export:
        opening.with_runtime(config, lambda runtime: _from_export(runtime, name, file))
    else:
        opening.with_bot(
            config, name, lambda runtime, bot: import_file(runtime, bot, file, learn, yes)
        )


def _refuse_slack_export(name: str, file: Path) -> None:
    """Stop at a Slack export: the archive, its unpacked folder, or a JSON file inside that."""
    folders = file.absolute().parents[:2] if file.suffix == ".json" else [file]
    unpacked = any(all((one / part).is_file() for part in _SLACK_EXPORT) for one in folders)
    if unpacked or (file.is_file() and zipfile.is_zipfile(file)):
        what = "part of a Slack export" if unpacked else "a zip archive"
        raise OperatorError(
            f"{file}: this is {what}, and `import` reads message lines. To load Slack's past, "
            f"list its channels under `listen` and run `denizen backfill {name}`"
        )


async def _from_letta(runtime: Runtime, name: str, file: Path, move: Move) -> None:
    if move.agent and not move.url:
        raise OperatorError("--letta-agent needs the server's address; add --letta-url")
    await runtime.db.read(bot_files.require_free, runtime.config, name)
    found, passages = agent_file.read(file), None
    if move.url:
        key = read_env(runtime.config.folder).get("LETTA_API_KEY")
        passages = await letta_server.passages(move.url, key, move.agent, found.main.name)
    runtime.db.require_space()
    report = await runtime.db.write(
        letta_import.make_bot, runtime.config, name, found, move.person or CALLER, passages
    )
    await _finish(runtime, name, report)


async def _from_export(runtime: Runtime, name: str, file: Path) -> None:
    runtime.db.require_space()
    await _finish(runtime, name, await runtime.db.write(whole_bot.load, runtime.config, name, file))


async def _finish(runtime: Runtime, name: str, report: list[str]) -> None:
    for line in report:
        say(line)
    try:
        await runtime.index.catch_up(name)
    except TryLater:
        note("The bot is made. Its memory is embedded once the embedder works and the bot runs.")


async def import_file(runtime: Runtime, bot: Bot, file: Path, learn: bool, yes: bool) -> None:
    if learn:
        learning.require_learning(bot)
    lines = MessageLines(file, ids_from_content=True)
    await store_lines(bot, lines)
    await embed_stored(bot)
    lines.raise_if_any_bad()
    if learn:
        await learning.learn_past(runtime, bot, yes)


async def embed_stored(bot: Bot) -> None:
    try:
        await bot.index.catch_up(bot.name)
    except TryLater:
        raise OperatorError(
            "the messages are stored, but not embedded; fix the embedder, and run this again"
        ) from None


async def store_lines(bot: Bot, lines: MessageLines) -> None:
    read = new = 0
    for batch in batches(lines, _BATCH):
        bot.db.require_space()
        read += len(batch)
        new += await bot.db.write(past_messages.store, bot, batch)
        if read % _NOTE_EVERY == 0:
            note(f"Read {read:,} messages.")
    note(f"Stored {new:,} of {read:,} messages" + ("; the rest were known." if new < read else "."))
