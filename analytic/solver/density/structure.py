"""Splits the free variables by how each can be integrated."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown

# A few coordinates go on the lattice even if they are independent: it is as quick, and serves any function of them.
_FEW = 3


@dataclass(frozen=True)
class Structure:
    # Jointly Gaussian given the lattice and the states.
    gaussian: tuple[Unknown, ...] = ()
    # Their entries are independent of each other, and of the Gaussian block, given the same.
    independent: tuple[Unknown, ...] = ()
    lattice: tuple[Unknown, ...] = ()
    # Discrete: each combination of their values is a state.
    enumerated: tuple[Unknown, ...] = ()


def coordinates(unknowns: Iterable[Unknown]) -> Array:
    return np.concatenate([np.zeros(0, dtype=int), *(unknown.coordinates for unknown in unknowns)])


def marked(problem: Problem, unknowns: Iterable[Unknown]) -> Array:
    return np.isin(np.arange(problem.size), coordinates(unknowns))


def named(unknowns: Iterable[Unknown]) -> str:
    """Such as "theta (8), mu and tau"."""
    names = [f"{u.name} ({u.coordinates.size:,})" if u.coordinates.size > 1 else u.name for u in unknowns]
    names = [*names[:11], f"{len(names) - 11} more"] if len(names) > 12 else names
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def split(problem: Problem, kept_back: Collection[str] = ()) -> Structure:
    """The split that leaves least to the lattice, of those that two greedy orders find. `kept_back` go there anyway."""
    unknowns = [u for u in problem.unknowns if u.coordinates.size and u.name not in kept_back]
    orders = [sorted(order, key=lambda u: -u.coordinates.size) for order in (unknowns[::-1], unknowns)]
    first = _greedy(problem, orders[0])
    if not first.lattice:
        return first
    return min(first, _greedy(problem, orders[1]), key=lambda found: coordinates(found.lattice).size)


def untangling(problem: Problem, structure: Structure, functions: Iterable[Function]) -> Structure:
    """A split with a few more variables on the lattice, so that products and ratios of them have marginals too."""
    apart = sorted([*structure.gaussian, *structure.independent], key=lambda unknown: unknown.coordinates.size)
    kept_back = [unknown.name for unknown in structure.lattice]

    def tangle(function: Function) -> int:
        gaussian, scalars = (
            [u for u in group if u.name not in kept_back] for group in (structure.gaussian, structure.independent)
        )
        return int(
            (
                function.degrees(marked(problem, gaussian)) + function.pattern @ marked(problem, scalars).astype(int)
            ).max()
        )

    for function in functions:
        used = [u for u in apart if function.pattern[:, u.coordinates].nnz and u.name not in kept_back]
        for trial in [*([unknown] for unknown in used), used[:-1], used]:
            if tangle(function) <= 1:
                break
            before, kept_back = kept_back, [*kept_back, *(unknown.name for unknown in trial)]
            if tangle(function) > 1 or coordinates(u for u in problem.unknowns if u.name in kept_back).size > 4:
                kept_back = before
    return split(problem, kept_back)


def _greedy(problem: Problem, order: list[Unknown], separate: bool = True) -> Structure:
    gaussian: list[Unknown] = []
    independent: list[Unknown] = []

    def touches(unknowns: list[Unknown]) -> Array:
        return problem.terms.pattern @ marked(problem, unknowns).astype(int)

    def is_gaussian(unknowns: list[Unknown]) -> bool:
        if problem.log_density.degrees(marked(problem, unknowns))[0] > 2:
            return False
        return not independent or not (touches(unknowns) * touches(independent)).any()

    def are_independent(unknowns: list[Unknown]) -> bool:
        count = touches(unknowns)
        return count.max(initial=0) <= 1 and not (count * touches(gaussian)).any()

    for unknown in order:
        size = unknown.coordinates.size
        if not unknown.discrete and is_gaussian([*gaussian, unknown]):
            gaussian.append(unknown)
        # Only the lattice's variables are followed far enough out to find a deep plateau under a flat prior.
        elif separate and size > (1 if unknown.discrete else 5 if unknown.name in problem.improper else 0):
            independent += [unknown] if are_independent([*independent, unknown]) else []
    rest = [u for u in problem.unknowns if u.coordinates.size and not any(u is v for v in gaussian + independent)]
    lattice = tuple(unknown for unknown in rest if not unknown.discrete)
    apart = coordinates(independent).size
    if independent and not any(unknown.discrete for unknown in independent):
        total = apart + coordinates(lattice).size
        if total <= (_FEW if gaussian else 5 if apart <= 2 else 4):
            return _greedy(problem, order, separate=False)
    in_order = (tuple(sorted(group, key=lambda u: u.coordinates[0])) for group in (gaussian, independent))
    return Structure(next(in_order), next(in_order), lattice, tuple(unknown for unknown in rest if unknown.discrete))
