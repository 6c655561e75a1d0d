"""Reads a sparse Hessian from a few directional derivatives of the gradient, by graph colouring.

Columns that share no row get one colour, and are probed together (Curtis, Powell and Reid, 1974). The dense columns of
a bordered matrix are probed alone, and their rows are read from those by symmetry (Powell and Toint, 1979).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.sparse_cholesky import SymbolicFactor

# The most elements of a Hessian. Even to plan the factor of more would take gigabytes.
MOST_PAIRS = 5_000_000
# The number of thresholds on a column's density that are tried in choosing the border.
_THRESHOLDS = 30


def greedy_colours(conflicts: Any) -> Array:
    """Numbers the columns so that no two which the sparse matrix `conflicts` links share a number."""
    conflicts = sparse.csr_array(conflicts)
    colours = np.full(conflicts.shape[0], -1)
    for column in range(colours.size):
        neighbours = conflicts.indices[conflicts.indptr[column] : conflicts.indptr[column + 1]]
        # The first bin counts the neighbours with no colour yet. Some later bin is always empty.
        uses = np.bincount(colours[neighbours] + 1, minlength=neighbours.size + 2)[1:]
        colours[column] = uses.argmin()
    return colours


def symmetric(pattern: Any) -> Any:
    """Returns a square pattern together with its transpose and the diagonal."""
    return sparse.csr_array(pattern + pattern.T + sparse.eye_array(pattern.shape[0], dtype=bool))


def border_of(pattern: Any) -> Array:
    """Marks the columns that touch so many others that each is best probed alone."""
    counts = np.diff(pattern.indptr)

    def least_probes(is_border: Array) -> int:
        inner_counts = (pattern @ (~is_border).astype(int))[~is_border]
        return is_border.sum() + inner_counts.max(initial=0)

    usual_counts = np.quantile(np.unique(counts), np.linspace(0, 1, _THRESHOLDS), method="lower")
    thresholds = np.unique([0, *usual_counts])
    return min((counts > threshold for threshold in thresholds), key=least_probes)


class Probing(NamedTuple):
    """Which columns are probed together, and where each element of the Hessian is then read."""

    # For each column.
    colours: Array
    # For each element of the lower triangle: its slot in the factor, and the row and column from which it is read.
    slots: Array
    rows: Array
    columns: Array

    @classmethod
    def of(cls, pattern: Any, is_border: Array, factor: SymbolicFactor) -> "Probing":
        """Plans the probes for a symmetric pattern. The border's columns take the first colours, one each."""
        inner = pattern[~is_border][:, ~is_border]
        colours = np.cumsum(is_border) - 1
        colours[~is_border] = is_border.sum() + greedy_colours(inner @ inner)
        i, j = sparse.tril(pattern).nonzero()
        # An element in a border row is read from that row's own probe.
        rows = np.where(is_border[i], j, i)
        columns = np.where(is_border[i], i, j)
        return cls(colours, factor.slot(rows, columns), rows, columns)

    def read(self, slopes: Array) -> Array:
        """Returns the elements (element, matrix), from the gradient's slopes (row, colour, matrix)."""
        return slopes[self.rows, self.colours[self.columns]]
