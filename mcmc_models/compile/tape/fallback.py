"""Graphs that have no translation. PyTensor's own Python gives their values, and its own reverse mode their slopes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad
from pytensor.tensor.elemwise import Elemwise

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable
from conjcheck.mcmc_models.compile.tape.views import View, view, whole

# Reads a graph, given a View or an array for each of its inputs.
type Reader = Callable[[Mapping[Any, Any], Any], Any]

# Nanoseconds for PyTensor to run one op at one point.
WORK_FOR_EACH_OP = 20_000


def _pulled_back(read: Reader, given: Mapping[Any, Any], output: Any, wanted: Any, slope: View, name: str) -> Node:
    adjoint = output.type()
    try:
        graph = grad(None, wanted, known_grads={output: adjoint}, disconnected_inputs="ignore")
    except Exception as error:
        raise Untraceable(f"{name} has no gradient") from error
    found = read({**given, adjoint: slope}, graph)
    return (view(found) if isinstance(found, View | np.ndarray) else found.fixed(given[wanted].shape, read)).flat


def point_by_point(
    read: Reader, given: Mapping[Any, Any], output: Any, shape: Sequence[int], ops: Sequence[Any]
) -> View:
    """This is slow, and shows no structure."""
    varying = [variable for variable, value in given.items() if isinstance(value, View)]
    interpreter = Interpreter(list(given), [output])

    def run(*values: Array) -> Array:
        here = {each: np.asarray(value).astype(each.type.dtype) for each, value in zip(varying, values, strict=True)}
        (found,) = interpreter.values(list({**given, **here}.values()))
        return found if np.shape(found) == tuple(shape) else np.full(shape, np.nan)

    def pullback(node: Node, k: int, slope: Node) -> Node:
        if not all(each.type.dtype.startswith("float") for each in (output, varying[k])):
            return view(0).flat
        known = {**given, output: whole(node, shape)}
        return _pulled_back(read, known, output, varying[k], whole(slope, shape), " with ".join(map(str, ops)))

    values = (given[each] for each in varying)
    work = WORK_FOR_EACH_OP * len(ops)
    return algebra.opaque(algebra.each_point(run, shape), pullback, shape, *values, work=work)


@dataclass(frozen=True)
class Foreign:
    """An elementwise function that the tape does not know."""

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
        size, blanks = max(arg.size for arg in args), [pt.vector(dtype=dtype) for dtype in self.dtypes]
        given = {blank: View(arg, np.arange(size) % arg.size) for blank, arg in zip(blanks, args, strict=True)}
        return _pulled_back(self.read, given, Elemwise(self.op)(*blanks), blanks[k], view(np.ones(size)), str(self.op))
