"""Multivariate normal data with an unknown precision or covariance matrix, and a known or unknown mean."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats
from scipy.special import multigammaln

from conjcheck.analytic.conjugate.mvnormal import by_column
from conjcheck.analytic.conjugate.normal import LOG_2PI, pooled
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

_SIMULATIONS = 4000


def _bartlett(df: float, d: int, size: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Lower triangular B with B B' ~ Wishart(df, I). A whole df below d gives the singular Wishart."""
    spare = df - np.arange(d)
    factor = np.tril(rng.standard_normal((*size, d, d)), -1) * (spare > 0)
    factor[..., range(d), range(d)] = np.sqrt(2 * rng.gamma(np.maximum(spare, 0) / 2, size=(*size, d)))
    return factor


def _log_det(matrix: Array) -> Values:
    return np.linalg.slogdet(matrix)[1]


def _inverse(matrix: Array) -> Array:
    inverse = np.linalg.inv(matrix)
    return (inverse + inverse.mT) / 2


@immutable
class WishartFamily(Labelled):
    """The precision is Wishart(df, inverse of `_scatter`), whichever matrix is the parameter."""

    roles: ClassVar = {"y": REAL}
    size_limit = "dimensions of a matrix"
    matrix: ClassVar[str] = "precision"

    df: float = hyper(REAL)
    scale: Any = hyper(POSITIVE, rank=2)
    # Kept beside a Wishart's scale, which is its inverse and does not exist while it is singular.
    inverse_scale: Any = carried(default=None)

    def _expand(self, size: int) -> None:
        super()._expand(size)
        if 0 < self.df <= size - 1 and np.any(self.scale):
            raise InputError(f"df must be above {size - 1} in {size} dimensions, or at most zero; not {self.df:g}")

    @property
    def _inverted(self) -> bool:
        return self.matrix == "cov"

    @property
    def _scatter(self) -> Array:
        if self._inverted:
            return self.scale
        if self.inverse_scale is not None:
            return self.inverse_scale
        return np.zeros((self.size, self.size)) if self.scale is None else _inverse(self.scale)

    def _moved(self, df: float, scatter: Array) -> Self:
        if self._inverted:
            return self.changed(df=df, scale=scatter)
        return self.changed(df=df, inverse_scale=scatter, scale=_inverse(scatter) if is_definite(scatter) else None)

    def numbers(self) -> dict[str, Any]:
        return super().numbers() | ({"inverse_scale": self._scatter} if self.scale is None else {})

    def _precision(self, params: Params) -> Array:
        return _inverse(params[self.matrix]) if self._inverted else params[self.matrix]

    @property
    def _power(self) -> float:
        """Twice the kernel's power of the precision's determinant."""
        return self.df + (self.size + 1) * (1 if self._inverted else -1)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (Variable(self.matrix, Support.DEFINITE, self.names),)

    def improper_because(self) -> str | None:
        if not self._stated_size():
            return None if self.df > 0 and self.scale else "df or scale is zero"
        if self.df <= self.size - 1:
            return f"df is {self.df:g} and must be above {self.size - 1}, so there are too few rows"
        why = "the columns are constant or collinear, or seem so from a prior mean that is far from them all"
        return None if is_definite(self._scatter) else why

    def log_kernel(self, params: Params) -> Values:
        matrix = params[self.matrix]
        definite = np.linalg.eigvalsh(unit_diagonal(matrix))[..., 0] > 0
        precision = self._precision({self.matrix: np.where(definite[..., None, None], matrix, np.eye(self.size))})
        trace = (self._joint_scatter(params) * precision).sum(axis=(-2, -1))
        return np.where(definite, (self._power * _log_det(precision) - trace) / 2, -np.inf)

    def _joint_scatter(self, params: Params) -> Array:
        return self._scatter

    def log_normaliser(self) -> float:
        return self.df / 2 * (self.size * np.log(2) - _log_det(self._scatter)) + multigammaln(self.df / 2, self.size)

    @abstractmethod
    def _deviations(self, rows: Rows) -> tuple[Array, Array, int]:
        """The rows' scatter, the scatter of their mean about the prior's, and how many means were fitted."""

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        within, between, _ = self._deviations(rows)
        return self._moved(self.df + rows.n, self._scatter + within + between), -rows.n * self.size * LOG_2PI / 2

    def _marginals(self) -> Iterable[Distribution]:
        entry = matrix_entries.inverse_wishart_entry if self._inverted else matrix_entries.wishart_entry
        return [entry(self.df, self.scale, i, j) for i, j in self.variables[-1].entries.values()]

    def _joints(self) -> dict[str, Distribution]:
        return {self.matrix: (stats.invwishart if self._inverted else stats.wishart)(self.df, self.scale)}

    def _covariance(self, variable: Variable) -> Array:
        formula = matrix_entries.inverse_wishart_covariance if self._inverted else matrix_entries.wishart_covariance
        return formula(self.df, self.scale, *np.triu_indices(self.size))

    def mode(self) -> Point:
        if self._power <= 0:
            return Point({}, "no mode inside the support: the density rises toward singular matrices")
        return Point({self.matrix: self.scale / self._power if self._inverted else self.scale * self._power})

    def _estimate(self, rows: Rows) -> Point:
        scatter, _, fitted = self._deviations(rows)
        if rows.n - fitted < self.size or not is_definite(scatter):
            return Point({}, "no ML estimate of the matrix: too few rows, or collinear columns")
        cov = scatter / rows.n
        return Point({"cov": cov, "precision": _inverse(cov), "cov_unbiased": scatter / (rows.n - fitted)})

    def _estimated_variables(self) -> tuple[Variable, ...]:
        return (*self.variables, *(Variable(name, Support.DEFINITE, self.names) for name in ("cov", "cov_unbiased")))

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        root, factor = np.linalg.cholesky(self._scatter), _bartlett(self.df, self.size, size, rng)
        cov_root = root @ np.linalg.inv(factor + 1e-150 * np.eye(self.size)).mT
        half = cov_root if self._inverted else np.linalg.inv(root).T @ factor
        return {self.matrix: half @ half.mT} | self._sample_mean(cov_root, rng)

    def _sample_mean(self, cov_root: Array, rng: np.random.Generator) -> dict[str, Array]:
        return {}

    def _precision_root(self, params: Params) -> tuple[Array, Array]:
        """Bartlett's factor B of the precision, and the matrix A with A'A equal to the precision."""
        root = np.linalg.cholesky(self._scatter)
        whiten = np.linalg.inv(root)
        if self._inverted:
            values, vectors = np.linalg.eigh(whiten @ params["cov"] @ whiten.T)
        else:
            values, vectors = np.linalg.eigh(root.T @ params["precision"] @ root)
        # Through eigenvalues, since a draw that rounding has made singular would stop a Cholesky.
        values = np.maximum(values, 1e-17 * values[..., -1:]) ** (-0.5 if self._inverted else 0.5)
        upper = np.linalg.qr((vectors * values[..., None, :]).mT, mode="r")
        upper *= np.sign(np.einsum("...ii->...i", upper))[..., None]
        return upper.mT, upper @ whiten

    def pivots(self, params: Params) -> list[Pivot]:
        factor, _ = self._precision_root(params)
        return [
            Pivot(f"Bartlett factor of {name}", stats.chi(self.df - i) if i == j else stats.norm, factor[..., j, i])
            for name, (i, j) in self.variables[-1].entries.items()
        ]

    def _student(self, centre: Array, variance_ratio: float) -> Elliptical:
        df = self.df - self.size + 1
        return Elliptical(centre, np.linalg.cholesky(self._scatter * variance_ratio / df), self.names, df)

    def predictive_marginals(self, new: Mapping[str, Values]) -> dict[str, Distribution]:
        return by_column(self._predictive(new))

    def _noise(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        _, root = self._precision_root(params)
        return rng.standard_normal((len(root), len(rows), self.size)) @ np.linalg.inv(root).mT

    def _tempered(self, strength: float) -> Self:
        # Only the df above d − 1 can shrink without the prior becoming improper.
        df = self.size - 1 + strength * (self.df - self.size + 1)
        return self._moved(df, self._scatter * df / self.df)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {self.matrix: self.df}

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        within, between, fitted = self._deviations(rows)
        d, spare = self.size, rows.n - fitted

        def log_predictive(within: Array, between: Array) -> Values:
            # With fewer rows than columns the scatter has no density, and the rows are their own statistic.
            volume = rows.n / 2 * _log_det(within) if spare >= d else 0
            return volume - (self.df + rows.n) / 2 * _log_det(np.eye(d) + within + between)

        whiten = np.linalg.inv(np.linalg.cholesky(self._scatter))
        with np.errstate(all="ignore"):
            cov_root = np.linalg.inv(_bartlett(self.df, d, (_SIMULATIONS,), rng) + 1e-150 * np.eye(d)).mT
            spread = cov_root @ _bartlett(spare, d, (_SIMULATIONS,), rng)
            mean = cov_root @ rng.standard_normal((_SIMULATIONS, d, 1)) * fitted
            simulated = log_predictive(spread @ spread.mT, mean @ mean.mT)
            return simulated_conflict(simulated, log_predictive(*(whiten @ s @ whiten.T for s in (within, between))))


@immutable
class WishartMvNormal(WishartFamily):
    """Several normal columns of known mean, with a Wishart prior on their precision."""

    name = "wishart-mvnormal"
    statement = "y ~ MvNormal(mu, inverse of precision); precision ~ Wishart(df, scale)"
    reference_keys: ClassVar[Mapping[str, Any]] = {"df": 0.0, "scale": None}

    mu: Any = known(REAL, rank=1)

    def _deviations(self, rows: Rows) -> tuple[Array, Array, int]:
        return rows.scatter(rows.y - self.mu), np.zeros((self.size, self.size)), 0

    def _predictive(self, new: Mapping[str, Values]) -> Elliptical:
        return self._student(self.mu, 1)

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        return self.mu + self._noise(params, rows, rng)


@immutable
class NormalWishart(WishartFamily):
    """Several normal columns with an unknown mean and precision."""

    name = "normal-wishart"
    statement = (
        "y ~ MvNormal(mu, inverse of precision); mu ~ MvNormal(mean, inverse of kappa × precision); "
        "precision ~ Wishart(df, scale)"
    )
    reference_keys: ClassVar[Mapping[str, Any]] = {"mean": 0.0, "kappa": 0.0, "df": -1.0, "scale": None}

    mean: Any = hyper(REAL, rank=1)
    kappa: float = hyper(NONNEGATIVE)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (Variable("mu", Support.REAL, self.names), *super().variables)

    @property
    def _power(self) -> float:
        return super()._power + 1

    def improper_because(self) -> str | None:
        return "kappa is zero, so mu is flat" if self.kappa == 0 else super().improper_because()

    def _joint_scatter(self, params: Params) -> Array:
        offset = (params["mu"] - self.mean)[..., None]
        return self._scatter + self.kappa * offset @ offset.mT

    def log_normaliser(self) -> float:
        return super().log_normaliser() + self.size * (LOG_2PI - np.log(self.kappa)) / 2

    def _deviations(self, rows: Rows) -> tuple[Array, Array, int]:
        centre, scatter = rows.centred(rows.y)
        _, tension = pooled(self.mean, self.kappa, centre, rows.n)
        return scatter, tension * np.outer(centre - self.mean, centre - self.mean), 1

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        posterior, constant = super()._absorb(rows)
        mean, _ = pooled(self.mean, self.kappa, rows.centred(rows.y)[0], rows.n)
        return posterior.changed(mean=mean, kappa=self.kappa + rows.n), constant

    def _joints(self) -> dict[str, Distribution]:
        return {"mu": self._student(self.mean, 1 / self.kappa), **super()._joints()}

    def _marginals(self) -> Iterable[Distribution]:
        return (*self._student(self.mean, 1 / self.kappa).entries(), *super()._marginals())

    def _covariance(self, variable: Variable) -> Array:
        return self._joints()["mu"].cov() if variable.name == "mu" else super()._covariance(variable)

    def mode(self) -> Point:
        matrix = super().mode()
        return matrix if matrix.note else Point({"mu": self.mean, **matrix.values})

    def _estimate(self, rows: Rows) -> Point:
        matrix = super()._estimate(rows)
        return matrix._replace(values={"mu": rows.centred(rows.y)[0], **matrix.values})

    def _sample_mean(self, cov_root: Array, rng: np.random.Generator) -> dict[str, Array]:
        return {"mu": self.mean + np.matvec(cov_root, rng.standard_normal(cov_root.shape[:-1])) / np.sqrt(self.kappa)}

    def pivots(self, params: Params) -> list[Pivot]:
        standard = np.sqrt(self.kappa) * np.matvec(self._precision_root(params)[1], params["mu"] - self.mean)
        names = (f"{name} given those after it" for name in self.variables[0].entries)
        return [*super().pivots(params), *(Pivot(name, stats.norm, standard[..., i]) for i, name in enumerate(names))]

    def _predictive(self, new: Mapping[str, Values]) -> Elliptical:
        return self._student(self.mean, 1 + 1 / self.kappa)

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        return params["mu"][:, None] + self._noise(params, rows, rng)

    def _tempered(self, strength: float) -> Self:
        return super()._tempered(strength).changed(kappa=strength * self.kappa)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"mu": self.kappa, **super().weight(rows)}


@immutable
class InverseWishartMvNormal(WishartMvNormal):
    """Several normal columns of known mean, with an inverse Wishart prior on their covariance."""

    name = "inverse-wishart-mvnormal"
    statement = "y ~ MvNormal(mu, cov); cov ~ InverseWishart(df, scale)"
    matrix = "cov"
    reference_keys: ClassVar = {"df": 0.0, "scale": 0.0}

    scale: Any = hyper(NONNEGATIVE, rank=2)


@immutable
class NormalInverseWishart(NormalWishart):
    """Several normal columns with an unknown mean and covariance."""

    name = "normal-inverse-wishart"
    statement = "y ~ MvNormal(mu, cov); mu ~ MvNormal(mean, cov/kappa); cov ~ InverseWishart(df, scale)"
    matrix = "cov"
    reference_keys: ClassVar = {"mean": 0.0, "kappa": 0.0, "df": -1.0, "scale": 0.0}

    scale: Any = hyper(NONNEGATIVE, rank=2)
