"""What a Laplace approximation must know of how a density's coordinates depend on each other.

It shapes a proposal and nothing else. The weights come from the whole density, so a structure that is wrong costs
draws, and cannot bias an answer. That is why it may be probed (see `probing.py`) where it cannot be read.

An argument called `at` holds indices among the model's coordinates, and a *place* is an index into `at`.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Function, Problem, Structure, Unknown, coordinates

# A group of more coordinates is too much for a small lattice.
_LARGEST_GROUP = 6


class KnownStructure:
    """Read from the terms of the log density. It satisfies `problem.Structure`, which says what each member means."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def links(self, at: Array) -> sparse.csr_array:
        return self._problem.terms.pattern[:, at]

    def most_dependent(self, at: Array) -> int:
        return int(np.diff(self.links(at).indptr).max(initial=0))

    def is_additive(self, chosen: Array, others: Array) -> bool:
        return self._problem.terms.is_additive(chosen, others)

    def group_densities(self, at: Array, group: Array) -> tuple[Function, Function]:
        members = sparse.csr_array((np.ones(group.size, dtype=bool), (group, np.arange(group.size))))
        densities = self._problem.sums(sparse.csr_array(members @ self.links(at).T))
        return densities, densities


def structure_of(problem: Problem) -> Structure:
    return problem.probed_structure or KnownStructure(problem)


def group_labels(links: sparse.csr_array) -> Array:
    """Returns each coordinate's independent group, from a pattern (link, coordinate)."""
    return connected_components(links.T @ links, directed=False)[1]


def grouped_variables(problem: Problem, unknowns: Sequence[Unknown]) -> list[Unknown]:
    """Returns the largest variables whose entries together fall into several small, independent groups."""
    grouped: list[Unknown] = []
    for unknown in sorted(unknowns, key=lambda unknown: -unknown.coordinates.size):
        links = structure_of(problem).links(coordinates([*grouped, unknown]))
        # One wide link settles the matter, and would make the labels costly.
        if np.diff(links.indptr).max(initial=0) > _LARGEST_GROUP:
            continue
        group_sizes = np.bincount(group_labels(links))
        if group_sizes.size > 1 and group_sizes.max() <= _LARGEST_GROUP:
            grouped.append(unknown)
    return grouped
