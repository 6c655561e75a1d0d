"""Finds the structure and the modes, then refines the nodes until no marginal changes by more than the tolerance."""

from collections.abc import Iterator, Mapping

import numpy as np

from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.clock import LONGEST, PATIENCE, Clock, OutOfTime, Progress
from conjcheck.analytic.solver.collapsed import Collapsed
from conjcheck.analytic.solver.entries import Group, groups, variable
from conjcheck.analytic.solver.lattice import MOST_NODES, Lattice, Overgrown
from conjcheck.analytic.solver.ledger import Ledger
from conjcheck.analytic.solver.modes import Modes, find_modes
from conjcheck.analytic.solver.nodes import Nodes
from conjcheck.analytic.solver.patches import Patches
from conjcheck.analytic.solver.problem import Problem
from conjcheck.analytic.solver.scattered import Proposal, Scattered
from conjcheck.analytic.solver.solution import Solution
from conjcheck.analytic.solver.states import ranges, states
from conjcheck.analytic.solver.structure import Structure, named, split
from conjcheck.analytic.solver.survey import Survey
from conjcheck.analytic.solver.tails import Rays, follow_rays, improper
from conjcheck.analytic.solver.walls import find_walls

MOST_ON_LATTICE, MOST_SCATTERED = 5, 12
# By dimensions: the fall in log weight at which a lattice ends, the ratio of one step to the next, and the nodes
# that an easy posterior takes in all.
_DROPS = (36.0, 36.0, 27.0, 21.0, 18.0, 16.5)
_SHRINK = (1.0, 1.5, 2**0.5, 1.35, 1.3, 1.25)
_USUAL_NODES = (2, 150, 2_000, 20_000, 120_000, 600_000)
_SURVEY_DROP = 60.0


def solve(problem: Problem, tolerance: float, progress: Progress | None = None, name: str = "model") -> Solution:
    with np.errstate(all="ignore"):
        return _Solver(problem, split(problem), tolerance, progress, name).run()


class _Solver:
    def __init__(
        self, problem: Problem, structure: Structure, tolerance: float, progress: Progress | None, name: str
    ) -> None:
        self.problem, self.structure, self.tolerance, self.progress, self.name = (
            problem,
            structure,
            tolerance,
            progress,
            name,
        )
        self.clock, self.rng = Clock(progress), np.random.default_rng(0)
        self.density = Collapsed(problem, structure)
        self.density.tick = self.clock.tick
        self.left = named([*structure.lattice, *structure.enumerated]) or named(structure.independent)
        self.is_powered, self.reached = False, np.inf

    def run(self) -> Solution:
        self._require_small()
        try:
            return self._refine(*self._explore())
        except (OutOfTime, Overgrown):
            raise self._unconverged() from None
        finally:
            self.density.tick = lambda: None

    def _require_small(self) -> None:
        d = self.density.dimensions
        left = f"{self.left} are left after all that is Gaussian or independent is integrated out: {d:,} dimensions"
        if d > MOST_SCATTERED:
            raise Unsolvable(
                f"{left}, and the limit is {MOST_ON_LATTICE}, or {MOST_SCATTERED} at a looser tolerance. "
                "Normal priors and noise on effects, fewer parameters, or fixing some of them might help"
            )
        if d > MOST_ON_LATTICE and self.tolerance < 5e-4:
            raise Unsolvable(
                f"{left}, and the limit at a tolerance of {self.tolerance:g} is {MOST_ON_LATTICE}. "
                f"A looser one might help, such as tolerance={0.002 if d < 9 else 0.005}"
            )
        seconds = 1e-9 * self.density.work * (_USUAL_NODES[d] if d <= MOST_ON_LATTICE else 500_000)
        if seconds > LONGEST:
            raise Unsolvable(
                f"integrating over {self.left or 'the model'} would take about {seconds / 60:,.0f} minutes. "
                "Fewer rows or groups, or fixing a parameter, might help"
            )
        # Work that is long only because the model is large may go on.
        self.clock.limit = max(PATIENCE, min(3 * seconds, LONGEST))

    def _explore(self) -> tuple[Nodes, Rays]:
        """Coarse nodes that reach far out. If they meet a wall, the search starts again in coordinates without it."""
        density = self.density
        while True:
            self.clock.stage = "searching for modes"
            self.modes = self._modes()
            self.clock.stage = "surveying the tails"
            rays, first = follow_rays(density, self.modes), self._first_look(Patches(density, self.modes))
            if density.walls or not isinstance(first, Lattice):
                return first, rays
            outside = first.behind_walls(self.tolerance / 100)
            if not outside.size:
                return first, rays
            felt = np.flatnonzero(first.weights > 1e-9)
            samples = first.points[:, first.typical], first.points[:, felt[:: felt.size // 300 + 1]], outside[:, :300]
            density.walls = find_walls(
                self.problem, density.at[: density.dimensions], *(density.placed(each)[0] for each in samples)
            )
            if not density.walls:
                return first, rays

    def _modes(self) -> Modes:
        enumerated, d = self.structure.enumerated, self.density.dimensions
        ends, start = ranges(self.problem, enumerated), self.problem.start[self.density.at[d:], None]
        # A count with no bound is cut off where its probability has died away.
        for reach in 30 * 3 ** np.arange(9):
            window = np.where(np.isinf(ends), start + np.sign(ends) * reach, ends)
            found = find_modes(self.density, states(enumerated, window).T, self.rng)
            felt = found.points[found.log_masses > found.log_masses.max(initial=-np.inf) - 26, d:]
            if len(felt) and not ((felt[..., None] == window) & np.isinf(ends)).any():
                return found
            if np.isfinite(ends).all():
                break
        if self.density.block and np.isfinite(self.problem.log_density(self.problem.start[:, None])).all():
            raise improper(self.density, f"some combination of {named(self.structure.gaussian)}")
        raise Unsolvable(
            "the model's density is zero or undefined at every point that was tried. "
            "model.debug() may show which data or priors are to blame"
        )

    def _lattices(self, patches: Patches, guide: Nodes) -> Iterator[Nodes]:
        d, scalars, step = patches.dimensions, self.density.scalars, 1.0
        drop = _DROPS[d] + max(np.log(1e-4 / self.tolerance), -3)
        for _ in range(24):
            yield (guide := Lattice(patches, step, drop, self.rng, guide))
            step /= _SHRINK[d]
            if guide.size * _SHRINK[d] ** d > MOST_NODES or (scalars and scalars.order > (200 if d else 5_000)):
                return
            if scalars:
                scalars.order = int(scalars.order * (1.25 if d else 1.6))

    def _scattered(self, first: Scattered) -> Iterator[Nodes]:
        nodes, count = first, 1 << 15
        while count <= MOST_NODES * 6 // max(first.t.shape[1], 6) * 1.1:
            yield (nodes := Scattered(first.patches, nodes.refitted(), count, self.rng))
            count *= 2

    def _first_look(self, patches: Patches) -> Nodes:
        d = patches.dimensions
        if d > MOST_ON_LATTICE:
            first = Scattered(patches, Proposal.around(patches), 1 << 13, self.rng)
            return Scattered(patches, first.refitted(), 1 << 14, self.rng)
        deep = Lattice(patches, 1.2 if d < 4 else 1.6, _SURVEY_DROP if patches.count < 50 else 30, self.rng)
        if deep.weights[deep.unbounded].sum() > self.tolerance / 100:
            raise improper(self.density, self.left)
        return deep

    def _refine(self, first: Nodes, rays: Rays) -> Solution:
        density, clock, tolerance = self.density, self.clock, self.tolerance
        passes = self._scattered(first) if isinstance(first, Scattered) else self._lattices(first.patches, first)
        typical = np.hstack(list(density.completed(first.points[:, first.typical[::5]], self.rng)))
        everything = groups(density, typical, self.rng)
        ledger = Ledger(everything, Survey(first, rays), tolerance)
        previous, solved, began, extra = next(passes), None, clock.spent, 0
        try:
            for number, current in enumerate(passes, start=2):
                clock.stage = f"pass {number}: marginals from {current.describe()}"
                before, self.reached = self.reached, self._compare(ledger, current, previous)
                cost, began, previous = (clock.spent - began) * 1.2 * current.size / previous.size, clock.spent, current
                if not ledger.waiting(True) and self.reached <= tolerance:
                    solved, extra = current, extra + 1
                    # Deterministics alone get a few more passes, while those are cheap.
                    is_cheap = current.size * (density.work + 3_000) < 1e9
                    if not ledger.waiting(False) or extra > (5 if is_cheap else 1):
                        break
                elif self.reached < min(before / 3, 30 * tolerance):
                    clock.limit = max(clock.limit, min(clock.spent + 2 * cost, LONGEST))
                clock.stage = f"pass {number + 1}: the error is {self.reached:.0e}, and {tolerance:.0e} is wanted"
        except (OutOfTime, Overgrown):
            if solved is None:
                raise
        if solved is None:
            raise self._unconverged(previous)
        return self._solution(solved, ledger, everything)

    def _compare(self, ledger: Ledger, current: Nodes, previous: Nodes) -> float:
        """Enters the marginals that have converged, and gives the error of the worst that is needed."""
        safety = 1.0 if isinstance(current, Lattice) else 1.5
        change = abs(current.log_total - previous.log_total) / 2
        gap = self.density.audit(current.points[:, current.typical[12::25]], self.rng) if self.density.parts else 0.0
        margin = current.lost + gap / 2 + 1e-9
        if max(change, margin) > self.tolerance:
            return max(change, margin)
        if isinstance(current, Scattered):
            # Each comparison is noisy, so only the largest of them all is to be trusted.
            ledger.pending |= {group: list(group.cores) for group in ledger.pending if group.required}
        ledger.update(current, previous, margin, safety)
        return max([change, *(ledger.misses[group] for group in ledger.waiting(True))])

    def _unconverged(self, last: Nodes | None = None) -> Unsolvable:
        reached = f"the error was still about {self.reached:.0e}" if np.isfinite(self.reached) else "time ran out"
        looser = f"tolerance={float(f'{3 * self.reached:.0e}'):g}, " if self.reached < 0.015 else ""
        cause = "A jump or kink in the density, a funnel or a curved ridge is the usual cause"
        if last is not None and last.lost > self.tolerance / 2:
            cause = "Some of the posterior lies where the model's density cannot be computed"
        return Unsolvable(
            f"the integral over {self.left or 'the model'} did not reach a tolerance of {self.tolerance:g}: {reached}. "
            f"{cause}; {looser}tighter priors or other parameters might help"
        )

    def _method(self, nodes: Nodes) -> str:
        structure, modes = self.structure, self.modes
        distinct = len(np.unique(modes.points[:, self.density.dimensions :], axis=0))
        around = f" around {len(modes.points)} modes" if len(modes.points) > distinct else ""
        parts = [
            (structure.gaussian, "in closed form"),
            ([u for u in structure.independent if not u.discrete], "by one-dimensional quadrature"),
            ([u for u in structure.independent if u.discrete], "summed entry by entry"),
            (structure.enumerated, f"summed over {distinct:,} states"),
            (structure.lattice, f"on {nodes.describe()}{around}"),
        ]
        return "; ".join(f"{named(unknowns)} {how}" for unknowns, how in parts if unknowns)

    def _notes(self, ledger: Ledger, everything: list[Group]) -> list[str]:
        notes = {}
        for group in everything:
            missing = group.cores if group.kind == "tangled" else ledger.pending[group]
            if missing and group.required:
                raise Unsolvable(
                    f"the marginal of {group.name} mixes several variables that are integrated out separately. "
                    "Another transform for it might help"
                )
            if missing:
                tangled = "it is neither linear in the Gaussian variables nor a function of a single independent one"
                reason = tangled if group.kind == "tangled" else "its CDF did not reach the tolerance"
                some = " for some entries" if len(missing) < group.function.size else ""
                notes[group.name] = f"{group.name} has draws but no exact marginal{some}: {reason}."
        return [*self.problem.notes, *notes.values()]

    def _solution(self, nodes: Nodes, ledger: Ledger, everything: list[Group]) -> Solution:
        unknowns, errors = self.problem.unknowns, ledger.errors
        return Solution(
            nodes,
            self._powered,
            name=self.name,
            variables=[variable(quantity) for quantity in self.problem.quantities],
            free_names=[unknown.name for unknown in unknowns],
            hyperpriors=[unknown.name for unknown in unknowns if not unknown.parents],
            marginals=ledger.marginals,
            errors=dict.fromkeys(errors, max(errors.values())) if isinstance(nodes, Scattered) else errors,
            log_evidence=None if self.problem.improper or self.is_powered else nodes.log_total,
            method=self._method(nodes),
            notes=self._notes(ledger, everything),
        )

    def _powered(self, powers: Mapping[str, float]) -> Solution:
        with np.errstate(all="ignore"):
            solver = _Solver(self.problem.powered(powers), self.structure, self.tolerance, self.progress, self.name)
            solver.is_powered = True
            return solver.run()
