"""Pairs of simulated fits, of one posterior or of two."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from tests.models.draws.scenarios import chains


class TwoFits(NamedTuple):
    draws: Callable
    are_same: bool
    runs: int = 300


def normal(rng, lag_one=0.45, length=1000, shift=0.0, stretch=1.0, correlation=0.3):
    first, second = np.moveaxis(chains(rng, 2, lag_one=lag_one, length=length), -1, 0)
    return {"a": shift + stretch * first, "b": correlation * first + np.sqrt(1 - correlation**2) * second}


def awkward(rng):
    """With no mean, with a rare value, and with few values."""
    uniform = special.ndtr(chains(rng, 3, length=1000))
    return {
        "ratio": stats.cauchy.ppf(uniform[..., 0]),
        "rare": uniform[..., 1] < 0.01,
        "count": np.floor(3 * uniform[..., 2] ** 2),
    }


def _beside_normal(**changes):
    return lambda rng: (normal(rng), normal(rng, **changes))


PAIRS_OF_FITS = {
    "normal, 4 × 1,000 each": TwoFits(_beside_normal(), True, 30_000),
    "slow beside antithetic": TwoFits(lambda rng: (normal(rng, 0.9), normal(rng, -0.7)), True, 10_000),
    "short beside long": TwoFits(lambda rng: (normal(rng, length=150), normal(rng, length=2500)), True, 5000),
    "no mean, or discrete": TwoFits(lambda rng: (awkward(rng), awkward(rng)), True, 5000),
    "mean off by 0.25 sd": TwoFits(_beside_normal(shift=0.25), False),
    "sd 20% too large": TwoFits(_beside_normal(stretch=1.2), False),
    "correlation 0.55 for 0.3": TwoFits(_beside_normal(correlation=0.55), False),
}
