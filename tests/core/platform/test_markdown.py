import pytest

from denizen.adapters.bluesky.markup import rich_text
from denizen.adapters.slack.markup import to_mrkdwn


@pytest.mark.parametrize(
    ("markdown", "plain"),
    [
        ("**注意：**请先备份。", "注意：请先备份。"),
        ("**注意:**请先", "注意:请先"),
        ("**注意：**backup", "注意：backup"),
        ("これは**「大事」**です", "これは「大事」です"),
        ("**주의(필수)**는 중요", "주의(필수)는 중요"),
        ("*注意：*请先", "注意：请先"),
    ],
)
def test_emphasis_needs_no_space_in_a_script_that_has_none(markdown, plain):
    assert to_mrkdwn(markdown) == rich_text(markdown, {})[0] == plain


def test_bold_that_stands_alone_stays_bold_and_powers_stay_powers():
    assert to_mrkdwn("**注意：** 请") == "*注意：* 请"
    assert to_mrkdwn("f(x)**2 + g(x)**2") == "f(x)**2 + g(x)**2"
