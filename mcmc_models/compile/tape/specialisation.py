"""Puts a graph on a tape when integer variables decide the shapes inside it, as k does in `y[:k].sum()`.

Those integers are the keys, and their values at one point are a state. Given a state, every shape is fixed. So the
graph is traced once for each state, as the states are met: polyvariant specialisation (Jones, Gomard and Sestoft, 1993,
"Partial Evaluation and Automatic Program Generation", chapter 4). The outer tape sees one opaque step.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.calculus import NOT_QUADRATIC
from conjcheck.mcmc_models.compile.tape.elementwise import apply
from conjcheck.mcmc_models.compile.tape.fallback import Reader
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.gradient import gradient
from conjcheck.mcmc_models.compile.tape.nodes import (
    Array,
    Node,
    OpaqueFunction,
    Undefined,
    Untraceable,
    constant,
    input_node,
    linear,
)
from conjcheck.mcmc_models.compile.tape.ops import dtype_of, op_name
from conjcheck.mcmc_models.compile.tape.translations import MOVES
from conjcheck.mcmc_models.compile.tape.views import View, view, whole

# A state, as the bytes of its floats -> the tape for that state, or None if the result is undefined there.
type TapeByState = Callable[[bytes], TapeFunction | None]

# The most states that are traced. Each takes some milliseconds.
_MOST_STATES = 20_000
# The most states whose tapes are kept.
_MOST_KEPT = 2_000
# The largest key. It may be the length of a vector, which takes memory.
_LARGEST_KEY = 2_000_000

_SUMS = {"Add", "Sub", "Neg", "Sum", "CumOp", "IncSubtensor", "AdvancedIncSubtensor"}
_COPIES = {"Identity", "Alloc", "Join", "MakeVector", "SpecifyShape", "CheckParameterValue"}
# The ops whose degree is the greatest of their arguments'.
_LINEAR_OPS = MOVES | _SUMS | _COPIES


class SpecialisedGraph:
    """The graph of `output`, whose `nodes` are in topological order, with a View or an array `given` for each input.

    The opaque step's arguments are the keys, and then the other inputs that vary. Those others, end to end, are the
    coordinates of each state's tape.
    """

    def __init__(
        self,
        output: Any,
        nodes: list[Any],
        given: Mapping[Any, Any],
        keys: frozenset[Any],
        shape: tuple[int, ...],
        read: Reader,
    ) -> None:
        self._output = output
        self._nodes = nodes
        self._given = given
        self._shape = shape
        self._size = int(np.prod(shape))
        self._read = read
        varying = [variable for variable, value in given.items() if isinstance(value, View)]
        self._keys = [variable for variable in varying if variable in keys]
        self._others = [variable for variable in varying if variable not in keys]
        self._args = tuple(given[variable].flat for variable in (*self._keys, *self._others))
        self._state_size = sum(arg.size for arg in self._args[: len(self._keys)])
        self._inputs = []
        self._coordinates = 0
        for arg in self._args[len(self._keys) :]:
            span = slice(self._coordinates, self._coordinates + arg.size)
            self._inputs.append(Node("input", arg.size, (), span, arg.positive, arg.below_one, arg.finite))
            self._coordinates += arg.size
        self._states_seen: set[bytes] = set()
        self._value_tape = lru_cache(_MOST_KEPT)(self._trace_value)

    def result(self) -> View:
        run = partial(self._run, self._value_tape, self._size)
        function = OpaqueFunction(run, self._work(self._size, passes=1), self._pullback, self._degree)
        return whole(Node("opaque", self._size, self._args, function), self._shape)

    def _work(self, size: int, passes: int) -> float:
        """Returns roughly the nanoseconds for one point."""
        return 50 + len(self._nodes) * max(size, *(arg.size for arg in self._args)) * passes

    def _run(self, tape_by_state: TapeByState, size: int, *values: Array) -> Array:
        """Runs each state's tape on the points in that state. Values are shaped (element, variant, point)."""
        points_shape = np.broadcast_shapes(*(value.shape[1:] for value in values))
        rows = [np.broadcast_to(value, (len(value), *points_shape)).reshape(len(value), -1) for value in values]
        states, coordinates = np.split(np.vstack(rows), [self._state_size])
        results = np.full((size, states.shape[1]), np.nan)
        order = np.lexsort(states)
        group_starts = 1 + np.flatnonzero(np.diff(states[:, order]).any(axis=0))
        for group in np.split(order, group_starts):
            tape = tape_by_state(states[:, group[0]].tobytes())
            if tape is not None:
                results[:, group] = tape(coordinates[:, group])
        return results.reshape(size, *points_shape)

    def _trace_value(self, state: bytes) -> TapeFunction | None:
        self._states_seen.add(state)
        if len(self._states_seen) > _MOST_STATES:
            raise Untraceable(f"the shape of a result of {self._nodes[0].op} changes in over {_MOST_STATES:,} ways")
        remaining = np.frombuffer(state)
        if not (np.abs(remaining) <= _LARGEST_KEY).all():
            return None
        given = dict(self._given)
        for key in self._keys:
            entries, remaining = np.split(remaining, [given[key].at.size])
            given[key] = entries.reshape(given[key].shape).astype(key.type.dtype)
        for variable, node in zip(self._others, self._inputs, strict=True):
            # A copy, or every state's steps would be kept with it.
            given[variable] = whole(replace(node), given[variable].shape)
        try:
            traced = self._read(given, self._output)
        except Undefined:
            return None
        is_still_ragged = hasattr(traced, "with_shape")
        result = traced.with_shape(self._shape, self._read) if is_still_ragged else view(traced)
        return TapeFunction(result.flat, self._coordinates) if result.shape == self._shape else None

    def _pullback(self, node: Node, k: int, adjoint: Node) -> Node:
        """Returns the adjoint of argument k, as another opaque step that also takes the result's adjoint."""
        if k < len(self._keys):
            return constant(0)
        span = self._inputs[k - len(self._keys)].data
        size = node.args[k].size
        tape_by_state = lru_cache(_MOST_KEPT)(partial(self._trace_pullback, span))
        function = OpaqueFunction(
            partial(self._run, tape_by_state, size),
            self._work(size, passes=2),
            algebra.zero_pullback,
            lambda degrees: self._degree(degrees[:-1]) + degrees[-1],
        )
        return Node("opaque", size, (*self._args, adjoint), function)

    def _trace_pullback(self, span: slice, state: bytes) -> TapeFunction | None:
        """Returns one state's tape from its coordinates and the result's adjoint, to the adjoint of one input."""
        value = self._value_tape(state)
        if value is None:
            return None
        adjoint = input_node(self._coordinates, self._size)
        weighted_sum = linear(np.ones((1, self._size)), apply("Chain", adjoint, value.output))
        inputs = [node for node in value.nodes if node.op == "input" and node.data == span]
        output = gradient(weighted_sum, inputs) if inputs else constant(0)
        return TapeFunction(output, self._coordinates + self._size)

    def _degree(self, degrees: Sequence[int]) -> int:
        """Returns a degree that holds in every state. It is read from the graph, since the states are not yet known."""
        if any(degrees[: len(self._keys)]):
            return NOT_QUADRATIC
        by_variable = dict(zip((*self._keys, *self._others), degrees, strict=True))
        for node in self._nodes:
            degree = _degree_of_node(node, [by_variable.get(variable, 0) for variable in node.inputs])
            by_variable.update(dict.fromkeys(node.outputs, min(degree, NOT_QUADRATIC)))
        return by_variable[self._output]


def _degree_of_node(node: Any, degrees: list[int]) -> int:
    """Returns the degree of a PyTensor node as a polynomial, from those of its inputs."""
    for variable, degree in zip(node.inputs, degrees, strict=True):
        if degree and "float" not in dtype_of(variable):
            return NOT_QUADRATIC
    name = op_name(getattr(node.op, "scalar_op", getattr(node.op, "core_op", node.op)))
    if name in _LINEAR_OPS:
        return max(degrees)
    match name:
        case "Mul" | "Dot":
            return sum(degrees)
        # What is linear or quadratic has a shape that the keys alone decide.
        case "Shape" if degrees[0] < NOT_QUADRATIC:
            return 0
        case "Second" if degrees[0] < NOT_QUADRATIC:
            return degrees[-1]
        case "TrueDiv":
            return degrees[0] + NOT_QUADRATIC * degrees[1]
        case "Switch":
            return NOT_QUADRATIC if degrees[0] else max(degrees)
        case "Sqr":
            return 2 * degrees[0]
        case "Pow" if _is_two(node.inputs[1]):
            return 2 * degrees[0]
    return NOT_QUADRATIC * max(degrees)


def _is_two(variable: Any) -> bool:
    while variable.owner and op_name(variable.owner.op) == "DimShuffle":
        variable = variable.owner.inputs[0]
    return isinstance(variable, Constant) and bool(np.all(variable.data == 2))
