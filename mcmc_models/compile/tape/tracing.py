"""Reads a PyTensor graph onto a tape. All that the data alone decide is computed here, once; loops are unrolled.

This is online partial evaluation (Jones, Gomard and Sestoft, 1993, "Partial Evaluation and Automatic Program
Generation"), with the data static and the variables dynamic.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor.basic import XOp, XTypeCastOp

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.fallback import Foreign, point_by_point
from conjcheck.mcmc_models.compile.tape.interpreter import (
    Interpreter,
    drawn_shape,
    failure,
    is_if_else,
    lowered,
    performed,
    reapplied,
    stored,
    unsliced,
)
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Opaque, Untraceable
from conjcheck.mcmc_models.compile.tape.ragged import Ragged, is_dense_and_real, put_off
from conjcheck.mcmc_models.compile.tape.translations import TRANSLATIONS, moved
from conjcheck.mcmc_models.compile.tape.views import View, elementwise, stacked, view, whole

# (a random variable's node, its parameters, its shape) -> its value.
type Sampler = Callable[[Any, list[Any], list[int]], View]

_MOST_STEPS = 200_000
# These are quicker here than in PyTensor's own Python, even on constants.
_ALWAYS_TRANSLATED = {"Elemwise", "CheckParameterValue", "AllocEmpty"}


def _no_draws(node: Any, _: list[Any], shape: list[int]) -> View:
    """A density may use the shape of a distribution that is no variable of the model, but never a draw from it."""

    def refuse(*_: Array) -> Array:
        raise Untraceable(f"it draws random numbers ({node.op.name}) that are no variable of the model")

    return whole(Node("opaque", int(np.prod(shape)), (), Opaque(refuse, 0, algebra.no_slope)), shape)


class Tracer:
    """`known` holds, for each variable so far, an array if it is constant and otherwise a View or a Ragged."""

    def __init__(self, known: Mapping[Any, Any] = {}, sampler: Sampler = _no_draws) -> None:
        self.known, self.sampler = dict(known), sampler

    def given(self, variables: Sequence[Any], values: Sequence[Any]) -> "Tracer":
        """Another like it, for an inner graph."""
        return Tracer(dict(zip(variables, values, strict=True)), self.sampler)

    def __call__(self, variable: Any) -> Any:
        known, stack = self.known, [variable]
        while stack:
            top = stack[-1]
            if top in known:
                stack.pop()
            elif top.owner is None:
                known[top] = stored(top)
            elif missing := [each for each in self._needed(top) if each not in known]:
                stack.extend(missing)
            elif (branch := self._taken(top)) is not None:
                known[top] = known[branch]
            else:
                try:
                    results = _apply(self, top.owner, [known[each] for each in top.owner.inputs])
                except Exception as error:
                    raise failure(top.owner.op, error) from error
                for output, result in zip(top.owner.outputs, results, strict=True):
                    known.setdefault(output, _settled(result, output))
        return known[variable]

    def _needed(self, variable: Any) -> Sequence[Any]:
        """A branch that the data rule out may make no sense, and is left unread."""
        node = variable.owner
        if is_if_else(node.op) and node.inputs[0] not in self.known:
            return node.inputs[:1]
        return node.inputs if (branch := self._taken(variable)) is None else [branch]

    def _taken(self, variable: Any) -> Any:
        node = variable.owner
        if not is_if_else(node.op) or isinstance(condition := self.known[node.inputs[0]], View | Ragged):
            return None
        return node.inputs[1 + variable.index + (0 if condition else len(node.outputs))]


def read(given: Mapping[Any, Any], variable: Any) -> Any:
    with np.errstate(all="ignore"):
        return Tracer(given)(variable)


def _settled(result: Any, variable: Any) -> Any:
    if not isinstance(result, View):
        return result
    if result.node.op == "join" or not result.at.size:
        result = whole(flat, result.shape) if (flat := result.flat).is_constant else result
    if not result.node.is_constant:
        return result
    dtype = variable.type.dtype
    return np.asarray(result.node.data[result.at], dtype=float if dtype.startswith("float") else dtype)


def _apply(tracer: Tracer, node: Any, inputs: list[Any]) -> Sequence[Any]:
    op, name = node.op, type(node.op).__name__
    if any(isinstance(each, Ragged) for each in inputs):
        return put_off(node, inputs, read)
    if isinstance(op, RandomVariable):
        shape = list(map(tracer.given(node.inputs, inputs), drawn_shape(node)))
        if any(isinstance(length, View) for length in shape):
            return put_off(node, inputs, read)
        return None, tracer.sampler(node, inputs[2:], list(map(int, shape)))
    if isinstance(op, XTypeCastOp):
        return inputs
    if isinstance(op, XOp):
        blanks, outputs = lowered(node)
        return list(map(tracer.given(blanks, unsliced(inputs)), outputs))
    if isinstance(op, Scan):
        return _scan(tracer, node, inputs)
    if isinstance(op, OpFromGraph):
        inner = tracer.given(op.inner_inputs, inputs)
        return [inner(output) for output in op.inner_outputs]
    if isinstance(op, Blockwise):
        return _blockwise(tracer, node, inputs)
    if name == "Sum" and not node.inputs[0].type.ndim:
        # PyMC sums some scalars over their last axis, which PyTensor's own Python refuses to do.
        return inputs
    varies = any(isinstance(each, View) for each in inputs)
    if not varies and name not in _ALWAYS_TRANSLATED:
        return performed(node, inputs)
    # An op from elsewhere may share a name with one of these.
    is_known = type(op).__module__.startswith(("pytensor.", "pymc."))
    if any("complex" in getattr(each.type, "dtype", "") for each in (*node.inputs, *node.outputs)):
        found = None
    else:
        found = TRANSLATIONS.get(name, moved)(node, *inputs) if is_known else None
    if found is None:
        return _untranslated(node, inputs) if varies else performed(node, inputs)
    return found if isinstance(found, list) else [found]


def _blockwise(tracer: Tracer, node: Any, inputs: list[Any]) -> Sequence[Any]:
    op, depth = node.op, node.op.batch_ndim(node)
    name = type(op.core_op).__name__
    if name == "Dot" and any(isinstance(each, View) for each in inputs):
        return [algebra.product(*map(view, inputs))]
    core = op._create_dummy_core_node(node.inputs)
    batch = np.broadcast_shapes(*(np.shape(each.at if isinstance(each, View) else each)[:depth] for each in inputs))

    def part(value: Any, where: tuple[int, ...]) -> Any:
        array = value.at if isinstance(value, View) else value
        array = np.asarray(np.broadcast_to(array, batch + array.shape[depth:])[where])
        return View(value.node, array) if isinstance(value, View) else array

    if (
        name in ("SolveTriangular", "CholeskySolve")
        and op.core_op.b_ndim == 1
        and np.prod(inputs[0].shape[:depth]) == 1
    ):
        # Many vectors and one matrix: they are the columns of one problem.
        columns = view(inputs[1]).moved(lambda at: at.reshape(-1, at.shape[-1]).T)
        solved = TRANSLATIONS[name](core, part(inputs[0], (0,) * depth), columns)
        return [solved.moved(lambda at: at.T.reshape(*batch, -1))]
    results = [_apply(tracer, core, [part(each, where) for each in inputs]) for where in np.ndindex(batch)]
    outputs = [stacked(parts) for parts in zip(*results, strict=True)]
    return [output.moved(lambda at: at.reshape(batch + at.shape[1:])) for output in outputs]


def _scan(tracer: Tracer, node: Any, inputs: list[Any]) -> list[Any]:
    op, steps = node.op, inputs[0]
    if op.info.as_while or op.info.n_mit_mot:
        if any(isinstance(each.type, RandomType) for each in node.inputs):
            raise Untraceable("it draws random numbers in a loop whose length is not fixed")
        if any(isinstance(each, View) for each in inputs):
            return put_off(node, inputs, read, by_state=False)
        return Interpreter(node.inputs, node.outputs).values(inputs)
    return put_off(node, inputs, read) if isinstance(steps, View) else _unrolled(tracer, op, inputs)


def _unrolled(tracer: Tracer, op: Any, inputs: list[Any]) -> list[Any]:
    info, steps = op.info, inputs[0]
    if int(steps) * len(op.fgraph.apply_nodes) > _MOST_STEPS:
        raise Untraceable(f"its scan of {int(steps):,} steps is too long")

    def row(value: Any, k: int) -> Any:
        return value.moved(lambda at: at[k]) if isinstance(value, View) else np.asarray(value[k])

    taps = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
    buffers = [*op.outer_mitsot(inputs), *op.outer_sitsot(inputs)]
    histories = [[row(buffer, k) for k in range(-min(lags))] for buffer, lags in zip(buffers, taps, strict=True)]
    histories += [[] for _ in range(info.n_nit_sot)]
    carried = list(op.outer_untraced_sit_sot(inputs))
    for step in range(int(steps)):
        past = [history[lag] for history, lags in zip(histories, taps, strict=False) for lag in lags]
        given = [*(row(each, step) for each in op.outer_seqs(inputs)), *past, *carried, *op.outer_non_seqs(inputs)]
        inner = tracer.given(op.inner_inputs, given)
        results = [inner(output) for output in op.inner_outputs]
        for history, result in zip(histories, results, strict=False):
            history.append(result)
        carried = results[len(histories) :]
    return [*map(stacked, histories), *carried]


def _untranslated(node: Any, inputs: list[Any]) -> list[Any]:
    if not all(is_dense_and_real(each) for each in node.outputs):
        return put_off(node, inputs, read, by_state=False)
    if type(node.op).__name__ == "Elemwise" and len(node.outputs) == 1 and all(map(is_dense_and_real, node.inputs)):
        function = Foreign(node.op.scalar_op, tuple(each.type.dtype for each in node.inputs), read)
        return [elementwise("foreign", *inputs, function=function)]
    blanks = [each if isinstance(each, Constant) else each.type() for each in node.inputs]
    own, given = reapplied(node, blanks), dict(zip(blanks, inputs, strict=True))
    if (shapes := _shapes(own, given)) is None:
        return put_off(node, inputs, read)
    return [point_by_point(read, given, *pair, [node.op]) for pair in zip(own.outputs, shapes, strict=True)]


def _shapes(node: Any, given: Mapping[Any, Any]) -> list[list[int]] | None:
    """Of an op's results, where the op shows that its arguments' values do not matter."""
    shapes = [getattr(output.type, "shape", ()) for output in node.outputs]
    if any(None in shape for shape in shapes):
        known = [tuple(each.shape) if getattr(each, "ndim", 0) else () for each in node.inputs]
        try:
            shapes = node.op.infer_shape(node, known)
        except Exception:
            return None
    graphs = [each for shape in shapes for each in shape if hasattr(each, "owner")]
    # Some ops answer with the shapes of their own results.
    if any(each.owner is node for each in ancestors(graphs)):
        return None
    trace = Tracer(given)
    lengths = [[trace(each) if hasattr(each, "owner") else each for each in shape] for shape in shapes]
    if any(isinstance(each, View | Ragged) for shape in lengths for each in shape):
        return None
    return [list(map(int, shape)) for shape in lengths]
