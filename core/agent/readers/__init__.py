"""Turn the bytes of a file into text or an image that a model can read."""

MOST_CHARACTERS = 20_000_000


class Unreadable(Exception):
    """A file cannot be read. The message says why, as a clause: "it needs a password"."""
