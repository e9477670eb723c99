"""Background passes that turn a room's talk into notes, digests and shared blocks."""
