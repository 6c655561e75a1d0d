"""Every model of the hunt, by name."""

from benchmarks.solved.hunt import fifth, first, fourth, second, sixth, third
from benchmarks.solved.hunt.case import CASES

__all__ = ["CASES", "fifth", "first", "fourth", "second", "sixth", "third"]
