"""The comparison of one parameter between two independent posteriors, by quadrature."""

from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.analytic.distributions.combined import DIFFERENCE, ODDS_RATIO, RATIO, Combined
from conjcheck.analytic.distributions.ladder import Ladder
from conjcheck.analytic.distributions.tabulated import Circular
from conjcheck.analytic.reference import Reference, Seed

OPERATIONS = {"difference": DIFFERENCE, "ratio": RATIO, "odds_ratio": ODDS_RATIO}
# The contrasts that suit a parameter of each support. Any other has only the difference.
CONTRASTS = {
    Support.UNIT: tuple(OPERATIONS),
    Support.SIMPLEX: tuple(OPERATIONS),
    Support.POSITIVE: ("difference", "ratio"),
}
# A bound on what quadrature adds to the error of a contrast's CDF.
QUADRATURE_ERROR = 1e-6
# A ratio is summarised only if each posterior has less probability than this below zero.
_MOST_NEGATIVE_MASS = 0.001
_MOST_NAMES_LISTED = 30


class HasMarginals(Protocol):
    """What a contrast needs of a `Model` or a `Reference`."""

    @property
    def variables(self) -> tuple[Variable, ...]: ...

    @property
    def marginals(self) -> Mapping[str, Distribution]: ...


def compared_parameter(variables: tuple[Variable, ...], parameter: str | None) -> str:
    """Return the entry to compare: the one that was named or, by default, the first variable if that is a scalar."""
    names = [name for variable in variables for name in variable.entries]
    if parameter is None:
        if len(variables[0].entries) > 1:
            raise InputError(f"name the parameter to compare, one of: {', '.join(names[:_MOST_NAMES_LISTED])}")
        return names[0]
    if parameter not in names:
        raise unknown("parameter", parameter, names)
    return parameter


def _ladder(posterior: HasMarginals, parameter: str) -> Ladder:
    """Return the quadrature rule for one posterior's marginal."""
    if parameter not in posterior.marginals:
        raise InputError(f"a contrast needs {parameter} in both posteriors")
    marginal = posterior.marginals[parameter]
    if isinstance(marginal, Circular) or is_discrete(marginal):
        raise InputError(f"a contrast is for continuous parameters that are not angles, which {parameter} is not")
    return Ladder(marginal)


def require_resolved(first: Ladder, second: Ladder) -> None:
    """Refuse two distributions that may both be so near the same end that floats cannot say which is greater."""
    tie_probability = first.end_masses @ second.end_masses
    if tie_probability > QUADRATURE_ERROR / 10:
        raise InputError(
            "both posteriors pile up too near the same end of their range to be compared; "
            "give the prior more weight, as the reference prior has"
        )


class Contrast(Reference):
    """One parameter in a first posterior against a second, as `conjcheck.contrast` returns it.

    Its marginals are the `difference`, the `ratio` and, for probabilities, the `odds_ratio`.

    Parameters
    ----------
    first, second : Model or Reference
        Two independent posteriors.
    parameter : str, optional
        The entry to compare, such as "rate" or "w[x]". By default it is the first, unless that is part of a vector.

    Examples
    --------
    A Beta(2, 1) variable has the mean 2/3, which is also its chance of exceeding a uniform one.

    >>> import conjcheck as cc
    >>> contrast = cc.contrast(cc.BetaBinomial(alpha=2, beta=1), cc.BetaBinomial(alpha=1, beta=1))
    >>> round(contrast.probability_greater, 4)
    0.6667
    """

    name = "contrast"

    def __init__(self, first: HasMarginals, second: HasMarginals, parameter: str | None = None) -> None:
        self.parameter = compared_parameter(first.variables, parameter)
        self._first = _ladder(first, self.parameter)
        self._second = _ladder(second, self.parameter)
        require_resolved(self._first, self._second)
        # A conjugate model has no error of its own.
        self.error = QUADRATURE_ERROR + (getattr(first, "error", 0.0) + getattr(second, "error", 0.0))

        names = ["difference", "ratio"]
        if self._is_probability(first.variables):
            names.append("odds_ratio")
        self._distributions = {name: Combined(self._first, self._second, OPERATIONS[name]) for name in names}
        # A ratio of means whose signs are in doubt has no useful summary, though `marginal` still gives it.
        is_positive = all(arm.distribution.cdf(0) < _MOST_NEGATIVE_MASS for arm in (self._first, self._second))
        summarised = names if is_positive else ["difference"]
        self.marginals = {name: self._distributions[name] for name in summarised}
        self.variables = tuple(Variable(name, Support.BY_ENTRY) for name in summarised)

    def _is_probability(self, variables: tuple[Variable, ...]) -> bool:
        """Return whether the parameter lies between 0 and 1, and is not a rate that only its prior keeps there."""
        for variable in variables:
            if variable.name == self.parameter and variable.support is Support.POSITIVE:
                return False
        return all(arm.line_map.lower >= 0 and arm.line_map.upper <= 1 for arm in (self._first, self._second))

    @cached_property
    def probability_greater(self) -> float:
        """The probability that the parameter is greater in the first than in the second."""
        return float(self.marginals["difference"].sf(0.0))

    def marginal(self, name: str) -> Distribution:
        """Return the "difference", "ratio" or "odds_ratio", which behaves like a frozen SciPy distribution."""
        if name not in self._distributions:
            raise unknown("contrast", name, self._distributions)
        return self._distributions[name]

    def summary(self) -> pd.DataFrame:
        """Return each contrast's mean, sd, median and central 95% interval. The note says why a value is missing."""
        return super().summary().drop(columns="map")

    def of_draws(self, first: Values, second: Values) -> dict[str, Array]:
        """Return draws of each contrast, from draws of the parameter in the two posteriors."""
        with np.errstate(all="ignore"):
            return {variable.name: OPERATIONS[variable.name].combine(first, second) for variable in self.variables}

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(seed)
        first = self._first.rvs(size, rng)
        second = self._second.rvs(size, rng)
        return self.of_draws(first, second)

    def __repr__(self) -> str:
        return f"<Contrast in {self.parameter}: the first is greater with probability {self.probability_greater:.6g}>"
