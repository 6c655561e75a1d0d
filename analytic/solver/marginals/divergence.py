"""The evidence that a moment does not exist: E|f|ᵏ is infinite if P(|f| > s) ~ s^−a with a tail index a ≤ k.

Along a path on which f grows, a = −Δ log mass / Δ log |f| from one doubling to the next (as in Hill, 1975). Its limit
is found by Aitken's Δ² process. The paths run far out from the mode, or close in on a pole.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Function, Problem
from conjcheck.analytic.solver.marginals.entries import Core, Group

# At each of a path's last steps log |f| must grow by this; a power of 1/2 gives 0.35. Slower growth is never too heavy.
_LEAST_GROWTH = 0.3
# A path must end at least so many typical spreads from the centre.
_LEAST_LOG_SIZE = np.log(30)
# Estimates of the index converge if each change is at most this share of the last. A log-normal's changes double.
_CONVERGING = 0.75
# Rounding moves an exact index by less than the first. An extrapolated or approximate one must clear k by the second.
_EXACT_MARGIN, _ROUGH_MARGIN = 1e-4, 0.1
# A limit that the estimates are still far from must clear it by this.
_SLOW_MARGIN = 0.5
# Over stretches of so many doublings, such an index falls by at least this share of its last fall.
_STRETCH, _LEAST_HARMONIC = 4, 0.4
# Poles are looked for on so many lines, at these multiples of the way from one posterior draw to another.
_LINES, _ALONG = 8, np.sinh(np.linspace(-7, 7, 141))
# On any grid, a pole of order 1/2 or more bends log |f| by more than this.
_LEAST_BEND = 0.3
_MOST_PEAKS = 4
# Each round narrows a peak's bracket 16 times, so that all of them reach the last digits of a double.
_ROUNDS, _BRACKET = 11, np.linspace(0, 1, 33)
# A pole is approached to these shares of its first bracket: near enough to swamp the rest of f, and clear of rounding.
_APPROACH = 2.0 ** -np.arange(20, 28, 2)


def last_steps(log_masses: Array, log_sizes: Array) -> tuple[Array, Array, Array]:
    """The paths (path, step) on which f is still growing where it is last known, and their last three indices."""
    known = np.isfinite(log_masses + log_sizes)
    at = known.shape[1] - known[:, ::-1].argmax(axis=1)[:, None] + np.arange(-4, 0)
    rows = np.arange(len(at))[:, None]
    sizes = log_sizes[rows, at]
    growth = sizes[:, 1:] - sizes[:, :-1]
    paths = np.flatnonzero((at[:, 0] >= 0) & (growth > _LEAST_GROWTH).all(axis=1))
    return paths, -np.diff(log_masses[rows[paths], at[paths]], axis=1) / growth[paths], sizes[paths, -1]


def diverges(power: float, log_masses: Array, log_sizes: Array, is_rough: Array | bool = False) -> bool:
    """`log_sizes` are of |f − centre|, in units of its typical spread. `is_rough` marks paths of approximate mass."""
    paths, indices, log_size = last_steps(log_masses, log_sizes)
    if not paths.size:
        return False
    (before, change), index = np.diff(indices, axis=1).T, indices[:, -1]
    rough = np.broadcast_to(is_rough, len(log_masses))[paths]
    margin = np.where(rough, -_ROUGH_MARGIN, _EXACT_MARGIN)
    is_converging = (np.abs(change) <= _CONVERGING * np.abs(before)) & (change * before > 0)
    limit = np.where(is_converging, index + change**2 / (before - change), index)
    is_settled = is_converging | (change < np.abs(margin) / 2)
    is_heavy = is_settled & (np.maximum(index, limit) < power + margin)
    # With a factor such as 1 / logᵐ f, the estimates fall toward their limit by halves.
    is_heavy |= is_converging & (np.abs(change / before - 0.5) < _ROUGH_MARGIN) & (limit < power - _SLOW_MARGIN)
    for k in np.flatnonzero(rough & ~is_heavy):
        is_heavy[k] = _harmonic_limit(log_masses[paths[k]], log_sizes[paths[k]]) < power - _SLOW_MARGIN
    return bool((is_heavy & (log_size > _LEAST_LOG_SIZE)).any())


def _harmonic_limit(log_masses: Array, log_sizes: Array) -> float:
    """The limit of an index that falls as 1 / log |f|, as where it is itself unknown; otherwise infinity.

    This is the first step of Wynn's (1956) rho algorithm, over stretches long enough to smooth a ridge's errors.
    """
    at = np.flatnonzero(np.isfinite(log_masses + log_sizes))[-1] + _STRETCH * np.arange(-3, 1)
    if at[0] < 0:
        return np.inf
    indices = -np.diff(log_masses[at]) / np.diff(log_sizes[at])
    before, change = np.diff(indices)
    return indices[1] + 2 / (1 / change - 1 / before) if before < change < _LEAST_HARMONIC * before else np.inf


def poles(problem: Problem, group: Group, cores: Sequence[Core], typical: Array) -> Iterator[tuple[Core, Array, Array]]:
    """For each core that has any: its log masses and values (path, step), on paths that close in on a pole.

    No set of nodes comes near enough to a pole to show it, so peaks of |f| along lines are narrowed down instead.
    """
    is_discrete = np.zeros(problem.size, dtype=bool)
    for unknown in problem.unknowns:
        is_discrete[unknown.coordinates] = unknown.discrete
    function = group.function_of(cores)
    if not (curved := np.flatnonzero(function.degrees(~is_discrete) > 2)).size:
        return
    chosen = np.linspace(0, typical.shape[1] - 1, 2 * _LINES).astype(int)
    starts = typical[:, chosen[:_LINES]]
    moves = (typical[:, chosen[_LINES:]] - starts) * ~is_discrete[:, None]
    along = np.stack([function(starts[:, [k]] + moves[:, [k]] * _ALONG) for k in range(_LINES)], axis=1)
    logs = np.log(np.abs(along[curved]))
    left, right = logs[..., 1:-1] - logs[..., :-2], logs[..., 1:-1] - logs[..., 2:]
    is_peak = (left > 0) & (right >= 0) & (left + right > _LEAST_BEND) & np.isfinite(left + right)
    for row in np.flatnonzero(is_peak.any(axis=(1, 2))):
        core, (line, step) = cores[curved[row]], np.nonzero(is_peak[row])
        order = np.argsort(np.abs(_ALONG[step + 1]), kind="stable")
        # Some of the nearest and of the farthest, since a smooth peak in the bulk is met on every line.
        line, step = (each[np.union1d(order[:_MOST_PEAKS], order[-_MOST_PEAKS:])] for each in (line, step))
        lows = starts[:, line] + moves[:, line] * _ALONG[step]
        spans = moves[:, line] * (_ALONG[step + 2] - _ALONG[step])
        if found := _approached(problem, group.function_of([core]), lows, spans):
            yield core, *found


def _approached(problem: Problem, function: Function, lows: Array, spans: Array) -> tuple[Array, Array] | None:
    """The brackets run from `lows` (coordinate, bracket) over `spans`."""

    def at(of: Function, shares: Array) -> Array:
        return of((lows[..., None] + spans[..., None] * shares).reshape(len(lows), -1)).reshape(shares.shape)

    middle, width = np.full((lows.shape[1], 1), 0.5), 1.0
    for attempt in range(_ROUNDS):
        shares = middle + width * (_BRACKET - 0.5)
        logs = np.fmax(np.log(np.abs(at(function, shares))), -np.inf)
        # A smooth peak flattens as it is magnified, and a pole does not.
        if attempt and not (np.ptp(logs, axis=1) > _LEAST_BEND).any():
            return None
        middle, width = np.take_along_axis(shares, logs.argmax(axis=1)[:, None], axis=1), width * 2 * _BRACKET[1]
    shares = middle + np.r_[_APPROACH, -_APPROACH]
    heights = at(problem.log_density, shares).reshape(-1, _APPROACH.size)
    # Far down, the density's own slope would blur the index. All that matters there is that it is not zero.
    is_smooth = np.abs(heights[:, -1] - heights[:, -2]) < np.abs(heights[:, 1] - heights[:, 0]) / 2
    heights = np.where((is_smooth & np.isfinite(heights).all(axis=1))[:, None], 0, heights)
    return heights + np.log(_APPROACH), at(function, shares).reshape(heights.shape)
