"""Models of every kind that `cc.solve` takes, and traps for it. Importing a module registers its families."""

from benchmarks.solved.problem import FAMILIES
from benchmarks.solved.zoo import counts, hierarchies, mixtures, pairs, regressions, series, smooth, traps

__all__ = ["FAMILIES", "counts", "hierarchies", "mixtures", "pairs", "regressions", "series", "smooth", "traps"]
