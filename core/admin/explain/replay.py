"""Play past turns again, on another model or bot file. Nothing is kept but what it costs."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from sqlmodel import Session

from denizen.config.loader import BotFile, Config
from denizen.core.abilities.files.ability import Files
from denizen.core.abilities.files.library import Library
from denizen.core.abilities.registry import install_abilities
from denizen.core.admin.explain import diff, past, substance, turns
from denizen.core.admin.explain.turns import Data
from denizen.core.agent import recording
from denizen.core.agent import turn as replying
from denizen.core.agent.state import TurnState
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.base.secrets import redact
from denizen.core.base.via import Via
from denizen.core.bot import Bot, Surface
from denizen.core.memory import traces
from denizen.core.models import catalog
from denizen.core.platform.interface import Adapter, Platform, installed_platforms
from denizen.core.platform.local import LocalPlatform
from denizen.core.search.index import VectorIndex
from denizen.core.store.database import Database
from denizen.core.store.prepared import Filter
from denizen.core.store.tables import Job, Turn
from denizen.core.work import budget

_Loaded = tuple[TurnState, list[Data], str | None]
"""A turn that is ready to play, with the requests and the reply of its original."""


def bot_file(
    config: Config, name: str, path: Path | None = None, model: str | None = None
) -> BotFile:
    """Load the bot's own file or the one at `path`, with `model` in place of its model."""
    if path is None:
        file = config.bot(name)
    else:
        file = replace(_OneFile(config.settings, config.document, path).bot(path.stem), name=name)
    if model is None:
        return file
    catalog.check_name(model)
    return file.with_model(model)


async def replay(
    config: Config,
    index: VectorIndex,
    file: BotFile,
    turn_ids: Sequence[int],
    today: bool = False,
) -> AsyncGenerator[Data, None]:
    """Yield each turn's original beside its replay. One that fails has `error` in its replay.

    With `today`, a turn gets today's memory and files in place of those that it had.
    """
    if today:
        await catch_up(Bot(config.bot(file.name), config, index, {}))
    async with _stand_in(config, index, file) as bot:
        for turn_id in turn_ids:
            try:
                loaded = await bot.db.read(_load, bot, turn_id, today)
            except OperatorError:
                if len(turn_ids) == 1:
                    raise
                continue  # its trace was erased, or expired, while the others were played
            yield await _play(*loaded, turn_id)


async def ask_again(bot: Bot, asked: past.Asked) -> Data:
    """Replay one message on today's memory and files. It need not have had a turn or a trace."""
    await catch_up(bot)
    async with _stand_in(bot.config, bot.index, bot.file) as stand_in:
        return await _play(*await stand_in.db.read(_load_today, stand_in, asked), asked.turn_id)


async def catch_up(bot: Bot) -> None:
    """Read the bot's files and index what is new, as a running bot would have done by now."""
    await read_files(bot)
    with suppress(TryLater), budget.metering(bot):  # the embedder has said why; words still work
        await bot.index.catch_up(bot.name)


async def read_files(bot: Bot) -> None:
    """Store the bot's files as they are now, unless another machine is the one to do that."""
    running = [one.library for one in bot.abilities if isinstance(one, Files)]
    library = running[0] if running else Library(bot)
    await (library.tend() if bot.db.is_shared else library.sync())


async def _play(
    turn: TurnState, before: Sequence[Data], reply: str | None, turn_id: int | None
) -> Data:
    bot, message, error, text = turn.bot, turn.message, None, None
    try:
        await turn.model.ready()
        text = await replying.compose(turn) or None
    except (OperatorError, Refused, TryLater) as failure:
        error = redact(str(failure))
    version = {"bot_version": recording.version_of(bot.file)}
    after = [traces.as_request(answer) | version for answer in turn.progress.answers]
    change = (
        None if error else await substance.change(bot.index.embedder, reply, text, message.text)
    )
    return {
        "turn": turn_id,
        "message": {
            "id": message.id,
            "account": message.account,
            "person": message.name,
            "text": message.text,
        },
        "original": _side(before, reply),
        "replay": _side(after, text and redact(text)) | version | {"error": error},
        "erased": any(request["erased"] for request in before),
        "same": change == "same",
        "change": change,
        "changes": [
            part
            for part in (diff.compare(before, after) if before and after else [])
            if part["status"] != "same" and part["part"] not in diff.OUTPUT
        ],
    }


def _side(requests: Sequence[Data], reply: str | None) -> Data:
    return {
        "reply": reply,
        "tool_calls": turns.tool_calls(requests),
        "bot_version": requests[0]["bot_version"] if requests else None,
        **turns.totals(requests),
    }


def _load(session: Session, bot: Bot, turn_id: int, today: bool) -> _Loaded:
    turn = session.get(Turn, turn_id)
    if turn is None or turn.bot != bot.name:
        raise OperatorError(f"{bot.name} has no turn:{turn_id}")
    requests, start = turns.requests(session, turn_id), past.start_of(session, turn_id)
    job = session.get_one(Job, turn.job_id)
    if today:
        return _load_today(session, bot, past.Asked(job, start.messages[-1], turn_id))
    _set_surfaces(bot, start.via or job.via, start.mode == "live")
    return past.state_of(session, bot, turn_id), requests, turns.reply_of(session, turn_id)


def _load_today(session: Session, bot: Bot, asked: past.Asked) -> _Loaded:
    start, requests, reply = None, None, None
    if asked.turn_id:
        requests = traces.requests_of(session, asked.turn_id)
        reply = turns.reply_of(session, asked.turn_id)
        with suppress(OperatorError):  # its trace is gone
            start = past.start_of(session, asked.turn_id)
    _set_surfaces(bot, (start and start.via) or asked.job.via, not start or start.mode == "live")
    return past.state_today(session, bot, asked, start), requests or [], reply


def _set_surfaces(bot: Bot, via: Via, live: bool) -> None:
    """Give a live turn the tools of all the bot's platforms, and one in the terminal none."""
    names = bot.settings.platforms if live else ()
    bot.surfaces = {Via(name): _offline(bot, Via(name), name) for name in names}
    bot.surfaces[via] = _offline(bot, via, via.source if live else "")


def _offline(bot: Bot, via: Via, name: str) -> Surface:
    platform: Platform = LocalPlatform()
    if name in bot.settings.platforms:
        with suppress(OperatorError):  # its token may not be at hand; `changes` shows the effect
            platform = bot.file.platform(name, installed_platforms())
    return Surface(via, platform, "replay", cast(Adapter, _Unconnected()))


@asynccontextmanager
async def _stand_in(config: Config, index: VectorIndex, file: BotFile) -> AsyncIterator[Bot]:
    unchanging = _Unchanging(cast(Database, _Rehearsal(index.db)), index.embedder, index.chroma)
    bot = Bot(file, config, unchanging, {})
    install_abilities(bot)
    try:
        yield bot
    finally:
        for ability in bot.abilities:
            await ability.close()


@dataclass(frozen=True)
class _OneFile(Config):
    path: Path

    def bot_paths(self) -> list[Path]:
        return [self.path]


class _Rehearsal:
    """The store, with every write undone but that of spend, whatever an ability may try."""

    def __init__(self, db: Database) -> None:
        self._db, self.folder = db, db.folder
        self.read, self.read_inline, self.write_inline = db.read, db.read_inline, self.write
        self.require_space, self.is_shared = db.require_space, db.is_shared

    async def write(self, work: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if work is budget.record:  # under no job, so that it is not put down to the person
            bot, _, answer = args
            return await self._db.write(budget.record, bot, None, answer)

        def undone(session: Session) -> Any:
            result = work(session, *args, **kwargs)
            session.flush()
            session.expunge_all()  # so that rows in the result keep their values
            session.rollback()
            session.info.clear()
            return result

        return await self._db.write(undone)


class _Unchanging(VectorIndex):
    """Searches what is embedded already."""

    async def catch_up(self, bot: str) -> None:
        return

    async def embed_newest(self, bot: str, wanted: Filter) -> None:
        return


class _Unconnected:
    """Lets a platform's tools be offered as they were, and fails any that reaches for it."""

    def __getattr__(self, name: str) -> Any:
        raise Refused("not run: a replay does not connect to any platform.")
