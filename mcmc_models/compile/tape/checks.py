"""Turns PyMC's checks of parameters into walls, and drops those that provably hold (redundant check elimination).

A wall is a term of the log density that is 0 where its condition holds, and -inf elsewhere. Checking every category's
probability in every row would cost several times the likelihood. But a softmax needs no check, and differences of
sigmoids need only have their cutpoints in order.
"""

from typing import Any

from conjcheck.mcmc_models.compile.tape.elementwise import apply, distinct_gaps, logits_of_difference
from conjcheck.mcmc_models.compile.tape.nodes import (
    Node,
    broadcast,
    constant,
    join,
    linear,
    selection_matrix,
    take,
)
from conjcheck.mcmc_models.compile.tape.sums import expanded


def walls(condition: Node) -> Node:
    """Returns the wall for a condition, built from a wall for each of its parts.

    A single wall for all the parts would make every variable in them seem to depend on every other.
    """
    if condition.op == "take":
        return take(walls(condition.args[0]), condition.data)
    if condition.op == "join":
        return join([walls(part) for part in condition.args])
    if condition.op == "EQ" and condition.args[1].equals(0):
        separate = _walls_of_all(condition.args[0])
        if separate is not None:
            return separate
    if condition.op in ("LE", "GE"):
        low, high = condition.args if condition.op == "LE" else condition.args[::-1]
        cheaper = _cheaper_wall(low, high)
        if cheaper is not None:
            return broadcast(cheaper, condition.size)
    return apply("Wall", condition)


def _walls_of_all(count: Node) -> Node | None:
    """Returns the wall for `count == 0` if it counts failed conditions, which is how `all` is written on a tape."""
    if count.op == "Invert":
        return walls(count.args[0])
    if count.op not in ("linear", "take") or count.args[0].op != "Invert":
        return None
    conditions = count.args[0].args[0]
    if count.op == "take":
        return take(walls(conditions), count.data)
    has_positive_weights = (count.data.data > 0).all()
    return linear(count.data, walls(conditions)) if has_positive_weights else None


def _cheaper_wall(low: Node, high: Node) -> Node | None:
    """Returns a cheap wall for low ≤ high, if that is one of the three checks of a vector of probabilities."""
    # p ≤ 1
    if high.equals(1) and (_normalising_matrix(low) is not None or logits_of_difference(low)):
        return constant(0)
    # 0 ≤ p
    if low.equals(0):
        logits = logits_of_difference(high)
        if logits is not None:
            return _wall_for_order(*logits)
    # |sum(p) − 1| ≤ tolerance
    if low.op == "Abs" and high.is_constant and (high.data >= 0).all():
        gap = low.args[0]
        if gap.op == "Sub" and gap.args[1].equals(1) and _is_always_one(gap.args[0]):
            return constant(0)
    return None


def _normalising_matrix(x: Node) -> Any:
    """If the step divides positive numbers by their sums, returns the matrix that sums them. Otherwise None."""
    if x.op != "TrueDiv":
        return None
    parts, divisors = x.args
    if not parts.positive or divisors.op != "take":
        return None
    totals = divisors.args[0]
    if totals.op != "linear" or totals.args[0] is not parts:
        return None
    is_each_over_its_own_sum = _is_same_matrix(totals.data, selection_matrix(divisors.data, totals.size).T)
    return totals.data if is_each_over_its_own_sum else None


def _is_same_matrix(a: Any, b: Any) -> bool:
    return b is not None and a.shape == b.shape and not (a != b).nnz


def _is_always_one(total: Node) -> bool:
    """Whether the step sums normalised shares, or differences of sigmoids that telescope to 1."""
    if total.op != "linear":
        return False
    summands = total.args[0]
    if _is_same_matrix(total.data, _normalising_matrix(summands)):
        return True
    if logits_of_difference(summands) is None:
        return False
    matrices, shift = expanded(summands, total.data)
    return not matrices and bool((shift == 1).all())


def _wall_for_order(high: Node, low: Node) -> Node | None:
    """Returns the wall for high ≥ low. What both sides share cancels, and each distinct condition is tested once."""
    gaps = distinct_gaps(high, low)
    if gaps is None:
        return None
    distinct, inverse = gaps
    return take(apply("Wall", apply("GE", distinct, constant(0))), inverse)
