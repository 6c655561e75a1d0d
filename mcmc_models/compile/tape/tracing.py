"""Reads a PyTensor graph onto a tape. All that the data alone decide is computed here, once; loops are unrolled.

This is online partial evaluation (Jones, Gomard and Sestoft, 1993, "Partial Evaluation and Automatic Program
Generation"), with the data static and the variables dynamic. A variable's traced value is a plain array if it is
constant, a `View` if it is on the tape, and a `Ragged` if its shape depends on a variable.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor.basic import XOp, XTypeCastOp

from conjcheck.mcmc_models.compile.tape import algebra, ops
from conjcheck.mcmc_models.compile.tape.equations import solved_states
from conjcheck.mcmc_models.compile.tape.fallback import ForeignFunction, point_by_point
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, OpaqueFunction, Untraceable
from conjcheck.mcmc_models.compile.tape.ragged import Ragged, defer
from conjcheck.mcmc_models.compile.tape.translations import TRANSLATIONS
from conjcheck.mcmc_models.compile.tape.views import View, any_varies, elementwise, stacked, view, whole

# (a random variable's node, its parameters, its shape) -> its value.
type Sampler = Callable[[Any, list[Any], list[int]], View]

# The most ops to which a loop is unrolled.
_MOST_UNROLLED_OPS = 200_000
# These are quicker here than in PyTensor's own Python, even on constants.
_ALWAYS_TRANSLATED = {"Elemwise", "CheckParameterValue", "AllocEmpty"}


def _refuse_to_draw(node: Any, _: list[Any], shape: list[int]) -> View:
    """Returns a step that has a shape, but fails if it is run.

    A density may use the shape of a distribution that is no variable of the model, but never a draw from it.
    """

    def refuse(*_: Array) -> Array:
        raise Untraceable(f"it draws random numbers ({node.op.name}) that are no variable of the model")

    return whole(Node("opaque", int(np.prod(shape)), (), OpaqueFunction(refuse, 0, algebra.zero_pullback)), shape)


class Tracer:
    """Maps PyTensor variables to their traced values. `known` holds the given ones, and every one traced so far."""

    def __init__(self, known: Mapping[Any, Any] = {}, sampler: Sampler = _refuse_to_draw) -> None:
        self.known = dict(known)
        self.sampler = sampler

    def for_inner_graph(self, inputs: Sequence[Any], values: Sequence[Any]) -> "Tracer":
        return Tracer(dict(zip(inputs, values, strict=True)), self.sampler)

    def __call__(self, output: Any) -> Any:
        # A stack, since a graph may be deeper than Python's recursion allows.
        stack = [output]
        while stack:
            variable = stack[-1]
            if variable in self.known:
                stack.pop()
            elif variable.owner is None:
                self.known[variable] = ops.stored_value(variable)
            elif missing := self._missing_inputs(variable):
                stack.extend(missing)
            else:
                self._trace_owner(variable)
        return self.known[output]

    def _missing_inputs(self, variable: Any) -> list[Any]:
        """Returns what must be traced first. A branch that the data rule out may make no sense, and is left unread."""
        node = variable.owner
        if ops.is_if_else(node.op) and node.inputs[0] not in self.known:
            return [node.inputs[0]]
        branch = self._branch_taken(variable)
        needed = node.inputs if branch is None else [branch]
        return [argument for argument in needed if argument not in self.known]

    def _branch_taken(self, variable: Any) -> Any:
        """Returns the input that an IfElse with a constant condition passes on as this output, or else None."""
        node = variable.owner
        if not ops.is_if_else(node.op):
            return None
        condition = self.known[node.inputs[0]]
        if isinstance(condition, View | Ragged):
            return None
        first_of_branch = 1 if condition else 1 + len(node.outputs)
        return node.inputs[first_of_branch + variable.index]

    def _trace_owner(self, variable: Any) -> None:
        """Traces the node that makes the variable, whose inputs are known."""
        branch = self._branch_taken(variable)
        if branch is not None:
            self.known[variable] = self.known[branch]
            return
        node = variable.owner
        try:
            results = _trace_node(self, node, [self.known[argument] for argument in node.inputs])
        except Exception as error:
            raise ops.as_untraceable(node.op, error) from error
        for output, result in zip(node.outputs, results, strict=True):
            self.known.setdefault(output, _array_if_constant(result, output))


def read(given: Mapping[Any, Any], variable: Any) -> Any:
    """Returns the traced value of a variable, given those of its graph's inputs."""
    with np.errstate(all="ignore"):
        return Tracer(given)(variable)


def _array_if_constant(result: Any, variable: Any) -> Any:
    """Returns a view that holds only constants as a plain array, and any other value as it is."""
    if not isinstance(result, View):
        return result
    if result.node.op == "join" or not result.at.size:
        # It may pick only from the constant parts.
        entries = result.flat
        if entries.is_constant:
            result = whole(entries, result.shape)
    if not result.node.is_constant:
        return result
    dtype = variable.type.dtype
    return np.asarray(result.node.data[result.at], dtype=float if dtype.startswith("float") else dtype)


def _trace_node(tracer: Tracer, node: Any, inputs: list[Any]) -> Sequence[Any]:
    """Returns the traced values of a node's outputs, from those of its inputs."""
    op = node.op
    if any(isinstance(value, Ragged) for value in inputs):
        return defer(node, inputs, read)
    if isinstance(op, RandomVariable):
        return _trace_random_variable(tracer, node, inputs)
    if isinstance(op, XTypeCastOp) or ops.is_sum_of_scalar(node):
        return inputs
    if isinstance(op, XOp):
        plain_inputs, plain_outputs = ops.without_named_dimensions(node)
        inner = tracer.for_inner_graph(plain_inputs, ops.with_slices_split(inputs))
        return [inner(output) for output in plain_outputs]
    if isinstance(op, Scan):
        return _trace_scan(tracer, node, inputs)
    if isinstance(op, OpFromGraph):
        inner = tracer.for_inner_graph(op.inner_inputs, inputs)
        return [inner(output) for output in op.inner_outputs]
    if isinstance(op, Blockwise):
        return _trace_blockwise(tracer, node, inputs)

    varies = any_varies(*inputs)
    if varies and ops.is_differential_equation(op):
        states, sensitivities = _untranslated(node, inputs)
        return [solved_states(op, inputs[0], inputs[1], read) or states, sensitivities]
    if varies or ops.op_name(op) in _ALWAYS_TRANSLATED:
        translated = _translated(node, inputs)
        if translated is not None:
            return translated if isinstance(translated, list) else [translated]
    return _untranslated(node, inputs) if varies else ops.perform(node, inputs)


def _translated(node: Any, inputs: list[Any]) -> Any:
    """Returns the result of the op's translation, or None if none applies."""
    name = ops.op_name(node.op)
    is_complex = any("complex" in ops.dtype_of(variable) for variable in (*node.inputs, *node.outputs))
    if is_complex or name not in TRANSLATIONS or not ops.is_from_pytensor_or_pymc(node.op):
        return None
    return TRANSLATIONS[name](node, *inputs)


def _trace_random_variable(tracer: Tracer, node: Any, inputs: list[Any]) -> list[Any]:
    """Its inputs are (generator, size, *parameters), and its outputs (next generator, draw)."""
    inner = tracer.for_inner_graph(node.inputs, inputs)
    shape = [inner(length) for length in ops.shape_of_draw(node)]
    if any_varies(*shape):
        return defer(node, inputs, read)
    return [None, tracer.sampler(node, inputs[2:], [int(length) for length in shape])]


def _trace_blockwise(tracer: Tracer, node: Any, inputs: list[Any]) -> Sequence[Any]:
    """Traces an op that applies its core op to each entry of its inputs' leading axes."""
    op = node.op
    batch_ndim = op.batch_ndim(node)
    name = ops.op_name(op.core_op)
    if name == "Dot" and any_varies(*inputs):
        return [algebra.product(*map(view, inputs))]
    core = op._create_dummy_core_node(node.inputs)
    batch_shape = np.broadcast_shapes(*(np.shape(value)[:batch_ndim] for value in inputs))

    def batch_entry(value: Any, index: tuple[int, ...]) -> Any:
        return _rearranged(value, lambda array: np.broadcast_to(array, batch_shape + array.shape[batch_ndim:])[index])

    solves_for_vectors = name in ("SolveTriangular", "CholeskySolve") and op.core_op.b_ndim == 1
    if solves_for_vectors and np.prod(inputs[0].shape[:batch_ndim]) == 1:
        # Many vectors and one matrix: they are the columns of one problem.
        matrix = batch_entry(inputs[0], (0,) * batch_ndim)
        columns = view(inputs[1]).moved(lambda index: index.reshape(-1, index.shape[-1]).T)
        solved = TRANSLATIONS[name](core, matrix, columns)
        return [solved.moved(lambda index: index.T.reshape(*batch_shape, -1))]
    results = []
    for index in np.ndindex(batch_shape):
        results.append(_trace_node(tracer, core, [batch_entry(value, index) for value in inputs]))
    outputs = [stacked(parts) for parts in zip(*results, strict=True)]
    return [output.reshaped(batch_shape + output.shape[1:]) for output in outputs]


def _rearranged(value: Any, move: Callable[[Array], Any]) -> Any:
    """Indexes or broadcasts a view or a plain array."""
    return value.moved(move) if isinstance(value, View) else np.asarray(move(value))


def _row(value: Any, k: int) -> Any:
    return _rearranged(value, lambda array: array[k])


def _trace_scan(tracer: Tracer, node: Any, inputs: list[Any]) -> list[Any]:
    """Traces a loop. One that stops on a condition, or is the gradient of another, is left to PyTensor."""
    op = node.op
    if op.info.as_while or op.info.n_mit_mot:
        if any(isinstance(variable.type, RandomType) for variable in node.inputs):
            raise Untraceable("it draws random numbers in a loop whose length is not fixed")
        if any_varies(*inputs):
            return defer(node, inputs, read, by_state=False)
        return Interpreter(node.inputs, node.outputs).values(inputs)
    step_count = inputs[0]
    if any_varies(step_count):
        return defer(node, inputs, read)
    return _unrolled(tracer, op, inputs)


def _unrolled(tracer: Tracer, op: Any, inputs: list[Any]) -> list[Any]:
    """Traces a loop's body once for each step.

    In PyTensor's terms, a tap is the lag at which a step reads an output. A "mit-sot" output has several taps, a
    "sit-sot" has one, and a "nit-sot" none. An "untraced" output keeps only its latest value.
    """
    step_count = int(inputs[0])
    if step_count * len(op.fgraph.apply_nodes) > _MOST_UNROLLED_OPS:
        raise Untraceable(f"its scan of {step_count:,} steps is too long")
    taps = [*op.info.mit_sot_in_slices, *op.info.sit_sot_in_slices]
    initial_values = [*op.outer_mitsot(inputs), *op.outer_sitsot(inputs)]
    histories = []
    for initial, lags in zip(initial_values, taps, strict=True):
        histories.append([_row(initial, k) for k in range(-min(lags))])
    histories += [[] for _ in range(op.info.n_nit_sot)]
    untraced = list(op.outer_untraced_sit_sot(inputs))

    for step in range(step_count):
        current = [_row(sequence, step) for sequence in op.outer_seqs(inputs)]
        past = []
        for history, lags in zip(histories, taps, strict=False):
            past += [history[lag] for lag in lags]
        inner = tracer.for_inner_graph(op.inner_inputs, [*current, *past, *untraced, *op.outer_non_seqs(inputs)])
        results = [inner(output) for output in op.inner_outputs]
        for history, result in zip(histories, results, strict=False):
            history.append(result)
        untraced = results[len(histories) :]
    return [*map(stacked, histories), *untraced]


def _untranslated(node: Any, inputs: list[Any]) -> list[Any]:
    """Returns the results of an op that has no translation, as steps that PyTensor's own Python computes."""
    if not all(map(ops.is_dense_and_real, node.outputs)):
        return defer(node, inputs, read, by_state=False)
    is_elementwise = ops.op_name(node.op) == "Elemwise" and len(node.outputs) == 1
    if is_elementwise and all(map(ops.is_dense_and_real, node.inputs)):
        dtypes = tuple(variable.type.dtype for variable in node.inputs)
        return [elementwise("foreign", *inputs, function=ForeignFunction(node.op.scalar_op, dtypes, read))]
    placeholders = [ops.placeholder(variable) for variable in node.inputs]
    alone = ops.reapplied(node, placeholders)
    given = dict(zip(placeholders, inputs, strict=True))
    shapes = _output_shapes(alone, given)
    if shapes is None:
        return defer(node, inputs, read)
    results = []
    for output, shape in zip(alone.outputs, shapes, strict=True):
        results.append(point_by_point(read, given, output, shape, [node.op]))
    return results


def _output_shapes(node: Any, given: Mapping[Any, Any]) -> list[list[int]] | None:
    """Returns the shapes of an op's results, if the op shows that its arguments' values do not matter to them."""
    shapes = [getattr(output.type, "shape", ()) for output in node.outputs]
    if any(None in shape for shape in shapes):
        input_shapes = [tuple(variable.shape) if getattr(variable, "ndim", 0) else () for variable in node.inputs]
        try:
            shapes = node.op.infer_shape(node, input_shapes)
        except Exception:
            return None
    # A length is a number or a graph. Some ops answer with the shapes of their own results.
    graphs = [length for length in chain.from_iterable(shapes) if hasattr(length, "owner")]
    if any(variable.owner is node for variable in ancestors(graphs)):
        return None
    trace = Tracer(given)
    traced_shapes = []
    for shape in shapes:
        traced_shapes.append([trace(length) if hasattr(length, "owner") else length for length in shape])
    if any(isinstance(length, View | Ragged) for length in chain.from_iterable(traced_shapes)):
        return None
    return [list(map(int, shape)) for shape in traced_shapes]
