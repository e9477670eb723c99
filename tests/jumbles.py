"""Seeded, quick fuzzing: text joined from the fragments that a parser cares about."""

from hypothesis import settings
from hypothesis import strategies as st

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def jumble(*fragments, most=12):
    return st.lists(st.sampled_from(fragments), max_size=most).map("".join)
