"""The distribution of a ready model's rows under posterior draws, for the check of its fit and its figures."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params


class _LogitNormalBinomial(NamedTuple):
    """As much of a frozen SciPy distribution as a replicate needs."""

    trials: Array
    mu: Array
    tau: Array

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Array:
        return random_state.binomial(self.trials, special.expit(random_state.normal(self.mu, self.tau, size)))


def new_groups(draws: Mapping[str, Array], rows: Rows) -> Any:
    """Shaped (draw, group). Each replicate has groups of its own: with the fitted effects, any data would fit."""
    mu = draws["mu"][:, None]
    if "se" in rows.columns:
        mean = mu + draws["slope"] @ rows["x"].T if "x" in rows.columns else mu
        return stats.norm(mean, np.hypot(draws["tau"][:, None], rows["se"]))
    if "tau" in draws:
        return _LogitNormalBinomial(rows["trials"].astype(np.int64), mu, draws["tau"][:, None])
    if "trials" in rows.columns:
        kappa = draws["kappa"][:, None]
        return stats.betabinom(rows["trials"].astype(np.int64), mu * kappa, (1 - mu) * kappa)
    shape = draws["shape"][:, None]
    return stats.nbinom(shape, shape / (shape + mu * rows["exposure"]))


def new_lifetimes(draws: Mapping[str, Array], rows: Rows) -> Any:
    """Shaped (draw, row)."""
    return stats.weibull_min(draws["shape"][:, None], scale=draws["scale"][:, None] * np.ones(len(rows)))


def weibull_survival(draws: Params, rng: np.random.Generator) -> Callable[[float], Array]:
    """From a time to the share that survives it, shaped (draw, 1)."""
    scale = np.asarray(draws["scale"])[:, None]
    shape = np.asarray(draws["shape"])[:, None]
    return lambda time: np.exp(-((time / scale) ** shape))
