"""The export of a posterior's draws in ArviZ's layout, which is a tree of xarray datasets."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.limits import require_within
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference, Seed

# ArviZ's diagnostics want several chains. Independent draws can be cut anywhere.
_CHAINS = 4


class Observed(NamedTuple):
    """A model's data, and its own names for the axes of those and of its variables."""

    # The data, by observed variable.
    values: Mapping[str, Array]
    # From draws (draw, ...) to each observed variable's log likelihood (draw, ...).
    log_likelihood: Callable[[Params], Mapping[str, Array]]
    # The names of each variable's axes.
    dims: Mapping[str, Sequence[str | None]] = {}
    # The labels along each named axis.
    coords: Mapping[str, Any] = {}


class _AxisNamer:
    """Names the axes of each variable and the positions along them, as the model does where it says."""

    def __init__(self, reference: Reference, observed: Observed) -> None:
        self._observed = observed
        self._variable_labels = {variable.name: variable.axes for variable in reference.variables}

    def dim(self, name: str, axis: int) -> str:
        """Return the name of one of a variable's own axes."""
        model_dims = self._observed.dims.get(name, ())
        model_dim = model_dims[axis] if axis < len(model_dims) else None
        return model_dim or f"{name}_dim_{axis}"

    def coordinates(self, name: str, axis: int, length: int) -> Any:
        """Return the labels along that axis. Labels that only count from zero are given as integers."""
        labels = self._observed.coords.get(self.dim(name, axis))
        if not labels and self._variable_labels.get(name):
            labels = self._variable_labels[name][axis]
        positions = np.arange(length)
        if not labels or list(labels) == [str(position) for position in positions]:
            return positions
        return list(labels)


def _dataset(arrays: Mapping[str, Array], namer: _AxisNamer, sample_sizes: Mapping[str, int]) -> Any:
    """Return the arrays as an xarray Dataset.

    If there are `sample_sizes`, the first axis of each array holds draws, and is split into those dimensions.
    """
    import xarray  # slow to load

    data_arrays = {}
    for name, array in arrays.items():
        own_shape = np.shape(array)[1:] if sample_sizes else np.shape(array)
        dims = list(sample_sizes)
        coords: dict[str, Any] = {dim: np.arange(size) for dim, size in sample_sizes.items()}
        for axis, length in enumerate(own_shape):
            dim = namer.dim(name, axis)
            dims.append(dim)
            coords[dim] = namer.coordinates(name, axis, length)
        data_arrays[name] = xarray.DataArray(np.reshape(array, (*sample_sizes.values(), *own_shape)), coords, dims)
    return xarray.Dataset(data_arrays)


def to_arviz(reference: Reference, observed: Observed | None, draws: int, seed: Seed) -> Any:
    """Return a DataTree of independent draws, with the data and their log likelihood if those are given."""
    import xarray  # slow to load

    if isinstance(draws, bool) or not isinstance(draws, Integral) or draws < 1:
        raise InputError(f"draws must be a whole number from 1, not {draws!r}")
    if observed is None:
        observed = Observed(values={}, log_likelihood=lambda params: {})
    parameter_count = sum(len(variable.entries) for variable in reference.variables)
    observation_count = sum(np.size(values) for values in observed.values.values())
    require_within("values for ArviZ", draws * (parameter_count + observation_count))

    params = reference.sample(draws, seed)
    chains = _CHAINS if draws % _CHAINS == 0 else 1
    sample_sizes = {"chain": chains, "draw": draws // chains}
    attributes = {"inference_library": "conjcheck", "basis": reference.basis, "sample_dims": list(sample_sizes)}
    namer = _AxisNamer(reference, observed)

    groups = {}
    posterior = {name: values for name, values in params.items() if name not in reference.hidden}
    if posterior:
        groups["posterior"] = _dataset(posterior, namer, sample_sizes).assign_attrs(attributes)
    log_likelihood = observed.log_likelihood(params)
    if log_likelihood:
        groups["log_likelihood"] = _dataset(log_likelihood, namer, sample_sizes).assign_attrs(attributes)
    if observed.values:
        groups["observed_data"] = _dataset(observed.values, namer, sample_sizes={})
    return xarray.DataTree.from_dict(groups)
