"""The keys that say how a bot listens, alerts its team and reads attachments."""

from denizen.config.section import Section


class RoomKeys(Section):
    pass
