"""A reference beside the target that should have it as its posterior, and the translation between their parameters.

Positions are in the target's unconstrained coordinates. Draws and points are values of the reference's variables.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import first_line
from conjcheck.analytic.core.variables import Params, Support, label_text
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Reference
from conjcheck.mcmc_models.target import SamplerTarget
from conjcheck.validation.cases.draws.drawn import Predicted
from conjcheck.validation.cases.draws.gathering import Names, gather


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

    Each derived one is computed only when it is asked for, as a Deterministic may be as long as y. With `labelled`, a
    variable whose axes have labels comes as a DataArray.
    """

    def __init__(self, target: SamplerTarget, positions: Array, *, labelled: bool) -> None:
        self._target = target
        self._positions = positions
        self._labelled = labelled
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
        values = self._computed[name]
        if not self._labelled:
            return values

        shape = values.shape[2:]
        dims = [f"axis {axis}" for axis in range(len(shape))]
        coords = {}
        for axis, labels in self._target.labels(name).items():
            if len(labels) == shape[axis]:
                coords[dims[axis]] = list(labels)
        if not coords:
            return values
        return xarray.DataArray(values, coords, ["chain", "draw", *dims])


def _as_columns(values: Array) -> Array:
    """One variable's values, shaped (point, entry)."""
    return values.reshape(len(values), -1)


def _side_by_side(variables: Iterable[Array]) -> Array:
    """Several variables' values, shaped (point, entry)."""
    return np.hstack([_as_columns(values) for values in variables])


@dataclass
class Pairing:
    reference: Reference
    target: SamplerTarget
    # For each of the reference's variables that the target calls otherwise: its name there, or a function to get it.
    names: Names
    # Whether the target is our own twin of a closed form.
    is_ours: bool
    forecast: Forecast | None = None
    # Why `predicted` last gave nothing.
    why_no_prediction: str = "the exact answer predicts no new row"
    # Whether a solved model is sampled in other free variables, from which its own follow.
    is_reparameterised: bool = False

    @property
    def _shares_names(self) -> bool:
        """Whether both come from one definition of the model, so that their names and labels must match."""
        return self.is_ours or self.reference.source == "model"

    def draws(self, positions: Array) -> dict[str, Array]:
        """The reference's variables, shaped (chain, draw, ...), at positions shaped (chain, draw, coordinate)."""

        def on_plain_arrays(function: Callable[[Mapping[str, Any]], Any]) -> Callable[[Mapping[str, Any]], Any]:
            return lambda _: function(_LazyValues(self.target, positions, labelled=False))

        names = {ours: on_plain_arrays(theirs) if callable(theirs) else theirs for ours, theirs in self.names.items()}
        values = _LazyValues(self.target, positions, labelled=not self._shares_names)
        return gather(self.reference.variables, values, names)

    def points(self, positions: Array) -> dict[str, Array]:
        """The reference's variables, shaped (point, ...), at positions shaped (point, coordinate)."""
        return {name: values[0] for name, values in self.draws(positions[None]).items()}

    def positions(self, points: Params) -> Array:
        """The inverse of `points`. It exists only where `other_parameters` is None."""
        if self._shares_names:
            return self.target.unconstrain(points)
        assert self._entry_indices is not None
        entries = _side_by_side(points[variable.name] for variable in self.reference.variables)
        return self.target.unconstrain({name: entries[:, indices] for name, indices in self._entry_indices.items()})

    @cached_property
    def _entry_indices(self) -> dict[str, Array] | None:
        """For each entry of each of the target's free variables, its index among the reference's entries.

        Entries are matched by their values at three random positions. None unless the two differ only in names.
        """
        target = self.target
        probes = target.origin + np.random.default_rng(0).uniform(-1, 1, (3, target.dim))
        reference_columns = _side_by_side(self.points(probes).values()).T
        index_by_values = {tuple(column): index for index, column in enumerate(reference_columns)}
        free_values = target.constrain(probes, target.free_names)
        target_columns = _side_by_side(free_values.values()).T
        if set(index_by_values) != set(map(tuple, target_columns)):
            return None
        entry_indices = {}
        for name, values in free_values.items():
            indices = [index_by_values[tuple(column)] for column in _as_columns(values).T]
            entry_indices[name] = np.reshape(indices, values.shape[1:])
        return entry_indices

    @cached_property
    def free_entries(self) -> list[str]:
        """The entries that the reference's density is stated over. The last of a simplex is not among them."""
        names = []
        for variable in self.reference.variables:
            entries = list(variable.entries)
            names += entries[:-1] if variable.support is Support.SIMPLEX else entries
        return names

    @cached_property
    def other_parameters(self) -> str | None:
        """A clause that says so, if the target's free variables are not the reference's under other names."""
        if not self.is_reparameterised and (self._shares_names or self._entry_indices is not None):
            return None
        variables = ", ".join(variable.name for variable in self.reference.variables)
        return f"the model is in other parameters ({', '.join(self.target.free_names)}) than {variables}"

    @cached_property
    def reorders_labels(self) -> bool:
        """Whether the model's coords put the reference's labels in another order."""
        reference_labels = [variable.labels for variable in self.reference.variables]
        for name in self.target.names:
            for axis in self.target.labels(name).values():
                labels = tuple(map(label_text, axis))
                if any(labels != ours and sorted(labels) == sorted(ours) for ours in reference_labels):
                    return True
        return False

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
        free_draws = draws if self.is_ours else target.constrain(positions, target.free_names)
        try:
            chains_joined = {name: np.concatenate(values) for name, values in free_draws.items()}
            y = target.predict(chains_joined, forecast.row, rng)
            columns = forecast.columns(y.reshape(*positions.shape[:2], *y.shape[1:]))
            pairs = zip(forecast.marginals.items(), columns, strict=True)
            return {name: (exact, column) for (name, exact), column in pairs}
        except Exception as error:
            self.why_no_prediction = why_not(error)
            return {}
