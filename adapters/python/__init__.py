"""A bot inside another program, and its memory around that program's own model calls."""
