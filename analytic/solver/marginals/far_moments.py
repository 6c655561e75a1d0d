"""Moments that weighted draws seem to show, but which a pole or a tail beyond all of them may make infinite.

The test is that of `divergence.py`, at poles, along each axis, along ridges and along the rays of the collapsed
density. A line ignores how wide the posterior is across it, so what it finds is doubt and no proof: such a moment is
"not determined".
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Problem, coordinates, marked
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.distributions import Continuous, Marginal
from conjcheck.analytic.solver.marginals.divergence import diverges
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.poles import poles
from conjcheck.analytic.solver.marginals.ridges import TailPaths, along_ridges, continuous_by_size
from conjcheck.analytic.solver.search.tails import Rays

# The steps of a path, in sds.
_DISTANCES = 2.0 ** np.arange(1, 13)
# Short ones, for a function that overflows within a few doublings, as the exponential of a scale does.
_NEAR_DISTANCES = np.geomspace(2, 14, _DISTANCES.size)
# Heavy tails belong to the few parameters at the top of a model, and each axis costs values of the whole density.
_MOST_AXES = 24
# Draws of what was eliminated, along each ray. Some of them go up, and some down.
_DRAWS = 3
# An approximate density fails at some distance, so each ray is judged at these numbers of steps.
_LENGTHS = (7, 9, 12)
# Nanoseconds for a vector's values, past which poles are first looked for in only a few of its entries.
_COSTLY = 1e5
_FEW = 3
# The same holds for an opaque vector of more entries than this.
_MOST_OPAQUE = 12
# Such a vector may come from a solver, which is slow and noisy far out. So its lines end at about 17 sds.
_OPAQUE_REACH = 12.0
# Paths so short measure an index to about this, and one that may be exactly the moment's order leaves it in doubt.
_DOUBT = 0.02
# Draws show a heavy tail if their sd is over so many times half of their 68% interval.
_HEAVY_SD = 2.0


def without_doubtful_moments(
    density: Collapsed, rays: Rays | None, groups: Sequence[Group], typical: Array, marginals: Mapping[str, Marginal]
) -> dict[str, Marginal]:
    """Returns the marginals that must change, with NaN for each moment that may be infinite.

    `typical` are positions drawn from the posterior.
    """
    problem = density.problem
    axes = _along_axes(problem, typical)
    ridges = list(along_ridges(problem, typical))
    log_distances = np.broadcast_to(np.log(_DISTANCES), axes.log_masses.shape)
    has_heavy_coordinate = bool(ridges) or diverges(2 + _DOUBT, axes.log_masses, log_distances)
    suspects = _suspects(problem, groups, marginals, has_heavy_coordinate)

    if suspects and rays and rays.points.size:
        all_paths = [axes, _along_rays(density, rays), *ridges, _along_near_rays(density, rays)]
    else:
        all_paths = [axes, *ridges]

    changed: dict[str, Marginal] = {}
    for core, log_masses, values, is_rough in _values_on_paths(problem, suspects, typical, all_paths):
        for entry, steps in core.entries.items():
            marginal = changed.get(entry, marginals[entry])
            assert isinstance(marginal, Continuous)
            lower, median, upper = marginal.ppf(np.array([0.16, 0.5, 0.84]))
            spread = (upper - lower) / 2
            log_sizes = links.log_distance(steps, values, median) - np.log(spread)
            if diverges(2 + _DOUBT, log_masses, log_sizes, is_rough):
                # If the draws show such a tail too, then the mean rests on draws too rare for any standard error.
                is_heavy = not marginals[entry].std() < _HEAVY_SD * spread
                lacks_mean = is_heavy or diverges(1 + _DOUBT, log_masses, log_sizes, is_rough)
                changed[entry] = marginal.with_moments(np.nan if lacks_mean else marginal.mean(), np.nan)
    return changed


def _suspects(
    problem: Problem, groups: Sequence[Group], marginals: Mapping[str, Marginal], has_heavy_coordinate: bool
) -> list[Group]:
    """Returns the groups with only the cores to test. An affine one is in doubt only if some coordinate is."""
    suspects = []
    for group in groups:
        degrees = group.function.degrees(np.ones(problem.size, dtype=bool))
        cores = []
        for core in group.cores:
            if core.discrete or any(entry not in marginals for entry in core.entries):
                continue
            is_affine = degrees[core.element] <= 1 and all(map(links.is_affine, core.entries.values()))
            if has_heavy_coordinate or not is_affine:
                cores.append(core)
        if cores:
            suspects.append(replace(group, cores=cores))
    return suspects


def _values_on_paths(
    problem: Problem, groups: Sequence[Group], typical: Array, all_paths: Sequence[TailPaths]
) -> Iterator[tuple[Core, Array, Array, bool]]:
    """Yields a core, the log masses and its values (path, step), and whether those masses are only approximate.

    Each core comes once for its poles, if it has any, and once for each of `all_paths`.
    """
    for group in groups:
        for core, log_masses, values in _poles_of(problem, group, typical):
            yield core, log_masses, values, False
        function = group.function_of(group.cores)
        for paths in all_paths:
            values_by_core = function(paths.positions.reshape(problem.size, -1))
            for core, values in zip(group.cores, values_by_core, strict=True):
                yield core, paths.log_masses, values.reshape(paths.log_masses.shape), paths.is_rough


def _poles_of(problem: Problem, group: Group, typical: Array) -> Iterator[tuple[Core, Array, Array]]:
    """A free variable has none. The entries of a vector are alike, so where they are costly a few are tried first."""
    if group.required:
        return
    # Each entry is followed by itself, and one entry of an opaque function costs as much as all.
    is_opaque = group.function_of(group.cores[:1]).work == group.function.work
    is_costly = group.function.work > _COSTLY or (is_opaque and len(group.cores) > _MOST_OPAQUE)
    reach = _OPAQUE_REACH if is_opaque and is_costly else np.inf
    few = group.cores[:: len(group.cores) // _FEW + 1]
    if not is_costly or any(poles(problem, group, few, typical, reach)):
        yield from poles(problem, group, group.cores, typical, reach)


def _along_axes(problem: Problem, typical: Array) -> TailPaths:
    """Returns paths from one typical position: both ways along single coordinates, and one way in each vector."""
    unknowns = continuous_by_size(problem)
    axes = coordinates(unknowns)[:_MOST_AXES]
    axis_moves = (np.arange(problem.size)[:, None] == axes) * typical.std(axis=1, keepdims=True)
    vectors = [unknown for unknown in unknowns if unknown.coordinates.size > 1][:_MOST_AXES]
    vector_moves = [marked(problem, [vector]) * (typical[:, -1] - typical[:, 0]) for vector in vectors]
    moves = np.column_stack([axis_moves, -axis_moves, *vector_moves])

    positions = typical[:, :1, None] + moves[..., None] * _DISTANCES
    log_densities = problem.log_density(positions.reshape(problem.size, -1)).reshape(positions.shape[1:])
    # A tail that is heavy in every direction of a vector has a cone, whose volume grows with each of its coordinates.
    dimensions = np.r_[np.ones(2 * axes.size), [vector.coordinates.size for vector in vectors]]
    return TailPaths(positions, log_densities + np.outer(dimensions, np.log(_DISTANCES)), is_rough=False)


def _along_rays(density: Collapsed, rays: Rays) -> TailPaths:
    steps = slice(1, _DISTANCES.size + 1)
    return _completed(density, rays.points[:, steps], rays.log_masses[:, steps], rays.points[0, 0], is_rough=False)


def _along_near_rays(density: Collapsed, rays: Rays) -> TailPaths:
    """Returns the straight rays again, in short steps."""
    first = rays.points[~rays.is_ridge, 0, None]
    second = rays.points[~rays.is_ridge, 1, None]
    points = first + (second - first) * (_NEAR_DISTANCES[:, None] - 1)
    log_densities = density(points.reshape(-1, points.shape[2]).T).reshape(points.shape[:2])
    return _completed(density, points, log_densities + np.log(_NEAR_DISTANCES), rays.points[0, 0], is_rough=True)


def _completed(density: Collapsed, points: Array, log_masses: Array, safe_point: Array, is_rough: bool) -> TailPaths:
    """Turns paths of the collapsed density's points (path, step, coordinate) into paths of positions.

    Each path is repeated for several draws of what was eliminated, and for several lengths. `safe_point` stands in
    for the points whose mass is not known.
    """
    points = np.repeat(points, _DRAWS, axis=0)
    log_masses = np.repeat(log_masses, _DRAWS, axis=0)
    points = np.where(np.isfinite(log_masses[..., None]), points, safe_point)
    positions_by_step = []
    for step_points in points.swapaxes(0, 1):
        # Each step has the same random numbers, so that what was eliminated moves smoothly along a path.
        positions_by_step.append(np.hstack(list(density.completed(step_points.T, np.random.default_rng(0)))))
    positions = np.stack(positions_by_step, axis=-1)
    cut_short = [np.where(np.arange(_DISTANCES.size) < length, log_masses, np.nan) for length in _LENGTHS]
    return TailPaths(np.tile(positions, (1, len(_LENGTHS), 1)), np.vstack(cut_short), is_rough)
