"""The base class of models with a normal prior on a vector v, and data that are linear in it.

The prior, the likelihood and the posterior are each exp(−squares / 2), for a sum of squares that is held in square-root
information form: |factor @ v − target|² + residual. An update stacks two such sums and reduces them by QR. No precision
matrix is ever formed for the arithmetic, since that would square the condition number.
"""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import stats
from scipy.linalg import solve_triangular

from conjcheck.analytic.conjugate.normal import LOG_2PI
from conjcheck.analytic.core.domains import NONNEGATIVE, POSITIVE, REAL, Array, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import carried, hyper, immutable, is_definite
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, Point, Support, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.elliptical import Elliptical
from conjcheck.analytic.reference import Pivot
from conjcheck.analytic.updating.conflict import Conflict
from conjcheck.analytic.updating.labelled import Labelled

_EPSILON = np.finfo(float).eps
# A residual whose norm is a smaller share than this of the targets' is what rounding leaves of an exact fit.
_EXACT_FIT_TOLERANCE = 8 * _EPSILON
# For each column, what a singular value must exceed to count toward the rank, in units of the float's precision.
_RANK_MARGIN = 50


class Squares(NamedTuple):
    """The function |factor @ v − target|² + residual. `factor` is upper triangular (d, d), and `target` is (d,)."""

    factor: Array
    target: Array
    residual: float = 0.0

    @classmethod
    def empty(cls, size: int) -> "Squares":
        """Return the function that is zero everywhere."""
        return cls(np.zeros((size, size)), np.zeros(size))

    def plus(self, design: Array, targets: Array) -> "Squares":
        """Return this function plus |design @ v − targets|², for a design shaped (row, d)."""
        size = len(self.target)
        stacked = np.vstack([np.column_stack([design, targets]), np.column_stack([self.factor, self.target])])
        triangle = np.linalg.qr(stacked, mode="r")
        residual = self.residual
        if len(triangle) > size:
            residual = residual + triangle[size, size] ** 2
        # An exact fit leaves only rounding, which must not pass for noise.
        if residual < _EXACT_FIT_TOLERANCE**2 * (stacked[:, -1] ** 2).sum():
            residual = 0.0
        return Squares(triangle[:size, :size], triangle[:size, size], residual)

    def _range_basis(self) -> Array:
        """Return an orthonormal basis of the factor's range, shaped (d, rank)."""
        # Columns are scaled first, so that their units do not decide the rank.
        norms = np.linalg.norm(self.factor, axis=0)
        left_vectors, singular_values, _ = np.linalg.svd(self.factor / np.where(norms > 0, norms, 1))
        return left_vectors[:, singular_values > _RANK_MARGIN * len(norms) * _EPSILON]

    def rank(self) -> int:
        return self._range_basis().shape[1]

    def minimum(self) -> float:
        """Return the least value over v: the residual, and any part of the target that the factor cannot reach."""
        basis = self._range_basis()
        if basis.shape[1] == len(self.target):
            return self.residual
        unreached = self.target - basis @ (basis.T @ self.target)
        return self.residual + float((unreached**2).sum())

    def solution(self) -> Array:
        """Return the v at which the function is least, or the shortest such v if there are many."""
        if self.rank() == len(self.target):
            return solve_triangular(self.factor, self.target)
        return np.linalg.lstsq(self.factor, self.target)[0]

    def covariance_root(self) -> Array:
        """Return the inverse of the factor, whose product with its transpose is the covariance of v."""
        return solve_triangular(self.factor, np.eye(len(self.target)))

    def precision_diagonal(self) -> Array:
        return (self.factor**2).sum(axis=0)


def _factor_of_covariance(cov: Array) -> Array:
    """Return the upper triangular R for which R'R is the inverse of `cov`."""
    # Cholesky of the reversed matrix gives cov = U U' with U upper triangular, and R is the inverse of U.
    upper = np.linalg.cholesky(cov[::-1, ::-1])[::-1, ::-1]
    return solve_triangular(upper, np.eye(len(cov)))


def _factor_of_precision(precision: Array) -> Array:
    """Return an upper triangular R for which R'R is `precision`, which may be singular."""
    if is_definite(precision):
        return np.linalg.cholesky(precision).T
    eigenvalues, eigenvectors = np.linalg.eigh(precision)
    is_above_rounding = eigenvalues > len(precision) * _EPSILON * eigenvalues[-1]
    root = eigenvectors * np.sqrt(np.where(is_above_rounding, eigenvalues, 0))
    return np.linalg.qr(root.T, mode="r")


@immutable
class GaussianPrior(Labelled):
    """A normal prior on a vector, with rows that are linear in it and have known noise."""

    # The vector's name.
    vector: ClassVar[str]
    reference_keys: ClassVar = {"mean": 0.0, "precision": 0.0}

    mean: Any = hyper(REAL, rank=1)
    cov: Any = hyper(POSITIVE, rank=2, default=None)
    precision: Any = hyper(NONNEGATIVE, rank=2, default=None)
    # After an update these two hold the distribution, and `cov` or `precision` only shows it.
    factor: Any = carried(default=None)
    target: Any = carried(default=None)

    def __post_init__(self) -> None:
        if (self.cov is None) == (self.precision is None):
            raise InputError("give either cov or precision")
        super().__post_init__()

    @abstractmethod
    def _likelihood_squares(self, rows: Rows) -> tuple[Squares, float]:
        """Return the squares and the constant c for which the rows' log likelihood is c − squares / 2."""

    @property
    def entry_labels(self) -> tuple[str, ...]:
        """The labels of the vector's entries."""
        return self.names

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (Variable(self.vector, Support.REAL, self.entry_labels),)

    @property
    def squares(self) -> Squares:
        """The squares for which the log kernel is −squares / 2."""
        if self.factor is not None:
            return Squares(self.factor, self.target)
        factor = _factor_of_precision(self.precision) if self.cov is None else _factor_of_covariance(self.cov)
        return Squares(factor, factor @ self.mean)

    def numbers(self) -> dict[str, Any]:
        numbers = super().numbers()
        if self.factor is None:
            return numbers
        # A posterior used as a prior is stated by its factor: its covariance may have lost most of its digits.
        numbers.pop("cov", None)
        numbers.pop("precision", None)
        return numbers | {"factor": self.factor, "target": self.target}

    def _with_squares(self, squares: Squares) -> Self:
        """Return a copy that has this distribution.

        It is shown by a covariance if the prior was, or if the prior was the reference one and a covariance exists.
        """
        model = self.changed(factor=squares.factor, target=squares.target, mean=squares.solution())
        if self.cov is not None or (self.is_reference and squares.rank() == self.size):
            root = squares.covariance_root()
            return model.changed(cov=root @ root.T, precision=None)
        return model.changed(precision=squares.factor.T @ squares.factor)

    def improper_because(self) -> str | None:
        if self.cov is not None:
            return None
        if not self._known_size():
            return f"{self.vector} is flat" if self.precision == 0 else None
        rank = self.squares.rank()
        if rank < self.size:
            return f"{self.vector} has rank {rank} of {self.size}, so there are too few rows or collinear columns"
        return None

    def _whitened(self, params: Params) -> Array:
        """Return factor @ v − target for each value of the vector (..., d). For a draw, that is standard normal."""
        squares = self.squares
        if self.factor is not None and self.cov is None and squares.rank() < self.size:
            # No mean is determined yet, and the target may lie outside the factor's range.
            return params[self.vector] @ squares.factor.T - squares.target
        return (params[self.vector] - self.mean) @ squares.factor.T

    def log_kernel(self, params: Params) -> Values:
        return -(self._whitened(params) ** 2).sum(axis=-1) / 2

    def log_normaliser(self) -> float:
        return self.size * LOG_2PI / 2 - np.log(np.abs(np.diag(self.squares.factor))).sum()

    def _posterior_squares(self, rows: Rows) -> tuple[Squares, float]:
        """Return the squares of the prior and the rows together, and the likelihood's constant."""
        data, constant = self._likelihood_squares(rows)
        prior = self.squares
        if not prior.factor.any():  # a flat prior
            return data, constant
        return data.plus(prior.factor, prior.target), constant

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        squares, constant = self._posterior_squares(rows)
        return self._with_squares(squares), constant - squares.residual / 2

    def _vector_distribution(self) -> Elliptical:
        return Elliptical(self.mean, self.squares.covariance_root(), self.entry_labels)

    def _whole_variables(self) -> dict[str, Distribution]:
        return {self.vector: self._vector_distribution()}

    def _marginals(self) -> Iterable[Distribution]:
        return self._vector_distribution().entries()

    def _covariance(self, variable: Variable) -> Array:
        if variable.name == self.vector:
            return self._vector_distribution().cov()
        return super()._covariance(variable)

    def mode(self) -> Point:
        return Point({self.vector: self.mean})

    def _estimate(self, rows: Rows) -> Point:
        data, _ = self._likelihood_squares(rows)
        if data.rank() < self.size:
            return Point({}, "no single ML estimate: too few rows, or collinear columns")
        return Point({self.vector: data.solution()})

    def _sample_offsets(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Return draws of the vector less its mean, shaped (*size, d)."""
        z = rng.standard_normal((int(np.prod(size)), self.size))
        return solve_triangular(self.squares.factor, z.T).T.reshape(*size, self.size)

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        return {self.vector: self.mean + self._sample_offsets(size, rng)}

    def _normal_pivots(self, whitened: Array) -> list[Pivot]:
        """Return a pivot for each whitened entry. The factor is upper triangular, so each involves those after it."""
        # QR leaves the sign of each row arbitrary, and a pivot should rise with its entry.
        signed = whitened * np.sign(np.diag(self.squares.factor))
        names = self.variables[0].entries
        return [Pivot(f"{name} given those after it", stats.norm, signed[..., i]) for i, name in enumerate(names)]

    def pivots(self, params: Params) -> list[Pivot]:
        return self._normal_pivots(self._whitened(params))

    def _tempered(self, strength: float) -> Self:
        factor, target, _ = self.squares
        return self._with_squares(Squares(np.sqrt(strength) * factor, np.sqrt(strength) * target))

    def weight(self, rows: Rows) -> dict[str, float]:
        """Return the prior's precision over an average row's, in the entry where that is largest."""
        if rows.n == 0:
            return {}
        prior_precisions = self.squares.precision_diagonal()
        data, _ = self._likelihood_squares(rows)
        data_precisions = data.precision_diagonal()
        is_informed = data_precisions > 0
        ratios = prior_precisions[is_informed] / data_precisions[is_informed]
        return {self.vector: rows.n * np.max(ratios, initial=0)}

    def _mismatch(self, rows: Rows) -> tuple[int, float, float]:
        """Return the data's rank, the squared distance of their fit from the prior, and their own residual."""
        data, _ = self._likelihood_squares(rows)
        posterior, _ = self._posterior_squares(rows)
        residual = data.minimum()
        return data.rank(), max(posterior.residual - residual, 0), residual

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        rank, mismatch, _ = self._mismatch(rows)
        if rank == 0:
            return Conflict(1.0)
        expected = stats.chi2(rank)
        return Conflict(float(expected.sf(mismatch)), None, expected, mismatch, "squared distance of fit from prior")
