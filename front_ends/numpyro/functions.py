"""A NumPyro model as JAX functions of flat vectors, which `compiling.py` can batch.

A *position* holds the free sites' coordinates end to end, as NumPyro's own transforms define them. A *state* holds
their values end to end, and may go on with the entries of the observed sites that are not masked.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from numpyro.distributions.transforms import biject_to
from numpyro.infer.util import constrain_fn, potential_energy

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.front_ends.numpyro.compiling import Compiled, batch_width, joined
from conjcheck.front_ends.numpyro.running import Message, Runner, log_density_of
from conjcheck.front_ends.numpyro.sites import Site, read_sites
from conjcheck.front_ends.step_limit import StepLimit

# Arrays by the name of a site.
type Values = Mapping[str, Any]


def spans(sizes: Mapping[str, int]) -> dict[str, slice]:
    """Where each of some arrays lies when they are put end to end."""
    ends = accumulate(sizes.values())
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}


class ModelFunctions:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.sites = read_sites(runner)
        self.free = self.sites.having("free")
        self.observed = self.sites.having("observed")
        self.summed = frozenset(site.name for site in self.sites.having("summed"))
        if self.summed:
            _enumeration()

        self.coordinate_spans = spans({site.name: prod(site.coordinate_shape) for site in self.free})
        self.size = sum(prod(site.coordinate_shape) for site in self.free)
        kept_sizes = {name: int(observation.is_kept.sum()) for name, observation in self.sites.observations.items()}
        self.state_spans = spans({site.name: site.size for site in self.free} | kept_sizes)
        # The length of a state that has no data.
        self.free_entries = sum(site.size for site in self.free)
        # The values that one run of the model handles.
        self.entries = sum(site.size for site in self.sites.by_name.values())
        self.width = batch_width(self.entries)
        self.step_limit = StepLimit() if self.sites.has_while_loop else None

    def compiled(self, function: Callable[[Any], Any], *, has_data: bool, is_optimised: bool = False) -> Compiled:
        """`has_data` says whether the function needs the whole model, or only its free sites."""
        width = self.width if has_data else batch_width(self.free_entries)
        return Compiled(function, width, self.step_limit, is_optimised=is_optimised)

    # From flat vectors to arrays by site.

    def coordinates_in(self, position: Any) -> dict[str, Any]:
        return {
            site.name: position[self.coordinate_spans[site.name]].reshape(site.coordinate_shape) for site in self.free
        }

    def free_values_in(self, state: Any) -> dict[str, Any]:
        return {site.name: state[self.state_spans[site.name]].reshape(site.shape) for site in self.free}

    def data_in(self, entries: Any) -> dict[str, Any]:
        """From the part of a state that follows the free values. Masked entries keep what the model was given."""
        data = {}
        for site in self.observed:
            span = self.state_spans[site.name]
            values = entries[span.start - self.free_entries : span.stop - self.free_entries]
            given, is_kept = self.sites.observations[site.name]
            if site.is_masked:
                values = jnp.ravel(given).astype(float).at[np.flatnonzero(is_kept)].set(values)
            # Counts may be used as indices, and measurements may have been given as whole numbers.
            is_count = site.is_integer and site.dtype.kind != "f"
            data[site.name] = values.reshape(site.shape).astype(int if is_count else float)
        return data

    def coordinates_of(self, names: Collection[str]) -> Array:
        """The places in a position of those of these sites that are free."""
        places = [np.r_[span] for name, span in self.coordinate_spans.items() if name in names]
        return np.concatenate([np.arange(0), *places])

    # The density.

    def log_density(self, position: Any, data: Values | None = None) -> Any:
        """What NumPyro's NUTS samples; with `data`, for those in place of the model's own.

        NumPyro leaves flat the entries that an `obs_mask` does not use. Nothing depends on them, so here they are
        standard normal, which makes the posterior proper and changes no other part of it.
        """
        runner = self.runner
        function = runner.given(data or {})
        if self.summed:
            funsor = _enumeration()
            function = funsor.enum(funsor.config_enumerate(function), -self.sites.plate_depth - 1)
        coordinates = self.coordinates_in(position)
        log_density = -potential_energy(function, runner.args, runner.kwargs, coordinates, enum=bool(self.summed))
        for name, is_unused in self.sites.padded.items():
            log_density += jnp.where(is_unused, norm.logpdf(coordinates[name]), 0).sum()
        return log_density

    def values(self, position: Any) -> dict[str, Any]:
        """Of the free sites and the deterministic ones."""
        runner = self.runner
        coordinates = self.coordinates_in(position)
        return constrain_fn(runner.given({}), runner.args, runner.kwargs, coordinates, return_deterministic=True)

    def trace_at(self, position: Any) -> dict[str, Message]:
        values = self.values(position)
        return self.runner.sites({site.name: values[site.name] for site in self.free})

    def has_own_prior(self, site: Site) -> bool:
        """Whether its density can be told from the sum over the discrete sites."""
        return site.parents.isdisjoint(self.summed)

    def log_priors(self, trace: Mapping[str, Message]) -> Any:
        """One for each free site, without its Jacobian; zero for one that has none of its own."""
        return joined(log_density_of(trace[site.name]) if self.has_own_prior(site) else 0 for site in self.free)

    def log_jacobians(self, position: Any, trace: Mapping[str, Message]) -> Any:
        """One for each free site."""
        log_jacobians = []
        for name, coordinates in self.coordinates_in(position).items():
            transform = biject_to(trace[name]["fn"].support)
            log_jacobians.append(jnp.sum(transform.log_abs_det_jacobian(coordinates, trace[name]["value"])))
        return joined(log_jacobians)

    def parameters(self, position: Any) -> Any:
        """The state without data, then each site's log prior, and then each one's log Jacobian."""
        trace = self.trace_at(position)
        values = [trace[site.name]["value"] for site in self.free]
        return joined([*values, self.log_priors(trace), self.log_jacobians(position, trace)])

    def derived(self, sites: Sequence[Site], position: Any) -> Any:
        values = self.values(position)
        return joined(values[site.name] for site in sites)

    def position_of(self, state: Any) -> Any:
        return self.position_in(self.runner.sites(self.free_values_in(state)))

    def position_in(self, trace: Mapping[str, Message]) -> Any:
        """It is not finite where a value is out of its support."""
        return joined(biject_to(trace[site.name]["fn"].support).inv(trace[site.name]["value"]) for site in self.free)


def _enumeration() -> Any:
    try:
        from numpyro.contrib import funsor
    except ImportError:
        raise InputError("discrete sites need funsor, from the jax extra: in a clone, pip install '.[jax]'") from None
    return funsor
