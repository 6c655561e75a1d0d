"""Sorts a density's coordinates into the tiers of a flow. The choice shapes a proposal, and cannot bias an answer.

Each variable is a tier. The scalars come first, since they are usually the means and scales at the top of a hierarchy.
Among vectors, scales come before the effects that they spread. Last come the variables that fall into many small groups
which are independent given the rest, as people's abilities do.

A *place* is an index into a point.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.frames import aligned_with_coordinates
from conjcheck.analytic.solver.density.problem import Unknown, coordinates, named
from conjcheck.analytic.solver.density.structure import group_labels, grouped_variables, structure_of
from conjcheck.analytic.solver.integrators.flow.shapes import Shapes
from conjcheck.analytic.solver.integrators.flow.tiers import LONGEST_HYPERPARAMETER, Features, Tier
from conjcheck.analytic.solver.integrators.flow.transport import Flow

# The most coordinates outside the groups. Each round of fitting takes more gradients than there are of those.
_MOST_UNGROUPED = 1_000
# A variable with fewer entries is cheap enough without groups.
_LEAST_GROUPED = 30
# Each tier costs some calls, so beyond this number the shortest are joined.
_MOST_TIERS = 12
# Every product of two is a feature, among so many of the first parents.
_CROSSED_PARENTS = 8
# Each square is one, among so many.
_SQUARED_PARENTS = 120


def _order(unknown: Unknown) -> tuple[bool, bool, bool, int]:
    size = unknown.coordinates.size
    return size > 1, size > LONGEST_HYPERPARAMETER, not unknown.is_bounded, size


def _ungrouped_tiers(density: Collapsed, unknowns: Sequence[Unknown]) -> list[Array]:
    """Returns the places of each tier."""
    tiers = [density.places_of([unknown]) for unknown in sorted(unknowns, key=_order)]
    while len(tiers) > _MOST_TIERS:
        sizes = np.array([places.size for places in tiers])
        first = int(np.argmin(sizes[:-1] + sizes[1:]))
        tiers[first : first + 2] = [np.concatenate(tiers[first : first + 2])]
    return tiers


def _grouped_tiers(density: Collapsed, unknowns: Sequence[Unknown]) -> list[Array]:
    """Returns the places (group, member) of the groups of each size."""
    if not unknowns:
        return []
    places = density.places_of(unknowns)
    labels = group_labels(structure_of(density.problem).links(density.at[places]))
    order = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)[labels[order]]
    return [places[order][sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def _normal_tier(groups: Array, parents: Array, scales: Array, point: Array, sds: Array) -> Tier:
    """`scales` are the places of the few coordinates that may be the logs of scales."""
    with_steps = np.flatnonzero(np.isin(parents, scales))
    crossed = np.triu_indices(min(parents.size, _CROSSED_PARENTS), 1)
    squared = np.tile(np.setdiff1d(np.arange(min(parents.size, _SQUARED_PARENTS)), with_steps), (2, 1))
    features = Features(parents, np.hstack([squared, crossed]), with_steps, point[parents, None], sds[parents, None])
    places = groups.ravel()
    means = np.zeros((places.size, features.size))
    means[:, 0] = point[places]
    frames = sds[groups, None] * np.eye(groups.shape[1])
    return Tier(places, features, means, np.zeros(means.shape), frames, Shapes.normal(places.size))


class Layout:
    """The places of each tier. Raises `OutOfReach` if too many coordinates depend on each other."""

    def __init__(self, density: Collapsed) -> None:
        unknowns = density.split.integrated
        grouped: list[Unknown] = []
        # A Gaussian block, once it is integrated out, makes all that it touches dependent.
        if all(eliminator.discrete for eliminator in density.eliminators):
            long_vectors = [unknown for unknown in unknowns if unknown.coordinates.size >= _LEAST_GROUPED]
            grouped = grouped_variables(density.problem, sorted(long_vectors, key=lambda unknown: unknown.is_bounded))
        grouped_names = {unknown.name for unknown in grouped}
        ungrouped = [unknown for unknown in unknowns if unknown.name not in grouped_names]
        count = coordinates(ungrouped).size
        if count > _MOST_UNGROUPED:
            raise OutOfReach(
                f"{count:,} entries of {named(ungrouped)} depend on each other; the limit is {_MOST_UNGROUPED:,}"
            )
        self.grouped = grouped
        short = [unknown for unknown in ungrouped if unknown.coordinates.size <= LONGEST_HYPERPARAMETER]
        self._scales = density.places_of([unknown for unknown in short if unknown.is_bounded])
        self._ungrouped = _ungrouped_tiers(density, ungrouped)
        self._grouped = _grouped_tiers(density, grouped)

    def flow_around(self, point: Array, sds: Array) -> Flow:
        """Returns independent normals, with all that is ungrouped in one tier, so that it can climb as a whole."""
        ungrouped = np.concatenate([np.zeros(0, dtype=int), *self._ungrouped])
        tiers = [_normal_tier(ungrouped[None], ungrouped[:0], self._scales, point, sds)] if ungrouped.size else []
        tiers += [_normal_tier(groups, ungrouped, self._scales, point, sds) for groups in self._grouped]
        return Flow(tiers)

    def divided(self, normal: Flow) -> Flow:
        """Returns the same distribution as a flow that has climbed, with each of its tiers apart."""
        if len(self._ungrouped) < 2:
            return normal
        joint, *grouped = normal.tiers
        point = normal.centre
        sds = np.ones(point.size)
        sds[joint.places] = np.linalg.norm(joint.frames[0], axis=1)
        # The rows of a triangular root give each coordinate from those before it.
        root = np.linalg.qr(joint.frames[0].T, mode="r").T
        tiers = []
        start = 0
        for places in self._ungrouped:
            own = slice(start, start + places.size)
            parents = joint.places[:start]
            tier = _normal_tier(places[None], parents, self._scales, point, sds)
            slopes = np.linalg.solve(root[:start, :start].T, root[own, :start].T).T
            tier.means[:, 1 : 1 + start] = slopes * sds[parents]
            tiers.append(replace(tier, frames=aligned_with_coordinates(root[None, own, own])))
            start = own.stop
        return Flow([*tiers, *grouped])
