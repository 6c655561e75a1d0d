"""A PyMC model as functions of one flat vector of free coordinates and of its data."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode, get_mode
from pytensor.compile.ops import ViewOp
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Constant, FunctionGraph, rewrite_graph
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from conjcheck.mcmc_models.compile.cache import clear_kernels, our_cache, unwrapped
from conjcheck.mcmc_models.compile.kernels import nodes_without_data
from conjcheck.mcmc_models.compile.small_matrices import with_loops
from conjcheck.mcmc_models.compile.stabilise import stabilised
from conjcheck.mcmc_models.tensors import Tensor, with_our_settings

# Only the log density is called often enough to repay Numba. The rest runs once, over all draws, in NumPy.
_UNCOMPILED = Mode(linker="py", optimizer="fast_compile")


_STORED = Constant | SharedVariable


def function_of(inputs: list[Tensor], data: Sequence[Tensor], outputs: list[Tensor], mode: Any = _UNCOMPILED) -> Any:
    """A function of `inputs` and then `data`, whose shared variables become plain arguments."""
    arguments = [shared.type() for shared in data]
    outputs = graph_replace(outputs, dict(zip(data, arguments, strict=True)), strict=False)
    return pytensor.function([*inputs, *arguments], outputs, mode=mode, on_unused_input="ignore")


def plain(variable: Tensor) -> Tensor:
    """Without the named axes of `pymc.dims`."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


@node_rewriter([ViewOp])
def _without_view(graph: Any, node: Any) -> list[Tensor] | None:
    """A Deterministic is a view, which stands in the way of lowering. Its subclasses alter the gradient."""
    return node.inputs if type(node.op) is ViewOp else None


def lowered(outputs: Sequence[Tensor]) -> list[Tensor]:
    """A copy of the graph in plain tensors, which can be differentiated and vectorised."""
    copies = rewrite_graph(list(map(plain, outputs)), include=(), custom_rewrite=in2out(_without_view), clone=True)
    return rewrite_graph(copies, include=("lower_xtensor",))


@node_rewriter([OpFromGraph])
def _inline(graph: Any, node: Any) -> list[Tensor]:
    inner = node.op.fgraph.unfreeze()
    return graph_replace(inner.outputs, dict(zip(inner.inputs, node.inputs, strict=True)), strict=False)


def inlined(outputs: list[Tensor]) -> list[Tensor]:
    """With no inner graphs, which vectorise only as loops. They may carry a gradient of their own, which is lost."""
    return rewrite_graph(outputs, include=(), custom_rewrite=in2out(_inline, ignore_newtrees=False))


def generators_in(outputs: Sequence[Tensor]) -> list[Tensor]:
    return [node for node in ancestors(outputs) if isinstance(node.type, RandomType) and node.owner is None]


class Program:
    @with_our_settings
    def __init__(
        self,
        model: pm.Model,
        data: Sequence[Tensor],
        shapes: Sequence[tuple[Any, ...]],
        *,
        small: bool = False,
        holds_data: bool = True,
    ) -> None:
        """`shapes` are those of the value variables; they may depend on `data`. `small` says that its matrices are.

        A model that takes all its numbers from `data` holds none, and only such a one may be cached whole.
        """
        self._holds_data = holds_data
        self.model, self.data, self._small = model, data, small
        self._position, self._switch = pt.dvector("position"), pt.dscalar("jacobian")
        self._values: dict[Tensor, Tensor] = {}
        self._batched: dict[tuple[str, ...], Callable[..., Any]] = {}
        self._ends: list[Any] = []
        start: Any = 0
        for value, shape in zip(model.value_vars, shapes, strict=True):
            end = start + np.prod(shape, dtype=object)
            piece = self._position[start:end] if shape else self._position[start]
            piece = piece.reshape(shape) if len(shape) > 1 else piece
            if value in model.discrete_value_vars:
                piece = pt.round(piece).astype(value.dtype)
            self._values[value] = value.type.filter_variable(
                pt.specify_shape(piece, value.type.shape) if shape else piece
            )
            self._ends.append(start := end)

    def _at_position(self, outputs: list[Tensor]) -> list[Tensor]:
        return lowered(graph_replace(outputs, self._values, strict=False))

    @cached_property
    @with_our_settings
    def ends(self) -> Callable[..., Any]:
        """(*data) -> where each free variable's coordinates end."""
        return function_of([], self.data, [pt.as_tensor(end) for end in self._ends])

    @cached_property
    @with_our_settings
    def _jacobians(self) -> dict[str, Tensor]:
        """The log Jacobian that each transform states."""
        model = self.model
        terms = {
            rv.name: plain(transform.log_jac_det(model.rvs_to_values[rv], *rv.owner.inputs)).sum()
            for rv in model.free_RVs
            if (transform := model.rvs_to_transforms[rv]) is not None
        }
        return dict(zip(terms, model.replace_rvs_by_values(list(terms.values())), strict=True)) if terms else {}

    @cached_property
    @with_our_settings
    def _logp(self) -> Tensor:
        (logp,) = self._at_position([self.model.logp(jacobian=False) + self._switch * sum(self._jacobians.values())])
        return stabilised(logp)

    @cached_property
    @with_our_settings
    def _gradient(self) -> Tensor | None:
        try:
            return pt.grad(self._logp, self._position, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            return None

    @with_our_settings
    def logp_with(self, data: Sequence[np.ndarray]) -> FunctionGraph:
        """A graph from the position to the log density, with the Jacobian, and with these data as constants."""
        values = {self._switch: 1.0, **dict(zip(self.data, data, strict=True))}
        constants = {
            node: node.type.filter_variable(pt.constant(value, dtype=node.dtype)) for node, value in values.items()
        }
        return FunctionGraph([self._position], [graph_replace(self._logp, constants, strict=False)])

    @cached_property
    @with_our_settings
    def split(self) -> Callable[..., Any]:
        """(position, *data) -> each free variable's coordinates, in their own shape."""
        return function_of([self._position], self.data, list(self._values.values()))

    @property
    def is_random(self) -> bool:
        return bool(generators_in([self._logp]))

    @property
    def has_gradient(self) -> bool:
        return self._gradient is not None

    @cached_property
    @with_our_settings
    def log_density(self) -> Callable[..., Any]:
        """(position, 1 to add the Jacobian or 0, *data) -> (log density, gradient). A missing gradient is NaN."""
        gradient = pt.full_like(self._position, np.nan) if self._gradient is None else self._gradient
        checks = "local_check_parameter_to_ninf_switch" if self.model.check_bounds else "local_remove_check_parameter"
        mode = with_loops(get_mode("NUMBA").including(checks), all_small=self._small)
        if self._holds_data:
            # Constants stay out of the kernels, so that those can be cached.
            mode = mode.excluding("local_inline_composite_constants")
        with our_cache(is_cleared=not self._holds_data) as entries:
            function = function_of([self._position, self._switch], self.data, [self._logp, gradient], mode)
            compiled = unwrapped(function.vm.jit_fn)
        if self._holds_data:
            clear_kernels(entries, nodes_without_data(function.maker.fgraph))
        return compiled

    @cached_property
    @with_our_settings
    def jacobians(self) -> tuple[list[str], Callable[..., Any]]:
        """The transformed variables' names, and (position, *data) -> the log Jacobian that each states."""
        terms = list(self._jacobians.values())
        return list(self._jacobians), function_of(
            [self._position], self.data, self._at_position(terms) if terms else []
        )

    @cached_property
    @with_our_settings
    def named(self) -> dict[str, Tensor]:
        """The free variables, and the Deterministics that are functions of them or of the data."""
        named = [*self.model.free_RVs, *self.model.deterministics]
        outputs = inlined(self._at_position(self.model.replace_rvs_by_values(named)))
        return {
            variable.name: output
            for variable, output in zip(named, outputs, strict=True)
            if variable in self.model.free_RVs or not generators_in([output])
        }

    def widest(self, names: Sequence[str], data: Sequence[np.ndarray]) -> int:
        """The size of the largest array that these variables are computed from."""
        values = dict(zip(self.data, data, strict=True))
        leaves = ancestors([self.named[name] for name in names])
        arrays = (values.get(node, getattr(node, "data", 1)) for node in leaves if isinstance(node, _STORED))
        return max(map(np.size, arrays), default=1)

    @with_our_settings
    def constrain(self, names: tuple[str, ...]) -> Callable[..., Any]:
        """(positions, *data) -> the values of these variables."""
        if names not in self._batched:
            positions, single = pt.dmatrix("positions"), [self.named[name] for name in names]
            batched = vectorize_graph(single, {self._position: positions})
            outputs = [
                pt.broadcast_to(many, (positions.shape[0], *(many.shape[-i] for i in range(one.ndim, 0, -1))))
                for one, many in zip(single, batched, strict=True)
            ]
            self._batched[names] = function_of([positions], self.data, outputs)
        return self._batched[names]

    @cached_property
    @with_our_settings
    def unconstrain(self) -> Callable[..., Any]:
        """(*one value of each free variable, *data) -> [position]."""
        values = {rv: rv.type() for rv in self.model.free_RVs}
        transforms = self.model.rvs_to_transforms
        pieces = [rv if transforms[rv] is None else transforms[rv].forward(rv, *rv.owner.inputs) for rv in values]
        position = graph_replace(pt.concatenate([plain(piece).ravel() for piece in pieces]), values)
        return function_of(list(values.values()), self.data, [position])

    @cached_property
    def parts(self) -> Callable[..., Any]:
        """(position, *data) -> [log prior, log likelihood]. Potentials are prior terms beside an observed variable."""
        model = self.model
        likelihood = model.observed_RVs or [term for term in model.potentials if not term.name.startswith("prior")]
        prior = [term for term in (*model.free_RVs, *model.potentials) if term not in likelihood]
        return self.sums([prior, likelihood])

    @with_our_settings
    def sums(self, groups: Sequence[Sequence[Tensor]]) -> Callable[..., Any]:
        """(position, *data) -> the log density of each group of variables and Potentials, without Jacobians."""
        outputs = [self.model.logp(terms, jacobian=False) if terms else pt.zeros(()) for terms in groups]
        mode = (
            Mode(linker="py", optimizer="fast_run")
            .excluding("fusion", "BlasOpt", "inplace")
            .including("local_check_parameter_to_ninf_switch")
        )
        return function_of([self._position], self.data, self._at_position(outputs), mode)
