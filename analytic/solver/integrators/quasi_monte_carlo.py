"""Randomised quasi-Monte Carlo, for more dimensions than a lattice can fill: ∫ p ≈ (1 / n) Σ p(xᵢ) / q(xᵢ).

The xᵢ are scrambled Sobol points (Owen, 1995) carried through the proposal q, which each pass fits to the last one's
moments (Oh and Berger, 1992).

Importance sampling takes these dimensions too, but cannot stand in at tight tolerances. It plans its memory as for
independent draws, and so refuses a tolerance under about 1e-3 with 6 to 12 parameters. Each pass here is one long Sobol
sequence, whose error falls faster than that of independent draws. It reaches 1e-3 on most smooth posteriors, in a
quarter of the time where both methods can, and 5e-4 on some.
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
from conjcheck.analytic.solver.integrators.importance.weights import (
    MOST_PARETO_K,
    effective_size,
    pareto_k,
    rejection_bound,
)
from conjcheck.analytic.solver.integrators.refinement import Pass, Refinement
from conjcheck.analytic.solver.memory import most_nodes
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

# The dimensions, and the tightest tolerance, that this method takes.
_DIMENSIONS = range(6, 13)
_TIGHTEST = 5e-4
# The points that an easy posterior takes in all its passes.
_USUAL_POINTS = 600_000
# The errors, in tolerances, from which a first long pass is granted, a second, and so on.
_WITHIN_REACH = (4.0, 2.8, 2.0, 1.4)
# The first pass has 2 to this power of points. The two stages of the first look have a quarter and a half of that.
_FIRST_POWER = 15
# The least points for a patch.
_LEAST_IN_PATCH = 16
# The points that are made at once, and the draws that are proposed at once.
_POINTS_AT_ONCE = 2**16
_DRAWS_AT_ONCE = 200_000

# The proposal is normal to about this many sds, and heavier beyond.
_STRETCH = 4.0
# A refitted covariance is widened by this factor, since too narrow a proposal costs more than too wide a one.
_WIDENING = 1.1
# A patch is refitted if it holds more than this share of the mass.
_LEAST_REFITTED = 1e-4
# A fit is half trusted from so many effective points for each dimension.
_POINTS_TO_TRUST = 5
# A tail is known down to the mass of this many effective points.
_LEAST_POINTS = 10
# A point that would weigh so many times the average lies where the proposal next to never goes.
_MOST_WEIGHT = 300
# A draw's envelope leaves out this much mass, which no test of the draws could notice.
_UNCOVERED = 2e-4


class PatchProposal(NamedTuple):
    """In each patch, t = centre + frame · 4 sinh(z / 4) for standard normal z: its tails are the heavier."""

    # Each patch's share of the points.
    shares: Array
    # (patch, coordinate) and (patch, coordinate, axis).
    centres: Array
    frames: Array

    @classmethod
    def around(cls, partition: PartitionOfUnity) -> "PatchProposal":
        """Returns the proposal that follows each patch's own mode and curvature."""
        frames = np.tile(np.eye(partition.dimensions), (partition.count, 1, 1))
        return cls(softmax(partition.modes.log_masses), np.zeros(frames.shape[:2]), frames)

    def place(self, patch: Array, z: Array) -> tuple[Array, Array]:
        """From normal scores (point, axis), returns t (point, coordinate) and its log density within each patch."""
        stretched = _STRETCH * np.sinh(z / _STRETCH)
        offsets = sum(self.frames[patch, :, axis] * stretched[:, axis, None] for axis in range(z.shape[1]))
        return self.centres[patch] + offsets, self._log_density_of_scores(patch, z)

    def log_density(self, patch: Array, t: Array) -> Array:
        """Returns the log density of each point t within its patch."""
        stretched = np.einsum("nij,nj->ni", np.linalg.inv(self.frames)[patch], t - self.centres[patch])
        return self._log_density_of_scores(patch, _STRETCH * np.arcsinh(stretched / _STRETCH))

    def _log_density_of_scores(self, patch: Array, z: Array) -> Array:
        log_density = -(z**2 / 2 + np.log(np.sqrt(2 * np.pi) * np.cosh(z / _STRETCH))).sum(axis=1)
        return log_density - np.linalg.slogdet(self.frames)[1][patch]


class SobolPoints(Rule):
    """About `count` weighted points from a proposal. Each patch has a Sobol sequence of its own."""

    def __init__(
        self, partition: PartitionOfUnity, proposal: PatchProposal, count: int, rng: np.random.Generator
    ) -> None:
        self._proposal = proposal
        # A Sobol sequence is evenly spread only at powers of 2.
        self._counts = 2 ** np.rint(np.log2(np.maximum(count * proposal.shares, _LEAST_IN_PATCH))).astype(int)
        batches = []
        for patch_number, size in enumerate(self._counts):
            sequence = qmc.Sobol(partition.dimensions, rng=rng)
            for _ in range(max(size // _POINTS_AT_ONCE, 1)):
                # The points are multiples of 2⁻³⁰, and half of that keeps them off zero.
                z = ndtri(sequence.random(min(size, _POINTS_AT_ONCE)) + 2.0**-31)
                patch = np.full(len(z), patch_number, dtype=np.int32)
                t, log_proposal = proposal.place(patch, z)
                batches.append((patch, t, partition.log_density(patch, t) - log_proposal - np.log(size)))

        patch, t, log_masses = map(np.concatenate, zip(*batches, strict=True))
        has_mass = np.isfinite(log_masses)
        super().__init__(partition, patch[has_mass], t[has_mass], log_masses[has_mass])
        self.floor = _LEAST_POINTS * float(np.square(self.weights).sum())
        self.lost = float(np.isnan(log_masses).mean())

    def refitted_proposal(self) -> PatchProposal:
        """Returns the proposal with the mean and covariance that these nodes found in each patch."""
        shares = np.bincount(self.patch, self.weights, self.partition.count)
        centres = self._proposal.centres.copy()
        frames = self._proposal.frames.copy()
        for k in np.flatnonzero(shares > _LEAST_REFITTED):
            t = self.t[self.patch == k]
            weights = self.weights[self.patch == k] / shares[k]
            mean = weights @ t
            covariance = ((t - mean).T * weights) @ (t - mean)
            trust = 1 / (1 + _POINTS_TO_TRUST * t.shape[1] * np.square(weights).sum())
            centres[k] += trust * (mean - centres[k])
            frames[k] = np.linalg.cholesky(_WIDENING * trust * covariance + (1 - trust) * frames[k] @ frames[k].T)
        return PatchProposal(shares, centres, frames)

    def _log_weights_at(self, patch: Array, log_densities: Array, log_proposal: Array) -> Array:
        """Returns the log weights that further points would have had among these nodes."""
        return log_densities - log_proposal - np.log(self._counts[patch]) - self.log_total

    def sees(self, patch: Array, t: Array, log_densities: Array) -> Array:
        log_weights = self._log_weights_at(patch, log_densities, self._proposal.log_density(patch, t))
        return log_weights < np.log(_MOST_WEIGHT / self.size)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        bound = rejection_bound(self.weights, _UNCOVERED)
        total = self._counts.sum()
        batches = [self.points[:, :0]]
        needed = count
        while needed > 0:
            size = min(int(needed * bound * total) + 16, _DRAWS_AT_ONCE)
            patch = rng.choice(self._counts.size, size, p=self._counts / total)
            t, log_proposal = self._proposal.place(patch, rng.standard_normal((size, self.t.shape[1])))
            log_weights = self._log_weights_at(patch, self.partition.log_density(patch, t), log_proposal)
            is_accepted = log_weights > np.log(bound) - rng.standard_exponential(size)
            batches.append(self.partition.points(patch[is_accepted], t[is_accepted]).T)
            needed -= int(is_accepted.sum())
        return np.hstack(batches)[:, :count]

    def describe(self) -> str:
        return f"{self.size:,} quasi-random points"


class QuasiMonteCarlo(Refinement[SobolPoints]):
    title = "Quasi-Monte Carlo"
    most_dimensions = _DIMENSIONS[-1]
    safety = 1.5
    is_noisy = True

    @classmethod
    def takes(cls, dimensions: int, tolerance: float) -> bool:
        return dimensions in _DIMENSIONS and tolerance >= _TIGHTEST

    @property
    def outlook(self) -> Outlook:
        return Outlook(_USUAL_POINTS, _WITHIN_REACH, is_smooth=lambda nodes: True)

    def first_look(self, partition: PartitionOfUnity) -> SobolPoints:
        pilot = SobolPoints(partition, PatchProposal.around(partition), 2 ** (_FIRST_POWER - 2), self.rng)
        return SobolPoints(partition, pilot.refitted_proposal(), 2 ** (_FIRST_POWER - 1), self.rng)

    def passes(self) -> Iterator[Pass[SobolPoints]]:
        room = most_nodes(self.density, has_lines=False)
        count = 2**_FIRST_POWER
        while count <= room:
            make = partial(SobolPoints, self.last.partition, self.last.refitted_proposal(), count, self.rng)
            yield Pass(count, self.last.density, make)
            count *= 2

    def errors(self, changes: dict[str, float]) -> dict[str, CdfError]:
        # One entry's change may be small by luck, so each gets the largest.
        ess = effective_size(self.last.log_weights)
        error = CdfError(bias=max(changes.values(), default=0.0), variance=0.0, ess=ess, least_ess=ess)
        return dict.fromkeys(changes, error)

    def weighting(self, nodes: SobolPoints) -> Weighting:
        tail_shape = pareto_k(nodes.log_weights)
        if not tail_shape < MOST_PARETO_K:
            raise OutOfReach(f"the weights were too uneven to trust (Pareto k {tail_shape:.2f})")
        return Weighting(effective_size(nodes.log_weights), tail_shape, log_evidence_error=2 * self.tolerance)
