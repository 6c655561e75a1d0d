"""Scores that are uniform if the draws follow a density, which need not be normalised.

A move, such as a step along a line, takes a draw through a lattice of points: its orbit. The orbits part the space into
small sets, and within its set a correct draw is at each point with a probability in proportion to the density there,
times the move's Jacobian. That is the generalised Gibbs step of Liu and Sabatti (2000), and the draw's randomised CDF
under it is exactly uniform, whatever the density and the step. A poor step loses only power.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array

# The usual distance between an orbit's points, in sds. It hides a twentieth of a normal's variance.
STEP = 0.8
# The usual number of points, which at that step span all but 2e-6 of a normal.
POINTS = 12


class Orbit(NamedTuple):
    # One for each draw.
    scores: Array
    # Shaped (point, draw): how many steps each point is from the draw, and its probability.
    steps: Array
    probabilities: Array


def orbit(log_density: Callable[[Array], Array], places: Array, points: int, rng: np.random.Generator) -> Orbit:
    """Scores each draw within an orbit of so many `points`.

    `places` are the draws' distances from a common centre, in steps. `log_density` is given a number of steps for each
    draw, and returns the log density where that takes it, with the move's log Jacobian.
    """
    # An orbit must be the same from any of its points, so the line is cut at fixed places, one orbit's length apart.
    index_in_orbit = np.floor(places + points / 2).clip(-1e15, 1e15).astype(int) % points
    steps = np.arange(points)[:, None] - index_in_orbit
    log_densities = np.nan_to_num([log_density(row) for row in steps], nan=-1e300, neginf=-1e300, posinf=-1e300)
    probabilities = softmax(log_densities, axis=0)
    mass_below = (probabilities * (steps < 0)).sum(axis=0)
    mass_at_draw = probabilities[index_in_orbit, np.arange(len(places))]
    scores = (mass_below + rng.random(len(places)) * mass_at_draw).clip(0, 1)
    return Orbit(scores, steps, probabilities)
