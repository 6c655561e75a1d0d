"""What an engine is asked for, and what it returns."""

import time
from typing import NamedTuple

import numpy as np


class SamplingPlan(NamedTuple):
    """The size and the manner of one run. `draws` and `tune` count the kept and the tuning steps of each chain."""

    chains: int
    draws: int
    tune: int
    seed: int
    # Smaller steps and a better geometry, at a higher cost: for a second try.
    careful: bool = False
    # As a user would run the sampler: at its own defaults, and always in the target's own coordinates.
    as_given: bool = False
    # For a density that may fall off steeply, as that of a scale does when few data inform it.
    small_steps: bool = False

    @property
    def target_accept(self) -> float:
        """The acceptance rate to which NUTS tunes its step size. A higher one gives smaller steps."""
        if self.careful:
            return 0.98
        if self.small_steps:
            return 0.95
        return 0.8 if self.as_given else 0.85


class Chains(NamedTuple):
    """The kept draws of one run, and what they cost."""

    positions: np.ndarray  # (chain, draw, free coordinate)
    divergences: int
    # CPU time, with tuning and without compiling.
    seconds: float | None = None
    # The evaluations of the gradient that the kept draws took.
    gradients: int | None = None
    # Whether the engine moved in whitened coordinates of its own.
    whitened: bool = False
    # The engine's estimate, and its standard error.
    log_evidence: tuple[float, float] | None = None


def pooled_evidence(estimates: np.ndarray, stages: float, particles: int) -> tuple[float, float]:
    """Returns the mean of independent SMC runs' log evidences, and its standard error.

    A few runs say little of their own scatter, so the error has a floor. A stage that keeps half the effective
    particles adds 1 / particles to the variance even if they are independent (Del Moral et al., 2006). Kernels that are
    fitted to the particles add as much again, and a bias.
    """
    observed_variance = np.var(estimates, ddof=1) if len(estimates) > 1 else 0.0
    least_variance = 4 * stages / particles
    variance = max(least_variance, 2 * observed_variance)
    return float(np.mean(estimates)), float(np.sqrt(variance / len(estimates)))


class Stopwatch:
    """CPU seconds of all threads since the first `start`, which an engine calls once it has compiled."""

    def __init__(self) -> None:
        self._began: float | None = None

    def start(self, **_: object) -> None:
        """Starts it, unless it is running. It ignores keywords, so that PyMC can call it after each draw."""
        if self._began is None:
            self._began = time.process_time()

    @property
    def seconds(self) -> float | None:
        return None if self._began is None else time.process_time() - self._began
