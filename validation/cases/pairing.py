"""A reference beside the target that should have it, and the translation between their parameters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params, Support, label_text
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Reference
from conjcheck.mcmc_models.target import Target
from conjcheck.validation.cases.draws.drawn import Predicted
from conjcheck.validation.cases.draws.gathering import Names, gather


class Forecast(NamedTuple):
    """A new row, the exact distribution of each of its columns, and how to split draws of y into those."""

    row: Mapping[str, Any]
    marginals: Mapping[str, Distribution]
    columns: Callable[[Array], list[Array]]


def why_not(error: Exception) -> str:
    """For an optional check that a user's code has stopped."""
    return f"it could not be run ({type(error).__name__}: {(str(error).strip().splitlines() or [''])[0]})"


class _Values(Mapping[str, Any]):
    """A model's variables at these positions, each computed when asked for: a Deterministic may be as long as y."""

    def __init__(self, target: Target, positions: Array, *, labelled: bool) -> None:
        self._target, self._positions, self._labelled = target, positions, labelled
        self._found = target.constrain(positions, target.free_names)

    def __contains__(self, name: object) -> bool:
        return name in self._target.names

    def __iter__(self) -> Iterator[str]:
        return iter(self._target.names)

    def __len__(self) -> int:
        return len(self._target.names)

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        if name not in self._found:
            self._found |= self._target.constrain(self._positions, [name])
        values, labels = self._found[name], self._target.labels(name) if self._labelled else {}
        axes = [f"axis {axis}" for axis in range(values.ndim - 2)]
        coords = {axes[axis]: list(names) for axis, names in labels.items() if len(names) == values.shape[2 + axis]}
        return xarray.DataArray(values, coords, ["chain", "draw", *axes]) if coords else values


def _columns(values: Mapping[str, Array]) -> Array:
    return np.hstack([array.reshape(len(array), -1) for array in values.values()])


@dataclass
class Pairing:
    reference: Reference
    target: Target
    names: Names
    is_ours: bool
    forecast: Forecast | None = None
    # Why `predicted` last gave nothing.
    unpredicted: str = "the exact answer predicts no new row"
    # Whether a solved model is sampled in other free variables, from which its own follow.
    is_reparameterised: bool = False

    @property
    def _shares_names(self) -> bool:
        return self.is_ours or self.reference.source == "model"

    def draws(self, positions: Array) -> dict[str, Array]:
        def given_arrays(function: Callable[[Mapping[str, Any]], Any]) -> Callable[[Mapping[str, Any]], Any]:
            return lambda _: function(_Values(self.target, positions, labelled=False))

        names = {ours: given_arrays(theirs) if callable(theirs) else theirs for ours, theirs in self.names.items()}
        return gather(self.reference.variables, _Values(self.target, positions, labelled=not self._shares_names), names)

    def points(self, positions: Array) -> dict[str, Array]:
        return {name: values[0] for name, values in self.draws(positions[None]).items()}

    @cached_property
    def _sources(self) -> dict[str, Array] | None:
        """For each entry of each free variable, which of our values it is. None unless the two are only renamed."""
        target = self.target
        probes = target.origin + np.random.default_rng(0).uniform(-1, 1, (3, target.dim))
        ours = {tuple(column): index for index, column in enumerate(_columns(self.points(probes)).T)}
        theirs = target.constrain(probes, target.free_names)
        if set(ours) != set(map(tuple, _columns(theirs).T)):
            return None
        return {
            name: np.reshape([ours[tuple(column)] for column in _columns({name: values}).T], values.shape[1:])
            for name, values in theirs.items()
        }

    def positions(self, points: Params) -> Array:
        """For a model that is not in other parameters."""
        if not self._shares_names:
            assert self._sources is not None
            ours = _columns({variable.name: points[variable.name] for variable in self.reference.variables})
            points = {name: ours[:, indices] for name, indices in self._sources.items()}
        return self.target.unconstrain(points)

    @cached_property
    def free_entries(self) -> list[str]:
        """Those that our density is stated over: the last of a simplex is not."""
        variables = self.reference.variables
        return [name for v in variables for name in list(v.entries)[: -1 if v.support is Support.SIMPLEX else None]]

    @cached_property
    def other_parameters(self) -> str | None:
        """A clause that says so, if the model's free variables are not ours under other names."""
        if not self.is_reparameterised and (self._shares_names or self._sources is not None):
            return None
        variables = ", ".join(variable.name for variable in self.reference.variables)
        return f"the model is in other parameters ({', '.join(self.target.free_names)}) than {variables}"

    @cached_property
    def reorders_labels(self) -> bool:
        """Whether the model's coords put our labels in another order."""
        target, ours = self.target, [variable.labels for variable in self.reference.variables]
        theirs = (tuple(map(label_text, axis)) for name in target.names for axis in target.labels(name).values())
        return any(axis != labels and sorted(axis) == sorted(labels) for axis in theirs for labels in ours)

    def predicted(self, positions: Array, draws: Params, rng: np.random.Generator) -> Predicted:
        """The model's forward draws for the new row, each beside its exact distribution."""
        target, forecast = self.target, self.forecast
        if target.predict is None or forecast is None:
            return {}
        if not all(np.isfinite(values).all() for values in draws.values()):
            self.unpredicted = "draws are not finite"
            return {}
        theirs = draws if self.is_ours else target.constrain(positions, target.free_names)
        try:
            y = target.predict({name: np.concatenate(values) for name, values in theirs.items()}, forecast.row, rng)
            columns = forecast.columns(y.reshape(*positions.shape[:2], *y.shape[1:]))
            pairs = zip(forecast.marginals.items(), columns, strict=True)
            return {name: (exact, column) for (name, exact), column in pairs}
        except Exception as error:
            self.unpredicted = why_not(error)
            return {}
