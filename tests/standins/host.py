"""The core's side of the adapter seam, in memory, for tests of one adapter alone."""

from datetime import UTC, datetime, timedelta


class MemoryHost:
    def __init__(self):
        self.catch_up_from = datetime.now(UTC) - timedelta(seconds=1)
        self.messages = {}
        self.edits = []
        self.deletions = []
        self.deleted_threads = []
        self.state = {}

    @property
    def addressed(self):
        return [message for message in self.messages.values() if message.addressed]

    async def receive(self, message):
        known = self.messages.get(message.id)
        if known is None or (message.addressed and not known.addressed):
            self.messages[message.id] = message

    async def knows(self, message_id):
        return any(message.id == message_id for message in self.addressed)

    async def edited(self, message_id, text):
        self.edits.append((message_id, text))

    async def deleted(self, message_id):
        self.deletions.append(message_id)

    async def thread_deleted(self, thread):
        self.deleted_threads.append(thread)

    async def load(self, key):
        return self.state.get(key)

    async def save(self, key, value):
        self.state[key] = value
