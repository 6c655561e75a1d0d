"""A NumPyro model run forwards. Each site has two descriptions, given its parents: a log density, and draws.

Compiling is what takes time, so all the free sites share one function of each kind, and so do all the observed ones.
Positions are shaped (coordinate, point), and the values of one site (entry, point).
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.opaque import OpaqueFunction, dense_pattern
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.front_ends.numpyro import forward
from conjcheck.front_ends.numpyro.compiling import Compiled
from conjcheck.front_ends.numpyro.functions import spans
from conjcheck.front_ends.numpyro.problem import NumPyroProblem
from conjcheck.front_ends.numpyro.refitting import NumPyroRefitting
from conjcheck.front_ends.numpyro.sites import Site
from conjcheck.front_ends.parts import Conditional, Untraceable

# A coordinate this far out is at the end of its variable's range.
_FAR = 40.0


class _Routines(NamedTuple):
    """Those of the free sites, or of the observed ones, with where each site lies among their results."""

    draws: Compiled
    draw_spans: dict[str, slice]
    terms: Compiled
    term_spans: dict[str, slice]


class NumPyroSimulator:
    """It satisfies `parts.Simulator`, which says what each member means."""

    def __init__(self, problem: NumPyroProblem) -> None:
        self.problem = problem
        functions = problem.functions
        self.functions = functions
        mixed = [
            site for site in functions.sites.having("free", "observed", "term") if not functions.has_own_prior(site)
        ]
        # The sum over the discrete sites is the density of one site only if no other shares it.
        self._entangled = [site.name for site in mixed] if len(mixed) > 1 else []
        self.variables = [NumPyroConditional(self, site) for site in functions.sites.having("free", "observed")]
        self.observed = [variable for variable in self.variables if variable.is_observed]
        self.potentials = list(
            dict.fromkeys([*(site.name for site in functions.sites.having("term")), *self._entangled])
        )
        self.flat_names = [site.name for site in functions.free if site.is_flat]

        data = [values[is_kept] for values, is_kept in functions.sites.observations.values()]
        self.data = np.concatenate([np.zeros(0), *data])
        self.free_routines = self._routines(functions.free, forward.free_terms, has_data=False)
        self.observed_routines = self._routines(functions.observed, forward.observed_terms, has_data=True)

    def _routines(self, sites: Sequence[Site], terms: Callable[[Any, Any], Any], *, has_data: bool) -> _Routines:
        functions = self.functions
        state_spans = functions.state_spans
        return _Routines(
            functions.compiled(partial(forward.draws, functions, sites), has_data=has_data),
            spans({site.name: state_spans[site.name].stop - state_spans[site.name].start for site in sites}),
            functions.compiled(partial(terms, functions), has_data=has_data, is_optimised=True),
            spans({site.name: forward.term_count(functions, site) for site in sites}),
        )

    def children(self, parent: Conditional) -> list["NumPyroConditional"]:
        return [variable for variable in self.variables if parent.name in variable.site.parents]

    def density(self, of: Sequence[Conditional], given: Sequence[Conditional]) -> Function:
        functions = self.functions
        if any(variable.name in self._entangled for variable in of):
            raise Untraceable("several sites depend on the discrete ones")
        has_data = any(variable.is_observed for variable in (*of, *given))
        input_spans = spans({"": functions.size} | {variable.name: variable.size for variable in given})

        def terms(points: Array) -> Array:
            states = self.problem.free_values(points[: functions.size])
            if has_data:
                states = np.vstack([states, np.repeat(self.data[:, None], points.shape[1], axis=1)])
            for variable in given:
                states[functions.state_spans[variable.name]] = points[input_spans[variable.name]]
            by_variable = []
            for variable in of:
                routines = self.routines_of(variable)
                inputs = states if variable.is_observed else states[: functions.free_entries]
                by_variable.append(routines.terms(inputs, routines.term_spans[variable.name]))
            return np.vstack(by_variable)

        size = sum(forward.term_count(functions, functions.sites.by_name[variable.name]) for variable in of)
        input_size = functions.size + sum(variable.size for variable in given)
        return OpaqueFunction(terms, size, dense_pattern(size, input_size), self.problem.log_density.work)

    def routines_of(self, variable: Conditional) -> _Routines:
        return self.observed_routines if variable.is_observed else self.free_routines

    def refitting(self, *, keeps_data: bool) -> NumPyroRefitting:
        return NumPyroRefitting(self, keeps_data=keeps_data)


class NumPyroConditional:
    """It satisfies `parts.Conditional`, which says what each member means. Masked data are not among its entries."""

    has_faulty_draws = False
    quadratic = None

    def __init__(self, simulator: NumPyroSimulator, site: Site) -> None:
        self._simulator = simulator
        functions = simulator.functions
        self.site = site
        self.name = site.name
        self._in_state = functions.state_spans[site.name]
        self.size = self._in_state.stop - self._in_state.start
        self.is_observed = site.role == "observed"
        self.span = functions.coordinate_spans.get(site.name, slice(0, 0))
        self.is_integer = site.is_integer
        self.is_bounded = site.transform == "interval"
        self.is_slow = site.is_in_scan
        self.is_shared = not functions.has_own_prior(site)
        self.is_elementwise = site.event_size == 1 and not (site.is_in_scan or self.is_shared)

    @cached_property
    def parents(self) -> Array:
        functions = self._simulator.functions
        names = set(self.site.parents)
        for name in reversed(functions.sites.by_name):
            if name in names and name in functions.summed:
                names.update(functions.sites.by_name[name].parents)
        return functions.coordinates_of(names)

    @cached_property
    def value(self) -> Function:
        problem = self._simulator.problem
        if not self.is_observed:
            return next(quantity.value for quantity in problem.quantities if quantity.name == self.name)
        values, is_kept = problem.functions.sites.observations[self.name]
        column = values[is_kept].astype(float)[:, None]
        pattern = dense_pattern(self.size, problem.size, among=np.arange(0))
        return OpaqueFunction(lambda points: np.repeat(column, points.shape[1], axis=1), self.size, pattern, self.size)

    @cached_property
    def density(self) -> Function:
        return self._simulator.density([self], [self])

    def _require_sampler(self) -> None:
        sites = self._simulator.functions.sites.by_name
        if self.site.is_flat:
            raise Untraceable(f"the prior of {self.name} is flat")
        # A loop's own data, and the other sites in it, may feed back into its later steps.
        if self.site.is_in_scan and (self.is_observed or any(sites[name].is_in_scan for name in self.site.parents)):
            raise Untraceable(f"{self.name} is in a scan, and cannot be drawn by itself")

    def draw(self, positions: Array, rng: np.random.Generator) -> Array:
        self._require_sampler()
        routines = self._simulator.routines_of(self)
        seeds = rng.integers(2**53, size=positions.shape[1])
        points = np.vstack([self._simulator.problem.free_values(positions), seeds])
        return routines.draws(points, routines.draw_spans[self.name])

    def draw_at(self, position: Array, count: int, rng: np.random.Generator) -> Array:
        return self.draw(np.repeat(position[:, None], count, axis=1), rng)

    def placed(self, values: Array, positions: Array) -> Array:
        problem = self._simulator.problem
        states = problem.free_values(positions)
        states[self._in_state] = values
        return problem.position_of(states, self.span)

    def reach(self, position: Array) -> tuple[Array, Array]:
        if self.site.transform is None:
            return np.full(self.size, -np.inf), np.full(self.size, np.inf)
        far = np.repeat(position[:, None], 2, axis=1)
        far[self.span] = -_FAR, _FAR
        ends = self.value(far)
        return ends.min(axis=1), ends.max(axis=1)
