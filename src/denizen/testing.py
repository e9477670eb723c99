"""Test your own work from pytest: a bot by its stories, and an adapter by `CHECKS`."""

import asyncio
import os
from pathlib import Path
from typing import Any

from denizen.config.loader import load_config
from denizen.core.base.errors import OperatorError
from denizen.core.platform.conformance.checks import CHECKS
from denizen.core.platform.conformance.stage import Stage

__all__ = ["CHECKS", "Stage", "assert_story", "find_stories", "run_story"]


def find_stories(config: str | os.PathLike[str] = "denizen.yaml") -> list[Path]:
    """List the files in `stories/` beside a config."""
    from denizen.core.admin.stories import loading  # an adapter's tests need no store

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
    return (await _play(path, config, model, no_model, copy_memory))[0]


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
    result, error, failure = asyncio.run(_play(path, config, model, no_model, copy_memory))
    if error:
        raise OperatorError(error)
    if failure:
        raise AssertionError(failure)
    return result


async def _play(
    path: str | os.PathLike[str],
    config: str | os.PathLike[str],
    model: str | None,
    no_model: bool,
    copy_memory: bool,
) -> tuple[dict[str, Any], str | None, str | None]:
    """Return a story's result, what kept it from being played, and the report of its failure."""
    from denizen.core.admin.stories import loading, playing, reports
    from denizen.core.app.runtime import Runtime

    loaded, options = load_config(Path(config)), playing.Options(model, no_model, copy_memory)
    result = await playing.play(loading.load_story(Path(path), loaded), loaded, Runtime, options)
    return reports.as_dict(result), result.error, None if result.passed else reports.describe(result)
