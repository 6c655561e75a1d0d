"""A continuous distribution cut into panels on which eight Gauss nodes integrate its density."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Distribution

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_TAILS = ndtr(np.arange(-8, 0, 0.5))
# The left half's share of a panel's integral, for each node's interpolating polynomial.
_LEFT_HALF = np.linalg.solve(np.vander(_NODES, increasing=True).T, (-1.0) ** np.arange(8) / np.arange(1, 9)) / _WEIGHTS
_TOLERANCE = 1e-7
_MOST_RUNGS = 300


class Chart(NamedTuple):
    """Maps a range onto the whole line, where a density has no spike at an end and no heavy tail."""

    lower: float
    upper: float
    centre: float
    width: float

    def inside(self, x: Values) -> Values:
        least = max(np.nextafter(self.lower, np.inf), self.lower + 1e-300, -1e300)
        return np.clip(x, least, min(np.nextafter(self.upper, -np.inf), 1e300))

    def to_line(self, x: Values) -> Values:
        x = self.inside(x)
        if self.lower == -np.inf:
            return np.arcsinh((x - self.centre) / self.width)
        return np.log(x - self.lower) - (np.log(self.upper - x) if self.upper < np.inf else 0)

    def from_line(self, s: Values) -> Values:
        if self.lower == -np.inf:
            return self.inside(self.centre + self.width * np.sinh(s))
        return self.inside(self.lower + ((self.upper - self.lower) * expit(s) if self.upper < np.inf else np.exp(s)))

    def log_slope(self, s: Values) -> Values:
        """Of `from_line`, up to a constant."""
        if self.lower == -np.inf:
            return np.logaddexp(s, -s)
        return s - (2 * np.logaddexp(0, s) if self.upper < np.inf else 0)


class Ladder:
    """The rungs start as quantiles, at equal steps of the normal score."""

    def __init__(self, distribution: Distribution) -> None:
        self.distribution = distribution
        with np.errstate(all="ignore"):
            low, high = distribution.ppf(np.append(_TAILS, 0.5)), distribution.isf(_TAILS[::-1])
            lower, upper = map(float, distribution.support())
            self.chart = Chart(lower, upper, low[-1], high[0] - low[-2])
            self.quantiles = self.chart.inside(np.concatenate([low, high]))
            self.rungs = np.unique(self.quantiles[np.isfinite(self.quantiles)])
            # A panel is halved where its nodes misjudge how its mass is split, as in the gap between two modes.
            while len(self.rungs) < _MOST_RUNGS and len(added := self._midpoints_of_rough_panels()):
                self.rungs = np.union1d(self.rungs, added)
            # The mass that lies too near an end for floats to tell it from the end.
            self.beyond = np.array([distribution.cdf(self.rungs[0]), distribution.sf(self.rungs[-1])])

    def _midpoints_of_rough_panels(self) -> Array:
        line = self.chart.to_line(self.rungs)
        middles = self.chart.from_line((line[:-1] + line[1:]) / 2)
        _, shares = self._shares(self.rungs)
        masses = np.diff(self.distribution.cdf(np.column_stack([self.rungs[:-1], middles, self.rungs[1:]])))
        estimated = shares @ _LEFT_HALF * masses.sum(axis=1)
        return np.setdiff1d(middles[np.abs(estimated - masses[:, 0]) > _TOLERANCE], self.rungs)

    def _shares(self, edges: Array) -> tuple[Array, Array]:
        line = self.chart.to_line(edges)[..., None]
        left, right = line[..., :-1, :], line[..., 1:, :]
        s = left + (right - left) * (1 + _NODES) / 2
        nodes = self.chart.from_line(s)
        log_heights = np.nan_to_num(self.distribution.logpdf(nodes) + self.chart.log_slope(s), nan=-np.inf)
        weights = np.exp(log_heights - log_heights.max(axis=-1, keepdims=True)) * _WEIGHTS
        return nodes, weights / weights.sum(axis=-1, keepdims=True)

    def rule(self, cuts: Array) -> tuple[Array, Array]:
        """Nodes and weights for each row of `cuts`, which are further edges. Each panel gets its exact mass."""
        rungs = np.broadcast_to(self.rungs, (len(cuts), len(self.rungs)))
        cuts = np.clip(np.nan_to_num(cuts), self.rungs[0], self.rungs[-1])
        edges = np.sort(np.hstack([rungs, cuts]), axis=1)
        nodes, shares = self._shares(edges)
        from_above = edges[:, :-1] >= self.chart.centre
        masses = np.where(from_above, -np.diff(self.distribution.sf(edges)), np.diff(self.distribution.cdf(edges)))
        weights = (shares * np.maximum(masses, 0)[..., None]).reshape(len(cuts), -1)
        ends = np.broadcast_to(self.beyond, (len(cuts), 2))
        return np.hstack([nodes.reshape(len(cuts), -1), edges[:, [0, -1]]]), np.hstack([weights, ends])
