"""Looks for evidence that a quadrature's means and variances do not exist.

A moment may diverge far out along a ray from a mode, in the tail of a conditional distribution, at a pole, or along a
ridge. Each of these gives paths, which the test in `divergence.py` judges.
"""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.claims import Claim, Claims, cores_by_group
from conjcheck.analytic.solver.marginals.divergence import diverges, last_steps
from conjcheck.analytic.solver.marginals.poles import poles
from conjcheck.analytic.solver.nodes.base import Probes
from conjcheck.analytic.solver.search.tails import DISTANCES, Rays, follow_ridges


def rule_out_infinite_moments(claims: Claims) -> None:
    """Lowers the `highest_order` of each claim whose variance or mean is shown to diverge."""
    unbounded = [claim for claim in claims if not claim.is_bounded]
    _test_along_rays(claims, unbounded, claims.rays)
    _test_within_conditionals(claims, unbounded)
    _test_at_poles(claims, unbounded)

    suspects = [claim for claim in unbounded if claim.highest_order and claim.heavy_sides]
    if suspects:
        sides = sorted({side for claim in suspects for side in claim.heavy_sides})
        ridges = follow_ridges(claims.first_look.density, claims.first_look.partition.modes, sides)
        _test_along_rays(claims, suspects, ridges)


def _judge(claim: Claim, log_masses: Array, log_sizes: Sequence[Array], is_rough: Array | bool = False) -> None:
    """Takes the evidence of some paths. `log_sizes` has the k-th root of E|f − centre|ᵏ (path, step), for k = 1, 2."""
    while claim.highest_order:
        relative_sizes = log_sizes[claim.highest_order - 1] - np.log(claim.scale)
        if not diverges(claim.highest_order, log_masses, relative_sizes, is_rough):
            return
        claim.highest_order -= 1


def _test_along_rays(claims: Claims, tested: Sequence[Claim], rays: Rays) -> None:
    """Also notes the sides with heavy priors along which each claim's function grows."""
    is_known = np.isfinite(rays.log_masses)
    nodes = Probes(claims.first_look.density, rays.points[is_known].T)
    for claim, mixture in claims.mixtures(nodes, tested):
        values, log_weights = mixture.far_outcomes(claim.chain)
        log_distances = links.log_distance(claim.chain, values, claim.centre)
        log_sizes = []
        for order in (1, 2):
            log_terms = np.where(log_weights > -np.inf, order * log_distances + log_weights, -np.inf)
            log_roots = np.full(is_known.shape, np.nan)
            log_roots[is_known] = log_sum(log_terms.T) / order
            log_sizes.append(log_roots)
        _judge(claim, rays.log_masses, log_sizes, rays.is_ridge)
        if rays.heavy_side.any():
            growing_paths, _, _ = last_steps(rays.log_masses, log_sizes[1])
            claim.heavy_sides = set(rays.heavy_side[growing_paths]) - {0}


def _test_within_conditionals(claims: Claims, tested: Sequence[Claim]) -> None:
    """Follows both tails of each conditional distribution at the first mode, on a grid whose steps double."""
    density = claims.first_look.density
    first_mode = claims.first_look.partition.modes.points[:1].T
    nodes = Probes(density.reaching(np.log(2), np.log(DISTANCES[-1])), first_mode)
    may_be_heavy = [claim for claim in tested if not _has_light_conditionals(claim, density)]
    for claim, mixture in claims.mixtures(nodes, may_be_heavy):
        values, log_weights = mixture.far_outcomes(claim.chain)
        middle = values.size // 2
        if middle > 1:
            # The two paths run outward from the middle of the grid.
            paths = middle + np.outer([1, -1], np.arange(1, middle + 1))
            log_distances = links.log_distance(claim.chain, values[0, paths], claim.centre)
            _judge(claim, log_weights[0, paths], [log_distances, log_distances])


def _has_light_conditionals(claim: Claim, density: Collapsed) -> bool:
    """Whether the claim's function is a point or a normal at each node."""
    source = claim.group.source
    return source is None or (density.eliminators[source].is_normal and links.is_affine(claim.chain))


def _test_at_poles(claims: Claims, tested: Sequence[Claim]) -> None:
    problem = claims.first_look.density.problem
    deterministics = [claim for claim in tested if claim.highest_order and not claim.group.required]
    for group, cores in cores_by_group(deterministics).items():
        for core, log_masses, values in poles(problem, group, cores, claims.typical):
            for claim in tested:
                if claim.core is core:
                    log_distances = links.log_distance(claim.steps, values, claim.centre)
                    _judge(claim, log_masses, [log_distances, log_distances])
