"""A PyMC model as batched NumPy functions of one vector of coordinates, with plain descriptions of its variables."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.logprob.basic import conditional_logp
from pytensor.compile.mode import Mode
from pytensor.graph.traversal import ancestors

from conjcheck.mcmc_models.compile.coordinates import constrained
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.gradient import gradient
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, constant, join, ordered, take
from conjcheck.mcmc_models.compile.tape.ragged import Ragged
from conjcheck.mcmc_models.compile.tape.terms import Step, Terms, peeled
from conjcheck.mcmc_models.compile.tape.tracing import Tracer
from conjcheck.mcmc_models.compile.tape.views import view, whole

UNCOMPILED = Mode(linker="py", optimizer="fast_compile")
_IMPROPER = {"FlatRV", "HalfFlatRV", "ICARRV"}
_WITH_ATOMS = ("Censored", "Hurdle")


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
        # In PyTensor's graph: each variable's coordinates and value, and every part of the log density.
        self._graphs: dict[Any, tuple[Any, Any]] = {}
        self._summands: list[Any] = []
        self._is_confirmed = False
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
            if rv.type.dtype.startswith("float") and any(kind in _kind(rv) for kind in _WITH_ATOMS):
                raise Untraceable(f"the prior of {rv.name} has a point mass, to which a density gives no weight")
            free = model.rvs_to_values[rv].type()
            start = np.asarray(point[model.rvs_to_values[rv].name], dtype=float)
            node = Node("input", start.size, (), slice(self.size, self.size + start.size), finite=True)
            trace.known[free] = whole(node, start.shape)
            value, log_jacobian, same = constrained(rv, model.rvs_to_transforms[rv], free, trace)
            trace.known[rv] = trace(value)
            self._inputs[rv.name], self._graphs[rv] = node, (free, value)
            self._summands.append(log_jacobian)
            self._jacobians.append(view(trace(log_jacobian)).flat)
            starts.append(np.where(np.isfinite(start) & same, start, 0).ravel())
            self.size += start.size
        self.start = np.concatenate([[], *starts])

    def _read_densities(self) -> None:
        model, trace = self._model, self._trace
        self._values = {rv: rv.type(name=rv.name) for rv in model.free_RVs}
        values = dict(self._values)
        trace.known |= {value: trace.known[rv] for rv, value in values.items()}
        values |= {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        try:
            densities = conditional_logp(values, warn_rvs=False)
        except (NotImplementedError, RuntimeError) as error:
            raise Untraceable(f"PyMC has no density for it ({error})") from error
        self._densities = {rv.name: self._summand(densities[value]) for rv, value in values.items()}
        self._densities |= {term.name: self._summand(term) for term in model.potentials}
        self._summands += [*(densities[value] for value in values.values()), *model.potentials]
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

    def confirm(self, positions: Array) -> None:
        """The tape is a translation, so it is held against PyTensor's own ops. These may round badly at some points."""
        doubts = []
        for position in () if self._is_confirmed else positions.T:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                if not (doubt := self._differing(position)):
                    break
            doubts.append(doubt)
        if len(doubts) == positions.shape[1]:
            raise Untraceable(f"{doubts[0]} was read differently from how PyTensor evaluates it")
        self._is_confirmed = True

    def _differing(self, position: Array) -> str | None:
        model, graphs = self._model, self._graphs
        aliases = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        aliases |= {rv: value for rv, (_, value) in graphs.items()} | {self._values[rv]: rv for rv in graphs}
        outputs = [*self._summands, *(model[quantity.name] for quantity in self.quantities)]
        given = [
            position[self._inputs[rv.name].data].reshape(self._trace(free).shape).astype(free.type.dtype)
            for rv, (free, _) in graphs.items()
        ]
        found = Interpreter([free for free, _ in graphs.values()], outputs, aliases).values(given)
        parts = np.concatenate([np.ravel(part) for part in found[: len(self._summands)]], dtype=float)
        pairs = [("it", self.log_density, parts.sum(), np.abs(parts).sum() + parts.size)]
        for quantity, value in zip(self.quantities, found[len(self._summands) :], strict=True):
            values = np.ravel(value).astype(float)
            pairs.append((quantity.name, quantity.value, values, np.abs(values).max(initial=1)))
        for name, function, expected, size in pairs:
            # PyTensor works out some constants in single precision.
            if (np.abs(function(position[:, None])[:, 0] - expected) > 1e-6 * size).any():
                return name
        return None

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
