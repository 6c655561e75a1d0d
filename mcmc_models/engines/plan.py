"""What an engine is asked for, and what it returns."""

from typing import NamedTuple

import numpy as np


class Plan(NamedTuple):
    chains: int
    draws: int
    tune: int
    seed: int
    # Smaller steps and a better geometry, at a higher cost: for a second try.
    careful: bool = False

    @property
    def target_accept(self) -> float:
        return 0.98 if self.careful else 0.85


class Chains(NamedTuple):
    positions: np.ndarray  # (chain, draw, free coordinate)
    divergences: int
