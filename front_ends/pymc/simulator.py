"""Each variable's two descriptions, given its parents: its log density, and its forward draws."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.basic import conditional_logp
from pymc.logprob.transforms import IntervalTransform
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from conjcheck.front_ends.parts import Conditional
from conjcheck.front_ends.pymc.refitting import PymcRefitting
from conjcheck.mcmc_models.compile.coordinates import Chart, Variable
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.gradient import gradient
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, constant, join
from conjcheck.mcmc_models.compile.tape.tracing import read
from conjcheck.mcmc_models.compile.tape.views import View, view, whole
from conjcheck.mcmc_models.compile.traced import TracedModel

# A coordinate this far out is at the end of its variable's range.
_FAR = 40.0
_ONE_BY_ONE = 500  # draws
# Where a fault is known to lie in PyMC's forward sampler, which a fit never uses. CAR's draws have the square of the
# right covariance.
_FAULTY_SAMPLERS = {"CARRV"}


class PymcSimulator:
    """It satisfies `parts.Simulator`, which says what each member means."""

    def __init__(self, traced: TracedModel) -> None:
        self.traced = traced
        self.coordinates = traced._coordinates
        self.sampler = traced._sampler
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
    def _densities(self) -> dict[Any, tuple[Any, Any]]:
        """By variable: what stands for its value, and its log density."""
        values = {rv: rv.type(name=rv.name) for rv in self.model.basic_RVs}
        try:
            densities = conditional_logp(values, warn_rvs=False)
        except Exception as error:
            raise Untraceable(f"PyMC has no density for other data ({error})") from error
        return {rv: (value, densities[value]) for rv, value in values.items()}

    def density(self, of: Sequence[Conditional], given: Sequence[Conditional]) -> Function:
        known = {rv: self.coordinates.trace(rv) for rv in self.model.basic_RVs}
        size = self.coordinates.size
        for name in (variable.name for variable in given):
            variable = self._by_name[name]
            entries = Node("input", variable.size, (), slice(size, size + variable.size), finite=True)
            known[variable.rv] = whole(entries, variable.shape)
            size += variable.size
        known |= {value: known[rv] for rv, (value, _) in self._densities.items()}
        terms = []
        for name in (variable.name for variable in of):
            _, log_density = self._densities[self._by_name[name].rv]
            traced = read(known, log_density)
            if not isinstance(traced, View | np.ndarray):
                traced = read(known, log_density.sum())
            terms.append(view(traced).flat)
        return Function(join(terms or [constant(0)]), size)

    def children(self, parent: Conditional) -> list["PymcConditional"]:
        value, _ = self._densities[self._by_name[parent.name].rv]
        children = []
        for variable in self.variables:
            _, log_density = self._densities[variable.rv]
            if variable.name != parent.name and value in ancestors([log_density]):
                children.append(variable)
        return children


class PymcConditional:
    """It satisfies `parts.Conditional`, which says what each member means."""

    def __init__(self, graph: PymcSimulator, rv: Any) -> None:
        self._graph, self.rv, self.name = graph, rv, rv.name
        self._value = view(graph.coordinates.trace(rv))
        self.shape, self.size = self._value.shape, self._value.at.size
        self.is_observed = rv.name not in graph.coordinates.variables
        # The sampler asks no more of an observed variable than its graph.
        self._variable = graph.coordinates.variables.get(rv.name) or Variable(
            rv, None, self._value.node, self.shape, Chart(rv, None, lambda value: value)
        )

    @property
    def span(self) -> slice:
        """The coordinates of a free variable."""
        return self._variable.span

    @property
    def is_shared(self) -> bool:
        """Whether it is drawn together with another, as the missing and the observed part of one vector are."""
        return sum(rv.owner is self.rv.owner for rv in self._graph.model.basic_RVs) > 1

    @property
    def is_integer(self) -> bool:
        return "int" in self.rv.dtype

    @property
    def is_bounded(self) -> bool:
        return not self.is_observed and isinstance(self._graph.model.rvs_to_transforms[self.rv], IntervalTransform)

    @property
    def has_faulty_draws(self) -> bool:
        return type(self.rv.owner.op).__name__ in _FAULTY_SAMPLERS

    @property
    def is_slow(self) -> bool:
        return self._graph.sampler.has_loop(self._variable)

    @cached_property
    def value(self) -> Function:
        """Of an observed variable, its data."""
        return Function(self._value.flat, self._graph.coordinates.size)

    @cached_property
    def density(self) -> Function:
        """Of a position followed by the variable's entries, with no transform."""
        return self._graph.density([self], [self])

    @cached_property
    def parents(self) -> Array:
        """The coordinates on which its density depends."""
        return np.flatnonzero(self.density.pattern.sum(axis=0)[: self._graph.coordinates.size])

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether its entries are independent, each with a term of its own."""
        rows, columns = self.density.pattern[:, self._graph.coordinates.size :].nonzero()
        return self.density.size == self.size and bool((rows == columns).all())

    def draw(self, positions: Array, rng: np.random.Generator) -> Array:
        """NaN where there is no draw. Raises `Untraceable` if it has no forward sampler."""
        return self._graph.sampler.values(self._variable, positions, rng)

    def draw_at(self, position: Array, count: int, rng: np.random.Generator) -> Array:
        """At one position: in one call, where the variable's own function takes a size."""
        node, graph = self.rv.owner, self._graph
        if isinstance(node.op, RandomVariable):
            size = (count, *self.shape[: len(self.shape) - node.op.ndim_supp])
            # A user's function may fail in any way, and is then called for one draw at a time.
            with suppress(Exception):
                traces = ((view(graph.coordinates.trace(each)), each.dtype) for each in node.op.dist_params(node))
                given = [
                    Function(each.flat, len(position))(position[:, None]).reshape(each.shape).astype(dtype)
                    for each, dtype in traces
                ]
                found = np.asarray(node.op.rng_fn(rng, *given, size), dtype=float)
                if found.shape == (count, *self.shape):
                    return found.reshape(count, -1).T
            count = min(count, _ONE_BY_ONE)
        return self.draw(np.repeat(position[:, None], count, axis=1), rng)

    def placed(self, values: Array, positions: Array) -> Array:
        """The coordinates of a free variable's values."""
        return self._graph.sampler.placed(self._variable, values, positions)

    def reach(self, position: Array) -> tuple[Array, Array]:
        """The least and the greatest value of each entry that a free variable's transform allows."""
        if self._variable.chart.value is self._variable.free:
            return np.full(self.size, -np.inf), np.full(self.size, np.inf)
        far = np.repeat(position[:, None], 2, axis=1)
        far[self.span] = -_FAR, _FAR
        ends = self.value(far)
        return ends.min(axis=1), ends.max(axis=1)

    @cached_property
    def quadratic(self) -> tuple[Function, Function] | None:
        """A free variable's log prior and its gradient in its own coordinates, if it is Gaussian in those."""
        prior, own = self._graph.traced.log_prior(self.name), np.zeros(self._graph.coordinates.size, dtype=bool)
        own[self.span] = True
        if prior.degrees(own).max() != 2:
            return None
        return prior, Function(gradient(prior.output, [self._variable.node]), len(own))
