"""The error that only the operator can fix."""


class OperatorError(Exception):
    """Its message is one line that names the file or service, the cause and the fix."""
