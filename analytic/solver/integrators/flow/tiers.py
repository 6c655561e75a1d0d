"""The distribution of some coordinates given earlier ones: x = mean + frame · (exp(log scale) · shape(z)).

The mean and the log scale are regressions on the earlier coordinates, as in the conditionally structured approximation
of Tan, Bhaskaran and Nott (2020). The mean follows a ridge, and the log scale a funnel.

A tier has one or more independent *groups* of the same size, and a frame for each. Its own arrays are (axis, draw),
with the axes of each group side by side. Points are (coordinate, draw).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.integrators.flow.shapes import Shaped, Shapes

# A vector with more entries is taken for effects.
LONGEST_HYPERPARAMETER = 6
# In a product, a parent levels off at so many sds, since a fitted parabola says little of what lies beyond.
_REACH = 4.0
# The two steps of a scale, as (step, 1, 1).
_STEP_SLOPES = np.array([1.0, 2.0])[:, None, None]
_STEP_OFFSETS = np.array([1.0, 0.0])[:, None, None]
# No log scale is larger than this, so that arithmetic holds at any point.
_MOST_LOG_SCALE = 30.0


def times(frames: Array, vectors: Array) -> Array:
    """Multiplies each group's part of (axis, draw) by its own matrix (group, row, column)."""
    groups, size, _ = frames.shape
    if size == 1:
        return frames[:, 0] * vectors
    return (frames @ vectors.reshape(groups, size, -1)).reshape(vectors.shape)


class Features(NamedTuple):
    """What a tier is regressed on: a row of ones, each standardised parent, the products of some pairs, and steps.

    A *step* is a logistic function of a parent that is the log of a scale. As the scale shrinks, its steps die away as
    it and its square do, and so does its pull on the effects that it spreads.
    """

    # The parents' places in a point.
    parents: Array
    # (2, product): indices among the parents.
    pairs: Array
    # The indices of those that have steps.
    scales: Array
    # (parent, 1).
    centres: Array
    spreads: Array

    @property
    def size(self) -> int:
        return 1 + self.parents.size + self.pairs.shape[1] + _STEP_SLOPES.size * self.scales.size

    def standardised_by(self, points: Array) -> "Features":
        values = points[self.parents]
        return self._replace(centres=values.mean(axis=1, keepdims=True), spreads=values.std(axis=1, keepdims=True))

    def at(self, points: Array) -> Array:
        """Returns (feature, draw)."""
        standardised = (points[self.parents] - self.centres) / self.spreads
        first, second = _REACH * np.tanh(standardised[self.pairs] / _REACH)
        steps = expit(_STEP_SLOPES * (standardised * self.spreads)[self.scales] - _STEP_OFFSETS)
        return np.vstack([np.ones(points.shape[1]), standardised, first * second, *steps])

    def pulled_back(self, features: Array, gradient: Array) -> Array:
        """Returns the gradient in the parents, from that in the features."""
        linear = slice(1, 1 + self.parents.size)
        products = slice(linear.stop, linear.stop + self.pairs.shape[1])
        in_parents = gradient[linear].copy()
        if self.pairs.size:
            levelled = np.tanh(features[linear][self.pairs] / _REACH)
            in_factors = gradient[products] * _REACH * levelled[::-1] * (1 - levelled**2)
            is_factor = np.arange(self.parents.size)[:, None] == self.pairs.ravel()
            in_parents += is_factor @ in_factors.reshape(self.pairs.size, -1)
        in_parents /= self.spreads
        steps = features[products.stop :]
        in_steps = gradient[products.stop :] * steps * (1 - steps)
        in_parents[self.scales] += (_STEP_SLOPES * in_steps.reshape(_STEP_SLOPES.size, -1, steps.shape[1])).sum(axis=0)
        return in_parents


class TierDraws(NamedTuple):
    """A tier's draws, with the steps on the way to them."""

    scores: Array
    features: Array
    shaped: Shaped
    log_scales: Array
    scales: Array
    values: Array


@dataclass(frozen=True)
class Tier:
    # Its places in a point.
    places: Array
    features: Features
    # (axis, feature): the coefficients of the two regressions.
    means: Array
    log_scales: Array
    # (group, row, column).
    frames: Array
    shapes: Shapes

    @property
    def is_short(self) -> bool:
        """Whether it is taken for hyperparameters."""
        return self.places.size <= LONGEST_HYPERPARAMETER

    @cached_property
    def _log_frame_volume(self) -> float:
        return float(np.linalg.slogdet(self.frames)[1].sum())

    def _log_scales_at(self, features: Array) -> Array:
        if not self.log_scales.any():
            return np.zeros((self.places.size, 1))
        return np.clip(self.log_scales @ features, -_MOST_LOG_SCALE, _MOST_LOG_SCALE)

    def drawn(self, scores: Array, points: Array) -> TierDraws:
        """Maps its scores to its values. Of the points, only the parents are read."""
        features = self.features.at(points)
        shaped = self.shapes.at(scores)
        log_scales = self._log_scales_at(features)
        scales = np.exp(log_scales)
        values = self.means @ features + times(self.frames, scales * shaped.values)
        return TierDraws(scores, features, shaped, log_scales, scales, values)

    def log_jacobian(self, draws: TierDraws) -> Array:
        return self._log_frame_volume + draws.log_scales.sum(axis=0) + np.log(draws.shaped.slopes).sum(axis=0)

    def scores_of(self, points: Array) -> Array:
        """Inverts `drawn`."""
        features = self.features.at(points)
        scaled = times(np.linalg.inv(self.frames), points[self.places] - self.means @ features)
        return self.shapes.scores_of(scaled * np.exp(-self._log_scales_at(features)))

    def pulled_back(self, draws: TierDraws, gradient: Array) -> tuple[Array, Array]:
        """From a log density's gradient in its values, returns that in its scores and what it adds to the parents'.

        Both include the log Jacobian.
        """
        shaped = draws.shaped
        in_shaped = draws.scales * times(self.frames.mT, gradient)
        in_scores = in_shaped * shaped.slopes + shaped.bends / shaped.slopes
        in_features = self.means.T @ gradient + self.log_scales.T @ (in_shaped * shaped.values + 1)
        return in_scores, self.features.pulled_back(draws.features, in_features)
