"""Successive refinement: ever finer nodes, until no marginal changes by more than the tolerance.

This is what the lattice and quasi-Monte Carlo share. A run has four stages.

1. A search finds the modes, and a first look places coarse nodes around them.
2. Passes of finer nodes follow, each compared with the one before, for as long as the budget grants them.
3. Scouts look for mass outside the nodes. If there is some, the passes start again with patches that cover it.
4. Each mean and variance is checked, and summed again on nodes of its own if it is in doubt.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from conjcheck.analytic.core.allowance import OutOfTime
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach, Unsolvable
from conjcheck.analytic.reference import CdfError, Weighting
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.clock import PATIENCE, report_restart
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.integrators.base import Integral, Integrator
from conjcheck.analytic.solver.integrators.budget import EXTRA_SECONDS, Budget, ErrorBasis, Outlook
from conjcheck.analytic.solver.marginals.claims import Claims
from conjcheck.analytic.solver.marginals.convergence import Convergence, PassPair
from conjcheck.analytic.solver.marginals.entries import groups
from conjcheck.analytic.solver.marginals.existence import rule_out_infinite_moments
from conjcheck.analytic.solver.marginals.resummation import resum_doubtful_moments
from conjcheck.analytic.solver.nodes.base import Nodes, Rule
from conjcheck.analytic.solver.nodes.lattice import Overgrown
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import together
from conjcheck.analytic.solver.search.challenge import lacked_by, patches_from
from conjcheck.analytic.solver.search.exploration import explore
from conjcheck.analytic.solver.search.outside import UNSEEN_SHARE, Scouts
from conjcheck.analytic.solver.search.tails import Rays

# No CDF is claimed more closely than this: a stored table is rounded to it.
_LEAST_ERROR = 1e-9
# A first look is coarse, and finer nodes will see some of what it does not. So only this much is taken in at once.
_MISSED_AT_FIRST = 0.01
# The most times that the passes are started, each time with more patches.
_MOST_STARTS = 5

# A Deterministic whose error is within so many tolerances is worth several more passes.
_NEAR_MISS = 8
# The passes that Deterministics alone may get: where passes are cheap, after a near miss, and otherwise.
_EXTRA_PASSES_IF_CHEAP = 7
_EXTRA_PASSES_IF_NEAR = 4
_EXTRA_PASSES = 1
# Nanoseconds, under which a pass is cheap.
_CHEAP_PASS = 2e8
# The factor by which each of those passes may be hoped to cut an error.
_HOPED_GAIN = 3


class Pass[R](NamedTuple):
    """A set of nodes that has not been made yet, so that the budget can refuse it."""

    # The projected number of nodes.
    size: float
    # The density that they will sum.
    density: Collapsed
    make: Callable[[], R]


class Refinement[R: Rule](Integrator):
    """An integrator that works by passes of nodes of the type `R`. A subclass says how to make them."""

    # An entry's error is taken to be this multiple of its change between two passes.
    safety: ClassVar[float]
    # Whether the changes are noisy, so that all the free variables must pass in the same comparison.
    is_noisy: ClassVar[bool]
    # The finest nodes so far.
    last: R

    @property
    @abstractmethod
    def outlook(self) -> Outlook:
        """What the budget should expect of the passes."""

    @abstractmethod
    def first_look(self, partition: PartitionOfUnity) -> R:
        """Returns coarse nodes that reach far into the tails."""

    @abstractmethod
    def passes(self) -> Iterator[Pass[R]]:
        """Yields ever finer passes. Each may be guided by `last`."""

    @abstractmethod
    def errors(self, changes: dict[str, float]) -> dict[str, CdfError]:
        """Returns each entry's error, from the estimate that comparing two passes gave."""

    def weighting(self, nodes: R) -> Weighting | None:
        """Returns what the weights are worth, for a rule whose nodes are random and whose error is therefore too."""
        return None

    def tilted(self, nodes: R, log_tilt: Callable[[Array], Array], round_number: int) -> Nodes | None:
        """Returns nodes for the density times a factor, finer in each round; None if this rule cannot follow one."""
        return None

    def mass_between(self, nodes: R) -> float:
        """Returns the mass that lies between the nodes in a way that comparing passes would not show."""
        return 0.0

    def most_gain(self, nodes: R) -> float:
        """Returns the largest factor by which the pass that made these nodes can be believed to have cut a change."""
        return np.inf

    def projected_seconds(self) -> float:
        return self.outlook.usual_seconds(self.density)

    def run(self, similar: PartitionOfUnity | None = None, only: Collection[str] | None = None) -> Integral:
        clock = self.clock
        # The share of the posterior that the last pass could not compute.
        self._lost = 0.0
        self._reset_passes()
        clock.stage = "searching for modes and tails"
        self._budget.allow_search(self.density)
        try:
            convergence, nodes = self._cover_all_mass(similar, only)
            clock.stage = "moments"
            clock.allow(max(PATIENCE, clock.spent))
            rule_out_infinite_moments(convergence.claims)
        except (OutOfTime, Overgrown):
            raise self._refusal() from None

        clock.limit = min(clock.spent + max(EXTRA_SECONDS, clock.spent), clock.ceiling)
        resum_doubtful_moments(convergence.claims, nodes, partial(self.tilted, nodes))
        clock.stop()
        return Integral(
            marginals=convergence.finished_marginals(),
            errors=self.errors(convergence.errors),
            log_total=nodes.log_total,
            method=f"on {nodes.describe()}",
            density=nodes.density,
            mode_points=nodes.partition.modes.points,
            partition=nodes.partition,
            draw=partial(_draw_positions, nodes),
            lacking=partial(lacked_by, nodes),
            unfinished=convergence.unfinished_groups(),
            weighting=self.weighting(nodes),
        )

    def _reset_passes(self) -> None:
        # The error that the last comparison gave.
        self._error = np.inf
        self._budget = Budget(self.outlook, self.tolerance, self.clock)

    def _refusal(self) -> Unsolvable:
        return refusals.unconverged(self.density, self.tolerance, self._error, self._lost)

    def _cover_all_mass(self, similar: PartitionOfUnity | None, only: Collection[str] | None) -> tuple[Convergence, R]:
        """Converges, and starts again with more patches for as long as mass is found outside the nodes."""
        first, rays = explore(self.density, self.first_look, self.tolerance, self.rng, similar)
        # A stream of their own, so that the scouts do not change the nodes.
        scouts_rng = np.random.default_rng(1)
        self._scouts = Scouts(first, scouts_rng)
        least_mass = UNSEEN_SHARE * self.tolerance

        for start in range(_MOST_STARTS):
            patches = self._scouts.patches(first, max(least_mass, _MISSED_AT_FIRST))
            if not patches:
                try:
                    convergence = self._start_passes(first, rays, only)
                    nodes = self._converge(convergence)
                except (OutOfReach, OutOfTime, Overgrown):
                    if start == 0:
                        raise
                    # The refusal must be final, since another method would not know of the mass that was found.
                    break
                self.clock.allow(PATIENCE)
                patches = self._scouts.patches(nodes, least_mass)
                if not patches:
                    patches = patches_from(nodes, nodes.density.known_points, least_mass, scouts_rng)
                if not patches:
                    return convergence, nodes
                report_restart("mass was found outside the nodes")
            self._reset_passes()
            first = self.first_look(PartitionOfUnity(first.density, together(first.partition.modes, patches)))
        raise refusals.hidden_mass(self.density)

    def _start_passes(self, first: R, rays: Rays, only: Collection[str] | None) -> Convergence:
        """Checks the model's functions and eliminators at draws from the first look, and lists the entries."""
        self.last = first
        density = first.density
        typical = np.hstack(list(density.completed(first.points[:, first.typical[::5]], self.rng)))
        density.problem.confirm(typical[:, 4::8])
        for eliminator in density.eliminators:
            eliminator.require_complete(typical[:, 4::8], self.tolerance)
        entry_groups = groups(density, typical, self.rng, only)
        return Convergence(entry_groups, Claims(first, rays, typical, self.tolerance), self.tolerance)

    def _converge(self, convergence: Convergence) -> R:
        """Makes passes until the marginals have converged, and returns the last nodes that were good enough."""
        # Once the free variables have converged: those nodes, the time that it took, and the good passes since.
        solved_nodes = None
        solved_at = 0.0
        good_passes = 0
        with suppress(OutOfTime, Overgrown):
            for number, next_pass in enumerate(self.passes(), start=1):
                is_solved = solved_nodes is not None
                if is_solved:
                    is_granted = self._budget.grants_extra(next_pass.size, next_pass.density, solved_at)
                else:
                    is_granted = self._is_granted(number, next_pass, convergence)
                if not is_granted:
                    break

                previous = self.last
                self.clock.stage = f"pass {number}: {self._aim(number, is_solved)}"
                self.last = next_pass.make()
                self._lost = self.last.lost
                if number == 1:
                    continue

                self.clock.stage = f"pass {number}: marginals from {self.last.describe()}"
                self._error = self._compare(convergence, self.last, previous, is_solved)
                if not convergence.waiting(required=True) and self._error <= self.tolerance:
                    if not is_solved:
                        solved_at = self.clock.spent
                    solved_nodes = self.last
                    good_passes += 1
                    if not self._is_worth_another(convergence, good_passes):
                        break
        if solved_nodes is not None:
            return solved_nodes
        if convergence.waiting(required=True) or not convergence.marginals:
            raise self._refusal()
        return self.last

    def _error_before(self, number: int) -> float | None:
        """Returns the error before the pass of this number. There is none until two passes have been compared."""
        return self._error if number > 2 else None

    def _is_granted(self, number: int, next_pass: Pass[R], convergence: Convergence) -> bool:
        error = self._error_before(number)
        if convergence.misses:
            basis = ErrorBasis.MARGINALS
        elif error is not None:
            basis = ErrorBasis.EVIDENCE
        else:
            basis = ErrorBasis.NOTHING
        return self._budget.grants(next_pass.size, next_pass.density, self.last, error, basis)

    def _aim(self, number: int, is_solved: bool) -> str:
        """Says, for a report of progress, what a pass is for."""
        if is_solved:
            return "Deterministics"
        if error := self._error_before(number):
            return f"the error is {error:.0e}, and {self.tolerance:.0e} is wanted"
        return "a first answer"

    def _is_worth_another(self, convergence: Convergence, good_passes: int) -> bool:
        """Deterministics alone get a few more passes, while their errors could yet fall far enough."""
        misses = [convergence.misses.get(group, 1) for group in convergence.waiting(required=False)]
        nearest_miss = min(misses, default=np.inf)
        if (self.last.size + 100) * (self.last.density.work + 3_000) < _CHEAP_PASS:
            most_passes = _EXTRA_PASSES_IF_CHEAP
        elif nearest_miss < _NEAR_MISS * self.tolerance:
            most_passes = _EXTRA_PASSES_IF_NEAR
        else:
            most_passes = _EXTRA_PASSES
        if good_passes > most_passes:
            return False
        return nearest_miss <= self.tolerance * _HOPED_GAIN ** (most_passes + 2 - good_passes)

    def _compare(self, convergence: Convergence, current: R, previous: R, is_solved: bool) -> float:
        """Enters the marginals that have converged, and returns the error of the worst that is needed."""
        # An error of e in a log density moves a CDF by at most e / 2.
        evidence_change = abs(current.log_total - previous.log_total) / 2
        margin = self._margin(current)
        if not is_solved:
            convergence.doubt(evidence_change)
        if max(evidence_change, margin) > self.tolerance:
            return max(evidence_change, margin)

        if self.is_noisy and not is_solved:
            convergence.reopen_free_variables()
        convergence.update(PassPair(current, previous, margin, self.safety, self.most_gain(current)))
        misses = [convergence.misses[group] for group in convergence.waiting(required=True)]
        return max([evidence_change, *misses])

    def _margin(self, nodes: R) -> float:
        """Returns the part of every CDF's error that comparing two passes cannot show."""
        audit_gap = nodes.density.audit(nodes.points[:, nodes.typical[12::25]], self.rng)
        # Any more than this is measured again, and taken in, once the passes have converged.
        outside = min(self._scouts.missed(nodes), UNSEEN_SHARE * self.tolerance)
        return nodes.lost + outside + self.mass_between(nodes) + nodes.mismatch + audit_gap / 2 + _LEAST_ERROR


def _draw_positions(nodes: Rule, count: int, rng: np.random.Generator) -> Iterator[Array]:
    """Draws the integrator's variables from the nodes' density, and then all that was eliminated."""
    return nodes.density.completed(nodes.draw(count, rng), rng)
