"""The prompt-only form of the example bots' stories."""

import re
import shutil
from importlib.resources import files

import pytest

from denizen.testing import assert_story

EXAMPLES = files("denizen") / "bots" / "examples"
STARTS = {"SLACK_BOT_TOKEN": "xoxb-", "SLACK_APP_TOKEN": "xapp-", "SLACK_TEAM_CHANNEL": "C"}


@pytest.mark.parametrize("name", ["personality", "support", "assistant"])
def test_each_prompt_holds_what_the_answer_needs_and_no_secret(site, model, name):
    bot = shutil.copy(EXAMPLES / f"{name}.yaml", site.folder / "bots")
    variables = set(re.findall(r"\$\{(\w+)\}", (site.folder / bot).read_text("utf-8")))
    unused = [f"{key}={STARTS.get(key, '')}80351110224678912\n" for key in variables]
    (site.folder / ".env").write_text("".join(unused))  # a story connects to no platform
    story = EXAMPLES / "stories" / f"{name}.yaml"
    result = assert_story(story, site.config, no_model=True)
    checks = [check for step in result["steps"] for check in step["checks"]]
    assert [check["status"] for check in checks if "prompt" in check["kind"]] == ["passed"] * 2
    assert model.requests == []
