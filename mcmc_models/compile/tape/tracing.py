"""Reads a PyTensor graph onto a tape. All that the data alone decide is computed here, once; loops are unrolled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Constant
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.xtensor.basic import XOp, XTypeCastOp

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, ordered
from conjcheck.mcmc_models.compile.tape.translations import TRANSLATIONS, moved, performed
from conjcheck.mcmc_models.compile.tape.views import View, stacked, view, whole

_MOST_STEPS = 200_000
# These are quicker here than in PyTensor's own Python, even on constants.
_ALWAYS_TRANSLATED = {"Elemwise", "CheckParameterValue", "AllocEmpty"}


class Tracer:
    """`known` holds a View, or an array, for each variable so far. A `literal` one leaves arithmetic to PyTensor."""

    def __init__(self, known: dict[Any, Any] | None = None, literal: bool = False) -> None:
        self.known, self.literal = known or {}, literal

    def given(self, variables: Sequence[Any], values: Sequence[Any]) -> "Tracer":
        """Another like it, for an inner graph."""
        return Tracer(dict(zip(variables, values, strict=True)), self.literal)

    def __call__(self, variable: Any) -> Any:
        known, stack = self.known, [variable]
        while stack:
            top = stack[-1]
            if top in known:
                stack.pop()
            elif top.owner is None:
                if not isinstance(top, Constant) and not hasattr(top, "get_value"):
                    raise Untraceable(f"{top} has no value")
                known[top] = top.data if isinstance(top, Constant) else top.get_value()
            elif missing := [each for each in top.owner.inputs if each not in known]:
                stack.extend(missing)
            else:
                try:
                    results = _apply(self, top.owner, [known[each] for each in top.owner.inputs])
                except (
                    NotImplementedError,
                    ValueError,
                    TypeError,
                    IndexError,
                    AttributeError,
                    AssertionError,
                ) as error:
                    raise Untraceable(f"{top.owner.op} could not be evaluated ({error})") from error
                for output, result in zip(top.owner.outputs, results, strict=True):
                    known.setdefault(output, _settled(result, output))
        return known[variable]


def _settled(result: Any, variable: Any) -> Any:
    if not isinstance(result, View):
        return result
    if result.node.op == "join":
        result = whole(flat, result.shape) if (flat := result.flat).is_constant else result
    if not result.node.is_constant:
        return result
    dtype = variable.type.dtype
    return np.asarray(result.node.data[result.at], dtype=float if dtype.startswith("float") else dtype)


def _apply(tracer: Tracer, node: Any, inputs: list[Any]) -> Sequence[Any]:
    op, name = node.op, type(node.op).__name__
    if isinstance(op, RandomVariable):
        return None, _random(node, inputs)
    if isinstance(op, XTypeCastOp):
        return inputs
    if isinstance(op, XOp):
        return _lowered(tracer, node, inputs)
    if isinstance(op, Scan):
        return _unrolled(tracer, op, inputs)
    if isinstance(op, OpFromGraph):
        inner = tracer.given(op.inner_inputs, inputs)
        return [inner(output) for output in op.inner_outputs]
    if isinstance(op, Blockwise):
        return _blockwise(tracer, node, inputs)
    if name == "Sum" and not node.inputs[0].type.ndim:
        # PyMC sums some scalars over their last axis, which PyTensor's own Python refuses to do.
        return inputs
    is_translated = name in _ALWAYS_TRANSLATED and not (tracer.literal and name == "Elemwise")
    if not is_translated and not any(isinstance(each, View) for each in inputs):
        return performed(node, inputs)
    found = TRANSLATIONS.get(name, moved)(node, *inputs)
    if found is None:
        return _point_by_point(node, inputs)
    return found if isinstance(found, list) else [found]


def _lowered(tracer: Tracer, node: Any, inputs: list[Any]) -> list[Any]:
    """An op on named dimensions, as in `pymc.dims`, becomes ops on plain tensors."""
    blanks = [each if isinstance(each, Constant) else each.type() for each in node.inputs]
    outputs = rewrite_graph(node.clone_with_new_inputs(blanks).outputs, include=("lower_xtensor",))
    if any(type(getattr(output.owner, "op", None)) is type(node.op) for output in outputs):
        raise NotImplementedError("it has no form without named dimensions")
    return list(map(tracer.given(blanks, inputs), outputs))


def _random(node: Any, inputs: list[Any]) -> View:
    """A density may use the shape of a distribution that is no variable of the model, but never a draw from it."""

    def refuse(*_: Array) -> Array:
        raise Untraceable(f"it draws random numbers ({node.op.name}) that are no variable of the model")

    lengths = node.op._infer_shape(node.inputs[1], node.inputs[2:])
    tracer = Tracer(dict(zip(node.inputs, inputs, strict=True)))
    shape = [int(tracer(lengths[axis])) for axis in range(node.outputs[1].ndim)]
    return whole(Node("opaque", int(np.prod(shape)), (), (refuse, 0)), shape)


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
        and not tracer.literal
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


def _unrolled(tracer: Tracer, op: Any, inputs: list[Any]) -> list[Any]:
    info, steps = op.info, inputs[0]
    if info.as_while or info.n_mit_mot or isinstance(steps, View):
        raise Untraceable("it has a scan whose length is not fixed")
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


def _point_by_point(node: Any, inputs: list[Any]) -> list[View]:
    """Any other op runs through its own Python, which is slow and shows no structure."""
    varying = [k for k, each in enumerate(inputs) if isinstance(each, View)]

    def run(*values: Array) -> list[Any]:
        given = list(inputs)
        for k, value in zip(varying, values, strict=True):
            given[k] = np.asarray(value).astype(getattr(node.inputs[k].type, "dtype", float))
        return performed(node, given)

    shapes = [getattr(output.type, "shape", ()) for output in node.outputs]
    if any(None in shape for shape in shapes):
        if any(not node.inputs[k].type.dtype.startswith("float") and not inputs[k].shape for k in varying[1:]):
            raise Untraceable(f"the shape of the result of {node.op} depends on the value of a variable")
        shapes = [np.shape(result) for result in run(*(_example(inputs[k]) for k in varying))]

    def output(k: int) -> View:
        function = algebra.each_point(lambda *values: np.reshape(run(*values)[k], shapes[k]), shapes[k])
        return algebra.opaque(function, shapes[k], *(inputs[j] for j in varying), work=20_000)

    return [output(k) for k in range(len(shapes))]


def _example(value: View) -> Array:
    size = max((node.data.stop for node in ordered([value.flat]) if node.op == "input"), default=0)
    return Function(value.flat, size)(np.zeros((size, 1))).reshape(value.shape)
