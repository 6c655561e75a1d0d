"""A normal vector in square-root information form, updated by QR so that no precision is ever squared."""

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

EPSILON = np.finfo(float).eps


class Squares(NamedTuple):
    """The function |factor @ v − target|² + residual, with `factor` upper triangular."""

    factor: Array
    target: Array
    residual: float = 0.0

    @classmethod
    def empty(cls, size: int) -> "Squares":
        return cls(np.zeros((size, size)), np.zeros(size))

    def plus(self, design: Array, targets: Array) -> "Squares":
        size = len(self.target)
        stacked = np.vstack([np.column_stack([design, targets]), np.column_stack([self.factor, self.target])])
        reduced = np.linalg.qr(stacked, mode="r")
        residual = self.residual + (reduced[size, size] ** 2 if len(reduced) > size else 0.0)
        # An exact fit leaves only rounding, which must not pass for noise.
        exact = residual < (8 * EPSILON) ** 2 * (stacked[:, -1] ** 2).sum()
        return Squares(reduced[:size, :size], reduced[:size, size], 0.0 if exact else residual)

    def _span(self) -> Array:
        """An orthonormal basis of the factor's range. Columns are scaled first, so units do not decide rank."""
        norms = np.linalg.norm(self.factor, axis=0)
        basis, singular, _ = np.linalg.svd(self.factor / np.where(norms > 0, norms, 1))
        return basis[:, singular > 50 * len(norms) * EPSILON]

    def rank(self) -> int:
        return self._span().shape[1]

    def minimum(self) -> float:
        span = self._span()
        if span.shape[1] == len(self.target):
            return self.residual
        return self.residual + float(((self.target - span @ (span.T @ self.target)) ** 2).sum())

    def solution(self) -> Array:
        if self.rank() == len(self.target):
            return solve_triangular(self.factor, self.target)
        return np.linalg.lstsq(self.factor, self.target)[0]

    def root(self) -> Array:
        """A matrix whose product with its transpose is the inverse of the precision."""
        return solve_triangular(self.factor, np.eye(len(self.target)))


@immutable
class GaussianPrior(Labelled):
    """A normal prior on a vector, with rows that are linear in it and have known noise."""

    vector: ClassVar[str]
    reference_keys: ClassVar = {"mean": 0.0, "precision": 0.0}

    mean: Any = hyper(REAL, rank=1)
    cov: Any = hyper(POSITIVE, rank=2, default=None)
    precision: Any = hyper(NONNEGATIVE, rank=2, default=None)
    factor: Any = carried(default=None)
    target: Any = carried(default=None)

    def __post_init__(self) -> None:
        if (self.cov is None) == (self.precision is None):
            raise InputError("give either cov or precision")
        super().__post_init__()

    @abstractmethod
    def _data(self, rows: Rows) -> tuple[Squares, float]:
        """The rows' log likelihood as c − squares / 2: the squares, and c."""

    @property
    def entry_labels(self) -> tuple[str, ...]:
        return self.names

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (Variable(self.vector, Support.REAL, self.entry_labels),)

    @property
    def squares(self) -> Squares:
        if self.factor is not None:
            return Squares(self.factor, self.target)
        if self.cov is not None:
            # Cholesky of the reversed matrix gives cov = U U', and the inverse of U is the factor.
            factor = solve_triangular(np.linalg.cholesky(self.cov[::-1, ::-1])[::-1, ::-1], np.eye(self.size))
        elif is_definite(self.precision):
            factor = np.linalg.cholesky(self.precision).T
        else:
            values, vectors = np.linalg.eigh(self.precision)
            kept = np.where(values > self.size * EPSILON * values[-1], values, 0)
            factor = np.linalg.qr((vectors * np.sqrt(kept)).T, mode="r")
        return Squares(factor, factor @ self.mean)

    def numbers(self) -> dict[str, Any]:
        numbers = super().numbers()
        if self.factor is None:
            return numbers
        # A posterior used as a prior is stated by its factor: its covariance may have lost most of its digits.
        stated = {"factor": self.factor, "target": self.target}
        return {key: numbers[key] for key in numbers.keys() - {"cov", "precision"}} | stated

    def _moved(self, squares: Squares) -> Self:
        moved = self.changed(factor=squares.factor, target=squares.target, mean=squares.solution())
        if self.cov is not None or (self.is_reference and squares.rank() == self.size):
            root = squares.root()
            return moved.changed(cov=root @ root.T, precision=None)
        return moved.changed(precision=squares.factor.T @ squares.factor)

    def improper_because(self) -> str | None:
        if self.cov is not None:
            return None
        if not self._stated_size():
            return None if self.precision else f"{self.vector} is flat"
        rank = self.squares.rank()
        if rank < self.size:
            return f"{self.vector} has rank {rank} of {self.size}, so there are too few rows or collinear columns"
        return None

    def standardised(self, params: Params) -> Array:
        factor, target, _ = self.squares
        if self.factor is not None and self.cov is None and self.squares.rank() < self.size:
            # No mean is determined yet, and the target may lie outside the factor's range.
            return params[self.vector] @ factor.T - target
        return (params[self.vector] - self.mean) @ factor.T

    def log_kernel(self, params: Params) -> Values:
        return -(self.standardised(params) ** 2).sum(axis=-1) / 2

    def log_normaliser(self) -> float:
        return self.size * LOG_2PI / 2 - np.log(np.abs(np.diag(self.squares.factor))).sum()

    def _joined(self, rows: Rows) -> tuple[Squares, float]:
        """Prior and data together, and c."""
        data, constant = self._data(rows)
        prior = self.squares
        return data.plus(prior.factor, prior.target) if prior.factor.any() else data, constant

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        joined, constant = self._joined(rows)
        return self._moved(joined), constant - joined.residual / 2

    def _joint(self) -> Elliptical:
        return Elliptical(self.mean, self.squares.root(), self.entry_labels)

    def _joints(self) -> dict[str, Distribution]:
        return {self.vector: self._joint()}

    def _marginals(self) -> Iterable[Distribution]:
        return self._joint().entries()

    def _covariance(self, variable: Variable) -> Array:
        return self._joint().cov() if variable.labels else super()._covariance(variable)

    def mode(self) -> Point:
        return Point({self.vector: self.mean})

    def _estimate(self, rows: Rows) -> Point:
        data, _ = self._data(rows)
        if data.rank() < self.size:
            return Point({}, "no single ML estimate: too few rows, or collinear columns")
        return Point({self.vector: data.solution()})

    def _offsets(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        z = rng.standard_normal((int(np.prod(size)), self.size))
        return solve_triangular(self.squares.factor, z.T).T.reshape(*size, self.size)

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        return {self.vector: self.mean + self._offsets(size, rng)}

    def _normal_pivots(self, standard: Array) -> list[Pivot]:
        signed = standard * np.sign(np.diag(self.squares.factor))
        names = self.variables[0].entries
        return [Pivot(f"{name} given those after it", stats.norm, signed[..., i]) for i, name in enumerate(names)]

    def pivots(self, params: Params) -> list[Pivot]:
        return self._normal_pivots(self.standardised(params))

    def _tempered(self, strength: float) -> Self:
        factor, target, _ = self.squares
        return self._moved(Squares(np.sqrt(strength) * factor, np.sqrt(strength) * target))

    def weight(self, rows: Rows) -> dict[str, float]:
        """The prior's precision over an average row's, in the entry where that is largest."""
        if rows.n == 0:
            return {}
        prior, data = ((squares.factor**2).sum(axis=0) for squares in (self.squares, self._data(rows)[0]))
        return {self.vector: rows.n * np.max(prior[data > 0] / data[data > 0], initial=0)}

    def _mismatch(self, rows: Rows) -> tuple[int, float, float]:
        """The data's rank, the squared distance of their fit from the prior, and their own residual."""
        data, _ = self._data(rows)
        return data.rank(), max(self._joined(rows)[0].residual - data.minimum(), 0), data.minimum()

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        rank, mismatch, _ = self._mismatch(rows)
        if not rank:
            return Conflict(1.0)
        expected = stats.chi2(rank)
        return Conflict(float(expected.sf(mismatch)), None, expected, mismatch, "squared distance of fit from prior")
