"""Each marginal's error, from successive refinement: max |Fₙ − Fₙ₋₁|, plus the errors of tabulating and covering.

That bounds the error of Fₙ if each pass at least halves it (Runge's rule; Davis and Rabinowitz, 1984, "Methods of
Numerical Integration", chapter 6). A marginal is kept once it is within the tolerance.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.distributions import Continuous, Discrete, Marginal
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixer import Mixer
from conjcheck.analytic.solver.marginals.mixtures import Atoms, Mixture
from conjcheck.analytic.solver.marginals.moments import TailNodes, moments
from conjcheck.analytic.solver.marginals.poles import entries_with_poles
from conjcheck.analytic.solver.marginals.tables import tabulate
from conjcheck.analytic.solver.nodes.base import Nodes

_CENTRAL = np.array([-1.0, 0.0, 1.0])
# In sds from the centre: a few points that show a large change far sooner than a table does.
_GLANCED_AT = np.array([-1.9, -1.2, -0.6, -0.1, 0.4, 0.9, 1.6])
# The share of the tolerance that tabulating may take.
_TABLE_SHARE = 1 / 5
# CDFs are compared within this normal score. Beyond it they differ by less than 4e-6.
_COMPARED_SCORES = 4.5
# A moment has settled once it changes by less than this many tolerances, as a share of the sd.
_MOMENT_TOLERANCES = 20
_MOST_ATOMS = 100_000
# Entries times nodes, for one Deterministic in one pass: about a minute.
_MOST_EXTRA_WORK = 4e7
# Nanoseconds for each entry and node.
_GLANCE = 1_000


def _masses(atoms: Atoms, values: Array) -> Array:
    weights = np.exp(atoms.log_weights + atoms.nodes.log_weights[:, None])
    weights = np.broadcast_to(np.nan_to_num(weights), atoms.values.shape)
    return np.bincount(np.searchsorted(values, atoms.values.ravel()), weights.ravel(), values.size + 1)[:-1]


def _work(group: Group, nodes: Nodes) -> float:
    return nodes.size * (1 if group.source is None else nodes.density.eliminators[group.source].mixture_work) + 2_000


class Convergence:
    def __init__(self, groups: Sequence[Group], tail: TailNodes, tolerance: float) -> None:
        self.groups, self._tail, self._tolerance = groups, tail, tolerance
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

    def waiting(self, required: bool) -> list[Group]:
        return [group for group, cores in self.pending.items() if cores and group.required == required]

    def update(self, current: Nodes, previous: Nodes, margin: float, safety: float) -> None:
        """An entry's error is `safety` times its change, plus `margin`. A few failures in a group end its turn."""
        self._mixers = {
            nodes: self._mixers.get(nodes) or Mixer(nodes, self.pending, self._tolerance)
            for nodes in (current, previous, self._tail)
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

    def void_moments_at_poles(self) -> None:
        for group in self.groups:
            unbounded = (core for core in group.cores if not core.discrete and not core.link)
            cores = [core for core in unbounded if next(iter(core.entries)) in self.marginals]
            if group.source is None and not group.required and cores and self._tail.count:
                for name in entries_with_poles(group, cores, self._tail):
                    if isinstance(marginal := self.marginals.get(name), Continuous):
                        self.marginals[name] = marginal.without_moments()

    def _attempts(
        self, group: Group, current: Nodes, previous: Nodes, margin: float, safety: float
    ) -> Iterator[tuple[Core, float]]:
        cores, size, tail = list(self.pending[group]), self._mixers[current].batch_size(group), self._tail
        density = current.density
        clock, work = density.clock, _work(group, current)
        for low in range(0, len(cores), size):
            some = cores[low : low + size]
            now, before = (self._mixers[nodes].mixtures(group, some) for nodes in (current, previous))
            far = self._mixers[tail].mixtures(group, some) if tail.size else [None] * len(some)
            for core, *each in zip(some, now, before, far, strict=True):
                clock.tick(_GLANCE * work)
                judge: Callable[..., float] = self._discrete if core.discrete else self._continuous
                if (error := judge(core, *each, margin, safety)) <= self._tolerance:
                    # Work that ends in a marginal is progress, however many entries there are.
                    clock.limit += 1e-9 * _GLANCE * work + 2e-9 * current.size * density.work / len(cores)
                yield core, error

    def _continuous(
        self, core: Core, now: Mixture, before: Mixture, far: Mixture | None, margin: float, safety: float
    ) -> float:
        if max(now.lost, before.lost) > self._tolerance:
            return 1.0
        if self._is_doubtful:
            at = now.extent.centre + now.extent.scale * _GLANCED_AT
            (below, above), (was_below, was_above) = now.tails(at), before.tails(at)
            change = safety * np.abs(below / (below + above) - was_below / (was_below + was_above)).max()
            if not change <= self._tolerance:
                return float(np.nan_to_num(change, nan=1.0))
        made = tabulate(now.tails, now.extent, now.nodes.floor, self._tolerance * _TABLE_SHARE)
        if made is None or now.lost > self._tolerance:
            return 1.0
        table, rough = made
        felt = np.abs(table.scores) < _COMPARED_SCORES
        below, above = before.tails(table.values(table.knots[felt]))
        change = np.abs(below / (below + above) - ndtr(table.scores[felt])).max(initial=0)
        error = float(np.nan_to_num(safety * change + rough + margin + now.lost, nan=1.0))
        if error <= self._tolerance:
            middle = np.interp(_CENTRAL, table.scores, table.values(table.knots))
            known: dict[tuple, Continuous] = {}
            for name, steps in core.entries.items():
                if (chain := (*core.link, *steps)) not in known:
                    mean, variance, change = moments(now, before, far, self._tail, chain, links.forward(chain, middle))
                    known[chain] = Continuous(table, chain, mean, variance)
                    if change > _MOMENT_TOLERANCES * self._tolerance:
                        self._unsettled.add(core)
                self.marginals[name], self.changes[name] = known[chain], error
        return error

    def _discrete(
        self, core: Core, now: Atoms, before: Atoms, far: Atoms | None, margin: float, safety: float
    ) -> float:
        possible = [np.broadcast_to(each.log_weights, each.values.shape) > -np.inf for each in (now, before)]
        values = np.union1d(now.values[possible[0]], before.values[possible[1]])
        if values.size > _MOST_ATOMS or not np.isfinite(values).all():
            return 1.0
        masses = _masses(now, values)
        error = float(safety * np.abs(np.cumsum(masses - _masses(before, values))).max() + margin)
        if error <= self._tolerance and values.size > 1:
            for name, steps in core.entries.items():
                mapped = links.forward(steps, values)
                order = np.argsort(mapped)
                mean = float(masses @ mapped / masses.sum())
                variance = float(masses @ (mapped - mean) ** 2 / masses.sum())
                self.marginals[name], self.changes[name] = Discrete(mapped[order], masses[order], mean, variance), error
        return error
