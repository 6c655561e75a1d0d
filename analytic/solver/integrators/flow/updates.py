"""One step of the natural gradient for a tier, by regressing its forces on its draws (Salimans and Knowles, 2013).

A *force* is the gradient of the log weight, and is zero where the flow is right. Its mean says where to move, its slope
in the draws how to change the frame, and its higher moments how to change the scales and shapes. Only what the flow
still gets wrong makes these noisy (Roeder, Wu and Duvenaud, 2017), so a few hundred draws fix thousands of numbers.

Arrays are (axis, draw), as in `tiers.py`.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.frames import aligned_with_coordinates
from conjcheck.analytic.solver.integrators.flow.shapes import KNOTS, Shapes
from conjcheck.analytic.solver.integrators.flow.tiers import Features, Tier, TierDraws, times

# One step multiplies a precision by at least this, so that it cannot more than triple a width.
_LEAST_PRECISION = 0.12
# A feature that the others explain but for this share of its size is left out of a regression.
_COLLINEAR = 1e-4
# The most that one step may change the log of a scale or of a slope.
_MOST_LOG_CHANGE = 0.5
# A draw's log scale counts as at most so far from the usual, so that a few draws cannot rule a regression.
_MOST_LOG_SCALE = 2.0
# A shape is changed along the Hermite polynomials of these degrees. The first two are the mean's and the frame's.
_DEGREES = np.arange(2, 6)
# Polynomials are not followed beyond this score.
_FARTHEST_SCORE = 3.25
# No slope of a shape is less than this share of its greatest.
_LEAST_SLOPE = 0.02


def _hermite(scores: Array, degrees: Array) -> Array:
    """Returns the orthonormal polynomials of a normal score: (..., degree)."""
    return hermevander(scores, degrees.max())[..., degrees] / np.sqrt(factorial(degrees))


def _shrunk(estimates: Array, variances: Array) -> Array:
    """Shrinks estimates of one kind toward zero, as far as they may be noise (James and Stein, 1961).

    One that stands out from all the noise is kept, however small the rest are (Donoho and Johnstone, 1994).
    """
    if not estimates.size:
        return estimates
    ratios = np.nan_to_num(np.square(estimates) / variances, posinf=0)
    common_gain = max(1 - 1 / max(ratios.mean(), 1), 0)
    own_gains = 1 - 2 * np.log(estimates.size + 1) / np.maximum(ratios, 1e-9)
    return estimates * np.maximum(common_gain, own_gains)


@dataclass(frozen=True)
class TierUpdate:
    """A tier on new features, and the changes to it that a whole step would make."""

    tier: Tier
    # (axis, feature): the regression of the force, in units of the frame, and the change in that of the log scales.
    forces: Array
    log_scales: Array
    # The eigenvalues (group, 1, axis) and eigenvectors of the precision, in units of the frame.
    precisions: Array
    axes: Array
    log_slopes: Array | None

    def applied(self, share: float, damping: float) -> Tier:
        """Returns the tier after a share of the step. `damping` is added to each precision (Marquardt, 1963)."""
        tier = self.tier
        covariances = (self.axes / (self.precisions + damping)) @ self.axes.mT
        # A width that is too great is cut at once, since that cannot overshoot into a steep side.
        powers = np.where(self.precisions > 1, -1 / 2, -share / 2 / (1 + damping))
        tier = replace(
            tier,
            means=tier.means + share * times(tier.frames @ covariances, self.forces),
            log_scales=tier.log_scales + share * self.log_scales,
            frames=tier.frames @ (self.axes * self.precisions**powers) @ self.axes.mT,
        )
        if self.log_slopes is None:
            return replace(tier, frames=aligned_with_coordinates(tier.frames))
        slopes = tier.shapes.slopes * np.exp(share * self.log_slopes)
        slopes = np.maximum(slopes, _LEAST_SLOPE * slopes.max(axis=1, keepdims=True))
        return replace(tier, shapes=Shapes.standardised(_with_full_tails(slopes)))


def _with_full_tails(slopes: Array) -> Array:
    """Raises the slopes (axis, knot) that would cut a tail short. So few draws lie there that polynomials mislead."""
    slopes = slopes.copy()
    for side in (slopes, slopes[:, ::-1]):
        inner_trend = np.minimum(side[:, 2] / side[:, 3], 1)
        side[:, 1] = np.maximum(side[:, 1], inner_trend * side[:, 2])
        side[:, 0] = np.maximum(side[:, 0], side[:, 1])
    return slopes


class _Regression:
    """Weighted least squares on some features, through an orthonormal basis whose first member is the constant."""

    def __init__(self, features: Array, weights: Array) -> None:
        self.weights = weights
        means = features[1:] @ weights
        deviations = features[1:] - means[:, None]
        variances, axes = np.linalg.eigh((deviations * weights) @ deviations.T)
        is_kept = variances > _COLLINEAR**2 * variances.max(initial=0)
        # The symmetric root keeps each member of the basis near one feature, so that few coefficients are large.
        whitening = (axes[:, is_kept] / np.sqrt(variances[is_kept])) @ axes[:, is_kept].T
        # (member, feature).
        self.to_features = np.eye(len(features))
        self.to_features[1:, 0] = -whitening @ means
        self.to_features[1:, 1:] = whitening
        self.basis = self.to_features @ features

    def coefficients(self, values: Array) -> Array:
        """Returns (value, member of the basis)."""
        return values @ (self.basis * self.weights).T

    def residuals(self, values: Array) -> Array:
        return values - self.coefficients(values) @ self.basis

    def noise(self, residuals: Array, fitted: int) -> Array:
        """Returns the variance (value, 1) of each coefficient, from the residuals after so many were fitted."""
        count = 1 / (self.weights @ self.weights)
        return np.square(residuals) @ self.weights[:, None] / max(count - fitted, 1)


def update_of(tier: Tier, draws: TierDraws, points: Array, forces: Array, weights: Array, is_near: bool) -> TierUpdate:
    """Returns the step that these draws call for. Their `weights` sum to 1.

    Until the flow `is_near` the density, the tier stays normal and its mean stays linear.
    """
    features = tier.features.standardised_by(points)
    linear_size = 1 + features.parents.size
    feature_values = features.at(points)
    regression = _Regression(feature_values if is_near else feature_values[:linear_size], weights)
    tier = _on_features(tier, features, draws, regression)

    groups, size, _ = tier.frames.shape
    shaped = draws.shaped
    shifts = forces / shaped.slopes / tier.shapes.information
    values = regression.residuals(shaped.values).reshape(groups, size, -1)
    residuals = regression.residuals(shifts).reshape(groups, size, -1)
    weighted_values = (values * weights).mT
    slopes = np.linalg.solve(values @ weighted_values, (residuals @ weighted_values).mT).mT
    residuals = (residuals - slopes @ values).reshape(shifts.shape)
    noise = regression.noise(residuals, fitted=len(regression.basis) + size)

    # A shift is in units of the draw's own scale, so a draw in the neck of a funnel says the most about the mean.
    scales = _common_scales(draws)
    information = weights / scales**2
    of_means = _Regression(feature_values[: len(regression.basis)], information / information.sum())
    coefficients = of_means.coefficients(scales * (shifts - times(slopes, shaped.values)))

    changes = -(slopes + slopes.mT) / 2
    log_scales = np.zeros(coefficients.shape)
    log_slopes = None
    if is_near:
        coefficients = _shrunk_by_kind(coefficients, noise / information.sum(), linear_size)
        changes = _shrunk_changes(changes, noise.reshape(groups, size, 1))
        log_scales = _log_scale_changes(residuals * shaped.values, regression, linear_size)
        log_slopes = _log_slope_changes(tier, draws, residuals * shaped.slopes * tier.shapes.information, weights)

    # Where the density is not concave, Newton's step is still uphill with the size of its curvature.
    eigenvalues, axes = np.linalg.eigh(np.eye(size) + changes)
    precisions = np.maximum(np.abs(eigenvalues), _LEAST_PRECISION)[:, None]
    forces = _padded(coefficients, of_means, features)
    return TierUpdate(tier, forces, _padded(log_scales, regression, features), precisions, axes, log_slopes)


def _common_scales(draws: TierDraws) -> Array:
    """Returns the geometric mean of each draw's scales, relative to the usual one."""
    log_scales = draws.log_scales.mean(axis=0)
    return np.exp(np.clip(log_scales - log_scales.mean(), -_MOST_LOG_SCALE, _MOST_LOG_SCALE))


def _padded(coefficients: Array, regression: _Regression, features: Features) -> Array:
    """Returns the coefficients of all the features, from those of a regression on the first few."""
    return np.pad(coefficients @ regression.to_features, ((0, 0), (0, features.size - len(regression.basis))))


def _on_features(tier: Tier, features: Features, draws: TierDraws, regression: _Regression) -> Tier:
    """Returns nearly the same tier, written in features that have been standardised afresh."""
    old_in_new = _padded(regression.coefficients(draws.features), regression, features)
    means = tier.means @ old_in_new
    log_scales = tier.log_scales @ old_in_new
    # The frame takes over the mean of the log scales.
    mean_log_scales = draws.log_scales.mean(axis=1)
    log_scales[:, 0] -= mean_log_scales
    frames = tier.frames * np.exp(mean_log_scales).reshape(len(tier.frames), 1, -1)
    return replace(tier, features=features, means=means, log_scales=log_scales, frames=frames)


def _shrunk_by_kind(coefficients: Array, noise: Array, linear_size: int) -> Array:
    """Shrinks the constants, the coefficients of the parents, and those of their products, each kind by itself."""
    return np.hstack([_shrunk(kind, noise) for kind in np.split(coefficients, [1, linear_size], axis=1)])


def _shrunk_changes(changes: Array, noise: Array) -> Array:
    """Shrinks the changes (group, row, column) in the precisions: those on the diagonal, and the others."""
    variances = (noise + noise.mT) / 4
    is_diagonal = np.eye(changes.shape[1], dtype=bool)
    shrunk = np.empty(changes.shape)
    shrunk[:, is_diagonal] = _shrunk(changes[:, is_diagonal], 2 * variances[:, is_diagonal])
    shrunk[:, ~is_diagonal] = _shrunk(changes[:, ~is_diagonal], variances[:, ~is_diagonal])
    return shrunk


def _log_scale_changes(stretches: Array, regression: _Regression, linear_size: int) -> Array:
    """Returns coefficients in the regression's basis. The information about a normal's log scale is 2."""
    coefficients = regression.coefficients(stretches / 2)
    coefficients[:, 0] = 0
    noise = np.square(stretches / 2) @ np.square(regression.basis * regression.weights).T
    kinds = zip(*(np.split(table, [1, linear_size], axis=1) for table in (coefficients, noise)), strict=True)
    coefficients = np.hstack([_shrunk(*kind) for kind in kinds])
    return coefficients / np.maximum(np.linalg.norm(coefficients, axis=1, keepdims=True) / _MOST_LOG_CHANGE, 1)


def _log_slope_changes(tier: Tier, draws: TierDraws, forces: Array, weights: Array) -> Array:
    """Returns the changes (axis, knot) that come of moving each score z by a polynomial u(z), before it is shaped.

    The information about the coefficient of a polynomial of degree k is k + 1.
    """
    scores = np.clip(draws.scores, -_FARTHEST_SCORE, _FARTHEST_SCORE)
    weighted_forces = forces * weights
    previous = np.ones(scores.shape)
    polynomial = scores
    coefficients = []
    for degree in _DEGREES:
        previous, polynomial = polynomial, (scores * polynomial - np.sqrt(degree - 1) * previous) / np.sqrt(degree)
        terms = weighted_forces * polynomial
        coefficients.append(_shrunk(terms.sum(axis=1), np.square(terms).sum(axis=1)) / (degree + 1))
    moves = np.column_stack(coefficients) @ _hermite(KNOTS, _DEGREES).T
    stretches = np.column_stack(coefficients) @ (np.sqrt(_DEGREES) * _hermite(KNOTS, _DEGREES - 1)).T
    changes = stretches + moves * np.gradient(np.log(tier.shapes.slopes), KNOTS, axis=1)
    return np.clip(changes, -_MOST_LOG_CHANGE, _MOST_LOG_CHANGE)
