import pytest
from hypothesis import given

from denizen.adapters.discord import Discord
from denizen.adapters.discord.markup import to_discord
from tests.adapters.kit import dense_markdown, quick


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("**a** _b_ ||c||\n\n- d\n  - e\n\n> f", None),
        ("```\n#### a\n---\n![b](c)\n```", None),
        ("## a\n#### b\nc", "## a\n**b**\nc"),
        ("a\r\n\r\n---\r\n\r\nb", "a\n\n───\n\nb"),
        (
            "![cat](https://a.test/c) ![](https://a.test)",
            "[cat](https://a.test/c) [image](https://a.test)",
        ),
        ("`![a](b)` ![a](b)", "`![a](b)` [a](b)"),
        ("|a|\n|-|\n|&#96;&#96;[&#96;]()|", "```\na\n-\n'''\n```"),
        ("| a | b |\n|-|-|\n| **one** | `2` |\n\nc", "```\na    b\n-    -\none  2\n```\n\nc"),
    ],
)
def test_markup(markdown, expected):
    assert to_discord(markdown) == (expected or markdown)


def test_the_limit_counts_utf16_units():
    fits = Discord(token="t").fits
    assert fits("a" * 2000) and fits("🙂" * 1000)
    assert not fits("a" * 2001) and not fits("🙂" * 1001)


@quick
@given(dense_markdown("<@1>", "@everyone", "moss"))
def test_conversion_makes_no_mention_or_link_and_loses_no_word(written):
    converted = to_discord(written)
    if not converted.startswith("```") and "\n```" not in converted:  # a table becomes code
        for mark in ("<@1>", "@everyone", "](", "moss"):
            assert converted.count(mark) == written.count(mark)
