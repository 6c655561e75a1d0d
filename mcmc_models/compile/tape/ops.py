"""Helpers for single nodes of a PyTensor graph, which the tracer and the reference interpreter share.

In PyTensor a node applies an op to input variables, and owns its output variables.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.tensor.type_other import SliceType

from conjcheck.mcmc_models.compile.tape.nodes import Undefined, Untraceable


def op_name(op: Any) -> str:
    """Returns the name of an op's class. Ops go by name here, since their modules move between releases."""
    return type(op).__name__


def is_if_else(op: Any) -> bool:
    return op_name(op) == "IfElse"


def is_from_pytensor_or_pymc(op: Any) -> bool:
    """An op from elsewhere may share its name with one of theirs."""
    return type(op).__module__.startswith(("pytensor.", "pymc."))


def is_differential_equation(op: Any) -> bool:
    return op_name(op) == "DifferentialEquation" and is_from_pytensor_or_pymc(op)


def is_sum_of_scalar(node: Any) -> bool:
    """PyMC sums some scalars over their last axis, which PyTensor's own Python refuses to do."""
    return op_name(node.op) == "Sum" and not node.inputs[0].type.ndim


def dtype_of(variable: Any) -> str:
    """Returns a variable's dtype, or "" for one that has none, such as a slice or a random generator."""
    return getattr(variable.type, "dtype", "")


def is_dense_and_real(variable: Any) -> bool:
    """Whether the variable is an ordinary tensor. No other can be on a tape."""
    dtype = dtype_of(variable)
    is_sparse = hasattr(variable.type, "format")
    return bool(dtype) and "complex" not in dtype and not is_sparse


def perform(node: Any, inputs: Sequence[Any]) -> list[Any]:
    """Returns a node's results, from its op's own Python."""
    if op_name(node.op) == "Elemwise" and op_name(node.op.scalar_op) == "Second":
        # Gradients are full of these, and PyTensor's own Python fills one entry at a time.
        return [np.array(np.broadcast_arrays(*inputs)[1], dtype=dtype_of(node.outputs[0]))]
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, storage)
    return [cell[0] for cell in storage]


def reapplied(node: Any, inputs: Sequence[Any]) -> Any:
    """Returns a node with the same op on other inputs of the same types. A node of an inner graph cannot be cloned."""
    return Apply(node.op, list(inputs), [output.type() for output in node.outputs])


def placeholder(variable: Any) -> Any:
    """Returns a new input of the variable's type, or the variable itself if it is a constant."""
    return variable if isinstance(variable, Constant) else variable.type()


def as_untraceable(op: Any, error: Exception) -> Untraceable:
    """Returns the error to raise for an op that failed: `Undefined` if its arguments' values may be to blame."""
    if isinstance(error, Untraceable):
        return error
    message = f"{op} could not be evaluated ({error})"
    if isinstance(error, ValueError | IndexError | ArithmeticError | AssertionError | MemoryError):
        return Undefined(message)
    return Untraceable(message)


def stored_value(variable: Any) -> Any:
    """Returns the value of a constant or of a shared variable."""
    if isinstance(variable, Constant):
        return variable.data
    if hasattr(variable, "get_value"):
        return variable.get_value()
    raise Untraceable(f"{variable} has no value")


def without_named_dimensions(node: Any) -> tuple[list[Any], list[Any]]:
    """Rewrites an op of `pymc.dims` as a graph of plain tensors, and returns that graph's inputs and outputs.

    PyTensor must see the three parts of a slice, so each is an input. `with_slices_split` gives their values.
    """
    graph_inputs: list[Any] = []
    op_inputs = []
    for variable in node.inputs:
        if not isinstance(variable.type, SliceType):
            graph_inputs.append(placeholder(variable))
            op_inputs.append(graph_inputs[-1])
        elif variable.owner:
            parts = [placeholder(part) for part in variable.owner.inputs]
            graph_inputs += parts
            op_inputs.append(reapplied(variable.owner, parts).outputs[0])
        else:
            graph_inputs += [placeholder(variable) for _ in range(3)]
            op_inputs.append(variable)
    outputs = rewrite_graph(reapplied(node, op_inputs).outputs, include=("lower_xtensor",))
    if any(output.owner and type(output.owner.op) is type(node.op) for output in outputs):
        raise NotImplementedError("it has no form without named dimensions")
    return graph_inputs, outputs


def with_slices_split(values: Sequence[Any]) -> list[Any]:
    """Returns the values with each slice replaced by its start, stop and step."""
    parts = []
    for value in values:
        if isinstance(value, slice):
            parts += [value.start, value.stop, value.step]
        else:
            parts.append(value)
    return parts


def shape_of_draw(node: Any) -> list[Any]:
    """Returns a graph for each length of a random variable. Its node's inputs are (generator, size, *parameters)."""
    lengths = node.op._infer_shape(node.inputs[1], node.inputs[2:])
    return [lengths[axis] for axis in range(node.outputs[1].ndim)]
