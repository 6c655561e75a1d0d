"""A frame is a square root of a covariance. Any rotation of its columns is another."""

import numpy as np

from conjcheck.analytic.core.domains import Array


def aligned_with_coordinates(frames: Array) -> Array:
    """Returns the roots (..., row, column) of the same covariances whose axes each stay nearest to one coordinate.

    It is coordinates, such as log sds, that are skewed. Such a root is the sds times the correlations' symmetric root.
    """
    sds = np.linalg.norm(frames, axis=-1, keepdims=True)
    vectors, singular_values, _ = np.linalg.svd(frames / sds)
    return sds * (vectors * singular_values[..., None, :]) @ vectors.mT
