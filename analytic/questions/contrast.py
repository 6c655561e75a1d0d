"""One parameter in two independent posteriors."""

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
CONTRASTS = {
    Support.UNIT: tuple(OPERATIONS),
    Support.SIMPLEX: tuple(OPERATIONS),
    Support.POSITIVE: ("difference", "ratio"),
}
QUADRATURE_ERROR = 1e-6


class Posterior(Protocol):
    @property
    def variables(self) -> tuple[Variable, ...]: ...

    @property
    def marginals(self) -> Mapping[str, Distribution]: ...


def compared_parameter(variables: tuple[Variable, ...], parameter: str | None) -> str:
    """The one that was named; by default the first, unless that is a vector."""
    names = [name for variable in variables for name in variable.entries]
    if parameter is None and len(variables[0].entries) > 1:
        raise InputError(f"name the parameter to compare, one of: {', '.join(names[:30])}")
    if parameter is not None and parameter not in names:
        raise unknown("parameter", parameter, names)
    return parameter or names[0]


def _ladder(posterior: Posterior, parameter: str) -> Ladder:
    if parameter not in posterior.marginals:
        raise InputError(f"a contrast needs {parameter} in both posteriors")
    marginal = posterior.marginals[parameter]
    if isinstance(marginal, Circular) or is_discrete(marginal):
        raise InputError(f"a contrast is for continuous parameters that are not angles, which {parameter} is not")
    return Ladder(marginal)


def require_resolved(first: Ladder, second: Ladder) -> None:
    if first.beyond @ second.beyond > QUADRATURE_ERROR / 10:
        raise InputError(
            "both posteriors pile up too near the same end of their range to be compared; "
            "give the prior more weight, as the reference prior has"
        )


class Contrast(Reference):
    """The first against the second: their difference, their ratio and, for probabilities, their odds ratio."""

    name = "contrast"

    def __init__(self, first: Posterior, second: Posterior, parameter: str | None = None) -> None:
        self.parameter = compared_parameter(first.variables, parameter)
        self._arms = _ladder(first, self.parameter), _ladder(second, self.parameter)
        require_resolved(*self._arms)
        self.error = QUADRATURE_ERROR + sum(getattr(posterior, "error", 0.0) for posterior in (first, second))
        is_probability = all(arm.chart.lower >= 0 and arm.chart.upper <= 1 for arm in self._arms) and all(
            variable.support is not Support.POSITIVE for variable in first.variables if variable.name == self.parameter
        )
        offered = [name for name in OPERATIONS if name != "odds_ratio" or is_probability]
        self._offered = {name: Combined(*self._arms, OPERATIONS[name]) for name in offered}
        # A ratio of means whose signs are in doubt has no useful summary.
        is_positive = all(arm.distribution.cdf(0) < 0.001 for arm in self._arms)
        self.marginals = {name: each for name, each in self._offered.items() if name == "difference" or is_positive}
        self.variables = tuple(Variable(name, Support.BY_ENTRY) for name in self.marginals)

    @cached_property
    def probability_greater(self) -> float:
        """The probability that the parameter is greater in the first than in the second."""
        return float(self.marginals["difference"].sf(0.0))

    def marginal(self, name: str) -> Distribution:
        """One of difference, ratio and odds_ratio, like a frozen SciPy distribution."""
        if name not in self._offered:
            raise unknown("contrast", name, self._offered)
        return self._offered[name]

    def summary(self) -> pd.DataFrame:
        """Mean, sd, median and central 95% interval. The note says why a value is missing."""
        table = pd.DataFrame.from_dict(self.described, orient="index")
        return table[["mean", "sd", "median", "lower", "upper"]].astype(float).assign(note=table["note"])

    def of_draws(self, first: Values, second: Values) -> dict[str, Array]:
        """Each contrast, from draws of the parameter in the two posteriors."""
        with np.errstate(all="ignore"):
            return {each.name: OPERATIONS[each.name].combine(first, second) for each in self.variables}

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(seed)
        return self.of_draws(
            *(arm.chart.inside(arm.distribution.rvs(size=size, random_state=rng)) for arm in self._arms)
        )

    def __repr__(self) -> str:
        return f"<Contrast in {self.parameter}: the first is greater with probability {self.probability_greater:.6g}>"
