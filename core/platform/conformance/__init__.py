"""Checks that an adapter keeps the promises of `platform.py`. They are `denizen.testing`."""
