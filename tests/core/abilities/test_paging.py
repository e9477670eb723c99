from hypothesis import given, settings
from hypothesis import strategies as st

from denizen.core.abilities.paging import cut


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab .\n#。\f", max_size=300), st.integers(1, 60))
def test_the_pieces_fit_and_join_to_make_the_text(text, size):
    pieces = cut(text, size)
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= size


def test_a_heading_starts_a_piece():
    assert cut("Intro text here.\n# Next\n\nMore words.", 30)[1] == "# Next\n\nMore words."
