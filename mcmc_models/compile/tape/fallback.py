"""Puts graphs on a tape that have no translation.

PyTensor's own Python gives their values. Their slopes come from PyTensor's own reverse mode, whose graph is then traced
like any other.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad
from pytensor.tensor.elemwise import Elemwise

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, constant
from conjcheck.mcmc_models.compile.tape.views import View, view, whole

# (a View or an array for each input of a graph, its output variable) -> the output on the tape.
# This is `tracing.read`, which is passed in because that module imports this one.
type Reader = Callable[[Mapping[Any, Any], Any], Any]

# Nanoseconds for PyTensor to run one op at one point.
_WORK_FOR_EACH_OP = 20_000


def _traced_pullback(
    read: Reader, given: Mapping[Any, Any], output: Any, argument: Any, adjoint: View, name: str
) -> Node:
    """Returns the adjoint of the variable `argument`, given that of `output`. `name` goes into an error's message."""
    adjoint_variable = output.type()
    try:
        graph = grad(None, argument, known_grads={output: adjoint_variable}, disconnected_inputs="ignore")
    except Exception as error:
        raise Untraceable(f"{name} has no gradient") from error
    traced = read({**given, adjoint_variable: adjoint}, graph)
    if isinstance(traced, View | np.ndarray):
        return view(traced).flat
    # Its shape was not seen to be fixed, but must be the argument's.
    return traced.with_shape(given[argument].shape, read).flat


def point_by_point(
    read: Reader, given: Mapping[Any, Any], output: Any, shape: Sequence[int], ops: Sequence[Any]
) -> View:
    """Returns `output` as one opaque step, which PyTensor evaluates at each point in turn.

    `ops` are those of its graph. The result is NaN wherever it has another shape. This is slow, and shows no structure.
    """
    varying = [variable for variable, value in given.items() if isinstance(value, View)]
    interpreter = Interpreter(list(given), [output])

    def run(*values: Array) -> Array:
        arguments = dict(given)
        for variable, value in zip(varying, values, strict=True):
            arguments[variable] = np.asarray(value).astype(variable.type.dtype)
        (result,) = interpreter.values(list(arguments.values()))
        return result if np.shape(result) == tuple(shape) else np.full(shape, np.nan)

    def pullback(node: Node, k: int, adjoint: Node) -> Node:
        if not all(variable.type.dtype.startswith("float") for variable in (output, varying[k])):
            return constant(0)
        known = {**given, output: whole(node, shape)}
        return _traced_pullback(read, known, output, varying[k], whole(adjoint, shape), " with ".join(map(str, ops)))

    tensors = [given[variable] for variable in varying]
    work = _WORK_FOR_EACH_OP * len(ops)
    return algebra.opaque(algebra.looped_over_points(run, shape), pullback, shape, *tensors, work=work, is_foreign=True)


@dataclass(frozen=True)
class ForeignFunction:
    """An elementwise function that the tape does not know: PyTensor's scalar `op`, on arguments of these dtypes."""

    op: Any
    dtypes: tuple[str, ...]
    read: Reader

    def __call__(self, *args: Array) -> Array:
        typed = (arg.astype(dtype) for arg, dtype in zip(args, self.dtypes, strict=True))
        try:
            return np.vectorize(self.op.impl, otypes=[float])(*typed)
        except Exception as error:
            raise Untraceable(f"{self.op} could not be evaluated ({error})") from error

    def partial(self, k: int, *args: Node) -> Node:
        """Returns the step for its partial derivative in argument k."""
        size = max(arg.size for arg in args)
        inputs = [pt.vector(dtype=dtype) for dtype in self.dtypes]
        given = {variable: View(arg, np.arange(size) % arg.size) for variable, arg in zip(inputs, args, strict=True)}
        output = Elemwise(self.op)(*inputs)
        return _traced_pullback(self.read, given, output, inputs[k], view(np.ones(size)), str(self.op))
