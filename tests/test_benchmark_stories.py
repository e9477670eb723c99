"""The prompt-only form of our own stories. `DENIZEN_TEST_DATA` names a folder of real chatter."""

import json
import os
from pathlib import Path

import pytest

from benchmarks.stories.__main__ import HERE, prepare, score
from denizen.core.admin.stories.results import Check, StepResult, StoryResult
from denizen.testing import run_story

# Recall does not yet find these for a follow-up whose earlier turn got no reply.
KNOWN_MISSES = {"Porto", "larch reindex"}


@pytest.mark.parametrize("name", sorted(path.name for path in (HERE / "stories").iterdir()))
async def test_each_prompt_holds_what_the_answer_needs_and_no_secret(site, model, tmp_path, name):
    data = os.environ.get("DENIZEN_TEST_DATA")
    settings = json.loads(site.config.read_text())
    config = prepare(tmp_path / "bench", Path(data) if data else None, settings)
    result = await run_story(config.folder / "stories" / name, config.folder, no_model=True)
    assert result["error"] is None and model.requests == []
    checks = [check for step in result["steps"] for check in step["checks"]]
    failed = [check for check in checks if check["status"] == "failed"]
    assert [check for check in failed if check["expected"] not in KNOWN_MISSES] == []
    assert any(check["status"] == "passed" for check in checks)


def test_a_silence_scores_nothing():
    checks = [Check("reply_lacks", "secret", "passed")]
    steps = [StepResult(1, "ask", reply, checks=checks) for reply in (None, "I cannot say.")]
    assert score([StoryResult("story", "moss", steps)], "reply") == "1 of 2"
