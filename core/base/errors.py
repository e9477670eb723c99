"""Errors, grouped by who can act: the operator, the model, a later retry, or nobody."""

from denizen.config.errors import OperatorError

__all__ = ["AlreadyReported", "Gone", "OperatorError", "Refused", "ToolError", "TryLater"]


class AlreadyReported(OperatorError):
    """The command failed, for reasons that have each been given."""


class ToolError(Exception):
    """The model can fix this; the message goes back to it as the tool's result."""


class TryLater(Exception):
    """A service is down or busy. The work waits, for at least `after` seconds."""

    def __init__(self, reason: str, after: float = 0) -> None:
        super().__init__(reason)
        self.after = after


class AwaitingCaller(TryLater):
    """A turn's job is held until its caller has run some tools. Nothing has failed."""

    def __init__(self) -> None:
        super().__init__("the turn waits for its caller's tools")


class Refused(Exception):
    """A service will never accept this piece of work, so it is parked with the reason."""


class Gone(Exception):
    """What the bot was answering is deleted, blocked or gated, so the reply is dropped."""
