"""A reference whose joint distribution is stated by the chain rule: each variable given those before it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtri

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.variables import Params, Point, flatten
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.frozen import Frozen, draw, is_multivariate
from conjcheck.analytic.reference import DensityReference, Pivot, Seed

_STANDARD_NORMAL = stats.norm()


class Chained(Frozen, DensityReference):
    """A joint distribution in closed form, which is all prior and has no data.

    `marginals` holds each variable's marginal distribution, as for `Frozen`. `given` maps a variable to a function from
    the earlier variables to its conditional distribution, whose entries are independent. A variable that is not in
    `given` is independent of those before it.
    """

    is_joint = True

    def __init__(
        self,
        marginals: Mapping[str, Any],
        given: Mapping[str, Callable[[Params], Distribution]] | None = None,
        log_evidence: float = 0.0,
    ) -> None:
        super().__init__(marginals)
        self._conditionals = given or {}
        self._log_evidence = log_evidence

    def _conditional(self, name: str, earlier: Params) -> Distribution:
        """Return a variable's distribution, given the values of the earlier ones."""
        if name in self._conditionals:
            return self._conditionals[name](earlier)
        return self._distributions[name]

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(seed)
        draws: dict[str, Array] = {}
        for variable in self.variables:
            draws[variable.name] = draw(variable, self._conditional(variable.name, draws), size, rng)
        return draws

    def pivots(self, params: Params) -> list[Pivot]:
        # The base class covers the multivariate variables. Here all pivots are independent, so they form one group.
        pivots = [pivot._replace(group="") for pivot in super().pivots(params)]
        for variable in self.variables:
            conditional = self._conditional(variable.name, params)
            values = np.asarray(params[variable.name])
            if variable.name in self._conditionals:
                scores = _normal_scores(conditional, values)
                for name, entry_scores in flatten([variable], {variable.name: scores}).items():
                    pivots.append(Pivot(f"{name} given those before", _STANDARD_NORMAL, entry_scores))
            elif not is_multivariate(conditional):
                for name, entry_values in self.entries({variable.name: values}).items():
                    pivots.append(Pivot(name, self.marginals[name], entry_values))
        return pivots

    def log_posterior(self, params: Params) -> Values:
        total = 0.0
        for variable in self.variables:
            conditional = self._conditional(variable.name, params)
            # A multivariate density already covers the whole variable. Any other has a term for each entry.
            entry_axes = () if is_multivariate(conditional) else tuple(range(-len(variable.shape), 0))
            total = total + np.sum(conditional.logpdf(params[variable.name]), axis=entry_axes)
        return total

    def log_evidence(self) -> float:
        return self._log_evidence

    def log_prior(self, params: Params) -> Values:
        return self.log_posterior(params)

    def log_likelihood(self, params: Params) -> Values:
        return np.zeros_like(self.log_posterior(params))

    def mode(self) -> Point:
        return Point({}, "no mode is sought")

    def summation(self) -> tuple[float, int]:
        return float(len(self.marginals)), len(self.marginals)


def _normal_scores(distribution: Distribution, values: Array) -> Array:
    """Return Φ⁻¹(F(values)), from whichever tail keeps its digits."""
    cdf = distribution.cdf(values)
    return np.where(cdf < 0.5, ndtri(cdf), -ndtri(distribution.sf(values)))
