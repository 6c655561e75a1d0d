"""The one place that picks the eliminators and the integrator.

A plan is a split of the variables and an integrator for what that leaves. Plans are tried in turn until one works.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.clock import LONGEST, PATIENCE, Clock, Progress
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, coordinates, marked
from conjcheck.analytic.solver.density.split import Split
from conjcheck.analytic.solver.eliminators.chain import Chain
from conjcheck.analytic.solver.eliminators.dirichlet import DirichletRows
from conjcheck.analytic.solver.eliminators.gaussian import GaussianBlock
from conjcheck.analytic.solver.eliminators.laplace.block import LaplaceBlock
from conjcheck.analytic.solver.eliminators.quadrature import Quadrature
from conjcheck.analytic.solver.eliminators.shifted_quadrature import ShiftedQuadrature
from conjcheck.analytic.solver.eliminators.summation import Summation
from conjcheck.analytic.solver.integrators.base import Integrator
from conjcheck.analytic.solver.integrators.importance.sampler import ImportanceSampling
from conjcheck.analytic.solver.integrators.quasi_monte_carlo import QuasiMonteCarlo
from conjcheck.analytic.solver.integrators.trapezoid import Trapezoid

# A variable goes to the first that takes it. These give each entry's conditional distribution, as a quadrature needs.
ELIMINATORS: tuple[type[Eliminator], ...] = (GaussianBlock, Quadrature, Summation)
# These need give only draws.
FOR_DRAWS: tuple[type[Eliminator], ...] = (GaussianBlock, ShiftedQuadrature, Summation, Chain, DirichletRows)
QUADRATURES: tuple[type[Integrator], ...] = (Trapezoid, QuasiMonteCarlo)

# The tolerances where none is given.
EXACT, WEIGHTED = 1e-4, 0.02
# Counted seconds: the usual budget for weighted draws, and how long they go on past their tolerance.
_WEIGHTED_BUDGET, _SPARE = 360.0, 1.5
# A quadrature that is projected to take less is worth its precision, whatever is asked. It is cut short at the second.
_CHEAP, _MOST_WHEN_HURRIED = 2.0, 6.0
# A nested approximation that is projected to take longer waits until one without hyperparameters has been tried.
_COSTLY = 15.0
# Beyond that, it gets so many times the projected time of exact eliminators before those are tried.
_TRIAL_FACTOR = 2.0
# The least latent block for which a Laplace approximation is the first choice.
_LEAST_LATENT = 5
# The most dimensions that are worth a second solution, for the sake of Deterministics.
MOST_UNTANGLED = 4


class Request(NamedTuple):
    tolerance: float | None = None
    # In counted seconds.
    budget: float | None = None
    # A check needs a reference only some times finer than its draws, and takes an exact one only if that is cheap.
    is_hurried: bool = False


class Plan(NamedTuple):
    split: Split
    integrator: type[Integrator]
    tolerance: float
    # In counted seconds: the most that it may take, and how long it may go on past its tolerance.
    ceiling: float
    spare: float = 0.0

    def started(
        self, problem: Problem, progress: Progress | None = None, left: float = np.inf, leads: Array | None = None
    ) -> Integrator:
        """With at most `left` counted seconds."""
        for kind, block in self.split.blocks.items():
            kind.require_room(problem, block)
        self.integrator.require_room(problem.size, self.split.dimensions, self.tolerance)
        clock = Clock(progress, PATIENCE, min(self.ceiling, left))
        density = replace(Collapsed.of(problem, self.split, clock), leads=leads)
        return self.integrator(density, self.tolerance, min(self.spare, 0.8 * left))

    def seconds(self, problem: Problem) -> float:
        try:
            return self.started(problem).projected_seconds()
        except OutOfReach:
            return np.inf


def plans(problem: Problem, request: Request) -> Iterator[Plan]:
    """Exact where none is asked for and that can be had. Otherwise by projected cost."""
    tolerance, budget, is_hurried = request
    exact = quadrature(split(problem), tolerance or EXACT, budget or LONGEST)
    weighted = weighted_plans(problem, request)
    if tolerance is None and not is_hurried:
        # A budget must leave something for the weighted draws, if the quadrature fails.
        yield exact._replace(ceiling=0.7 * budget) if budget else exact
    elif (seconds := exact.seconds(problem)) < _CHEAP and tolerance is None:
        yield exact._replace(ceiling=min(exact.ceiling, _MOST_WHEN_HURRIED))
        weighted = chain(weighted, [exact])
    elif seconds < _CHEAP:
        yield exact
    else:
        first = list(islice(weighted, 1))
        is_quicker = any(each.seconds(problem) < seconds for each in first)
        weighted = chain(first, weighted, [exact]) if is_quicker else chain([exact], first, weighted)
    yield from weighted


def quadrature(split: Split, tolerance: float, ceiling: float) -> Plan:
    """With the first rule that takes it. If none does, the first will say why."""
    kind = next((each for each in QUADRATURES if each.takes(split.dimensions, tolerance)), QUADRATURES[0])
    return Plan(split, kind, tolerance, ceiling)


def weighted_plans(problem: Problem, request: Request) -> Iterator[Plan]:
    """With exact eliminators; with a nested Laplace approximation; and with one Gaussian for all."""
    tolerance, budget, is_hurried = request
    spare = 0.0 if tolerance or is_hurried else budget or _SPARE
    plan = partial(Plan, integrator=ImportanceSampling, tolerance=tolerance or WEIGHTED, spare=spare)
    ceiling, every = budget or _WEIGHTED_BUDGET, tuple(each for each in problem.unknowns if each.coordinates.size)
    collapsed, nested = (plan(split(problem, kinds=kinds), ceiling=ceiling) for kinds in (FOR_DRAWS, (LaplaceBlock,)))
    latent = {unknown.name for unknown in nested.split.eliminated}
    closed = {u.name for kind, block in collapsed.split.blocks.items() if kind is not ShiftedQuadrature for u in block}
    order = [nested, collapsed] if coordinates(nested.split.eliminated).size >= _LEAST_LATENT else [collapsed, nested]
    if latent <= closed or len(nested.split.enumerated) > len(collapsed.split.enumerated):
        order = [collapsed]
    # One Gaussian for all cannot follow a funnel, so no variable may set the prior of another.
    is_plain = len(latent) < len(every) and not any(each.discrete or each.parents for each in every)
    if is_plain and problem.is_differentiable([each.name for each in every]):
        joint = plan(Split({LaplaceBlock: every}, (), ()), ceiling=ceiling)
        if order[0].seconds(problem) > max(_COSTLY, 2 * joint.seconds(problem)):
            yield joint._replace(ceiling=ceiling / 3)
        order.append(joint)
    if order[:2] == [nested, collapsed]:
        # Where the Laplace approximation is poor, its trials must not take far longer than the surer way would.
        patience = max(_COSTLY, _TRIAL_FACTOR * collapsed.seconds(problem))
        if patience < ceiling:
            order = [nested._replace(ceiling=patience), *order[1:], nested]
    yield from order


def split(problem: Problem, kept_back: Collection[str] = (), kinds: Sequence[type[Eliminator]] = ELIMINATORS) -> Split:
    """The split that leaves least to the integrator, of those that two greedy orders find. It gets `kept_back` too."""
    unknowns = [u for u in problem.unknowns if u.coordinates.size and u.name not in kept_back]
    orders = [sorted(order, key=lambda u: -u.coordinates.size) for order in (unknowns[::-1], unknowns)]
    first = _greedy(problem, orders[0], kinds)
    if not first.integrated:
        return first
    return min(first, _greedy(problem, orders[1], kinds), key=lambda found: found.dimensions)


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
