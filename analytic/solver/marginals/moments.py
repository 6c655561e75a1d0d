"""Means and variances. A coarse set of nodes that reaches far out supplies the tails, and says if they diverge."""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Step
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.mixtures import Mixture
from conjcheck.analytic.solver.nodes.base import Nodes
from conjcheck.analytic.solver.search.tails import Rays, finite_along, finite_moments


class TailNodes(Nodes):
    """The outer nodes of a deep lattice, if there is one, and then the ends of the rays."""

    def __init__(self, nodes: Nodes, rays: Rays) -> None:
        outer = nodes.outermost()
        self.partition, self.rays, self.density, self.count = nodes.partition, rays, nodes.density, int(outer.sum())
        ends = rays.log_masses.size
        self.points = np.hstack([nodes.points[:, outer], rays.points.reshape(len(rays.points), ends)])
        self.size = self.count + ends
        self.log_weights = np.r_[nodes.log_weights[outer], np.full(ends, -np.inf)]
        self.weights, self.edge = np.exp(self.log_weights), np.r_[nodes.edge[outer], np.zeros(ends, dtype=bool)]
        self.depth = nodes.log_weights.max() - self.log_weights


def _outcomes(mixture: Mixture, steps: Sequence[Step]) -> tuple[Array, Array]:
    values, log_weights = mixture.outcomes(any(name != "affine" for name, _, _ in steps))
    values = links.forward(steps, values)
    return values, np.where(np.isnan(values), -np.inf, log_weights + mixture.nodes.log_weights[:, None])


def _sums(values: Array, log_weights: Array, centre: float) -> Array:
    weights = np.exp(log_weights).ravel()
    offsets = np.where(weights > 0, values.ravel() - centre, 0)
    return np.array([weights.sum(), weights @ offsets, (weights * offsets) @ offsets])


def moments(
    current: Mixture,
    previous: Mixture,
    far: Mixture | None,
    tail: TailNodes,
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
    if current.is_cut_off:
        ends = np.zeros(values.shape, dtype=bool)
        ends[:, [0, -1]] = current.nodes.weights[:, None] > 1e-4 / current.nodes.size
        finite = finite_moments(np.abs(values - centre).ravel() / scale, log_weights.ravel(), ends.ravel())
    changes = np.abs(sums - before)[1:] / [np.sqrt(sums[2]), 2 * sums[2]]
    drift = abs(sums[1] - before[1]) / max(scale, abs(sums[1]))
    if far is not None:
        values, log_weights = _outcomes(far, steps)
        sizes = np.abs(values - centre) / scale
        edge = np.broadcast_to(tail.edge[:, None], sizes.shape)
        finite = min(finite, finite_moments(sizes.ravel(), log_weights.ravel(), edge.ravel()))
        at_ends = np.sqrt((np.exp(far.outcomes(sizes.shape[1] > 2)[1]) * sizes**2)[tail.count :].sum(axis=1))
        finite = min(finite, finite_along(tail.rays, at_ends.reshape(-1, 2)))
        beyond = tail.depth > current.nodes.drop + 1
        sums += _sums(values[beyond], log_weights[beyond], centre)
    shift, square = sums[1:] / sums[0]
    change = float(np.nan_to_num([0, drift, changes.max()][finite], nan=1.0))
    # Sums that will not settle have a pole inside, as the mean of a ratio may.
    if change > 0.03:
        finite = int(finite == 2 and drift < 0.01)
    return centre + shift if finite else np.inf, max(square - shift**2, 0.0) if finite == 2 else np.inf, change
