"""The error that only the operator can fix."""


class OperatorError(Exception):
    """A problem that the operator can fix.

    Its message is one line that names the file or service, the cause and the fix.
    """
