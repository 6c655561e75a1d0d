"""A reference beside the target that should have it as its posterior.

Positions are in the target's unconstrained coordinates. Draws and points are values of the reference's variables.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import first_line
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Reference
from conjcheck.mcmc_models.target import SamplerTarget
from conjcheck.validation.cases.draws.drawn import Predicted
from conjcheck.validation.cases.draws.gathering import gather


class Forecast(NamedTuple):
    """What the exact answer predicts for one new row."""

    # The row's inputs, by role.
    row: Mapping[str, Any]
    # The exact distribution of each of its columns.
    marginals: Mapping[str, Distribution]
    # Splits draws of y into those columns.
    columns: Callable[[Array], list[Array]]


def why_not(error: Exception) -> str:
    """A clause that says why an optional check, which a user's code has stopped, was skipped."""
    return f"it could not be run ({type(error).__name__}: {first_line(error)})"


class _LazyValues(Mapping[str, Any]):
    """A target's variables at positions shaped (chain, draw, coordinate).

    Each derived one is computed only when it is asked for, as a Deterministic may be as long as y.
    """

    def __init__(self, target: SamplerTarget, positions: Array) -> None:
        self._target = target
        self._positions = positions
        self._computed = target.constrain(positions, target.free_names)

    def __contains__(self, name: object) -> bool:
        return name in self._target.names

    def __iter__(self) -> Iterator[str]:
        return iter(self._target.names)

    def __len__(self) -> int:
        return len(self._target.names)

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        if name not in self._computed:
            self._computed |= self._target.constrain(self._positions, [name])
        return self._computed[name]


@dataclass
class Pairing:
    reference: Reference
    target: SamplerTarget
    # Whether the target is our own twin of a closed form.
    is_ours: bool
    forecast: Forecast | None = None
    # Why `predicted` last gave nothing.
    why_no_prediction: str = "the exact answer predicts no new row"
    # Whether a solved model is sampled in other free variables, from which its own follow.
    is_reparameterised: bool = False

    def draws(self, positions: Array) -> dict[str, Array]:
        """The reference's variables, shaped (chain, draw, ...), at positions shaped (chain, draw, coordinate)."""
        return gather(self.reference.variables, _LazyValues(self.target, positions))

    def points(self, positions: Array) -> dict[str, Array]:
        """The reference's variables, shaped (point, ...), at positions shaped (point, coordinate)."""
        return {name: values[0] for name, values in self.draws(positions[None]).items()}

    def positions(self, points: Params) -> Array:
        """The inverse of `points`. It does not exist where the model is reparameterised."""
        return self.target.unconstrain(points)

    def predicted(self, positions: Array, draws: Params, rng: np.random.Generator) -> Predicted:
        """The model's forward draws for the new row, each beside its exact distribution.

        If there are none, the result is empty and `why_no_prediction` says why.
        """
        target = self.target
        forecast = self.forecast
        if target.predict is None or forecast is None:
            return {}
        if not all(np.isfinite(values).all() for values in draws.values()):
            self.why_no_prediction = "draws are not finite"
            return {}
        try:
            chains_joined = {name: np.concatenate(values) for name, values in draws.items()}
            y = target.predict(chains_joined, forecast.row, rng)
            columns = forecast.columns(y.reshape(*positions.shape[:2], *y.shape[1:]))
            pairs = zip(forecast.marginals.items(), columns, strict=True)
            return {name: (exact, column) for (name, exact), column in pairs}
        except Exception as error:
            self.why_no_prediction = why_not(error)
            return {}
