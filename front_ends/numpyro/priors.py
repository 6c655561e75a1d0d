"""The priors of a NumPyro model."""

from functools import cached_property, partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.front_ends.hierarchy import CentredHierarchy, CentredVariable
from conjcheck.front_ends.numpyro.compiling import joined
from conjcheck.front_ends.numpyro.running import SiteLaw
from conjcheck.front_ends.numpyro.simulator import NumPyroSimulator
from conjcheck.front_ends.numpyro.sites import LOCATION_SCALE, Site
from conjcheck.front_ends.parts import Untraceable


class NumPyroPriors:
    """It satisfies `parts.Priors`, which says what each member means."""

    def __init__(self, simulator: NumPyroSimulator) -> None:
        self._simulator = simulator
        self._problem = simulator.problem
        self._functions = simulator.functions
        self._sites = simulator.functions.sites.by_name

    @cached_property
    def unscalable(self) -> set[str]:
        flat = {site.name for site in self._functions.free if site.is_flat or site.family == "Uniform"}
        return flat | self._functions.sites.standardised

    def transform(self, name: str) -> str | None:
        return self._sites[name].transform

    def log_density(self, name: str, draws: Params) -> Array:
        return self._problem.log_prior(name, jacobian=False)(self._problem.positions(draws))[0]

    def draws(self, name: str, count: int, rng: np.random.Generator) -> Array:
        variable = next(variable for variable in self._simulator.variables if variable.name == name)
        try:
            draws = variable.draw_at(self._problem.start, count, rng)
        except Untraceable as error:
            raise NotImplementedError(str(error)) from None
        if np.isnan(draws).all():
            raise NotImplementedError(f"{name} has no sampler")
        return draws.T.reshape(count, *self._sites[name].shape)

    def joint_positions(self, count: int, rng: np.random.Generator) -> Array:
        return self._problem.joint_prior_draws(count, rng)

    @cached_property
    def hierarchy(self) -> CentredHierarchy:
        children = [site for site in self._functions.free if site.parents and self._functions.has_own_prior(site)]
        return CentredHierarchy([centred for site in children if (centred := self._centred(site))])

    def _centred(self, site: Site) -> CentredVariable | None:
        """How a site is centred on its parents, or None if it is not."""
        span = self._functions.coordinate_spans[site.name]
        if site.family in LOCATION_SCALE and not site.is_in_scan:
            both = self._functions.compiled(partial(self._location_and_scale, site), has_data=False)
            location = partial(both, outputs=slice(site.size))
            scale = partial(both, outputs=slice(site.size, None))
            in_scale = self._functions.coordinates_of(site.scale_parents)
            in_either = self._functions.coordinates_of(site.parents)
            return CentredVariable(site.name, span, location, scale, in_scale, in_either)
        parents = [self._sites[name] for name in site.parents]
        scales = frozenset(parent.name for parent in parents if parent.size == 1 and parent.transform == "log")
        if scales and site.transform in (None, "zerosum"):
            return CentredVariable.growing_with(site.name, span, self._functions.coordinates_of(scales))
        return None

    def _location_and_scale(self, site: Site, position: Any) -> Any:
        distribution = SiteLaw.of(self._functions.trace_at(position)[site.name]).distribution
        return joined(jnp.broadcast_to(each, site.shape) for each in (distribution.loc, distribution.scale))
