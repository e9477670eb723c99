"""The HTTP server of `denizen run`."""
