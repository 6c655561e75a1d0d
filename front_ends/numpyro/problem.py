"""A NumPyro model as the solver sees it. Its terms cannot be read, but each of its priors can."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import first_line, listed
from conjcheck.analytic.core.variables import UNNAMED_AXIS
from conjcheck.analytic.solver.density.black_box import BlackBox, BlackBoxQuantity, BlackBoxUnknown
from conjcheck.analytic.solver.density.opaque import SomeOutputs
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.front_ends.black_boxes import usable_start, with_known_steps, work_of
from conjcheck.front_ends.numpyro.compiling import joined
from conjcheck.front_ends.numpyro.forward import prior_position
from conjcheck.front_ends.numpyro.functions import ModelFunctions, spans
from conjcheck.front_ends.numpyro.sites import Site

# Nanoseconds for a point, and for each of the model's values there.
_POINT_WORK = 300
_ENTRY_WORK = 15


def with_gradient(log_density: Callable[[Any], Any], position: Any) -> Any:
    """The log density, followed by its gradient."""
    return joined(jax.value_and_grad(log_density)(position))


def _indices(span: slice) -> Array:
    return np.arange(span.start, span.stop)


def _quantity(site: Site, value: Function) -> BlackBoxQuantity:
    axes = tuple(tuple(map(str, range(length))) for length in site.shape)
    quantity = BlackBoxQuantity.of(site.name, axes, value)
    return quantity._replace(discrete=site.is_integer, dims=(UNNAMED_AXIS,) * len(axes))


class NumPyroProblem(BlackBox):
    def __init__(self, functions: ModelFunctions) -> None:
        self.functions = functions
        self.size = functions.size
        # For each free site, the power to which its prior is raised. None while all are 1.
        self._powers: Array | None = None
        density = partial(with_gradient, functions.log_density)
        self._density = functions.compiled(density, has_data=True, is_optimised=True)
        self._tempering = functions.compiled(self._tempering_with_gradient, has_data=False)
        self._parameters = functions.compiled(functions.parameters, has_data=False)
        self._parameter_work = _POINT_WORK + _ENTRY_WORK * functions.free_entries
        self.position_of = functions.compiled(functions.position_of, has_data=False)
        self._prior_positions = functions.compiled(partial(prior_position, functions), has_data=False)

        self.start = self._usable_start()
        counted = _POINT_WORK + _ENTRY_WORK * functions.entries
        work = work_of(self._density, self.start, counted, functions.width)
        free = [self._free_variable(site) for site in functions.free]
        super().__init__([unknown for unknown, _ in free], [each for _, each in free], self.start, work, work)
        self.add_derived(self._derived_quantities(work))

        padded = functions.sites.padded
        self.improper = [site.name for site in functions.free if site.is_flat and site.name not in padded]
        self.has_evidence = not self.improper
        has_own_terms = functions.sites.having("term") or any(site.is_custom for site in functions.free)
        self.surely_proper = not (self.improper or has_own_terms)
        if functions.summed:
            self.notes.append(f"The discrete {listed(sorted(functions.summed))} is summed out, and has no marginal.")

    def _usable_start(self) -> Array:
        try:
            self._make_room(np.zeros((self.size, 1)))
            start = usable_start(self._density, self.size)
        except Exception as error:  # it has been traced already, but not enumerated or differentiated
            reason = f"{type(error).__name__}: {first_line(error)}"
            raise InputError(f"NumPyro cannot give the model's log density with its gradient ({reason})") from error
        if start is None:
            raise InputError(
                "the NumPyro model has no density at any starting point. Are some data NaN, or out of their support?"
            )
        return start

    def _free_variable(self, site: Site) -> tuple[BlackBoxUnknown, BlackBoxQuantity]:
        functions = self.functions
        coordinates = _indices(functions.coordinate_spans[site.name])
        parents = None
        if functions.has_own_prior(site):
            parents = tuple(other.name for other in functions.free if other.name in site.parents)
        is_bounded = site.transform not in (None, "zerosum")

        among = None if site.transform_parents else coordinates
        entries = _indices(functions.state_spans[site.name])
        quantity = _quantity(site, SomeOutputs(self._parameters, entries, self.size, among, self._parameter_work))
        if not site.transform_parents and site.event_size == 1:
            quantity = with_known_steps(quantity, coordinates, self.start)
        return BlackBoxUnknown(site.name, coordinates, parents, is_bounded), quantity

    def _derived_quantities(self, density_work: float) -> list[BlackBoxQuantity]:
        """One that depends on a discrete site is no function of the position."""
        functions = self.functions
        sites = [
            site
            for site in functions.sites.having("derived")
            if site.size and site.dtype.kind != "c" and site.parents.isdisjoint(functions.summed)
        ]
        routine = functions.compiled(partial(functions.derived, sites), has_data=True)
        work = min(_POINT_WORK + _ENTRY_WORK * sum(site.size for site in sites), density_work)
        places = spans({site.name: site.size for site in sites})
        return [
            _quantity(site, SomeOutputs(routine, _indices(places[site.name]), self.size, None, work)) for site in sites
        ]

    # The density.

    def log_densities(self, points: Array) -> Array:
        """They come with the gradient, since compiling them by themselves takes longer than it saves."""
        if self._powers is None:
            return self._density(points, slice(1))[0]
        return self.values_and_gradients(points)[0]

    def values_and_gradients(self, points: Array) -> Array:
        evaluated = self._density(points)
        if self._powers is None:
            return evaluated
        exponents = np.repeat(self._powers[:, None] - 1, points.shape[1], axis=1)
        return np.where(evaluated[0] == -np.inf, evaluated, evaluated + self._tempering(np.vstack([points, exponents])))

    def _tempering_with_gradient(self, point: Any) -> Any:
        """What powers add to the log density. The point is a position, followed by each power less 1."""
        exponents = point[self.size :]

        def tempering(position: Any) -> Any:
            log_priors = self.functions.log_priors(self.functions.trace_at(position))
            return jnp.where(exponents == 0, 0, exponents * log_priors).sum()

        return with_gradient(tempering, point[: self.size])

    def with_prior_powers(self, powers: Mapping[str, float]) -> "NumPyroProblem":
        for site in self.functions.free:
            if site.name in powers and not self.functions.has_own_prior(site):
                raise InputError(f"the prior of {site.name} depends on a discrete site, so it has no power of its own")
        other = copy.copy(self)
        factors = np.array([powers.get(site.name, 1.0) for site in self.functions.free])
        other._powers = factors if self._powers is None else factors * self._powers
        vars(other).pop("probed_structure", None)
        return other

    # The priors.

    def log_prior(self, name: str, jacobian: bool = True) -> Function:
        functions = self.functions
        if not functions.has_own_prior(functions.sites.by_name[name]):
            return super().log_prior(name)
        # Its places among the results of `ModelFunctions.parameters`.
        outputs = [functions.free_entries + list(functions.coordinate_spans).index(name)]
        if jacobian:
            outputs.append(outputs[0] + len(functions.free))

        def log_priors(points: Array) -> Array:
            return self._parameters(points, np.array(outputs)).sum(axis=0)

        return self.scalar_function(log_priors, self._parameter_work)

    def joint_prior_draws(self, count: int, rng: np.random.Generator) -> Array:
        """Shaped (coordinate, draw). What cannot be drawn is as near the start as the rest allows."""
        positions = self._prior_positions(rng.integers(2**53, size=(1, count)))
        return np.where(np.isnan(positions), self.start[:, None], positions)

    def prior_draws(self, name: str, count: int) -> Array:
        """There are some only of a prior that may have several modes."""
        site = self.functions.sites.by_name[name]
        may_have_modes = site.is_custom or site.family.startswith("Mixture") or not self.functions.has_own_prior(site)
        if not may_have_modes:
            return super().prior_draws(name, count)
        draws = self._prior_positions(np.arange(count)[None], self._coordinates[name])
        return draws[:, np.isfinite(draws).all(axis=0) & (np.ptp(draws) > 0)]

    # From values to positions, and back.

    def free_values(self, positions: Array) -> Array:
        """The states, without data."""
        return self._parameters(positions, slice(self.functions.free_entries))

    def positions(self, values: Mapping[str, Array]) -> Array:
        rows = [np.reshape(values[site.name], (len(values[site.name]), site.size)).T for site in self.functions.free]
        positions = self.position_of(np.vstack(rows))
        self._make_room(positions)
        return positions

    def allow_more_steps(self) -> bool:
        return self.functions.step_limit is not None and self.functions.step_limit.relax()

    def _make_room(self, positions: Array) -> None:
        """The gradient's own loops count too."""
        if self.functions.step_limit:
            self.functions.step_limit.make_room(lambda points: self._density(points).sum(axis=0), positions)
