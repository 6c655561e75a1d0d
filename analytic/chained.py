"""A joint distribution in closed form, stated as each variable given those before it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtri

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.variables import Params, Point
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.frozen import Frozen
from conjcheck.analytic.reference import DensityReference, Pivot, Seed

_STANDARD = stats.norm()


class Chained(Frozen, DensityReference):
    """`marginals` are as for `Frozen`. A variable that is not in `given` is independent of those before it.

    `given` maps a variable to a function from the earlier ones to its distribution, whose entries are independent.
    """

    is_joint = True

    def __init__(
        self,
        marginals: Mapping[str, Any],
        given: Mapping[str, Callable[[Params], Distribution]] | None = None,
        log_evidence: float = 0.0,
    ) -> None:
        super().__init__(marginals)
        self._given, self._evidence = given or {}, log_evidence

    def _law(self, name: str, earlier: Params) -> Distribution:
        return self._given[name](earlier) if name in self._given else self._frozen[name]

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        rng, draws = np.random.default_rng(seed), dict[str, Array]()
        for variable in self.variables:
            draws[variable.name] = self._draw(variable, self._law(variable.name, draws), size, rng)
        return draws

    def pivots(self, params: Params) -> list[Pivot]:
        pivots = [pivot._replace(group="") for pivot in super().pivots(params)]
        for variable in self.variables:
            law, values = self._law(variable.name, params), np.asarray(params[variable.name])
            if variable.name in self._given:
                scores = np.where(law.cdf(values) < 0.5, ndtri(law.cdf(values)), -ndtri(law.sf(values)))
                entries = variable.entries.items()
                pivots += [Pivot(f"{name} given those before", _STANDARD, scores[..., *i]) for name, i in entries]
            elif not self._is_multivariate(law):
                entries_drawn = self.entries({variable.name: values}).items()
                pivots += [Pivot(name, self.marginals[name], drawn) for name, drawn in entries_drawn]
        return pivots

    def log_posterior(self, params: Params) -> Values:
        total = 0.0
        for variable in self.variables:
            law = self._law(variable.name, params)
            own_axes = 0 if self._is_multivariate(law) else len(variable.shape)
            total = total + np.sum(law.logpdf(params[variable.name]), axis=tuple(range(-own_axes, 0)))
        return total

    def log_evidence(self) -> float:
        return self._evidence

    def log_prior(self, params: Params) -> Values:
        return self.log_posterior(params)

    def log_likelihood(self, params: Params) -> Values:
        return np.zeros_like(self.log_posterior(params))

    def mode(self) -> Point:
        return Point({}, "no mode is sought")

    def summation(self) -> tuple[float, int]:
        return float(len(self.marginals)), len(self.marginals)
