"""The exact distribution of a weighted sum of parameters, for normal and t vectors and for Dirichlet probabilities."""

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


def _sum_of_probabilities(alpha: Array, weights: Array) -> Shifted | None:
    """Return the distribution of weights · p for p ~ Dirichlet(alpha), if the weights take two or three values.

    Categories of equal weight merge into one, whose alpha is their total. The probabilities sum to one, so the least
    weight is a constant, and each other category adds its probability times the excess of its weight over that.
    """
    distinct_weights, group_of_category = np.unique(weights, return_inverse=True)
    group_alpha = np.bincount(group_of_category, alpha)
    least_weight = distinct_weights[0]
    excess = distinct_weights - least_weight
    if len(distinct_weights) == 2:
        return stats.beta(group_alpha[1], group_alpha[0], scale=excess[1]), least_weight
    if len(distinct_weights) != 3:
        return None
    # The total probability of the upper two groups, and its split between them, are independent betas. The sum is that
    # total times their mean excess, which is written as a ratio so that `Combined` can take it.
    mean_excess = stats.beta(group_alpha[2], group_alpha[1], loc=excess[1], scale=excess[2] - excess[1])
    reciprocal_total = stats.betaprime(group_alpha[0], group_alpha[1] + group_alpha[2], loc=1)
    return Combined(Ladder(mean_excess), Ladder(reciprocal_total), RATIO), least_weight


def combination(model: Model, terms: Mapping[str, float]) -> Shifted | None:
    """Return the distribution of the sum of these entries times their weights, or None if it is not a known one."""
    candidates = [variable for variable in model.variables if terms.keys() <= variable.entries.keys()]
    if not candidates:  # the entries belong to several variables
        return None
    variable = candidates[0]
    weights = np.array([terms.get(name, 0.0) for name in variable.entries])
    if isinstance(model, DirichletPrior):
        return _sum_of_probabilities(model.alpha, weights)
    joint = model.marginal(variable.name)
    if isinstance(joint, Elliptical):
        return joint.along(weights), 0.0
    return None
