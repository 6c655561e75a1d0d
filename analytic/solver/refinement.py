"""Ever finer nodes, until no marginal changes by more than the tolerance."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver import wording
from conjcheck.analytic.solver.budget import Budget
from conjcheck.analytic.solver.clock import Clock, OutOfTime
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.grids.lattice import MOST_NODES, Lattice, Overgrown
from conjcheck.analytic.solver.grids.nodes import Nodes
from conjcheck.analytic.solver.grids.patches import Patches
from conjcheck.analytic.solver.grids.scattered import Scattered
from conjcheck.analytic.solver.margins.entries import groups
from conjcheck.analytic.solver.margins.ledger import Ledger
from conjcheck.analytic.solver.margins.survey import Survey
from conjcheck.analytic.solver.search.exploration import explore
from conjcheck.analytic.solver.search.strays import require_no_strays

# By dimensions: the fall in log weight at which a lattice ends, and the ratio of one step to the next.
_DROPS = (36.0, 36.0, 27.0, 21.0, 18.0, 16.5)
_SHRINK = (1.0, 1.5, 2**0.5, 1.35, 1.3, 1.25)
_LEAST_SHRINK = 2**0.25

# A pass's projected number of nodes, and what makes them.
type Pass = tuple[float, Callable[[], Nodes]]


class Refinement:
    # The finest nodes so far.
    _last: Nodes

    def __init__(self, density: Collapsed, tolerance: float, clock: Clock) -> None:
        self._density, self._tolerance, self._clock = density, tolerance, clock
        self._rng, self._reached, self._lost = np.random.default_rng(0), np.inf, 0.0
        self._budget = Budget(density, tolerance, clock)

    def run(self, like: Patches | None = None, only: Collection[str] | None = None) -> tuple[Nodes, Ledger]:
        """`only` names the entries that are wanted, if not all are."""
        density, rng = self._density, self._rng
        density.clock, self._clock.stage = self._clock, "searching for modes and tails"
        self._budget.allow_search()
        try:
            first, rays = explore(density, self._tolerance, rng, like)
            typical = np.hstack(list(density.completed(first.points[:, first.typical[::5]], rng)))
            density.problem.confirm(typical[:, 4::8])
            require_no_strays(density, typical[:, 4::8], self._tolerance)
            ledger = Ledger(groups(density, typical, rng, only), Survey(first, rays), self._tolerance)
            self._last = first
            passes = self._scattered() if isinstance(first, Scattered) else self._lattices()
            nodes = self._converged(ledger, passes)
        except (OutOfTime, Overgrown):
            raise self._refusal() from None
        finally:
            density.clock = Clock()
        ledger.void_moments_at_poles()
        return nodes, ledger

    def _refusal(self) -> Unsolvable:
        return wording.unconverged(self._density, self._tolerance, self._reached, self._lost)

    def _lattices(self) -> Iterator[Pass]:
        d, scalars, step = self._density.dimensions, self._density.scalars, 1.0
        drop = _DROPS[d] + max(np.log(1e-4 / self._tolerance), -3)
        for _ in range(24):
            guide = self._last
            assert isinstance(guide, Lattice)
            # Each lattice has a rim of nodes beyond its drop.
            kept = (guide.log_weights > guide.log_weights.max() - drop).sum() * 1.17**d
            size = min(kept, guide.size) * (guide.step / step) ** d
            if size > 0.95 * MOST_NODES:
                # The finest lattice that there is room for will do, if its error would still be half the last one's.
                step *= (size / (0.95 * MOST_NODES)) ** (1 / d)
                size = 0.95 * MOST_NODES
                if guide.step / step < _LEAST_SHRINK:
                    return
            yield size, partial(Lattice, guide.patches, step, drop, self._rng, guide)
            step /= _SHRINK[d]
            if scalars and scalars.order > (200 if d else 5_000):
                return
            if scalars:
                scalars.order = int(scalars.order * (1.25 if d else 1.6))

    def _scattered(self) -> Iterator[Pass]:
        for power in range(15, 23 if self._density.dimensions < 9 else 22):
            guide = self._last
            assert isinstance(guide, Scattered)
            yield 1 << power, partial(Scattered, guide.patches, guide.refitted(), 1 << power, self._rng)

    def _converged(self, ledger: Ledger, passes: Iterator[Pass]) -> Nodes:
        clock, tolerance = self._clock, self._tolerance
        solved, began, extra = None, 0.0, 0
        with suppress(OutOfTime, Overgrown):
            for number, (size, make) in enumerate(passes, start=1):
                previous, error = self._last, self._reached if number > 2 else None
                compared = "marginals" if ledger.misses else "evidence" if number > 2 else "nothing"
                if solved is None and not self._budget.grants(size, previous, error, compared):
                    break
                if solved is not None and not self._budget.grants_extra(size, began):
                    break
                wanted = f"the error is {error:.0e}, and {tolerance:.0e} is wanted" if error else "a first answer"
                clock.stage = f"pass {number}: {wanted if solved is None else 'Deterministics'}"
                current = self._last = make()
                self._lost = current.lost
                if number == 1:
                    continue
                clock.stage = f"pass {number}: marginals from {current.describe()}"
                self._reached = self._compare(ledger, current, previous, solved is not None)
                if not ledger.waiting(True) and self._reached <= tolerance:
                    solved, began, extra = current, began if extra else clock.spent, extra + 1
                    # Deterministics alone get a few more passes, while their errors could yet fall far enough.
                    nearest = min((ledger.misses.get(group, 1) for group in ledger.waiting(False)), default=np.inf)
                    is_cheap = (current.size + 100) * (self._density.work + 3_000) < 2e8
                    more = 7 if is_cheap else 4 if nearest < 8 * tolerance else 1
                    if extra > more or nearest > tolerance * 3 ** (more + 2 - extra):
                        break
        if solved is None and (ledger.waiting(True) or not ledger.marginals):
            raise self._refusal()
        return solved or self._last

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
