"""The way of a message: inbox, queue, guards and outbox."""
