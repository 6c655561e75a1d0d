"""A PyMC model as batched NumPy functions of one vector of coordinates, with plain descriptions of its variables."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.logprob.basic import conditional_logp
from pytensor.graph.traversal import ancestors

from conjcheck.mcmc_models.compile.ancestral import AncestralSampler
from conjcheck.mcmc_models.compile.atoms import has_atom
from conjcheck.mcmc_models.compile.coordinates import Coordinates
from conjcheck.mcmc_models.compile.quantities import Quantity, quantity
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.gradient import gradient
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, constant, join, ordered
from conjcheck.mcmc_models.compile.tape.ragged import Ragged
from conjcheck.mcmc_models.compile.tape.terms import Terms
from conjcheck.mcmc_models.compile.tape.views import view
from conjcheck.mcmc_models.compile.witness.comparison import Witness

_IMPROPER = {"FlatRV", "HalfFlatRV", "ICARRV"}


class Unknown(NamedTuple):
    name: str
    coordinates: Array
    discrete: bool
    # The free variables on which its prior depends.
    parents: tuple[str, ...]


class TracedModel:
    def __init__(self, model: pm.Model) -> None:
        self._model = model
        self._powers: Mapping[str, float] = {}
        self._draws: dict[int, tuple[Array, Array]] = {}
        self.notes: list[str] = []
        with np.errstate(all="ignore"):
            self._coordinates = coordinates = Coordinates(model)
            self.size, self.start, self._trace = coordinates.size, coordinates.start, coordinates.trace
            self._inputs = {name: variable.node for name, variable in coordinates.variables.items()}
            self._jacobians = [self._summand(each.chart.log_jacobian) for each in coordinates.variables.values()]
            self._sampler = AncestralSampler(coordinates)
            self._read_densities()
            self._read_priors()
            self.quantities = self._read_quantities()
        self._witness = Witness(coordinates, self._sampler, self.log_density, self.quantities)

    def _read_densities(self) -> None:
        model, trace = self._model, self._trace
        free = {rv: rv.type(name=rv.name) for rv in model.free_RVs}
        trace.known |= {value: trace.known[rv] for rv, value in free.items()}
        values = free | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        try:
            densities = conditional_logp(values, warn_rvs=False)
        except Exception as error:
            raise Untraceable(f"PyMC has no density for it ({error})") from error
        self._densities = {rv.name: self._summand(densities[value]) for rv, value in values.items()}
        self._densities |= {term.name: self._summand(term) for term in model.potentials}
        for name, variable in self._coordinates.variables.items():
            if has_atom(self._coordinates, self._sampler, variable, densities[free[variable.rv]], free):
                raise Untraceable(f"the prior of {name} has a point mass, to which a density gives no weight")

    def _read_priors(self) -> None:
        model = self._model
        self.unknowns, self.improper, self.surely_proper = [], [], not model.potentials
        names = {node: name for name, node in self._inputs.items()}
        for rv in model.free_RVs:
            span, used = self._inputs[rv.name].data, ordered([self._densities[rv.name]])
            parents = tuple(names[node] for node in used if names.get(node, rv.name) != rv.name)
            discrete = not rv.type.dtype.startswith("float")
            self.unknowns.append(Unknown(rv.name, np.arange(span.start, span.stop), discrete, parents))
            own = ancestors([rv], blockers=[other for other in model.basic_RVs if other is not rv])
            parts = (part for part in own if part.owner and (part is rv or part not in model.basic_RVs))
            kinds = {_kind(part) for part in parts}
            is_custom = any(kind.startswith("CustomDist") for kind in kinds)
            if kinds & _IMPROPER or (is_custom and not discrete and not self._dies_away(rv)):
                self.improper.append(rv.name)
            self.surely_proper &= not is_custom and not self.improper

    def _summand(self, term: Any) -> Node:
        found = self._trace(term)
        return view(self._trace(term.sum()) if isinstance(found, Ragged) else found).flat

    def _dies_away(self, rv: Any) -> bool:
        """Whether a prior that the user wrote falls fast enough, far out along its first coordinate."""
        far = np.array([1e9, 1e10] if self._model.rvs_to_transforms[rv] is None else [20.0, 30.0])
        first = np.array([self._inputs[rv.name].data.start])
        found = self.log_prior(rv.name)(self.start[:, None], first, np.r_[far, -far][None, :, None]).reshape(2, 2)
        least = np.log(10) * 1.001 if far[0] > 1e3 else 1e-6
        return not (found[:, 0] - found[:, 1] < least).any()

    def prior_draws(self, name: str, count: int) -> Array:
        """In the variable's coordinates. Only a prior that may have several modes is worth the drawing."""
        span = self._inputs[name].data
        if not any(kind in _kind(self._model[name]) for kind in ("Mixture", "Custom", "Interpolated")):
            return np.zeros((self._inputs[name].size, 0))
        if count not in self._draws:
            self._draws[count] = self._sampler.joint(count, np.random.default_rng(0))
        positions, drawn = self._draws[count]
        return positions[span, drawn[span].all(axis=0)]

    def joint_prior_draws(self, count: int, rng: np.random.Generator) -> Array:
        """(coordinate, draw), each variable given its parents. What cannot be drawn has the start's value."""
        return self._sampler.joint(count, rng)[0]

    def positions(self, values: Mapping[str, Array]) -> Array:
        """From draws of each free variable (draw, ...) to (coordinate, draw), which is not finite out of bounds."""
        return self._sampler.positions(values)

    def _read_quantities(self) -> list[Quantity]:
        found = []
        for variable in (*self._model.free_RVs, *self._model.deterministics):
            try:
                found.append(quantity(variable, self._coordinates, self._sampler))
            except Untraceable as error:
                self.notes.append(f"{variable.name} is left out: {error}.")
        return found

    def confirm(self, positions: Array) -> None:
        """Holds the tape to PyMC's own log density at these positions and, the first time, far from them too."""
        self._witness.confirm(positions)

    def powered(self, powers: Mapping[str, float]) -> "TracedModel":
        """The same model, with the densities of some variables raised to a power. Jacobians stay as they are."""
        other = copy.copy(self)
        other._powers = {name: self._powers.get(name, 1) * powers.get(name, 1) for name in {*powers, *self._powers}}
        for cached in ("_terms", "terms", "log_density"):
            other.__dict__.pop(cached, None)
        return other

    @cached_property
    def _terms(self) -> Terms:
        parts = [(node, self._powers.get(name, 1.0)) for name, node in self._densities.items()]
        return _terms_of([*parts, *((node, 1.0) for node in self._jacobians)])

    @cached_property
    def terms(self) -> Function:
        return Function(self._terms.each, self.size)

    @cached_property
    def log_density(self) -> Function:
        return self.sums(None)

    def sums(self, groups: Any) -> Function:
        with np.errstate(all="ignore"):
            return Function(self._terms.summed(groups), self.size)

    def log_prior(self, name: str, jacobian: bool = True) -> Function:
        parts = [(self._densities[name], 1.0), (self._jacobians[list(self._inputs).index(name)], float(jacobian))]
        with np.errstate(all="ignore"):
            return Function(_terms_of(parts).summed(), self.size)

    def log_likelihood(self, name: str) -> Function:
        """Of each value of an observed variable, or each term of a Potential."""
        return Function(self._densities[name], self.size)

    def function_of(self, tensor: Any) -> tuple[Function, tuple[int, ...]]:
        """Any tensor that follows from the free variables, with its shape."""
        found = view(self._trace(tensor))
        return Function(found.flat, self.size), found.shape

    def simulator_of(self, tensor: Any) -> tuple[Any, int]:
        return self._sampler.simulator(tensor)

    def gradient(self, names: Sequence[str]) -> Function:
        """In the coordinates of these continuous variables. It means nothing where the density is not finite."""
        with np.errstate(all="ignore"):
            return Function(gradient(self.log_density.output, [self._inputs[name] for name in names]), self.size)

    def is_differentiable(self, names: Sequence[str]) -> bool:
        try:
            self.gradient(names)
        except Untraceable:
            return False
        return True

    def value_and_gradient(self, names: Sequence[str]) -> Function:
        """Element 0 is the log density, and the rest are its gradient."""
        return Function(join([self.log_density.output, self.gradient(names).output]), self.size)


def _kind(variable: Any) -> str:
    """The name of the op that makes it, which `pymc.dims` wraps in another."""
    return type(getattr(variable.owner.op, "core_op", variable.owner.op)).__name__


def _terms_of(parts: Sequence[tuple[Node, float]]) -> Terms:
    weights: dict[Node, Array] = {constant(0): np.ones(1)}
    for node, power in parts:
        weights[node] = weights.get(node, 0) + np.full(node.size, power)
    with np.errstate(all="ignore"):
        return Terms(weights)
