"""Moments that weighted draws seem to show, but which a pole or a tail beyond all of them may make infinite.

The test is that of `divergence.py`, at poles and along each axis. An axis ignores how wide the posterior is across it,
so what it finds is doubt, and no proof: such a moment is "not determined".
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem, marked
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.distributions import Continuous, Marginal
from conjcheck.analytic.solver.marginals.divergence import diverges, poles
from conjcheck.analytic.solver.marginals.entries import Core, Group

# In sds.
_DISTANCES = 2.0 ** np.arange(1, 13)
# Heavy tails belong to the few parameters at the top of a model, and each axis costs values of the whole density.
_MOST_AXES = 24


def _along_axes(problem: Problem, typical: Array) -> tuple[Array, Array]:
    """Positions (coordinate, path, step), and the log mass of each doubling."""
    continuous = sorted((each for each in problem.unknowns if not each.discrete), key=lambda u: u.coordinates.size)
    axes = np.concatenate([np.zeros(0, dtype=int), *(each.coordinates for each in continuous)])[:_MOST_AXES]
    moves = (np.arange(problem.size)[:, None] == axes) * typical.std(axis=1, keepdims=True)
    positions = typical[:, :1, None] + np.hstack([moves, -moves])[..., None] * _DISTANCES
    heights = problem.log_density(positions.reshape(problem.size, -1)).reshape(positions.shape[1:])
    return positions, heights + np.log(_DISTANCES)


def _paths(problem: Problem, groups: Sequence[Group], typical: Array) -> Iterator[tuple[Core, Array, Array]]:
    """Each scalar with the log masses and its values on some paths."""
    positions, log_masses = _along_axes(problem, typical)
    for group in groups:
        if not group.required:
            yield from poles(problem, group, group.cores, typical)
        values = group.function_of(group.cores)(positions.reshape(problem.size, -1))
        yield from (
            (core, log_masses, row.reshape(log_masses.shape)) for core, row in zip(group.cores, values, strict=True)
        )


def without_doubtful_moments(
    problem: Problem, groups: Sequence[Group], typical: Array, marginals: Mapping[str, Marginal]
) -> dict[str, Marginal]:
    """Those marginals that must change. An affine function of the coordinates has no tail that the draws cannot see."""
    every, curved, found = marked(problem, problem.unknowns), [], dict[str, Marginal]()
    for group in groups:
        degrees = group.function.degrees(every)
        cores = [
            core
            for core in group.cores
            if not core.discrete and all(name in marginals for name in core.entries)
            if degrees[core.element] > 1 or not all(map(links.is_affine, core.entries.values()))
        ]
        curved += [replace(group, cores=cores)] * bool(cores)
    for core, log_masses, values in _paths(problem, curved, typical) if curved else ():
        for name, steps in core.entries.items():
            marginal = found.get(name, marginals[name])
            assert isinstance(marginal, Continuous)
            lower, centre, upper = marginal.ppf(np.array([0.16, 0.5, 0.84]))
            sizes = links.log_distance(steps, values, centre) - np.log((upper - lower) / 2)
            if diverges(2, log_masses, sizes):
                found[name] = marginal.with_moments(
                    np.nan if diverges(1, log_masses, sizes) else marginal.mean(), np.nan
                )
    return found
