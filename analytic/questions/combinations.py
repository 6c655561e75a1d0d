"""Weighted sums of parameters, where their distribution is known."""

from collections.abc import Mapping

import numpy as np
from scipy import stats

from conjcheck.analytic.conjugate.dirichlet import DirichletPrior
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.combined import RATIO, Combined
from conjcheck.analytic.distributions.elliptical import Elliptical
from conjcheck.analytic.distributions.ladder import Ladder
from conjcheck.analytic.updating.model import Model

# A distribution, and a constant to add to it.
type Shifted = tuple[Distribution, float]


def _of_probabilities(alpha: Array, weights: Array) -> Shifted | None:
    """Categories of equal weight merge. Of three, the upper two's total and its split are independent betas."""
    levels, merged = np.unique(weights, return_inverse=True)
    sizes, heights = np.bincount(merged, alpha), levels - levels[0]
    if len(levels) == 2:
        return stats.beta(sizes[1], sizes[0], scale=heights[1]), levels[0]
    if len(levels) != 3:
        return None
    split = stats.beta(sizes[2], sizes[1], heights[1], heights[2] - heights[1])
    reciprocal_total = stats.betaprime(sizes[0], sizes[1] + sizes[2], loc=1)
    return Combined(Ladder(split), Ladder(reciprocal_total), RATIO), levels[0]


def combination(model: Model, terms: Mapping[str, float]) -> Shifted | None:
    """The sum of these entries times their weights; None if it is not a known distribution."""
    variable = next((each for each in model.variables if terms.keys() <= each.entries.keys()), None)
    if variable is None:
        return None
    weights = np.array([terms.get(name, 0.0) for name in variable.entries])
    if isinstance(model, DirichletPrior):
        return _of_probabilities(model.alpha, weights)
    joint = model.marginal(variable.name)
    return (joint.along(weights), 0.0) if isinstance(joint, Elliptical) else None
