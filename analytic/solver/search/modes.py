"""The search for every mode that matters, by multistart (Boender and Rinnooy Kan, 1987). It is no proof.

Climbs start from the priors, from scans along each axis, and from reflections and swaps of the modes found so far. They
stop when whole rounds find nothing new.
"""

from itertools import combinations

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.nodes.peaks import Modes, around, calibrated, climb, distinct, together
from conjcheck.analytic.solver.search.symmetries import folded, with_symmetry

# A mode whose log mass is this far below the greatest holds 3e-10, under the tightest tolerance.
_NEGLIGIBLE = 22.0
# Rounds in a row that must find nothing new: with one mode known, and with several.
_QUIET_ROUNDS = (1, 3)
MOST_MODES = 48
# Of a prior that may have several modes: enough to meet one that holds a hundredth of it.
PRIOR_DRAWS = 600
# The first steps are of order 1, but at least these shares of the prior's width and of the start.
_LEAST_OF_WIDTH, _LEAST_OF_START = 1e-4, 1e-6

# The distances at which a prior's width is tried, and the width of one that never falls: wide, on a log scale.
_WIDTHS, _FLAT_WIDTH = 2.0 ** np.arange(-30, 45), 3.0
# For one mode's scans: counted nanoseconds, the most points on each axis, and the fewest that could show a peak.
_SCAN_WORK, _MOST_SCANNED, _LEAST_SCANNED = 2e7, 1_000, 40
# A scan reaches sinh of these: 6 widths of the prior, and 80 sds from the mode.
_PRIOR_REACH, _MODE_REACH = 2.5, 4.0
# A scan's peak must stand out from rounding, and only the highest few are climbed from.
_LEAST_PEAK, _MOST_PEAKS = 1e-9, 12
# Counted nanoseconds for one round of climbs, the steps of a usual climb, and the most rounds.
_ROUND_WORK, _USUAL_STEPS, _MOST_ROUNDS = 2e8, 12, 12
# Once several modes are known, a density of less work than the second gets at least so many starts in each round.
_STARTS_AMONG_SEVERAL, _CHEAP = 24, 1e6
# So many of the pilot's modes are sought in every state, if that takes no more climbs than the second.
_MOST_SEEDS, _MOST_STATE_CLIMBS = 6, 3_000

# The density, settled at the best point, and its modes.
type Found = tuple[Collapsed, Modes]


class Starts:
    """Points spread as the priors are, and points at the distances and symmetries where further modes tend to lie."""

    def __init__(self, density: Collapsed, rng: np.random.Generator) -> None:
        self._rng, problem = rng, density.problem
        self.base = problem.start[density.at[: density.dimensions]].copy()
        self.widths = np.ones((density.dimensions, 2))
        owners = [(unknown, k) for unknown in density.split.integrated for k in unknown.coordinates]
        self._owners = owners
        for j, (unknown, k) in enumerate(owners):
            values = problem.start[k] + np.r_[0, -_WIDTHS, _WIDTHS]
            prior = problem.log_prior(unknown.name)(problem.start[:, None], np.array([k]), values[None, :, None])[
                0, :, 0
            ]
            fallen = ~(prior[1:] > prior[0] - 1).reshape(2, -1)
            self.widths[j] = np.where(fallen.any(axis=1), _WIDTHS[fallen.argmax(axis=1)] / 1.5, _FLAT_WIDTH)
        for wall in density.walls:
            j = list(density.at).index(wall.coordinate)
            self.base[j], self.widths[j] = 0, _FLAT_WIDTH
        narrower = self.widths.min(axis=1)
        least = np.maximum(_LEAST_OF_WIDTH * narrower, _LEAST_OF_START * np.abs(self.base))
        self.frame = np.diag(np.minimum(narrower, np.maximum(1, least)) / 3)
        self._alike = list(combinations(range(len(owners)), 2))

    def scanned(self, density: Collapsed, mode: Modes) -> tuple[Array, Array]:
        """Points and frames at the other peaks of the prior and the posterior, along each coordinate from a mode."""
        point, frame = mode.points[0], mode.frames[0]
        count = int(min(_SCAN_WORK / (density.work * len(frame)), _MOST_SCANNED))
        position = density.placed(point[:, None])[0]
        points, frames, walled = [], [], [wall.coordinate for wall in density.walls]
        for j, (unknown, k) in enumerate(self._owners):
            sd = np.linalg.norm(frame[j])
            drawn = density.problem.prior_draws(unknown.name, PRIOR_DRAWS)[k - unknown.coordinates[0]]
            scans = []
            if drawn.size and k not in walled:
                values = np.unique(drawn[np.isfinite(drawn)])
                prior = density.problem.log_prior(unknown.name)(position, np.array([k]), values[None, :, None])
                scans.append((values, prior[0, :, 0]))
            if count > _LEAST_SCANNED:
                spread = np.sinh(np.linspace(-_PRIOR_REACH, _PRIOR_REACH, count // 2))
                wide = self.base[j] + spread * np.where(spread < 0, *self.widths[j])
                near = point[j] + 3 * sd * np.sinh(np.linspace(-_MODE_REACH, _MODE_REACH, count // 2))
                values = np.unique(np.r_[wide, near])
                scans.append(
                    (
                        values,
                        around(density, point[None], ((values - point[j])[:, None] * np.eye(len(frame))[j])[None])[0],
                    )
                )
            for values, heights in scans:
                peaks = 1 + np.flatnonzero(heights[1:-1] > np.maximum(heights[2:], heights[:-2]) + _LEAST_PEAK)
                for peak in peaks[np.argsort(-heights[peaks])][:_MOST_PEAKS]:
                    points.append(np.where(np.arange(point.size) == j, values[peak], point))
                    sds = np.linalg.norm(frame, axis=1)
                    frames.append(
                        np.diag(np.where(np.arange(sds.size) == j, np.diff(values[peak - 1 : peak + 2]).min(), sds))
                    )
        return np.reshape(points, (-1, point.size)), np.reshape(frames, (-1, *frame.shape))

    def from_priors(self, count: int) -> Array:
        noise = self._rng.standard_normal((count, self.base.size))
        widths = np.where(noise < 0, *self.widths.T)
        # A vague prior says little about where the data lie, so some starts stay nearer.
        nearer = np.minimum(widths, 10 ** self._rng.uniform(0, 2, (count, 1)))
        return self.base + noise * np.where(self._rng.random((count, 1)) < 0.6, widths, nearer)

    def near(self, modes: Modes, count: int) -> Array:
        rng, d = self._rng, self.base.size
        chosen = modes.some(rng.integers(min(len(modes.points), 12), size=count))
        points = chosen.points[:, :d].copy()
        jumps = np.einsum("rij,rj->ri", chosen.frames, rng.standard_normal((count, d)))
        for k, (point, fresh) in enumerate(zip(points, self.from_priors(count), strict=True)):
            some = (rng.random(d) < 0.4) | (np.arange(d) == rng.integers(d))
            if k % 4 == 0:
                point += jumps[k] * 10 ** rng.uniform(0.5, 1.7)
            elif k % 4 == 1:
                point[some] = fresh[some]
            elif k % 4 == 2 or d == 1:
                point[some] *= -1
            else:
                i, j = self._alike[rng.integers(len(self._alike))]
                point[[i, j]] = point[[j, i]]
        return points


def _matter(modes: Modes) -> Modes:
    return modes.some(np.flatnonzero(modes.log_masses > modes.log_masses.max(initial=-np.inf) - _NEGLIGIBLE))


def _search(density: Collapsed, states: Array, starts: Starts, rng: np.random.Generator) -> Found:
    """Starts again and again, until whole rounds find nothing new."""
    d = density.dimensions
    count = int(np.clip(_ROUND_WORK / (density.work * _USUAL_STEPS * (d * d + d + 7)), 4, 16 + 8 * d))

    def climbed(points: Array, *others: tuple[Array, Array]) -> Modes:
        points = np.hstack([points, states[rng.integers(len(states), size=len(points))]])
        groups = [(points, np.tile(starts.frame, (len(points), 1, 1))), *others]
        return climb(density, *map(np.concatenate, zip(*groups, strict=True)))

    found = climbed(np.vstack([starts.base, starts.from_priors(count), density.lead_points[:, :d]]))
    for spread in (1, 3, 10, 100):
        if not len(found.points):
            found = climbed(starts.base + spread * (starts.from_priors(min(20 * count, 400)) - starts.base))
    if not len(found.points):
        return density, found
    density = density.settled(found.points[np.nanargmax(found.heights)])
    density, found = with_symmetry(density, _matter(distinct(calibrated(density, distinct(found, d)), d)), rng)
    quiet = 0
    for attempt in range(_MOST_ROUNDS):
        if not len(found.points) or quiet >= _QUIET_ROUNDS[len(found.points) > len(states)]:
            break
        if len(found.points) > MOST_MODES * len(states):
            break
        scanned = starts.scanned(density, found.some(np.array([attempt % len(found.points)])))
        fresh = distinct(climbed(np.vstack([starts.near(found, count), starts.from_priors(count // 2)]), scanned), d)
        before, found = found, _matter(folded(density, together(found, calibrated(density, fresh))))
        if (found.heights > before.heights.max() + 1).any():
            density, found = with_symmetry(density, found, rng)
        is_same = len(found.points) <= len(before.points) and not (found.heights > before.heights.max() + 1).any()
        quiet = quiet + 1 if is_same else 0
        if len(found.points) > len(states) and density.work < _CHEAP:
            count = max(count, _STARTS_AMONG_SEVERAL)
    return density, found


def find_modes(density: Collapsed, states: Array, rng: np.random.Generator) -> Found:
    """`states` is (state, coordinate). Every state that is possible keeps at least one mode."""
    d, starts = density.dimensions, Starts(density, rng)
    density = density.settled(np.r_[starts.base, density.problem.start[density.at[d:]]])
    if not d:
        return density, distinct(Modes(states, np.zeros((len(states), 0, 0)), density(states.T)), 0)
    return (_search if len(states) == 1 else _in_every_state)(density, states, starts, rng)


def crowding(density: Collapsed, modes: Modes) -> OutOfReach | None:
    """The refusal that is due if a state has too many modes."""
    _, counts = np.unique(modes.points[:, density.dimensions :], axis=0, return_counts=True)
    if counts.max(initial=0) <= MOST_MODES:
        return None
    return OutOfReach(
        f"the posterior of {named(density.split.integrated)} has more than {MOST_MODES} modes, or a long curved "
        "ridge or edge. Priors or an ordering that tell the modes apart, or narrower bounds, might help"
    )


def follow_modes(density: Collapsed, modes: Modes) -> Found:
    """The modes of a density, from those of one that is much like it."""
    density = density.settled(modes.points[0])
    return density, calibrated(density, distinct(climb(density, modes.points, modes.frames), density.dimensions))


def _in_every_state(density: Collapsed, states: Array, starts: Starts, rng: np.random.Generator) -> Found:
    d = density.dimensions

    def from_each(seeds: Modes, states: Array) -> Modes:
        points = np.hstack(
            [np.repeat(seeds.points[:, :d], len(states), axis=0), np.tile(states, (len(seeds.points), 1))]
        )
        return distinct(climb(density, points, np.repeat(seeds.frames, len(states), axis=0)), d)

    density, pilot = _search(density, states, starts, rng)
    if not len(pilot.points):
        return density, pilot
    found = from_each(
        pilot.some(np.arange(min(len(pilot.points), max(1, min(_MOST_SEEDS, _MOST_STATE_CLIMBS // len(states)))))),
        states,
    )
    # The likeliest state gets a search of its own, and the modes that it has are looked for in all.
    density, thorough = _search(density, found.points[:1, d:], starts, rng)
    if len(thorough.points) > 1 or thorough.heights.max(initial=-np.inf) > found.heights[0] + 1:
        found = distinct(together(found, from_each(thorough, states)), d)
    felt = found.log_masses > found.log_masses[0] - _NEGLIGIBLE
    first = np.isin(np.arange(felt.size), np.unique(found.points[:, d:], axis=0, return_index=True)[1])
    return density, together(calibrated(density, found.some(felt)), found.some(first & ~felt))
