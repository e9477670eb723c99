"""Play a bot's stories beside the running bots, one at a time, and keep each one's last result."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from denizen.config.loader import Config
from denizen.core.admin import NotFound
from denizen.core.admin.stories import playing, reports
from denizen.core.admin.stories.loading import Story, find_stories, load_story
from denizen.core.admin.stories.results import StoryResult
from denizen.core.base.errors import OperatorError
from denizen.core.base.secrets import redact
from denizen.core.store.tables import now
from denizen.core.work import retries


@dataclass(frozen=True)
class _Run:
    story: Story
    time: datetime
    result: StoryResult


class StoryRuns:
    def __init__(self, config: Config, open_runtime: Callable[[Config], playing.Runtime]) -> None:
        self._config, self._open_runtime = config, open_runtime
        self._playing = asyncio.Lock()
        self._queued: set[Path] = set()
        self._last: dict[Path, _Run] = {}

    async def describe(self, bot: str) -> list[dict[str, Any]]:
        """List a bot's stories with their last results, and the files that cannot be read."""
        found = await asyncio.to_thread(self._load, bot)
        return [self._describe(path, story) for path, story in found.items()]

    async def queue(self, bot: str, names: Sequence[str]) -> list[Story]:
        """Mark stories as under way, and return those that were not yet, for `play`."""
        found = await asyncio.to_thread(self._load, bot)
        stories = {self._name(path): one for path, one in found.items() if isinstance(one, Story)}
        if missing := set(names) - stories.keys():
            raise NotFound(f"{bot} has no story {min(missing)} that can be read")
        new = [one for name, one in stories.items() if name in names]
        new = [story for story in new if story.path not in self._queued]
        self._queued.update(story.path for story in new)
        return new

    async def play(self, stories: Sequence[Story], options: playing.Options) -> None:
        """Play queued stories. A failure to play one becomes its result."""
        try:
            for story in stories:
                async with self._playing:
                    self._last[story.path] = _Run(story, now(), await self._result(story, options))
                self._queued.discard(story.path)
        except asyncio.CancelledError:
            self._queued.difference_update(story.path for story in stories)
            raise

    async def _result(self, story: Story, options: playing.Options) -> StoryResult:
        try:
            return await playing.play(story, self._config, self._open_runtime, options)
        except Exception as error:  # the edge of a run, which no caller waits for
            return StoryResult(str(story.path), story.bot, error=retries.reason_for(error))

    def _load(self, bot: str) -> dict[Path, Story | str]:
        """Return each story of a bot, or what is wrong with its file."""
        try:
            paths = find_stories(self._config)
        except OperatorError:
            return {}
        found: dict[Path, Story | str] = {}
        for path in paths:
            try:
                if (story := load_story(path, self._config)).bot == bot:
                    found[path] = story
            except OperatorError as error:
                found[path] = redact(str(error))
        return found

    def _name(self, path: Path) -> str:
        return path.relative_to(self._config.folder).as_posix()

    def _describe(self, path: Path, story: Story | str) -> dict[str, Any]:
        row = {"name": self._name(path), "status": "not run", "time": None, "error": None}
        if isinstance(story, str):
            return row | {"status": "unreadable", "error": story, "steps": []}
        run = self._last.get(path)
        if path in self._queued or run is None or run.story.file != story.file:
            return row | {"status": "running" if path in self._queued else "not run", "steps": []}
        return row | {
            "status": reports.status(run.result),
            "time": run.time,
            "error": run.result.error,
            "cost": reports.cost([run.result]),
            "steps": [
                {"step": step.step, "reply": step.reply, "checks": step.checks}
                for step in run.result.steps
                if step.checks
            ],
        }
