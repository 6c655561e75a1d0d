"""The one place that picks the eliminators and the integrator."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.clock import LONGEST
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, coordinates, marked
from conjcheck.analytic.solver.density.split import Split
from conjcheck.analytic.solver.eliminators.gaussian import GaussianBlock
from conjcheck.analytic.solver.eliminators.quadrature import Quadrature
from conjcheck.analytic.solver.eliminators.summation import Summation
from conjcheck.analytic.solver.integrators.base import Integrator
from conjcheck.analytic.solver.integrators.quasi_monte_carlo import QuasiMonteCarlo
from conjcheck.analytic.solver.integrators.trapezoid import Trapezoid

# A variable goes to the first that takes it.
ELIMINATORS: tuple[type[Eliminator], ...] = (GaussianBlock, Quadrature, Summation)
INTEGRATORS: tuple[type[Integrator], ...] = (Trapezoid, QuasiMonteCarlo)
# The most dimensions that are worth a second solution, for the sake of Deterministics.
MOST_UNTANGLED = 4


def cheapest(density: Collapsed, tolerance: float) -> Integrator:
    """Of the integrators that take this density. If none does, the last one says why."""
    offers, refusal = [], None
    for kind in INTEGRATORS:
        try:
            integrator = kind(density, tolerance)
            offers.append((integrator.projected_seconds(), integrator))
        except Unsolvable as error:
            refusal = error
    if refusal and not offers:
        raise refusal
    seconds, integrator = min(offers, key=lambda offer: offer[0])
    if seconds > LONGEST:
        raise refusals.too_slow(density, seconds)
    return integrator


def split(problem: Problem, kept_back: Collection[str] = ()) -> Split:
    """The split that leaves least to the integrator, of those that two greedy orders find. It gets `kept_back` too."""
    unknowns = [u for u in problem.unknowns if u.coordinates.size and u.name not in kept_back]
    orders = [sorted(order, key=lambda u: -u.coordinates.size) for order in (unknowns[::-1], unknowns)]
    first = _greedy(problem, orders[0], ELIMINATORS)
    if not first.integrated:
        return first
    return min(first, _greedy(problem, orders[1], ELIMINATORS), key=lambda found: found.dimensions)


def untangling(problem: Problem, first: Split, functions: Iterable[Function]) -> Split:
    """A split that eliminates a few variables less, so that products and ratios of them have marginals too."""
    eliminated = sorted(first.eliminated, key=lambda unknown: unknown.coordinates.size)
    kept_back = [unknown.name for unknown in first.integrated]

    def is_tangled(function: Function) -> bool:
        blocks = ((kind, [u for u in block if u.name not in kept_back]) for kind, block in first.blocks.items())
        return bool(np.max(sum(kind.degrees(function, marked(problem, block)) for kind, block in blocks)) > 1)

    for function in functions:
        used = [u for u in eliminated if function.pattern[:, u.coordinates].nnz and u.name not in kept_back]
        for trial in [*([unknown] for unknown in used), used[:-1], used]:
            if not is_tangled(function):
                break
            before, kept_back = kept_back, [*kept_back, *(unknown.name for unknown in trial)]
            size = coordinates(u for u in problem.unknowns if u.name in kept_back).size
            if is_tangled(function) or size > MOST_UNTANGLED:
                kept_back = before
    return split(problem, kept_back)


def _greedy(problem: Problem, order: Sequence[Unknown], kinds: Sequence[type[Eliminator]]) -> Split:
    blocks: dict[type[Eliminator], list[Unknown]] = {kind: [] for kind in kinds}

    def others(kind: type[Eliminator]) -> list[Unknown]:
        return [unknown for other, block in blocks.items() if other is not kind for unknown in block]

    def terms(unknowns: Sequence[Unknown]) -> Array:
        return problem.terms.pattern @ marked(problem, unknowns)

    for unknown in order:
        for kind, block in blocks.items():
            is_apart = not others(kind) or not (terms([unknown]) & terms(others(kind))).any()
            if is_apart and kind.takes(problem, [*block, unknown]):
                block.append(unknown)
                break
    taken = {unknown.name for block in blocks.values() for unknown in block}
    rest = [unknown for unknown in problem.unknowns if unknown.coordinates.size and unknown.name not in taken]
    found = Split(
        {kind: tuple(sorted(block, key=lambda u: u.coordinates[0])) for kind, block in blocks.items() if block},
        tuple(unknown for unknown in rest if not unknown.discrete),
        tuple(unknown for unknown in rest if unknown.discrete),
    )
    for kind, kept in found.blocks.items():
        if not kind.is_worthwhile(coordinates(kept).size, found.dimensions, others(kind)):
            return _greedy(problem, order, [other for other in kinds if other is not kind])
    return found
