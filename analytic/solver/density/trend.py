"""How some values move with a few coordinates: a quadratic response surface, by ridge regression."""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array

# In sds. Beyond this a fitted curve is not to be trusted, so it is held level.
_REACH = 3.5
# The ridge, in observations.
_RIDGE = 0.01
# A curve is fitted only with so many distinct positions for each coefficient.
_POSITIONS_PER_COEFFICIENT = 3


class Trend(NamedTuple):
    centre: Array
    spread: Array
    degree: int
    # (value, feature)
    coefficients: Array

    @classmethod
    def level(cls, values: Array) -> "Trend":
        return cls(np.zeros((0, 1)), np.zeros((0, 1)), 0, values[:, None])

    @classmethod
    def fitted(cls, outside: Array, values: Array) -> "Trend":
        """To `values` (value, position) at `outside` (coordinate, position)."""
        distinct = np.unique(outside, axis=1).shape[1] if len(outside) else 1
        degree = int(min((distinct / _POSITIONS_PER_COEFFICIENT - 1) // max(len(outside), 1), 2))
        spread = outside.std(axis=1, keepdims=True)
        trend = cls(outside.mean(axis=1, keepdims=True), np.where(spread > 0, spread, 1), max(degree, 0), values)
        features = trend._features(outside)
        gram = features @ features.T + _RIDGE * np.diag(np.arange(len(features)) > 0)
        return trend._replace(coefficients=np.linalg.solve(gram, features @ values.T).T)

    def _features(self, outside: Array) -> Array:
        powers = (
            np.clip((outside - self.centre) / self.spread, -_REACH, _REACH) ** (k + 1) for k in range(self.degree)
        )
        return np.vstack([np.ones(outside.shape[1]), *powers])

    def covers(self, outside: Array) -> Array:
        return (np.abs(outside - self.centre) < _REACH * self.spread).all(axis=0)

    def __call__(self, outside: Array) -> Array:
        return self.coefficients @ self._features(outside)
