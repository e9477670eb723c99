"""Test an adapter of your own: await each of `CHECKS` with a new `Stage`."""

from denizen.core.conformance.checks import CHECKS
from denizen.core.conformance.stage import Stage

__all__ = ["CHECKS", "Stage"]
