"""What the solver's gradient-free optimisers share: central differences, a line search, and the test for giving up.

Newton's method (`peaks.py`) and BFGS (`search/ascent.py`) differ in how they turn the differences into a direction.
Both advance many climbs at once, since one call of the density costs little more for many points than for one.

Points are (point, coordinate). Only their leading, continuous coordinates move. A *height* is a log density.
"""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array

# Maps (coordinate, point) to log densities.
type Objective = Callable[[Array], Array]

# A climb whose scale is still changing may gain nothing for so many steps in a row.
_MOST_IDLE_STEPS = 8


def heights_around(density: Objective, points: Array, moves: Array) -> Array:
    """Returns the height (point, move) at each point plus each of its moves (point, move, dimension).

    It is -inf where the density cannot be computed.
    """
    trials = np.repeat(points[:, None], moves.shape[1], axis=1)
    trials[..., : moves.shape[2]] += moves
    heights = density(trials.reshape(-1, points.shape[1]).T).reshape(moves.shape[:2])
    return np.where(np.isnan(heights), -np.inf, heights)


class Climbs:
    """The state of several climbs. Arguments and results have one row for each climb that is still `active`."""

    def __init__(self, starts: Array, heights: Array, dimensions: int) -> None:
        """The two arrays are updated in place. With no dimensions there is nothing to climb."""
        self.points = starts
        self.heights = heights
        self.active = np.arange(len(starts) if dimensions else 0)
        self._idle_steps = np.zeros(len(starts), dtype=int)

    def rises(self, stencil_heights: Array) -> tuple[Array, Array]:
        """Returns the changes in height forward and backward, for a stencil of some moves and then their opposites."""
        forward, backward = np.split(stencil_heights - self.heights[self.active, None], 2, axis=1)
        return forward, backward

    def try_moves(self, density: Objective, moves: Array) -> Array:
        """Returns the heights (climb, move) after each of some moves (climb, move, dimension)."""
        return heights_around(density, self.points[self.active], moves)

    def try_line(self, density: Objective, directions: Array, strides: Array) -> tuple[Array, Array]:
        """Returns the moves by each multiple `strides` of each climb's direction, and the heights after them."""
        moves = strides[:, None] * directions[:, None]
        return moves, self.try_moves(density, moves)

    def take_best(self, moves: Array, heights: Array) -> Array:
        """Makes each climb's best move, if that is uphill. Returns its gain in height, which is negative if not."""
        rows = np.arange(self.active.size)
        best = heights.argmax(axis=1)
        gains = heights[rows, best] - self.heights[self.active]
        self.points[self.active, : moves.shape[2]] += np.where(gains[:, None] > 0, moves[rows, best], 0)
        self.heights[self.active] += np.maximum(gains, 0)
        return gains

    def is_hopeless(self, further_gains: Array, margin: float) -> Array:
        """Marks the climbs that, even with these further gains, would end more than `margin` below the highest."""
        return self.heights[self.active] + further_gains < self.heights.max() - margin

    def retire(self, has_progressed: Array, is_steady: Array, patience: int, is_hopeless: Array) -> None:
        """Ends the climbs that are hopeless, or have been idle too long.

        One whose scale `is_steady` ends after `patience` steps in a row with no progress.
        """
        self._idle_steps[self.active] = np.where(has_progressed, 0, self._idle_steps[self.active] + 1)
        is_idle = self._idle_steps[self.active] >= np.where(is_steady, patience, _MOST_IDLE_STEPS)
        self.active = self.active[~is_idle & ~is_hopeless]
