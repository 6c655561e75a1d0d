"""Ridges along which a variable keeps the heavy tail of its prior, because another gives way as it grows.

A negative binomial's mean is an example: far out, the shape falls until the data no longer bound it. The ridge is
followed in a few scalars of the joint density, with all else held. That can only understate the tail.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem, Quantity, Unknown, coordinates
from conjcheck.analytic.solver.nodes.peaks import Modes
from conjcheck.analytic.solver.search.tails import follow_ridges, heavy_prior_sides

# Positions (coordinate, path, step), and the log mass of each doubling (path, step).
type Paths = tuple[Array, Array]

# The scalars that may give way: shapes, degrees of freedom and scales have few entries.
_MOST_PARTNERS = 2
_LARGEST_PARTNER = 2
# The coordinates whose priors are looked at, from the smallest variables on.
_MOST_COORDINATES = 24
# Counted seconds for all ridges beyond the first two, and the values of the density that one usually takes.
_SECONDS = 3.0
_USUAL_VALUES = 3_000
# A variable has no bound on a side if its size there grows by this factor between two far coordinates.
_FAR = np.array([50.0, 100.0])
_LEAST_GROWTH = 1.5


@dataclass(frozen=True)
class _Section:
    """The joint density as a function of a few coordinates."""

    problem: Problem
    position: Array
    at: Array

    @property
    def dimensions(self) -> int:
        return self.at.size

    def __call__(self, points: Array) -> Array:
        return self.problem.log_density(self.position, self.at, points[..., None])[0, :, 0]


def _is_unbounded(quantity: Quantity, position: Array, coordinate: int, far: Array) -> bool:
    near, farther = np.abs(quantity.value(position, np.array([coordinate]), far[None, :, None]))[..., 0].T
    return bool((farther > _LEAST_GROWTH * near).any())


def _heavy_tails(problem: Problem, unknowns: list[Unknown], typical: Array) -> Iterator[tuple[int, int]]:
    """Each coordinate and side on which a prior is heavy, and its variable has no bound."""
    quantities = {quantity.name: quantity for quantity in problem.quantities}
    position, sds = typical[:, :1], typical.std(axis=1)
    owners = [(unknown, k) for unknown in unknowns if unknown.name in quantities for k in unknown.coordinates]
    priors = {unknown.name: problem.log_prior(unknown.name) for unknown, _ in owners[:_MOST_COORDINATES]}
    for unknown, k in owners[:_MOST_COORDINATES]:
        for side in heavy_prior_sides(priors[unknown.name], position, k, sds[k]):
            if _is_unbounded(quantities[unknown.name], position, k, side * _FAR):
                yield k, side


def along_ridges(problem: Problem, typical: Array) -> Iterator[Paths]:
    """`typical` are positions drawn from the posterior."""
    unknowns = sorted((each for each in problem.unknowns if not each.discrete), key=lambda each: each.coordinates.size)
    small = coordinates(each for each in unknowns if each.coordinates.size <= _LARGEST_PARTNER)
    if not small.size:
        return
    affordable = 2 + 1e9 * _SECONDS / (_USUAL_VALUES * problem.log_density.work)
    followed = 0
    for k, side in _heavy_tails(problem, unknowns, typical):
        terms = problem.terms.pattern[:, [k]].nonzero()[0]
        shared_terms = np.where(small == k, 0, problem.terms.pattern[terms][:, small].sum(axis=0))
        closest = np.argsort(-shared_terms, kind="stable")[:_MOST_PARTNERS]
        partners = small[closest[shared_terms[closest] > 0]]
        if not partners.size or followed >= affordable:
            continue
        followed += 1
        section: Any = _Section(problem, typical[:, :1], np.r_[k, partners])
        centre = typical[section.at, :1].T
        mode = Modes(centre, np.diag(typical[section.at].std(axis=1))[None], section(centre.T))
        ridge = follow_ridges(section, mode, [side])
        positions = np.tile(typical[:, :1, None], (1, *ridge.log_masses.shape))
        positions[section.at] = ridge.points.transpose(2, 0, 1)
        yield positions, ridge.log_masses
