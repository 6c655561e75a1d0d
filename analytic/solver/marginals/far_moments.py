"""Moments that weighted draws seem to show, but which a pole or a tail beyond all of them may make infinite.

The test is that of `divergence.py`, at poles, along each axis, along ridges and along the rays of the collapsed
density. A line ignores how wide the posterior is across it, so what it finds is doubt and no proof: such a moment is
"not determined".
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.distributions import Continuous, Marginal
from conjcheck.analytic.solver.marginals.divergence import diverges, poles
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.ridges import Paths, along_ridges
from conjcheck.analytic.solver.search.tails import Rays

# In sds.
_DISTANCES = 2.0 ** np.arange(1, 13)
_NEAR_DISTANCES = np.geomspace(2, 14, _DISTANCES.size)
# Heavy tails belong to the few parameters at the top of a model, and each axis costs values of the whole density.
_MOST_AXES = 24
# Draws of what was eliminated, along each ray. Some of them go up, and some down.
_DRAWS = 3
# An approximate density fails at some distance, so each ray is judged at these numbers of steps.
_LENGTHS = (7, 9, 12)
# Nanoseconds for a vector's values, past which poles are looked for in only a few of its entries.
_COSTLY, _FEW = 1e5, 3
# Paths so short measure an index to about this, and one that may be exactly the moment's order leaves it in doubt.
_DOUBT = 0.02


def _along_axes(problem: Problem, typical: Array) -> Paths:
    continuous = sorted((each for each in problem.unknowns if not each.discrete), key=lambda u: u.coordinates.size)
    axes = np.concatenate([np.zeros(0, dtype=int), *(each.coordinates for each in continuous)])[:_MOST_AXES]
    moves = (np.arange(problem.size)[:, None] == axes) * typical.std(axis=1, keepdims=True)
    # A tail that is heavy in every direction of a vector has a cone, whose volume grows with each of its coordinates.
    vectors = [each for each in continuous if each.coordinates.size > 1][:_MOST_AXES]
    cones = [np.isin(np.arange(problem.size), each.coordinates) * (typical[:, -1] - typical[:, 0]) for each in vectors]
    sizes = np.r_[np.ones(2 * axes.size), [each.coordinates.size for each in vectors]]
    positions = typical[:, :1, None] + np.column_stack([moves, -moves, *cones])[..., None] * _DISTANCES
    heights = problem.log_density(positions.reshape(problem.size, -1)).reshape(positions.shape[1:])
    return positions, heights + np.outer(sizes, np.log(_DISTANCES))


def _along_near_rays(density: Collapsed, rays: Rays) -> Paths:
    """In short steps, for a function that overflows within a few doublings, as the exponential of a scale does."""
    first, second = rays.points[~rays.is_ridge, :2, None].swapaxes(0, 1)
    points = first + (second - first) * (_NEAR_DISTANCES[:, None] - 1)
    heights = density(points.reshape(-1, points.shape[2]).T).reshape(points.shape[:2])
    return _completed(density, points, heights + np.log(_NEAR_DISTANCES), rays.points[0, 0])


def _along_rays(density: Collapsed, rays: Rays) -> Paths:
    points, log_masses = (each[:, 1 : _DISTANCES.size + 1] for each in rays[:2])
    return _completed(density, points, log_masses, rays.points[0, 0])


def _completed(density: Collapsed, points: Array, log_masses: Array, typical_point: Array) -> Paths:
    """Each step has the same random numbers, so that what was eliminated moves smoothly along a path."""
    points, log_masses = (np.repeat(each, _DRAWS, axis=0) for each in (points, log_masses))
    points = np.where(np.isfinite(log_masses[..., None]), points, typical_point)
    steps = [np.hstack(list(density.completed(step.T, np.random.default_rng(0)))) for step in points.swapaxes(0, 1)]
    cut = [np.where(np.arange(_DISTANCES.size) < length, log_masses, np.nan) for length in _LENGTHS]
    return np.tile(np.stack(steps, axis=-1), (1, len(cut), 1)), np.vstack(cut)


def _paths(
    problem: Problem, groups: Sequence[Group], typical: Array, lines: Sequence[Paths], rough: Sequence[Paths]
) -> Iterator[tuple[Core, Array, Array, bool]]:
    """Each scalar with the log masses and its values on some paths, and whether those masses are only approximate."""
    for group in groups:
        # The entries of a vector are alike, so where they are costly a few are tried first.
        few = group.cores[:: len(group.cores) // _FEW + 1] if group.function.work > _COSTLY else None
        if not group.required and (not few or any(poles(problem, group, few, typical))):
            for core, log_masses, values in poles(problem, group, group.cores, typical):
                yield core, log_masses, values, False
        function = group.function_of(group.cores)
        for (positions, log_masses), is_rough in (*zip(lines, repeat(False)), *zip(rough, repeat(True))):
            for core, row in zip(group.cores, function(positions.reshape(problem.size, -1)), strict=True):
                yield core, log_masses, row.reshape(log_masses.shape), is_rough


def without_doubtful_moments(
    density: Collapsed, rays: Rays | None, groups: Sequence[Group], typical: Array, marginals: Mapping[str, Marginal]
) -> dict[str, Marginal]:
    """Those marginals that must change. An affine function of the coordinates is in doubt only if one of those is."""
    lines = [_along_axes(density.problem, typical)]
    rough = list(along_ridges(density.problem, typical))
    on_axes = lines[0][1]
    is_heavy = bool(rough) or diverges(2 + _DOUBT, on_axes, np.broadcast_to(np.log(_DISTANCES), on_axes.shape))
    every, curved, found = np.ones(density.problem.size, dtype=bool), [], dict[str, Marginal]()
    for group in groups:
        degrees = group.function.degrees(every)
        cores = [
            core
            for core in group.cores
            if not core.discrete and all(name in marginals for name in core.entries)
            if is_heavy or degrees[core.element] > 1 or not all(map(links.is_affine, core.entries.values()))
        ]
        curved += [replace(group, cores=cores)] * bool(cores)
    if curved and rays and rays.points.size:
        lines.append(_along_rays(density, rays))
        rough.append(_along_near_rays(density, rays))
    for core, log_masses, values, is_rough in _paths(density.problem, curved, typical, lines, rough):
        for name, steps in core.entries.items():
            marginal = found.get(name, marginals[name])
            assert isinstance(marginal, Continuous)
            lower, centre, upper = marginal.ppf(np.array([0.16, 0.5, 0.84]))
            sizes = links.log_distance(steps, values, centre) - np.log((upper - lower) / 2)
            if diverges(2 + _DOUBT, log_masses, sizes, is_rough):
                found[name] = marginal.with_moments(
                    np.nan if diverges(1 + _DOUBT, log_masses, sizes, is_rough) else marginal.mean(), np.nan
                )
    return found
