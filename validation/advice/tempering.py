"""What the advisers of a solved model share: solving it again under weakened priors, and measuring the result."""

from typing import NamedTuple

from conjcheck.analytic.distributions.base import Distribution, describe, is_discrete
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.results.estimates import errors_in
from conjcheck.validation.results.records.base import Summary

# The powers of a prior that stand for having none. The first that can be solved is used.
FAINT_POWERS = (0.001, 0.1)
# Advice is not worth the minutes that a harder posterior can take. This is a multiple of the model's own work.
EFFORT = 10.0
# Beside the check of a fit, each faint prior gets this multiple. So do all the weaker ones together, unless a
# question rests on them.
BRIEF_EFFORT = 1.0
# The levels of a normal's quantiles at one sd below and above its mean.
SD_BELOW = 0.1587
SD_ABOVE = 0.8413
# A discrete entry that hardly varies is still given this width.
_LEAST_DISCRETE_WIDTH = 0.25


class CentreAndWidth(NamedTuple):
    centre: float
    width: float


def centre_and_width(marginal: Distribution) -> CentreAndWidth:
    """Measures that heavy tails do not sway. For a normal or a discrete marginal, they are the mean and the sd."""
    if is_discrete(marginal):
        return CentreAndWidth(float(marginal.mean()), max(float(marginal.std()), _LEAST_DISCRETE_WIDTH))
    lower, median, upper = marginal.ppf([SD_BELOW, 0.5, SD_ABOVE])
    return CentreAndWidth(float(median), max(float(upper - lower) / 2, 1e-300))


def summary_of(solution: Solution, entry: str) -> Summary:
    return Summary(**describe(solution.marginals[entry]), errors=errors_in(solution, entry))
