"""Linear regression on polynomial, Gaussian or sigmoid bases."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats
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
_CHUNK = 100_000


@immutable
class Regression(GaussianPrior):
    """Here `labels` name the columns of x; the basis turns each into one or more weights."""

    roles: ClassVar = {"y": REAL, "x": REAL}
    wide_role = "x"
    size_limit = "regression weights"
    vector = "w"

    intercept: bool = option(default=True)
    basis: str = option(default="polynomial")
    degree: int = option(default=1)
    centres: Any = option(default=None)
    width: Any = option(default=None)
    rows_seen: float = carried(default=0.0)
    x_mean: Any = carried(default=0.0)

    def __post_init__(self) -> None:
        if self.basis not in BASES:
            raise unknown("basis", self.basis, BASES)
        self._set(degree=int(checked("degree", self.degree, POSITIVE_COUNT)), intercept=bool(self.intercept))
        require_within(self.size_limit, self.degree)
        if self.basis == "polynomial":
            if self.centres is not None or self.width is not None:
                raise InputError("centres and width belong to the gaussian and sigmoid bases: choose one with basis")
        elif self.centres is None or self.width is None or self.degree != 1:
            raise InputError(f"the {self.basis} basis takes centres and width, and no degree")
        else:
            centres = np.atleast_1d(checked("centres", self.centres, REAL, 1))
            self._set(centres=centres, width=checked("width", self.width, POSITIVE))
        super().__post_init__()

    def _terms_of(self, label: str) -> list[str]:
        if self.basis == "polynomial":
            return [label, *(f"{label}^{power}" for power in range(2, self.degree + 1))]
        return [f"{self.basis}({label},{centre:.12g})" for centre in self.centres]

    def _weights_for(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        return (*["intercept"] * self.intercept, *(term for label in labels for term in self._terms_of(label)))

    def _size_for(self, labels: tuple[str, ...]) -> int:
        weights, stated = self._weights_for(labels), self._stated_size()
        if len(set(weights)) < len(weights):
            raise InputError(f"two weights would share a name: {', '.join(weights)}")
        if stated and stated != len(weights):
            raise InputError(f"the prior's keys have {stated} entries, but the weights are: {', '.join(weights)}")
        return len(weights)

    def _default_labels(self, count: int) -> tuple[str, ...]:
        return ("x",) if count == 1 else super()._default_labels(count)

    @property
    def names(self) -> tuple[str, ...]:
        if self.labels:
            return self.labels
        inputs, spare = divmod(self.size - self.intercept, len(self._terms_of("x")))
        if spare or not inputs:
            raise InputError(f"the prior's keys have {self.size} entries, which does not fit the intercept and basis")
        return self._default_labels(inputs)

    @property
    def entry_labels(self) -> tuple[str, ...]:
        return self._weights_for(self.names)

    def design(self, x: Array) -> Array:
        """The design matrix for rows of x."""
        with np.errstate(over="ignore"):
            if self.basis == "polynomial":
                terms = x[..., None] ** np.arange(1, self.degree + 1)
            else:
                distance = (x[..., None] - self.centres) / self.width
                terms = np.exp(-(distance**2) / 2) if self.basis == "gaussian" else expit(distance)
        return np.hstack([np.ones((len(x), int(self.intercept))), terms.reshape(len(x), -1)])

    def _with_labels(self, data: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        model, data = super()._with_labels(data)
        if self.degree > 1:
            for row, column in np.argwhere(np.abs(data["x"]) > LARGEST ** (1 / self.degree))[:1]:
                raise RowError("x", int(row), f"too large to raise to the power {self.degree}", int(column))
        return model, data

    @property
    def _noise_sd(self) -> float:
        return 1.0

    def _data(self, rows: Rows) -> tuple[Squares, float]:
        squares = Squares.empty(self.size)
        for start in range(0, len(rows), _CHUNK):
            chunk = rows.take(slice(start, start + _CHUNK))
            scale = np.sqrt(chunk.count) / self._noise_sd
            squares = squares.plus(self.design(chunk["x"]) * scale[:, None], chunk.y * scale)
        return squares, -rows.n * (np.log(self._noise_sd) + LOG_2PI / 2)

    def absorb(self, rows: Rows) -> tuple[Self, float]:
        posterior, constant = super().absorb(rows)
        if rows.n == 0:
            return posterior, constant
        seen = self.rows_seen + rows.n
        x_mean = (self.rows_seen * self.x_mean + rows.total(rows["x"])) / seen
        return posterior.changed(rows_seen=seen, x_mean=x_mean), constant

    def _predictive_at(self, new: Mapping[str, Any]) -> Distribution:
        """A prior that has seen no data takes the number of inputs from x."""
        if self._stated_size() or new.get("x") is None:
            return super()._predictive_at(new)
        return self._table("x", new["x"])[0].predictive(**new)

    def new_row(self, x: Any = None, **new: Any) -> dict[str, Values]:
        for role in new:
            raise unknown("input", role, ["x"])
        if x is None:
            return {"x": np.broadcast_to(self.x_mean, len(self.names))}
        table = self.labelled(self.names)._table("x", x)[1]
        if not np.isfinite(table).all():
            raise InputError("x must hold finite numbers")
        return {"x": table[0] if len(table) == 1 else table}

    def _student(self) -> tuple[float, float]:
        """The degrees of freedom and the scale that the noise gives to w and to predictions."""
        return np.inf, 1.0

    def _joint(self) -> Elliptical:
        df, scale = self._student()
        return Elliptical(self.mean, scale * self.squares.root(), self.entry_labels, df)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        design = self.design(np.atleast_2d(new["x"]))
        design = design[0] if new["x"].ndim == 1 else design
        df, scale = self._student()
        spread = np.hypot(self._noise_sd, np.linalg.norm(design @ self.squares.root(), axis=-1))
        return normal_or_t(df, design @ self.mean, scale * spread)

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        sd = self._noise_sd * np.sqrt(params.get("variance", np.ones(1)))
        return rng.normal(params["w"] @ self.design(rows["x"]).T, sd[:, None])

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        inputs = len(self.names) if self._stated_size() else 1
        return self.bind({"y": np.zeros(n), "x": design["x"] if "x" in design else rng.uniform(-1, 1, (n, inputs))})


@immutable
class LinearRegressionKnownNoise(Regression):
    """Linear regression with noise of known sd."""

    name = "linear-regression-known-noise"
    statement = "y ~ Normal(basis(x) · w, noise_sd); w ~ MvNormal(mean, cov)"

    noise_sd: float = known(POSITIVE)

    @property
    def _noise_sd(self) -> float:
        return self.noise_sd


@immutable
class LinearRegression(Regression):
    """Linear regression with an unknown noise variance, to which `cov` or `precision` is relative."""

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
            self._set(shape=-size / 2)

    @property
    def law(self) -> GammaLaw:
        return GammaLaw(self.shape, self.scale, inverted=True)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*super().variables, VARIANCE)

    def improper_because(self) -> str | None:
        return super().improper_because() or self.law.improper_because()

    def log_kernel(self, params: Params) -> Values:
        joint = GammaLaw(self.shape + self.size / 2, self.scale - super().log_kernel(params), inverted=True)
        return joint.log_kernel(params["variance"])

    def log_normaliser(self) -> float:
        return super().log_normaliser() + self.law.log_normaliser()

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        joined, constant = self._joined(rows)
        posterior = self._moved(joined).changed(shape=self.shape + rows.n / 2, scale=self.scale + joined.residual / 2)
        return posterior, constant

    def _student(self) -> tuple[float, float]:
        return 2 * self.shape, np.sqrt(self.scale / self.shape)

    def _marginals(self) -> Iterable[Distribution]:
        return (*super()._marginals(), self.law.distribution())

    def mode(self) -> Point:
        return Point({"w": self.mean, **self.law.mode("variance", normals=self.size).values})

    def _estimate(self, rows: Rows) -> Point:
        weights = super()._estimate(rows)
        return (
            weights
            if weights.note
            else variance_estimates(self._data(rows)[0].residual, rows.n, self.size, weights.values)
        )

    def _estimated_variables(self) -> tuple[Variable, ...]:
        return (self.variables[0], *VARIANCE_ESTIMATES)

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        variance = self.scale / rng.gamma(self.shape, size=size)
        return {"w": self.mean + self._offsets(size, rng) * np.sqrt(variance)[..., None], "variance": variance}

    def pivots(self, params: Params) -> list[Pivot]:
        variance = params["variance"]
        weights = self._normal_pivots(self.standardised(params) / np.sqrt(variance)[..., None])
        return [Pivot("variance", stats.invgamma(self.shape, scale=self.scale), variance), *weights]

    def _tempered(self, strength: float) -> Self:
        return super()._tempered(strength).changed(shape=strength * self.shape, scale=strength * self.scale)

    def weight(self, rows: Rows) -> dict[str, float]:
        return super().weight(rows) | {"variance": 2 * self.shape}

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        rank, mismatch, residual = self._mismatch(rows)
        return normal_scale_conflict(self.shape, self.scale, rank, rows.n, mismatch, residual, rng)
