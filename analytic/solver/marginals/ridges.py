"""Ridges along which a variable keeps the heavy tail of its prior, because another gives way as it grows.

A negative binomial's mean is an example: far out, the shape falls until the data no longer bound it. The ridge is
followed in a few scalars of the joint density, with all else held. That can only understate the tail.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem, Quantity, Unknown, coordinates
from conjcheck.analytic.solver.nodes.peaks import Modes
from conjcheck.analytic.solver.search.tails import follow_ridges, heavy_prior_sides

# The most scalars that may give way along one ridge.
_MOST_PARTNERS = 2
# The most entries of a variable that may do so: shapes, degrees of freedom and scales have few.
_LARGEST_PARTNER = 2
# The coordinates whose priors are looked at, from the smallest variables on.
_MOST_COORDINATES = 24
# The most coordinates of a variable whose prior is not known.
_LONGEST_UNKNOWN = 6
# Counted seconds for all ridges beyond the first two.
_SECONDS = 3.0
# The values of the density that one ridge usually takes.
_USUAL_VALUES = 3_000
# A variable has no bound on a side if its size there grows by this factor between two far coordinates.
_LEAST_GROWTH = 1.5
_FAR_COORDINATES = np.array([50.0, 100.0])


class TailPaths(NamedTuple):
    """Paths that run out into the tails of the joint density."""

    # (coordinate, path, step).
    positions: Array
    # The log mass of each step (path, step).
    log_masses: Array
    # Whether those masses are only approximate.
    is_rough: bool


@dataclass(frozen=True)
class _Section:
    """The joint log density as a function of the few coordinates `at`, with the others as in `position`.

    It has as much of a collapsed density's interface as following a ridge needs.
    """

    problem: Problem
    position: Array
    at: Array

    @property
    def dimensions(self) -> int:
        return self.at.size

    def __call__(self, points: Array) -> Array:
        return self.problem.log_density(self.position, self.at, points[..., None])[0, :, 0]


def continuous_by_size(problem: Problem) -> list[Unknown]:
    """Returns the continuous free variables, from the smallest to the largest."""
    continuous = [unknown for unknown in problem.unknowns if not unknown.discrete]
    return sorted(continuous, key=lambda unknown: unknown.coordinates.size)


def along_ridges(problem: Problem, typical: Array) -> Iterator[TailPaths]:
    """Yields the ridge of each heavy prior that has partners. `typical` are positions drawn from the posterior."""
    unknowns = continuous_by_size(problem)
    possible_partners = coordinates(unknown for unknown in unknowns if unknown.coordinates.size <= _LARGEST_PARTNER)
    if not possible_partners.size:
        return
    affordable = 2 + 1e9 * _SECONDS / (_USUAL_VALUES * problem.log_density.work)
    followed = 0
    for coordinate, side in _heavy_tails(problem, unknowns, typical):
        partners = _partners(problem, coordinate, possible_partners)
        if partners.size and followed < affordable:
            followed += 1
            yield _ridge(problem, typical, np.r_[coordinate, partners], side)


def _heavy_tails(problem: Problem, unknowns: list[Unknown], typical: Array) -> Iterator[tuple[int, int]]:
    """Yields each coordinate and side on which a prior is heavy, and its variable has no bound."""
    quantities = {quantity.name: quantity for quantity in problem.quantities}
    names_and_coordinates = []
    for unknown in unknowns:
        # A prior that is not known may be heavy, but to follow every entry of a long vector would take seconds.
        is_passed_over = unknown.parents is None and unknown.coordinates.size > _LONGEST_UNKNOWN
        if unknown.name in quantities and not is_passed_over:
            names_and_coordinates += [(unknown.name, coordinate) for coordinate in unknown.coordinates]
    examined = names_and_coordinates[:_MOST_COORDINATES]
    log_priors = {name: problem.log_prior(name) for name, _ in examined}

    position = typical[:, :1]
    sds = typical.std(axis=1)
    for name, coordinate in examined:
        for side in heavy_prior_sides(log_priors[name], position, coordinate, sds[coordinate]):
            if _is_unbounded(quantities[name], position, coordinate, side):
                yield coordinate, side


def _is_unbounded(quantity: Quantity, position: Array, coordinate: int, side: int) -> bool:
    far_coordinates = side * _FAR_COORDINATES
    values = quantity.value(position, np.array([coordinate]), far_coordinates[None, :, None])
    far_sizes, farther_sizes = np.abs(values)[..., 0].T
    return bool((farther_sizes > _LEAST_GROWTH * far_sizes).any())


def _partners(problem: Problem, coordinate: int, candidates: Array) -> Array:
    """Returns the few other coordinates, among the candidates, that share the most terms of the density with this."""
    pattern = problem.terms.pattern
    its_terms = pattern[:, [coordinate]].nonzero()[0]
    shared_terms = np.where(candidates == coordinate, 0, pattern[its_terms][:, candidates].sum(axis=0))
    closest = np.argsort(-shared_terms, kind="stable")[:_MOST_PARTNERS]
    return candidates[closest[shared_terms[closest] > 0]]


def _ridge(problem: Problem, typical: Array, moving: Array, side: int) -> TailPaths:
    """Follows the first of the `moving` coordinates from a typical position to one side, as the rest give way."""
    section: Any = _Section(problem, typical[:, :1], moving)
    start = typical[moving, :1].T
    frame = np.diag(typical[moving].std(axis=1))
    ridge = follow_ridges(section, Modes(start, frame[None], section(start.T)), [side])
    positions = np.tile(typical[:, :1, None], (1, *ridge.log_masses.shape))
    positions[moving] = ridge.points.transpose(2, 0, 1)
    return TailPaths(positions, ridge.log_masses, is_rough=True)
