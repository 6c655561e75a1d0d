"""A PyMC model as functions of one flat vector of free coordinates and of its data."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import collect_default_updates
from pytensor.compile.mode import Mode, get_mode
from pytensor.graph.replace import graph_replace, vectorize_graph

from conjcheck.mcmc_models.compile.stabilise import stabilised
from conjcheck.mcmc_models.tensors import Tensor

# Only the log density is called often enough to repay Numba. The rest runs once, over all draws, in NumPy.
_UNCOMPILED = Mode(linker="py", optimizer="fast_compile")


def function_of(inputs: list[Tensor], data: Sequence[Tensor], outputs: list[Tensor], mode: Any = _UNCOMPILED) -> Any:
    """A function of `inputs` and then `data`, whose shared variables become plain arguments."""
    arguments = [shared.type() for shared in data]
    outputs = graph_replace(outputs, dict(zip(data, arguments, strict=True)), strict=False)
    return pytensor.function([*inputs, *arguments], outputs, mode=mode, on_unused_input="ignore")


class Program:
    def __init__(self, model: pm.Model, data: Sequence[Tensor], shapes: Sequence[tuple[Any, ...]]) -> None:
        """`shapes` are those of the value variables; they may depend on `data`."""
        self.model, self.data = model, data
        self._position = pt.dvector("position")
        self._values: dict[Tensor, Tensor] = {}
        start: Any = 0
        for value, shape in zip(model.value_vars, shapes, strict=True):
            end = start + np.prod(shape, dtype=object)
            piece = self._position[start:end] if shape else self._position[start]
            piece = piece.reshape(shape) if len(shape) > 1 else piece
            self._values[value] = value.type.filter_variable(
                pt.specify_shape(piece, value.type.shape) if shape else piece
            )
            start = end
        self._size = pt.as_tensor(start)

    def _at_position(self, outputs: list[Tensor]) -> list[Tensor]:
        return graph_replace(outputs, self._values, strict=False)

    @cached_property
    def size(self) -> Callable[..., Any]:
        return function_of([], self.data, [self._size])

    @cached_property
    def log_density(self) -> Callable[..., Any]:
        """(position, 1 to add the Jacobian or 0, *data) -> (log density, gradient)."""
        switch = pt.dscalar("jacobian")
        transforms = ((rv, self.model.rvs_to_transforms[rv]) for rv in self.model.free_RVs)
        terms = [
            transform.log_jac_det(self.model.rvs_to_values[rv], *rv.owner.inputs).sum()
            for rv, transform in transforms
            if transform is not None
        ]
        jacobian = sum(self.model.replace_rvs_by_values(terms)) if terms else 0.0
        checks = "local_check_parameter_to_ninf_switch" if self.model.check_bounds else "local_remove_check_parameter"
        (logp,) = self._at_position([self.model.logp(jacobian=False) + switch * jacobian])
        logp = stabilised(logp)
        outputs = [logp, pt.grad(logp, self._position, disconnected_inputs="ignore")]
        function = function_of([self._position, switch], self.data, outputs, get_mode("NUMBA").including(checks))
        return function.vm.jit_fn

    @cached_property
    def constrain(self) -> tuple[list[str], Callable[..., Any]]:
        """The variables' names, and (positions, *data) -> their values."""
        named = [*self.model.free_RVs, *self.model.deterministics]
        positions = pt.dmatrix("positions")
        outputs = self._at_position(self.model.replace_rvs_by_values(named))
        batched = vectorize_graph(outputs, {self._position: positions})
        return [variable.name for variable in named], function_of([positions], self.data, batched)

    @cached_property
    def unconstrain(self) -> Callable[..., Any]:
        """(*one value of each free variable, *data) -> [position]."""
        values = {rv: rv.type() for rv in self.model.free_RVs}
        transforms = self.model.rvs_to_transforms
        pieces = [rv if transforms[rv] is None else transforms[rv].forward(rv, *rv.owner.inputs) for rv in values]
        position = graph_replace(pt.concatenate([piece.ravel() for piece in pieces]), values)
        return function_of(list(values.values()), self.data, [position])

    @cached_property
    def parts(self) -> Callable[..., Any]:
        """(position, *data) -> [log prior, log likelihood]. Potentials are prior terms beside an observed variable."""
        model = self.model
        likelihood = model.observed_RVs or [term for term in model.potentials if not term.name.startswith("prior")]
        prior = [term for term in (*model.free_RVs, *model.potentials) if term not in likelihood]
        outputs = [model.logp(terms, jacobian=False) if terms else pt.zeros(()) for terms in (prior, likelihood)]
        mode = (
            Mode(linker="py", optimizer="fast_run")
            .excluding("fusion")
            .including("local_check_parameter_to_ninf_switch")
        )
        return function_of([self._position], self.data, self._at_position(outputs), mode)


class Forward:
    """Random draws of `output`, given `inputs` and `data`."""

    def __init__(self, inputs: list[Tensor], data: Sequence[Tensor], output: Tensor) -> None:
        self._generators = list(collect_default_updates([output]))
        self._function = function_of(inputs, [*data, *self._generators], [output])

    def __call__(self, arguments: Sequence[Any], rng: np.random.Generator) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(self._function(*arguments, *rng.spawn(len(self._generators)))[0], dtype=float)
