"""Waiting, and what to do about a missing service."""

import asyncio
import inspect
import os

import pytest


async def eventually(probe, timeout=120):
    """Return the probe's first true result. The time-out is a guard, not a speed target."""
    async with asyncio.timeout(timeout):
        while True:
            result = probe()
            if inspect.isawaitable(result):
                result = await result
            if result:
                return result
            await asyncio.sleep(0.05)


def missing(what_to_install):
    """Skip the test, except in CI, which must install all that it needs."""
    if os.environ.get("CI"):
        pytest.fail(what_to_install)
    pytest.skip(what_to_install)
