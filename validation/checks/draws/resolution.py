"""The resolution of a set of tests: the smallest error in a mean or an sd that they would catch 95 times in 100.

`terms` is the number of statistics that share the tests' level, and `reference_error` is the bias of the exact CDFs.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import ndtri, stdtrit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.error_bars import EffectiveSize
from conjcheck.validation.checks.draws.scores import normal_scores
from conjcheck.validation.checks.draws.statistics import ERROR_GAIN, Test
from conjcheck.validation.limits import COARSEST
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import LEAST_ESS, SUSPECT_BELOW

# The promise is 95 times in 100. The margin is for the ESS, which differs from run to run.
_POWER_Z = float(ndtri(0.975))
# Draws without end, which leave only the resolution that the reference itself allows.
_ENDLESS = EffectiveSize(1e15, 1e15)
# That resolution is stated if it is coarser than this.
_NOTABLE_FLOOR = 0.01


def _critical_z(terms: int, df: float) -> float:
    """The z at which one of so many two-sided tests becomes suspect."""
    return float(-stdtrit(df, SUSPECT_BELOW / terms / 2))


def mean_resolution(size: EffectiveSize, terms: int, reference_error: float = 0.0) -> float:
    """The resolution of a mean, in posterior sds. Any shift moves the normal scores at least as far."""
    return (_critical_z(terms, size.df) + _POWER_Z) / np.sqrt(size.ess) + 2 * ERROR_GAIN * reference_error


def sd_resolution(size: EffectiveSize, terms: int, reference_error: float = 0.0) -> float:
    """The resolution of the sd of normal scores, as a fraction of it. Too large an sd is the harder to see."""
    # The cube root of the variance is normal, with this sd and mean.
    sd = np.sqrt(2 / (9 * size.ess))
    mean = 1 - sd**2
    cube_root_ratio = (mean + _critical_z(terms, size.df) * sd) / max(mean - _POWER_Z * sd, 0.01)
    return float(cube_root_ratio**1.5 - 1) + 2 * ERROR_GAIN * reference_error


def stretch_gains(reference: Reference, drawn: Drawn, scores: Mapping[str, Array]) -> dict[str, float]:
    """By quantity, the share of an error in its sd that shows in its normal scores. It is less under heavy tails.

    Derived quantities are left out. They are tested, but a resolution is of the parameters that they follow from.
    """
    gains = {name: 1.0 for name in scores if name not in reference.derived}
    for name, values in reference.entries(drawn.values).items():
        if name in gains and reference.described[name]["sd"] and not is_discrete(reference.marginals[name]):
            normal = drawn.resample_evenly(normal_scores(scores[name]))
            gains[name] = _stretch_gain(drawn.resample_evenly(values), normal, reference.described[name]["mean"])
    return gains


def _stretch_gain(values: Array, normal: Array, centre: float) -> float:
    """Stretches the values by 5% about `centre`, and measures how their `normal` scores respond."""
    order = np.argsort(values, axis=None)
    values = values.ravel()[order]
    normal = normal.ravel()[order]
    response = (np.interp(centre + 1.05 * (values - centre), values, normal) - normal) / 0.05
    gain_in_spread = np.mean(response * normal)
    gain_in_mean = abs(np.mean(response)) / np.sqrt(2)
    return float(np.clip(np.nan_to_num(max(gain_in_spread, gain_in_mean), nan=1), 0.3, 1))


def resolution_checks(tests: list[Test], gains: Mapping[str, float], reference_error: float) -> list[Check]:
    """The checks of the least ESS and of the coarsest resolutions, among the quantities in `gains`.

    Means and spreads each have their own ESS, since antithetic chains estimate means well and spreads badly.
    """
    terms = sum(test.terms for test in tests)
    means = [test for test in tests if test.statistic == "mean" and test.quantity in gains]
    spreads = [test for test in tests if test.statistic == "spread" and test.quantity in gains]

    def of_mean(size: EffectiveSize) -> float:
        return mean_resolution(size, terms, reference_error)

    def of_sd(size: EffectiveSize) -> float:
        return sd_resolution(size, terms, reference_error)

    slowest = min([*means, *spreads], key=lambda test: test.ess)
    is_enough = slowest.ess >= LEAST_ESS
    return [
        Check.diagnostic(slowest.quantity, "least ESS", is_enough, value=slowest.ess, tolerance=LEAST_ESS),
        *_coarsest("resolution", means, of_mean, dict.fromkeys(gains, 1.0), COARSEST.resolution),
        *_coarsest("sd resolution", spreads, of_sd, gains, COARSEST.sd_resolution),
    ]


def _coarsest(
    statistic: str,
    tests: list[Test],
    resolution_at: Callable[[EffectiveSize], float],
    gains: Mapping[str, float],
    limit: float,
) -> list[Check]:
    """The check of the coarsest resolution of one kind and, if it is notable, of the floor that the reference sets."""
    resolutions = {test.quantity: resolution_at(test.joint) / gains[test.quantity] for test in tests}
    name = max(resolutions, key=resolutions.__getitem__)
    checks = [Check.diagnostic(name, statistic, resolutions[name] <= limit, value=resolutions[name], tolerance=limit)]

    least_known = max(tests, key=lambda test: 1 / (test.reference_ess * gains[test.quantity] ** 2))
    name = least_known.quantity
    floor = resolution_at(_ENDLESS.beside(least_known.reference_ess)) / gains[name]
    if floor > _NOTABLE_FLOOR:
        checks.append(Check.diagnostic(name, f"reference {statistic}", floor <= limit, value=floor, tolerance=limit))
    return checks
