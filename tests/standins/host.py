"""The core's side of the adapter seam, in memory, for tests of one adapter alone."""

import json
from datetime import UTC, datetime, timedelta


class MemoryHost:
    def __init__(self):
        self.catch_up_from = datetime.now(UTC) - timedelta(seconds=1)
        self.messages = {}
        self.edits = []
        self.deletions = []
        self.deleted_threads = []
        self.reactions = []
        self.state = {}
        self.deliveries = []
        """The id of each addressed message as it came, with the repeats that a host ignores."""
        self.posted = set()
        """The ids of the receipts that the core has recorded."""
        self.no_room_for = lambda message: False

    @property
    def addressed(self):
        return [message for message in self.messages.values() if message.addressed]

    async def receive(self, message):
        if self.no_room_for(message):
            raise OSError("No space left on device")
        if message.addressed:
            self.deliveries.append(message.id)
        known = self.messages.get(message.id)
        if known is None or (message.addressed and not known.addressed):
            self.messages[message.id] = message

    async def knows(self, message_id):
        known = self.messages.get(message_id)
        return message_id in self.posted or bool(known and known.addressed)

    async def edited(self, message_id, text):
        self.edits.append((message_id, text))

    async def deleted(self, message_id):
        self.deletions.append(message_id)

    async def thread_deleted(self, thread):
        self.deleted_threads.append(thread)

    async def reacted(self, message_id, user, emoji, *, removed=False, staff=False):
        self.reactions.append((message_id, user, emoji, removed, staff))

    async def load(self, key):
        return self.state.get(key)

    async def save(self, key, value):
        self.state[key] = json.loads(json.dumps(value))
