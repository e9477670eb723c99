"""Play a story through the real inbox, turn and outbox, in a store that is then thrown away."""

import asyncio
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Protocol

from sqlmodel import Session, select, update

from denizen.config import wiring
from denizen.config.loader import BotFile, Config
from denizen.core.abilities.tools.settings import check_tools
from denizen.core.admin.explain import turns
from denizen.core.admin.stories import checks, surface
from denizen.core.admin.stories.format import Expect, Load, Played, Say, ScriptedAnswer, Wait
from denizen.core.admin.stories.loading import Step, Story
from denizen.core.admin.stories.results import Check, StepResult, StoryResult
from denizen.core.admin.stories.scripting import (
    GATE,
    REPLY,
    VIA,
    Abandoned,
    Script,
    ScriptedModel,
    Stubbed,
)
from denizen.core.admin.transfer import past_messages, whole_store
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Message
from denizen.core.base.via import INTERNAL
from denizen.core.bot import Bot, Surface
from denizen.core.memory import erasure, history, people
from denizen.core.memory.lineage import Lineage
from denizen.core.models import catalog
from denizen.core.platform.dry_run import DryRun
from denizen.core.platform.local import LocalPlatform
from denizen.core.search.index import VectorIndex
from denizen.core.store import queue, state
from denizen.core.store.database import Database
from denizen.core.store.sqlite import FILE_NAME
from denizen.core.store.tables import Conversation, Entry, Job, now
from denizen.core.work import budget, inbox, retries
from denizen.core.work.message_lines import as_heard_by
from denizen.core.work.worker import Worker

_BETWEEN_MESSAGES = timedelta(seconds=10)


class Runtime(Protocol):
    """What a story needs of `core.app.runtime.Runtime`, which this layer may not import."""

    db: Database
    index: VectorIndex
    worker: Worker
    keeps_time: bool

    async def open_bot(self, name: str) -> Bot: ...

    async def attach(self, bot: Bot, surface: Surface) -> None: ...

    def working(self) -> AbstractAsyncContextManager[None]: ...

    async def tell_time(self, time: datetime) -> None: ...

    async def update_index(self) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Options:
    model: str | None = None
    """The name of a model to use in place of the bot's own."""
    no_model: bool = False
    copy_memory: bool = False

    def __post_init__(self) -> None:
        if self.model is not None and self.no_model:
            raise OperatorError("--model and --no-model contradict each other; drop one")


def bot_files(config: Config, name: str, options: Options) -> list[BotFile]:
    """Load and check the file of a story's bot, and then those of the bots that it feeds."""
    files = [config.bot(name)]
    if files[0].settings.returns or files[0].settings.team:
        every = {other: config.bot(other) for other in config.bot_names()}
        fed = wiring.downstream({other: file.settings for other, file in every.items()}, name)
        files += [every[other] for other in fed if other != name]
    if options.model is not None:
        catalog.check_name(options.model)
        files = [file.with_model(options.model) for file in files]
    for file in files:
        catalog.check_models(file, config)
    return files


async def play(
    story: Story, config: Config, open_runtime: Callable[[Config], Runtime], options: Options
) -> StoryResult:
    """Play a story once. Only what it spends is written to the operator's own store."""
    files, started = bot_files(config, story.bot, options), time.monotonic()
    for file in files:
        await asyncio.to_thread(check_tools, file, config)
    result = StoryResult(str(story.path), story.bot)
    with tempfile.TemporaryDirectory(prefix="denizen-story-") as folder:
        apart = {"data_dir": Path(folder), "database_url": None, "chroma_url": None}
        scratch = replace(config, settings=config.settings.model_copy(update=apart))
        if options.copy_memory or (story.file.saved_from and _has_memory(config)):
            await _copy_memory(config, Path(folder), story)
        with (
            closing(open_runtime(scratch)) as runtime,
            closing(Script(result.usage, no_model=options.no_model)) as script,
        ):
            player, opened = _Player(story, runtime, script), now()
            await player.open(config, files)
            with budget.metering(player.bot):
                async with runtime.working():
                    result.steps = [await player.play(step) for step in story.steps]
            await script.pay_for_the_rest(runtime.db, config, opened)
            result.error = script.error
            result.steps[-1].checks += player.check_stubs()
    result.seconds = round(time.monotonic() - started, 2)
    return result


def _has_memory(config: Config) -> bool:
    return config.settings.database_url is not None or (config.data_dir / FILE_NAME).exists()


async def _copy_memory(config: Config, folder: Path, story: Story) -> None:
    url = config.settings.database_url
    if not _has_memory(config):
        raise OperatorError(f"{config.data_dir}: there is no memory to copy; drop --copy-memory")
    with closing(Database(config.data_dir, url)) as source, closing(Database(folder)) as target:
        await target.write(whole_store.copy, source, target)
        await target.write(_take_the_askers_place, story)
        await target.write(_drop_work, config.bot_names())


def _take_the_askers_place(session: Session, story: Story) -> None:
    """In a copy, remove the exchange that a story was saved from, and let it read as its asker."""
    job = session.get(Job, story.file.saved_from) if story.file.saved_from else None
    if job is None or job.bot != story.bot or not story.messages:
        return
    if asked := history.find(session, job.bot, *turns.message_key(job)):
        its = Entry.turn_id == asked.turn_id if asked.turn_id else Entry.id == asked.id
        erasure.empty(session, Lineage({e.id: e for e in session.exec(select(Entry).where(its))}))
    if job.account and people.linked(session, job.bot, job.account):
        stand_in = people.meet(session, job.bot, story.messages[-1])
        session.flush()
        people.link(session, job.bot, job.account, stand_in.key)


def _drop_work(session: Session, bots: Sequence[str]) -> None:
    """Clear a copy of the work that was waiting, and of the pauses that would hold a story up."""
    for job in queue.unfinished(session):
        queue.finish(session, job.id)
    for bot in bots:
        state.save(session, bot, queue.PAUSED, None)
    session.exec(update(Conversation).values(paused=False))


class _Player:
    def __init__(self, story: Story, runtime: Runtime, script: Script) -> None:
        self.story, self.runtime, self.script = story, runtime, script
        self.clock = story.file.start or now()
        self.recorder = surface.Recorder()
        self.said: list[Message] = []
        self.offered: set[str] = set()
        self.memory_is_known = True

    async def open(self, config: Config, files: Sequence[BotFile]) -> None:
        """Open the bots in the story's store, with scripted models and stubbed tools."""
        runtime, script = self.runtime, self.script
        runtime.keeps_time = False
        dry = DryRun(platform=LocalPlatform())  # on which no tool with outside effects is run
        attempts = runtime.worker.attempts
        attempts.handlers = {kind: script.handler(real) for kind, real in attempts.handlers.items()}
        for file in reversed(files):
            payer = Bot(file, config, runtime.index, {})
            self.bot = bot = await runtime.open_bot(file.name)
            bot.make_model = partial(ScriptedModel, script, payer)
            bot.load(file)
            # The payer holds real calls to the budget, and nobody is there to approve a reply.
            unlimited: dict[str, object] = {"daily_usd": math.inf, "daily_tokens": None}
            if self.story.file.saved_from:  # no allow list has the alias of its asker
                unlimited["allow"] = []
            changes = {"limits": file.settings.limits.model_copy(update=unlimited)}
            bot.settings = file.settings.model_copy(update=changes | {"approval": False})
            stubs = self.story.file.tools
            bot.abilities = [Stubbed(ability, stubs, self.offered) for ability in bot.abilities]
            for via in (VIA, INTERNAL):  # schedules come by the second
                await runtime.attach(bot, Surface(via, dry, "simulated", self.recorder, script))
        self.judge = ScriptedModel(script, payer, files[0].sleep_model)

    async def play(self, step: Step) -> StepResult:
        keys, result = step.keys, StepResult(step.line, _label(step))
        if not self.script.error:
            if isinstance(keys, Load):
                await self._load(step.messages)
            elif isinstance(keys, Wait):
                await self._wait(keys, result)
            else:
                await self._say(keys, step.messages[0], result)
            self.script.error = self.script.error or next(
                iter(self.runtime.worker.stuck.values()), None
            )
        self.said += step.messages
        self.memory_is_known &= not result.unanswered
        if isinstance(keys, Played):
            result.checks = await self._check(keys.expect, result)
        return result

    def check_stubs(self) -> list[Check]:
        """Fail each stub whose tool no turn was offered, since its name is most likely wrong."""
        detail = f"No turn had this tool. They had: {', '.join(sorted(self.offered)) or 'none'}"
        missing = [name for name in self.story.file.tools if name not in self.offered]
        return [Check("tools", name, "failed", detail) for name in missing if not self.script.error]

    def _timed(self, message: Message) -> Message:
        if "time" in message.model_fields_set:
            return message
        return message.model_copy(update={"time": self.clock})

    async def _load(self, messages: Sequence[Message]) -> None:
        timed = [self._timed(message) for message in messages]
        await self.runtime.db.write(past_messages.store, self.bot, timed)

    async def _say(self, keys: Say, message: Message, result: StepResult) -> None:
        message = as_heard_by(self.bot, self._timed(message))
        self.clock = message.time + _BETWEEN_MESSAGES
        gate = [] if keys.gate is None else [ScriptedAnswer(text="YES" if keys.gate else "NO")]
        if message.addressed or message.overheard:  # a running bot would have indexed it all by now
            await self.runtime.update_index()
        self.script.begin(result, {REPLY: keys.answer, GATE: gate})
        await inbox.receive(self.bot, VIA, message)
        await self.runtime.worker.settle()
        self._collect_posts(result, message.id)

    async def _wait(self, keys: Wait, result: StepResult) -> None:
        await self.runtime.update_index()
        answers = {REPLY: keys.answer, **keys.background}
        self.script.begin(result, answers, waiting=True, skip=keys.skip)
        await self.runtime.tell_time(self.clock)  # a schedule counts from the time it first sees
        self.clock += keys.wait
        for _ in range(2):  # learning finds the days whose digests the second round makes
            await self.runtime.tell_time(self.clock)
            await self.runtime.worker.settle(background=True)
        self._collect_posts(result, None)

    def _collect_posts(self, result: StepResult, reply_to: str | None) -> None:
        """Sort a step's posts into the reply and the rest. In a wait, all are the reply."""
        replies: list[str] = []
        for post in self.recorder.posts:
            is_reply = reply_to in (None, post.route.get("id"))
            (replies if is_reply else result.other_posts).append(post.text)
        result.reply = "\n".join(replies) or None
        self.recorder.posts.clear()

    async def _check(self, expect: Expect, result: StepResult) -> list[Check]:
        found = list(checks.check_turn(expect, result))
        for wanted in expect.memory:
            memory = await self.runtime.db.read(checks.read_memory, self.bot, wanted, self.said)
            found += checks.check_memory(wanted, memory if self.memory_is_known else None)
        if self.script.error:
            named = [(c.kind, c.expected) for c in found] + [("judge", x) for x in expect.judge]
            return [Check(*check, "not run", "the story was cut short") for check in named]
        found += [await self._judge(statement, result) for statement in expect.judge]
        for kind, left in self.script.answers.items():
            if left:
                detail = f"The bot made too few requests of the kind '{kind}' to use them all."
                found.append(Check("answer", f"{len(left)} more to be used", "failed", detail))
        return found

    async def _judge(self, statement: str, result: StepResult) -> Check:
        if self.script.no_model:
            return Check("judge", statement, "not run", checks.NEEDS_A_MODEL)
        try:
            return await checks.judge(self.judge.ask_real, statement, result)
        except (Abandoned, *retries.EXPECTED) as error:
            self.script.error = self.script.error or retries.reason_for(error)
            return Check("judge", statement, "not run", "the judge could not be asked")


def _label(step: Step) -> str:
    if isinstance(step.keys, Wait):
        return f"wait {str(step.keys.wait).removesuffix(', 0:00:00')}"
    if isinstance(step.keys, Load):
        return f"load {step.keys.load}"
    return f"{step.keys.name or step.keys.user}: {step.keys.text}"
