"""A distribution known only by its unnormalised log density, integrated in logs."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import stats
from scipy.optimize.elementwise import find_root

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.distributions.base import Distribution, Univariate, weighted_moment
from conjcheck.analytic.distributions.mixture import Compound

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_LADDER = 4.0 ** np.arange(-249, 250)
_TOLERANCE = 1e-14
_MOST_PANELS = 4000
_MOST_PIECES = 2000


def _gauss(left: Array, right: Array) -> tuple[Array, Array]:
    half = (right - left)[..., None] / 2
    return left[..., None] + half * (1 + _NODES), half * _WEIGHTS


class Tabulated(Univariate):
    """Adaptive Gauss-Legendre panels that widen geometrically from the mode, the bounds and any hints.

    That spacing meets a peak of any width, and a tail of any weight, without being told a scale.
    """

    def __init__(
        self,
        log_kernel: Callable[[Array], Array],
        lower: float,
        upper: float,
        hints: Iterable[float] = (),
        tolerance: float = _TOLERANCE,
    ) -> None:
        self._kernel, self._bounds, self._tolerance = log_kernel, (lower, upper), tolerance
        anchors = [point for point in (lower, upper, 0.0, *hints) if np.isfinite(point) and lower <= point <= upper]
        self.mode = self._climb(self._ladders(anchors))
        edges = self._ladders([*anchors, self.mode])
        heights = self._log_kernel(edges)
        # Judged per panel, so that a kernel that is unbounded at an edge does not set the scale.
        heights[heights == np.inf] = -np.inf
        sizes = np.maximum(heights[:-1], heights[1:]) + np.log(np.diff(edges))
        self._shift = sizes.max()
        if not np.isfinite(self._shift):
            raise InputError("the prior gives no probability to any value that the data allow")
        alive = np.flatnonzero(sizes > self._shift - 700)
        self._edges, self._masses, error = self._refined(edges[alive[0] : alive[-1] + 2])
        total = self._masses.sum()
        self.log_normaliser = self._shift = float(self._shift + np.log(total))
        self.relative_error = float(error / total + np.spacing(max(1, abs(self._shift))))
        self._masses /= total

    def _log_kernel(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            values = self._kernel(x)
        return np.where(np.isnan(values), -np.inf, values)

    def _ladders(self, anchors: list[float]) -> Array:
        points = np.unique(np.add.outer(anchors, np.concatenate([-_LADDER, [0], _LADDER])))
        return points[(points >= self._bounds[0]) & (points <= self._bounds[1])]

    def _climb(self, grid: Array) -> float:
        for _ in range(12):
            best = int(np.argmax(self._log_kernel(grid)))
            peak = grid[best]
            grid = np.union1d(np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 64), [peak])
        return float(peak)

    def _weighted(self, left: Array, right: Array) -> tuple[Array, Array]:
        nodes, weights = _gauss(left, right)
        with np.errstate(all="ignore"):
            masses = np.exp(self._log_kernel(nodes) - self._shift + np.log(weights))
        return nodes, np.where(np.isfinite(masses), masses, 0)

    def _mass(self, left: Array, right: Array) -> Array:
        return self._weighted(left, right)[1].sum(axis=-1)

    def _refined(self, edges: Array) -> tuple[Array, Array, float]:
        # Rounding in a large log kernel sets a floor that no refinement gets under.
        floor = self._tolerance + 4 * np.spacing(abs(self._shift))
        for remaining in range(30, -1, -1):
            left, right = edges[:-1], edges[1:]
            middle = (left + right) / 2
            masses = self._mass(left, middle) + self._mass(middle, right)
            errors = np.abs(masses - self._mass(left, right))
            rough = errors > floor * masses.sum()
            if not rough.any() or not remaining or len(edges) > _MOST_PANELS:
                break
            edges = np.union1d(edges, middle[rough])
        return edges, masses, errors.sum()

    def nodes(self) -> tuple[Array, Array]:
        return self._nodes_on(self._edges)

    def _nodes_on(self, edges: Array) -> tuple[Array, Array]:
        nodes, weights = self._weighted(edges[:-1], edges[1:])
        return nodes[weights > 0], weights[weights > 0] / weights.sum()

    def compound(self, given: Callable[[Array], Distribution], sd: float | None = None) -> Compound:
        """`given(value)` mixed over this distribution, on panels no wider than `given` can tell apart.

        `sd` is for a `given` that only moves with the value, and whose moments are slow.
        """
        felt = np.flatnonzero(self._masses > 1e-12)
        left, right = self._edges[felt], self._edges[felt + 1]
        with np.errstate(all="ignore"):
            start, end = given(left), given(right)
            moved = right - left if sd else np.abs(end.mean() - start.mean())
            widths = moved / (sd or np.maximum(start.std(), end.std()))
        pieces = np.clip(np.nan_to_num(np.ceil(widths), nan=2), 1, 200)
        pieces = np.ceil(pieces * min(1, _MOST_PIECES / pieces.sum())).astype(int)
        cuts = [np.linspace(a, b, count + 1) for a, b, count in zip(left, right, pieces, strict=True)]
        return Compound(*self._nodes_on(np.unique(np.concatenate([self._edges, *cuts]))), given)

    def support(self) -> tuple[float, float]:
        return self._bounds

    def logpdf(self, x: Values) -> Values:
        x = np.asarray(x, dtype=float)
        inside = (x >= self._bounds[0]) & (x <= self._bounds[1])
        return np.where(inside, self._log_kernel(x) - self.log_normaliser, -np.inf)[()]

    def _panel(self, x: Values) -> tuple[Array, Array]:
        x = np.clip(np.asarray(x, dtype=float), self._edges[0], self._edges[-1])
        return x, np.clip(np.searchsorted(self._edges, x, side="right") - 1, 0, len(self._masses) - 1)

    def cdf(self, x: Values) -> Values:
        x, panel = self._panel(x)
        before = np.concatenate([[0], np.cumsum(self._masses)])
        return np.minimum(before[panel] + self._mass(self._edges[panel], x), 1)

    def sf(self, x: Values) -> Values:
        x, panel = self._panel(x)
        after = np.concatenate([np.cumsum(self._masses[::-1])[::-1], [0]])
        return np.minimum(after[panel + 1] + self._mass(x, self._edges[panel + 1]), 1)

    def ppf(self, q: Values) -> Values:
        q = np.asarray(q, dtype=float)
        panel = np.minimum(np.searchsorted(np.cumsum(self._masses), q), len(self._masses) - 1)
        left, right = self._edges[panel], self._edges[panel + 1]
        root = find_root(lambda x, level: Tabulated.cdf(self, x) - level, (left, right), args=(q,)).x
        # Rounding can leave a level that sits on a panel's edge without a sign change.
        edge = np.where(Tabulated.cdf(self, left) >= q, left, right)
        found = np.where(np.isnan(root), edge, root)
        return np.select([q == 0, q == 1, (q > 0) & (q < 1), True], [*self._bounds, found, np.nan])[()]

    def mean(self) -> float:
        nodes, weights = self.nodes()
        return self.mode + weighted_moment(weights, nodes - self.mode)

    def var(self) -> float:
        nodes, weights = self.nodes()
        return weighted_moment(weights, (nodes - self.mean()) ** 2)


def wrapped(angle: Values, centre: float = 0.0) -> Values:
    """The same angle, within pi of `centre`."""
    return angle - 2 * np.pi * np.round((angle - centre) / (2 * np.pi))


class Circular(Tabulated):
    """An angle, on the turn centred at `centre`. Its mean and sd are the circular ones."""

    def __init__(self, log_kernel: Callable[[Array], Array], centre: float) -> None:
        self.centre = centre
        super().__init__(log_kernel, centre - np.pi, centre + np.pi, [centre, -np.pi, np.pi])

    @classmethod
    def about_mode(cls, log_kernel: Callable[[Array], Array]) -> "Circular":
        grid = np.linspace(-np.pi, np.pi, 721)
        return cls(log_kernel, float(grid[np.argmax(log_kernel(grid))]))

    def logpdf(self, x: Values) -> Values:
        return super().logpdf(wrapped(np.asarray(x), self.centre))

    def mean(self) -> float:
        nodes, weights = self.nodes()
        return self.centre + float(np.angle(weights @ np.exp(1j * (nodes - self.centre)) + 1e-14))

    def var(self) -> float:
        nodes, weights = self.nodes()
        shortfall = weights @ (2 * np.sin((nodes - self.mean()) / 2) ** 2)
        return float(-2 * np.log1p(-shortfall)) if shortfall < 1 - 1e-12 else np.inf


def comparable(distribution: Distribution, values: Values) -> Values:
    """Values as the distribution's CDF takes them: angles are moved onto its turn."""
    return wrapped(values, distribution.centre) if isinstance(distribution, Circular) else values


def sample_moments(distribution: Distribution, values: Array) -> tuple[float, float]:
    """The mean and sd of draws, defined as the distribution defines its own."""
    with np.errstate(all="ignore"):
        if isinstance(distribution, Circular):
            return float(comparable(distribution, stats.circmean(values))), float(stats.circstd(values))
        return float(np.mean(values)), float(np.std(values, ddof=min(1, values.size - 1)))
