"""A log density as a weighted sum of its smallest terms.

This is a partially separable form (Griewank and Toint, 1982). The weights come from a reverse sweep over the steps
that are linear, and the terms are the elements at which that sweep stops. A wall is a term that is 0 or -inf.
"""

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape.elementwise import apply, is_exponential, restricted
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant, join, linear, topological_order


class _Leaf(NamedTuple):
    """A step whose elements are terms."""

    node: Node
    weights: Array
    is_wall: bool


class SeparableSum:
    """The sum of `weights[node] @ node` over some steps, split into terms. The step `terms` gives them unweighted."""

    def __init__(self, weights: Mapping[Node, Array]) -> None:
        self._constant = 0.0
        self._leaves: list[_Leaf] = []
        pending = dict(weights)
        for node in reversed(topological_order(weights)):
            if node not in pending:
                continue
            node_weights = pending.pop(node)
            used = np.flatnonzero(node_weights)
            if not used.size:
                continue
            if node.is_constant:
                self._constant += float(node_weights[used] @ node.data[used])
                continue
            weighted_args = _weights_of_arguments(node, node_weights)
            if weighted_args is None:
                self._leaves.append(_Leaf(restricted(node, used), node_weights[used], node.op == "Wall"))
                continue
            for arg, arg_weights in weighted_args:
                if arg.size != arg_weights.size:  # a single element that was broadcast
                    arg_weights = arg_weights.sum(keepdims=True)
                pending[arg] = pending.get(arg, 0) + arg_weights
        self.terms = join([leaf.node for leaf in self._leaves])

    def total(self) -> Node:
        """Returns the step for the whole sum. It is NaN where vast terms cancel, and leave only rounding error."""
        total, walls = self._sums(np.ones((1, self.terms.size)), constant([self._constant]))
        sizes = []
        for leaf in self._leaves:
            if _may_cancel(leaf.node):
                sizes.append(linear(np.abs(leaf.weights)[None], apply("Abs", leaf.node)))
        if sizes:
            total = apply("Trusted", total, reduce(partial(apply, "Add"), sizes))
        return apply("Walled", total, walls)

    def partial_sums(self, groups: Any) -> Node:
        """Returns the step that sums, for each row of a sparse matrix (group, term), the terms that the row marks."""
        totals, walls = self._sums(groups, constant(np.zeros(groups.shape[0])))
        return apply("Walled", totals, walls)

    def _sums(self, groups: Any, initial: Node) -> tuple[Node, Node]:
        """Returns each group's sum of ordinary terms, added to `initial`, and its sum of walls."""
        groups = sparse.csc_array(groups, dtype=float)
        totals = initial
        walls = constant(0)
        start = 0
        for node, weights, is_wall in self._leaves:
            matrix = groups[:, start : start + node.size]
            start += node.size
            used = np.flatnonzero(np.diff(matrix.indptr))
            if not used.size:
                continue
            part = linear(matrix[:, used] * weights[used], restricted(node, used))
            if is_wall:
                walls = apply("Add", walls, part)
            else:
                totals = apply("Add", totals, part)
        return totals, walls


def _may_cancel(term: Node) -> bool:
    """Whether a term may be vast where the whole is not: a log-gamma, or what an exponential scales, of either sign."""
    if term.op == "GammaLn":
        return True
    is_scaled = term.op in ("Mul", "TrueDiv") and any(map(is_exponential, term.args))
    return is_scaled and not all(arg.positive or arg.op == "Sqr" for arg in term.args)


def _weights_of_arguments(node: Node, weights: Array) -> list[tuple[Node, Array]] | None:
    """Rewrites `weights @ node` as a weighted sum of the step's arguments. Returns None if the step is not linear."""
    args = node.args
    match node.op:
        case "take":
            return [(args[0], np.bincount(node.data, weights, args[0].size))]
        case "join":
            boundaries = np.cumsum([arg.size for arg in args[:-1]])
            return list(zip(args, np.split(weights, boundaries), strict=True))
        case "linear":
            return [(args[0], node.data.T @ weights)]
        case "Neg":
            return [(args[0], -weights)]
        case "Add" | "Walled":
            return [(args[0], weights), (args[1], weights)]
        case "Sub":
            return [(args[0], weights), (args[1], -weights)]
        case "Mul":
            factor, other = args if args[0].is_constant else args[::-1]
            if factor.is_constant and factor.finite:
                return [(other, weights * factor.data)]
        case "TrueDiv" if args[1].is_constant and args[1].data.all():
            return [(args[0], weights / args[1].data)]
    return None
