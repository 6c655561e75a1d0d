"""Distributions on a line or a circle that are known only by an unnormalised log density, called the log kernel.

The kernel is integrated by adaptive Gauss-Legendre quadrature, scaled in logs so that it cannot overflow. The panels
start out widening geometrically from the mode, the bounds and any hints. That spacing meets a peak of any width, and a
tail of any weight, without being told a scale.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import stats
from scipy.optimize.elementwise import find_root

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.distributions.base import Distribution, Univariate, weighted_moment, with_ends
from conjcheck.analytic.distributions.mixture import Compound

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(8)
# The first panel edges lie at these distances on either side of each anchor: from 1e-150 to 1e150.
_DISTANCES = 4.0 ** np.arange(-249, 250)
# The mode is sought by zooming in on the best point of a grid this many times,
_ZOOMS = 12
# with this many new points each time.
_POINTS_PER_ZOOM = 64
# Outer panels are dropped if their log mass is this far below the largest, where the mass would underflow.
_LOG_MASS_RANGE = 700
# A panel is halved until that changes the total mass by less than this share.
_TOLERANCE = 1e-14
_MOST_HALVINGS = 30
_MOST_PANELS = 4000

# To mix another distribution over this one, panels with more mass than this are cut into pieces.
_LEAST_MASS_TO_CUT = 1e-12
_MOST_PIECES_PER_PANEL = 200
_MOST_PIECES = 2000

# The mode of an angle is sought at every half degree.
_CIRCLE_GRID_POINTS = 721
# Added to the mean resultant, so that a uniform angle has its mean at the centre and not wherever rounding points.
_RESULTANT_NUDGE = 1e-14
# With a mean resultant shorter than this an angle is uniform, and its circular variance is infinite.
_LEAST_RESULTANT = 1e-12


def _gauss_rule(left: Array, right: Array) -> tuple[Array, Array]:
    """Return the Gauss-Legendre nodes and weights of each panel, both shaped (..., node)."""
    half_width = (right - left)[..., None] / 2
    return left[..., None] + half_width * (1 + _GAUSS_NODES), half_width * _GAUSS_WEIGHTS


class Tabulated(Univariate):
    """The distribution on [lower, upper] whose density is proportional to exp(log_kernel(x)).

    `hints` are points near which the kernel may change quickly. `log_normaliser` is the log of the kernel's integral,
    and `relative_error` estimates that integral's error.
    """

    def __init__(
        self,
        log_kernel: Callable[[Array], Array],
        lower: float,
        upper: float,
        hints: Iterable[float] = (),
        tolerance: float = _TOLERANCE,
    ) -> None:
        self._raw_log_kernel = log_kernel
        self._lower = lower
        self._upper = upper
        anchors = [point for point in (lower, upper, 0.0, *hints) if np.isfinite(point) and lower <= point <= upper]
        self.mode = self._find_mode(self._geometric_grid(anchors))

        edges = self._geometric_grid([*anchors, self.mode])
        log_masses = self._rough_log_masses(edges)
        # Every mass is divided by exp(_log_scale): at first the largest panel's, and in the end the total.
        self._log_scale = log_masses.max()
        if not np.isfinite(self._log_scale):
            raise InputError("the prior gives no probability to any value that the data allow")
        kept = np.flatnonzero(log_masses > self._log_scale - _LOG_MASS_RANGE)
        self._edges, self._masses, error = self._refine(edges[kept[0] : kept[-1] + 2], tolerance)

        total = self._masses.sum()
        self._masses /= total
        self.log_normaliser = float(self._log_scale + np.log(total))
        self._log_scale = self.log_normaliser
        self.relative_error = float(error / total + np.spacing(max(1, abs(self.log_normaliser))))

    def _log_kernel(self, x: Array) -> Array:
        """Return the log kernel, with minus infinity in place of NaN."""
        with np.errstate(all="ignore"):
            values = self._raw_log_kernel(x)
        return np.where(np.isnan(values), -np.inf, values)

    def _geometric_grid(self, anchors: list[float]) -> Array:
        """Return sorted points within the bounds, whose spacing grows with the distance from each anchor."""
        offsets = np.concatenate([-_DISTANCES, [0], _DISTANCES])
        points = np.unique(np.add.outer(anchors, offsets))
        return points[(points >= self._lower) & (points <= self._upper)]

    def _find_mode(self, grid: Array) -> float:
        for _ in range(_ZOOMS):
            best = int(np.argmax(self._log_kernel(grid)))
            peak = grid[best]
            left = grid[max(best - 1, 0)]
            right = grid[min(best + 1, len(grid) - 1)]
            grid = np.union1d(np.linspace(left, right, _POINTS_PER_ZOOM), [peak])
        return float(peak)

    def _rough_log_masses(self, edges: Array) -> Array:
        """Estimate each panel's log mass from its width and the higher of its two edges."""
        log_heights = self._log_kernel(edges)
        # A kernel that is unbounded at an edge must not set the scale, so that panel is judged by its other edge.
        log_heights[log_heights == np.inf] = -np.inf
        return np.maximum(log_heights[:-1], log_heights[1:]) + np.log(np.diff(edges))

    def _node_masses(self, left: Array, right: Array) -> tuple[Array, Array]:
        """Return each panel's nodes and the mass that they carry, both shaped (..., node)."""
        nodes, weights = _gauss_rule(left, right)
        with np.errstate(all="ignore"):
            masses = np.exp(self._log_kernel(nodes) - self._log_scale + np.log(weights))
        return nodes, np.where(np.isfinite(masses), masses, 0)

    def _mass_between(self, left: Array, right: Array) -> Array:
        _, masses = self._node_masses(left, right)
        return masses.sum(axis=-1)

    def _refine(self, edges: Array, tolerance: float) -> tuple[Array, Array, float]:
        """Halve the panels whose mass is in doubt. Return the new edges, each panel's mass, and the total error."""
        # Rounding in a large log kernel sets a floor that no refinement gets under.
        attainable = tolerance + 4 * np.spacing(abs(self._log_scale))
        for halvings in range(_MOST_HALVINGS + 1):
            left = edges[:-1]
            right = edges[1:]
            middle = (left + right) / 2
            masses = self._mass_between(left, middle) + self._mass_between(middle, right)
            errors = np.abs(masses - self._mass_between(left, right))
            is_rough = errors > attainable * masses.sum()
            if not is_rough.any() or halvings == _MOST_HALVINGS or len(edges) > _MOST_PANELS:
                break
            edges = np.union1d(edges, middle[is_rough])
        return edges, masses, errors.sum()

    def nodes(self) -> tuple[Array, Array]:
        """Return quadrature nodes for this distribution, and their weights, which sum to one."""
        return self._nodes_on(self._edges)

    def _nodes_on(self, edges: Array) -> tuple[Array, Array]:
        nodes, masses = self._node_masses(edges[:-1], edges[1:])
        has_mass = masses > 0
        return nodes[has_mass], masses[has_mass] / masses.sum()

    def compound(self, given: Callable[[Array], Distribution], sd: float | None = None) -> Compound:
        """Return the distribution `given(value)`, mixed over the values of this one.

        Panels are cut until the mean of `given` moves by about one of its sds across each. Pass that `sd` if the value
        is only a location for `given`, and its moments are slow to compute.
        """
        panels = np.flatnonzero(self._masses > _LEAST_MASS_TO_CUT)
        left = self._edges[panels]
        right = self._edges[panels + 1]
        with np.errstate(all="ignore"):
            if sd:
                widths_in_sds = (right - left) / sd
            else:
                at_left = given(left)
                at_right = given(right)
                widths_in_sds = np.abs(at_right.mean() - at_left.mean()) / np.maximum(at_left.std(), at_right.std())
        pieces = np.clip(np.nan_to_num(np.ceil(widths_in_sds), nan=2), 1, _MOST_PIECES_PER_PANEL)
        affordable_share = min(1, _MOST_PIECES / pieces.sum())
        pieces = np.ceil(pieces * affordable_share).astype(int)
        cuts = [np.linspace(start, end, count + 1) for start, end, count in zip(left, right, pieces, strict=True)]
        nodes, weights = self._nodes_on(np.unique(np.concatenate([self._edges, *cuts])))
        return Compound(nodes, weights, given)

    def support(self) -> tuple[float, float]:
        return self._lower, self._upper

    def logpdf(self, x: Values) -> Values:
        x = np.asarray(x, dtype=float)
        is_inside = (x >= self._lower) & (x <= self._upper)
        return np.where(is_inside, self._log_kernel(x) - self.log_normaliser, -np.inf)[()]

    def _locate(self, x: Values) -> tuple[Array, Array]:
        """Return x clipped to the panels' range, and the index of the panel that holds it."""
        x = np.clip(np.asarray(x, dtype=float), self._edges[0], self._edges[-1])
        panel = np.searchsorted(self._edges, x, side="right") - 1
        return x, np.clip(panel, 0, len(self._masses) - 1)

    def cdf(self, x: Values) -> Values:
        x, panel = self._locate(x)
        mass_below_edge = np.concatenate([[0], np.cumsum(self._masses)])
        return np.minimum(mass_below_edge[panel] + self._mass_between(self._edges[panel], x), 1)

    def sf(self, x: Values) -> Values:
        x, panel = self._locate(x)
        mass_above_edge = np.concatenate([np.cumsum(self._masses[::-1])[::-1], [0]])
        return np.minimum(mass_above_edge[panel + 1] + self._mass_between(x, self._edges[panel + 1]), 1)

    def ppf(self, q: Values) -> Values:
        q = np.asarray(q, dtype=float)
        panel = np.minimum(np.searchsorted(np.cumsum(self._masses), q), len(self._masses) - 1)
        left = self._edges[panel]
        right = self._edges[panel + 1]
        root = find_root(lambda x, level: self.cdf(x) - level, (left, right), args=(q,)).x
        # Rounding can leave a level that sits on a panel's edge without a sign change.
        nearest_edge = np.where(self.cdf(left) >= q, left, right)
        quantiles = np.where(np.isnan(root), nearest_edge, root)
        return with_ends(q, quantiles, self._lower, self._upper)

    def mean(self) -> float:
        nodes, weights = self.nodes()
        return self.mode + weighted_moment(weights, nodes - self.mode)

    def var(self) -> float:
        nodes, weights = self.nodes()
        return weighted_moment(weights, (nodes - self.mean()) ** 2)


def wrapped(angle: Values, centre: float = 0.0) -> Values:
    """Return the same angle, within pi of `centre`."""
    return angle - 2 * np.pi * np.round((angle - centre) / (2 * np.pi))


class Circular(Tabulated):
    """The distribution of an angle, on the turn that is centred at `centre`. Its mean and sd are the circular ones."""

    def __init__(self, log_kernel: Callable[[Array], Array], centre: float) -> None:
        self.centre = centre
        super().__init__(log_kernel, centre - np.pi, centre + np.pi, hints=[centre, -np.pi, np.pi])

    @classmethod
    def about_mode(cls, log_kernel: Callable[[Array], Array]) -> "Circular":
        """Return the distribution on the turn that is centred near its mode."""
        grid = np.linspace(-np.pi, np.pi, _CIRCLE_GRID_POINTS)
        return cls(log_kernel, float(grid[np.argmax(log_kernel(grid))]))

    def logpdf(self, x: Values) -> Values:
        return super().logpdf(wrapped(np.asarray(x), self.centre))

    def mean(self) -> float:
        """Return the direction of the mean resultant, E[exp(ix)]."""
        nodes, weights = self.nodes()
        resultant = weights @ np.exp(1j * (nodes - self.centre))
        return self.centre + float(np.angle(resultant + _RESULTANT_NUDGE))

    def var(self) -> float:
        """Return −2 log R, where R is the length of the mean resultant."""
        nodes, weights = self.nodes()
        # This is 1 − R, in a form that keeps its digits for a narrow distribution.
        shortfall = weights @ (2 * np.sin((nodes - self.mean()) / 2) ** 2)
        return float(-2 * np.log1p(-shortfall)) if shortfall < 1 - _LEAST_RESULTANT else np.inf


def comparable(distribution: Distribution, values: Values) -> Values:
    """Return values as the distribution's CDF takes them: angles are moved onto its turn."""
    return wrapped(values, distribution.centre) if isinstance(distribution, Circular) else values


def sample_moments(distribution: Distribution, values: Array) -> tuple[float, float]:
    """Return the mean and sd of draws, which are the circular ones if the distribution is of an angle."""
    with np.errstate(all="ignore"):
        if isinstance(distribution, Circular):
            return float(comparable(distribution, stats.circmean(values))), float(stats.circstd(values))
        return float(np.mean(values)), float(np.std(values, ddof=min(1, values.size - 1)))
