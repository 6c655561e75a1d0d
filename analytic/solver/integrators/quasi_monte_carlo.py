"""Randomised quasi-Monte Carlo, for more dimensions than a lattice can fill: ∫ p ≈ (1 / n) Σ p(xᵢ) / q(xᵢ).

The xᵢ are scrambled Sobol points (Owen, 1995) carried through the proposal q, which each pass fits to the last one's
moments (Oh and Berger, 1992).
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax
from scipy.stats import qmc

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.reference import CdfError, Weighting
from conjcheck.analytic.solver.integrators.budget import Outlook
from conjcheck.analytic.solver.integrators.importance.weights import MOST_PARETO_K, effective_size, pareto_k
from conjcheck.analytic.solver.integrators.refinement import Pass, Refinement
from conjcheck.analytic.solver.memory import most_nodes
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

_DIMENSIONS, _TIGHTEST = range(6, 13), 5e-4
# The proposal is normal to about this many sds, and heavier beyond.
_STRETCH = 4.0
# A refitted covariance is widened by this factor, since too narrow a proposal costs more than too wide a one.
_WIDENING = 1.1
# A patch is refitted if it holds the first share, and a fit is half trusted from so many effective points a dimension.
_LEAST_REFITTED, _POINTS_TO_TRUST = 1e-4, 5
# A tail is known down to the mass of this many effective points.
_LEAST_POINTS = 10
# A point that would weigh so many times the average lies where the proposal next to never goes.
_MOST_WEIGHT = 300
# A draw's envelope leaves out this much mass, which no test of the draws could notice.
_UNCOVERED = 2e-4


class Proposal(NamedTuple):
    """In each patch, t = centre + frame · 4 sinh(z / 4) for standard normal z: its tails are the heavier."""

    shares: Array
    centres: Array
    frames: Array

    @classmethod
    def around(cls, partition: PartitionOfUnity, width: float = 1.0) -> "Proposal":
        frames = np.tile(width * np.eye(partition.dimensions), (partition.count, 1, 1))
        return cls(softmax(partition.modes.log_masses), np.zeros(frames.shape[:2]), frames)

    def place(self, patch: Array, z: Array) -> tuple[Array, Array]:
        """t, and its log density within the patch."""
        stretched = _STRETCH * np.sinh(z / _STRETCH)
        t = self.centres[patch] + sum(self.frames[patch, :, k] * stretched[:, k, None] for k in range(z.shape[1]))
        return t, self._log_density(patch, z)

    def log_density(self, patch: Array, t: Array) -> Array:
        stretched = np.einsum("nij,nj->ni", np.linalg.inv(self.frames)[patch], t - self.centres[patch])
        return self._log_density(patch, _STRETCH * np.arcsinh(stretched / _STRETCH))

    def _log_density(self, patch: Array, z: Array) -> Array:
        log_density = -(z**2 / 2 + np.log(np.sqrt(2 * np.pi) * np.cosh(z / _STRETCH))).sum(axis=1)
        return log_density - np.linalg.slogdet(self.frames)[1][patch]


class SobolPoints(Rule):
    def __init__(self, partition: PartitionOfUnity, proposal: Proposal, count: int, rng: np.random.Generator) -> None:
        self._proposal, parts = proposal, []
        self._counts = 2 ** np.rint(np.log2(np.maximum(count * proposal.shares, 16))).astype(int)
        for k, size in enumerate(self._counts):
            sequence = qmc.Sobol(partition.dimensions, rng=rng)
            for _ in range(max(size >> 16, 1)):
                z = ndtri(sequence.random(min(size, 1 << 16)) + 2.0**-31)
                patch = np.full(len(z), k, dtype=np.int32)
                t, log_proposal = proposal.place(patch, z)
                parts.append((patch, t, partition.log_density(patch, t) - log_proposal - np.log(size)))
        patch, t, log_masses = map(np.concatenate, zip(*parts, strict=True))
        kept = np.isfinite(log_masses)
        super().__init__(partition, patch[kept], t[kept], log_masses[kept])
        self.floor = _LEAST_POINTS * float(np.square(self.weights).sum())
        self.lost = float(np.isnan(log_masses).mean())

    def refitted(self) -> Proposal:
        """The proposal with the mean and covariance that these nodes found in each patch."""
        shares = np.bincount(self.patch, self.weights, self.partition.count)
        centres, frames = self._proposal.centres.copy(), self._proposal.frames.copy()
        for k in np.flatnonzero(shares > _LEAST_REFITTED):
            t, weights = self.t[self.patch == k], self.weights[self.patch == k] / shares[k]
            trust = 1 / (1 + _POINTS_TO_TRUST * t.shape[1] * np.square(weights).sum())
            mean = weights @ t
            covariance = ((t - mean).T * weights) @ (t - mean)
            centres[k] += trust * (mean - centres[k])
            frames[k] = np.linalg.cholesky(_WIDENING * trust * covariance + (1 - trust) * frames[k] @ frames[k].T)
        return Proposal(shares, centres, frames)

    def sees(self, patch: Array, t: Array, log_densities: Array) -> Array:
        log_weights = log_densities - self._proposal.log_density(patch, t) - np.log(self._counts[patch])
        return log_weights - self.log_total < np.log(_MOST_WEIGHT / self.size)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        largest = np.sort(self.weights)[::-1]
        excess = np.cumsum(largest) - largest * np.arange(1, largest.size + 1)
        bound = largest[max(int(np.searchsorted(excess, _UNCOVERED)) - 1, 0)]
        found, needed, total = [self.points[:, :0]], count, self._counts.sum()
        while needed > 0:
            size = min(int(needed * bound * total) + 16, 200_000)
            patch = rng.choice(self._counts.size, size, p=self._counts / total)
            t, log_proposal = self._proposal.place(patch, rng.standard_normal((size, self.t.shape[1])))
            log_weights = (
                self.partition.log_density(patch, t) - log_proposal - np.log(self._counts[patch]) - self.log_total
            )
            kept = log_weights > np.log(bound) - rng.standard_exponential(size)
            found.append(self.partition.points(patch[kept], t[kept]).T)
            needed -= int(kept.sum())
        return np.hstack(found)[:, :count]

    def describe(self) -> str:
        return f"{self.size:,} quasi-random points"


class QuasiMonteCarlo(Refinement[SobolPoints]):
    title = "Quasi-Monte Carlo"
    most_dimensions, safety, is_noisy = _DIMENSIONS[-1], 1.5, True

    @classmethod
    def takes(cls, dimensions: int, tolerance: float) -> bool:
        return dimensions in _DIMENSIONS and tolerance >= _TIGHTEST

    @property
    def outlook(self) -> Outlook:
        return Outlook(600_000, (4.0, 2.8, 2.0, 1.4), lambda _: True)

    def first_look(self, partition: PartitionOfUnity) -> SobolPoints:
        first = SobolPoints(partition, Proposal.around(partition), 1 << 13, self.rng)
        return SobolPoints(partition, first.refitted(), 1 << 14, self.rng)

    def passes(self) -> Iterator[Pass[SobolPoints]]:
        for power in range(15, most_nodes(self.density, has_lines=False).bit_length()):
            make = partial(SobolPoints, self.last.partition, self.last.refitted(), 1 << power, self.rng)
            yield Pass(1 << power, self.last.density, make)

    def errors(self, changes: dict[str, float]) -> dict[str, CdfError]:
        # One entry's change may be small by luck, so each gets the largest.
        size = effective_size(self.last.log_weights)
        return dict.fromkeys(changes, CdfError(max(changes.values(), default=0.0), 0.0, size, size))

    def weighting(self, nodes: SobolPoints, changes: dict[str, float]) -> Weighting:
        if not (shape := pareto_k(nodes.log_weights)) < MOST_PARETO_K:
            raise OutOfReach(f"the weights were too uneven to trust (Pareto k {shape:.2f})")
        return Weighting(effective_size(nodes.log_weights), shape, 2 * self.tolerance)
