"""Test an adapter of your own: await each of `CHECKS` with a new `Stage`."""

from denizen.core.platform.conformance.checks import CHECKS
from denizen.core.platform.conformance.stage import Stage

__all__ = ["CHECKS", "Stage"]
