"""What reads the words of people and models keeps its promises, whatever they are."""

from datetime import UTC, date, datetime

from hypothesis import given
from hypothesis import strategies as st

from denizen.config.bot import EmotionSettings
from denizen.core.agent.learning.relative_dates import with_real_dates
from denizen.core.memory import emotion, summaries
from denizen.core.search import asking, dates, words
from tests.jumbles import jumble, seeded


@seeded
@given(st.text(max_size=12))
def test_a_query_finds_its_own_text_and_cannot_leave_its_quotes(text):
    terms = words.query_terms(text)
    assert set(terms) <= set(words.terms(text))
    assert all(term.split() == [term] and '"' not in term for term in terms)


@seeded
@given(
    jumble("in ", "last ", "29 ", "feb ", "31st ", "may ", "2026", "-13", "-02-30", "٣ ", most=4)
)
def test_a_named_span_runs_forward(query):
    span = dates.named_span(query, datetime(2026, 3, 1, tzinfo=UTC))
    assert span is None or span[0] < span[1]


@seeded
@given(jumble("last ", "next ", "this ", "week ", "FRIDAY ", "month ", "tonight ", "of ", most=4))
def test_a_date_once_made_real_does_not_move_on_a_later_day(text):
    real = with_real_dates(text, date(2026, 12, 31))
    assert with_real_dates(real, date(2027, 6, 1)) == real


@seeded
@given(jumble("Facts", "decisions", ":", "\n", "\n- ", "**", "bees", "none", "# ", " "))
def test_a_summary_that_is_stored_and_read_again_keeps_its_bees(text):
    stored = summaries.render(summaries.parse(text))
    assert summaries.render(summaries.parse(stored)).count("bees") == stored.count("bees")


@seeded
@given(jumble(" ", "0", ".", "1", "9", "٣", ":", " intensity", "(", most=6))
def test_an_intensity_is_never_out_of_range(text):
    assert 0.1 <= emotion.named_in(f"sad {text}", EmotionSettings()).intensity <= 1


def test_letters_that_only_fold_to_a_heading_are_no_heading():
    assert summaries.parse("Factſ:\n- bees")["Facts"] == ["Factſ:", "bees"]


def test_a_long_run_of_punctuation_is_read_through():
    """With a pattern that backtracks, each of these would take hours."""
    noise = ". " * 1_000_000
    assert not asking.asks(noise)
    assert summaries.parse(f"{noise}bees")["Facts"] == [f"{noise}bees"]
