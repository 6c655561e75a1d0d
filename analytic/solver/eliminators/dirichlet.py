"""Rows of a simplex whose conditional distribution is a Dirichlet: ∫ Π pₖ^(aₖ − 1) dp = B(a) (Mosimann, 1962).

Conjugacy is found from values, not from names. In log ratios rₖ = log(pₖ / p_last), a row's density is
exp(c + Σ aₖ log pₖ), so K + 1 values give a and c, and further ones must bear them out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln, log_softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, named

# A density that differs from the fitted Dirichlet by more than this share of its size is another.
_ROUNDING = 1e-7


class _Rows(NamedTuple):
    # (row, coordinate within it)
    at: Array
    # Each row's own part of the log density, and the matrix from a row's log ratios to its coordinates.
    density: Function
    chart: Array

    @classmethod
    def of(cls, problem: Problem, unknown: Unknown) -> "_Rows | None":
        quantity = next((each for each in problem.quantities if each.name == unknown.name), None)
        if not quantity or unknown.discrete or len(quantity.axes) < 2 or (kinds := len(quantity.axes[-1])) < 3:
            return None
        if unknown.coordinates.size * kinds != quantity.value.size * (kinds - 1):
            return None
        at = unknown.coordinates.reshape(-1, kinds - 1)
        steps = np.tile(np.eye(kinds - 1), (len(at), 1))[..., None]
        shares = quantity.value(problem.start[:, None], at.ravel(), steps).reshape(len(at), kinds, -1)
        members = sparse.kron(sparse.eye_array(len(at)), np.ones((1, kinds - 1)))
        terms = sparse.csr_array(members @ problem.terms.pattern[:, at.ravel()].T > 0)
        if not np.allclose(shares.sum(axis=1), 1) or (shares <= 0).any() or terms.sum(axis=0).max() > 1:
            return None
        return cls(at, problem.sums(terms), np.linalg.pinv(np.log(shares[0, :-1] / shares[0, -1])))

    def heights(self, positions: Array, logs: Array) -> Array:
        """At log shares (kind, variant) that are the same for each row: (row, variant, position)."""
        values = np.tile(self.chart @ (logs[:-1] - logs[-1]), (len(self.at), 1))
        return self.density(positions, self.at.ravel(), values[..., None])

    def fitted(self, positions: Array) -> tuple[Array, Array]:
        """a (row, kind, position) and c (row, position)."""
        kinds = len(self.chart) + 1
        logs = log_softmax(2 * np.eye(kinds, kinds + 1), axis=0)
        found = np.linalg.inv(np.vstack([logs, np.ones(kinds + 1)]).T) @ self.heights(positions, logs)
        return found[:, :-1], found[:, -1]

    def is_conjugate(self, positions: Array) -> bool:
        rng, (a, c) = np.random.default_rng(0), self.fitted(positions)
        logs = log_softmax(rng.standard_normal((a.shape[1], 12)) * np.geomspace(0.3, 5, 12), axis=0)
        gaps = self.heights(positions, logs) - logs.T @ a - c[:, None]
        return bool((np.abs(gaps) <= _ROUNDING * (1 + np.abs(logs.T) @ np.abs(a) + np.abs(c[:, None]))).all())

    def place(self, positions: Array, logs: Array) -> None:
        positions[self.at] = self.chart @ (logs[:, :-1] - logs[:, -1:])


class DirichletRows(Eliminator):
    method, calls = "as Dirichlets", 2

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        rows = _Rows.of(problem, unknowns[0])
        assert rows
        self._rows = rows

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        rows = _Rows.of(problem, unknowns[0]) if len(unknowns) == 1 else None
        return rows is not None and rows.is_conjugate(problem.start[:, None])

    @property
    def work(self) -> float:
        return (len(self._rows.chart) + 2) * (self._rows.density.work + 20 * self.size)

    @property
    def width(self) -> int:
        return 8 * self.size

    def fill(self, positions: Array) -> Array:
        a, _ = self._rows.fitted(positions)
        logs = np.log(a / a.sum(axis=1, keepdims=True))
        self._rows.place(positions, logs)
        volumes = (gammaln(a) - a * logs).sum(axis=1) - gammaln(a.sum(axis=1)) + np.linalg.slogdet(self._rows.chart)[1]
        return volumes.sum(axis=0)

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        # A gamma of small shape underflows, but its log is that of one of shape a + 1, less an exponential over a.
        a = np.fmax(self._rows.fitted(positions)[0], 1e-300)
        self._rows.place(positions, np.log(rng.gamma(a + 1)) - rng.standard_exponential(a.shape) / a)

    def require_complete(self, positions: Array, tolerance: float) -> None:
        if not self._rows.is_conjugate(positions):
            raise OutOfReach(f"the rows of {named(self.unknowns)} are not always Dirichlets, given the rest")
