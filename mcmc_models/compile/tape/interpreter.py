"""A PyTensor graph as it stands, at one point: each op's own Python, in topological order.

This is the reference interpreter of differential testing (McKeeman, 1998). It knows nothing of the tape, and neither
rewrites nor compiles. As in a compiled PyMC density, a failed check of parameters gives -inf.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.type_other import SliceType
from pytensor.xtensor.basic import XOp, XTypeCastOp

from conjcheck.mcmc_models.compile.tape.nodes import Undefined, Untraceable

# Sees each op's arguments and first result, and gives the result that is to be used.
type Watcher = Callable[[Any, list[Any], Any], Any]


def performed(node: Any, inputs: Sequence[Any]) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, storage)
    return [cell[0] for cell in storage]


def reapplied(node: Any, inputs: Sequence[Any]) -> Any:
    """The same op on other inputs of the same types. A node of an inner graph is frozen, and cannot be cloned."""
    return Apply(node.op, list(inputs), [output.type() for output in node.outputs])


def failure(op: Any, error: Exception) -> Untraceable:
    if isinstance(error, Untraceable):
        return error
    is_of_values = isinstance(error, ValueError | IndexError | ArithmeticError | AssertionError | MemoryError)
    return (Undefined if is_of_values else Untraceable)(f"{op} could not be evaluated ({error})")


def stored(variable: Any) -> Any:
    if not isinstance(variable, Constant) and not hasattr(variable, "get_value"):
        raise Untraceable(f"{variable} has no value")
    return variable.data if isinstance(variable, Constant) else variable.get_value()


def unsliced(values: Sequence[Any]) -> list[Any]:
    """The values of a lowered op's inputs."""
    return [part for v in values for part in ((v.start, v.stop, v.step) if isinstance(v, slice) else (v,))]


def lowered(node: Any) -> tuple[list[Any], list[Any]]:
    """An op on named dimensions, as in `pymc.dims`, as the inputs and outputs of a graph of plain tensors."""

    def blank(variable: Any) -> Any:
        return variable if isinstance(variable, Constant) else variable.type()

    blanks: list[Any] = []
    inputs = []
    for each in node.inputs:
        # PyTensor must see the three parts of a slice.
        if isinstance(each.type, SliceType):
            blanks += map(blank, each.owner.inputs if each.owner else [each] * 3)
            inputs.append(reapplied(each.owner, blanks[-3:]).outputs[0] if each.owner else each)
        else:
            blanks.append(blank(each))
            inputs.append(blanks[-1])
    outputs = rewrite_graph(reapplied(node, inputs).outputs, include=("lower_xtensor",))
    if any(type(getattr(output.owner, "op", None)) is type(node.op) for output in outputs):
        raise NotImplementedError("it has no form without named dimensions")
    return blanks, outputs


def drawn_shape(node: Any) -> list[Any]:
    lengths = node.op._infer_shape(node.inputs[1], node.inputs[2:])
    return [lengths[axis] for axis in range(node.outputs[1].ndim)]


class Interpreter:
    """Each key of `aliases` stands for its value. Unless it `draws`, a random variable has only its shape."""

    def __init__(
        self, inputs: Sequence[Any], outputs: Sequence[Any], aliases: Mapping[Any, Any] = {}, draws: bool = False
    ) -> None:
        self._inputs, self._aliases, self._draws = list(inputs), aliases, draws
        self._outputs = [self._source(output) for output in outputs]
        # All that the inputs do not change is found once. A failure is a value, since a branch may not be taken.
        self._fixed: dict[Any, Any] = {}
        self._steps: list[tuple[Any, list[Any], Callable[..., Sequence[Any]]]] = []

        self._fixed_steps: list[tuple[Any, list[Any], Callable[..., Sequence[Any]]]] = []
        self._calls, self._inner = 0, list[Interpreter]()
        for node, arguments in self._ordered():
            try:
                runner = self._runner(node)
            except Exception as error:
                raise failure(node.op, error) from error
            if all(each in self._fixed for each in arguments):
                results = self._run(node, runner, [self._fixed[each] for each in arguments], None)
                self._fixed.update(zip(node.outputs, results, strict=True))
                self._fixed_steps.append((node, arguments, runner))
            else:
                self._steps.append((node, arguments, runner))

    def _source(self, variable: Any) -> Any:
        while variable in self._aliases:
            variable = self._aliases[variable]
        return variable

    def _ordered(self) -> Iterator[tuple[Any, list[Any]]]:
        done, stack = set(self._inputs), list(self._outputs)
        while stack:
            if (top := stack.pop()) in done:
                continue
            if top.owner is None:
                self._fixed[top] = stored(top)
                done.add(top)
                continue
            arguments = [self._source(each) for each in top.owner.inputs]
            if missing := [each for each in arguments if each not in done]:
                stack += [top, *missing]
            else:
                done.update(top.owner.outputs)
                yield top.owner, arguments

    def __call__(self, values: Sequence[Any], watcher: Watcher | None = None) -> list[Any]:
        held = self._fixed | dict(zip(self._inputs, values, strict=True))
        for node, arguments, runner in self._fixed_steps if watcher else ():
            # Data are exact, but PyTensor works out some constants in single precision.
            is_short = getattr(node.outputs[0].type, "dtype", "") in ("float16", "float32")
            results = self._run(node, runner, [held[each] for each in arguments], watcher if is_short else None)
            held.update(zip(node.outputs, results, strict=True))
        for node, arguments, runner in self._steps:
            results = self._run(node, runner, [held[each] for each in arguments], watcher)
            for output, result in zip(node.outputs, results, strict=True):
                held.setdefault(output, result)
        self._calls += len(self._steps)
        return [held[output] for output in self._outputs]

    def values(self, values: Sequence[Any], watcher: Watcher | None = None) -> list[Any]:
        """The same, but a failure is raised."""
        found = self(values, watcher)
        if failed := [each for each in found if isinstance(each, Untraceable)]:
            raise failed[0]
        return found

    @property
    def calls(self) -> int:
        """How many ops it has run."""
        return self._calls + sum(inner.calls for inner in self._inner)

    def _run(self, node: Any, runner: Callable[..., Sequence[Any]], values: list[Any], watcher: Watcher | None) -> Any:
        count = len(node.outputs)
        if is_if_else(node.op) and not isinstance(values[0], Untraceable):
            return values[1 : 1 + count] if values[0] else values[1 + count :]
        for value in values:
            if isinstance(value, Untraceable):
                return [value] * count
        try:
            return runner(values, watcher)
        except Exception as error:
            return [failure(node.op, error)] * count

    def _nested(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> "Interpreter":
        self._inner.append(Interpreter(inputs, outputs, draws=self._draws))
        return self._inner[-1]

    def _runner(self, node: Any) -> Callable[..., Sequence[Any]]:
        op = node.op
        if isinstance(op, Elemwise):
            if node.inputs[0].type.dtype != node.outputs[0].type.dtype and node.outputs[0].type.dtype[0] == "f":
                # Otherwise NumPy takes the log of a short integer in half precision.
                op.prepare_node(node, None, None, "py")
        elif isinstance(op, CheckParameterValue) and op.can_be_replaced_by_ninf:
            return lambda values, _: [np.where(all(values[1:]), values[0], -np.inf)]
        elif isinstance(op, XTypeCastOp) or (type(op).__name__ == "Sum" and not node.inputs[0].type.ndim):
            # PyMC sums some scalars over their last axis, which PyTensor's own Python refuses to do.
            return lambda values, _: values
        elif isinstance(op, RandomVariable) and not self._draws:
            shape = self._nested(node.inputs, drawn_shape(node))
            return lambda values, _: [values[0], np.zeros(shape.values(values), node.outputs[1].type.dtype)]
        elif isinstance(op, XOp):
            plain = self._nested(*lowered(node))
            return lambda values, watcher: plain(unsliced(values), watcher)
        elif isinstance(op, OpFromGraph):
            return self._nested(op.inner_inputs, op.inner_outputs)
        elif isinstance(op, Scan):
            return partial(_looped, op, self._nested(op.inner_inputs, op.inner_outputs))
        elif isinstance(op, Blockwise):
            if isinstance(op.core_op, HasInnerGraph):
                core = op._create_dummy_core_node(node.inputs)
                return partial(_batched, op.batch_ndim(node), self._nested(core.inputs, core.outputs))
            # Otherwise it compiles its core.
            node = reapplied(node, [each.type() for each in node.inputs])
            op.prepare_node(node, None, None, "py")

        def run(values: list[Any], watcher: Watcher | None) -> list[Any]:
            results = performed(node, values)
            return [watcher(node, values, results[0]), *results[1:]] if watcher else results

        return run


def is_if_else(op: Any) -> bool:
    return type(op).__name__ == "IfElse"


def _batched(depth: int, core: Interpreter, values: list[Any], watcher: Watcher | None) -> list[Any]:
    batch = np.broadcast_shapes(*(value.shape[:depth] for value in values))
    values = [np.broadcast_to(value, batch + value.shape[depth:]) for value in values]
    results = [core.values([value[(*at, ...)] for value in values], watcher) for at in np.ndindex(batch)]
    return [np.reshape(parts, batch + np.shape(parts[0])) for parts in zip(*results, strict=True)]


def _looped(op: Any, body: Interpreter, values: list[Any], watcher: Watcher | None) -> list[Any]:
    """PyTensor's own loop would compile its body."""
    info = op.info
    # The gradient of a scan reads and overwrites several rows of a buffer at each step.
    adjoints = [np.array(buffer) for buffer in op.outer_mitmot(values)]
    reads, writes = (
        [(adjoints[k], lag - min(info.mit_mot_in_slices[k])) for k, lags in enumerate(slices) for lag in lags]
        for slices in (info.mit_mot_in_slices, info.mit_mot_out_slices)
    )
    taps = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
    buffers = [*op.outer_mitsot(values), *op.outer_sitsot(values)]
    rows = [list(buffer[: -min(lags)]) for buffer, lags in zip(buffers, taps, strict=True)]
    rows += [[] for _ in range(info.n_nit_sot)]
    state, sequences, rest = op.outer_untraced_sit_sot(values), op.outer_seqs(values), op.outer_non_seqs(values)
    for step in range(int(values[0])):
        past = [np.array(buffer[step + lag]) for buffer, lag in reads]
        past += [np.asarray(rows[k][lag]) for k, lags in enumerate(taps) for lag in lags]
        results = body.values([*(each[step, ...] for each in sequences), *past, *state, *rest], watcher)
        is_over = info.as_while and results.pop()
        for buffer, lag in writes:
            buffer[step + lag] = results.pop(0)
        for k, each in enumerate(rows):
            each.append(results[k])
        state = results[len(rows) :]
        if is_over:
            break
    return [*adjoints, *map(np.array, rows), *state]
