"""Points from which to climb in a search for modes.

They are spread as the priors are, or lie at the distances and symmetries where further modes tend to be, or at the
peaks of a scan along each axis. A *frame* is a matrix whose columns are about one sd long.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Problem, Unknown
from conjcheck.analytic.solver.nodes.climbing import heights_around
from conjcheck.analytic.solver.nodes.peaks import Modes

# The draws from a prior that may have several modes: enough to meet one that holds a hundredth of it.
PRIOR_DRAWS = 600
# The distances at which a prior's width is tried.
_TRIAL_WIDTHS = 2.0 ** np.arange(-30, 45)
# The width of a prior that never falls: wide, on a log scale.
_FLAT_WIDTH = 3.0
# A climb's first steps are of order 1, but at least this share of the prior's width.
_LEAST_OF_WIDTH = 1e-4
# They are also at least this share of the starting value.
_LEAST_OF_START = 1e-6
# The share of the starts from the priors that have the priors' full widths.
_FULL_WIDTH_SHARE = 0.6

# Counted nanoseconds for one mode's scans.
_SCAN_WORK = 2e7
# The most points in a scan along one axis.
_MOST_SCANNED = 1_000
# A scan with no more points than this could not show a peak.
_LEAST_SCANNED = 40
# Half of a scan's points reach sinh of this: 6 widths of the prior.
_PRIOR_REACH = 2.5
# The others reach 3 sinh of this: 80 sds from the mode.
_MODE_REACH = 4.0
# A scan's peak must rise by this in log density, to stand out from rounding.
_LEAST_PEAK = 1e-9
# Only so many of a scan's highest peaks are climbed from.
_MOST_PEAKS = 12

# Starts near the known modes are made from so many of the heaviest.
_MOST_PERTURBED = 12
# The chance that each coordinate is redrawn, or reflected, in such a start.
_CHANGED_SHARE = 0.4
# A random jump from a mode is between these powers of ten long, in sds.
_JUMP_POWERS = (0.5, 1.7)


def _log_prior_along(problem: Problem, unknown: Unknown, position: Array, index: int, values: Array) -> Array:
    """Returns a variable's log prior at one position (coordinate, 1), with one coordinate set to each value."""
    return problem.log_prior(unknown.name)(position, np.array([index]), values[None, :, None])[0, :, 0]


def _prior_widths(problem: Problem, unknown: Unknown, index: int) -> Array:
    """Returns about how far below and above the start one coordinate's log prior falls by 1."""
    values = problem.start[index] + np.r_[0, -_TRIAL_WIDTHS, _TRIAL_WIDTHS]
    log_priors = _log_prior_along(problem, unknown, problem.start[:, None], index, values)
    has_fallen = ~(log_priors[1:] > log_priors[0] - 1).reshape(2, -1)
    # The trials double, so the first that has fallen is too far by about a half.
    return np.where(has_fallen.any(axis=1), _TRIAL_WIDTHS[has_fallen.argmax(axis=1)] / 1.5, _FLAT_WIDTH)


def _highest_peaks(log_densities: Array) -> Array:
    """Returns the indices of a scan's highest local maxima."""
    neighbours = np.maximum(log_densities[2:], log_densities[:-2])
    peaks = 1 + np.flatnonzero(log_densities[1:-1] > neighbours + _LEAST_PEAK)
    return peaks[np.argsort(-log_densities[peaks])][:_MOST_PEAKS]


class Starts:
    """Makes starting points for one density."""

    def __init__(self, density: Collapsed, rng: np.random.Generator) -> None:
        problem = density.problem
        self._rng = rng
        # For each dimension: its variable, and its index among all the model's coordinates.
        self._sources = [(unknown, index) for unknown in density.split.integrated for index in unknown.coordinates]
        self._dimension_pairs = list(combinations(range(density.dimensions), 2))
        # The model's own starting point, and the priors' widths (dimension, 2) below and above it.
        self.centre = problem.start[density.at[: density.dimensions]].copy()
        self.widths = np.ones((density.dimensions, 2))
        for dimension, (unknown, index) in enumerate(self._sources):
            self.widths[dimension] = _prior_widths(problem, unknown, index)
        # A coordinate that is measured from a wall is no longer on its prior's scale.
        for wall in density.walls:
            dimension = list(density.at).index(wall.coordinate)
            self.centre[dimension] = 0
            self.widths[dimension] = _FLAT_WIDTH
        narrower = self.widths.min(axis=1)
        least = np.maximum(_LEAST_OF_WIDTH * narrower, _LEAST_OF_START * np.abs(self.centre))
        # The first frame for a climb.
        self.frame = np.diag(np.minimum(narrower, np.maximum(1, least)) / 3)

    def from_priors(self, count: int) -> Array:
        """Returns (start, dimension), from split normals of the priors' widths."""
        noise = self._rng.standard_normal((count, self.centre.size))
        widths = np.where(noise < 0, *self.widths.T)
        # A vague prior says little about where the data lie, so some starts stay within a width of 1 to 100.
        nearer = np.minimum(widths, 10 ** self._rng.uniform(0, 2, (count, 1)))
        has_full_width = self._rng.random((count, 1)) < _FULL_WIDTH_SHARE
        return self.centre + noise * np.where(has_full_width, widths, nearer)

    def near(self, modes: Modes, count: int) -> Array:
        """Returns (start, dimension), each from a known mode: in turn by a jump, a redraw, a reflection and a swap."""
        rng = self._rng
        dimensions = self.centre.size
        chosen = modes.some(rng.integers(min(len(modes.points), _MOST_PERTURBED), size=count))
        points = chosen.points[:, :dimensions].copy()
        jumps = np.einsum("rij,rj->ri", chosen.frames, rng.standard_normal((count, dimensions)))
        redrawn = self.from_priors(count)
        for k, point in enumerate(points):
            is_changed = rng.random(dimensions) < _CHANGED_SHARE
            is_changed[rng.integers(dimensions)] = True
            if k % 4 == 0:
                point += jumps[k] * 10 ** rng.uniform(*_JUMP_POWERS)
            elif k % 4 == 1:
                point[is_changed] = redrawn[k, is_changed]
            elif k % 4 == 2 or dimensions == 1:
                point[is_changed] *= -1
            else:
                i, j = self._dimension_pairs[rng.integers(len(self._dimension_pairs))]
                point[[i, j]] = point[[j, i]]
        return points

    def scanned(self, density: Collapsed, point: Array, frame: Array) -> tuple[Array, Array]:
        """Returns points and frames at the peaks of the prior and of the posterior, along each axis from one mode."""
        sds = np.linalg.norm(frame, axis=1)
        position, _ = density.placed(point[:, None])
        points = []
        frames = []
        for dimension in range(len(frame)):
            for values, log_densities in self._scans(density, point, position, frame, dimension):
                for peak in _highest_peaks(log_densities):
                    peak_point = point.copy()
                    peak_point[dimension] = values[peak]
                    points.append(peak_point)
                    peak_sds = sds.copy()
                    peak_sds[dimension] = np.diff(values[peak - 1 : peak + 2]).min()
                    frames.append(np.diag(peak_sds))
        return np.reshape(points, (-1, point.size)), np.reshape(frames, (-1, *frame.shape))

    def _scans(
        self, density: Collapsed, point: Array, position: Array, frame: Array, dimension: int
    ) -> Iterator[tuple[Array, Array]]:
        """Yields increasing values of one dimension with their log densities: the prior's, and the posterior's."""
        unknown, index = self._sources[dimension]
        draws = density.problem.prior_draws(unknown.name, PRIOR_DRAWS)[index - unknown.coordinates[0]]
        has_wall = any(wall.coordinate == index for wall in density.walls)
        if draws.size and not has_wall:
            values = np.unique(draws[np.isfinite(draws)])
            yield values, _log_prior_along(density.problem, unknown, position, index, values)

        count = int(min(_SCAN_WORK / (density.work * len(frame)), _MOST_SCANNED))
        if count > _LEAST_SCANNED:
            in_widths = np.sinh(np.linspace(-_PRIOR_REACH, _PRIOR_REACH, count // 2))
            across_prior = self.centre[dimension] + in_widths * np.where(in_widths < 0, *self.widths[dimension])
            sd = np.linalg.norm(frame[dimension])
            around_mode = point[dimension] + 3 * sd * np.sinh(np.linspace(-_MODE_REACH, _MODE_REACH, count // 2))
            values = np.unique(np.r_[across_prior, around_mode])
            moves = (values - point[dimension])[:, None] * np.eye(len(frame))[dimension]
            yield values, heights_around(density, point[None], moves[None])[0]
