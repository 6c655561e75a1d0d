"""The evidence that a moment does not exist: E|f|ᵏ is infinite if P(|f| > s) ~ s^−a with a tail index a ≤ k.

Along a path on which f grows, a = −Δ log mass / Δ log |f| from one doubling to the next (as in Hill, 1975). Its limit
is found by Aitken's Δ² process. The paths run far out from the mode, or close in on a pole.

`log_masses` and `log_sizes` are (path, step) throughout, and are not finite where they are not known.
"""

import numpy as np

from conjcheck.analytic.core.domains import Array

# At each of a path's last steps log |f| must grow by this; a power of 1/2 gives 0.35. Slower growth is never too heavy.
_LEAST_GROWTH = 0.3
# A path must end at least so many typical spreads from the centre.
_LEAST_LOG_SIZE = np.log(30)
# Estimates of the index converge if each change is at most this share of the last. A log-normal's changes double.
_CONVERGING = 0.75
# Rounding moves an exact index by less than this.
_EXACT_MARGIN = 1e-4
# An extrapolated or approximate index must clear k by this.
_ROUGH_MARGIN = 0.1
# A limit that the estimates are still far from must clear it by this.
_SLOW_MARGIN = 0.5
# An index that falls as 1 / log |f| is measured over stretches of so many doublings.
_STRETCH = 4
# In each, it falls by at least this share of its last fall.
_LEAST_HARMONIC = 0.4


def last_steps(log_masses: Array, log_sizes: Array) -> tuple[Array, Array, Array]:
    """Returns the paths on which f is still growing where it is last known.

    Also returns, for each of those, its last three estimates of the tail index, and its last log size.
    """
    is_known = np.isfinite(log_masses + log_sizes)
    known_lengths = is_known.shape[1] - is_known[:, ::-1].argmax(axis=1)
    last_four = known_lengths[:, None] + np.arange(-4, 0)
    rows = np.arange(len(last_four))[:, None]
    last_sizes = log_sizes[rows, last_four]
    growth = np.diff(last_sizes, axis=1)
    paths = np.flatnonzero((known_lengths >= 4) & (growth > _LEAST_GROWTH).all(axis=1))
    tail_indices = -np.diff(log_masses[rows[paths], last_four[paths]], axis=1) / growth[paths]
    return paths, tail_indices, last_sizes[paths, -1]


def diverges(order: float, log_masses: Array, log_sizes: Array, is_rough: Array | bool = False) -> bool:
    """Whether some path shows that the moment of this order is infinite.

    `log_sizes` are of |f − centre|, in units of its typical spread. `is_rough` marks paths of approximate mass.
    """
    paths, tail_indices, last_log_sizes = last_steps(log_masses, log_sizes)
    if not paths.size:
        return False
    index = tail_indices[:, -1]
    earlier_change, change = np.diff(tail_indices, axis=1).T
    is_rough_path = np.broadcast_to(is_rough, len(log_masses))[paths]
    margin = np.where(is_rough_path, -_ROUGH_MARGIN, _EXACT_MARGIN)

    is_converging = (np.abs(change) <= _CONVERGING * np.abs(earlier_change)) & (change * earlier_change > 0)
    limit = np.where(is_converging, index + change**2 / (earlier_change - change), index)
    # An index that is still rising, and shows no sign of a limit, proves nothing.
    is_reliable = is_converging | (change < np.abs(margin) / 2)
    is_heavy = is_reliable & (np.maximum(index, limit) < order + margin)

    # With a factor such as 1 / logᵐ f, the estimates fall toward their limit by halves.
    falls_by_halves = is_converging & (np.abs(change / earlier_change - 0.5) < _ROUGH_MARGIN)
    is_heavy |= falls_by_halves & (limit < order - _SLOW_MARGIN)
    for k in np.flatnonzero(is_rough_path & ~is_heavy):
        is_heavy[k] = _harmonic_limit(log_masses[paths[k]], log_sizes[paths[k]]) < order - _SLOW_MARGIN
    return bool((is_heavy & (last_log_sizes > _LEAST_LOG_SIZE)).any())


def _harmonic_limit(log_masses: Array, log_sizes: Array) -> float:
    """Returns the limit of one path's index if that falls as 1 / log |f|, and otherwise infinity.

    It falls so where the index is itself an unknown. This is the first step of Wynn's (1956) rho algorithm, over
    stretches long enough to smooth a ridge's errors.
    """
    last_known = np.flatnonzero(np.isfinite(log_masses + log_sizes))[-1]
    steps = last_known + _STRETCH * np.arange(-3, 1)
    if steps[0] < 0:
        return np.inf
    tail_indices = -np.diff(log_masses[steps]) / np.diff(log_sizes[steps])
    earlier_change, change = np.diff(tail_indices)
    if earlier_change < change < _LEAST_HARMONIC * earlier_change:
        return tail_indices[1] + 2 / (1 / change - 1 / earlier_change)
    return np.inf
