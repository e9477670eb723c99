"""A running process: its bots, its worker and its connections."""
