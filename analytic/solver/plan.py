"""The one place that picks the eliminators and the integrator.

A plan is a split of the variables and an integrator for what that leaves. Plans are tried in turn until one works.
All times here are in counted seconds (see `clock.py`).
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.clock import LONGEST, PATIENCE, Clock
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Problem, coordinates
from conjcheck.analytic.solver.density.split import Split
from conjcheck.analytic.solver.density.structure import group_labels, grouped_variables, structure_of
from conjcheck.analytic.solver.eliminators.chain import Chain
from conjcheck.analytic.solver.eliminators.dirichlet import DirichletRows
from conjcheck.analytic.solver.eliminators.gaussian import GaussianBlock
from conjcheck.analytic.solver.eliminators.laplace.block import LaplaceBlock
from conjcheck.analytic.solver.eliminators.quadrature import Quadrature
from conjcheck.analytic.solver.eliminators.shifted_quadrature import ShiftedQuadrature
from conjcheck.analytic.solver.eliminators.summation import Summation
from conjcheck.analytic.solver.integrators.base import Integrator
from conjcheck.analytic.solver.integrators.flow.sampler import FlowSampling
from conjcheck.analytic.solver.integrators.importance.sampler import ImportanceSampling
from conjcheck.analytic.solver.integrators.quasi_monte_carlo import QuasiMonteCarlo
from conjcheck.analytic.solver.integrators.trapezoid import Trapezoid
from conjcheck.analytic.solver.splitting import smallest_split

# A variable goes to the first that takes it. These give each entry's conditional distribution, as a quadrature needs.
ELIMINATORS: tuple[type[Eliminator], ...] = (GaussianBlock, Quadrature, Summation)
# Those for importance sampling, which need give only draws.
FOR_DRAWS: tuple[type[Eliminator], ...] = (GaussianBlock, ShiftedQuadrature, Summation, Chain, DirichletRows)
# Those that leave a flow only what is continuous.
_DISCRETE: tuple[type[Eliminator], ...] = (Summation, Chain)
QUADRATURES: tuple[type[Integrator], ...] = (Trapezoid, QuasiMonteCarlo)

# The tolerance of a quadrature, where none is given.
EXACT = 1e-4
# The tolerance of importance sampling, where none is given.
WEIGHTED = 0.02

# The usual budget for importance sampling.
_WEIGHTED_BUDGET = 360.0
# Where no tolerance is given, importance sampling goes on past its own until it has spent this.
_SPARE_SECONDS = 1.5
# The most of the time that is left that may be spent in that way.
_MOST_SPARE_SHARE = 0.8
# The share of a budget that a quadrature gets, so that something is left for importance sampling if it fails.
_QUADRATURE_SHARE = 0.7
# Where nothing is asked, a quadrature comes first if it is projected to take less than this, or than so many times what
# weighted draws would. It is cut short at the next multiple of that.
_EXACT_SECONDS = 100.0
_EXACT_FACTOR = 10.0
_OVERRUN = 1.5
# A quadrature that is projected to take less than this is worth its precision, whatever is asked.
_CHEAP_SECONDS = 2.0
# Where weighted draws would do, such a quadrature is cut short at this.
_HURRIED_SECONDS = 6.0
# A mixture that is projected to take longer, or that has more dimensions, waits until a flow has been tried.
_COSTLY_SECONDS = 20.0
_FEW_DIMENSIONS = 21
# So does one that has more effects that are independent given the rest.
_MANY_EFFECTS = 150
# That is, unless the flow is projected to take so many times as long.
_FAR_QUICKER = 2.5
# A method's first try may take so long, or so many times what it is projected to take.
_TRIAL_SECONDS = 180.0
_TRIAL_FACTOR = 3.0
# A block is large if it leaves less than this share of the dimensions, and affordable if it is projected to take less.
_MOST_LEFT_SHARE = 0.65
_AFFORDABLE_SECONDS = 80.0
# The least latent block, in coordinates, for which a Laplace approximation is the first choice.
_LEAST_LATENT = 5


class Request(NamedTuple):
    """How good a solution must be, and how long it may take."""

    # The most that any marginal CDF may be off. With None, a solution is exact if it can be, and otherwise weighted.
    tolerance: float | None = None
    # In counted seconds.
    budget: float | None = None
    # A check needs a reference only some times finer than its draws. It states a weighted error that will do, and then
    # gets an exact answer only if that is cheap.
    sufficient: float | None = None

    @property
    def is_hurried(self) -> bool:
        return self.sufficient is not None

    def seconds(self, usual: float) -> float:
        """The time for one plan: the budget or else the `usual`, but no more than the whole call has left."""
        return min(self.budget or usual, current_allowance().left)


class Plan(NamedTuple):
    """One way to solve a model."""

    split: Split
    integrator: type[Integrator]
    tolerance: float
    # The most time that it may take.
    ceiling: float
    # It may go on past its tolerance until it has spent this.
    spare: float = 0.0
    # Whether other plans wait, and this one comes again with more time if they fail.
    is_trial: bool = False

    def started(self, problem: Problem, seconds_left: float = np.inf, known_mass: Array | None = None) -> Integrator:
        """Returns the integrator, ready to run with a clock of its own. Raises `OutOfReach` if the model is too large.

        `known_mass` has positions (coordinate, position) from which the search for modes is to start as well.
        """
        for kind, block in self.split.blocks.items():
            kind.require_room(problem, block)
        self.integrator.require_room(problem.size, self.tolerance)
        clock = Clock(PATIENCE, min(self.ceiling, seconds_left))
        density = replace(Collapsed.of(problem, self.split, clock), known_mass=known_mass)
        spare = min(self.spare, _MOST_SPARE_SHARE * clock.ceiling)
        return self.integrator(density, self.tolerance, spare, self.is_trial)

    def seconds(self, problem: Problem) -> float:
        """Returns the projected time, which is infinite if the model is too large for this plan."""
        try:
            return self.started(problem).projected_seconds()
        except OutOfReach:
            return np.inf


def plans(problem: Problem, request: Request) -> Iterator[Plan]:
    """Yields the plans in the order in which to try them. Each is worked out only once it is needed.

    With no tolerance and no hurry, the exact one comes first unless it is slow. Otherwise they go by projected cost.
    """
    exact = quadrature(split(problem), request.tolerance or EXACT, request.seconds(LONGEST))
    weighted = weighted_plans(problem, request)

    if request.tolerance is None and not request.is_hurried:
        if (budget := request.seconds(np.inf)) < np.inf:
            yield from chain([exact._replace(ceiling=_QUADRATURE_SHARE * budget)], weighted)
        else:
            yield from _exact_unless_slow(problem, exact, weighted)
        return

    exact_seconds = exact.seconds(problem)
    if exact_seconds < _CHEAP_SECONDS and (request.tolerance or WEIGHTED) >= WEIGHTED:
        cut_short = exact._replace(ceiling=min(exact.ceiling, _HURRIED_SECONDS))
        yield from chain([cut_short], weighted, [exact])
    elif exact_seconds < _CHEAP_SECONDS:
        yield from chain([exact], weighted)
    else:
        first_weighted = next(weighted)
        if first_weighted.seconds(problem) < exact_seconds:
            yield from chain([first_weighted], weighted, [exact])
        else:
            yield from chain([exact, first_weighted], weighted)


def _exact_unless_slow(problem: Problem, exact: Plan, weighted: Iterator[Plan]) -> Iterator[Plan]:
    """A slow quadrature waits until weighted draws have been tried, unless they would be slow too."""
    exact_seconds = exact.seconds(problem)
    patience = _EXACT_SECONDS
    if exact_seconds > patience:
        first_weighted = next(weighted)
        weighted = chain([first_weighted], weighted)
        patience = max(patience, _EXACT_FACTOR * first_weighted.seconds(problem))
    if exact_seconds <= patience:
        yield exact._replace(ceiling=min(_OVERRUN * patience, exact.ceiling))
    yield from chain(weighted, [exact])


def split(problem: Problem, kept_back: Collection[str] = ()) -> Split:
    """Returns the split for a quadrature. The variables named in `kept_back` are not eliminated."""
    return smallest_split(problem, ELIMINATORS, kept_back)


def quadrature(split: Split, tolerance: float, ceiling: float) -> Plan:
    """Returns the plan with the first rule that takes this split. If none does, the first rule will say why."""
    rules = [rule for rule in QUADRATURES if rule.takes(split.dimensions, tolerance)]
    return Plan(split, rules[0] if rules else QUADRATURES[0], tolerance, ceiling)


def weighted_plans(problem: Problem, request: Request) -> Iterator[Plan]:
    """Yields the plans for importance sampling, in the order in which to try them.

    A mixture around the modes serves the few dimensions that eliminators may leave, and has the most thorough search.
    A flow serves any number, and comes first where that mixture would be slow.
    """
    mixtures = _mixture_plans(problem, request)
    trials = _in_order(problem, mixtures, request)
    first = mixtures[0]
    if first.split.dimensions > _FEW_DIMENSIONS or first.split.enumerated:
        yield from trials
        return

    # No method may spend long on a poor proposal while another waits. Those that lacked time then come again.
    tried = []
    for plan in trials:
        tried.append(plan)
        trial_seconds = max(_TRIAL_SECONDS, _TRIAL_FACTOR * plan.seconds(problem))
        yield plan._replace(ceiling=min(trial_seconds, plan.ceiling), is_trial=True)
    yield from tried


def _in_order(problem: Problem, mixtures: list[Plan], request: Request) -> Iterator[Plan]:
    """Yields the mixtures that suit the model, and then the flows. Any other goes first only if it is far quicker."""
    waiting = []
    for mixture in mixtures:
        if _suits_a_mixture(problem, mixture):
            yield mixture
        else:
            waiting.append(mixture)
    for flow in _flow_plans(problem, request):
        has_few_dimensions = waiting and waiting[0].split.dimensions <= _FEW_DIMENSIONS
        if has_few_dimensions and _FAR_QUICKER * waiting[0].seconds(problem) < flow.seconds(problem):
            yield waiting.pop(0)
        yield flow
    yield from waiting


def _mixture_plans(problem: Problem, request: Request) -> list[Plan]:
    """There are two kinds, and the likelier comes first.

    - Collapsed: eliminators integrate out what they can exactly.
    - Nested: the latent variables are drawn from a Laplace approximation, given their hyperparameters.
    """
    collapsed = _weighted_plan(smallest_split(problem, FOR_DRAWS), ImportanceSampling, request)
    nested = _weighted_plan(smallest_split(problem, (LaplaceBlock,)), ImportanceSampling, request)
    if not _adds_anything(nested.split, collapsed.split):
        return [collapsed]
    if coordinates(nested.split.eliminated).size >= _LEAST_LATENT:
        return [nested, collapsed]
    return [collapsed, nested]


def _flow_plans(problem: Problem, request: Request) -> Iterator[Plan]:
    """A flow takes all that is continuous, or what a large Gaussian block leaves, if that is too much for a mixture.

    Such a block makes each draw costlier. But it hides a funnel from the flow, so it comes first if it is affordable.
    """
    whole_split = replace(smallest_split(problem, _DISCRETE), inspector=LaplaceBlock)
    whole = _weighted_plan(whole_split, FlowSampling, request)
    partial_split = replace(smallest_split(problem, (GaussianBlock, *_DISCRETE)), inspector=LaplaceBlock)
    partial = _weighted_plan(partial_split, FlowSampling, request)
    order = [whole]
    if _FEW_DIMENSIONS < partial.split.dimensions < _MOST_LEFT_SHARE * whole.split.dimensions:
        order.insert(0 if partial.seconds(problem) < _AFFORDABLE_SECONDS else 1, partial)
    for plan in order:
        if FlowSampling.suits(problem, plan.split):
            yield plan


def _suits_a_mixture(problem: Problem, plan: Plan) -> bool:
    """Whether it leaves few dimensions, and a flow is unlikely to be quicker."""
    if plan.split.dimensions > _FEW_DIMENSIONS:
        return False
    approximated = plan.split.blocks.get(LaplaceBlock, ())
    if coordinates(approximated).size > _MANY_EFFECTS:
        grouped = coordinates(grouped_variables(problem, approximated))
        if grouped.size > _MANY_EFFECTS:
            # So many effects need a costly correction. But a flow cannot turn a group as its correlations change.
            group_sizes = np.bincount(group_labels(structure_of(problem).links(grouped)))
            return bool(np.median(group_sizes) > 1)
    return plan.seconds(problem) < _COSTLY_SECONDS


def _weighted_plan(split: Split, integrator: type[Integrator], request: Request) -> Plan:
    spare = request.budget or _SPARE_SECONDS
    if request.tolerance or request.is_hurried:
        spare = 0.0
    tolerance = request.tolerance or request.sufficient or WEIGHTED
    return Plan(split, integrator, tolerance, request.seconds(_WEIGHTED_BUDGET), spare)


def _adds_anything(nested: Split, collapsed: Split) -> bool:
    """Whether a Laplace approximation takes a variable that has no closed form, without leaving more to enumerate."""
    in_closed_form = set[str]()
    for kind, block in collapsed.blocks.items():
        if kind is not ShiftedQuadrature:
            in_closed_form.update(unknown.name for unknown in block)
    takes_more = any(unknown.name not in in_closed_form for unknown in nested.eliminated)
    return takes_more and len(nested.enumerated) <= len(collapsed.enumerated)
