"""A PyMC model as batched NumPy functions of one vector of coordinates, with plain descriptions of its variables."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.logprob.basic import conditional_logp
from pytensor.compile.mode import Mode
from pytensor.graph.traversal import ancestors

from conjcheck.mcmc_models.compile.coordinates import constrained
from conjcheck.mcmc_models.compile.tape.calculus import gradient
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, constant, join, ordered, take
from conjcheck.mcmc_models.compile.tape.terms import Step, Terms, peeled
from conjcheck.mcmc_models.compile.tape.tracing import Tracer
from conjcheck.mcmc_models.compile.tape.views import view, whole

UNCOMPILED = Mode(linker="py", optimizer="fast_compile")
_IMPROPER = {"FlatRV", "HalfFlatRV", "ICARRV"}


class Unknown(NamedTuple):
    name: str
    coordinates: Array
    discrete: bool
    # The free variables on which its prior depends.
    parents: tuple[str, ...]


class Quantity(NamedTuple):
    """A free variable or a Deterministic. Entry k is `steps[k]` applied to element `elements[k]` of `inner`."""

    name: str
    axes: tuple[tuple[str, ...], ...]
    discrete: bool
    value: Function
    inner: Function
    elements: Array
    steps: list[tuple[Step, ...]]


class TracedModel:
    def __init__(self, model: pm.Model) -> None:
        self._model, self._trace = model, Tracer()
        self._inputs: dict[str, Node] = {}
        self._jacobians: list[Node] = []
        self._powers: Mapping[str, float] = {}
        self._draws: dict[str, Array] = {}
        self.notes: list[str] = []
        with np.errstate(all="ignore"):
            self._read_coordinates()
            self._read_densities()
            self.quantities = self._read_quantities()

    def _read_coordinates(self) -> None:
        model, trace, starts = self._model, self._trace, []
        point = model.initial_point(random_seed=0)
        self.size = 0
        for rv in model.observed_RVs:
            trace.known[rv] = trace(model.rvs_to_values[rv])
        for rv in model.free_RVs:
            free = model.rvs_to_values[rv].type()
            start = np.asarray(point[model.rvs_to_values[rv].name], dtype=float)
            node = Node("input", start.size, (), slice(self.size, self.size + start.size), finite=True)
            trace.known[free] = whole(node, start.shape)
            value, log_jacobian, same = constrained(rv, model.rvs_to_transforms[rv], free, trace)
            trace.known[rv] = trace(value)
            self._inputs[rv.name] = node
            self._jacobians.append(view(trace(log_jacobian)).flat)
            starts.append(np.where(np.isfinite(start) & same, start, 0).ravel())
            self.size += start.size
        self.start = np.concatenate([[], *starts])

    def _read_densities(self) -> None:
        model, trace = self._model, self._trace
        values = {rv: rv.type(name=rv.name) for rv in model.free_RVs}
        trace.known |= {value: trace.known[rv] for rv, value in values.items()}
        values |= {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        try:
            densities = conditional_logp(values, warn_rvs=False)
        except (NotImplementedError, RuntimeError) as error:
            raise Untraceable(f"PyMC has no density for it ({error})") from error
        self._densities = {rv.name: view(trace(densities[value])).flat for rv, value in values.items()}
        self._densities |= {term.name: view(trace(term)).flat for term in model.potentials}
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

    def _dies_away(self, rv: Any) -> bool:
        """Whether a prior that the user wrote falls fast enough, far out along its first coordinate."""
        far = np.array([1e9, 1e10] if self._model.rvs_to_transforms[rv] is None else [20.0, 30.0])
        first = np.array([self._inputs[rv.name].data.start])
        found = self.log_prior(rv.name)(self.start[:, None], first, np.r_[far, -far][None, :, None]).reshape(2, 2)
        least = np.log(10) * 1.001 if far[0] > 1e3 else 1e-6
        return not (found[:, 0] - found[:, 1] < least).any()

    def prior_draws(self, name: str, count: int) -> Array:
        """In the variable's coordinates. Only a prior that may have several modes is worth the compiling."""
        rv, none = self._model[name], np.zeros((self._inputs[name].size, 0))
        transform = self._model.rvs_to_transforms[rv]
        if not any(kind in _kind(rv) for kind in ("Mixture", "Custom", "Interpolated")):
            return none
        if name not in self._draws:
            try:
                free = rv if transform is None else transform.forward(rv, *rv.owner.inputs)
                draws = pm.draw(free, count, random_seed=0, mode=UNCOMPILED)
                self._draws[name] = np.reshape(draws, (count, -1)).T
            except NotImplementedError:
                self._draws[name] = none
        return self._draws[name]

    def _read_quantities(self) -> list[Quantity]:
        found = []
        for variable in (*self._model.free_RVs, *self._model.deterministics):
            try:
                found.append(self._quantity(variable))
            except Untraceable as error:
                self.notes.append(f"{variable.name} is left out: {error}.")
        return found

    def _quantity(self, variable: Any) -> Quantity:
        value = view(self._trace(variable))
        function = Function(value.flat, self.size)
        function(self.start[:, None])
        distinct, back = np.unique(value.at.ravel(), return_inverse=True)
        cores = [peeled(value.node, int(at)) for at in distinct]
        wanted: dict[Node, dict[int, None]] = {}
        for node, at, _ in cores:
            wanted.setdefault(node, {})[at] = None
        place = {key: k for k, key in enumerate((node, at) for node, ats in wanted.items() for at in ats)}
        inner = Function(join([take(node, np.array(list(ats))) for node, ats in wanted.items()]), self.size)
        elements = np.array([place[node, at] for node, at, _ in cores], dtype=int)[back]
        discrete = not variable.type.dtype.startswith("float")
        axes = self._axes(variable.name, value.shape)
        return Quantity(variable.name, axes, discrete, function, inner, elements, [cores[k][2] for k in back])

    def _axes(self, name: str, shape: Sequence[int]) -> tuple[tuple[str, ...], ...]:
        dims = self._model.named_vars_to_dims.get(name) or ()
        axes = []
        for axis, length in enumerate(shape):
            coords = self._model.coords.get(dims[axis]) if len(dims) == len(shape) else None
            labels = tuple(map(str, coords or ()))
            axes.append(labels if len(set(labels)) == len(labels) == length else tuple(map(str, range(length))))
        return tuple(axes)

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

    def log_prior(self, name: str) -> Function:
        jacobian = self._jacobians[list(self._inputs).index(name)]
        with np.errstate(all="ignore"):
            return Function(_terms_of([(self._densities[name], 1.0), (jacobian, 1.0)]).summed(), self.size)

    def gradient(self, names: Sequence[str]) -> Function:
        inputs, chosen = [self._inputs[name] for name in names], np.zeros(self.size, dtype=bool)
        for node in inputs:
            chosen[node.data] = True
        with np.errstate(all="ignore"):
            return Function(gradient(self.log_density.output, inputs, chosen), self.size)


def _kind(variable: Any) -> str:
    """The name of the op that makes it, which `pymc.dims` wraps in another."""
    return type(getattr(variable.owner.op, "core_op", variable.owner.op)).__name__


def _terms_of(parts: Sequence[tuple[Node, float]]) -> Terms:
    weights: dict[Node, Array] = {constant(0): np.ones(1)}
    for node, power in parts:
        weights[node] = weights.get(node, 0) + np.full(node.size, power)
    with np.errstate(all="ignore"):
        return Terms(weights)
