"""A posterior's draws in ArviZ's layout, which is a tree of xarray datasets."""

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

    values: Mapping[str, Array]
    # From draws (draw, ...) to each observed variable's log likelihood (draw, ...).
    log_likelihood: Callable[[Params], Mapping[str, Array]]
    dims: Mapping[str, Sequence[str | None]] = {}
    coords: Mapping[str, Any] = {}


def to_arviz(reference: Reference, observed: Observed | None, draws: int, seed: Seed) -> Any:
    import xarray  # slow to load

    if isinstance(draws, bool) or not isinstance(draws, Integral) or draws < 1:
        raise InputError(f"draws must be a whole number from 1, not {draws!r}")
    observed = observed or Observed({}, lambda params: {})
    width = sum(len(each.entries) for each in reference.variables) + sum(map(np.size, observed.values.values()))
    require_within("values for ArviZ", draws * width)
    chains, values = 1 if draws % _CHAINS else _CHAINS, reference.sample(draws, seed)
    axes = {variable.name: variable.axes for variable in reference.variables}

    def labelled(name: str, array: Array, leading: Mapping[str, int]) -> Any:
        array = np.reshape(array, (*leading.values(), *np.shape(array)[bool(leading) :]))
        shape, own = array.shape[len(leading) :], observed.dims.get(name, ())
        dims = [(own[i] if i < len(own) else None) or f"{name}_dim_{i}" for i in range(len(shape))]
        coords: dict[str, Any] = {
            dim: np.arange(size) for dim, size in (*leading.items(), *zip(dims, shape, strict=True))
        }
        for i, dim in enumerate(dims):
            labels = observed.coords.get(dim) or (axes[name][i] if axes.get(name) else None)
            if labels is not None and list(labels) != list(map(str, coords[dim])):
                coords[dim] = list(labels)
        return xarray.DataArray(array, coords, [*leading, *dims])

    by_draw = {"chain": chains, "draw": draws // chains}
    groups: dict[str, Any] = {
        "posterior": ({name: each for name, each in values.items() if name not in reference.hidden}, by_draw),
        "log_likelihood": (observed.log_likelihood(values), by_draw),
        "observed_data": (observed.values, {}),
    }
    about = {"inference_library": "conjcheck", "basis": reference.basis, "sample_dims": list(by_draw)}
    return xarray.DataTree.from_dict(
        {
            group: xarray.Dataset(
                {name: labelled(name, each, leading) for name, each in arrays.items()}, attrs=about if leading else {}
            )
            for group, (arrays, leading) in groups.items()
            if arrays
        }
    )
