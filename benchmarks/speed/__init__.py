"""Speed and size, on a bot as large as the best-known one on Bluesky."""
