"""Evaluates a PyTensor graph as it stands, at one point: each op's own Python, in topological order.

This is the reference interpreter of differential testing (McKeeman, 1998). It knows nothing of the tape, and neither
rewrites nor compiles. As in a compiled PyMC density, a failed check of parameters gives -inf. An op that fails gives
its error as its value, since the branch that holds it may not be taken.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.op import HasInnerGraph
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.xtensor.basic import XOp, XTypeCastOp

from conjcheck.mcmc_models.compile.tape import ops
from conjcheck.mcmc_models.compile.tape.nodes import Untraceable

# (a node, its arguments, its first result) -> the result that is to be used. It may observe a run, or disturb it.
type Watcher = Callable[[Any, list[Any], Any], Any]
# (a node's arguments, a watcher) -> its results.
type Runner = Callable[[list[Any], Watcher | None], Sequence[Any]]

# PyMC's solver of a differential equation takes about as long as so many other ops.
_CALLS_FOR_AN_EQUATION = 2_000


class _Call(NamedTuple):
    """A node of the graph, ready to run."""

    node: Any
    # Its input variables, with aliases resolved.
    arguments: list[Any]
    runner: Runner

    def results(self, known: Mapping[Any, Any], watcher: Watcher | None) -> Sequence[Any]:
        values = [known[argument] for argument in self.arguments]
        count = len(self.node.outputs)
        if ops.is_if_else(self.node.op) and not isinstance(values[0], Untraceable):
            condition, *branches = values
            return branches[:count] if condition else branches[count:]
        for value in values:
            if isinstance(value, Untraceable):
                return [value] * count
        try:
            return self.runner(values, watcher)
        except Exception as error:
            return [ops.as_untraceable(self.node.op, error)] * count


class Interpreter:
    """The function from values of `inputs` to values of `outputs`.

    Each key of `aliases` stands for the variable that it maps to. Unless the interpreter `draws`, a random variable is
    an array of zeros, which has only the right shape.
    """

    def __init__(
        self, inputs: Sequence[Any], outputs: Sequence[Any], aliases: Mapping[Any, Any] = {}, draws: bool = False
    ) -> None:
        self._inputs = list(inputs)
        self._aliases = aliases
        self._draws = draws
        self._outputs = [self._resolved(output) for output in outputs]
        self._calls_made = 0
        self._inner_interpreters: list[Interpreter] = []
        # All that the inputs do not change is computed once, here.
        self._fixed_values: dict[Any, Any] = {}
        self._fixed_calls: list[_Call] = []
        self._varying_calls: list[_Call] = []
        for node, arguments in self._nodes_in_order():
            try:
                call = _Call(node, arguments, self._runner(node))
            except Exception as error:
                raise ops.as_untraceable(node.op, error) from error
            if all(argument in self._fixed_values for argument in arguments):
                self._fixed_values.update(zip(node.outputs, call.results(self._fixed_values, None), strict=True))
                self._fixed_calls.append(call)
            else:
                self._varying_calls.append(call)
        equations = sum(ops.is_differential_equation(call.node.op) for call in self._varying_calls)
        self._calls_in_a_run = len(self._varying_calls) + _CALLS_FOR_AN_EQUATION * equations

    def __call__(self, values: Sequence[Any], watcher: Watcher | None = None) -> list[Any]:
        """Returns the value of each output, or the `Untraceable` error that took its place."""
        known = self._fixed_values | dict(zip(self._inputs, values, strict=True))
        if watcher:
            for call in self._fixed_calls:
                # Data are exact, but PyTensor works out some constants in single precision.
                is_short = ops.dtype_of(call.node.outputs[0]) in ("float16", "float32")
                known.update(zip(call.node.outputs, call.results(known, watcher if is_short else None), strict=True))
        for call in self._varying_calls:
            for output, result in zip(call.node.outputs, call.results(known, watcher), strict=True):
                known.setdefault(output, result)
        self._calls_made += self._calls_in_a_run
        return [known[output] for output in self._outputs]

    def values(self, values: Sequence[Any], watcher: Watcher | None = None) -> list[Any]:
        """Returns the value of each output, and raises the error of the first that has none."""
        results = self(values, watcher)
        for result in results:
            if isinstance(result, Untraceable):
                raise result
        return results

    @property
    def calls(self) -> int:
        """How many ops it has run."""
        return self._calls_made + sum(inner.calls for inner in self._inner_interpreters)

    def _resolved(self, variable: Any) -> Any:
        while variable in self._aliases:
            variable = self._aliases[variable]
        return variable

    def _nodes_in_order(self) -> Iterator[tuple[Any, list[Any]]]:
        """Yields each node with its arguments, after those arguments' nodes. Notes the constants that it meets."""
        done = set(self._inputs)
        stack = list(self._outputs)
        while stack:
            variable = stack.pop()
            if variable in done:
                continue
            if variable.owner is None:
                self._fixed_values[variable] = ops.stored_value(variable)
                done.add(variable)
                continue
            arguments = [self._resolved(argument) for argument in variable.owner.inputs]
            missing = [argument for argument in arguments if argument not in done]
            if missing:
                stack += [variable, *missing]
            else:
                done.update(variable.owner.outputs)
                yield variable.owner, arguments

    def _inner(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> "Interpreter":
        """Returns an interpreter for an inner graph, whose calls count as this one's."""
        inner = Interpreter(inputs, outputs, draws=self._draws)
        self._inner_interpreters.append(inner)
        return inner

    def _runner(self, node: Any) -> Runner:
        op = node.op
        if isinstance(op, Elemwise):
            dtype = node.outputs[0].type.dtype
            if dtype.startswith("float") and node.inputs[0].type.dtype != dtype:
                # Otherwise NumPy takes the log of a short integer in half precision.
                op.prepare_node(node, None, None, "py")
        elif isinstance(op, CheckParameterValue) and op.can_be_replaced_by_ninf:
            return lambda values, _: [np.where(all(values[1:]), values[0], -np.inf)]
        elif isinstance(op, XTypeCastOp) or ops.is_sum_of_scalar(node):
            return lambda values, _: values
        elif isinstance(op, RandomVariable) and not self._draws:
            shape = self._inner(node.inputs, ops.shape_of_draw(node))
            return lambda values, _: [values[0], np.zeros(shape.values(values), node.outputs[1].type.dtype)]
        elif isinstance(op, XOp):
            plain = self._inner(*ops.without_named_dimensions(node))
            return lambda values, watcher: plain(ops.with_slices_split(values), watcher)
        elif isinstance(op, OpFromGraph):
            return self._inner(op.inner_inputs, op.inner_outputs)
        elif isinstance(op, Scan):
            return partial(_run_scan, op, self._inner(op.inner_inputs, op.inner_outputs))
        elif isinstance(op, Blockwise):
            if isinstance(op.core_op, HasInnerGraph):
                core = op._create_dummy_core_node(node.inputs)
                return partial(_run_batched, op.batch_ndim(node), self._inner(core.inputs, core.outputs))
            # Otherwise it compiles its core.
            node = ops.reapplied(node, [variable.type() for variable in node.inputs])
            op.prepare_node(node, None, None, "py")
        return partial(_run_op, node)


def _run_op(node: Any, values: list[Any], watcher: Watcher | None) -> list[Any]:
    results = ops.perform(node, values)
    if watcher:
        results[0] = watcher(node, values, results[0])
    return results


def _run_batched(batch_ndim: int, core: Interpreter, values: list[Any], watcher: Watcher | None) -> list[Any]:
    """Runs the core graph for each entry of the leading `batch_ndim` axes."""
    batch_shape = np.broadcast_shapes(*(value.shape[:batch_ndim] for value in values))
    values = [np.broadcast_to(value, batch_shape + value.shape[batch_ndim:]) for value in values]
    results = [core.values([value[(*index, ...)] for value in values], watcher) for index in np.ndindex(batch_shape)]
    return [np.reshape(parts, batch_shape + np.shape(parts[0])) for parts in zip(*results, strict=True)]


def _run_scan(op: Any, body: Interpreter, values: list[Any], watcher: Watcher | None) -> list[Any]:
    """Runs a loop, whose body PyTensor's own Python would compile.

    In PyTensor's terms, a tap is the lag at which a step reads an output. A "mit-sot" output has several taps, a
    "sit-sot" has one, and a "nit-sot" none. A "mit-mot" is a buffer of which each step reads and overwrites several
    rows, as the gradient of a scan does. An "untraced" output keeps only its latest value.
    """
    info = op.info
    buffers = [np.array(buffer) for buffer in op.outer_mitmot(values)]
    reads = _buffer_rows(buffers, info.mit_mot_in_slices, info.mit_mot_in_slices)
    writes = _buffer_rows(buffers, info.mit_mot_out_slices, info.mit_mot_in_slices)
    taps = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
    initial_values = [*op.outer_mitsot(values), *op.outer_sitsot(values)]
    histories = [list(initial[: -min(lags)]) for initial, lags in zip(initial_values, taps, strict=True)]
    histories += [[] for _ in range(info.n_nit_sot)]
    untraced = op.outer_untraced_sit_sot(values)
    sequences = op.outer_seqs(values)
    non_sequences = op.outer_non_seqs(values)

    for step in range(int(values[0])):
        current = [sequence[step, ...] for sequence in sequences]
        past = [np.array(buffer[step + offset]) for buffer, offset in reads]
        for history, lags in zip(histories, taps, strict=False):
            past += [np.asarray(history[lag]) for lag in lags]
        results = body.values([*current, *past, *untraced, *non_sequences], watcher)
        should_stop = results.pop() if info.as_while else False
        for buffer, offset in writes:
            buffer[step + offset] = results.pop(0)
        for history, result in zip(histories, results, strict=False):
            history.append(result)
        untraced = results[len(histories) :]
        if should_stop:
            break
    return [*buffers, *map(np.array, histories), *untraced]


def _buffer_rows(buffers: list[Any], taps: Sequence[Any], input_taps: Sequence[Any]) -> list[tuple[Any, int]]:
    """Returns each tap's buffer and its row at the first step. A buffer's row 0 is its earliest input tap."""
    rows = []
    for buffer, lags, input_lags in zip(buffers, taps, input_taps, strict=True):
        rows += [(buffer, lag - min(input_lags)) for lag in lags]
    return rows
