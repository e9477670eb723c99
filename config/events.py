"""The keys that make a bot act on its own."""

from denizen.config.section import Section


class EventKeys(Section):
    pass
