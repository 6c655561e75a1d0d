"""A quadrature rule for expectations under any continuous distribution.

The support is cut into panels, on each of which eight Gauss nodes integrate the density well. The panels' edges are
called rungs, and the whole a ladder. The nodes only share out a panel's mass, which comes exactly from the CDF.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import HUGE, Distribution

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(8)
# The integral of each power of x, from 0 to 7, over the left half of the standard panel [−1, 1].
_LEFT_HALF_MOMENTS = (-1.0) ** np.arange(8) / np.arange(1, 9)
# The left half's share of a panel's integral, for each node's interpolating polynomial.
_LEFT_HALF_SHARES = np.linalg.solve(np.vander(_GAUSS_NODES, increasing=True).T, _LEFT_HALF_MOMENTS) / _GAUSS_WEIGHTS
# The first rungs are the median, and the quantiles with these probabilities in either tail.
_TAIL_PROBABILITIES = ndtr(np.arange(-8, 0, 0.5))
# The most mass that a panel's nodes may place in the wrong half of it.
_TOLERANCE = 1e-7
_MOST_RUNGS = 300
# The least distance that a point keeps from a lower end of zero.
_TINY = 1e-300


class LineMap(NamedTuple):
    """A map from a range onto the whole real line, where a density has no spike at an end and no heavy tail.

    It is the logit for an interval, the log for a half line, and the arcsinh of (x − centre) / width for a whole line.
    """

    lower: float
    upper: float
    centre: float
    width: float

    def inside(self, x: Values) -> Values:
        """Clip x to lie strictly inside the range, where the map is finite."""
        least = max(np.nextafter(self.lower, np.inf), self.lower + _TINY, -HUGE)
        greatest = min(np.nextafter(self.upper, -np.inf), HUGE)
        return np.clip(x, least, greatest)

    def to_line(self, x: Values) -> Values:
        x = self.inside(x)
        if self.lower == -np.inf:
            return np.arcsinh((x - self.centre) / self.width)
        if self.upper < np.inf:
            return np.log(x - self.lower) - np.log(self.upper - x)
        return np.log(x - self.lower)

    def from_line(self, position: Values) -> Values:
        if self.lower == -np.inf:
            return self.inside(self.centre + self.width * np.sinh(position))
        if self.upper < np.inf:
            return self.inside(self.lower + (self.upper - self.lower) * expit(position))
        return self.inside(self.lower + np.exp(position))

    def log_slope(self, position: Values) -> Values:
        """Return the log of the derivative of `from_line`, up to a constant."""
        if self.lower == -np.inf:
            return np.logaddexp(position, -position)
        if self.upper < np.inf:
            return position - 2 * np.logaddexp(0, position)
        return position


class Ladder:
    """A continuous distribution with its panels. The rungs start as quantiles, at equal steps of the normal score."""

    def __init__(self, distribution: Distribution) -> None:
        self.distribution = distribution
        with np.errstate(all="ignore"):
            up_to_median = distribution.ppf(np.append(_TAIL_PROBABILITIES, 0.5))
            above_median = distribution.isf(_TAIL_PROBABILITIES[::-1])
            lower, upper = map(float, distribution.support())
            self.line_map = LineMap(lower, upper, centre=up_to_median[-1], width=above_median[0] - up_to_median[-2])
            self.quantiles = self.line_map.inside(np.concatenate([up_to_median, above_median]))
            self.rungs = np.unique(self.quantiles[np.isfinite(self.quantiles)])
            while len(self.rungs) < _MOST_RUNGS:
                new_rungs = self._midpoints_of_rough_panels()
                if len(new_rungs) == 0:
                    break
                self.rungs = np.union1d(self.rungs, new_rungs)
            # The mass below the first rung and above the last: too near an end for floats to tell it from the end.
            self.end_masses = np.array([distribution.cdf(self.rungs[0]), distribution.sf(self.rungs[-1])])

    def _midpoints_of_rough_panels(self) -> Array:
        """Return the midpoint of each panel whose nodes misjudge how its mass is split, as between two modes."""
        positions = self.line_map.to_line(self.rungs)
        midpoints = self.line_map.from_line((positions[:-1] + positions[1:]) / 2)
        _, shares = self._nodes_and_shares(self.rungs)
        half_masses = np.diff(self.distribution.cdf(np.column_stack([self.rungs[:-1], midpoints, self.rungs[1:]])))
        estimated_left_masses = shares @ _LEFT_HALF_SHARES * half_masses.sum(axis=1)
        is_rough = np.abs(estimated_left_masses - half_masses[:, 0]) > _TOLERANCE
        return np.setdiff1d(midpoints[is_rough], self.rungs)

    def _nodes_and_shares(self, edges: Array) -> tuple[Array, Array]:
        """Return each panel's nodes and their shares of its mass, both shaped (..., panel, node)."""
        edge_positions = self.line_map.to_line(edges)[..., None]
        left = edge_positions[..., :-1, :]
        right = edge_positions[..., 1:, :]
        positions = left + (right - left) * (1 + _GAUSS_NODES) / 2
        nodes = self.line_map.from_line(positions)
        log_heights = np.nan_to_num(self.distribution.logpdf(nodes) + self.line_map.log_slope(positions), nan=-np.inf)
        weights = np.exp(log_heights - log_heights.max(axis=-1, keepdims=True)) * _GAUSS_WEIGHTS
        return nodes, weights / weights.sum(axis=-1, keepdims=True)

    def rule(self, cuts: Array) -> tuple[Array, Array]:
        """Return nodes and weights, both shaped (rule, node), given further panel edges shaped (rule, cut).

        The last two nodes of a rule are the outermost rungs, which carry the mass beyond them.
        """
        rule_count = len(cuts)
        rungs = np.broadcast_to(self.rungs, (rule_count, len(self.rungs)))
        cuts = np.clip(np.nan_to_num(cuts), self.rungs[0], self.rungs[-1])
        edges = np.sort(np.hstack([rungs, cuts]), axis=1)
        nodes, shares = self._nodes_and_shares(edges)
        # Each panel's mass comes from the tail that keeps its digits.
        is_above_median = edges[:, :-1] >= self.line_map.centre
        masses = np.where(is_above_median, -np.diff(self.distribution.sf(edges)), np.diff(self.distribution.cdf(edges)))
        weights = shares * np.maximum(masses, 0)[..., None]
        all_nodes = np.hstack([nodes.reshape(rule_count, -1), edges[:, [0, -1]]])
        all_weights = np.hstack([weights.reshape(rule_count, -1), np.broadcast_to(self.end_masses, (rule_count, 2))])
        return all_nodes, all_weights

    def rvs(self, size: int | tuple[int, ...] | None, rng: np.random.Generator) -> Values:
        """Return draws that lie strictly inside the support, so that their ratios and odds are defined."""
        return self.line_map.inside(self.distribution.rvs(size=size, random_state=rng))
