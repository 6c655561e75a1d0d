"""Scores that are uniform if the draws follow a density, which need not be normalised.

A move, such as a step along a line, takes a draw through a lattice of points. The lattices part the space into small
sets, and within its set a correct draw is at each point with a probability in proportion to the density there, times
the move's Jacobian. That is the generalised Gibbs step of Liu and Sabatti (2000), and the draw's randomised CDF under
it is exactly uniform, whatever the density and the step. A poor step loses only power.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array

# In sds. Twelve points then span all but 2e-6 of a normal, and their spacing hides a twentieth of its variance.
STEP, POINTS = 0.8, 12


class Orbit(NamedTuple):
    scores: Array
    # (point, draw): how many steps each point is from the draw, and its probability.
    steps: Array
    probabilities: Array


def orbit(log_density: Callable[[Array], Array], places: Array, points: int, rng: np.random.Generator) -> Orbit:
    """`log_density` is given the steps that each draw takes. `places` are the draws' steps from a common centre."""
    own, each = np.floor(places + points / 2).clip(-1e15, 1e15).astype(int) % points, np.arange(len(places))
    steps = np.arange(points)[:, None] - own
    logs = np.nan_to_num([log_density(row) for row in steps], nan=-1e300, neginf=-1e300, posinf=-1e300)
    probabilities = softmax(logs, axis=0)
    below = (probabilities * (steps < 0)).sum(axis=0)
    return Orbit((below + rng.random(len(own)) * probabilities[own, each]).clip(0, 1), steps, probabilities)
