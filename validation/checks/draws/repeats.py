"""Finds draws that repeat, and tells the causes apart.

Resampling and swapping repeat single values, which only costs precision. Rounding makes values meet by chance. Copied
chains repeat whole runs.

`values` are one entry's draws, shaped (chain, draw). `resolved` marks those that rounding has not merged with an edge
of the support. `blur` is how far rounding moves a value on average, in probability.
"""

import numpy as np
from scipy.stats import rankdata

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.results.verdicts import LEAST_ESS

# Within this many draws, swapping can repeat a few values in the same order.
_NEARBY = 50
# Copies cannot be told from chance in fewer draws.
_FEWEST_DRAWS = 50
# Chains are copies if more than this share of the runs come again, beyond what rounding explains.
_COPIED_SHARE = 0.05
# More chains than this have too many pairs to correlate.
_MOST_CHAINS = 1000
# A grid is looked for in each stretch of so many distinct values.
_STRETCH = 128
# A stretch lies on a grid if its three narrowest gaps differ by less than this factor.
_EQUAL_GAPS = 1.02


def grid_blur(values: Array) -> float:
    """How far rounding has moved the values, in probability, whatever smooth map they have passed through since.

    Such a map hides the digits, but leaves the values on a grid that is locally even.
    """
    distinct, counts = np.unique(values, return_counts=True)
    blur = 0.0
    for start in range(0, len(distinct) - 4, _STRETCH):
        gaps = np.sort(np.diff(distinct[start : start + _STRETCH]))
        if gaps[2] < _EQUAL_GAPS * gaps[0]:
            stretch_mass = counts[start : start + _STRETCH].sum() / values.size
            cell_mass = stretch_mass * gaps[0] / gaps.sum()
            # Rounding moves a value by a quarter of its cell on average.
            blur += stretch_mass * cell_mass / 4
    return float(blur)


def stuck_chain(values: Array, resolved: Array) -> int | None:
    """The index of a chain that never moves. One that sits on an edge of the support may be right to, unless all do."""
    is_constant = (values == values[:, :1]).all(axis=1)
    is_stuck = is_constant & (resolved[:, 0] | ~resolved.any())
    return int(np.argmax(is_stuck)) if is_stuck.any() else None


def _has_moved(values: Array) -> Array:
    """A mask of the draws that differ from the one before, or start a chain."""
    return np.diff(values, axis=1, prepend=np.nan) != 0


def _group_sizes(labels: Array) -> Array:
    """For each label, how often it occurs."""
    return np.bincount(labels.ravel())[labels]


def count_repeats(values: Array, resolved: Array, blur: float, *, in_order: bool) -> Array:
    """For each draw, how many others have its value, beyond what rounding explains.

    If the draws are `in_order`, a chain that stays put is not counted, since its autocorrelation shows that.
    """
    _, value_labels = np.unique(values, return_inverse=True)
    with_same_value = _group_sizes(value_labels.reshape(values.shape))
    if in_order:
        stay_labels = np.cumsum(_has_moved(values)).reshape(values.shape)
        others = with_same_value - _group_sizes(stay_labels)
    else:
        others = with_same_value - 1
    others = others * resolved
    if not others.any():
        return others
    by_chance = 8 * blur * values.size
    return others * max(0.0, 1 - by_chance / others.mean())


def has_copied_runs(values: Array, resolved: Array, blur: float) -> bool:
    """Whether runs of three different values come again, forwards or backwards, far from where they first stood."""
    places = np.flatnonzero((resolved & _has_moved(values)).ravel())
    if len(places) < _FEWEST_DRAWS:
        return False
    distinct, labels = np.unique(values.ravel()[places], return_inverse=True)
    if len(distinct) > 0.95 * len(places):
        return False
    first = labels[:-2]
    middle = labels[1:-1]
    last = labels[2:]
    # With its ends sorted, a run is the same as its reverse.
    runs = np.column_stack([np.minimum(first, last), middle, np.maximum(first, last)])
    _, first_occurrences, run_labels = np.unique(runs, axis=0, return_index=True, return_inverse=True)
    starts = places[:-2]
    first_starts = places[first_occurrences[run_labels.ravel()]]
    length = values.shape[1]
    is_far = (starts - first_starts > _NEARBY) | (starts // length != first_starts // length)
    by_chance = 2 * values.size * (8 * blur) ** 3
    return bool(np.mean(is_far & (first != last)) > _COPIED_SHARE + by_chance)


def moving_together(values: Array, ess: float) -> tuple[int, int] | None:
    """The indices of two chains whose ranks are correlated far beyond chance, if there are any."""
    chains, length = values.shape
    # Chains that have not mixed can drift together without being copies, and short ones can by chance.
    if ess < LEAST_ESS or not 1 < chains <= _MOST_CHAINS or length < _FEWEST_DRAWS:
        return None
    with np.errstate(all="ignore"):
        correlations = np.abs(np.triu(np.nan_to_num(np.corrcoef(rankdata(values, axis=1))), 1))
    # The limit is seven standard errors on Fisher's scale, and never less than 0.3.
    if correlations.max() <= np.tanh(max(0.3, 7 * np.sqrt(chains / ess))):
        return None
    first, second = np.unravel_index(correlations.argmax(), correlations.shape)
    return int(first), int(second)
