"""Each marginal's error, from successive refinement: max |Fₙ − Fₙ₋₁|, plus the errors of tabulating and covering.

That bounds the error of Fₙ if each pass at least halves it (Runge's rule; Davis and Rabinowitz, 1984, "Methods of
Numerical Integration", chapter 6). A marginal is kept once it is within the tolerance.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.states import FIRST_REACH
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.claims import Claim, Claims, allowed_error
from conjcheck.analytic.solver.marginals.distributions import Continuous, Discrete, Marginal
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixer import Mixer
from conjcheck.analytic.solver.marginals.mixtures import Atoms, Mixture
from conjcheck.analytic.solver.marginals.moments import ABSOLUTE, Estimate, central, remainder
from conjcheck.analytic.solver.marginals.tables import tabulate
from conjcheck.analytic.solver.nodes.base import Nodes

_CENTRAL = np.array([-1.0, 0.0, 1.0])
# In sds from the centre: a few points that show a large change far sooner than a table does.
_GLANCED_AT = np.array([-1.9, -1.2, -0.6, -0.1, 0.4, 0.9, 1.6])
# The share of the tolerance that tabulating may take.
_TABLE_SHARE = 1 / 5
# CDFs are compared within this normal score. Beyond it they differ by less than 4e-6.
_COMPARED_SCORES = 4.5
# A count with no bound is cut off where its probability is less than this.
_CUT_OFF = 1e-9
_MOST_ATOMS = 100_000
# Entries times nodes, for one Deterministic in one pass: about a minute.
_MOST_EXTRA_WORK = 4e7
# Nanoseconds for each entry and node.
_GLANCE = 1_000


def _masses(atoms: Atoms, values: Array) -> Array:
    weights = np.exp(atoms.log_weights + atoms.nodes.log_weights[:, None])
    weights = np.broadcast_to(np.nan_to_num(weights), atoms.values.shape)
    return np.bincount(np.searchsorted(values, atoms.values.ravel()), weights.ravel(), values.size + 1)[:-1]


def _discrete_moments(values: Array, masses: Array, earlier: Array, tolerance: float) -> tuple[list[float], bool]:
    """The mean and variance, NaN where in doubt, and whether they have stopped changing."""
    centre = values[masses.argmax()]
    offsets = values - centre
    parts = np.array([np.ones(values.size), offsets, np.abs(offsets), offsets**2])
    terms, truncation = np.where(masses > 0, parts * masses, 0), np.zeros(2)
    for end, inner in ((0, 1), (-1, -2)) if values.size > FIRST_REACH else ():
        # A count's own bound at zero is no cut.
        if masses[end] < _CUT_OFF and values[end]:
            truncation += remainder(terms[ABSOLUTE:, inner], terms[ABSOLUTE:, end])
    sums = terms.sum(axis=1)
    estimate = Estimate.of(sums, np.where(earlier > 0, parts * earlier, 0).sum(axis=1), truncation, np.zeros(2))
    # The moments of what is all but constant are known only as well as its CDF is.
    is_constant = 1 - masses.max() / masses.sum() < _CUT_OFF and values.size <= FIRST_REACH
    (shift, variance), allowed = central(sums), np.inf if is_constant else allowed_error(tolerance)
    moments = np.where(estimate.errors <= allowed, [centre + shift, variance], np.nan)
    return moments.tolist(), bool((estimate.change <= allowed).all())


def _work(group: Group, nodes: Nodes) -> float:
    return nodes.size * (1 if group.source is None else nodes.density.eliminators[group.source].mixture_work) + 2_000


class Convergence:
    def __init__(self, groups: Sequence[Group], claims: Claims, tolerance: float) -> None:
        self.groups, self.claims, self._tolerance = groups, claims, tolerance
        self._claimed: dict[str, Claim] = {}
        self.marginals: dict[str, Marginal] = {}
        self.changes: dict[str, float] = {}
        # The cheap and the necessary come first.
        order = sorted(groups, key=lambda group: (not group.required, group.source is not None))
        self.pending = {group: list(group.cores) for group in order if not group.is_tangled}
        # The last change in the marginal that held each group back.
        self.misses: dict[Group, float] = {}
        self._is_doubtful = True
        # Those whose CDF has converged, but not yet their moments.
        self._unsettled: set[Core] = set()
        self._mixers: dict[Nodes, Mixer] = {}
        # Each CDF's change in this comparison, and the least that is believed after its change in the one before.
        self._moved: dict[Core, float] = {}
        self._least_moved: dict[Core, float] = {}

    def waiting(self, required: bool) -> list[Group]:
        return [group for group, cores in self.pending.items() if cores and group.required == required]

    def doubt(self, change: float) -> None:
        """Two passes can agree by luck. A later one, whose change in the evidence could move a CDF so far, shows it."""
        self.changes |= {name: change for name, error in self.changes.items() if error < change}
        if change > self._tolerance and self.marginals:
            self.pending = {group: list(group.cores) for group in self.pending}
            self.marginals, self.changes, self._claimed = {}, {}, {}

    def update(self, current: Nodes, previous: Nodes, margin: float, safety: float, most_gain: float) -> None:
        """An entry's error is `safety` times its change, plus `margin`. A few failures in a group end its turn.

        A change that has fallen by a factor of more than `most_gain` since the last comparison is put down to luck.
        """
        self._least_moved, self._moved = {core: moved / most_gain for core, moved in self._moved.items()}, {}
        self._mixers = {
            nodes: self._mixers.get(nodes) or Mixer(nodes, self.pending, self._tolerance)
            for nodes in (current, previous, self.claims.beyond(current))
        }
        for group in [*self.waiting(True), *self.waiting(False)]:
            if not group.required and len(self.pending[group]) * _work(group, current) > _MOST_EXTRA_WORK:
                continue
            failed, worst, self._is_doubtful = [], 0.0, True
            for core, error in self._attempts(group, current, previous, margin, safety):
                self._is_doubtful = error > self._tolerance
                if error <= self._tolerance:
                    self.pending[group].remove(core)
                    continue
                failed.append(core)
                worst = max(worst, error)
                if len(failed) >= 3:
                    break
            self.pending[group] = failed + [core for core in self.pending[group] if core not in failed]
            self.misses[group] = worst
            if self._unsettled:
                again = replace(group, required=False, cores=[core for core in group.cores if core in self._unsettled])
                self.pending[again], self.misses[again], self._unsettled = (
                    list(again.cores),
                    10 * self._tolerance,
                    set(),
                )

    def finished(self) -> dict[str, Marginal]:
        """With all that can now be said of their moments."""
        found = dict(self.marginals)
        for name, claim in self._claimed.items():
            if isinstance(marginal := found[name], Continuous):
                found[name] = marginal.with_moments(*self.claims.said(claim))
        return found

    def _attempts(
        self, group: Group, current: Nodes, previous: Nodes, margin: float, safety: float
    ) -> Iterator[tuple[Core, float]]:
        cores, size, tail = (
            list(self.pending[group]),
            self._mixers[current].batch_size(group),
            self.claims.beyond(current),
        )
        density = current.density
        clock, work = density.clock, _work(group, current)
        for low in range(0, len(cores), size):
            some = cores[low : low + size]
            now, before = (self._mixers[nodes].mixtures(group, some) for nodes in (current, previous))
            far = self._mixers[tail].mixtures(group, some) if tail.size else [None] * len(some)
            for core, *each in zip(some, now, before, far, strict=True):
                clock.tick(_GLANCE * work)
                judge: Callable[..., float] = self._discrete if core.discrete else self._continuous
                if (error := judge(group, core, *each, margin, safety)) <= self._tolerance:
                    # Work that ends in a marginal is progress, however many entries there are.
                    clock.limit += 1e-9 * _GLANCE * work + 2e-9 * current.size * density.work / len(cores)
                yield core, error

    def _believed(self, core: Core, change: float) -> float:
        self._moved[core] = float(np.nan_to_num(change))
        return float(np.maximum(change, self._least_moved.get(core, 0.0)))

    def _continuous(
        self, group: Group, core: Core, now: Mixture, before: Mixture, far: Mixture | None, margin: float, safety: float
    ) -> float:
        if max(now.lost, before.lost) > self._tolerance:
            return 1.0
        if self._is_doubtful:
            at = now.extent.centre + now.extent.scale * _GLANCED_AT
            (below, above), (was_below, was_above) = now.tails(at), before.tails(at)
            change = np.abs(below / (below + above) - was_below / (was_below + was_above)).max()
            change = safety * self._believed(core, change)
            if not change <= self._tolerance:
                return float(np.nan_to_num(change, nan=1.0))
        made = tabulate(now.tails, now.extent, now.nodes.floor, self._tolerance * _TABLE_SHARE)
        if made is None or now.lost > self._tolerance:
            return 1.0
        table, rough = made
        felt = np.abs(table.scores) < _COMPARED_SCORES
        below, above = before.tails(table.values(table.knots[felt]))
        change = self._believed(core, np.abs(below / (below + above) - ndtr(table.scores[felt])).max(initial=0))
        # The centre is known only to half the gap between doubles, and the density is about 0.4 / scale.
        rounding = 0.2 * np.spacing(abs(now.extent.centre)) / now.extent.scale
        error = float(np.nan_to_num(safety * change + rough + rounding + margin + now.lost, nan=1.0))
        if error <= self._tolerance:
            middle = np.interp(_CENTRAL, table.scores, table.values(table.knots))
            claims = {
                steps: self.claims.estimate(group, core, steps, middle, (now, before, far))
                for steps in set(core.entries.values())
            }
            if any(map(self.claims.wants_finer_nodes, claims.values())):
                self._unsettled.add(core)
            for name, steps in core.entries.items():
                self._claimed[name], self.changes[name] = claims[steps], error
                self.marginals[name] = Continuous(table, claims[steps].chain, np.nan, np.nan)
        return error

    def _discrete(
        self, group: Group, core: Core, now: Atoms, before: Atoms, far: Atoms | None, margin: float, safety: float
    ) -> float:
        possible = [np.broadcast_to(each.log_weights, each.values.shape) > -np.inf for each in (now, before)]
        values = np.union1d(now.values[possible[0]], before.values[possible[1]])
        if values.size > _MOST_ATOMS or not np.isfinite(values).all():
            return 1.0
        masses, earlier = _masses(now, values), _masses(before, values)
        error = float(safety * self._believed(core, np.abs(np.cumsum(masses - earlier)).max()) + margin)
        if error <= self._tolerance and values.size > 1:
            for name, steps in core.entries.items():
                mapped = links.forward(steps, values)
                order = np.argsort(mapped)
                moments, is_settled = _discrete_moments(mapped, masses, earlier, self._tolerance)
                self.marginals[name], self.changes[name] = Discrete(mapped[order], masses[order], *moments), error
                self._unsettled |= set() if is_settled else {core}
        return error
