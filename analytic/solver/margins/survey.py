"""Means and variances. A coarse set of nodes that reaches far out supplies the tails, and says if they diverge."""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Step
from conjcheck.analytic.solver.grids.lattice import Lattice
from conjcheck.analytic.solver.grids.nodes import Nodes
from conjcheck.analytic.solver.margins import links
from conjcheck.analytic.solver.margins.mixtures import Atoms, Gridded, Mixture
from conjcheck.analytic.solver.search.tails import Rays, finite_along, finite_moments


def _ridges(nodes: Lattice) -> Array:
    """Marks the heaviest nodes in each slice across each axis, away from the centre. They carry the tails."""
    kept = np.zeros(nodes.size, dtype=bool)
    for t in nodes.t.T:
        layer = np.rint(t / nodes.step)
        order = np.lexsort((-nodes.log_weights, layer))
        rank = np.arange(nodes.size) - np.searchsorted(layer[order], layer[order])
        kept[order[rank < 6 * nodes.dimensions * min(nodes.patches.count, 10)]] = True
    return kept & (nodes.log_weights < nodes.log_weights.max() - 3)


class Survey(Nodes):
    """The outer nodes of a deep lattice, if there is one, and then the ends of the rays."""

    floor = 0.0

    def __init__(self, nodes: Nodes, rays: Rays) -> None:
        outer = _ridges(nodes) if isinstance(nodes, Lattice) else nodes.edge
        self.patches, self.rays, self.order, self.count = nodes.patches, rays, nodes.order, int(outer.sum())
        ends = rays.log_masses.size
        self.points = np.hstack([nodes.points[:, outer], rays.points.reshape(len(rays.points), ends)])
        self.size = self.count + ends
        self.log_weights = np.r_[nodes.log_weights[outer], np.full(ends, -np.inf)]
        self.weights, self.edge = np.exp(self.log_weights), np.r_[nodes.edge[outer], np.zeros(ends, dtype=bool)]
        self.depth = nodes.log_weights.max() - self.log_weights

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        raise TypeError("a survey covers only the tails")

    def describe(self) -> str:
        return f"{self.size:,} nodes in the tails"


def _outcomes(mixture: Mixture | Atoms, steps: Sequence[Step]) -> tuple[Array, Array]:
    values, log_weights = mixture.outcomes(any(name != "affine" for name, _, _ in steps))
    values = links.forward(steps, values)
    return values, np.where(np.isnan(values), -np.inf, log_weights + mixture.nodes.log_weights[:, None])


def _sums(values: Array, log_weights: Array, centre: float) -> Array:
    weights = np.exp(log_weights).ravel()
    offsets = np.where(weights > 0, values.ravel() - centre, 0)
    return np.array([weights.sum(), weights @ offsets, (weights * offsets) @ offsets])


def moments(
    current: Mixture | Atoms,
    previous: Mixture | Atoms,
    far: Mixture | Atoms | None,
    steps: Sequence[Step],
    middle: Array,
) -> tuple[float, float, float]:
    """The mean and variance, each infinite if it does not exist, and their change as a share of the spread.

    `middle` holds three central quantiles.
    """
    centre, scale = float(middle[1]), float(abs(middle[2] - middle[0]) / 2) or 1.0
    values, log_weights = _outcomes(current, steps)
    sums, before = _sums(values, log_weights, centre), _sums(*_outcomes(previous, steps), centre)
    finite = 2
    if isinstance(current, Gridded):
        ends = np.zeros(values.shape, dtype=bool)
        ends[:, [0, -1]] = current.nodes.weights[:, None] > 1e-4 / current.nodes.size
        finite = finite_moments(np.abs(values - centre).ravel() / scale, log_weights.ravel(), ends.ravel())
    changes = np.abs(sums - before)[1:] / [np.sqrt(sums[2]), 2 * sums[2]]
    drift = abs(sums[1] - before[1]) / max(scale, abs(sums[1]))
    if far is not None and isinstance(survey := far.nodes, Survey):
        values, log_weights = _outcomes(far, steps)
        sizes = np.abs(values - centre) / scale
        edge = np.broadcast_to(survey.edge[:, None], sizes.shape)
        finite = min(finite, finite_moments(sizes.ravel(), log_weights.ravel(), edge.ravel()))
        at_ends = np.sqrt((np.exp(far.outcomes(sizes.shape[1] > 2)[1]) * sizes**2)[survey.count :].sum(axis=1))
        finite = min(finite, finite_along(survey.rays, at_ends.reshape(-1, 2)))
        if isinstance(current.nodes, Lattice):
            beyond = survey.depth > current.nodes.drop + 1
            sums += _sums(values[beyond], log_weights[beyond], centre)
    shift, square = sums[1:] / sums[0]
    change = float(np.nan_to_num([0, drift, changes.max()][finite], nan=1.0))
    # Sums that will not settle have a pole inside, as the mean of a ratio may.
    if change > 0.03:
        finite = int(finite == 2 and drift < 0.01)
    return centre + shift if finite else np.inf, max(square - shift**2, 0.0) if finite == 2 else np.inf, change
