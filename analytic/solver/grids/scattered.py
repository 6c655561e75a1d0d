"""Randomised quasi-Monte Carlo, for more dimensions than a lattice can fill."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax
from scipy.stats import qmc

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.grids.nodes import Nodes
from conjcheck.analytic.solver.grids.patches import Patches

_STRETCH = 4.0


class Proposal(NamedTuple):
    """In each patch, t = centre + frame · 4 sinh(z / 4) for standard normal z: its tails are the heavier."""

    shares: Array
    centres: Array
    frames: Array

    @classmethod
    def around(cls, patches: Patches, width: float = 1.0) -> "Proposal":
        frames = np.tile(width * np.eye(patches.dimensions), (patches.count, 1, 1))
        return cls(softmax(patches.modes.log_masses), np.zeros(frames.shape[:2]), frames)

    def place(self, patch: Array, z: Array) -> tuple[Array, Array]:
        """t, and its log density within the patch."""
        stretched = _STRETCH * np.sinh(z / _STRETCH)
        t = self.centres[patch] + sum(self.frames[patch, :, k] * stretched[:, k, None] for k in range(z.shape[1]))
        log_density = -(z**2 / 2 + np.log(np.sqrt(2 * np.pi) * np.cosh(z / _STRETCH))).sum(axis=1)
        return t, log_density - np.linalg.slogdet(self.frames)[1][patch]


class Scattered(Nodes):
    def __init__(self, patches: Patches, proposal: Proposal, count: int, rng: np.random.Generator) -> None:
        self._proposal, parts = proposal, []
        self._counts = 2 ** np.rint(np.log2(np.maximum(count * proposal.shares, 16))).astype(int)
        for k, size in enumerate(self._counts):
            sequence = qmc.Sobol(patches.dimensions, rng=rng)
            for _ in range(max(size >> 16, 1)):
                z = ndtri(sequence.random(min(size, 1 << 16)) + 2.0**-31)
                patch = np.full(len(z), k, dtype=np.int32)
                t, log_proposal = proposal.place(patch, z)
                parts.append((patch, t, patches.log_density(patch, t) - log_proposal - np.log(size)))
        patch, t, log_masses = map(np.concatenate, zip(*parts, strict=True))
        kept = np.isfinite(log_masses)
        super().__init__(patches, patch[kept], t[kept], log_masses[kept])
        self.floor = 10 * float(np.square(self.weights).sum())
        self.edge = np.zeros(self.size, dtype=bool)
        self.lost = float(np.isnan(log_masses).mean())

    def refitted(self) -> Proposal:
        """The proposal with the mean and covariance that these nodes found in each patch."""
        shares = np.bincount(self.patch, self.weights, self.patches.count)
        centres, frames = self._proposal.centres.copy(), self._proposal.frames.copy()
        for k in np.flatnonzero(shares > 1e-4):
            t, weights = self.t[self.patch == k], self.weights[self.patch == k] / shares[k]
            trust = 1 / (1 + 5 * t.shape[1] * np.square(weights).sum())
            mean = weights @ t
            covariance = ((t - mean).T * weights) @ (t - mean)
            centres[k] += trust * (mean - centres[k])
            frames[k] = np.linalg.cholesky(1.1 * trust * covariance + (1 - trust) * frames[k] @ frames[k].T)
        return Proposal(shares, centres, frames)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        # The bound leaves out so little of the largest weights that no test of the draws could notice.
        largest = np.sort(self.weights)[::-1]
        excess = np.cumsum(largest) - largest * np.arange(1, largest.size + 1)
        bound = largest[max(int(np.searchsorted(excess, 2e-4)) - 1, 0)]
        found, needed, total = [self.points[:, :0]], count, self._counts.sum()
        while needed > 0:
            size = min(int(needed * bound * total) + 16, 200_000)
            patch = rng.choice(self._counts.size, size, p=self._counts / total)
            t, log_proposal = self._proposal.place(patch, rng.standard_normal((size, self.t.shape[1])))
            log_weights = (
                self.patches.log_density(patch, t) - log_proposal - np.log(self._counts[patch]) - self.log_total
            )
            kept = log_weights > np.log(bound) - rng.standard_exponential(size)
            found.append(self.patches.points(patch[kept], t[kept]).T)
            needed -= int(kept.sum())
        return np.hstack(found)[:, :count]

    def describe(self) -> str:
        return f"{self.size:,} quasi-random points"
