"""One hybrid search over history and archive."""
