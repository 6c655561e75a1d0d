"""Finds the poles of a Deterministic f, such as a ratio's where its denominator crosses zero.

No set of nodes or draws comes near enough to a pole to show it. So peaks of |f| are looked for along lines through the
posterior, and narrowed down. A peak that does not flatten is a pole, and gives paths for the test in `divergence.py`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Function, Problem, marked
from conjcheck.analytic.solver.marginals.entries import Core, Group

# Poles are looked for on so many lines, at these multiples of the way from one posterior draw to another.
_LINES = 8
_ALONG = np.sinh(np.linspace(-7, 7, 141))
# On any grid, a pole of order 1/2 or more bends log |f| by more than this.
_LEAST_BEND = 0.3
# So many of the nearest peaks are narrowed down, and so many of the farthest.
_MOST_PEAKS = 4
# Each round looks at these shares of a peak's bracket, and so narrows it 16 times.
_BRACKET_GRID = np.linspace(0, 1, 33)
# So many rounds reach the last digits of a double.
_ROUNDS = 11
# A pole is approached to these shares of its first bracket: near enough to swamp the rest of f, and clear of rounding.
_APPROACH = 2.0 ** -np.arange(20, 28, 2)


class _Brackets(NamedTuple):
    """Stretches of line that each hold a peak. Both arrays are (coordinate, bracket)."""

    starts: Array
    spans: Array

    def evaluate(self, function: Function, shares: Array) -> Array:
        """Returns a scalar function at some shares (bracket, share) of the way along each."""
        positions = self.starts[..., None] + self.spans[..., None] * shares
        return function(positions.reshape(len(positions), -1)).reshape(shares.shape)


def poles(
    problem: Problem, group: Group, cores: Sequence[Core], typical: Array, reach: float = np.inf
) -> Iterator[tuple[Core, Array, Array]]:
    """Yields each core that has poles, with the log masses and its values (path, step) on paths that close in on them.

    `typical` are positions drawn from the posterior. The lines go no farther than `reach` times the way between two.
    """
    is_continuous = ~marked(problem, [unknown for unknown in problem.unknowns if unknown.discrete])
    function = group.function_of(cores)
    # What is at most quadratic has no pole.
    candidates = np.flatnonzero(function.degrees(is_continuous) > 2)
    if not candidates.size:
        return

    chosen = np.linspace(0, typical.shape[1] - 1, 2 * _LINES).astype(int)
    origins = typical[:, chosen[:_LINES]]
    directions = (typical[:, chosen[_LINES:]] - origins) * is_continuous[:, None]
    # (core, line, step).
    along = _ALONG[np.abs(_ALONG) <= reach]
    values = np.stack([function(origins[:, [k]] + directions[:, [k]] * along) for k in range(_LINES)], axis=1)
    is_peak = _sharp_peaks(np.log(np.abs(values[candidates])))

    for row in np.flatnonzero(is_peak.any(axis=(1, 2))):
        core = cores[candidates[row]]
        brackets = _brackets(origins, directions, along, is_peak[row])
        paths = _paths_to_poles(problem, group.function_of([core]), brackets)
        if paths is not None:
            yield core, *paths


def _sharp_peaks(log_sizes: Array) -> Array:
    """Marks the sharp peaks along the last axis, whose two ends are left out."""
    rise = log_sizes[..., 1:-1] - log_sizes[..., :-2]
    fall = log_sizes[..., 1:-1] - log_sizes[..., 2:]
    bend = rise + fall
    return (rise > 0) & (fall >= 0) & (bend > _LEAST_BEND) & np.isfinite(bend)


def _brackets(origins: Array, directions: Array, along: Array, is_peak: Array) -> _Brackets:
    """Brackets some of the peaks (line, step), each between its two neighbours."""
    lines, steps = np.nonzero(is_peak)
    by_distance = np.argsort(np.abs(along[steps + 1]), kind="stable")
    # Some of the nearest and of the farthest, since a smooth peak in the bulk is met on every line.
    chosen = np.union1d(by_distance[:_MOST_PEAKS], by_distance[-_MOST_PEAKS:])
    lines = lines[chosen]
    steps = steps[chosen]
    starts = origins[:, lines] + directions[:, lines] * along[steps]
    return _Brackets(starts, spans=directions[:, lines] * (along[steps + 2] - along[steps]))


def _paths_to_poles(problem: Problem, function: Function, brackets: _Brackets) -> tuple[Array, Array] | None:
    """Returns the log masses and values (path, step) on both sides of each peak, or None if none is a pole."""
    # Both are shares of the first bracket.
    peaks = np.full((brackets.starts.shape[1], 1), 0.5)
    width = 1.0
    for round_number in range(_ROUNDS):
        shares = peaks + width * (_BRACKET_GRID - 0.5)
        log_sizes = np.fmax(np.log(np.abs(brackets.evaluate(function, shares))), -np.inf)
        # A smooth peak flattens as it is magnified, and a pole does not.
        if round_number > 0 and not (np.ptp(log_sizes, axis=1) > _LEAST_BEND).any():
            return None
        peaks = np.take_along_axis(shares, log_sizes.argmax(axis=1)[:, None], axis=1)
        width = width * 2 * _BRACKET_GRID[1]

    shares = peaks + np.r_[_APPROACH, -_APPROACH]
    log_densities = brackets.evaluate(problem.log_density, shares).reshape(-1, _APPROACH.size)
    # Far down, the density's own slope would blur the index. All that matters there is that it is not zero.
    changes = np.abs(np.diff(log_densities, axis=1))
    is_smooth = (changes[:, -1] < changes[:, 0] / 2) & np.isfinite(log_densities).all(axis=1)
    log_densities = np.where(is_smooth[:, None], 0, log_densities)
    return log_densities + np.log(_APPROACH), brackets.evaluate(function, shares).reshape(log_densities.shape)
