"""What holds for all three platforms."""

import subprocess
import sys

import pytest

from denizen.adapters.bluesky.markup import rich_text
from denizen.adapters.discord.markup import to_discord
from denizen.adapters.slack.markup import to_mrkdwn

TANGLES = {
    "deep emphasis": "*" * 1000 + "moss" + "*" * 1000,
    "alternating emphasis": "*a _a " * 150 + "moss" + " a_ a*" * 150,
    "deep quotes": ">" * 200 + " moss",
    "deep lists": "- " * 200 + "moss",
    "deep images": "![" * 100 + "moss" + "](b)" * 100,
    "one wide cell": "|" + "a" * 1000 + "|b|\n|-|-|\n" + "c|moss\n" * 150,
    "short rows of a wide table": "|a" * 200 + "\n" + "|-" * 200 + "\n" + "moss\n" * 200,
}


@pytest.mark.parametrize("convert", [lambda text: rich_text(text, {})[0], to_discord, to_mrkdwn])
@pytest.mark.parametrize("tangle", TANGLES)
def test_tangled_markdown_keeps_its_words_and_about_its_size(convert, tangle):
    markdown = TANGLES[tangle]
    converted = convert(markdown)
    assert converted.count("moss") == markdown.count("moss")
    assert len(converted) < 5 * len(markdown)


def test_the_settings_load_no_sdk():
    code = (
        "import sys; from denizen.core.platform.interface import installed_platforms; "
        "assert {'bluesky', 'discord', 'slack'} <= set(installed_platforms()); "
        "assert not {'atproto_client', 'discord', 'slack_sdk'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
