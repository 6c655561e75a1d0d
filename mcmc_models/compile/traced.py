"""A PyMC model as the solver sees it: NumPy functions of one vector of coordinates, and descriptions of its variables.

`TracedModel` satisfies the solver's `Problem` protocol without importing it. Each function that it returns maps points
shaped (coordinate, point) to results shaped (element, point). Log densities include every constant.
"""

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
from conjcheck.mcmc_models.compile.coordinates import Coordinates, FreeVariable
from conjcheck.mcmc_models.compile.quantities import TracedQuantity, trace_quantity
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.gradient import gradient
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, constant, join, topological_order
from conjcheck.mcmc_models.compile.tape.ragged import Ragged
from conjcheck.mcmc_models.compile.tape.terms import SeparableSum
from conjcheck.mcmc_models.compile.tape.views import view
from conjcheck.mcmc_models.compile.witness.comparison import Witness

# The ops of PyMC's improper distributions.
_IMPROPER_OPS = {"FlatRV", "HalfFlatRV", "ICARRV"}
# A prior may have several modes if its op's name holds one of these.
_MULTIMODAL_OPS = ("Mixture", "Custom", "Interpolated")


class TracedUnknown(NamedTuple):
    """A free variable, as the solver sees it."""

    name: str
    # The numbers of its coordinates.
    coordinates: Array
    discrete: bool
    # The free variables on which its prior depends.
    parents: tuple[str, ...]
    is_bounded: bool


class TracedModel:
    """Reads a model onto a tape. Raises `Untraceable` if its density is no fixed function of its variables."""

    # Its terms show the structure.
    probed_structure = None

    def __init__(self, model: pm.Model, *, allows_atoms: bool = False) -> None:
        """With `allows_atoms`, a prior may have a point mass. The result can then be simulated, but not integrated."""
        self._model = model
        self._allows_atoms = allows_atoms
        # By variable or Potential, the power to which its density is raised, where that is not 1.
        self._powers: Mapping[str, float] = {}
        self._prior_draws_by_count: dict[int, tuple[Array, Array]] = {}
        self._gradients: dict[tuple[str, ...], TapeFunction] = {}
        self.notes: list[str] = []
        with np.errstate(all="ignore"):
            self.coordinates = Coordinates(model)
            self._variables = self.coordinates.variables
            self.size = self.coordinates.size
            self.start = self.coordinates.start
            self.sampler = AncestralSampler(self.coordinates)
            self._log_jacobians = {
                name: self._trace_terms(variable.chart.log_jacobian) for name, variable in self._variables.items()
            }
            self._log_densities = self._trace_log_densities()
            self.unknowns = [self._describe(variable) for variable in self._variables.values()]
            # The variables whose priors are known not to integrate.
            self.improper = [name for name, variable in self._variables.items() if self._is_improper(variable)]
            self.has_evidence = not self.improper
            has_custom_prior = any(_has_custom_op(_ops_of_prior(model, rv)) for rv in model.free_RVs)
            self.surely_proper = not (model.potentials or self.improper or has_custom_prior)
            self.quantities = self._trace_quantities()
        self._witness = Witness(self.coordinates, self.sampler, self.log_density, self.quantities)

    # Reading the model.

    def _trace_terms(self, log_density: Any) -> Node:
        """Returns the step for the terms of a log density, or for their sum if their number varies."""
        traced = self.coordinates.trace(log_density)
        if isinstance(traced, Ragged):
            traced = self.coordinates.trace(log_density.sum())
        return view(traced).flat

    def _trace_log_densities(self) -> dict[str, Node]:
        """Returns the terms of each variable and Potential, by name, without Jacobians."""
        model = self._model
        known = self.coordinates.trace.known
        free_values = {rv: rv.type(name=rv.name) for rv in model.free_RVs}
        known.update({value: known[rv] for rv, value in free_values.items()})
        values = free_values | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        try:
            graphs = conditional_logp(values, warn_rvs=False)
        except Exception as error:
            raise Untraceable(f"PyMC has no density for it ({error})") from error
        log_densities = {rv.name: self._trace_terms(graphs[value]) for rv, value in values.items()}
        log_densities |= {potential.name: self._trace_terms(potential) for potential in model.potentials}
        if self._allows_atoms:
            return log_densities
        for name, variable in self._variables.items():
            if has_atom(self.coordinates, self.sampler, variable, graphs[free_values[variable.rv]], free_values):
                raise Untraceable(f"the prior of {name} has a point mass, to which a density gives no weight")
        return log_densities

    @cached_property
    def _names_by_input(self) -> dict[Node, str]:
        return {variable.node: name for name, variable in self._variables.items()}

    def _describe(self, variable: FreeVariable) -> TracedUnknown:
        name = variable.rv.name
        parents = []
        for node in topological_order([self._log_densities[name]]):
            if node in self._names_by_input and node is not variable.node:
                parents.append(self._names_by_input[node])
        numbers = np.arange(variable.span.start, variable.span.stop)
        transform = self._model.rvs_to_transforms[variable.rv]
        is_bounded = transform is not None and transform.name != "zerosum"
        return TracedUnknown(name, numbers, variable.is_discrete, tuple(parents), is_bounded)

    def _is_improper(self, variable: FreeVariable) -> bool:
        op_names = _ops_of_prior(self._model, variable.rv)
        if op_names & _IMPROPER_OPS:
            return True
        return _has_custom_op(op_names) and not variable.is_discrete and not self._has_integrable_tails(variable)

    def _has_integrable_tails(self, variable: FreeVariable) -> bool:
        """Whether a prior that the user wrote falls fast enough, far out to both sides along its first coordinate."""
        if self._model.rvs_to_transforms[variable.rv] is None:
            # Over a factor of ten, it must fall faster than 1 / x does.
            distances = np.array([1e9, 1e10])
            least_fall = np.log(10) * 1.001
        else:
            # A transform turns a power into an exponential, so any fall will do.
            distances = np.array([20.0, 30.0])
            least_fall = 1e-6
        log_prior = self.log_prior(variable.rv.name)
        first_coordinate = np.array([variable.span.start])
        far_values = np.r_[distances, -distances][None, :, None]
        nearer, further = log_prior(self.start[:, None], first_coordinate, far_values).reshape(2, 2).T
        return not (nearer - further < least_fall).any()

    def _trace_quantities(self) -> list[TracedQuantity]:
        quantities = []
        for variable in (*self._model.free_RVs, *self._model.deterministics):
            try:
                quantities.append(trace_quantity(variable, self.coordinates, self.sampler))
            except Untraceable as error:
                self.notes.append(f"{variable.name} is left out: {error}.")
        return quantities

    @cached_property
    def is_thread_safe(self) -> bool:
        functions = [self.log_density, *(quantity.value for quantity in self.quantities)]
        return not any(function.has_foreign_step for function in functions)

    def confirm(self, positions: Array) -> None:
        """Holds the tape to PyMC's own log density at these positions and, the first time, far from them too."""
        self._witness.confirm(positions)

    def may_lack_gradient(self, positions: Array) -> bool:
        """Whether PyTensor's own gradient, before the rewrites that may mend it, is not finite at these positions."""
        return self._witness.may_lack_gradient(positions)

    def allow_more_steps(self) -> bool:
        return False

    # Draws and positions.

    def prior_draws(self, name: str, count: int) -> Array:
        """Returns draws shaped (coordinate of the variable, draw); none, unless its prior may have several modes."""
        variable = self._variables[name]
        if not any(kind in _op_name(variable.rv) for kind in _MULTIMODAL_OPS):
            return np.zeros((variable.node.size, 0))
        if count not in self._prior_draws_by_count:
            self._prior_draws_by_count[count] = self.sampler.joint(count, np.random.default_rng(0))
        positions, is_drawn = self._prior_draws_by_count[count]
        return positions[variable.span, is_drawn[variable.span].all(axis=0)]

    def joint_prior_draws(self, count: int, rng: np.random.Generator) -> Array:
        """Returns draws from the joint prior, shaped (coordinate, draw). What cannot be drawn has the start's value."""
        positions, _ = self.sampler.joint(count, rng)
        return positions

    def positions(self, values: Mapping[str, Array]) -> Array:
        """Maps draws of each free variable (draw, ...) to (coordinate, draw), which is not finite out of bounds."""
        return self.sampler.positions(values)

    def simulator_of(self, tensor: Any) -> tuple[Any, int]:
        """Returns a function (positions, generator) that draws any random tensor of the model, and its size."""
        return self.sampler.simulator(tensor)

    # Densities and other functions.

    def with_prior_powers(self, powers: Mapping[str, float]) -> "TracedModel":
        """Returns the same model, with the densities of some variables raised to a power, but not the Jacobians."""
        other = copy.copy(self)
        other._powers = {name: self._powers.get(name, 1) * powers.get(name, 1) for name in {*powers, *self._powers}}
        other._gradients = {}
        for cached in ("_separable_sum", "terms", "log_density"):
            other.__dict__.pop(cached, None)
        return other

    @cached_property
    def _separable_sum(self) -> SeparableSum:
        parts = [(node, self._powers.get(name, 1.0)) for name, node in self._log_densities.items()]
        parts += [(node, 1.0) for node in self._log_jacobians.values()]
        return _weighted_sum(parts)

    @cached_property
    def terms(self) -> TapeFunction:
        """The smallest parts of which the log density is a weighted sum."""
        return TapeFunction(self._separable_sum.terms, self.size)

    @cached_property
    def log_density(self) -> TapeFunction:
        with np.errstate(all="ignore"):
            return TapeFunction(self._separable_sum.total(), self.size)

    def sums(self, groups: Any) -> TapeFunction:
        """Returns, for each row of a sparse matrix (group, term), the part of the log density in the terms it marks."""
        with np.errstate(all="ignore"):
            return TapeFunction(self._separable_sum.partial_sums(groups), self.size)

    def log_prior(self, name: str, jacobian: bool = True) -> TapeFunction:
        """Returns the log density of one free variable, given its parents."""
        parts = [(self._log_densities[name], 1.0), (self._log_jacobians[name], float(jacobian))]
        with np.errstate(all="ignore"):
            return TapeFunction(_weighted_sum(parts).total(), self.size)

    def log_likelihood(self, name: str) -> TapeFunction:
        """Returns the log density of each value of an observed variable, or each term of a Potential."""
        return TapeFunction(self._log_densities[name], self.size)

    def function_of(self, tensor: Any) -> tuple[TapeFunction, tuple[int, ...]]:
        """Returns the entries of any tensor that follows from the free variables, and its shape."""
        traced = view(self.coordinates.trace(tensor))
        return TapeFunction(traced.flat, self.size), traced.shape

    def gradient(self, names: Sequence[str]) -> TapeFunction:
        """Returns the gradient in these continuous variables. It means nothing where the density is not finite."""
        key = tuple(names)
        if key not in self._gradients:
            inputs = [self._variables[name].node for name in names]
            with np.errstate(all="ignore"):
                self._gradients[key] = TapeFunction(gradient(self.log_density.output, inputs), self.size)
        return self._gradients[key]

    def is_differentiable(self, names: Sequence[str]) -> bool:
        # The tape knows the slopes of all its own steps, and to build a long loop's gradient takes a second.
        if not any(node.op in ("opaque", "foreign") for node in self.log_density.nodes):
            return True
        try:
            self.gradient(names)
        except Untraceable:
            return False
        return True

    def value_and_gradient(self, names: Sequence[str]) -> TapeFunction:
        """Returns a function whose element 0 is the log density, and whose other elements are its gradient."""
        return TapeFunction(join([self.log_density.output, self.gradient(names).output]), self.size)


def _op_name(variable: Any) -> str:
    """Returns the name of the op that makes a variable, which `pymc.dims` wraps in another."""
    return type(getattr(variable.owner.op, "core_op", variable.owner.op)).__name__


def _ops_of_prior(model: pm.Model, rv: Any) -> set[str]:
    """Returns the names of the ops that make a random variable from the model's other ones."""
    others = [other for other in model.basic_RVs if other is not rv]
    parts = ancestors([rv], blockers=others)
    return {_op_name(part) for part in parts if part.owner and part not in others}


def _has_custom_op(op_names: set[str]) -> bool:
    return any(name.startswith("CustomDist") for name in op_names)


def _weighted_sum(parts: Sequence[tuple[Node, float]]) -> SeparableSum:
    """Returns the sum of all the elements of some steps, each step with a weight."""
    weights: dict[Node, Array] = {constant(0): np.ones(1)}
    for node, weight in parts:
        weights[node] = weights.get(node, 0) + np.full(node.size, weight)
    with np.errstate(all="ignore"):
        return SeparableSum(weights)
