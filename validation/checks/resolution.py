"""The smallest errors that a set of tests would not have let pass."""

import numpy as np
from scipy.special import ndtri, stdtrit

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.checks.error_bars import Precise
from conjcheck.validation.checks.statistics import ERROR_GAIN
from conjcheck.validation.results.verdicts import SUSPECT_BELOW

# The promise is 95 times in 100. The margin is for the ESS, which differs from run to run.
_POWER_Z = float(ndtri(0.975))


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


def stretch_gain(values: Array, z: Array, centre: float) -> float:
    """How much of a stretch of the values about `centre` shows in their normal scores: less under heavy tails."""
    order = np.argsort(values, axis=None)
    values, z = values.ravel()[order], z.ravel()[order]
    moved = (np.interp(centre + 1.05 * (values - centre), values, z) - z) / 0.05
    return float(np.clip(np.nan_to_num(max(np.mean(moved * z), abs(np.mean(moved)) / np.sqrt(2)), nan=1), 0.3, 1))
