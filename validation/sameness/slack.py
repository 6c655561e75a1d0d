"""How far the gap between two right models may stray, because of their data's digits and their own solvers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.checks.density.differences import INNER_SOLVER
from conjcheck.validation.sameness.gaps import Located

# In log density. Data in single precision usually move the likelihood by less than the first. They may move it further
# where a location is thousands of sds from 0, and are allowed up to the second, which shifts a mean by under 0.01 sd.
_LEAST_FOR_DATA = 1e-4
_MOST_FOR_DATA = 0.02
_SINGLE_PRECISION = float(np.finfo(np.float32).eps)
_POINTS = 32


class Slack(NamedTuple):
    whole: float
    # What is allowed in the prior, or in a term of one variable alone.
    of_prior: float


def slack_of(models: Sequence[Located]) -> Slack:
    of_prior = max(_rounding(each.side.log_prior, each) for each in models)
    if any(each.side.model.has_inner_solver for each in models):
        return Slack(INNER_SOLVER, of_prior)
    of_data = max(_rounding(each.side.log_density, each) for each in models)
    return Slack(max(_LEAST_FOR_DATA, of_data, of_prior), of_prior)


def _rounding(log_density: Callable[[Array], Array | None], located: Located) -> float:
    """To round a datum does as much as to round the location that it is compared with, which can be measured."""
    draws = located.draws[:, :_POINTS]
    signs = np.random.default_rng(0).choice([-1, 1], draws.shape) * ~located.side.is_discrete[:, None]
    exact = log_density(draws)
    rounded = log_density(draws * (1 + _SINGLE_PRECISION * signs))
    if exact is None or rounded is None:
        return 0.0
    changes = np.nan_to_num(np.abs(rounded - exact), nan=0, posinf=0)
    return min(float(changes.max()), _MOST_FOR_DATA)
