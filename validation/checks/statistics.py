"""Tests that scores shaped (chain, draw) are uniform, and independent, each at its own effective sample size."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri, stdtr, stdtrit, xlogy

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.validation.checks.scores import normal_scores
from conjcheck.validation.results.verdicts import DISAGREE_BELOW

_TAILS = {"lower 1% tail": 0.01, "lower 5% tail": 0.05, "upper 5% tail": 0.95, "upper 1% tail": 0.99}
_QUARTILES = {"lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75}
_WAVES = (3, 4, 5, 6, 7, 8, 10, 12, 16, 24)
POWER_Z = float(ndtri(0.95))


class Test(NamedTuple):
    """The most extreme of `terms` statistics of one kind."""

    quantity: str
    statistic: str
    z: float
    ess: float
    terms: int = 1

    @property
    def p(self) -> float:
        return float(2 * stdtr(_df(self.ess), -abs(self.z)))


def _df(ess: float) -> float:
    """An ESS is itself an estimate, about as precise as a variance from a sixth as many draws."""
    return max(ess / 6, 1)


def effective_size(values: Array) -> float:
    """ArviZ's ESS of the mean, never above the number of draws."""
    with np.errstate(all="ignore"):
        return float(np.fmin(array_stats.ess(values, method="mean"), values.size))


def critical_z(terms: int, ess: float) -> float:
    return float(-stdtrit(_df(ess), DISAGREE_BELOW / terms / 2))


def _most_extreme(
    quantity: str, effects: Array, describe: Callable[[int], tuple[str, Array]], most_ess: float, terms: int = 0
) -> Test:
    """`effects` are z-scores per root draw. An ESS is costly, and is worked out only where it could matter."""
    best = Test(quantity, "", 0.0, most_ess)
    for index in np.argsort(-np.abs(effects))[:60]:
        if best.statistic and abs(effects[index]) * np.sqrt(most_ess) <= abs(best.z):
            break
        statistic, series = describe(index)
        ess = min(effective_size(series), most_ess)
        if not best.statistic or abs(effects[index]) * np.sqrt(ess) > abs(best.z):
            best = Test(quantity, statistic, float(effects[index] * np.sqrt(ess)), ess)
    return best._replace(terms=terms or len(effects))


def _signed_deviance(share: Values, level: Values) -> Values:
    """Closer to normal than the plain z of a proportion when few draws are expected."""
    deviance = 2 * (xlogy(share, share / level) + xlogy(1 - share, (1 - share) / (1 - level)))
    return np.sign(share - level) * np.sqrt(np.maximum(deviance, 0))


def _levels(quantity: str, uniform: Array, levels: Mapping[str, float], most_ess: float) -> Test:
    names, cuts = list(levels), np.array(list(levels.values()))
    effects = _signed_deviance(np.array([np.mean(uniform < cut) for cut in cuts]), cuts)
    return _most_extreme(quantity, effects, lambda i: (names[i], 1.0 * (uniform < cuts[i])), most_ess)


def _wave(uniform: Array, order: int) -> Array:
    return np.sqrt(2) * np.cos(order * np.pi * uniform)


def moment_tests(quantity: str, uniform: Array) -> tuple[Test, Test]:
    z = normal_scores(uniform)
    mean_ess, spread_ess = effective_size(z), effective_size(z**2)
    # Wilson and Hilferty's cube root makes a chi-squared mean normal.
    variance = 2 / (9 * spread_ess)
    spread = (np.cbrt(np.mean(z**2)) - 1 + variance) / np.sqrt(variance)
    return Test(quantity, "mean", float(z.mean() * np.sqrt(mean_ess)), mean_ess), Test(
        quantity, "spread", float(spread), spread_ess
    )


def uniformity_tests(quantity: str, uniform: Array) -> list[Test]:
    mean, spread = moment_tests(quantity, uniform)
    waves = np.array([_wave(uniform, order).mean() for order in _WAVES])
    # A union bound, which holds under any autocorrelation; one wild draw would pass every other test.
    nearest_edge = max(min(uniform.min(), 1 - uniform.max()), 1e-17)
    wildest = -stdtrit(_df(uniform.size), min(0.5, uniform.size * nearest_edge))
    return [
        mean,
        spread,
        # A tail that was visited too seldom also looks too well mixed, so its ESS is held to the moments'.
        _levels(quantity, uniform, _TAILS, min(mean.ess, spread.ess)),
        _levels(quantity, uniform, _QUARTILES, uniform.size),
        _most_extreme(quantity, waves, lambda i: ("shape", _wave(uniform, _WAVES[i])), uniform.size),
        Test(quantity, "most extreme draw", float(wildest), uniform.size),
    ]


def dependence_test(scores: Mapping[str, Array]) -> Test:
    """Products of two independent scores, or of waves in them, all have mean zero and variance one."""
    names, shape = list(scores), next(iter(scores.values())).shape
    orders = (2, 3, 4) if len(names) <= 12 else (2,)
    basis = np.array([f.ravel() for u in scores.values() for f in (normal_scores(u), *(_wave(u, k) for k in orders))])
    owner = np.arange(len(basis)) // (len(orders) + 1)
    left, right = np.nonzero(owner[:, None] < owner[None, :])

    def describe(index: int) -> tuple[str, Array]:
        i, j = left[index], right[index]
        return f"dependence of {names[owner[i]]} and {names[owner[j]]}", (basis[i] * basis[j]).reshape(shape)

    effects = (basis @ basis.T)[left, right] / basis.shape[1]
    return _most_extreme("joint distribution", effects, describe, basis.shape[1])
