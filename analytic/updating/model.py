"""What every conjugate model offers, and the few things each must define."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from conjcheck.analytic.core import keywords
from conjcheck.analytic.core.domains import NONNEGATIVE, REAL, Array, Domain, Values
from conjcheck.analytic.core.errors import ImproperError, InputError, unknown
from conjcheck.analytic.core.fields import carried, checked, immutable
from conjcheck.analytic.core.rows import Impossible, Rows, aligned, as_numbers, complete
from conjcheck.analytic.core.variables import Params, Point, Variable, flatten
from conjcheck.analytic.derived import Derived, derive_one
from conjcheck.analytic.distributions.base import Distribution, describe
from conjcheck.analytic.handover import to_arviz
from conjcheck.analytic.reference import Pivot, Reference, Seed, summary_table
from conjcheck.analytic.updating.conflict import Conflict


@immutable
class Model(ABC):
    """A distribution over parameters with its likelihood: a prior before `update`, a posterior after."""

    name: ClassVar[str]
    statement: ClassVar[str]
    roles: ClassVar[Mapping[str, Domain]]
    wide_role: ClassVar[str | None] = None
    reference_keys: ClassVar[Mapping[str, Any]]
    unit: ClassVar[str] = "observations"

    is_reference: bool = carried(default=False)

    def __post_init__(self) -> None:
        for key in fields(self):
            value = getattr(self, key.name)
            if "domain" in key.metadata and not (value is None and key.default is None):
                self._set(**{key.name: checked(key.name, value, key.metadata["domain"], key.metadata["rank"])})

    # The public interface.

    @classmethod
    @keywords.hinting
    def reference(
        cls,
        *,
        noise_sd: float | None = None,
        noise_kappa: float | None = None,
        mu: ArrayLike | None = None,
        successes: float | None = None,
        data_shape: float | None = None,
        minimum: float | None = None,
        noise_cov: ArrayLike | None = None,
        labels: Sequence[Any] | None = None,
        intercept: bool | None = None,
        degree: int | None = None,
        basis: str | None = None,
        centres: ArrayLike | None = None,
        width: ArrayLike | None = None,
    ) -> Self:
        """The reference prior, given those of these known values and options that the model has."""
        return cls._reference(keywords.given(Model.reference, locals()))

    @classmethod
    def _reference(cls, known: Mapping[str, Any]) -> Self:
        # Some reference values are ones that users may not pass, so the rest is checked beside stand-ins.
        stand_ins: dict[str, Any] = {key: 0.0 if key == "df" else 1.0 for key in cls.reference_keys}
        return cls(**stand_ins, **known).changed(**cls.reference_keys, is_reference=True)

    @keywords.hinting
    def update(
        self,
        *,
        y: ArrayLike | None = None,
        x: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        event: ArrayLike | None = None,
        count: ArrayLike | None = None,
        sd: ArrayLike | None = None,
    ) -> Self:
        """The posterior after these rows, as a new model."""
        model, rows = self._bind_aloud(keywords.given(Model.update, locals()))
        posterior, constant = model.absorb(rows)
        return posterior.having_come_from(model, constant)

    @keywords.hinting
    def log_evidence(
        self,
        *,
        y: ArrayLike | None = None,
        x: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        event: ArrayLike | None = None,
        count: ArrayLike | None = None,
        sd: ArrayLike | None = None,
    ) -> float | None:
        """The log marginal likelihood of these rows, or None under an improper prior."""
        model, rows = self._bind_aloud(keywords.given(Model.log_evidence, locals()))
        return model.evidence(rows)

    @keywords.hinting
    def mle(
        self,
        *,
        y: ArrayLike | None = None,
        x: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        event: ArrayLike | None = None,
        count: ArrayLike | None = None,
        sd: ArrayLike | None = None,
    ) -> dict[str, float | None]:
        """Maximum likelihood estimates; None where none exists. Normal data also get unbiased spreads."""
        model, rows = self._bind_aloud(keywords.given(Model.mle, locals()))
        return model.named(model.estimate(rows))

    def map(self) -> dict[str, float | None]:
        """The joint mode; None where none exists."""
        return self.named(self.require_proper().mode())

    def summary(self) -> pd.DataFrame:
        """Mean, sd, MAP, median and central 95% interval. The note says why a value is missing."""
        return summary_table(self.described)

    def covariance(self) -> pd.DataFrame:
        """The covariance of all parameters; NaN where it does not exist."""
        names = list(self.marginals)
        matrix = block_diag(*(self._covariance(variable) for variable in self.variables))
        undefined = ~np.isfinite(np.diag(matrix))
        matrix[undefined] = matrix[:, undefined] = np.nan
        return pd.DataFrame(matrix, index=names, columns=names)

    def marginal(self, name: str) -> Distribution:
        """The distribution of one parameter (`"w[x]"`) or of a whole variable (`"w"`)."""
        choices = {**self.require_proper()._joints(), **self.marginals}
        if name not in choices:
            raise unknown("parameter", name, choices)
        return choices[name]

    def logpdf(self, **params: ArrayLike) -> Values:
        """The joint log density at values given by variable."""
        names = [variable.name for variable in self.require_proper().variables]
        if set(params) != set(names):
            raise InputError(f"the density needs a value for each of: {', '.join(names)}")
        with np.errstate(all="ignore"):
            return self.log_kernel({name: np.asarray(params[name], float) for name in names}) - self.log_normaliser()

    def pdf(self, **params: ArrayLike) -> Values:
        return np.exp(self.logpdf(**params))

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        """Independent exact draws by variable, shaped (*size, ...)."""
        with np.errstate(divide="ignore", over="ignore"):
            return self.require_proper()._sample(tuple(np.atleast_1d(size)), np.random.default_rng(seed))

    @keywords.hinting
    def predictive(
        self, *, x: ArrayLike | None = None, trials: ArrayLike | None = None, exposure: ArrayLike | None = None
    ) -> Distribution:
        """The distribution of a new row. By default: unit exposure, one trial, the mean of x."""
        return self._predictive_at(keywords.given(Model.predictive, locals()))

    def derive(self, expression: str) -> Derived:
        """The distribution of a function of the parameters, such as "1 / rate", with its `basis` and `error`."""
        return derive_one(self._as_reference(), expression)

    def to_arviz(self, draws: int = 4000, seed: Seed = 0) -> Any:
        """So many independent draws in all, as an ArviZ DataTree. A model keeps no rows for a log likelihood."""
        return to_arviz(self._as_reference(), None, draws, seed)

    def _as_reference(self) -> Reference:
        from conjcheck.analytic.updating.posterior import ClosedForm  # which imports this module

        return ClosedForm(self)

    def __repr__(self) -> str:
        shown = self.given("known") if self.is_reference else self.given("prior", "known")
        arguments = ", ".join(f"{key}={plain(value)!r}" for key, value in shown.items())
        return f"{type(self).__name__}{'.reference' if self.is_reference else ''}({arguments})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.state() == other.state()

    def __hash__(self) -> int:
        return hash(self.name)

    # What each model defines. The kernel is the density up to the factor exp(log_normaliser).

    @property
    @abstractmethod
    def variables(self) -> tuple[Variable, ...]: ...

    @abstractmethod
    def improper_because(self) -> str | None: ...

    @abstractmethod
    def log_kernel(self, params: Params) -> Values: ...

    @abstractmethod
    def log_normaliser(self) -> float: ...

    @abstractmethod
    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        """The posterior and c, where log prior kernel + log likelihood = c + log posterior kernel."""

    @abstractmethod
    def _marginals(self) -> Iterable[Distribution]:
        """One for each entry of each variable, in order."""

    @abstractmethod
    def mode(self) -> Point: ...

    @abstractmethod
    def _estimate(self, rows: Rows) -> Point: ...

    @abstractmethod
    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]: ...

    @abstractmethod
    def pivots(self, params: Params) -> list[Pivot]:
        """The Rosenblatt decomposition: together the pivots fix the joint distribution."""

    @abstractmethod
    def _predictive(self, new: Mapping[str, Values]) -> Distribution: ...

    @abstractmethod
    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        """A new y for the same design under each draw, shaped (draw, row, ...)."""

    @abstractmethod
    def _tempered(self, strength: float) -> Self | None: ...

    @abstractmethod
    def weight(self, rows: Rows) -> dict[str, float]:
        """How much data the prior is worth, in `unit`, for each variable."""

    @abstractmethod
    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict: ...

    # What a model may refine.

    def _predictive_at(self, new: Mapping[str, Any]) -> Distribution:
        return self.require_proper()._predictive(self.new_row(**new))

    def _with_labels(self, data: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        return self, data

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        return ()

    def _joints(self) -> dict[str, Distribution]:
        return {}

    def _covariance(self, variable: Variable) -> Array:
        return np.array([[self.marginals[variable.name].var()]])

    def _estimated_variables(self) -> tuple[Variable, ...]:
        return self.variables

    def new_row(self, **new: Any) -> dict[str, Values]:
        """The design of a row to predict, with defaults filled in."""
        design = {role: domain for role, domain in self.roles.items() if role not in ("y", "event")}
        for role in new.keys() - design.keys():
            raise unknown("input", role, design)
        return {role: checked(role, as_numbers(role, new.get(role, 1.0)), design[role], 1) for role in design}

    def design_of(self, rows: Rows, row: int) -> dict[str, Values]:
        """One row's design, in the form that `new_row` gives."""
        return {role: rows[role][row] for role in self.new_row()}

    def predictive_marginals(self, new: Mapping[str, Values]) -> dict[str, Distribution]:
        return {"y": self._predictive(new)}

    def predictive_columns(self, y: Array) -> list[Array]:
        """Rows of y, split to match `predictive_marginals`."""
        return list(np.moveaxis(y, -1, 0)) if self.wide_role == "y" else [y]

    def amount(self, rows: Rows) -> float:
        """How much data the rows hold, in `unit`, however they are split."""
        return rows.n

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        """n rows with this design, whose y awaits `simulate`."""
        columns = {role: design.get(role, 1.0) for role in self.roles} | {"y": np.ones(n)}
        return self, complete(aligned(columns, self.roles, None), self.roles, ())

    def likelihood_model(self) -> "Model":
        """The conjugate model that has this likelihood."""
        return self

    def largest_term(self) -> float:
        """The size of the terms that cancel in this density and its twin's, which sets their rounding error."""
        return 0.0 if self.improper_because() else abs(self.log_normaliser())

    def quadrature_error(self) -> float | None:
        """The relative error of the normaliser, where it comes from quadrature."""
        return None

    def numbers(self) -> dict[str, Any]:
        """The prior as stated, for building its twin."""
        return self.given("prior", "known", "option")

    # Shared machinery.

    @classmethod
    def keys(cls, *kinds: str) -> list[str]:
        return [key.name for key in fields(cls) if key.metadata["kind"] in kinds]

    def given(self, *kinds: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.keys(*kinds) if getattr(self, key) is not None}

    def stated(self) -> dict[str, Any]:
        """The prior's keys as strict JSON; an infinite sd is null."""
        return {key: None if value == "inf" else value for key, value in plain(self.given("prior")).items()}

    def state(self) -> dict[str, Any]:
        """Everything needed to go on updating, as strict JSON."""
        return {"model": self.name} | {key.name: plain(getattr(self, key.name)) for key in fields(self)}

    def changed(self, **values: Any) -> Self:
        """A copy with other values, which are trusted."""
        copy = object.__new__(type(self))
        copy._set(**{key.name: getattr(self, key.name) for key in fields(self)} | values)
        return copy

    def _set(self, **values: Any) -> None:
        for key, value in values.items():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)
            object.__setattr__(self, key, float(value) if isinstance(value, np.floating) else value)

    def bind(self, data: Mapping[str, Any]) -> tuple[Self, Rows]:
        """The model with its labels fixed, and the checked rows."""
        given = {role: values for role, values in data.items() if values is not None}
        summarised = "sd" in given and self.roles["y"] is REAL and self.wide_role != "y"
        roles = {**self.roles, **({"sd": NONNEGATIVE} if summarised else {})}
        for role in given.keys() - {*roles, "count"}:
            raise InputError(f"{self.name} takes no {role}; its data are: {', '.join([*self.roles, 'count'])}")
        if summarised and "count" not in given:
            raise InputError("sd needs count too: the number of values behind each mean")
        if given and "y" not in given:
            raise InputError(f"y is needed beside {', '.join(given)}")
        model, given = self._with_labels({"y": []} | given)
        rows = aligned(given, roles, model.wide_role)
        if summarised:  # a single value has no sd
            rows = rows.replace(sd=np.where(np.isnan(rows["sd"]) & (rows.count <= 1), 0, rows["sd"]))
        return model, complete(rows, roles, model.impossible(rows))

    def _bind_aloud(self, data: Mapping[str, Any]) -> tuple[Self, Rows]:
        model, rows = self.bind(data)
        if len(rows.missing):
            warnings.warn(f"rows left out for a missing value: {len(rows.missing)}", stacklevel=4)
        return model, rows.spread_out()

    def absorb(self, rows: Rows) -> tuple[Self, float]:
        if rows.n == 0:
            return self, 0.0
        posterior, constant = self._absorb(rows if rows.count.all() else rows.take(rows.count > 0))
        return posterior.changed(is_reference=False), float(constant)

    def having_come_from(self, prior: "Model", constant: float) -> Self:
        """A copy that can give the evidence of the update that made it. That is no part of its state."""
        copy = self.changed()
        copy._set(_origin=(prior.changed(), constant))
        return copy

    def evidence_of_update(self) -> float | None:
        prior, constant = self.__dict__.get("_origin", (None, 0.0))
        if prior is None or prior.improper_because():
            return None
        return float(constant + self.log_normaliser() - prior.log_normaliser())

    def posterior(self, rows: Rows) -> Self:
        return self.absorb(rows)[0]

    def evidence(self, rows: Rows) -> float | None:
        if self.improper_because():
            return None
        posterior, constant = self.absorb(rows)
        return float(constant + posterior.log_normaliser() - self.log_normaliser())

    def log_likelihood(self, params: Params, rows: Rows) -> Values:
        posterior, constant = self.absorb(rows)
        with np.errstate(all="ignore"):
            return constant + posterior.log_kernel(params) - self.log_kernel(params)

    def estimate(self, rows: Rows) -> Point:
        if rows.n == 0:
            return Point({}, "no ML estimate without data")
        return self._estimate(rows if rows.count.all() else rows.take(rows.count > 0))

    def tempered(self, strength: float) -> Self | None:
        """The prior with the same centre and `strength` times the weight, where that has a meaning."""
        return None if self.is_reference or self.improper_because() else self._tempered(strength)

    def reference_prior(self) -> "Model":
        conjugate = self.likelihood_model()
        return conjugate.reference(**conjugate.given("known", "option"))

    def require_proper(self) -> Self:
        if why := self.improper_because():
            raise ImproperError(f"the {self.name} distribution is improper: {why}. Add data or use a proper prior")
        return self

    def named(self, point: Point) -> dict[str, float | None]:
        found = flatten(self._estimated_variables(), point.values)
        absent = dict.fromkeys(name for variable in self.variables for name in variable.entries)
        return absent | {name: float(value) for name, value in found.items()}

    @cached_property
    def marginals(self) -> dict[str, Distribution]:
        names = [name for variable in self.require_proper().variables for name in variable.entries]
        return dict(zip(names, self._marginals(), strict=True))

    @cached_property
    def predictives(self) -> dict[str, Distribution]:
        """Of each column of the default new row."""
        return self.predictive_marginals(self.new_row())

    @cached_property
    def described(self) -> dict[str, dict[str, Any]]:
        mode = self.require_proper().mode()
        peak = self.named(mode)
        return {name: describe(marginal, mode.note) | {"map": peak[name]} for name, marginal in self.marginals.items()}


def plain(value: Any) -> Any:
    """A field's value as strict JSON."""
    if isinstance(value, Model):
        return value.state()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return "inf" if value == np.inf else value
