"""Which parts of a compiled graph are sure to hold none of a model's data.

A graph's constants, which include its observed values, are compiled into the function that calls its nodes' kernels.
A kernel itself holds only what its Op does: the constants of an inner graph, or anything at all for a custom Op.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import DeepCopyOp, TypeCastingOp
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors
from pytensor.raise_op import CheckAndRaise

_PLAIN_MODULES = ("pytensor.tensor.", "pytensor.scalar.", "pytensor.scan.", "conjcheck.")
_PLAIN_OPS = (CheckAndRaise, DeepCopyOp, OpFromGraph, TypeCastingOp)


def _is_trivial(constant: Constant) -> bool:
    return constant.data is None or (np.size(constant.data) == 1 and bool(np.isin(constant.data, (-1, 0, 1))))


def _is_plain(op: Any) -> bool:
    if not (isinstance(op, _PLAIN_OPS) or type(op).__module__.startswith(_PLAIN_MODULES)):
        return False
    wrapped = [getattr(op, name) for name in ("core_op", "scalar_op") if hasattr(op, name)]
    inner = list(ancestors(op.fgraph.outputs)) if hasattr(op, "fgraph") else []
    constants = [variable for variable in inner if isinstance(variable, Constant)]
    inner_ops = [variable.owner.op for variable in inner if variable.owner]
    return all(map(_is_trivial, constants)) and all(map(_is_plain, (*wrapped, *inner_ops)))


def nodes_without_data(graph: Any) -> Iterator[Any]:
    return (node for node in graph.toposort() if _is_plain(node.op))
