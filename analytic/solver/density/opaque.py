"""Functions into which the solver cannot see, such as a compiled log density."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array

# Maps (coordinate, point) to (element, point).
type Batched = Callable[[Array], Array]

# Any degree above 2 means "not quadratic".
_NOT_QUADRATIC = 3


def dense_pattern(size: int, coordinates: int, among: Array | None = None) -> Callable[[], Any]:
    """Says that each of `size` elements may depend on every coordinate, or on every one `among` some."""

    def pattern() -> Any:
        columns = np.arange(coordinates) if among is None else among
        marks = np.ones(size * columns.size, dtype=bool)
        row_starts = columns.size * np.arange(size + 1)
        return sparse.csr_array((marks, np.tile(columns, size), row_starts), shape=(size, coordinates))

    return pattern


class OpaqueFunction:
    """A `Function` made from a batched callable. Its elements may depend, in any way, on whatever `pattern` marks."""

    length = 1

    def __init__(self, batched: Batched, size: int, pattern: Callable[[], Any], work: float) -> None:
        """`pattern` is called only if it is needed, since it may be large or have to be probed."""
        self._batched = batched
        self.size = size
        self._pattern = pattern
        self.work = work

    @cached_property
    def pattern(self) -> Any:
        return self._pattern()

    def degrees(self, chosen: Array) -> Array:
        return np.where(self.pattern @ chosen, _NOT_QUADRATIC, 0)

    def is_additive(self, chosen: Array, others: Array) -> bool:
        return False

    def work_in(self, chosen: Array) -> float:
        return self.work

    def linear_part(self, chosen: Array) -> "OpaqueFunction":
        return self

    def overflows(self, point: Array) -> int:
        return 0

    def rows(self, index: Array) -> "OpaqueFunction":
        def some(points: Array) -> Array:
            return self._batched(points)[index]

        return OpaqueFunction(some, len(index), lambda: self.pattern[index], self.work)

    def __call__(self, points: Array, inner: Array | None = None, values: Array | None = None) -> Array:
        if values is None:
            return self._batched(points)
        variants = np.repeat(points[:, None], values.shape[1], axis=1)
        variants[inner] = values
        return self._batched(variants.reshape(len(points), -1)).reshape(self.size, *variants.shape[1:])


class SomeCoordinates(OpaqueFunction):
    """The function whose elements are these `indices` among so many `coordinates`."""

    def __init__(self, indices: Array, coordinates: int) -> None:
        self._indices = indices
        self._coordinates = coordinates

        def pattern() -> Any:
            return sparse.eye_array(coordinates, dtype=bool, format="csr")[indices]

        super().__init__(lambda points: points[indices], indices.size, pattern, work=indices.size)

    def degrees(self, chosen: Array) -> Array:
        return chosen[self._indices].astype(int)

    def rows(self, index: Array) -> "SomeCoordinates":
        return SomeCoordinates(self._indices[index], self._coordinates)


class SomeOutputs(OpaqueFunction):
    """The function whose elements are some `outputs` of a library's routine, which maps (points, outputs) to them.

    They depend on the coordinates `among` some or, if that is None, on all.
    """

    def __init__(
        self,
        routine: Callable[[Array, Array], Array],
        outputs: Array,
        coordinates: int,
        among: Array | None,
        work: float,
    ) -> None:
        self._routine = routine
        self._outputs = outputs
        self._coordinates = coordinates
        self._among = among
        pattern = dense_pattern(outputs.size, coordinates, among)
        super().__init__(lambda points: routine(points, outputs), outputs.size, pattern, work)

    def rows(self, index: Array) -> "SomeOutputs":
        """The others are dropped as the routine goes, so a long vector is never held for all the points."""
        return SomeOutputs(self._routine, self._outputs[index], self._coordinates, self._among, self.work)
