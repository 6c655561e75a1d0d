"""Finds the boundary of a region by bisection."""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array


def bisect_boundary(
    is_inside: Callable[[Array], Array | bool], inside: Array, outside: Array, halvings: int
) -> tuple[Array, Array]:
    """Narrows the gap between `inside` and `outside`, and returns its new ends in that order.

    If `is_inside` returns one answer, the ends are two points. If it returns an array, each element is its own search.
    """
    for _ in range(halvings):
        middle = (inside + outside) / 2
        is_middle_inside = is_inside(middle)
        inside = np.where(is_middle_inside, middle, inside)
        outside = np.where(is_middle_inside, outside, middle)
    return inside, outside
