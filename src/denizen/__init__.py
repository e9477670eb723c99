"""Chat bots that remember the people they meet."""
