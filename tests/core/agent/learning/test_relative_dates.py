from datetime import date

import pytest

from denizen.core.agent.learning.relative_dates import gloss, with_real_dates


@pytest.mark.parametrize(
    ("text", "dated"),
    [
        ("Flies next Friday.", "Flies on friday 2027-01-01."),
        ("Moved last month.", "Moved in November 2026."),
        ("Ran yesterday.", "Ran on 2026-12-24."),
        ("Reads USA Today.", "Reads USA Today."),
        ("Exam tomorrow (2026-12-26).", "Exam tomorrow (2026-12-26)."),
    ],
)
def test_relative_dates(text, dated):
    assert with_real_dates(text, date(2026, 12, 25)).lower() == dated.lower()


def test_a_gloss_explains_the_first_word_that_means_another_day():
    day = date(2026, 12, 25)
    assert gloss("Today I rest. Yesterday I ran, and tomorrow I swim.".lower(), day) == (
        '"yesterday" = 2026-12-24'
    )
    assert gloss("I rest today.", day) == ""
