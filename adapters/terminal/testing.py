"""`denizen test`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from denizen.adapters.terminal.printing import complain, print_json, say
from denizen.config.loader import load_config
from denizen.core.admin.stories import reports
from denizen.core.admin.stories.loading import find_stories, load_story
from denizen.core.admin.stories.playing import Options, bot_files, play
from denizen.core.app.runtime import Runtime
from denizen.core.base import logs
from denizen.core.base.errors import OperatorError

__all__ = ["Options", "run"]


def run(
    path: Path,
    paths: Sequence[Path],
    options: Options,
    runs: int,
    as_json: bool,
    junit: Path | None,
) -> int:
    """Play the stories and print each result. Return the command's exit status."""
    config = load_config(path)
    logs.configure(config.settings.log, timed=False)
    stories = [load_story(file, config) for file in find_stories(config, paths)]
    for story in stories:  # so that no model is paid before a mistake is found
        bot_files(config, story.bot, options)
    if junit and (junit.is_dir() or not junit.parent.is_dir()):
        raise OperatorError(f"--junit {junit}: name a file in a folder that exists")
    results = []

    async def play_all() -> None:
        for story in stories:
            for _ in range(runs):
                results.append(result := await play(story, config, Runtime, options))
                print_json(reports.as_dict(result)) if as_json else say(reports.describe(result))

    asyncio.run(play_all())
    if junit:
        junit.write_bytes(reports.junit(results))
    if not as_json:
        say(f"\n{reports.summary(results)}")
    errors = dict.fromkeys(result.error for result in results if result.error)
    for error in errors:
        complain(error)
    return 2 if errors else int(not all(result.passed for result in results))
