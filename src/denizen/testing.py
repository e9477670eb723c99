"""Test your own work from pytest: a bot by its stories, and an adapter by `CHECKS`."""

import asyncio
import os
from pathlib import Path
from typing import Any

from denizen.config.loader import load_config
from denizen.core.admin.stories import loading, playing, reports
from denizen.core.admin.stories.results import StoryResult
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import OperatorError
from denizen.core.platform.conformance.checks import CHECKS
from denizen.core.platform.conformance.stage import Stage

__all__ = ["CHECKS", "Stage", "assert_story", "find_stories", "run_story"]


def find_stories(config: str | os.PathLike[str] = "denizen.yaml") -> list[Path]:
    """List the files in `stories/` beside a config."""
    return loading.find_stories(load_config(Path(config)))


async def run_story(
    path: str | os.PathLike[str],
    config: str | os.PathLike[str] = "denizen.yaml",
    *,
    model: str | None = None,
    no_model: bool = False,
    copy_memory: bool = False,
) -> dict[str, Any]:
    """Play a story as `denizen test` does, and return the object that `--json` prints."""
    return reports.as_dict(await _play(path, config, playing.Options(model, no_model, copy_memory)))


def assert_story(
    path: str | os.PathLike[str],
    config: str | os.PathLike[str] = "denizen.yaml",
    *,
    model: str | None = None,
    no_model: bool = False,
    copy_memory: bool = False,
) -> dict[str, Any]:
    """Play a story from a plain test, and raise `AssertionError` with the report if it fails."""
    __tracebackhide__ = True  # pytest then points at the caller
    result = asyncio.run(_play(path, config, playing.Options(model, no_model, copy_memory)))
    if result.error:
        raise OperatorError(result.error)
    if not result.passed:
        raise AssertionError(reports.describe(result))
    return reports.as_dict(result)


async def _play(
    path: str | os.PathLike[str], config: str | os.PathLike[str], options: playing.Options
) -> StoryResult:
    loaded = load_config(Path(config))
    return await playing.play(loading.load_story(Path(path), loaded), loaded, Runtime, options)
