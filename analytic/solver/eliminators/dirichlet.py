"""Rows of a simplex whose conditional distribution is a Dirichlet: ∫ Π pₖ^(aₖ − 1) dp = B(a) (Mosimann, 1962).

Conjugacy is found from values, not from names. In log ratios rₖ = log(pₖ / p_last), a row's density is
exp(c + Σ aₖ log pₖ). So with K categories, K + 1 values give the concentrations a and the constant c, and further
values must bear them out.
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

# A log density that differs from the fitted Dirichlet's by more than this share of its size is not that Dirichlet.
_ROUNDING = 1e-7
# The fit is tested at a random point for each of these sds of the log shares.
_TEST_SDS = np.geomspace(0.3, 5, 12)
# A simplex of two categories is a scalar, and is left to the quadrature.
_LEAST_CATEGORIES = 3
# Nanoseconds for one coordinate in one evaluation, beside the density's own.
_WORK_PER_COORDINATE = 20


class _SimplexRows(NamedTuple):
    """A matrix whose rows are simplexes that share no term of the density."""

    # (row, coordinate within it): indices among the model's coordinates.
    at: Array
    # Each row's own part of the log density.
    density: Function
    # The matrix that maps a row's log ratios to its coordinates.
    chart: Array

    @classmethod
    def of(cls, problem: Problem, unknown: Unknown) -> "_SimplexRows | None":
        """Returns a variable's rows, or None if it is no such matrix."""
        quantity = next((quantity for quantity in problem.quantities if quantity.name == unknown.name), None)
        if not quantity or unknown.discrete or len(quantity.axes) < 2:
            return None
        categories = len(quantity.axes[-1])
        has_one_coordinate_fewer = unknown.coordinates.size * categories == quantity.value.size * (categories - 1)
        if categories < _LEAST_CATEGORIES or not has_one_coordinate_fewer:
            return None
        at = unknown.coordinates.reshape(-1, categories - 1)
        # The shares (row, category, coordinate) where one coordinate of each row is 1, and its others are 0.
        unit_vectors = np.tile(np.eye(categories - 1), (len(at), 1))[..., None]
        shares = quantity.value(problem.start[:, None], at.ravel(), unit_vectors).reshape(len(at), categories, -1)
        coordinates_by_row = sparse.kron(sparse.eye_array(len(at)), np.ones((1, categories - 1)))
        terms_by_row = sparse.csr_array(coordinates_by_row @ problem.terms.pattern[:, at.ravel()].T > 0)
        if not np.allclose(shares.sum(axis=1), 1) or (shares <= 0).any() or terms_by_row.sum(axis=0).max() > 1:
            return None
        log_ratios = np.log(shares[0, :-1] / shares[0, -1])
        return cls(at, problem.sums(terms_by_row), np.linalg.pinv(log_ratios))

    @property
    def categories(self) -> int:
        return len(self.chart) + 1

    def log_densities(self, positions: Array, log_shares: Array) -> Array:
        """Returns (row, variant, position), at log shares (category, variant) that are the same for each row."""
        values = np.tile(self.chart @ (log_shares[:-1] - log_shares[-1]), (len(self.at), 1))
        return self.density(positions, self.at.ravel(), values[..., None])

    def fitted(self, positions: Array) -> tuple[Array, Array]:
        """Returns the concentrations (row, category, position) and the constants (row, position)."""
        # One variant leans toward each category, and the last is even.
        log_shares = log_softmax(2 * np.eye(self.categories, self.categories + 1), axis=0)
        design = np.vstack([log_shares, np.ones(self.categories + 1)]).T
        coefficients = np.linalg.inv(design) @ self.log_densities(positions, log_shares)
        return coefficients[:, :-1], coefficients[:, -1]

    def is_conjugate(self, positions: Array) -> bool:
        """Returns whether, at all these positions, the fitted Dirichlets predict the density at further points."""
        concentrations, constants = self.fitted(positions)
        noise = np.random.default_rng(0).standard_normal((self.categories, _TEST_SDS.size))
        log_shares = log_softmax(noise * _TEST_SDS, axis=0)
        gaps = self.log_densities(positions, log_shares) - log_shares.T @ concentrations - constants[:, None]
        sizes = 1 + np.abs(log_shares.T) @ np.abs(concentrations) + np.abs(constants[:, None])
        return bool((np.abs(gaps) <= _ROUNDING * sizes).all())

    def move_to(self, positions: Array, log_shares: Array) -> None:
        """Sets the rows to log shares (row, category, position), which need not be normalised."""
        positions[self.at] = self.chart @ (log_shares[:, :-1] - log_shares[:, -1:])


class DirichletRows(Eliminator):
    method = "as Dirichlets"
    calls = 2

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        rows = _SimplexRows.of(problem, unknowns[0])
        assert rows
        self._rows = rows

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        if len(unknowns) != 1:
            return False
        rows = _SimplexRows.of(problem, unknowns[0])
        return rows is not None and rows.is_conjugate(problem.start[:, None])

    @property
    def work(self) -> float:
        return (self._rows.categories + 1) * (self._rows.density.work + _WORK_PER_COORDINATE * self.size)

    @property
    def width(self) -> int:
        return 8 * self.size

    def fill(self, positions: Array) -> Array:
        concentrations, _ = self._rows.fitted(positions)
        log_means = np.log(concentrations / concentrations.sum(axis=1, keepdims=True))
        self._rows.move_to(positions, log_means)
        # B(a) over Π pₖ^aₖ, times the Jacobian of the chart.
        by_category = gammaln(concentrations) - concentrations * log_means
        log_jacobian = np.linalg.slogdet(self._rows.chart)[1]
        log_volumes = by_category.sum(axis=1) - gammaln(concentrations.sum(axis=1)) + log_jacobian
        return log_volumes.sum(axis=0)

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        concentrations, _ = self._rows.fitted(positions)
        shapes = np.fmax(concentrations, 1e-300)
        # A gamma of small shape a underflows, but its log is that of one of shape a + 1, less an exponential over a.
        log_gammas = np.log(rng.gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
        self._rows.move_to(positions, log_gammas)

    def require_complete(self, positions: Array, tolerance: float) -> None:
        if not self._rows.is_conjugate(positions):
            raise OutOfReach(f"the rows of {named(self.unknowns)} are not always Dirichlets, given the rest")
