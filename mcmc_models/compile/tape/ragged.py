"""Tensors whose shape depends on a variable, such as `y[:k]` or `x[x > 0]`.

A tape has only fixed shapes. So such a tensor is deferred, with all that is made from it, until a result has a fixed
shape again. If integers decide the shapes, that piece of the graph is then traced for each of their states
(`specialisation`). Otherwise PyTensor evaluates it (`fallback`). A sparse or complex tensor is deferred likewise.

A selection by a mask is also kept whole, with its mask, which lets a sum over it show its separate terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise

from conjcheck.mcmc_models.compile.tape.fallback import Reader, point_by_point
from conjcheck.mcmc_models.compile.tape.nodes import Array, Untraceable
from conjcheck.mcmc_models.compile.tape.ops import is_dense_and_real, op_name, reapplied
from conjcheck.mcmc_models.compile.tape.specialisation import SpecialisedGraph
from conjcheck.mcmc_models.compile.tape.views import View, elementwise, summed, view


class MaskedVector(NamedTuple):
    """The vector `values[mask]`."""

    values: View
    mask: View


@dataclass(frozen=True, eq=False)
class Ragged:
    """A deferred tensor: the output `variable` of a graph that is not yet on the tape."""

    variable: Any
    # A View or an array for each input of its graph.
    given: dict[Any, Any]
    # The inputs that decide its shape; None if they are not integers.
    keys: frozenset[Any] | None
    masked: MaskedVector | None = None

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise Untraceable(f"the shape of the result of {self.variable.owner.op} depends on the value of a variable")

    def with_shape(self, shape: Sequence[int], read: Reader) -> View:
        """Puts it on the tape with this shape. It is NaN wherever it has another."""
        nodes = list(toposort([self.variable]))
        if self.keys is None:
            return point_by_point(read, self.given, self.variable, shape, [node.op for node in nodes])
        return SpecialisedGraph(self.variable, nodes, self.given, self.keys, tuple(shape), read).result()


def defer(node: Any, inputs: list[Any], read: Reader, by_state: bool = True) -> list[Any]:
    """Returns the results of an op that takes a ragged tensor or makes one. Any with a fixed shape is on the tape.

    `inputs` are the traced values of the node's inputs. Unless `by_state`, PyTensor will evaluate the results.
    """
    masked = _on_masked_vectors(node, inputs, read)
    if isinstance(masked, View):
        return [masked]
    outputs, given = _extended_graph(node, inputs)
    keys = _deciding_integers(inputs, given) if by_state else None
    results: list[Any] = []
    for original, output in zip(node.outputs, outputs, strict=True):
        ragged = Ragged(output, given, keys, masked)
        shape = _fixed_shape(node, original, inputs)
        results.append(ragged if shape is None else ragged.with_shape(shape, read))
    return results


def _extended_graph(node: Any, inputs: list[Any]) -> tuple[list[Any], dict[Any, Any]]:
    """Applies the op to the graphs of its ragged inputs. Returns the outputs, and the values of that graph's inputs."""
    given: dict[Any, Any] = {}
    arguments = []
    for variable, value in zip(node.inputs, inputs, strict=True):
        if isinstance(value, Ragged):
            given |= value.given
            arguments.append(value.variable)
        elif isinstance(variable, Constant):
            arguments.append(variable)
        else:
            new_input = variable.type()
            given[new_input] = value
            arguments.append(new_input)
    return reapplied(node, arguments).outputs, given


def _deciding_integers(inputs: list[Any], given: dict[Any, Any]) -> frozenset[Any] | None:
    """Returns the integer inputs of the graph that decide its shapes, or None if something else does."""
    ragged = [value for value in inputs if isinstance(value, Ragged)]
    if not ragged:
        varying = [variable for variable, value in given.items() if isinstance(value, View)]
        return frozenset(variable for variable in varying if "float" not in variable.type.dtype) or None
    keys: frozenset[Any] = frozenset()
    for value in ragged:
        if value.keys is None:
            return None
        keys |= value.keys
    return keys


def _fixed_shape(node: Any, output: Any, inputs: list[Any]) -> list[int] | None:
    """Returns an output's shape if its type shows it, or the inputs that an elementwise op broadcasts it against."""
    if not is_dense_and_real(output):
        return None
    shape = list(getattr(output.type, "shape", ()))
    if isinstance(node.op, Elemwise):
        for variable, value in zip(node.inputs, inputs, strict=True):
            if isinstance(value, Ragged):
                continue
            for axis, length in enumerate(view(value).shape):
                if variable.type.shape[axis] != 1:
                    shape[axis] = length
    return None if None in shape else shape


def _on_masked_vectors(node: Any, inputs: list[Any], read: Reader) -> MaskedVector | View | None:
    """Returns the result of an op that makes a masked vector, or that takes only ones with the same mask.

    Returns None for any other op, or if the result cannot be written with the mask.
    """
    ragged = [value for value in inputs if isinstance(value, Ragged)]
    if not ragged:
        return _selection_by_mask(node, inputs)
    vectors = [value.masked for value in ragged if value.masked]
    if len(vectors) < len(ragged) or len({vector.mask.flat for vector in vectors}) > 1:
        return None
    values, mask = vectors[0]
    if op_name(node.op) == "Sum" and not node.outputs[0].ndim:
        return summed(elementwise("Switch", mask, values, 0), None)
    if op_name(node.op) == "Shape":
        return summed(mask, None).moved(np.ravel)
    if not isinstance(node.op, Elemwise) or len(node.outputs) > 1 or not is_dense_and_real(node.outputs[0]):
        return None
    # An elementwise op is applied to all the values, selected or not. Its other inputs must be single numbers.
    unmasked = {}
    for variable, value in zip(node.inputs, inputs, strict=True):
        if isinstance(value, Ragged) and value.masked:
            unmasked[variable] = value.masked.values
        elif variable.type.shape == (1,):
            unmasked[variable] = value
        else:
            return None
    return MaskedVector(view(read(unmasked, node.outputs[0])), mask)


def _selection_by_mask(node: Any, inputs: list[Any]) -> MaskedVector | None:
    """Recognises `values[mask]`, where the mask has the shape of the values."""
    if op_name(node.op) != "AdvancedSubtensor" or len(inputs) != 2 or node.inputs[1].type.dtype != "bool":
        return None
    if node.outputs[0].ndim != 1:
        return None
    values, mask = map(view, inputs)
    if values.shape != mask.shape:
        return None
    return MaskedVector(values.moved(np.ravel), mask.moved(np.ravel))
