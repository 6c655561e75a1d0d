"""Sparse Hessians from a few directional derivatives of the gradient, by graph colouring.

Columns that share no row are probed together (Curtis, Powell and Reid, 1974). The dense columns of a bordered matrix
are probed alone, and their rows are read from those by symmetry (Powell and Toint, 1979).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.sparse_cholesky import SymbolicFactor


def coloured(conflicts: Any) -> Array:
    """Numbers for the columns, such that no two in conflict share one."""
    conflicts = sparse.csr_array(conflicts)
    colours = np.full(conflicts.shape[0], -1)
    for i in range(colours.size):
        near = colours[conflicts.indices[conflicts.indptr[i] : conflicts.indptr[i + 1]]]
        colours[i] = np.bincount(near + 1, minlength=near.size + 2)[1:].argmin()
    return colours


def symmetric(pattern: Any) -> Any:
    return sparse.csr_array(pattern + pattern.T + sparse.eye_array(pattern.shape[0], dtype=bool))


def border_of(pattern: Any) -> Array:
    """Marks the columns that touch so many others that each is best probed alone."""
    counts = np.diff(pattern.indptr)

    def probes(border: Array) -> int:
        return border.sum() + (pattern @ (~border).astype(int))[~border].max(initial=0)

    levels = np.unique([0, *np.quantile(np.unique(counts), np.linspace(0, 1, 30), method="lower")])
    return min((counts > level for level in levels), key=probes)


class Probing(NamedTuple):
    """Each column's colour, and for each slot of the factor the row and column that it holds."""

    colours: Array
    slots: Array
    rows: Array
    columns: Array

    @classmethod
    def of(cls, pattern: Any, border: Array, factor: SymbolicFactor) -> "Probing":
        inside = pattern[~border][:, ~border]
        colours = np.cumsum(border) - 1
        colours[~border] = border.sum() + coloured(inside @ inside)
        i, j = sparse.tril(pattern).nonzero()
        # An element in a border row is read from that row's own probe.
        i, j = np.where(border[i], j, i), np.where(border[i], i, j)
        return cls(colours, factor.slot(i, j), i, j)

    def read(self, slopes: Array) -> Array:
        """The elements, from the gradient's slopes (row, colour, matrix)."""
        return slopes[self.rows, self.colours[self.columns]]
