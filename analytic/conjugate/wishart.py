"""Models of multivariate normal data with an unknown precision or covariance matrix, and a known or unknown mean.

All four are one distribution. The covariance is InverseWishart(df, S), which is to say that the precision is
Wishart(df, S⁻¹). S is called the prior's scatter, because an update adds the data's scatter matrix to it.

Draws and pivots use Bartlett's decomposition: a Wishart(df, I) matrix is B B', where B is lower triangular with
independent entries, chi on the diagonal and standard normal below it.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import stats
from scipy.special import multigammaln

from conjcheck.analytic.conjugate.mvnormal import by_column
from conjcheck.analytic.conjugate.normal import LOG_2PI, between_weight, pooled_mean
from conjcheck.analytic.core.domains import NONNEGATIVE, POSITIVE, REAL, Array, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import carried, hyper, immutable, is_definite, known, unit_diagonal
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, Point, Support, Variable
from conjcheck.analytic.distributions import matrix_entries
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.elliptical import Elliptical
from conjcheck.analytic.reference import Pivot
from conjcheck.analytic.updating.conflict import Conflict, simulated_conflict
from conjcheck.analytic.updating.labelled import Labelled

# The scatter matrices that are drawn to test for conflict.
_SIMULATIONS = 4000
# Added to the diagonal of a Bartlett factor before it is inverted, since a chi draw of few degrees can be zero.
_JITTER = 1e-150
# An eigenvalue is raised to at least this share of the largest.
_LEAST_EIGENVALUE_SHARE = 1e-17


def _sample_bartlett(df: float, d: int, size: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return Bartlett factors shaped (*size, d, d). A whole df below d gives the singular Wishart."""
    column_dfs = df - np.arange(d)
    # A column with no degrees of freedom left is zero.
    factor = np.tril(rng.standard_normal((*size, d, d)), -1) * (column_dfs > 0)
    chi_squares = 2 * rng.gamma(np.maximum(column_dfs, 0) / 2, size=(*size, d))
    factor[..., range(d), range(d)] = np.sqrt(chi_squares)
    return factor


def _inverse_transpose(bartlett: Array) -> Array:
    """Turn a root of a Wishart(df, I) matrix into a root of its inverse."""
    return np.linalg.inv(bartlett + _JITTER * np.eye(bartlett.shape[-1])).mT


def _log_det(matrix: Array) -> Values:
    return np.linalg.slogdet(matrix).logabsdet


def _symmetric_inverse(matrix: Array) -> Array:
    inverse = np.linalg.inv(matrix)
    return (inverse + inverse.mT) / 2


class _DataScatter(NamedTuple):
    """The two matrices that rows add to the prior's scatter."""

    # The rows' scatter about their own mean, or about the known one.
    within: Array
    # The scatter of their mean about the prior's, which is zero if the mean is known.
    between: Array
    # 1 if a mean was estimated, and otherwise 0.
    fitted_means: int


@immutable
class WishartFamily(Labelled):
    """What the four models share, whichever matrix is their parameter."""

    roles: ClassVar = {"y": REAL}
    size_limit = "dimensions of a matrix"
    # The name of the matrix that is the parameter: "precision" or "cov".
    matrix: ClassVar[str] = "precision"

    df: float = hyper(REAL)
    scale: Any = hyper(POSITIVE, rank=2)
    # A Wishart's scatter is kept here. Its `scale` is the inverse of that, and is None while that is singular.
    inverse_scale: Any = carried(default=None)

    def _expand(self, size: int) -> None:
        super()._expand(size)
        if 0 < self.df <= size - 1 and np.any(self.scale):
            raise InputError(f"df must be above {size - 1} in {size} dimensions, or at most zero; not {self.df:g}")

    @property
    def _is_inverse(self) -> bool:
        """Whether the parameter is the covariance, with an inverse Wishart prior."""
        return self.matrix == "cov"

    @property
    def _scatter(self) -> Array:
        if self._is_inverse:
            return self.scale
        if self.inverse_scale is not None:
            return self.inverse_scale
        if self.scale is None:  # the reference prior
            return np.zeros((self.size, self.size))
        return _symmetric_inverse(self.scale)

    def _with_scatter(self, df: float, scatter: Array) -> Self:
        if self._is_inverse:
            return self.changed(df=df, scale=scatter)
        scale = _symmetric_inverse(scatter) if is_definite(scatter) else None
        return self.changed(df=df, inverse_scale=scatter, scale=scale)

    def numbers(self) -> dict[str, Any]:
        numbers = super().numbers()
        if self.scale is None:
            numbers["inverse_scale"] = self._scatter
        return numbers

    @property
    def _twice_power(self) -> float:
        """Twice the power of the precision's determinant in the kernel."""
        if self._is_inverse:
            return self.df + (self.size + 1)
        return self.df - (self.size + 1)

    @property
    def _matrix_variable(self) -> Variable:
        return Variable(self.matrix, Support.DEFINITE, self.names)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self._matrix_variable,)

    def improper_because(self) -> str | None:
        if not self._known_size():
            return None if self.df > 0 and self.scale else "df or scale is zero"
        if self.df <= self.size - 1:
            return f"df is {self.df:g} and must be above {self.size - 1}, so there are too few rows"
        if not is_definite(self._scatter):
            return "the columns are constant or collinear, or seem so from a prior mean that is far from them all"
        return None

    def log_kernel(self, params: Params) -> Values:
        matrix = params[self.matrix]
        is_inside = np.linalg.eigvalsh(unit_diagonal(matrix))[..., 0] > 0
        # The identity stands in for a matrix outside the support, which might not have an inverse.
        matrix = np.where(is_inside[..., None, None], matrix, np.eye(self.size))
        precision = _symmetric_inverse(matrix) if self._is_inverse else matrix
        trace = (self._scatter_in_kernel(params) * precision).sum(axis=(-2, -1))
        return np.where(is_inside, (self._twice_power * _log_det(precision) - trace) / 2, -np.inf)

    def _scatter_in_kernel(self, params: Params) -> Array:
        """Return the matrix that multiplies the precision in the joint kernel. An unknown mean adds to it."""
        return self._scatter

    def log_normaliser(self) -> float:
        return self.df / 2 * (self.size * np.log(2) - _log_det(self._scatter)) + multigammaln(self.df / 2, self.size)

    @abstractmethod
    def _data_scatter(self, rows: Rows) -> _DataScatter: ...

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        within, between, _ = self._data_scatter(rows)
        posterior = self._with_scatter(self.df + rows.n, self._scatter + within + between)
        return posterior, -rows.n * self.size * LOG_2PI / 2

    def _marginals(self) -> Iterable[Distribution]:
        entry = matrix_entries.inverse_wishart_entry if self._is_inverse else matrix_entries.wishart_entry
        return [entry(self.df, self.scale, i, j) for i, j in self._matrix_variable.entries.values()]

    def _whole_variables(self) -> dict[str, Distribution]:
        family = stats.invwishart if self._is_inverse else stats.wishart
        return {self.matrix: family(self.df, self.scale)}

    def _covariance(self, variable: Variable) -> Array:
        i, j = np.triu_indices(self.size)
        if self._is_inverse:
            return matrix_entries.inverse_wishart_covariance(self.df, self.scale, i, j)
        return matrix_entries.wishart_covariance(self.df, self.scale, i, j)

    def mode(self) -> Point:
        if self._twice_power <= 0:
            return Point({}, "no mode inside the support: the density rises toward singular matrices")
        peak = self.scale / self._twice_power if self._is_inverse else self.scale * self._twice_power
        return Point({self.matrix: peak})

    def _estimate(self, rows: Rows) -> Point:
        scatter, _, fitted_means = self._data_scatter(rows)
        residual_df = rows.n - fitted_means
        if residual_df < self.size or not is_definite(scatter):
            return Point({}, "no ML estimate of the matrix: too few rows, or collinear columns")
        cov = scatter / rows.n
        return Point({"cov": cov, "precision": _symmetric_inverse(cov), "cov_unbiased": scatter / residual_df})

    def _estimated_variables(self) -> tuple[Variable, ...]:
        covariances = [Variable(name, Support.DEFINITE, self.names) for name in ("cov", "cov_unbiased")]
        return (*self.variables, *covariances)

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        scatter_cholesky = np.linalg.cholesky(self._scatter)
        bartlett = _sample_bartlett(self.df, self.size, size, rng)
        cov_root = scatter_cholesky @ _inverse_transpose(bartlett)
        matrix_root = cov_root if self._is_inverse else np.linalg.inv(scatter_cholesky).T @ bartlett
        return {self.matrix: matrix_root @ matrix_root.mT} | self._sample_mean(cov_root, rng)

    def _sample_mean(self, cov_root: Array, rng: np.random.Generator) -> dict[str, Array]:
        """Return a draw of the mean, if it is unknown, for each root (..., d, d) of a covariance."""
        return {}

    def _decompose(self, params: Params) -> tuple[Array, Array]:
        """Return the Bartlett factor of each draw's precision, and a root A for which A'A is that precision."""
        scatter_cholesky = np.linalg.cholesky(self._scatter)
        whitening = np.linalg.inv(scatter_cholesky)
        if self._is_inverse:
            standardised = whitening @ params["cov"] @ whitening.T
            exponent = -0.5
        else:
            standardised = scatter_cholesky.T @ params["precision"] @ scatter_cholesky
            exponent = 0.5
        # A draw that rounding has made singular would stop a Cholesky, so the root comes from eigenvalues and QR.
        eigenvalues, eigenvectors = np.linalg.eigh(standardised)
        eigenvalues = np.maximum(eigenvalues, _LEAST_EIGENVALUE_SHARE * eigenvalues[..., -1:])
        root = eigenvectors * (eigenvalues**exponent)[..., None, :]
        upper = np.linalg.qr(root.mT, mode="r")
        upper *= np.sign(np.einsum("...ii->...i", upper))[..., None]  # makes the diagonal positive
        return upper.mT, upper @ whitening

    def pivots(self, params: Params) -> list[Pivot]:
        bartlett, _ = self._decompose(params)
        pivots = []
        for name, (i, j) in self._matrix_variable.entries.items():
            distribution = stats.chi(self.df - i) if i == j else stats.norm
            pivots.append(Pivot(f"Bartlett factor of {name}", distribution, bartlett[..., j, i]))
        return pivots

    def _student(self, centre: Array, variance_ratio: float) -> Elliptical:
        """Return the marginal of a normal vector about `centre` whose covariance is this multiple of the data's."""
        df = self.df - self.size + 1
        return Elliptical(centre, np.linalg.cholesky(self._scatter * variance_ratio / df), self.names, df)

    def predictive_marginals(self, new: Mapping[str, Values]) -> dict[str, Distribution]:
        return by_column(self._predictive(new))

    def _simulate_noise(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        """Return normal noise with each draw's covariance, shaped (draw, row, d)."""
        _, precision_root = self._decompose(params)
        z = rng.standard_normal((len(precision_root), len(rows), self.size))
        return z @ np.linalg.inv(precision_root).mT

    def _tempered(self, strength: float) -> Self:
        # Only the df above d − 1 can shrink without the prior becoming improper.
        df = self.size - 1 + strength * (self.df - self.size + 1)
        return self._with_scatter(df, self._scatter * df / self.df)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {self.matrix: self.df}

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        """Return the conflict by simulation, in coordinates where the prior's scatter is the identity."""
        observed = self._data_scatter(rows)
        d = self.size
        residual_df = rows.n - observed.fitted_means

        def log_predictive(within: Array, between: Array) -> Values:
            # With fewer rows than columns the scatter has no density, and the rows are their own statistic.
            log_volume = rows.n / 2 * _log_det(within) if residual_df >= d else 0
            return log_volume - (self.df + rows.n) / 2 * _log_det(np.eye(d) + within + between)

        whitening = np.linalg.inv(np.linalg.cholesky(self._scatter))
        with np.errstate(all="ignore"):
            cov_root = _inverse_transpose(_sample_bartlett(self.df, d, (_SIMULATIONS,), rng))
            within_root = cov_root @ _sample_bartlett(residual_df, d, (_SIMULATIONS,), rng)
            between_root = cov_root @ rng.standard_normal((_SIMULATIONS, d, 1)) * observed.fitted_means
            simulated = log_predictive(within_root @ within_root.mT, between_root @ between_root.mT)
            observed_within = whitening @ observed.within @ whitening.T
            observed_between = whitening @ observed.between @ whitening.T
            return simulated_conflict(simulated, log_predictive(observed_within, observed_between))


@immutable
class WishartMvNormal(WishartFamily):
    """Several normal columns `y` of known mean, with a Wishart prior on their `precision` matrix.

    A scalar stands for a constant vector or a multiple of the identity, and a list for a diagonal matrix.

    Parameters
    ----------
    df : float
        The prior's degrees of freedom. It is proper if they exceed the number of columns less one.
    scale : float or array_like
        The prior's scale matrix. The prior mean of the precision is df × scale.
    mu : float or array_like
        The known mean of the columns.
    labels : sequence, optional
        The names of the columns; by default those of the data.

    Examples
    --------
    The df gain n, and the inverse of the scale gains the data's scatter, which is diag(1, 4).

    >>> import conjcheck as cc
    >>> posterior = cc.WishartMvNormal(df=3, scale=1, mu=0).update(y=[[1, 0], [0, 2]])
    >>> posterior.df, posterior.scale.diagonal().round(6).tolist()
    (5.0, [0.5, 0.2])
    """

    name = "wishart-mvnormal"
    statement = "y ~ MvNormal(mu, inverse of precision); precision ~ Wishart(df, scale)"
    reference_keys: ClassVar[Mapping[str, Any]] = {"df": 0.0, "scale": None}

    mu: Any = known(REAL, rank=1)

    def _data_scatter(self, rows: Rows) -> _DataScatter:
        return _DataScatter(rows.scatter(rows.y - self.mu), np.zeros((self.size, self.size)), fitted_means=0)

    def _predictive(self, new: Mapping[str, Values]) -> Elliptical:
        return self._student(self.mu, variance_ratio=1)

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        return self.mu + self._simulate_noise(params, rows, rng)


@immutable
class NormalWishart(WishartFamily):
    """Several normal columns `y`, with a normal Wishart prior on their mean `mu` and their `precision` matrix.

    A scalar stands for a constant vector or a multiple of the identity, and a list for a diagonal matrix.

    Parameters
    ----------
    mean : float or array_like
        The prior mean of mu.
    kappa : float
        The number of rows that this mean is worth: given the precision, mu has kappa times that precision.
    df : float
        The Wishart's degrees of freedom. It is proper if they exceed the number of columns less one.
    scale : float or array_like
        The Wishart's scale matrix. The prior mean of the precision is df × scale.
    labels : sequence, optional
        The names of the columns; by default those of the data.

    Examples
    --------
    This prior mean is worth one row, at zero.

    >>> import conjcheck as cc
    >>> posterior = cc.NormalWishart(mean=0, kappa=1, df=3, scale=1).update(y=[[2, 4]])
    >>> posterior.mean.tolist(), posterior.kappa, posterior.df
    ([1.0, 2.0], 2.0, 4.0)
    """

    name = "normal-wishart"
    statement = (
        "y ~ MvNormal(mu, inverse of precision); mu ~ MvNormal(mean, inverse of kappa × precision); "
        "precision ~ Wishart(df, scale)"
    )
    reference_keys: ClassVar[Mapping[str, Any]] = {"mean": 0.0, "kappa": 0.0, "df": -1.0, "scale": None}

    mean: Any = hyper(REAL, rank=1)
    kappa: float = hyper(NONNEGATIVE)

    @property
    def _mean_variable(self) -> Variable:
        return Variable("mu", Support.REAL, self.names)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self._mean_variable, self._matrix_variable)

    @property
    def _twice_power(self) -> float:
        # mu's density adds half a power.
        return super()._twice_power + 1

    def improper_because(self) -> str | None:
        if self.kappa == 0:
            return "kappa is zero, so mu is flat"
        return super().improper_because()

    def _scatter_in_kernel(self, params: Params) -> Array:
        offset = (params["mu"] - self.mean)[..., None]
        return self._scatter + self.kappa * offset @ offset.mT

    def log_normaliser(self) -> float:
        return super().log_normaliser() + self.size * (LOG_2PI - np.log(self.kappa)) / 2

    def _data_scatter(self, rows: Rows) -> _DataScatter:
        sample_mean, within = rows.centred(rows.y)
        offset = sample_mean - self.mean
        between = between_weight(self.kappa, rows.n) * np.outer(offset, offset)
        return _DataScatter(within, between, fitted_means=1)

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        posterior, constant = super()._absorb(rows)
        sample_mean, _ = rows.centred(rows.y)
        mean = pooled_mean(self.mean, self.kappa, sample_mean, rows.n)
        return posterior.changed(mean=mean, kappa=self.kappa + rows.n), constant

    def _mean_distribution(self) -> Elliptical:
        return self._student(self.mean, variance_ratio=1 / self.kappa)

    def _whole_variables(self) -> dict[str, Distribution]:
        return {"mu": self._mean_distribution(), **super()._whole_variables()}

    def _marginals(self) -> Iterable[Distribution]:
        return (*self._mean_distribution().entries(), *super()._marginals())

    def _covariance(self, variable: Variable) -> Array:
        if variable.name == "mu":
            return self._mean_distribution().cov()
        return super()._covariance(variable)

    def mode(self) -> Point:
        matrix_mode = super().mode()
        if not matrix_mode.values:
            return matrix_mode
        return Point({"mu": self.mean, **matrix_mode.values})

    def _estimate(self, rows: Rows) -> Point:
        matrix_estimate = super()._estimate(rows)
        sample_mean, _ = rows.centred(rows.y)
        return Point({"mu": sample_mean, **matrix_estimate.values}, matrix_estimate.note)

    def _sample_mean(self, cov_root: Array, rng: np.random.Generator) -> dict[str, Array]:
        z = rng.standard_normal(cov_root.shape[:-1])
        return {"mu": self.mean + np.matvec(cov_root, z) / np.sqrt(self.kappa)}

    def pivots(self, params: Params) -> list[Pivot]:
        _, precision_root = self._decompose(params)
        z = np.sqrt(self.kappa) * np.matvec(precision_root, params["mu"] - self.mean)
        pivots = super().pivots(params)
        for i, name in enumerate(self._mean_variable.entries):
            pivots.append(Pivot(f"{name} given those after it", stats.norm, z[..., i]))
        return pivots

    def _predictive(self, new: Mapping[str, Values]) -> Elliptical:
        return self._student(self.mean, variance_ratio=1 + 1 / self.kappa)

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        return params["mu"][:, None] + self._simulate_noise(params, rows, rng)

    def _tempered(self, strength: float) -> Self:
        return super()._tempered(strength).changed(kappa=strength * self.kappa)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"mu": self.kappa, **super().weight(rows)}


@immutable
class InverseWishartMvNormal(WishartMvNormal):
    """Several normal columns `y` of known mean, with an inverse Wishart prior on their covariance matrix `cov`.

    A scalar stands for a constant vector or a multiple of the identity, and a list for a diagonal matrix.

    Parameters
    ----------
    df : float
        The prior's degrees of freedom. It is proper if they exceed the number of columns less one.
    scale : float or array_like
        The prior's scale matrix, which counts as a scatter matrix of earlier rows.
    mu : float or array_like
        The known mean of the columns.
    labels : sequence, optional
        The names of the columns; by default those of the data.

    Examples
    --------
    The df gain n, and the scale gains the data's scatter.

    >>> import conjcheck as cc
    >>> posterior = cc.InverseWishartMvNormal(df=3, scale=1, mu=0).update(y=[[1, 2]])
    >>> posterior.df, posterior.scale.tolist()
    (4.0, [[2.0, 2.0], [2.0, 5.0]])
    """

    name = "inverse-wishart-mvnormal"
    statement = "y ~ MvNormal(mu, cov); cov ~ InverseWishart(df, scale)"
    matrix = "cov"
    reference_keys: ClassVar = {"df": 0.0, "scale": 0.0}

    scale: Any = hyper(NONNEGATIVE, rank=2)


@immutable
class NormalInverseWishart(NormalWishart):
    """Several normal columns `y`, with a normal inverse Wishart prior on their mean `mu` and covariance matrix `cov`.

    A scalar stands for a constant vector or a multiple of the identity, and a list for a diagonal matrix.

    Parameters
    ----------
    mean : float or array_like
        The prior mean of mu.
    kappa : float
        The number of rows that this mean is worth: given cov, mu has the covariance cov / kappa.
    df : float
        The inverse Wishart's degrees of freedom. It is proper if they exceed the number of columns less one.
    scale : float or array_like
        The inverse Wishart's scale matrix, which counts as a scatter matrix of earlier rows.
    labels : sequence, optional
        The names of the columns; by default those of the data.

    Examples
    --------
    This prior mean is worth one row, at zero. The scale gains half the outer product of the new row.

    >>> import conjcheck as cc
    >>> posterior = cc.NormalInverseWishart(mean=0, kappa=1, df=3, scale=1).update(y=[[2, 4]])
    >>> posterior.mean.tolist(), posterior.scale.tolist()
    ([1.0, 2.0], [[3.0, 4.0], [4.0, 9.0]])
    """

    name = "normal-inverse-wishart"
    statement = "y ~ MvNormal(mu, cov); mu ~ MvNormal(mean, cov/kappa); cov ~ InverseWishart(df, scale)"
    matrix = "cov"
    reference_keys: ClassVar = {"mean": 0.0, "kappa": 0.0, "df": -1.0, "scale": 0.0}

    scale: Any = hyper(NONNEGATIVE, rank=2)
