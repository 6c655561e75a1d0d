"""Puts rounded draws back on the surface that their variable lies on, since Stan accepts no others.

A simplex that was written with six digits does not sum to 1 within Stan's 1e-8. Which sums, lengths and entries
are fixed is read from the variable's own values at random positions, so a compiled model needs no source.

Values are shaped (draw, ...).
"""

import numpy as np

from conjcheck.analytic.core.domains import Array

# A sum or a length that is always within this of a number is fixed at it.
_EXACT = 1e-9
# A draw that misses by a larger share of its size was not merely rounded, and is left for Stan to refuse.
_ROUNDED = 1e-2
# A vector lies along the last axis, and a matrix's columns along the one before.
_AXES = (-1, -2)


class Surface:
    """That of one variable, from some `examples` of its values."""

    def __init__(self, examples: Array) -> None:
        axes = _AXES[: examples.ndim - 1]
        self._unit_sums = [axis for axis in axes if _is_always(examples.sum(axis), 1)]
        self._zero_sums = [axis for axis in axes if _is_always(examples.sum(axis), 0)]
        self.has_unit_rows = bool(axes) and _is_always(np.linalg.norm(examples, axis=-1), 1)
        # As on the diagonal of a correlation matrix.
        self._is_one = (np.abs(examples - 1) < _EXACT).all(axis=0)
        is_square = len(axes) == 2 and examples.shape[-1] == examples.shape[-2]
        self._is_symmetric = is_square and _is_always(examples - examples.swapaxes(-1, -2), 0)

    def nearest(self, values: Array) -> Array:
        values = np.where(self._is_one & np.isclose(values, 1, rtol=_ROUNDED), 1.0, values.astype(float))
        if self._is_symmetric:
            mirrored = values.swapaxes(-1, -2)
            values = np.where(np.isclose(values, mirrored, rtol=_ROUNDED), (values + mirrored) / 2, values)
        for axis in self._unit_sums:
            values = _divided(values, values.sum(axis, keepdims=True))
        for axis in self._zero_sums:
            means = values.mean(axis, keepdims=True)
            is_rounded = np.abs(means) <= _ROUNDED * np.abs(values).mean(axis, keepdims=True)
            values = values - np.where(is_rounded, means, 0)
        if self.has_unit_rows:
            values = _divided(values, np.linalg.norm(values, axis=-1, keepdims=True))
        return values


def _is_always(values: Array, number: float) -> bool:
    return bool((np.abs(values - number) < _EXACT).all())


def _divided(values: Array, totals: Array) -> Array:
    return values / np.where(np.abs(totals - 1) <= _ROUNDED, totals, 1)
