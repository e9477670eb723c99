"""The keys that give a bot files and skills."""

from denizen.config.section import Section


class LibraryKeys(Section):
    pass
