"""Tensors whose shape depends on a variable, such as `y[:k]` or `x[x > 0]`.

Such a tensor is put off, with all that is made from it, until a result has a fixed shape again. That piece of the
graph is then traced once for each state of the integers that decide the shapes, as the states are met: polyvariant
specialisation (Jones, Gomard and Sestoft, 1993, "Partial Evaluation and Automatic Program Generation", chapter 4).
Where no integers decide them, PyTensor evaluates it. A selection by a mask is also kept whole, with its mask, which
lets a sum over it show its separate terms.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.calculus import BEYOND
from conjcheck.mcmc_models.compile.tape.elementwise import apply
from conjcheck.mcmc_models.compile.tape.fallback import Reader, point_by_point
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.gradient import gradient
from conjcheck.mcmc_models.compile.tape.interpreter import reapplied
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Opaque, Undefined, Untraceable, linear
from conjcheck.mcmc_models.compile.tape.translations import MOVES
from conjcheck.mcmc_models.compile.tape.views import View, elementwise, summed, view, whole

# A state takes some milliseconds to trace, and a length takes memory.
_MOST_STATES, _MOST_KEPT, _LONGEST = 20_000, 2_000, 2_000_000
_LINEAR = {*MOVES, "Add", "Sub", "Neg", "Identity", "Sum", "Alloc", "Join", "MakeVector", "CumOp", "SpecifyShape"}
_LINEAR |= {"IncSubtensor", "AdvancedIncSubtensor"}


@dataclass(frozen=True, eq=False)
class Ragged:
    variable: Any
    # A View or an array for each input of its graph.
    given: dict[Any, Any]
    # The inputs that decide its shape; None if they are not integers.
    keys: frozenset[Any] | None
    # Where it is `values[mask]`.
    masked: tuple[View, View] | None = None

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise Untraceable(f"the shape of the result of {self.variable.owner.op} depends on the value of a variable")

    def fixed(self, shape: Sequence[int], read: Reader) -> View:
        """It is NaN wherever it has another shape."""
        nodes = list(toposort([self.variable]))
        if self.keys is None:
            return point_by_point(read, self.given, self.variable, shape, [node.op for node in nodes])
        return _ByState(self, tuple(shape), read, nodes).result()


def put_off(node: Any, inputs: list[Any], read: Reader, by_state: bool = True) -> list[Any]:
    """The results of an op that takes a ragged tensor, or makes one."""
    ragged = [each for each in inputs if isinstance(each, Ragged)]
    masked = _masked(node, inputs, read)
    if isinstance(masked, View):
        return [masked]
    given: dict[Any, Any] = {}
    variables = []
    for variable, value in zip(node.inputs, inputs, strict=True):
        if isinstance(value, Ragged):
            given |= value.given
            variables.append(value.variable)
        elif isinstance(variable, Constant):
            variables.append(variable)
        else:
            variables.append(variable.type())
            given[variables[-1]] = value
    outputs = reapplied(node, variables).outputs
    integers = frozenset(each for each in given if isinstance(given[each], View) and "float" not in each.type.dtype)
    deciding = [each.keys for each in ragged] or [integers or None]
    keys = None if None in deciding or not by_state else frozenset().union(*filter(None, deciding))
    results = [Ragged(output, given, keys, masked) for output in outputs]
    shapes = [_fixed_shape(node, output, inputs) for output in node.outputs]
    return [each if shape is None else each.fixed(shape, read) for each, shape in zip(results, shapes, strict=True)]


def is_dense_and_real(variable: Any) -> bool:
    """No other can be on a tape. One that varies is put off like a ragged one."""
    return "complex" not in getattr(variable.type, "dtype", "complex") and not hasattr(variable.type, "format")


def _fixed_shape(node: Any, output: Any, inputs: list[Any]) -> list[int] | None:
    if not is_dense_and_real(output):
        return None
    shape = list(getattr(output.type, "shape", ()))
    for variable, value in zip(node.inputs, inputs, strict=True) if isinstance(node.op, Elemwise) else ():
        for axis, length in enumerate(() if isinstance(value, Ragged) else view(value).shape):
            shape[axis] = shape[axis] if variable.type.shape[axis] == 1 else length
    return None if None in shape else shape


def _masked(node: Any, inputs: list[Any], read: Reader) -> tuple[View, View] | View | None:
    name, ragged = type(node.op).__name__, [each for each in inputs if isinstance(each, Ragged)]
    if not ragged:
        is_selection = name == "AdvancedSubtensor" and len(inputs) == 2 and node.inputs[1].type.dtype == "bool"
        is_whole = is_selection and node.outputs[0].ndim == 1 and view(inputs[0]).shape == view(inputs[1]).shape
        return (view(inputs[0]).moved(np.ravel), view(inputs[1]).moved(np.ravel)) if is_whole else None
    pairs = [each.masked for each in ragged if each.masked]
    if len(pairs) < len(ragged) or len({mask.flat for _, mask in pairs}) > 1:
        return None
    values, mask = pairs[0]
    if name == "Sum" and not node.outputs[0].ndim:
        return summed(elementwise("Switch", mask, values, 0), None)
    if name == "Shape":
        return summed(mask, None).moved(np.ravel)
    others = [variable for variable, each in zip(node.inputs, inputs, strict=True) if not isinstance(each, Ragged)]
    if not isinstance(node.op, Elemwise) or len(node.outputs) > 1 or not is_dense_and_real(node.outputs[0]):
        return None
    if any(variable.type.shape != (1,) for variable in others):
        return None
    filled = [each.masked[0] if isinstance(each, Ragged) and each.masked else each for each in inputs]
    return view(read(dict(zip(node.inputs, filled, strict=True)), node.outputs[0])), mask


class _ByState:
    """Its arguments are the keys, and then the other inputs that vary."""

    def __init__(self, ragged: Ragged, shape: tuple[int, ...], read: Reader, nodes: list[Any]) -> None:
        self._ragged, self._shape, self._read, self._nodes = ragged, shape, read, nodes
        varying = [variable for variable, value in ragged.given.items() if isinstance(value, View)]
        self._keys = [each for each in varying if each in (ragged.keys or ())]
        self._others = [each for each in varying if each not in self._keys]
        self._args = tuple(ragged.given[each].flat for each in (*self._keys, *self._others))
        self._inputs, self._width, self._size = [], 0, int(np.prod(shape))
        for arg in self._args[len(self._keys) :]:
            span, self._width = slice(self._width, self._width + arg.size), self._width + arg.size
            self._inputs.append(Node("input", arg.size, (), span, arg.positive, arg.below_one, arg.finite))
        self._seen: set[bytes] = set()
        self._traced = lru_cache(_MOST_KEPT)(self._trace)

    def _trace(self, state: bytes) -> Function | None:
        self._seen.add(state)
        if len(self._seen) > _MOST_STATES:
            raise Untraceable(f"the shape of a result of {self._nodes[0].op} changes in over {_MOST_STATES:,} ways")
        numbers, given = np.frombuffer(state), dict(self._ragged.given)
        if not (np.abs(numbers) <= _LONGEST).all():
            return None
        for key in self._keys:
            own, numbers = np.split(numbers, [given[key].at.size])
            given[key] = own.reshape(given[key].shape).astype(key.type.dtype)
        for other, node in zip(self._others, self._inputs, strict=True):
            # A copy, or every state's steps would be kept with it.
            given[other] = whole(replace(node), given[other].shape)
        try:
            found = self._read(given, self._ragged.variable)
        except Undefined:
            return None
        found = found.fixed(self._shape, self._read) if isinstance(found, Ragged) else view(found)
        return Function(found.flat, self._width) if found.shape == self._shape else None

    def _node(self, function: Callable[[bytes], Function | None], size: int, *more: Node, **known: Any) -> Node:
        def run(*values: Array) -> Array:
            points = np.broadcast_shapes(*(value.shape[1:] for value in values))
            rows = [np.broadcast_to(value, (len(value), *points)).reshape(len(value), -1) for value in values]
            states, rest = np.split(np.vstack(rows), [sum(arg.size for arg in self._args[: len(self._keys)])])
            order, found = np.lexsort(states), np.full((size, states.shape[1]), np.nan)
            for at in np.split(order, 1 + np.flatnonzero(np.diff(states[:, order]).any(axis=0))):
                if chosen := function(states[:, at[0]].tobytes()):
                    found[:, at] = chosen(rest[:, at])
            return found.reshape(size, *points)

        work = 50 + len(self._nodes) * max(size, *(arg.size for arg in self._args)) * (1 + len(more))
        return Node("opaque", size, (*self._args, *more), Opaque(run, work, **known))

    def result(self) -> View:
        return whole(self._node(self._traced, self._size, pullback=self._pullback, degree=self._degree), self._shape)

    def _pullback(self, node: Node, k: int, slope: Node) -> Node:
        if k < len(self._keys):
            return algebra.no_slope()
        span = self._inputs[k - len(self._keys)].data

        @lru_cache(_MOST_KEPT)
        def pulled_back(state: bytes) -> Function | None:
            if not (value := self._traced(state)):
                return None
            weights = Node("input", self._size, (), slice(self._width, self._width + self._size))
            total = linear(np.ones((1, self._size)), apply("Chain", weights, value.output))
            own = [each for each in value.nodes if each.op == "input" and each.data == span]
            return Function(gradient(total, own) if own else view(0).flat, self._width + self._size)

        def degree(degrees: Sequence[int]) -> int:
            return self._degree(degrees[:-1]) + degrees[-1]

        return self._node(pulled_back, node.args[k].size, slope, pullback=algebra.no_slope, degree=degree)

    def _degree(self, degrees: Sequence[int]) -> int:
        """In any state. It is read from PyTensor's graph, since the states are not known beforehand."""
        if any(degrees[: len(self._keys)]):
            return BEYOND
        found = dict(zip((*self._keys, *self._others), degrees, strict=True))
        for node in self._nodes:
            name = type(getattr(node.op, "scalar_op", getattr(node.op, "core_op", node.op))).__name__
            degree = _degree_of(name, node, [found.get(each, 0) for each in node.inputs])
            found.update(dict.fromkeys(node.outputs, min(degree, BEYOND)))
        return found[self._ragged.variable]


def _degree_of(name: str, node: Any, degrees: list[int]) -> int:
    is_float = ["float" in getattr(each.type, "dtype", "") for each in node.inputs]
    if any(degree and not floats for degree, floats in zip(degrees, is_float, strict=True)):
        return BEYOND
    if name in _LINEAR:
        return max(degrees)
    if name in ("Mul", "Dot"):
        return sum(degrees)
    if name in ("Shape", "Second") and degrees[0] < BEYOND:
        # What is linear or quadratic has a shape that the keys alone decide.
        return degrees[-1] if name == "Second" else 0
    if name == "TrueDiv":
        return degrees[0] + BEYOND * degrees[1]
    if name in ("Switch", "CheckParameterValue"):
        return max(degrees) if name != "Switch" or not degrees[0] else BEYOND
    return 2 * degrees[0] if name == "Sqr" or (name == "Pow" and _is_two(node.inputs[1])) else BEYOND * max(degrees)


def _is_two(variable: Any) -> bool:
    while variable.owner and type(variable.owner.op).__name__ == "DimShuffle":
        variable = variable.owner.inputs[0]
    return isinstance(variable, Constant) and bool(np.all(variable.data == 2))
