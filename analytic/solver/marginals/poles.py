"""Ratios whose denominator can be zero. They have no mean, though no set of nodes comes near enough to show it."""

from collections.abc import Iterator, Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.moments import TailNodes
from conjcheck.analytic.solver.search.tails import GONE

_MOST_LINES, _MOST_TRIED = 48, 4
_ALONG = np.linspace(0, 1, 41)


def _lines(tail: TailNodes) -> Array:
    """From the mode to the tail's nodes, each within its own discrete state: (coordinate, line, step)."""
    d, mode = tail.partition.dimensions, tail.partition.modes.points[0]
    ends = tail.points[:, : tail.count : tail.count // _MOST_LINES + 1, None]
    lines = np.repeat(ends, _ALONG.size, axis=2)
    lines[:d] = mode[:d, None, None] + _ALONG * (ends[:d] - mode[:d, None, None])
    return lines


def _closing_in(group: Group, core: Core, tail: TailNodes, ends: Array) -> Array:
    """Bisects changes of sign, (coordinate, pair, 2). Gives the values at the first and last step, (2, pair, 2)."""
    density, function = tail.density, group.function_of([core])

    def values(points: Array) -> Array:
        return density.values(function, points.reshape(len(points), -1)).reshape(points.shape[1:])

    first, pairs = values(ends), np.arange(ends.shape[1])
    for _ in range(30):
        middle = ends.mean(axis=2)
        ends[:, pairs, (values(middle) * first[:, 0] <= 0).astype(int)] = middle
    is_felt = density(ends[..., 0]) > tail.partition.modes.heights[0] - GONE
    return np.array([first, values(ends)])[:, is_felt]


def entries_with_poles(group: Group, cores: Sequence[Core], tail: TailNodes) -> Iterator[str]:
    """Among functions of the lattice's variables: those that pass through infinity as they change sign."""
    lines = _lines(tail)
    along = tail.density.values(group.function_of(cores), lines.reshape(len(lines), -1))
    for core, values in zip(cores, along.reshape(len(cores), *lines.shape[1:]), strict=True):
        # Near a zero the values shrink, and near a pole they grow.
        grows = np.diff(np.abs(values), axis=1) > 0
        line, step = np.nonzero((values[:, 1:-2] * values[:, 2:-1] < 0) & grows[:, :-2] & ~grows[:, 2:])
        if line.size:
            nearest = np.argsort(step)[:_MOST_TRIED, None]
            found = _closing_in(group, core, tail, lines[:, line[nearest], step[nearest] + [1, 2]])
            for name, steps in core.entries.items():
                first, last = np.abs(links.forward(steps, found))
                if (last.max(axis=1) >= 1e5 * first.max(axis=1)).any():
                    yield name
