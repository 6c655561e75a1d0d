"""Ever finer nodes, until no marginal changes by more than the tolerance."""

from collections.abc import Collection, Iterator

import numpy as np

from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver import wording
from conjcheck.analytic.solver.clock import LONGEST, Clock, OutOfTime
from conjcheck.analytic.solver.collapsed import Collapsed
from conjcheck.analytic.solver.entries import groups
from conjcheck.analytic.solver.exploration import explore
from conjcheck.analytic.solver.lattice import MOST_NODES, Lattice, Overgrown
from conjcheck.analytic.solver.ledger import Ledger
from conjcheck.analytic.solver.nodes import Nodes
from conjcheck.analytic.solver.patches import Patches
from conjcheck.analytic.solver.scattered import Scattered
from conjcheck.analytic.solver.survey import Survey

# By dimensions: the fall in log weight at which a lattice ends, the ratio of one step to the next, and the nodes
# that an easy posterior takes in all.
_DROPS = (36.0, 36.0, 27.0, 21.0, 18.0, 16.5)
_SHRINK = (1.0, 1.5, 2**0.5, 1.35, 1.3, 1.25)
_USUAL_NODES = (10, 300, 2_500, 20_000, 120_000, 600_000)


def usual_points(density: Collapsed) -> int:
    return _USUAL_NODES[min(density.dimensions, 5)]


def usual_seconds(density: Collapsed) -> float:
    return 2e-9 * density.work * usual_points(density)


class Refinement:
    def __init__(self, density: Collapsed, tolerance: float, clock: Clock) -> None:
        self._density, self._tolerance, self._clock = density, tolerance, clock
        self._rng, self._reached, self._lost = np.random.default_rng(0), np.inf, 0.0

    def run(self, like: Patches | None = None, only: Collection[str] | None = None) -> tuple[Nodes, Ledger]:
        """`only` names the entries that are wanted, if not all are."""
        density, rng = self._density, self._rng
        density.tick, self._clock.stage = self._clock.tick, "searching for modes and tails"
        try:
            first, rays = explore(density, self._tolerance, rng, like)
            typical = np.hstack(list(density.completed(first.points[:, first.typical[::5]], rng)))
            ledger = Ledger(groups(density, typical, rng, only), Survey(first, rays), self._tolerance)
            passes = self._scattered(first) if isinstance(first, Scattered) else self._lattices(first)
            return self._converged(ledger, passes), ledger
        except (OutOfTime, Overgrown):
            raise self._refusal() from None
        finally:
            density.tick = lambda points: None

    def _refusal(self) -> Unsolvable:
        return wording.unconverged(self._density, self._tolerance, self._reached, self._lost)

    def _lattices(self, guide: Nodes) -> Iterator[Nodes]:
        d, scalars, step = self._density.dimensions, self._density.scalars, 1.0
        drop = _DROPS[d] + max(np.log(1e-4 / self._tolerance), -3)
        for _ in range(24):
            yield (guide := Lattice(guide.patches, step, drop, self._rng, guide))
            step /= _SHRINK[d]
            if guide.size * _SHRINK[d] ** d > MOST_NODES or (scalars and scalars.order > (200 if d else 5_000)):
                return
            if scalars:
                scalars.order = int(scalars.order * (1.25 if d else 1.6))

    def _scattered(self, nodes: Scattered) -> Iterator[Nodes]:
        for power in range(15, 23 if self._density.dimensions < 9 else 22):
            yield (nodes := Scattered(nodes.patches, nodes.refitted(), 1 << power, self._rng))

    def _converged(self, ledger: Ledger, passes: Iterator[Nodes]) -> Nodes:
        clock, tolerance = self._clock, self._tolerance
        clock.stage = "pass 1"
        previous, solved, began, extra = next(passes), None, clock.spent, 0
        try:
            for number, current in enumerate(passes, start=2):
                clock.stage = f"pass {number}: marginals from {current.describe()}"
                before, self._lost = self._reached, current.lost
                self._reached = self._compare(ledger, current, previous, solved is not None)
                cost, began = (clock.spent - began) * current.size / previous.size, clock.spent
                previous = current
                if not ledger.waiting(True) and self._reached <= tolerance:
                    solved, extra = current, extra + 1
                    # Deterministics alone get a few more passes, while those are cheap.
                    nearest = min((ledger.misses.get(group, 1) for group in ledger.waiting(False)), default=np.inf)
                    is_cheap = (current.size + 100) * (self._density.work + 3_000) < 2e8
                    more = 7 if is_cheap else 2 if nearest < 4 * tolerance else 1
                    if extra > more or nearest > tolerance * 3 ** (more + 2 - extra):
                        break
                    if nearest < 4 * tolerance:
                        clock.limit = max(clock.limit, min(clock.spent + 2.5 * cost, LONGEST))
                elif self._reached < min(before / 2.5, 20 * tolerance):
                    clock.limit = max(clock.limit, min(clock.spent + 2.5 * cost, LONGEST))
                clock.stage = f"pass {number + 1}: the error is {self._reached:.0e}, and {tolerance:.0e} is wanted"
        except (OutOfTime, Overgrown):
            if solved is None and (ledger.waiting(True) or not ledger.marginals):
                raise
        if solved is None and (ledger.waiting(True) or not ledger.marginals):
            raise self._refusal()
        return solved or previous

    def _compare(self, ledger: Ledger, current: Nodes, previous: Nodes, is_solved: bool) -> float:
        """Enters the marginals that have converged, and gives the error of the worst that is needed."""
        density, change = self._density, abs(current.log_total - previous.log_total) / 2
        gap = density.audit(current.points[:, current.typical[12::25]], self._rng) if density.parts else 0.0
        margin = current.lost + current.mismatch + gap / 2 + 1e-9
        if max(change, margin) > self._tolerance:
            return max(change, margin)
        if isinstance(current, Scattered) and not is_solved:
            # Each comparison is noisy, so all must pass at once.
            ledger.pending |= {group: list(group.cores) for group in ledger.pending if group.required}
        ledger.update(current, previous, margin, 1.0 if isinstance(current, Lattice) else 1.5)
        return max([change, *(ledger.misses[group] for group in ledger.waiting(True))])
