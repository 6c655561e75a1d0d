"""Divides a model's free variables between the eliminators and the integrator.

The search is greedy: each variable in turn, from the largest, goes to the first eliminator that can take it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, coordinates, marked
from conjcheck.analytic.solver.density.split import Split

# The most dimensions that are worth a second solution, for the sake of Deterministics.
MOST_UNTANGLED = 4
# A vector with more entries is long.
_LONGEST_SHORT = 6


def smallest_split(problem: Problem, kinds: Sequence[type[Eliminator]], kept_back: Collection[str] = ()) -> Split:
    """Returns the split that leaves least to the integrator, of those that two greedy orders find.

    The variables named in `kept_back` are offered to no eliminator.
    """
    offered = [unknown for unknown in problem.unknowns if unknown.coordinates.size and unknown.name not in kept_back]
    # The two orders differ only among variables of the same size.
    latest_first = _greedy_split(problem, _largest_first(offered[::-1]), kinds)
    if not latest_first.integrated:
        return latest_first
    earliest_first = _greedy_split(problem, _largest_first(offered), kinds)
    if earliest_first.dimensions < latest_first.dimensions:
        return earliest_first
    return latest_first


def _largest_first(unknowns: Iterable[Unknown]) -> list[Unknown]:
    """Of two long vectors of one size, effects come before the scales that spread them."""

    def order(unknown: Unknown) -> tuple[int, bool]:
        size = unknown.coordinates.size
        return -size, unknown.is_bounded and size > _LONGEST_SHORT

    return sorted(unknowns, key=order)


def _greedy_split(problem: Problem, order: Sequence[Unknown], kinds: Sequence[type[Eliminator]]) -> Split:
    """Offers the variables in this order. If a block proves not worthwhile, starts again without its eliminator."""
    blocks: dict[type[Eliminator], list[Unknown]] = {kind: [] for kind in kinds}
    for unknown in order:
        for kind, block in blocks.items():
            if _shares_a_term(problem, unknown, _in_other_blocks(blocks, kind)):
                continue
            if kind.takes(problem, [*block, unknown]):
                block.append(unknown)
                break

    split = _split_of(problem, blocks)
    for kind, members in split.blocks.items():
        if not kind.is_worthwhile(coordinates(members).size, split.dimensions, _in_other_blocks(blocks, kind)):
            return _greedy_split(problem, order, [other for other in kinds if other is not kind])
    return split


def _in_other_blocks(blocks: Mapping[type[Eliminator], Sequence[Unknown]], kind: type[Eliminator]) -> list[Unknown]:
    return [unknown for other, block in blocks.items() if other is not kind for unknown in block]


def _shares_a_term(problem: Problem, unknown: Unknown, others: Sequence[Unknown]) -> bool:
    """Whether some term of the density has both this variable and one of the others, so that they are dependent."""
    if not others:
        return False
    return bool((_terms_with(problem, [unknown]) & _terms_with(problem, others)).any())


def _terms_with(problem: Problem, unknowns: Sequence[Unknown]) -> Array:
    """Marks the terms of the density that depend on any of these variables."""
    return problem.terms.pattern @ marked(problem, unknowns)


def _split_of(problem: Problem, blocks: Mapping[type[Eliminator], Sequence[Unknown]]) -> Split:
    """Returns the split that has these blocks, each in the model's order, and leaves the rest to the integrator."""
    ordered_blocks = {}
    for kind, block in blocks.items():
        if block:
            ordered_blocks[kind] = tuple(sorted(block, key=lambda unknown: unknown.coordinates[0]))
    eliminated = {unknown.name for block in blocks.values() for unknown in block}
    rest = [unknown for unknown in problem.unknowns if unknown.coordinates.size and unknown.name not in eliminated]
    integrated = tuple(unknown for unknown in rest if not unknown.discrete)
    enumerated = tuple(unknown for unknown in rest if unknown.discrete)
    return Split(ordered_blocks, integrated, enumerated)


def kept_back_to_untangle(problem: Problem, split: Split, functions: Iterable[Function]) -> list[str]:
    """Names the variables to leave to the integrator so that these functions have marginals too.

    A function is tangled if no eliminator can give its distribution, as with a product or ratio of eliminated
    variables. It is untangled by eliminating a few variables less.
    """
    smallest_first = sorted(split.eliminated, key=lambda unknown: unknown.coordinates.size)
    kept_back = [unknown.name for unknown in split.integrated]
    for function in functions:
        arguments = [
            unknown.name
            for unknown in smallest_first
            if function.pattern[:, unknown.coordinates].nnz and unknown.name not in kept_back
        ]
        # Each argument alone, then all but the largest, and then all.
        candidates = [[name] for name in arguments] + [arguments[:-1], arguments]
        for candidate in candidates:
            if not _is_tangled(problem, split, function, kept_back):
                break
            trial = [*kept_back, *candidate]
            dimensions = coordinates(unknown for unknown in problem.unknowns if unknown.name in trial).size
            if not _is_tangled(problem, split, function, trial) and dimensions <= MOST_UNTANGLED:
                kept_back = trial
    return kept_back


def _is_tangled(problem: Problem, split: Split, function: Function, kept_back: Collection[str]) -> bool:
    """Whether some element of the function would still be tangled with these variables taken out of their blocks."""
    degrees = np.zeros(function.size, dtype=int)
    for kind, block in split.blocks.items():
        still_eliminated = [unknown for unknown in block if unknown.name not in kept_back]
        degrees = degrees + kind.degrees(function, marked(problem, still_eliminated))
    return bool(degrees.max() > 1)
