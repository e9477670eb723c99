"""Why a bot said what it did. Plain functions that return plain data, for any surface."""
