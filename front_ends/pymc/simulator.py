"""A PyMC model run forwards. Each variable has two descriptions, given its parents: a log density, and draws.

Positions are shaped (coordinate, point), and the values of one variable (entry, point).
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pymc as pm
from pymc.logprob.basic import conditional_logp
from pymc.logprob.transforms import IntervalTransform
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from conjcheck.front_ends.parts import Conditional
from conjcheck.front_ends.pymc.refitting import PymcRefitting
from conjcheck.mcmc_models.compile.coordinates import CoordinateChart, FreeVariable
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.gradient import gradient
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, constant, join
from conjcheck.mcmc_models.compile.tape.tracing import read
from conjcheck.mcmc_models.compile.tape.views import View, view, whole
from conjcheck.mcmc_models.compile.traced import TracedModel
from conjcheck.mcmc_models.tensors import Tensor

# A coordinate this far out is at the end of its variable's range.
_FAR = 40.0
# The most draws that are made where each takes a call of its own.
_MOST_SINGLE_DRAWS = 500
# Where a fault is known to lie in PyMC's forward sampler, which a fit never uses. CAR's draws have the square of the
# right covariance.
_FAULTY_SAMPLERS = {"CARRV"}


class _SymbolicDensity(NamedTuple):
    """A variable's log density as a graph, in which placeholders stand for the values of all the variables."""

    placeholder: Tensor
    log_density: Tensor


class PymcSimulator:
    """It satisfies `parts.Simulator`, which says what each member means."""

    def __init__(self, traced: TracedModel) -> None:
        self.traced = traced
        self.coordinates = traced.coordinates
        self.sampler = traced.sampler
        self.model = self.coordinates.model
        self._by_name = {rv.name: PymcConditional(self, rv) for rv in self.model.basic_RVs}

    @property
    def variables(self) -> list["PymcConditional"]:
        return list(self._by_name.values())

    @property
    def observed(self) -> list["PymcConditional"]:
        return [variable for variable in self.variables if variable.is_observed]

    @property
    def potentials(self) -> list[str]:
        return [term.name for term in self.model.potentials]

    @property
    def flat_names(self) -> list[str]:
        return [rv.name for rv in self.model.free_RVs if isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)]

    def refitting(self, *, keeps_data: bool) -> PymcRefitting:
        return PymcRefitting(self.model, keeps_data=keeps_data)

    @cached_property
    def _densities(self) -> dict[str, _SymbolicDensity]:
        """By the name of the variable."""
        placeholders = {rv: rv.type(name=rv.name) for rv in self.model.basic_RVs}
        try:
            log_densities = conditional_logp(placeholders, warn_rvs=False)
        except Exception as error:
            raise Untraceable(f"PyMC has no density for other data ({error})") from error
        return {rv.name: _SymbolicDensity(value, log_densities[value]) for rv, value in placeholders.items()}

    def density(self, of: Sequence[Conditional], given: Sequence[Conditional]) -> TapeFunction:
        """The terms of some variables' log densities, at a position followed by the entries of those `given`."""
        known = {rv: self.coordinates.trace(rv) for rv in self.model.basic_RVs}
        input_size = self.coordinates.size
        for conditional in given:
            variable = self._by_name[conditional.name]
            entries = Node("input", variable.size, (), slice(input_size, input_size + variable.size), finite=True)
            known[variable.rv] = whole(entries, variable.shape)
            input_size += variable.size
        for rv in self.model.basic_RVs:
            known[self._densities[rv.name].placeholder] = known[rv]

        terms = []
        for conditional in of:
            log_density = self._densities[conditional.name].log_density
            traced = read(known, log_density)
            if not isinstance(traced, View | np.ndarray):
                traced = read(known, log_density.sum())
            terms.append(view(traced).flat)
        return TapeFunction(join(terms or [constant(0)]), input_size)

    def children(self, parent: Conditional) -> list["PymcConditional"]:
        """The other variables whose densities depend on this one."""
        placeholder = self._densities[parent.name].placeholder
        children = []
        for variable in self.variables:
            log_density = self._densities[variable.name].log_density
            if variable.name != parent.name and placeholder in ancestors([log_density]):
                children.append(variable)
        return children


class PymcConditional:
    """It satisfies `parts.Conditional`, which says what each member means."""

    def __init__(self, simulator: PymcSimulator, rv: Tensor) -> None:
        self._simulator = simulator
        self.rv = rv
        self.name = rv.name
        self._value = view(simulator.coordinates.trace(rv))
        self.shape = self._value.shape
        self.size = self._value.at.size
        self.is_observed = rv.name not in simulator.coordinates.variables
        if self.is_observed:
            # The sampler asks no more of an observed variable than its graph.
            identity = CoordinateChart(rv, None, lambda value: value)
            self._variable = FreeVariable(rv, None, self._value.node, self.shape, identity)
        else:
            self._variable = simulator.coordinates.variables[rv.name]

    @property
    def span(self) -> slice:
        """The coordinates of a free variable."""
        return self._variable.span

    @property
    def is_shared(self) -> bool:
        """Whether it is drawn together with another, as the missing and the observed part of one vector are."""
        return sum(rv.owner is self.rv.owner for rv in self._simulator.model.basic_RVs) > 1

    @property
    def is_integer(self) -> bool:
        return "int" in self.rv.dtype

    @property
    def is_bounded(self) -> bool:
        if self.is_observed:
            return False
        return isinstance(self._simulator.model.rvs_to_transforms[self.rv], IntervalTransform)

    @property
    def has_faulty_draws(self) -> bool:
        return type(self.rv.owner.op).__name__ in _FAULTY_SAMPLERS

    @property
    def is_slow(self) -> bool:
        return self._simulator.sampler.has_loop(self._variable)

    @cached_property
    def value(self) -> TapeFunction:
        """Its entries at a position. Those of an observed variable are its data."""
        return TapeFunction(self._value.flat, self._simulator.coordinates.size)

    @cached_property
    def density(self) -> TapeFunction:
        """The terms of its log density, with no transform, at a position followed by its entries."""
        return self._simulator.density([self], [self])

    @cached_property
    def parents(self) -> Array:
        """The coordinates on which its density depends."""
        return np.flatnonzero(self.density.pattern.sum(axis=0)[: self._simulator.coordinates.size])

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether its entries are independent, each with a term of its own."""
        first_entry = self._simulator.coordinates.size
        terms, entries = self.density.pattern[:, first_entry:].nonzero()
        return self.density.size == self.size and bool((terms == entries).all())

    def draw(self, positions: Array, rng: np.random.Generator) -> Array:
        """One draw at each position, or NaN where there is none. Raises `Untraceable` if it has no forward sampler."""
        return self._simulator.sampler.values(self._variable, positions, rng)

    def draw_at(self, position: Array, count: int, rng: np.random.Generator) -> Array:
        """Forward draws at one position, shaped (entry, draw). There are fewer than `count` if each takes a call."""
        if isinstance(self.rv.owner.op, RandomVariable):
            draws = self._draw_in_one_call(position, count, rng)
            if draws is not None:
                return draws
            count = min(count, _MOST_SINGLE_DRAWS)
        return self.draw(np.repeat(position[:, None], count, axis=1), rng)

    def _draw_in_one_call(self, position: Array, count: int, rng: np.random.Generator) -> Array | None:
        """Draws from the distribution's own function, or None if that does not take a size as it should."""
        node = self.rv.owner
        batch_shape = self.shape[: len(self.shape) - node.op.ndim_supp]
        try:
            parameters = [self._parameter_at(parameter, position) for parameter in node.op.dist_params(node)]
            draws = np.asarray(node.op.rng_fn(rng, *parameters, (count, *batch_shape)), dtype=float)
            if draws.shape != (count, *self.shape):
                return None
            return draws.reshape(count, -1).T
        except Exception:  # a user's function may fail in any way
            return None

    def _parameter_at(self, parameter: Tensor, position: Array) -> Array:
        traced = view(self._simulator.coordinates.trace(parameter))
        values = TapeFunction(traced.flat, len(position))(position[:, None])
        return values.reshape(traced.shape).astype(parameter.dtype)

    def placed(self, values: Array, positions: Array) -> Array:
        """The coordinates of a free variable's values."""
        return self._simulator.sampler.placed(self._variable, values, positions)

    def reach(self, position: Array) -> tuple[Array, Array]:
        """The least and the greatest value of each entry that a free variable's transform allows."""
        has_no_transform = self._variable.chart.value is self._variable.free
        if has_no_transform:
            return np.full(self.size, -np.inf), np.full(self.size, np.inf)
        far = np.repeat(position[:, None], 2, axis=1)
        far[self.span] = -_FAR, _FAR
        ends = self.value(far)
        return ends.min(axis=1), ends.max(axis=1)

    @cached_property
    def quadratic(self) -> tuple[TapeFunction, TapeFunction] | None:
        """A free variable's log prior and its gradient in its own coordinates, if it is Gaussian in those."""
        log_prior = self._simulator.traced.log_prior(self.name)
        size = self._simulator.coordinates.size
        is_in_span = np.zeros(size, dtype=bool)
        is_in_span[self.span] = True
        if log_prior.degrees(is_in_span).max() != 2:
            return None
        return log_prior, TapeFunction(gradient(log_prior.output, [self._variable.node]), size)
