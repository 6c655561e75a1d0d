"""Every model of the hunt, by name."""

from benchmarks.solved.hunt import first, fourth, second, third
from benchmarks.solved.hunt.case import CASES

__all__ = ["CASES", "first", "fourth", "second", "third"]
