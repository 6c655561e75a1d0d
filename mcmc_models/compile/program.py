"""A PyMC model as functions of a position, which is one flat vector of free coordinates, and of its data.

The data are the model's shared variables. They are arguments of each function, so that other data need no compiling.
Only the log density is called often enough to repay Numba. The rest runs once, over all draws, in NumPy.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode, get_mode
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Constant, FunctionGraph
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from conjcheck.mcmc_models.compile.cache import allow_kernels_on_disk, our_cache, without_wrapper
from conjcheck.mcmc_models.compile.kernels import nodes_without_data
from conjcheck.mcmc_models.compile.rewrites import inlined, lowered, optimised_python_mode
from conjcheck.mcmc_models.compile.small_matrices import with_loops
from conjcheck.mcmc_models.compile.stabilise import stabilised
from conjcheck.mcmc_models.tensors import Tensor, with_our_settings

_UNCOMPILED = Mode(linker="py", optimizer="fast_compile")
# PyMC's rewrites of a check of parameters: into a log density of -inf where it fails, or into nothing.
_KEEP_CHECKS = "local_check_parameter_to_ninf_switch"
_REMOVE_CHECKS = "local_remove_check_parameter"


def function_of(inputs: list[Tensor], data: Sequence[Tensor], outputs: list[Tensor], mode: Any = _UNCOMPILED) -> Any:
    """Returns a function of `inputs` and then `data`, whose shared variables become plain arguments."""
    arguments = [shared.type() for shared in data]
    outputs = graph_replace(outputs, dict(zip(data, arguments, strict=True)), strict=False)
    return pytensor.function([*inputs, *arguments], outputs, mode=mode, on_unused_input="ignore")


def plain(variable: Tensor) -> Tensor:
    """Returns the variable without the named axes of `pymc.dims`."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def generators_in(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Returns the random generators on which these variables depend."""
    return [node for node in ancestors(outputs) if isinstance(node.type, RandomType) and node.owner is None]


class Program:
    """The functions of one model, each built when it is first asked for."""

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
        self.model = model
        self.data = data
        self._has_small_matrices = small
        self._holds_data = holds_data
        self._position = pt.dvector("position")
        # 1 to add the log Jacobian to the log density, or 0.
        self._jacobian_weight = pt.dscalar("jacobian")
        self._constrain_by_names: dict[tuple[str, ...], Callable[..., Any]] = {}
        # Each value variable as a part of the position, and where that part ends.
        self._values: dict[Tensor, Tensor] = {}
        self._ends: list[Any] = []
        start: Any = 0
        for value, shape in zip(model.value_vars, shapes, strict=True):
            end = start + np.prod(shape, dtype=object)
            self._values[value] = self._part_of_position(value, shape, start, end)
            self._ends.append(end)
            start = end

    def _part_of_position(self, value: Tensor, shape: tuple[Any, ...], start: Any, end: Any) -> Tensor:
        """Returns the coordinates from `start` to `end`, with the type of this value variable."""
        part = self._position[start:end] if shape else self._position[start]
        if len(shape) > 1:
            part = part.reshape(shape)
        if value in self.model.discrete_value_vars:
            part = pt.round(part).astype(value.dtype)
        if shape:
            part = pt.specify_shape(part, value.type.shape)
        return value.type.filter_variable(part)

    def _at_position(self, outputs: list[Tensor]) -> list[Tensor]:
        """Rewrites graphs of the value variables as graphs of the position."""
        return lowered([plain(output) for output in graph_replace(outputs, self._values, strict=False)])

    # The layout of a position.

    @cached_property
    @with_our_settings
    def ends(self) -> Callable[..., Any]:
        """(*data) -> where each free variable's coordinates end."""
        return function_of([], self.data, [pt.as_tensor(end) for end in self._ends])

    @cached_property
    @with_our_settings
    def split(self) -> Callable[..., Any]:
        """(position, *data) -> each free variable's coordinates, in their own shape."""
        return function_of([self._position], self.data, list(self._values.values()))

    # The log density.

    @cached_property
    @with_our_settings
    def _log_jacobians(self) -> dict[str, Tensor]:
        """By transformed variable, the log Jacobian that its transform states."""
        model = self.model
        terms = {}
        for rv in model.free_RVs:
            transform = model.rvs_to_transforms[rv]
            if transform is not None:
                terms[rv.name] = plain(transform.log_jac_det(model.rvs_to_values[rv], *rv.owner.inputs)).sum()
        if not terms:
            return {}
        return dict(zip(terms, model.replace_rvs_by_values(list(terms.values())), strict=True))

    @cached_property
    @with_our_settings
    def _logp(self) -> Tensor:
        of_values = self.model.logp(jacobian=False) + self._jacobian_weight * sum(self._log_jacobians.values())
        (of_position,) = self._at_position([of_values])
        return stabilised(of_position)

    @cached_property
    @with_our_settings
    def _gradient(self) -> Tensor | None:
        try:
            return pt.grad(self._logp, self._position, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            return None

    @property
    def is_random(self) -> bool:
        """Whether the log density itself draws random numbers."""
        return bool(generators_in([self._logp]))

    @property
    def has_gradient(self) -> bool:
        return self._gradient is not None

    @cached_property
    @with_our_settings
    def log_density(self) -> Callable[..., Any]:
        """(position, 1 to add the Jacobian or 0, *data) -> (log density, gradient). A missing gradient is NaN."""
        gradient = pt.full_like(self._position, np.nan) if self._gradient is None else self._gradient
        mode = get_mode("NUMBA").including(_KEEP_CHECKS if self.model.check_bounds else _REMOVE_CHECKS)
        mode = with_loops(mode, all_small=self._has_small_matrices)
        if self._holds_data:
            # Constants stay out of the kernels, so that those can be cached.
            mode = mode.excluding("local_inline_composite_constants")
        with our_cache(on_disk=not self._holds_data) as entries:
            function = function_of([self._position, self._jacobian_weight], self.data, [self._logp, gradient], mode)
            compiled = without_wrapper(function.vm.jit_fn)
        if self._holds_data:
            allow_kernels_on_disk(entries, nodes_without_data(function.maker.fgraph))
        return compiled

    @with_our_settings
    def logp_with(self, data: Sequence[np.ndarray]) -> FunctionGraph:
        """Returns a graph from the position to the log density, with the Jacobian, and with these data as constants."""
        values = {self._jacobian_weight: 1.0, **dict(zip(self.data, data, strict=True))}
        constants = {}
        for variable, value in values.items():
            constants[variable] = variable.type.filter_variable(pt.constant(value, dtype=variable.dtype))
        return FunctionGraph([self._position], [graph_replace(self._logp, constants, strict=False)])

    # Its parts.

    @cached_property
    @with_our_settings
    def jacobians(self) -> tuple[list[str], Callable[..., Any]]:
        """The transformed variables' names, and (position, *data) -> the log Jacobian that each states."""
        names = list(self._log_jacobians)
        outputs = self._at_position(list(self._log_jacobians.values())) if names else []
        return names, function_of([self._position], self.data, outputs)

    @cached_property
    def parts(self) -> Callable[..., Any]:
        """(position, *data) -> [log prior, log likelihood].

        Beside an observed variable, Potentials are terms of the prior. Without one, only those named "prior..." are.
        """
        model = self.model
        likelihood = model.observed_RVs
        if not likelihood:
            likelihood = [term for term in model.potentials if not term.name.startswith("prior")]
        prior = [term for term in (*model.free_RVs, *model.potentials) if term not in likelihood]
        return self.sums([prior, likelihood])

    @with_our_settings
    def sums(self, groups: Sequence[Sequence[Tensor]]) -> Callable[..., Any]:
        """Returns (position, *data) -> the log density of each group of variables and Potentials, without Jacobians."""
        outputs = [self.model.logp(terms, jacobian=False) if terms else pt.zeros(()) for terms in groups]
        mode = optimised_python_mode().including(_KEEP_CHECKS)
        return function_of([self._position], self.data, self._at_position(outputs), mode)

    # Between positions and the values of named variables.

    @cached_property
    @with_our_settings
    def named(self) -> dict[str, Tensor]:
        """The free variables, and the Deterministics that are functions of them or of the data."""
        variables = [*self.model.free_RVs, *self.model.deterministics]
        outputs = inlined(self._at_position(self.model.replace_rvs_by_values(variables)))
        named = {}
        for variable, output in zip(variables, outputs, strict=True):
            if variable in self.model.free_RVs or not generators_in([output]):
                named[variable.name] = output
        return named

    def largest_input(self, names: Sequence[str], data: Sequence[np.ndarray]) -> int:
        """Returns the size of the largest array that these variables are computed from."""
        data_values = dict(zip(self.data, data, strict=True))
        sizes = []
        for variable in ancestors([self.named[name] for name in names]):
            if variable in data_values:
                sizes.append(np.size(data_values[variable]))
            elif isinstance(variable, Constant | SharedVariable):
                sizes.append(np.size(getattr(variable, "data", 1)))
        return max(sizes, default=1)

    @with_our_settings
    def constrain(self, names: tuple[str, ...]) -> Callable[..., Any]:
        """Returns (positions shaped (draw, coordinate), *data) -> the values of these variables, shaped (draw, ...)."""
        if names not in self._constrain_by_names:
            positions = pt.dmatrix("positions")
            of_one_draw = [self.named[name] for name in names]
            of_all_draws = vectorize_graph(of_one_draw, {self._position: positions})
            outputs = []
            for single, batched in zip(of_one_draw, of_all_draws, strict=True):
                # A function of the data alone has gained no axis of draws.
                shape = [batched.shape[axis] for axis in range(-single.ndim, 0)]
                outputs.append(pt.broadcast_to(batched, (positions.shape[0], *shape)))
            self._constrain_by_names[names] = function_of([positions], self.data, outputs)
        return self._constrain_by_names[names]

    @cached_property
    @with_our_settings
    def unconstrain(self) -> Callable[..., Any]:
        """(*one value of each free variable, *data) -> [position]."""
        values = {rv: rv.type() for rv in self.model.free_RVs}
        parts = []
        for rv in values:
            transform = self.model.rvs_to_transforms[rv]
            coordinates = rv if transform is None else transform.forward(rv, *rv.owner.inputs)
            parts.append(plain(coordinates).ravel())
        position = graph_replace(pt.concatenate(parts), values)
        return function_of(list(values.values()), self.data, [position])
