"""The distribution of a function along evenly spaced lines of nodes, to high order.

Weighted nodes alone give a staircase. Between the nodes of a line, the log density and the function are interpolated,
and each short segment then spreads its mass over the values that the function takes on it.
Midpoints are put in by Bessel's central-difference formula (Hildebrand, 1974, "Introduction to Numerical Analysis"),
and each segment's mass is Simpson's rule. Lines lie end to end in flat arrays, with a NaN between one and the next.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from conjcheck.analytic.core.domains import Array

# Bessel's formula for the midpoint, by order of the central difference.
_BESSEL = (-1 / 8, 3 / 128, -5 / 1024, 35 / 32768)
# A term of the series that is larger than these is a cliff: in a log density, and as a share of a function's rise.
_MOST_LOG_TERM, _MOST_SHARE_OF_RISE = 0.3, 0.25
# A cubic whose end slopes are at most this multiple of its secant is monotone (Fritsch and Carlson, 1980).
MOST_SLOPE = 3
# A lighter segment cannot change any sum.
_LEAST_MASS = 1e-19


def _halved(values: Array, logs: bool, terms: int = 4) -> Array:
    """With the midpoints put in. Each series stops at the end of a line, or where a cliff makes its terms grow."""
    middle, difference = (values[1:] + values[:-1]) / 2, values
    limit = np.full(middle.shape, _MOST_LOG_TERM) if logs else _MOST_SHARE_OF_RISE * np.abs(np.diff(values))
    usable = np.ones(middle.shape, dtype=bool)
    for k, coefficient in enumerate(_BESSEL[: min(terms, (values.size - 2) // 2)], start=1):
        difference = np.diff(difference, 2)
        term = (difference[1:] + difference[:-1]) * (coefficient / 2)
        if k == 1:
            if not logs:
                limit[1:-1] += np.minimum(np.abs(difference[1:]), np.abs(difference[:-1])) / 4
            bound = 1.0 if logs else limit[1:-1]
            term = np.clip(term, -bound, bound)
            usable[1:-1] = ~np.isnan(term)
        else:
            usable[k:-k] &= np.abs(term) <= limit[k:-k]
        np.add(middle[k:-k], term, out=middle[k:-k], where=usable[k:-k])
    found = np.empty(2 * values.size - 1)
    found[::2], found[1::2] = values, middle
    return found


def _refined(values: Array, levels: int, logs: bool) -> Array:
    for level in range(levels):
        values = _halved(values, logs, 2 if level else 4)
    return values


class Segments(NamedTuple):
    """Masses, each spread between two values by a cubic whose slopes at the ends are given."""

    mass: Array
    low: Array
    high: Array
    slope_low: Array
    slope_high: Array

    def tails(self, at: Array) -> Array:
        """The mass below and the mass above each of some increasing values."""
        first, last = np.searchsorted(at, self.low, side="right"), np.searchsorted(at, self.high)
        first = np.minimum(first, last)
        below = np.cumsum(np.bincount(last, self.mass, at.size + 1))[:-1]
        above = np.cumsum(np.bincount(first, self.mass, at.size + 1)[::-1])[-2::-1]
        cut = np.flatnonzero(last > first)
        counts = (last - first)[cut]
        which = np.repeat(cut, counts)
        knot = np.arange(which.size) + np.repeat(first[cut] - np.cumsum(counts) + counts, counts)
        low, mass = self.low[which], self.mass[which]
        s = (at[knot] - low) / (self.high[which] - low)
        part = mass * s * (s * (3 - 2 * s) + (1 - s) * ((1 - s) * self.slope_low[which] - s * self.slope_high[which]))
        return np.stack([below + np.bincount(knot, part, at.size), above + np.bincount(knot, mass - part, at.size)])


class Lines:
    def __init__(self, log_weights: Array, levels: int) -> None:
        """`levels` is the number of times that the spacing is halved."""
        log_weights = np.where(np.isfinite(log_weights), log_weights, np.nan)
        self._levels, self.line = levels, np.cumsum(np.isnan(log_weights))
        density = np.exp(_refined(log_weights, levels + 1, logs=True))
        mass = (density[:-2:2] + 4 * density[1::2] + density[2::2]) / 6
        self.kept = np.flatnonzero(mass > _LEAST_MASS)
        mass, self.owner = mass[self.kept], self.kept >> levels
        self._ends = density[2 * self.kept] / mass, density[2 * self.kept + 2] / mass
        # The plain sum along a line is far more exact than any interpolation.
        totals = np.bincount(self.line, np.nan_to_num(np.exp(log_weights)))
        line = self.line[self.owner]
        self.mass = mass * totals[line] / np.bincount(line, mass, totals.size)[line]

    def segments(self, values: Array, wanted: Array | None = None, share: float = 1.0) -> Segments:
        """`wanted` marks the nodes of the lines to use."""
        values = _refined(values, self._levels, logs=False)
        rise = np.diff(values)
        slope = np.full(values.size, np.nan)
        slope[1:-1] = (rise[1:] + rise[:-1]) / 2
        slope[2:-2] -= np.nan_to_num(np.diff(slope[1:-1], 2)) / 6
        some = slice(None) if wanted is None else wanted[self.owner]
        at = self.kept[some]
        start, end, rise = values[at], values[at + 1], rise[at]
        slopes = [ends[some] * rise / slope[at + k] for k, ends in enumerate(self._ends)]
        slopes = [np.where(each >= 0, np.minimum(each, MOST_SLOPE), 1) for each in slopes]
        up = rise > 0
        ordered = np.where(up, *slopes), np.where(up, *slopes[::-1])
        return Segments(share * self.mass[some], np.minimum(start, end), np.maximum(start, end), *ordered)


def end_to_end(rows: Array) -> Array:
    return np.hstack([rows, np.full((len(rows), 1), np.nan)]).ravel()


def quantiles(log_weights: Array, values: Array, scores: Array) -> Array:
    """For rows on which the values are monotone: the values at these normal scores (row, score)."""
    rows, levels = len(values), 2
    width = (values.shape[1] - 1 << levels) + 1

    def refined(each: Array, levels: int, logs: bool) -> Array:
        flat = np.append(_refined(end_to_end(each), levels, logs), np.zeros(2**levels - 1))
        return flat.reshape(rows, -1)[:, : (each.shape[1] - 1 << levels) + 1]

    density = np.exp(refined(np.maximum(log_weights, -200), levels + 1, True))
    mass = density[:, :-2:2] + 4 * density[:, 1::2] + density[:, 2::2]
    below = np.hstack([np.zeros((rows, 1)), np.cumsum(mass, axis=1)])
    known = ndtri(np.clip(below / below[:, -1:], 1e-16, 1 - 1e-16))
    scores = np.where(values[:, -1:] < values[:, :1], -scores, scores)
    at = np.clip((known[:, None] < scores[..., None]).sum(axis=-1) - 1, 0, width - 2)
    (z0, z1), (y0, y1) = (
        [np.take_along_axis(x, at + k, axis=1) for k in (0, 1)] for x in (known, refined(values, levels, False))
    )
    return y0 + (y1 - y0) * np.clip(np.nan_to_num((scores - z0) / (z1 - z0)), 0, 1)
