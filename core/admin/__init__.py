"""Each thing that an operator or a person can do, written once for every surface.

Most are functions of a `Session`, for `db.read` and `db.write`. An adapter only passes it on.
"""

from sqlmodel import Session

from denizen.core.base.errors import OperatorError

__all__ = ["Conflict", "NotFound", "Session"]


class NotFound(OperatorError):
    """The block, line, passage or person that was named does not exist."""


class Conflict(OperatorError):
    """The thing that was named has changed since it was shown."""
