"""The log density that a sampler recorded beside its draws."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.draws.arrays import as_array

# Among a sampler's statistics: Stan's, PyMC's and ArviZ's, nutpie's and NumPyro's.
_STATISTIC_NAMES = ("lp__", "lp", "logp", "potential_energy")
# Among the draws themselves, where lp may be a linear predictor.
COLUMN_NAMES = ("lp__", "lp")
# With PyMC's Metropolis or slice steps beside NUTS, lp is of a point part way through a sweep.
_OF_OTHER_STEPS = ("accepted", "nstep_in")


class RecordedDensity(NamedTuple):
    name: str
    # Shaped (chain, draw).
    values: Array
    # Whether its name or its place leaves no doubt of what it is.
    is_named_surely: bool


def recorded_density(
    arrays: Mapping[str, Any], statistics: Mapping[str, Any], variables: Collection[str], shape: tuple[int, int]
) -> RecordedDensity | None:
    """`arrays` are the draws, `statistics` any group of the sampler's own, and `variables` the model's names."""
    if any(name in statistics for name in _OF_OTHER_STEPS):
        return None
    candidates = [(name, statistics[name], True) for name in _STATISTIC_NAMES if name in statistics]
    candidates += [
        (name, arrays[name], name == "lp__") for name in COLUMN_NAMES if name in arrays and name not in variables
    ]
    for name, given, is_sure in candidates:
        with suppress(InputError):  # a column that is not needed may hold anything
            values = np.atleast_2d(as_array(name, given))
            # Stan's variational draws have a column of zeros.
            if values.shape == shape and np.unique(values).size > 1:
                return RecordedDensity(name, values, is_sure)
    return None
