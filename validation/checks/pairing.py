"""A reference beside the target that should have it, and the translation between their parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Reference
from conjcheck.mcmc_models.target import Target
from conjcheck.validation.checks.draws import Predicted
from conjcheck.validation.draws.gathering import Names, gather, in_their_names


class Forecast(NamedTuple):
    """A new row, the exact distribution of each of its columns, and how to split draws of y into those."""

    row: Mapping[str, Any]
    marginals: Mapping[str, Distribution]
    columns: Callable[[Array], list[Array]]


@dataclass
class Pairing:
    reference: Reference
    target: Target
    names: Names
    is_ours: bool
    forecast: Forecast | None = None

    def draws(self, positions: Array) -> dict[str, Array]:
        return gather(self.reference.variables, self.target.constrain(positions), self.names)

    def points(self, positions: Array) -> dict[str, Array]:
        return {name: values[0] for name, values in self.draws(positions[None]).items()}

    def positions(self, points: Params) -> Array:
        theirs = in_their_names(self.reference.variables, points, self.names)
        count = len(next(iter(theirs.values())))
        return np.array([self.target.unconstrain({name: v[i] for name, v in theirs.items()}) for i in range(count)])

    def predicted(self, positions: Array, draws: Params, rng: np.random.Generator) -> Predicted:
        """The model's forward draws for the new row, each beside its exact distribution."""
        predict, forecast = self.target.predict, self.forecast
        if predict is None or forecast is None or not all(np.isfinite(values).all() for values in draws.values()):
            return {}
        theirs = draws if self.is_ours else self.target.constrain(positions)
        y = predict({name: values.reshape(-1, *values.shape[2:]) for name, values in theirs.items()}, forecast.row, rng)
        columns = forecast.columns(y.reshape(*positions.shape[:2], *y.shape[1:]))
        return {
            name: (exact, column) for (name, exact), column in zip(forecast.marginals.items(), columns, strict=True)
        }

    @cached_property
    def other_parameters(self) -> str | None:
        """Why the two densities cannot be compared, if they cannot."""
        ours = in_their_names(self.reference.variables, self.reference.sample(1, 0), self.names)
        if set(ours) == set(self.target.free_names):
            return None
        variables = ", ".join(variable.name for variable in self.reference.variables)
        return f"the model is in other parameters ({', '.join(self.target.free_names)}) than {variables}"
