"""Draws that repeat. Resampling and swapping repeat single values, which only costs precision; copies repeat runs."""

import numpy as np
from scipy.stats import rankdata

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.results.verdicts import LEAST_ESS

_NEARBY = 50  # draws; swapping can repeat a few values in the same order within this

# A stretch of so many distinct values lies on a grid if its three narrowest gaps differ by less than this factor.
_STRETCH, _EQUAL_GAPS = 128, 1.02


def grid_blur(values: Array) -> float:
    """How far rounding has moved the values, in probability, whatever smooth map they have passed through since.

    Such a map hides the digits, but leaves the values on a grid that is locally even.
    """
    distinct, counts = np.unique(values, return_counts=True)
    blur = 0.0
    for start in range(0, len(distinct) - 4, _STRETCH):
        gaps = np.sort(np.diff(distinct[start : start + _STRETCH]))
        if gaps[2] < _EQUAL_GAPS * gaps[0]:
            share = counts[start : start + _STRETCH].sum() / values.size
            cell = share * gaps[0] / gaps.sum()
            # Rounding moves a value by a quarter of its cell on average.
            blur += share * cell / 4
    return float(blur)


def stuck_chain(values: Array, clear: Array) -> int | None:
    """A chain that never moves. One that only sits on an edge of the support may be right to."""
    still = (values == values[:, :1]).all(axis=1) & (clear[:, 0] | ~clear.any())
    return int(np.argmax(still)) if still.any() else None


def _moves(values: Array) -> Array:
    return np.diff(values, axis=1, prepend=np.nan) != 0


def _group_sizes(groups: Array) -> Array:
    return np.bincount(groups.ravel())[groups]


def repeats(values: Array, clear: Array, blur: float, *, in_order: bool) -> Array:
    """For each draw, how many others have its value. `in_order`: a chain that stays put is not counted."""
    same = _group_sizes(np.unique(values, return_inverse=True)[1].reshape(values.shape))
    others = (same - (_group_sizes(np.cumsum(_moves(values)).reshape(values.shape)) if in_order else 1)) * clear
    # Rounding makes some values meet by chance.
    by_chance = 8 * blur * values.size
    return others * max(0.0, 1 - by_chance / others.mean()) if others.any() else others


def copied(values: Array, clear: Array, blur: float) -> bool:
    """Whether runs of three different values come again, forwards or backwards, far from where they first stood."""
    fresh = np.flatnonzero((clear & _moves(values)).ravel())
    if len(fresh) < 50:
        return False
    distinct, ids = np.unique(values.ravel()[fresh], return_inverse=True)
    if len(distinct) > 0.95 * len(fresh):
        return False
    first, middle, last = ids[:-2], ids[1:-1], ids[2:]
    runs = np.column_stack([np.minimum(first, last), middle, np.maximum(first, last)])
    _, earliest, which = np.unique(runs, axis=0, return_index=True, return_inverse=True)
    here, there = fresh[:-2], fresh[earliest[which.ravel()]]
    far = (here - there > _NEARBY) | (here // values.shape[1] != there // values.shape[1])
    return bool(np.mean(far & (first != last)) > 0.05 + 2 * values.size * (8 * blur) ** 3)


def moving_together(values: Array, ess: float) -> tuple[int, int] | None:
    """Two chains that follow each other."""
    # Chains that have not mixed can drift together without being copies, and short ones can by chance.
    if ess < LEAST_ESS or not 1 < len(values) <= 1000 or values.shape[1] < 50:
        return None
    with np.errstate(all="ignore"):
        likeness = np.abs(np.triu(np.nan_to_num(np.corrcoef(rankdata(values, axis=1))), 1))
    if likeness.max() <= np.tanh(max(0.3, 7 * np.sqrt(len(values) / ess))):
        return None
    first, second = np.unravel_index(likeness.argmax(), likeness.shape)
    return int(first), int(second)
