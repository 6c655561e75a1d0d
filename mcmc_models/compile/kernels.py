"""Tells which parts of a compiled graph are sure to hold none of a model's data, and so may be cached on disk.

PyTensor compiles a kernel for each node of a graph, and one function that calls them all. The graph's constants, which
include its observed values, are compiled into that function. A kernel itself holds only what its Op does: the constants
of an inner graph, or anything at all for a custom Op.
"""

from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import DeepCopyOp, TypeCastingOp
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors
from pytensor.raise_op import CheckAndRaise

# Ops from these modules, or of these classes, hold nothing but the ops and the inner graph that they wrap.
_KNOWN_MODULES = ("pytensor.tensor.", "pytensor.scalar.", "pytensor.scan.", "conjcheck.")
_KNOWN_CLASSES = (CheckAndRaise, DeepCopyOp, OpFromGraph, TypeCastingOp)


def nodes_without_data(graph: Any) -> list[Any]:
    """Returns the nodes of a `FunctionGraph` whose kernels hold no data."""
    return [node for node in graph.toposort() if _holds_no_data(node.op)]


def _holds_no_data(op: Any) -> bool:
    if not (isinstance(op, _KNOWN_CLASSES) or type(op).__module__.startswith(_KNOWN_MODULES)):
        return False
    wrapped_ops = [getattr(op, name) for name in ("core_op", "scalar_op") if hasattr(op, name)]
    if hasattr(op, "fgraph"):
        for variable in ancestors(op.fgraph.outputs):
            if isinstance(variable, Constant) and not _is_trivial(variable):
                return False
            if variable.owner:
                wrapped_ops.append(variable.owner.op)
    return all(map(_holds_no_data, wrapped_ops))


def _is_trivial(constant: Constant) -> bool:
    """Whether a constant is None, −1, 0 or 1, which gives no data away."""
    return constant.data is None or (np.size(constant.data) == 1 and bool(np.isin(constant.data, (-1, 0, 1))))
