"""The smallest errors that a set of tests would not have let pass."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri, stdtrit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.error_bars import Precise
from conjcheck.validation.checks.draws.scores import normal_scores
from conjcheck.validation.checks.draws.statistics import ERROR_GAIN, Test
from conjcheck.validation.limits import COARSEST
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import LEAST_ESS, SUSPECT_BELOW

# The promise is 95 times in 100. The margin is for the ESS, which differs from run to run.
_POWER_Z = float(ndtri(0.975))
# Draws without end leave the resolution that the reference itself allows. It is stated if coarser than the second.
_ENDLESS, _NOTABLE_FLOOR = Precise(1e15, 1e15), 0.01


def _critical(terms: int, df: float) -> float:
    return float(-stdtrit(df, SUSPECT_BELOW / terms / 2))


def of_mean(precision: Precise, terms: int, reference_error: float = 0.0) -> float:
    """In posterior sds. A shift moves the normal scores at least this far, whatever the distribution."""
    return (_critical(terms, precision.df) + _POWER_Z) / np.sqrt(precision.ess) + 2 * ERROR_GAIN * reference_error


def of_sd(precision: Precise, terms: int, reference_error: float = 0.0) -> float:
    """As a fraction of the sd of the normal scores. Too large an sd is the harder to see."""
    step = np.sqrt(2 / (9 * precision.ess))
    centre = 1 - step**2
    ratio = (centre + _critical(terms, precision.df) * step) / max(centre - _POWER_Z * step, 0.01)
    return float(ratio**1.5 - 1) + 2 * ERROR_GAIN * reference_error


def _stretch_gain(values: Array, z: Array, centre: float) -> float:
    """How much of a stretch of the values about `centre` shows in their normal scores: less under heavy tails."""
    order = np.argsort(values, axis=None)
    values, z = values.ravel()[order], z.ravel()[order]
    moved = (np.interp(centre + 1.05 * (values - centre), values, z) - z) / 0.05
    return float(np.clip(np.nan_to_num(max(np.mean(moved * z), abs(np.mean(moved)) / np.sqrt(2)), nan=1), 0.3, 1))


def stretch_gains(reference: Reference, drawn: Drawn, scores: Mapping[str, Array]) -> dict[str, float]:
    """Derived quantities are tested, but a resolution is of the parameters that they follow from."""
    gains = {name: 1.0 for name in scores if name not in reference.derived}
    for name, values in reference.entries(drawn.values).items():
        if name in gains and reference.described[name]["sd"] and not is_discrete(reference.marginals[name]):
            even, z = drawn.evenly(values), drawn.evenly(normal_scores(scores[name]))
            gains[name] = _stretch_gain(even, z, reference.described[name]["mean"])
    return gains


def resolution_checks(tests: list[Test], gains: Mapping[str, float], reference_error: float) -> list[Check]:
    """Of the quantities in `gains`, each from its own ESS: antithetic chains estimate means well and spreads badly."""
    terms = sum(test.terms for test in tests)
    means = {t.quantity: t for t in tests if t.statistic == "mean" and t.quantity in gains}
    spreads = {t.quantity: t for t in tests if t.statistic == "spread" and t.quantity in gains}
    checks = []
    kinds = zip(("resolution", "sd resolution"), (of_mean, of_sd), (means, spreads), COARSEST, strict=True)
    for statistic, resolution, own, limit in kinds:
        divisors = gains if own is spreads else dict.fromkeys(gains, 1.0)
        found = {name: resolution(test.joint, terms, reference_error) / divisors[name] for name, test in own.items()}
        name = max(found, key=found.__getitem__)
        checks.append(Check.diagnostic(name, statistic, found[name] <= limit, value=found[name], tolerance=limit))
        name = max(own, key=lambda name: 1 / (own[name].reference_ess * divisors[name] ** 2))
        floor = resolution(_ENDLESS.beside(own[name].reference_ess), terms, reference_error) / divisors[name]
        if floor > _NOTABLE_FLOOR:
            checks.append(
                Check.diagnostic(name, f"reference {statistic}", floor <= limit, value=floor, tolerance=limit)
            )
    slowest = min((*means.values(), *spreads.values()), key=lambda test: test.ess)
    enough = slowest.ess >= LEAST_ESS
    return [Check.diagnostic(slowest.quantity, "least ESS", enough, value=slowest.ess, tolerance=LEAST_ESS), *checks]
