"""Play our stories on a model, and print the score, the calls and the tokens.

    python -m benchmarks.stories --data FOLDER --model NAME [--api-base URL] [STORY ...]
    python -m benchmarks.stories --no-model

FOLDER holds `crowd.jsonl` and `realtalk/`, as message lines. Without it no chatter is loaded.
The score is the share of the checks on replies that hold. A silence holds none of them.
"""

import argparse
import asyncio
import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from denizen.config.loader import Config, load_config
from denizen.core.admin.stories import reports
from denizen.core.admin.stories.loading import find_stories, load_story
from denizen.core.admin.stories.playing import Options, play
from denizen.core.admin.stories.results import StoryResult
from denizen.core.app.runtime import Runtime

HERE = Path(__file__).parent
_CLUB = {"audience": "community", "community": "club", "room": "lounge", "room_name": "lounge"}
_HELP = {"audience": "public", "room": "help", "room_name": "help"}
_FIRM = {"audience": "community", "community": "firm", "room": "random", "room_name": "random"}
CHATTER = {
    "club": ("realtalk/1.jsonl", 200, _CLUB),
    "help": ("crowd.jsonl", 300, _HELP),
    "office": ("realtalk/3.jsonl", 150, _FIRM),
}
"""For each file that the stories load: its source, how many lines, and where they are said."""
_CHATTER_ENDS = datetime(2026, 3, 1, tzinfo=UTC)
_NO_CHATTER = [{"user": "someone", "text": "Good morning."}]


def prepare(folder: Path, data: Path | None, settings: dict[str, Any]) -> Config:
    """Copy the bots and stories into a folder, with their chatter. Return its config."""
    for part in ("bots", "stories", "handbook"):
        shutil.copytree(HERE / part, folder / part)
    (folder / "chatter").mkdir()
    for name, (source, count, place) in CHATTER.items():
        lines = _NO_CHATTER
        if data:
            with (data / source).open(encoding="utf-8") as file:
                lines = [json.loads(line) for line in islice(file, count)]
        with (folder / "chatter" / f"{name}.jsonl").open("w", encoding="utf-8") as file:
            for at, line in enumerate(lines):
                time = _CHATTER_ENDS - timedelta(minutes=len(lines) - at)
                moved = {"platform": "terminal", "time": time.isoformat(), **place}
                print(json.dumps(line | moved), file=file)
    (folder / "denizen.yaml").write_text(json.dumps(settings), "utf-8")
    return load_config(folder)


def score(results: Sequence[StoryResult], kind: str) -> str:
    """Count the checks on `reply` or on `prompt` that held, and those that were not run."""
    found = [
        (check.status, kind == "prompt" or step.reply is not None)
        for result in results
        for step in result.steps
        for check in step.checks
        if check.kind.startswith(kind)
    ]
    skipped = sum(status == "not run" for status, _ in found)
    held = f"{found.count(('passed', True))} of {len(found)}"
    return f"{held} ({skipped} not run)" if skipped else held


def transcript(result: StoryResult) -> str:
    """Give each checked message, with the reply and every verdict."""
    lines = [f"# {result.story}"]
    for step in (step for step in result.steps if step.checks):
        lines += ["", step.step, *(f"  [{call.tool} {call.arguments}]" for call in step.tool_calls)]
        lines.append(f"{result.bot}: {step.reply or '(silence)'}")
        lines += [f"  {check.status}: {check.kind}: {check.expected}" for check in step.checks]
    return "\n".join([*lines, "", ""])


async def run(options: argparse.Namespace, folder: Path) -> list[StoryResult]:
    model = {"name": options.model or "openai/never-called", "api_base": options.api_base}
    model |= {"context_window": options.context_window, "timeout": options.timeout}
    config = prepare(folder, options.data, {"model": model})
    options.out.mkdir(parents=True, exist_ok=True)
    results = []
    for path in find_stories(config):
        if path.stem in options.stories or not options.stories:
            story, how = load_story(path, config), Options(no_model=options.no_model)
            results.append(result := await play(story, config, Runtime, how))
            result.story = path.stem
            (options.out / f"{path.stem}.txt").write_text(transcript(result), "utf-8")
            whole = json.dumps(reports.as_dict(result), indent=1, ensure_ascii=False)
            (options.out / f"{path.stem}.json").write_text(whole, "utf-8")
            counts = f"replies {score([result], 'reply')}, prompts {score([result], 'prompt')}"
            print(f"{path.stem}: {counts}, {result.seconds:.0f} s {result.error or ''}", flush=True)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stories", nargs="*", help="names such as club-news; by default all")
    parser.add_argument("--data", type=Path, help="the folder of real chatter")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--model", help="a litellm name")
    which.add_argument("--no-model", action="store_true", help="check only the prompts")
    parser.add_argument("--api-base")
    parser.add_argument("--context-window", type=int, default=7000)
    parser.add_argument("--timeout", type=float, default=900)
    parser.add_argument("--out", type=Path, default=Path(".cache/stories"), help="for the replies")
    options = parser.parse_args()
    known = sorted(path.stem for path in (HERE / "stories").glob("*.yaml"))
    if unknown := set(options.stories) - set(known):
        parser.error(f"no story is named {min(unknown)}; use any of {', '.join(known)}")
    with tempfile.TemporaryDirectory() as folder:
        results = asyncio.run(run(options, Path(folder)))
    print(f"\nScore: {score(results, 'reply')}. Prompts: {score(results, 'prompt')}.")
    print(reports.cost(results))
    print(f"Each reply is in {options.out}/STORY.txt, and each request in STORY.json.")
    return 2 if any(result.error for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
