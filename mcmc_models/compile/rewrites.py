"""Rewrites that prepare a PyTensor graph to be differentiated, vectorised, or run without a compiler."""

from typing import Any

from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.ops import ViewOp
from pytensor.graph import rewrite_graph
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.basic import in2out, node_rewriter

from conjcheck.mcmc_models.tensors import Tensor


@node_rewriter([ViewOp])
def _remove_view(graph: Any, node: Any) -> list[Tensor] | None:
    """A Deterministic is a view, which stands in the way of lowering. Subclasses alter the gradient, and must stay."""
    return node.inputs if type(node.op) is ViewOp else None


def lowered(outputs: list[Tensor]) -> list[Tensor]:
    """Returns a copy of a graph with no ops of `pymc.dims` inside, which can be differentiated and vectorised."""
    copies = rewrite_graph(outputs, include=(), custom_rewrite=in2out(_remove_view), clone=True)
    return rewrite_graph(copies, include=("lower_xtensor",))


@node_rewriter([OpFromGraph])
def _inline(graph: Any, node: Any) -> list[Tensor]:
    inner = node.op.fgraph.unfreeze()
    return graph_replace(inner.outputs, dict(zip(inner.inputs, node.inputs, strict=True)), strict=False)


def inlined(outputs: list[Tensor]) -> list[Tensor]:
    """Returns the graph with no inner graphs, which vectorise only as loops. Any gradient of their own is lost."""
    return rewrite_graph(outputs, include=(), custom_rewrite=in2out(_inline, ignore_newtrees=False))


def optimised_python_mode() -> Mode:
    """Returns a mode that simplifies and stabilises a graph, without the rewrites that only serve compiled code."""
    return Mode(linker="py", optimizer="fast_run").excluding("fusion", "BlasOpt", "inplace")
