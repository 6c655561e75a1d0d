"""A discrete scalar's probabilities and moments, summed over a quadrature's nodes."""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.states import FIRST_REACH
from conjcheck.analytic.solver.marginals.mixtures import DiscreteMixture
from conjcheck.analytic.solver.marginals.moments import (
    ABSOLUTE,
    MomentEstimate,
    allowed_error,
    powers_of,
    remainder,
    shift_and_variance,
)

# A count with no bound is cut off where its probability is less than this.
_CUT_OFF = 1e-9


def possible_values(mixture: DiscreteMixture) -> Array:
    """Returns the values that have some conditional probability, with repeats."""
    return mixture.values[np.broadcast_to(mixture.log_weights, mixture.values.shape) > -np.inf]


def masses_at(mixture: DiscreteMixture, values: Array) -> Array:
    """Returns the probability of each of some increasing values, among which are all the possible ones."""
    joint_weights = np.exp(mixture.log_weights + mixture.nodes.log_weights[:, None])
    joint_weights = np.broadcast_to(np.nan_to_num(joint_weights), mixture.values.shape)
    # The extra bin takes impossible values that are greater than all the others.
    bins = np.searchsorted(values, mixture.values.ravel())
    return np.bincount(bins, joint_weights.ravel(), values.size + 1)[:-1]


def discrete_moments(
    values: Array, masses: Array, previous_masses: Array, tolerance: float
) -> tuple[float, float, bool]:
    """Returns the mean and variance, NaN where in doubt, and whether they have stopped changing between passes."""
    centre = values[masses.argmax()]
    powers = powers_of(values - centre)
    terms = np.where(masses > 0, powers * masses, 0)
    previous_terms = np.where(previous_masses > 0, powers * previous_masses, 0)

    # With more values than the solver first tries for a count, the scalar may have no bound.
    may_be_cut = values.size > FIRST_REACH
    truncation = np.zeros(2)
    if may_be_cut:
        for end, next_to_end in ((0, 1), (-1, -2)):
            # A count's own bound at zero is no cut.
            if masses[end] < _CUT_OFF and values[end] != 0:
                truncation += remainder(terms[ABSOLUTE:, next_to_end], terms[ABSOLUTE:, end])
    estimate = MomentEstimate.of(terms.sum(axis=1), previous_terms.sum(axis=1), truncation, np.zeros(2))

    # The moments of what is all but constant are known only as well as its CDF is.
    is_constant = not may_be_cut and 1 - masses.max() / masses.sum() < _CUT_OFF
    allowed = np.inf if is_constant else allowed_error(tolerance)
    shift, variance = shift_and_variance(estimate.sums)
    mean, variance = np.where(estimate.errors <= allowed, [centre + shift, variance], np.nan).tolist()
    return mean, variance, bool((estimate.change <= allowed).all())
