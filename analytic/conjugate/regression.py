"""Linear regression on polynomial, Gaussian or sigmoid bases, with noise of known or unknown variance."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from conjcheck.analytic.conjugate.gamma_law import GammaLaw
from conjcheck.analytic.conjugate.gaussian import GaussianPrior, Squares
from conjcheck.analytic.conjugate.normal import LOG_2PI, VARIANCE, VARIANCE_ESTIMATES, variance_estimates
from conjcheck.analytic.core.domains import LARGEST, NONNEGATIVE, POSITIVE, POSITIVE_COUNT, REAL, Array, Values
from conjcheck.analytic.core.errors import InputError, RowError, unknown
from conjcheck.analytic.core.fields import carried, checked, hyper, immutable, known, option
from conjcheck.analytic.core.limits import require_within
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, Point, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.elliptical import Elliptical, normal_or_t
from conjcheck.analytic.reference import Pivot
from conjcheck.analytic.updating.conflict import Conflict, normal_scale_conflict

BASES = ("polynomial", "gaussian", "sigmoid")
# The design matrix is built this many rows at a time, which bounds its memory.
_ROWS_PER_CHUNK = 100_000


@immutable
class Regression(GaussianPrior):
    """What the two regressions share.

    `labels` name the inputs, which are the columns of x. The basis turns each input into one or more terms, and each
    term has a weight in the vector w.
    """

    roles: ClassVar = {"y": REAL, "x": REAL}
    wide_role = "x"
    size_limit = "regression weights"
    vector = "w"

    intercept: bool = option(default=True)
    basis: str = option(default="polynomial")
    degree: int = option(default=1)
    centres: Any = option(default=None)
    width: Any = option(default=None)
    # The running mean of x, at which a prediction is made by default.
    rows_seen: float = carried(default=0.0)
    x_mean: Any = carried(default=0.0)

    def __post_init__(self) -> None:
        self._check_basis()
        super().__post_init__()

    def _check_basis(self) -> None:
        if self.basis not in BASES:
            raise unknown("basis", self.basis, BASES)
        self._set(degree=int(checked("degree", self.degree, POSITIVE_COUNT)), intercept=bool(self.intercept))
        require_within(self.size_limit, self.degree)
        if self.basis == "polynomial":
            if self.centres is not None or self.width is not None:
                raise InputError("centres and width belong to the gaussian and sigmoid bases: choose one with basis")
            return
        if self.centres is None or self.width is None or self.degree != 1:
            raise InputError(f"the {self.basis} basis takes centres and width, and no degree")
        centres = np.atleast_1d(checked("centres", self.centres, REAL, rank=1))
        self._set(centres=centres, width=checked("width", self.width, POSITIVE))

    # The names of the inputs and of the weights.

    def _term_names(self, label: str) -> list[str]:
        """Return the names of the terms that the basis makes of one input."""
        if self.basis == "polynomial":
            return [label, *(f"{label}^{power}" for power in range(2, self.degree + 1))]
        return [f"{self.basis}({label},{centre:.12g})" for centre in self.centres]

    def _weight_names(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        names = ["intercept"] if self.intercept else []
        for label in labels:
            names += self._term_names(label)
        return tuple(names)

    def _size_for(self, labels: tuple[str, ...]) -> int:
        names = self._weight_names(labels)
        if len(set(names)) < len(names):
            raise InputError(f"two weights would share a name: {', '.join(names)}")
        prior_size = self._known_size()
        if prior_size and prior_size != len(names):
            raise InputError(f"the prior's keys have {prior_size} entries, but the weights are: {', '.join(names)}")
        return len(names)

    def _default_labels(self, count: int) -> tuple[str, ...]:
        return ("x",) if count == 1 else super()._default_labels(count)

    @property
    def names(self) -> tuple[str, ...]:
        """The inputs' labels. Without any, the number of inputs is worked out from the number of weights."""
        if self.labels:
            return self.labels
        term_count = self.size - 1 if self.intercept else self.size
        input_count, left_over = divmod(term_count, len(self._term_names("x")))
        if left_over or input_count == 0:
            raise InputError(f"the prior's keys have {self.size} entries, which does not fit the intercept and basis")
        return self._default_labels(input_count)

    @property
    def entry_labels(self) -> tuple[str, ...]:
        return self._weight_names(self.names)

    # The data.

    def design(self, x: Array) -> Array:
        """Return the design matrix (row, weight) for inputs x shaped (row, input)."""
        with np.errstate(over="ignore"):
            if self.basis == "polynomial":
                terms = x[..., None] ** np.arange(1, self.degree + 1)
            else:
                distance = (x[..., None] - self.centres) / self.width
                terms = np.exp(-(distance**2) / 2) if self.basis == "gaussian" else expit(distance)
        intercept_columns = np.ones((len(x), 1 if self.intercept else 0))
        return np.hstack([intercept_columns, terms.reshape(len(x), -1)])

    def _with_labels(self, data: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        model, data = super()._with_labels(data)
        if self.degree > 1:
            too_large = np.argwhere(np.abs(data["x"]) > LARGEST ** (1 / self.degree))
            if len(too_large):
                row, column = too_large[0]
                raise RowError("x", int(row), f"too large to raise to the power {self.degree}", int(column))
        return model, data

    @property
    def _noise_sd(self) -> float:
        """The sd of the noise if it is known. If it is not, everything is in units of that sd."""
        return 1.0

    def _likelihood_squares(self, rows: Rows) -> tuple[Squares, float]:
        squares = Squares.empty(self.size)
        for start in range(0, len(rows), _ROWS_PER_CHUNK):
            chunk = rows.take(slice(start, start + _ROWS_PER_CHUNK))
            root_precision = np.sqrt(chunk.count) / self._noise_sd
            squares = squares.plus(self.design(chunk["x"]) * root_precision[:, None], chunk.y * root_precision)
        return squares, -rows.n * (np.log(self._noise_sd) + LOG_2PI / 2)

    def absorb(self, rows: Rows) -> tuple[Self, float]:
        posterior, constant = super().absorb(rows)
        if rows.n == 0:
            return posterior, constant
        rows_seen = self.rows_seen + rows.n
        x_mean = (self.rows_seen * self.x_mean + rows.total(rows["x"])) / rows_seen
        return posterior.changed(rows_seen=rows_seen, x_mean=x_mean), constant

    # The weights' distribution, and predictions.

    def _df_and_scale(self) -> tuple[float, float]:
        """Return the degrees of freedom and the scale that an unknown noise variance gives to w and to predictions."""
        return np.inf, 1.0

    def _vector_distribution(self) -> Elliptical:
        df, scale = self._df_and_scale()
        return Elliptical(self.mean, scale * self.squares.covariance_root(), self.entry_labels, df)

    def _predictive_at(self, new: Mapping[str, Any]) -> Distribution:
        if self._known_size() or new.get("x") is None:
            return super()._predictive_at(new)
        # A prior that has seen no data takes the number of inputs from x.
        model, _ = self._bind_table("x", new["x"])
        return model.predictive(**new)

    def new_row(self, x: Any = None, **new: Any) -> dict[str, Values]:
        """Return x shaped (input,) for one new row, or (row, input) for several."""
        if new:
            raise unknown("input", next(iter(new)), ["x"])
        if x is None:
            return {"x": np.broadcast_to(self.x_mean, len(self.names))}
        _, table = self.labelled(self.names)._bind_table("x", x)
        if not np.isfinite(table).all():
            raise InputError("x must hold finite numbers")
        return {"x": table[0] if len(table) == 1 else table}

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        design = self.design(np.atleast_2d(new["x"]))
        if new["x"].ndim == 1:
            design = design[0]
        df, scale = self._df_and_scale()
        sd_of_fit = np.linalg.norm(design @ self.squares.covariance_root(), axis=-1)
        return normal_or_t(df, design @ self.mean, scale * np.hypot(self._noise_sd, sd_of_fit))

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        # Where the noise is known, there is no variance among the parameters.
        sd = self._noise_sd * np.sqrt(params.get("variance", np.ones(1)))
        return rng.normal(params["w"] @ self.design(rows["x"]).T, sd[:, None])

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        input_count = len(self.names) if self._known_size() else 1
        x = design["x"] if "x" in design else rng.uniform(-1, 1, (n, input_count))
        return self.bind({"y": np.zeros(n), "x": x})


@immutable
class LinearRegressionKnownNoise(Regression):
    """Linear regression of `y` on `x` with noise of known sd, and a multivariate normal prior on the weights `w`.

    A scalar stands for a constant vector or a multiple of the identity, and a list for a diagonal matrix.

    Parameters
    ----------
    mean : float or array_like
        The prior mean of the weights, with the intercept first.
    cov, precision : float or array_like, optional
        Their prior covariance matrix, or its inverse. Give exactly one.
    noise_sd : float
        The known sd of the noise.
    labels : sequence, optional
        The names of the columns of x; by default those of the data.
    intercept : bool, default True
        Whether there is a constant term.
    basis : {"polynomial", "gaussian", "sigmoid"}, default "polynomial"
        The terms that are made of each column of x.
    degree : int, default 1
        The highest power in a polynomial basis.
    centres : array_like, optional
        The centre of each term in a Gaussian or sigmoid basis.
    width : float, optional
        The width of those terms.

    Examples
    --------
    Under a flat prior, the posterior mean is the least-squares line, here 1 + 2x.

    >>> import conjcheck as cc
    >>> prior = cc.LinearRegressionKnownNoise(mean=0, precision=0, noise_sd=1)
    >>> prior.update(x=[0, 1, 2], y=[1, 3, 5]).mean.round(6).tolist()
    [1.0, 2.0]
    """

    name = "linear-regression-known-noise"
    statement = "y ~ Normal(basis(x) · w, noise_sd); w ~ MvNormal(mean, cov)"

    noise_sd: float = known(POSITIVE)

    @property
    def _noise_sd(self) -> float:
        return self.noise_sd


@immutable
class LinearRegression(Regression):
    """Linear regression of `y` on `x`, with a normal inverse gamma prior on the weights `w` and the noise `variance`.

    A scalar stands for a constant vector or a multiple of the identity, and a list for a diagonal matrix.

    Parameters
    ----------
    mean : float or array_like
        The prior mean of the weights, with the intercept first.
    cov, precision : float or array_like, optional
        Their prior covariance matrix in units of the noise variance, or its inverse. Give exactly one.
    shape, scale : float
        The shape and scale of the inverse gamma prior on the noise variance.
    labels : sequence, optional
        The names of the columns of x; by default those of the data.
    intercept : bool, default True
        Whether there is a constant term.
    basis : {"polynomial", "gaussian", "sigmoid"}, default "polynomial"
        The terms that are made of each column of x.
    degree : int, default 1
        The highest power in a polynomial basis.
    centres : array_like, optional
        The centre of each term in a Gaussian or sigmoid basis.
    width : float, optional
        The width of those terms.

    Examples
    --------
    The line 1 + 2x misses each point by 1. The shape gains n/2, and the scale half the residual sum of squares.

    >>> import conjcheck as cc
    >>> prior = cc.LinearRegression(mean=0, precision=0, shape=1, scale=3)
    >>> posterior = prior.update(x=[0, 0, 1, 1], y=[0, 2, 2, 4])
    >>> posterior.mean.round(6).tolist(), posterior.shape, round(posterior.scale, 6)
    ([1.0, 2.0], 3.0, 5.0)
    """

    name = "linear-regression"
    statement = (
        "y ~ Normal(basis(x) · w, √variance); w ~ MvNormal(mean, variance × cov); variance ~ InverseGamma(shape, scale)"
    )
    reference_keys: ClassVar = {"mean": 0.0, "precision": 0.0, "shape": 0.0, "scale": 0.0}

    shape: float = hyper(REAL)
    scale: float = hyper(NONNEGATIVE)

    def _expand(self, size: int) -> None:
        super()._expand(size)
        if self.is_reference:
            # Each weight adds half a power of the variance to the kernel. Cancelling those leaves 1/variance.
            self._set(shape=-size / 2)

    @property
    def law(self) -> GammaLaw:
        """The marginal distribution of the variance."""
        return GammaLaw(self.shape, self.scale, inverted=True)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*super().variables, VARIANCE)

    def improper_because(self) -> str | None:
        return super().improper_because() or self.law.improper_because()

    def log_kernel(self, params: Params) -> Values:
        # As a function of the variance, the joint kernel is an inverse gamma's, whose scale grows with w's squares.
        half_squares = -super().log_kernel(params)
        given_weights = GammaLaw(self.shape + self.size / 2, self.scale + half_squares, inverted=True)
        return given_weights.log_kernel(params["variance"])

    def log_normaliser(self) -> float:
        return super().log_normaliser() + self.law.log_normaliser()

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        squares, constant = self._posterior_squares(rows)
        shape = self.shape + rows.n / 2
        scale = self.scale + squares.residual / 2
        return self._with_squares(squares).changed(shape=shape, scale=scale), constant

    def _df_and_scale(self) -> tuple[float, float]:
        return 2 * self.shape, np.sqrt(self.scale / self.shape)

    def _marginals(self) -> Iterable[Distribution]:
        return (*super()._marginals(), self.law.distribution())

    def mode(self) -> Point:
        variance = self.law.mode("variance", normals=self.size)
        return Point({"w": self.mean, **variance.values})

    def _estimate(self, rows: Rows) -> Point:
        weights = super()._estimate(rows)
        if not weights.values:
            return weights
        data, _ = self._likelihood_squares(rows)
        return variance_estimates(data.residual, rows.n, fitted=self.size, others=weights.values)

    def _estimated_variables(self) -> tuple[Variable, ...]:
        weights, _ = self.variables
        return (weights, *VARIANCE_ESTIMATES)

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        variance = self.scale / rng.gamma(self.shape, size=size)
        weights = self.mean + self._sample_offsets(size, rng) * np.sqrt(variance)[..., None]
        return {"w": weights, "variance": variance}

    def pivots(self, params: Params) -> list[Pivot]:
        variance = params["variance"]
        weight_pivots = self._normal_pivots(self._whitened(params) / np.sqrt(variance)[..., None])
        return [Pivot("variance", self.law.distribution(), variance), *weight_pivots]

    def _tempered(self, strength: float) -> Self:
        return super()._tempered(strength).changed(shape=strength * self.shape, scale=strength * self.scale)

    def weight(self, rows: Rows) -> dict[str, float]:
        return super().weight(rows) | {"variance": 2 * self.shape}

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        rank, mismatch, residual = self._mismatch(rows)
        return normal_scale_conflict(self.shape, self.scale, rank, rows.n, mismatch, residual, rng)
