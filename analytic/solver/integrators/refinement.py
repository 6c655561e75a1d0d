"""Successive refinement: ever finer nodes, until no marginal changes by more than the tolerance."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach, Unsolvable
from conjcheck.analytic.reference import CdfError, Weighting
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.clock import PATIENCE, OutOfTime
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.integrators.base import Integral, Integrator
from conjcheck.analytic.solver.integrators.budget import EXTRA, Budget, Outlook
from conjcheck.analytic.solver.marginals.claims import Claims
from conjcheck.analytic.solver.marginals.convergence import Convergence
from conjcheck.analytic.solver.marginals.entries import groups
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
_MOST_STARTS = 5
# A Deterministic whose error is within so many tolerances is worth several more passes.
_NEAR_MISS = 8


class Pass[R](NamedTuple):
    """The projected number of nodes, the density that they will sum, and what makes them."""

    size: float
    density: Collapsed
    make: Callable[[], R]


class Refinement[R: Rule](Integrator):
    # An entry's error is taken to be this multiple of its change between two passes.
    safety: ClassVar[float]
    # Whether the changes are noisy, so that all the free variables must pass in the same comparison.
    is_noisy: ClassVar[bool]
    # The finest nodes so far.
    last: R

    @property
    @abstractmethod
    def outlook(self) -> Outlook: ...

    @abstractmethod
    def first_look(self, partition: PartitionOfUnity) -> R:
        """Coarse nodes that reach far into the tails."""

    @abstractmethod
    def passes(self) -> Iterator[Pass[R]]:
        """Each may be guided by `last`."""

    @abstractmethod
    def errors(self, changes: dict[str, float]) -> dict[str, CdfError]: ...

    def weighting(self, nodes: R, changes: dict[str, float]) -> Weighting | None:
        """For a rule whose nodes are random draws, and whose error is therefore not deterministic."""
        return None

    def tilted(self, nodes: R, log_tilt: Callable[[Array], Array], number: int) -> Nodes | None:
        """Nodes for the density times a factor, finer with each `number`; None if this rule cannot follow one."""
        return None

    def between(self, nodes: R) -> float:
        """The mass that lies between the nodes in a way that their passes would not show."""
        return 0.0

    def most_gain(self, nodes: R) -> float:
        """The largest factor by which the pass that made these nodes can be believed to have cut a change."""
        return np.inf

    def projected_seconds(self) -> float:
        return self.outlook.usual_seconds(self.density)

    def run(self, like: PartitionOfUnity | None = None, only: Collection[str] | None = None) -> Integral:
        self._reached, self._lost, self._budget = np.inf, 0.0, Budget(self.outlook, self.tolerance, self.clock)
        self.clock.stage = "searching for modes and tails"
        self._budget.allow_search(self.density)
        try:
            marginals, nodes = self._covered(like, only)
            self.clock.stage = "moments"
            self.clock.allow(max(PATIENCE, self.clock.spent))
            marginals.claims.examine()
        except (OutOfTime, Overgrown):
            raise self._refusal() from None
        self.clock.limit = min(self.clock.spent + max(EXTRA, self.clock.spent), self.clock.ceiling)
        marginals.claims.resum(nodes.density, nodes.log_total, partial(self.tilted, nodes))
        self.clock.stop()
        unfinished = [replace(group, cores=marginals.pending.get(group, group.cores)) for group in marginals.groups]
        return Integral(
            marginals.finished(),
            self.errors(marginals.changes),
            nodes.log_total,
            f"on {nodes.describe()}",
            nodes.partition,
            partial(_positions, nodes),
            partial(lacked_by, nodes),
            [group for group in unfinished if group.cores],
            self.weighting(nodes, marginals.changes),
        )

    def _covered(self, like: PartitionOfUnity | None, only: Collection[str] | None) -> tuple[Convergence, R]:
        """Converges, and starts again with more patches for as long as mass is found outside the nodes."""
        first, rays = explore(self.density, self.first_look, self.tolerance, self.rng, like)
        # A stream of their own, so that the witnesses do not change the nodes.
        rng, least = np.random.default_rng(1), UNSEEN_SHARE * self.tolerance
        self._scouts = Scouts(first, rng)
        for attempt in range(_MOST_STARTS):
            if not (patches := self._scouts.patches(first, max(least, _MISSED_AT_FIRST))):
                try:
                    nodes = self._converged(marginals := self._started(first, rays, only))
                except (OutOfReach, OutOfTime, Overgrown):
                    # Another method would not know of the mass that was found.
                    if attempt:
                        break
                    raise
                self.clock.allow(PATIENCE)
                patches = self._scouts.patches(nodes, least)
                if not (patches := patches or patches_from(nodes, nodes.density.lead_points, least, rng)):
                    return marginals, nodes
            self._reached, self._budget = np.inf, Budget(self.outlook, self.tolerance, self.clock)
            first = self.first_look(PartitionOfUnity(first.density, together(first.partition.modes, patches)))
        raise refusals.hidden_mass(self.density)

    def _started(self, first: R, rays: Rays, only: Collection[str] | None) -> Convergence:
        self.last, density = first, first.density
        typical = np.hstack(list(density.completed(first.points[:, first.typical[::5]], self.rng)))
        density.problem.confirm(typical[:, 4::8])
        for eliminator in density.eliminators:
            eliminator.require_complete(typical[:, 4::8], self.tolerance)
        return Convergence(
            groups(density, typical, self.rng, only), Claims(first, rays, typical, self.tolerance), self.tolerance
        )

    def _refusal(self) -> Unsolvable:
        return refusals.unconverged(self.density, self.tolerance, self._reached, self._lost)

    def _converged(self, marginals: Convergence) -> R:
        clock, tolerance = self.clock, self.tolerance
        solved, began, extra = None, 0.0, 0
        with suppress(OutOfTime, Overgrown):
            for number, (size, density, make) in enumerate(self.passes(), start=1):
                previous, error = self.last, self._reached if number > 2 else None
                compared = "marginals" if marginals.misses else "evidence" if number > 2 else "nothing"
                if solved is None and not self._budget.grants(size, density, previous, error, compared):
                    break
                if solved is not None and not self._budget.grants_extra(size, density, began):
                    break
                wanted = f"the error is {error:.0e}, and {tolerance:.0e} is wanted" if error else "a first answer"
                clock.stage = f"pass {number}: {wanted if solved is None else 'Deterministics'}"
                current = self.last = make()
                self._lost = current.lost
                if number == 1:
                    continue
                clock.stage = f"pass {number}: marginals from {current.describe()}"
                self._reached = self._compare(marginals, current, previous, solved is not None)
                if not marginals.waiting(True) and self._reached <= tolerance:
                    solved, began, extra = current, began if extra else clock.spent, extra + 1
                    if not self._is_worth_another(marginals, extra):
                        break
        if solved is None and (marginals.waiting(True) or not marginals.marginals):
            raise self._refusal()
        return solved or self.last

    def _is_worth_another(self, marginals: Convergence, extra: int) -> bool:
        """Deterministics alone get a few more passes, while their errors could yet fall far enough: by 3 in each."""
        nearest = min((marginals.misses.get(group, 1) for group in marginals.waiting(False)), default=np.inf)
        is_cheap = (self.last.size + 100) * (self.last.density.work + 3_000) < 2e8
        more = 7 if is_cheap else 4 if nearest < _NEAR_MISS * self.tolerance else 1
        return extra <= more and nearest <= self.tolerance * 3 ** (more + 2 - extra)

    def _compare(self, marginals: Convergence, current: R, previous: R, is_solved: bool) -> float:
        """Enters the marginals that have converged, and gives the error of the worst that is needed."""
        # An error of e in a log density moves a CDF by at most e / 2.
        change = abs(current.log_total - previous.log_total) / 2
        gap = current.density.audit(current.points[:, current.typical[12::25]], self.rng)
        # Any more than this is measured again, and taken in, once the passes have converged.
        missed = min(self._scouts.missed(current), UNSEEN_SHARE * self.tolerance)
        margin = current.lost + missed + self.between(current) + current.mismatch + gap / 2 + _LEAST_ERROR
        if not is_solved:
            marginals.doubt(change)
        if max(change, margin) > self.tolerance:
            return max(change, margin)
        if self.is_noisy and not is_solved:
            marginals.pending |= {group: list(group.cores) for group in marginals.pending if group.required}
        marginals.update(current, previous, margin, self.safety, self.most_gain(current))
        return max([change, *(marginals.misses[group] for group in marginals.waiting(True))])


def _positions(nodes: Rule, count: int, rng: np.random.Generator) -> Iterator[Array]:
    return nodes.density.completed(nodes.draw(count, rng), rng)
