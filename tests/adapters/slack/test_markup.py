import re

import pytest
from hypothesis import given

from denizen.adapters.slack import Slack
from denizen.adapters.slack.markup import to_mrkdwn, to_text
from denizen.core.platform.splitting import split_reply
from tests.adapters.kit import dense_markdown, quick

fits = Slack(bot_token="b", app_token="a").fits


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("a < b && b > c", "a &lt; b &amp;&amp; b &gt; c"),
        ("**bold**, *italic*, ~~gone~~", "*bold*, _italic_, ~gone~"),
        ("***both***", "_*both*_"),
        ("**two\nlines**", "*two*\n*lines*"),
        ("2*3*4 and snake_case_name", "2*3*4 and snake_case_name"),
        ("# A **big** title\ntext", "*A big title*\n\ntext"),
        ("[docs](https://x.test/?a=1&b=2)", "<https://x.test/?a=1&amp;b=2|docs>"),
        ("<https://x.test>", "<https://x.test>"),
        ("![a cat](https://x.test/c.png)", "<https://x.test/c.png|a cat>"),
        ("[1]: https://x.test", "[1]: https://x.test"),
        ("`a<b` **c**", "`a&lt;b` *c*"),
        ("```py\nif a < b: **c\n```", "```\nif a &lt; b: **c\n```"),
        ("- a\n  - b\n- c", "• a\n    • b\n• c"),
        ("3. a\n4. b", "3. a\n4. b"),
        ("1. run\n   ```\n   ls\n   ```\n   then", "1. run\n```\nls\n```\n    then"),
        ("> said\n> twice", "> said\n> twice"),
        ("| a | bb |\n|-|-|\n| ccc | d |", "```\na   | bb\nccc | d\n```"),
        ("<!channel> <@U1>", "&lt;!channel&gt; &lt;@U1&gt;"),
        ("&lt;!here&gt;", "&lt;!here&gt;"),
        ("[all](!channel) [you](@U1)", "all (!channel) you (@U1)"),
        ("#", "#"),
    ],
)
def test_markdown_becomes_mrkdwn(markdown, mrkdwn):
    assert to_mrkdwn(markdown) == mrkdwn


@quick
@given(dense_markdown("!channel", "@U1", "&#60;", "- "))
def test_only_links_are_left_in_angle_brackets(written):
    assert not re.search(r"<(?!https://)", to_mrkdwn(written))


@pytest.mark.parametrize(
    ("slack", "text"),
    [
        ("<@U1> and <@U2|bo> and <@U3>", "@Ada and @bo and @U3"),
        ("<!here> <!subteam^S1|@ops>", "@here @ops"),
        (
            "<https://x.test?a&amp;b|see> <https://x.test>",
            "[see](https://x.test?a&b) https://x.test",
        ),
        ("<mailto:a@x.test|a@x.test>", "a@x.test"),
        ("&lt;@U1&gt; &amp;lt;", "<@U1> &lt;"),
    ],
)
def test_incoming_text_reads_as_people_see_it(slack, text):
    assert to_text(slack, {"@U1": "Ada"}) == text


def test_length_is_counted_after_escaping_and_an_emoji_is_two():
    assert fits("a" * 4000) and not fits("a" * 4001)
    assert fits("&" * 800) and not fits("&" * 801)
    assert fits("😀" * 2000) and not fits("😀" * 2001)


def test_a_long_code_block_is_split_into_whole_blocks():
    parts = [to_mrkdwn(p) for p in split_reply("```\n" + "a < b\n" * 900 + "```", fits)]
    assert all(len(p) <= 4000 and p.startswith("```\n") and p.endswith("\n```") for p in parts)
    assert sum(p.count("a &lt; b") for p in parts) == 900
