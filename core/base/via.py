"""Name the surface that work came in by, so that only a process which has it does the work."""

from typing import Any, Self

from pydantic_core import core_schema

_DRY_RUN = " (dry run)"
_BY = " by "
AT = " at "


class Via(str):
    """A surface's name: `SOURCE[ by CALLER][ (dry run)][ at SLOT]`.

    It is a `str` because jobs store it and operators read it. Build one with `of`.
    """

    __slots__ = ()

    @classmethod
    def of(cls, source: str, *, caller: str = "", dry_run: bool = False) -> Self:
        return cls(source + (_BY + caller if caller else "") + (_DRY_RUN if dry_run else ""))

    @property
    def source(self) -> str:
        """Return the platform's name, `events`, or a terminal command's slot."""
        return self.partition(" ")[0]

    @property
    def is_internal(self) -> bool:
        """Tell whether the work comes by no platform."""
        return self.source == INTERNAL

    @property
    def slot(self) -> str:
        """Return the one process in which a caller waits for the answer, or an empty string."""
        return self.partition(AT)[2]

    def at(self, slot: str) -> "Via":
        """Return the same surface, limited to one process."""
        return Via(self.anywhere + AT + slot)

    @property
    def anywhere(self) -> "Via":
        """Return the same surface, in any process."""
        return Via(self.partition(AT)[0])

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


INTERNAL = Via("events")
"""The surface of work that comes by no platform."""
ANY_SURFACE = Via("*")
