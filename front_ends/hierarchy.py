"""A centred hierarchy moved as if it were non-centred (Papaspiliopoulos, Roberts and Sköld, 2007).

When a group mean or sd is moved, the effects that are centred on it move too, so that their standardised values,
(effect - location) / scale, stay the same. Positions are shaped (coordinate, point).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array


class CentredVariable(NamedTuple):
    name: str
    # Its own coordinates.
    span: slice
    # Functions of positions.
    location: Callable[[Array], Array]
    scale: Callable[[Array], Array]
    # The coordinates on which its scale depends.
    scale_coordinates: Array
    # The coordinates on which its location or its scale depends.
    parent_coordinates: Array

    @classmethod
    def growing_with(cls, name: str, span: slice, log_scales: Array) -> "CentredVariable":
        """Takes a random walk or a field to grow about zero with the product of its positive scalar parents.

        `log_scales` are their coordinates. If it does not, a check that uses the move only loses power.
        """
        return cls(
            name,
            span,
            location=lambda _: np.zeros(1),
            scale=lambda positions: np.exp(positions[log_scales].sum(axis=0)),
            scale_coordinates=log_scales,
            parent_coordinates=log_scales,
        )


class CentredHierarchy:
    """It satisfies `parts.Hierarchy`, which says what each member means. Parents come before their children."""

    def __init__(self, centred: Sequence[CentredVariable]) -> None:
        self._centred = centred
        # By coordinate, the variables that it is a scale of.
        self.scales: dict[int, list[str]] = {}
        for variable in self._centred:
            for coordinate in variable.scale_coordinates:
                self.scales.setdefault(int(coordinate), []).append(variable.name)

    def shifted(self, positions: Array, coordinate: int, by: Array | float) -> tuple[Array, Array]:
        """Moves one coordinate, and all that is centred on it. Returns the new positions and the log Jacobian."""
        moved = positions.copy()
        moved[coordinate] += by
        log_jacobian = np.zeros(positions.shape[1])
        is_moved = np.arange(len(positions)) == coordinate
        # Parents come before their children, so a move is passed down through every level.
        for _, span, location, scale, _, parent_coordinates in self._centred:
            if is_moved[parent_coordinates].any():
                ratio = np.broadcast_to(scale(moved) / scale(positions), positions[span].shape)
                moved[span] = location(moved) + ratio * (positions[span] - location(positions))
                log_jacobian += np.log(ratio).sum(axis=0)
                is_moved[span] = True
        return moved, log_jacobian
