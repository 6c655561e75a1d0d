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

# The coefficients in Bessel's formula for the midpoint, of the central differences of order 2, 4, 6 and 8.
_BESSEL = (-1 / 8, 3 / 128, -5 / 1024, 35 / 32768)
# After the first halving the values are smooth enough for so many of those terms.
_LATER_TERMS = 2
# In a log density, the series' first term is clipped to this.
_MOST_FIRST_LOG_TERM = 1.0
# In a log density, a later term that is larger than this shows a cliff.
_MOST_LOG_TERM = 0.3
# In any other function, so does a term that is larger than this share of the rise between the two nodes.
_MOST_SHARE_OF_RISE = 0.25
# A cubic whose end slopes are at most this multiple of its secant is monotone (Fritsch and Carlson, 1980).
MOST_SLOPE = 3
# A lighter segment cannot change any sum.
_LEAST_MASS = 1e-19
# For `quantiles`, the spacing is halved so many times.
_QUANTILE_LEVELS = 2
# There, a lower log weight is raised to this, so that it can be interpolated.
_LEAST_LOG_WEIGHT = -200


def _with_midpoints(values: Array, is_log_density: bool, terms: int) -> Array:
    """Returns the values with a midpoint between each two, from at most so many terms of Bessel's series.

    Each series stops at the end of a line, or where a cliff makes its terms grow.
    """
    midpoints = (values[1:] + values[:-1]) / 2
    if is_log_density:
        limits = np.full(midpoints.shape, _MOST_LOG_TERM)
    else:
        limits = _MOST_SHARE_OF_RISE * np.abs(np.diff(values))
    is_usable = np.ones(midpoints.shape, dtype=bool)
    differences = values
    for k, coefficient in enumerate(_BESSEL[: min(terms, (values.size - 2) // 2)], start=1):
        # Term k needs k further nodes on each side.
        inner = slice(k, -k)
        differences = np.diff(differences, 2)
        term = (differences[1:] + differences[:-1]) * (coefficient / 2)
        if k > 1:
            is_usable[inner] &= np.abs(term) <= limits[inner]
        else:
            if is_log_density:
                term = np.clip(term, -_MOST_FIRST_LOG_TERM, _MOST_FIRST_LOG_TERM)
            else:
                # At a smooth extremum there is no rise, so curvature that both nodes show is allowed as well.
                limits[inner] += np.minimum(np.abs(differences[1:]), np.abs(differences[:-1])) / 4
                term = np.clip(term, -limits[inner], limits[inner])
            is_usable[inner] = ~np.isnan(term)
        np.add(midpoints[inner], term, out=midpoints[inner], where=is_usable[inner])
    interleaved = np.empty(2 * values.size - 1)
    interleaved[::2] = values
    interleaved[1::2] = midpoints
    return interleaved


def _refined(values: Array, levels: int, *, is_log_density: bool) -> Array:
    """Returns the values with their spacing halved `levels` times."""
    for level in range(levels):
        terms = _LATER_TERMS if level else len(_BESSEL)
        values = _with_midpoints(values, is_log_density, terms)
    return values


class Segments(NamedTuple):
    """Masses, each spread between a low and a high value. Within a segment the CDF is a cubic."""

    mass: Array
    low: Array
    high: Array
    # The cubic's slopes at the two ends, as multiples of its secant.
    slope_low: Array
    slope_high: Array

    def tails(self, at: Array) -> Array:
        """Returns (2, value): the mass below and the mass above each of some increasing values."""
        # The values at[first:last] lie strictly within a segment.
        last = np.searchsorted(at, self.high)
        first = np.minimum(np.searchsorted(at, self.low, side="right"), last)
        wholly_below = np.cumsum(np.bincount(last, self.mass, at.size + 1))[:-1]
        wholly_above = np.cumsum(np.bincount(first, self.mass, at.size + 1)[::-1])[-2::-1]

        # List each pair of a segment and a value that cuts it.
        cut_segments = np.flatnonzero(last > first)
        cuts = (last - first)[cut_segments]
        segment = np.repeat(cut_segments, cuts)
        value = np.arange(segment.size) + np.repeat(first[cut_segments] - np.cumsum(cuts) + cuts, cuts)

        low = self.low[segment]
        mass = self.mass[segment]
        # The cubic is in Hermite's form, at the share s of the way through the segment.
        s = (at[value] - low) / (self.high[segment] - low)
        from_slopes = (1 - s) * ((1 - s) * self.slope_low[segment] - s * self.slope_high[segment])
        part_below = mass * s * (s * (3 - 2 * s) + from_slopes)
        below = wholly_below + np.bincount(value, part_below, at.size)
        above = wholly_above + np.bincount(value, mass - part_below, at.size)
        return np.stack([below, above])


def _monotone(slopes: Array) -> Array:
    """Limits a cubic's end slopes so that it is monotone. One that is negative or unknown becomes the secant's."""
    return np.where(slopes >= 0, np.minimum(slopes, MOST_SLOPE), 1)


class Lines:
    """Lines of weighted nodes, cut into short segments whose masses are known."""

    def __init__(self, log_weights: Array, levels: int) -> None:
        """`log_weights` has the lines end to end, and `levels` is the number of times that the spacing is halved."""
        log_weights = np.where(np.isfinite(log_weights), log_weights, np.nan)
        self._levels = levels
        # The number of each node's line.
        self.line = np.cumsum(np.isnan(log_weights))
        # One more halving gives the midpoints for Simpson's rule.
        density = np.exp(_refined(log_weights, levels + 1, is_log_density=True))
        mass = (density[:-2:2] + 4 * density[1::2] + density[2::2]) / 6
        # The segments that have some mass, and the last node at or before the start of each.
        self._kept = np.flatnonzero(mass > _LEAST_MASS)
        self._node = self._kept >> levels
        mass = mass[self._kept]
        # The density at each segment's ends, over its mean on the segment.
        self._start_density = density[2 * self._kept] / mass
        self._end_density = density[2 * self._kept + 2] / mass
        # The plain sum along a line is far more exact than any interpolation, so the masses are scaled to it.
        line_totals = np.bincount(self.line, np.nan_to_num(np.exp(log_weights)))
        line = self.line[self._node]
        self.mass = mass * line_totals[line] / np.bincount(line, mass, line_totals.size)[line]

    def segments(self, values: Array, wanted: Array | None = None, share: float = 1.0) -> Segments:
        """Returns the distribution of a function that has these values at the nodes.

        `wanted` marks the nodes of the lines to use, and every mass is multiplied by `share`.
        """
        values = _refined(values, self._levels, is_log_density=False)
        rises = np.diff(values)
        # Central differences, corrected to fourth order where a line is long enough.
        derivatives = np.full(values.size, np.nan)
        derivatives[1:-1] = (rises[1:] + rises[:-1]) / 2
        derivatives[2:-2] -= np.nan_to_num(np.diff(derivatives[1:-1], 2)) / 6

        used = slice(None) if wanted is None else wanted[self._node]
        starts = self._kept[used]
        start_values = values[starts]
        end_values = values[starts + 1]
        rises = rises[starts]
        # The function's density is that along the line, over the function's derivative.
        start_slopes = _monotone(self._start_density[used] * rises / derivatives[starts])
        end_slopes = _monotone(self._end_density[used] * rises / derivatives[starts + 1])
        is_rising = rises > 0
        return Segments(
            mass=share * self.mass[used],
            low=np.minimum(start_values, end_values),
            high=np.maximum(start_values, end_values),
            slope_low=np.where(is_rising, start_slopes, end_slopes),
            slope_high=np.where(is_rising, end_slopes, start_slopes),
        )


def end_to_end(rows: Array) -> Array:
    """Flattens (line, node), with a NaN after each line."""
    return np.hstack([rows, np.full((len(rows), 1), np.nan)]).ravel()


def _refined_rows(rows: Array, levels: int, *, is_log_density: bool) -> Array:
    """Returns (line, node) with the spacing of each line halved `levels` times."""
    flat = _refined(end_to_end(rows), levels, is_log_density=is_log_density)
    padded = np.append(flat, np.zeros(2**levels - 1))
    width = ((rows.shape[1] - 1) << levels) + 1
    return padded.reshape(len(rows), -1)[:, :width]


def quantiles(log_weights: Array, values: Array, scores: Array) -> Array:
    """Returns each line's quantiles (line, score) at some normal scores (line or 1, score).

    `log_weights` and `values` are (line, node), and the values must be monotone along each line.
    """
    log_weights = np.maximum(log_weights, _LEAST_LOG_WEIGHT)
    density = np.exp(_refined_rows(log_weights, _QUANTILE_LEVELS + 1, is_log_density=True))
    masses = density[:, :-2:2] + 4 * density[:, 1::2] + density[:, 2::2]
    cumulative = np.hstack([np.zeros((len(values), 1)), np.cumsum(masses, axis=1)])
    knot_scores = ndtri(np.clip(cumulative / cumulative[:, -1:], 1e-16, 1 - 1e-16))
    knot_values = _refined_rows(values, _QUANTILE_LEVELS, is_log_density=False)

    is_falling = values[:, -1:] < values[:, :1]
    scores = np.where(is_falling, -scores, scores)
    knots_below = (knot_scores[:, None] < scores[..., None]).sum(axis=-1)
    left = np.clip(knots_below - 1, 0, knot_scores.shape[1] - 2)
    # The values are interpolated linearly in the normal score.
    left_score = np.take_along_axis(knot_scores, left, axis=1)
    right_score = np.take_along_axis(knot_scores, left + 1, axis=1)
    left_value = np.take_along_axis(knot_values, left, axis=1)
    right_value = np.take_along_axis(knot_values, left + 1, axis=1)
    share = np.clip(np.nan_to_num((scores - left_score) / (right_score - left_score)), 0, 1)
    return left_value + (right_value - left_value) * share
