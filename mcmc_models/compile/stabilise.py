"""Keeps the gradient of a probability finite after the probability itself has rounded to 0 or 1.

PyTensor stabilises log(sigmoid) and log(1 − sigmoid), but misses those that PyMC's densities broadcast or negate.
Their gradient is then NaN past a log-odds of 37, a wall that cuts off 69% of Beta(20.01, 0.01).
"""

from typing import Any

import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph import rewrite_graph
from pytensor.graph.rewriting.basic import PatternNodeRewriter, in2out, node_rewriter
from pytensor.tensor.elemwise import DimShuffle

from conjcheck.mcmc_models.tensors import Tensor


@node_rewriter([DimShuffle])
def _broadcast_inside_sigmoid(graph: Any, node: Any) -> list[Tensor] | None:
    """Rewrites broadcast(sigmoid(x)) as sigmoid(broadcast(x)), so that the patterns below can match."""
    inner = node.inputs[0].owner
    if inner is None or inner.op != pt.sigmoid:
        return None
    return [pt.sigmoid(node.op(*inner.inputs))]


# In PyTensor's patterns, a tuple is an op and its arguments.
_SIGMOID = (pt.sigmoid, "x")
_LOG_SIGMOID = (pt.neg, (pt.softplus, (pt.neg, "x")))
_LOG_COMPLEMENT = (pt.neg, (pt.softplus, "x"))
_REWRITER = in2out(
    _broadcast_inside_sigmoid,
    PatternNodeRewriter((pt.log, _SIGMOID), _LOG_SIGMOID, allow_multiple_clients=True),
    PatternNodeRewriter((pt.log1p, (pt.neg, _SIGMOID)), _LOG_COMPLEMENT, allow_multiple_clients=True),
    PatternNodeRewriter((pt.log, (pt.sub, 1, _SIGMOID)), _LOG_COMPLEMENT, allow_multiple_clients=True),
)


def stabilised(logp: Tensor) -> Tensor:
    """Applies these rewrites to a log density, and then those that PyMC applies before it takes a gradient."""
    return rewrite_pregrad(rewrite_graph(logp, include=(), custom_rewrite=_REWRITER))
