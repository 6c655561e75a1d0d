"""A response surface, fitted by ridge regression, for how some values move with a few predictors.

It is at most quadratic in each predictor, and has no interactions. Predictors are (predictor, position).
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array

# In sds of a predictor. Beyond this a fitted curve is not to be trusted, so it is held level.
_REACH = 3.5
# The ridge penalty, in observations.
_RIDGE = 0.01
# A curve is fitted only with so many distinct positions for each coefficient.
_POSITIONS_PER_COEFFICIENT = 3
_HIGHEST_DEGREE = 2


def _affordable_degree(predictors: Array) -> int:
    """Returns the highest degree for which there are enough distinct positions."""
    if not len(predictors):
        return 0
    distinct_positions = np.unique(predictors, axis=1).shape[1]
    coefficients_beside_intercept = distinct_positions / _POSITIONS_PER_COEFFICIENT - 1
    return int(np.clip(coefficients_beside_intercept // len(predictors), 0, _HIGHEST_DEGREE))


class Trend(NamedTuple):
    # (predictor, 1): the means and sds by which the predictors are standardised.
    centre: Array
    spread: Array
    degree: int
    # (value, feature)
    coefficients: Array

    @classmethod
    def level(cls, values: Array) -> "Trend":
        """Returns the trend that has these values everywhere."""
        return cls(np.zeros((0, 1)), np.zeros((0, 1)), 0, values[:, None])

    @classmethod
    def fitted(cls, predictors: Array, values: Array) -> "Trend":
        """Returns the trend fitted to `values` (value, position)."""
        sds = predictors.std(axis=1, keepdims=True)
        unfitted = cls(
            centre=predictors.mean(axis=1, keepdims=True),
            spread=np.where(sds > 0, sds, 1),
            degree=_affordable_degree(predictors),
            coefficients=np.zeros((0, 0)),
        )
        features = unfitted._features(predictors)
        # The intercept is not penalised.
        gram = features @ features.T + _RIDGE * np.diag(np.arange(len(features)) > 0)
        return unfitted._replace(coefficients=np.linalg.solve(gram, features @ values.T).T)

    def _features(self, predictors: Array) -> Array:
        """Returns (feature, position): a row of ones, and then each power of the standardised predictors."""
        features = [np.ones(predictors.shape[1])]
        for power in range(1, self.degree + 1):
            features.append(np.clip((predictors - self.centre) / self.spread, -_REACH, _REACH) ** power)
        return np.vstack(features)

    def covers(self, predictors: Array) -> Array:
        """Marks the positions that lie within the range in which the fit is trusted."""
        return (np.abs(predictors - self.centre) < _REACH * self.spread).all(axis=0)

    def __call__(self, predictors: Array) -> Array:
        """Returns the fitted values (value, position)."""
        return self.coefficients @ self._features(predictors)
