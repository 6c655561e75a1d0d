"""The base class of every closed form: its public methods, and the few that each model must define.

A model states its density by a kernel and a normaliser: log density = `log_kernel` − `log_normaliser`. The kernel
exists even if the distribution is improper. An update finds the posterior and a constant c such that

    log prior kernel + log likelihood = c + log posterior kernel,

from which the likelihood and the evidence both follow.
"""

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

from conjcheck.analytic.arviz_export import to_arviz
from conjcheck.analytic.core.domains import NONNEGATIVE, REAL, Array, Domain, Values
from conjcheck.analytic.core.errors import ImproperError, InputError, unknown
from conjcheck.analytic.core.fields import carried, checked, immutable, without_none
from conjcheck.analytic.core.keywords import hinting
from conjcheck.analytic.core.rows import Impossible, Rows, aligned, as_numbers, complete
from conjcheck.analytic.core.variables import Params, Point, Variable, flatten
from conjcheck.analytic.derived import Derived, derive_one
from conjcheck.analytic.distributions.base import Distribution, describe
from conjcheck.analytic.reference import Pivot, Reference, Seed, summary_table
from conjcheck.analytic.updating.conflict import Conflict

# Strict JSON has no infinite number.
_INFINITY_IN_JSON = "inf"


@immutable
class Model(ABC):
    """A distribution over parameters with its likelihood: a prior before `update`, and a posterior after.

    This is the base class of the conjugate models, and cannot be built itself. A model is immutable.

    Examples
    --------
    >>> import conjcheck as cc
    >>> prior = cc.BetaBinomial.reference()
    >>> prior.update(y=3, trials=10)
    BetaBinomial(alpha=3.5, beta=7.5)
    """

    # The model's name on the command line and in stored results.
    name: ClassVar[str]
    # The likelihood and then the prior, in words, with a semicolon between them.
    statement: ClassVar[str]
    # The data columns that it takes beside `count`, with the values that each may hold.
    roles: ClassVar[Mapping[str, Domain]]
    # The one role, if any, that may have several columns.
    wide_role: ClassVar[str | None] = None
    # The hyperparameters of the reference prior.
    reference_keys: ClassVar[Mapping[str, Any]]
    # What the amount of data and the weight of the prior are measured in.
    unit: ClassVar[str] = "observations"

    is_reference: bool = carried(default=False)

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            is_left_out = value is None and field.default is None
            if "domain" in field.metadata and not is_left_out:
                value = checked(field.name, value, field.metadata["domain"], field.metadata["rank"])
                self._set(**{field.name: value})

    # The public interface.

    @classmethod
    @hinting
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
        """Return the model's noninformative reference prior, which may be improper.

        Give only the known values and options that the model's constructor takes.

        Parameters
        ----------
        noise_sd, noise_kappa : float, optional
            The known sd of normal data, or the known concentration of von Mises data.
        mu, noise_cov : float or array_like, optional
            The known mean of normal data, or the known covariance of multivariate normal data.
        successes : int, optional
            The number of successes that ends each negative binomial count.
        data_shape : float, optional
            The known shape of gamma, inverse gamma or Weibull data.
        minimum : float, optional
            The known minimum of Pareto data.
        labels : sequence, optional
            The names of the categories or columns.
        intercept : bool, optional
            Whether a regression has an intercept.
        degree : int, optional
            The degree of a regression's polynomial basis.
        basis : {"polynomial", "gaussian", "sigmoid"}, optional
            A regression's basis.
        centres, width : array_like and float, optional
            The centres and the width of a Gaussian or sigmoid basis.

        Returns
        -------
        Model
            A prior of this class.
        """
        known = without_none(
            noise_sd=noise_sd,
            noise_kappa=noise_kappa,
            mu=mu,
            successes=successes,
            data_shape=data_shape,
            minimum=minimum,
            noise_cov=noise_cov,
            labels=labels,
            intercept=intercept,
            degree=degree,
            basis=basis,
            centres=centres,
            width=width,
        )
        return cls._reference(known)

    @classmethod
    def _reference(cls, known: Mapping[str, Any]) -> Self:
        # The constructor would refuse some reference values, so it checks the known values beside valid stand-ins.
        # A Wishart's df of zero is valid in any dimension.
        stand_ins: dict[str, Any] = {key: 0.0 if key == "df" else 1.0 for key in cls.reference_keys}
        return cls(**stand_ins, **known).changed(**cls.reference_keys, is_reference=True)

    @hinting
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
        """Return the posterior after these rows, as a new model that can serve as the next prior.

        Give only the columns that the model takes. A single number serves every row. Rows with a missing value are
        left out, with a warning.

        Parameters
        ----------
        y : array_like, optional
            The outcomes, shaped (row,), or (row, column) for a multinomial or multivariate model.
        x : array_like, optional
            A regression's inputs, shaped (row,) or (row, input).
        trials : array_like, optional
            The number of trials behind each binomial count.
        exposure : array_like, optional
            The exposure behind each Poisson count; 1 by default.
        event : array_like, optional
            0 for a lifetime that is censored on the right; 1 by default.
        count : array_like, optional
            How many observations each row stands for; 1 by default.
        sd : array_like, optional
            For normal data that are summarised: each row is then `count` values, with mean `y` and this sample sd.

        Returns
        -------
        Model
            The posterior, of the same class.

        Examples
        --------
        >>> import conjcheck as cc
        >>> cc.GammaPoisson(shape=2, rate=1).update(y=[0, 3], count=[4, 2])
        GammaPoisson(shape=8.0, rate=7.0)
        """
        model, rows = self._bind_and_warn(y=y, x=x, trials=trials, exposure=exposure, event=event, count=count, sd=sd)
        posterior, constant = model.absorb(rows)
        return posterior._with_origin(model, constant)

    @hinting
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
        """Return the log marginal likelihood of these rows.

        Parameters
        ----------
        y, x, trials, exposure, event, count, sd : array_like, optional
            The data, as for `update`.

        Returns
        -------
        float or None
            None under an improper prior.

        Examples
        --------
        Under a uniform prior, the four outcomes of three trials are equally likely, and log(1/4) is −1.386.

        >>> import conjcheck as cc
        >>> round(cc.BetaBinomial(alpha=1, beta=1).log_evidence(y=2, trials=3), 3)
        -1.386
        """
        model, rows = self._bind_and_warn(y=y, x=x, trials=trials, exposure=exposure, event=event, count=count, sd=sd)
        return model.evidence(rows)

    @hinting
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
        """Return the maximum likelihood estimates from these rows, which do not depend on the prior.

        Parameters
        ----------
        y, x, trials, exposure, event, count, sd : array_like, optional
            The data, as for `update`.

        Returns
        -------
        dict
            Each parameter's estimate, or None where none exists. Normal data also get unbiased estimates of spread.

        Examples
        --------
        >>> import conjcheck as cc
        >>> cc.BetaBinomial(alpha=1, beta=1).mle(y=3, trials=10)
        {'p': 0.3}
        """
        model, rows = self._bind_and_warn(y=y, x=x, trials=trials, exposure=exposure, event=event, count=count, sd=sd)
        return model.named(model.estimate(rows))

    def map(self) -> dict[str, float | None]:
        """Return the joint mode, in the model's own parameters and with no Jacobian.

        Returns
        -------
        dict
            Each parameter's value at the mode, or None where there is no mode.
        """
        return self.named(self.require_proper().mode())

    def summary(self) -> pd.DataFrame:
        """Return a table that summarises each parameter.

        Returns
        -------
        pandas.DataFrame
            The columns are `mean`, `sd`, `map`, `median`, the `lower` and `upper` ends of the central 95% interval,
            and a `note` that says why a value is missing.
        """
        return summary_table(self.described)

    def covariance(self) -> pd.DataFrame:
        """Return the covariance matrix of all the parameters.

        Returns
        -------
        pandas.DataFrame
            A row and a column for each parameter, which hold NaN if its variance does not exist.
        """
        names = list(self.marginals)
        # In every model, two different variables are uncorrelated.
        matrix = block_diag(*(self._covariance(variable) for variable in self.variables))
        has_no_variance = ~np.isfinite(np.diag(matrix))
        matrix[has_no_variance] = np.nan
        matrix[:, has_no_variance] = np.nan
        return pd.DataFrame(matrix, index=names, columns=names)

    def marginal(self, name: str) -> Distribution:
        """Return the distribution of one parameter, or of a whole variable.

        Parameters
        ----------
        name : str
            A parameter such as "rate" or "w[x]", or a vector or matrix such as "w".

        Returns
        -------
        distribution
            It behaves like a frozen SciPy distribution. A normal or t vector also has `marginal` and `conditional`.
        """
        choices = {**self.require_proper()._whole_variables(), **self.marginals}
        if name not in choices:
            raise unknown("parameter", name, choices)
        return choices[name]

    def logpdf(self, **params: ArrayLike) -> Values:
        """Return the log of the joint density.

        Parameters
        ----------
        **params : array_like
            A value for every variable, by name. Leading axes give several points.

        Returns
        -------
        float or numpy.ndarray
            The log density at each point.
        """
        names = [variable.name for variable in self.require_proper().variables]
        if set(params) != set(names):
            raise InputError(f"the density needs a value for each of: {', '.join(names)}")
        values = {name: np.asarray(params[name], float) for name in names}
        with np.errstate(all="ignore"):
            return self.log_kernel(values) - self.log_normaliser()

    def pdf(self, **params: ArrayLike) -> Values:
        """Return the joint density.

        Parameters
        ----------
        **params : array_like
            A value for every variable, by name. Leading axes give several points.

        Returns
        -------
        float or numpy.ndarray
            The density at each point.
        """
        return np.exp(self.logpdf(**params))

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        """Return exact, independent draws of the parameters.

        Parameters
        ----------
        size : int or tuple of int, default 1
            The number of draws, or their shape, such as (chains, draws).
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        dict
            The draws of each variable, shaped `(*size, ...)`.
        """
        with np.errstate(divide="ignore", over="ignore"):
            return self.require_proper()._sample(tuple(np.atleast_1d(size)), np.random.default_rng(seed))

    @hinting
    def predictive(
        self, *, x: ArrayLike | None = None, trials: ArrayLike | None = None, exposure: ArrayLike | None = None
    ) -> Distribution:
        """Return the distribution of y in a new row.

        Parameters
        ----------
        x : array_like, optional
            A regression's inputs; by default the mean of those that it has seen.
        trials : int, optional
            The number of binomial or multinomial trials; 1 by default.
        exposure : float, optional
            The exposure of a Poisson count; 1 by default.

        Returns
        -------
        distribution
            It behaves like a frozen SciPy distribution.

        Examples
        --------
        >>> import conjcheck as cc
        >>> cc.BetaBinomial(alpha=1, beta=3).predictive(trials=20).mean()
        5.0
        """
        return self._predictive_at(without_none(x=x, trials=trials, exposure=exposure))

    def derive(self, expression: str) -> Derived:
        """Return the distribution of a function of the parameters.

        Parameters
        ----------
        expression : str
            Arithmetic on the parameters' names, such as "1 / rate" or "exp(w[x])".

        Returns
        -------
        Derived
            It behaves like a frozen SciPy distribution. Its `basis` says whether it is exact or comes from draws, and
            its `error` bounds the error of its CDF.
        """
        return derive_one(self._as_reference(), expression)

    def to_arviz(self, draws: int = 4000, seed: Seed = 0) -> Any:
        """Return exact, independent draws in ArviZ's layout.

        Parameters
        ----------
        draws : int, default 4000
            The number of draws over all chains.
        seed : int or numpy.random.Generator, default 0
            The source of randomness.

        Returns
        -------
        xarray.DataTree
            It has a `posterior` group. There is no log likelihood, because a model does not keep its rows.
        """
        return to_arviz(self._as_reference(), None, draws, seed)

    def _as_reference(self) -> Reference:
        from conjcheck.analytic.updating.posterior import ClosedForm  # which imports this module

        return ClosedForm(self)

    def __repr__(self) -> str:
        if self.is_reference:
            constructor = f"{type(self).__name__}.reference"
            shown = self.given("known")
        else:
            constructor = type(self).__name__
            shown = self.given("prior", "known")
        arguments = ", ".join(f"{key}={plain(value)!r}" for key, value in shown.items())
        return f"{constructor}({arguments})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.state() == other.state()

    def __hash__(self) -> int:
        return hash(self.name)

    # What each model defines.

    @property
    @abstractmethod
    def variables(self) -> tuple[Variable, ...]: ...

    @abstractmethod
    def improper_because(self) -> str | None:
        """Say why the density does not integrate to one, or return None if it does."""

    @abstractmethod
    def log_kernel(self, params: Params) -> Values:
        """Return the log density up to a constant."""

    @abstractmethod
    def log_normaliser(self) -> float:
        """Return the log of the kernel's integral."""

    @abstractmethod
    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        """Return the posterior and the constant c. There is at least one row, and no count is zero."""

    @abstractmethod
    def _marginals(self) -> Iterable[Distribution]:
        """Return the distribution of each entry of each variable, in order."""

    @abstractmethod
    def mode(self) -> Point: ...

    @abstractmethod
    def _estimate(self, rows: Rows) -> Point:
        """Return the maximum likelihood estimate. There is at least one row, and no count is zero."""

    @abstractmethod
    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]: ...

    @abstractmethod
    def pivots(self, params: Params) -> list[Pivot]:
        """Return the Rosenblatt decomposition at these values: independent pivots that fix the joint distribution."""

    @abstractmethod
    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        """Return the distribution of y in a new row, whose design comes from `new_row`."""

    @abstractmethod
    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        """Return a new y for the rows' design under each draw of the parameters, shaped (draw, row, ...)."""

    @abstractmethod
    def _tempered(self, strength: float) -> Self | None:
        """Do the work of `tempered`, for a proper prior."""

    @abstractmethod
    def weight(self, rows: Rows) -> dict[str, float]:
        """Return how much data like these rows the prior is worth, in `unit`, for each variable."""

    @abstractmethod
    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        """Return how surprising these rows are under the prior."""

    # What a model may refine.

    def _predictive_at(self, new: Mapping[str, Any]) -> Distribution:
        """Return the predictive for a design as the user gave it."""
        return self.require_proper()._predictive(self.new_row(**new))

    def _with_labels(self, data: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        """Return the model with any labels taken from the data, and the data arranged to match them."""
        return self, data

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        """Mark the rows that the likelihood rules out, although each of their values is in its domain."""
        return ()

    def _whole_variables(self) -> dict[str, Distribution]:
        """Return the joint distribution of each variable that is a vector or a matrix."""
        return {}

    def _covariance(self, variable: Variable) -> Array:
        """Return the covariance matrix of one variable's entries."""
        return np.array([[self.marginals[variable.name].var()]])

    def _estimated_variables(self) -> tuple[Variable, ...]:
        """Return the variables that `mle` reports, which may include more than the parameters."""
        return self.variables

    def new_row(self, **new: Any) -> dict[str, Values]:
        """Return the checked design of a row to predict, with defaults filled in."""
        domains = {role: domain for role, domain in self.roles.items() if role not in ("y", "event")}
        for role in new:
            if role not in domains:
                raise unknown("input", role, domains)
        design = {}
        for role, domain in domains.items():
            design[role] = checked(role, as_numbers(role, new.get(role, 1.0)), domain, rank=1)
        return design

    def design_of(self, rows: Rows, row: int) -> dict[str, Values]:
        """Return one row's design, in the form that `new_row` gives."""
        return {role: rows[role][row] for role in self.new_row()}

    def predictive_marginals(self, new: Mapping[str, Values]) -> dict[str, Distribution]:
        """Return the predictive distribution of each column of y, by name."""
        return {"y": self._predictive(new)}

    def predictive_columns(self, y: Array) -> list[Array]:
        """Split values of y into columns that match `predictive_marginals`."""
        return list(np.moveaxis(y, -1, 0)) if self.wide_role == "y" else [y]

    def amount(self, rows: Rows) -> float:
        """Return how much data the rows hold, in `unit`, which does not depend on how they are split."""
        return rows.n

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        """Return the model with its labels fixed, and n rows of this design whose y is for `simulate` to replace."""
        columns = {role: design.get(role, 1.0) for role in self.roles}
        columns["y"] = np.ones(n)
        return self, complete(aligned(columns, self.roles, None), self.roles, ())

    def likelihood_model(self) -> "Model":
        """Return the conjugate model that has this likelihood."""
        return self

    def largest_term(self) -> float:
        """Return the size of the terms that cancel in this density and its twin's, which sets their rounding error."""
        return 0.0 if self.improper_because() else abs(self.log_normaliser())

    def quadrature_error(self) -> float | None:
        """Return the relative error of the normaliser, if that comes from quadrature."""
        return None

    def numbers(self) -> dict[str, Any]:
        """Return the prior as stated, from which its PyMC twin is built."""
        return self.given("prior", "known", "option")

    # The fields. Their kinds are "prior", "known", "option" and "carried".

    @classmethod
    def keys(cls, *kinds: str) -> list[str]:
        """Return the names of the fields of these kinds."""
        return [field.name for field in fields(cls) if field.metadata["kind"] in kinds]

    def given(self, *kinds: str) -> dict[str, Any]:
        """Return the fields of these kinds that have a value."""
        return without_none(**{key: getattr(self, key) for key in self.keys(*kinds)})

    def stated(self) -> dict[str, Any]:
        """Return the hyperparameters as strict JSON, in which an infinite sd is null."""
        hyperparameters = plain(self.given("prior"))
        return {key: None if value == _INFINITY_IN_JSON else value for key, value in hyperparameters.items()}

    def state(self) -> dict[str, Any]:
        """Return everything needed to go on updating, as strict JSON."""
        return {"model": self.name} | plain(self._field_values())

    def changed(self, **values: Any) -> Self:
        """Return a copy with other values, which are not checked."""
        copy = object.__new__(type(self))
        copy._set(**(self._field_values() | values))
        return copy

    def _field_values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _set(self, **values: Any) -> None:
        """Set attributes of a frozen model that is still being built. Arrays become read-only."""
        for key, value in values.items():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)
            elif isinstance(value, np.floating):
                value = float(value)
            object.__setattr__(self, key, value)

    # From data to rows.

    def bind(self, data: Mapping[str, Any]) -> tuple[Self, Rows]:
        """Return the model with its labels fixed, and the checked rows. `data` holds the columns by role."""
        columns = {role: values for role, values in data.items() if values is not None}
        takes_summaries = self.roles["y"] is REAL and self.wide_role != "y"
        is_summarised = takes_summaries and "sd" in columns
        roles = dict(self.roles)
        if is_summarised:
            roles["sd"] = NONNEGATIVE

        for role in columns:
            if role not in roles and role != "count":
                raise InputError(f"{self.name} takes no {role}; its data are: {', '.join([*self.roles, 'count'])}")
        if is_summarised and "count" not in columns:
            raise InputError("sd needs count too: the number of values behind each mean")
        if columns and "y" not in columns:
            raise InputError(f"y is needed beside {', '.join(columns)}")

        model, columns = self._with_labels({"y": []} | columns)
        rows = aligned(columns, roles, model.wide_role)
        if is_summarised:
            # A single value has no sd, so its row is complete without one.
            needs_no_sd = np.isnan(rows["sd"]) & (rows.count <= 1)
            rows = rows.replace(sd=np.where(needs_no_sd, 0, rows["sd"]))
        return model, complete(rows, roles, model.impossible(rows))

    def _bind_and_warn(self, **data: ArrayLike | None) -> tuple[Self, Rows]:
        """Bind a public method's data, and warn its caller of any rows that were left out."""
        model, rows = self.bind(data)
        if len(rows.missing):
            # The caller is above this method, the public method, and the wrapper that `hinting` adds.
            warnings.warn(f"rows left out for a missing value: {len(rows.missing)}", stacklevel=4)
        return model, rows.expand_summaries()

    # Updating, given rows that have been checked.

    def absorb(self, rows: Rows) -> tuple[Self, float]:
        """Return the posterior and c, where log prior kernel + log likelihood = c + log posterior kernel."""
        if rows.n == 0:
            return self, 0.0
        posterior, constant = self._absorb(_without_zero_counts(rows))
        return posterior.changed(is_reference=False), float(constant)

    def _with_origin(self, prior: "Model", constant: float) -> Self:
        """Return a copy that can give the evidence of the update that made it. That is no part of its state."""
        copy = self.changed()
        # Copying the prior drops its own origin, so a long run of updates does not keep every step.
        copy._set(_origin=(prior.changed(), constant))
        return copy

    def evidence_of_update(self) -> float | None:
        """Return the log evidence of the `update` that made this model; None if none did, or its prior was improper."""
        if "_origin" not in self.__dict__:
            return None
        prior, constant = self.__dict__["_origin"]
        if prior.improper_because():
            return None
        return float(constant + self.log_normaliser() - prior.log_normaliser())

    def posterior(self, rows: Rows) -> Self:
        posterior, _ = self.absorb(rows)
        return posterior

    def evidence(self, rows: Rows) -> float | None:
        """Return the log marginal likelihood of the rows, or None under an improper prior."""
        if self.improper_because():
            return None
        posterior, constant = self.absorb(rows)
        return float(constant + posterior.log_normaliser() - self.log_normaliser())

    def log_likelihood(self, params: Params, rows: Rows) -> Values:
        posterior, constant = self.absorb(rows)
        with np.errstate(all="ignore"):
            return constant + posterior.log_kernel(params) - self.log_kernel(params)

    def estimate(self, rows: Rows) -> Point:
        """Return the maximum likelihood estimate."""
        if rows.n == 0:
            return Point({}, "no ML estimate without data")
        return self._estimate(_without_zero_counts(rows))

    # Other priors for the same likelihood.

    def tempered(self, strength: float) -> Self | None:
        """Return the prior with the same centre and `strength` times the weight, or None if that has no meaning."""
        if self.is_reference or self.improper_because():
            return None
        return self._tempered(strength)

    def reference_prior(self) -> "Model":
        """Return the reference prior that has this model's known values and options."""
        conjugate = self.likelihood_model()
        return conjugate.reference(**conjugate.given("known", "option"))

    # Summaries.

    def require_proper(self) -> Self:
        """Return the model itself, or raise an `ImproperError`."""
        if reason := self.improper_because():
            raise ImproperError(f"the {self.name} distribution is improper: {reason}. Add data or use a proper prior")
        return self

    def named(self, point: Point) -> dict[str, float | None]:
        """Return a point's values by entry, with None for each parameter that it lacks."""
        by_entry: dict[str, float | None] = {name: None for variable in self.variables for name in variable.entries}
        for name, value in flatten(self._estimated_variables(), point.values).items():
            by_entry[name] = float(value)
        return by_entry

    @cached_property
    def marginals(self) -> dict[str, Distribution]:
        """The distribution of each scalar entry, by name."""
        names = [name for variable in self.require_proper().variables for name in variable.entries]
        return dict(zip(names, self._marginals(), strict=True))

    @cached_property
    def predictives(self) -> dict[str, Distribution]:
        """The predictive distribution of each column of y, in the default new row."""
        return self.predictive_marginals(self.new_row())

    @cached_property
    def described(self) -> dict[str, dict[str, Any]]:
        """The rows of `summary`, by entry."""
        mode = self.require_proper().mode()
        peak = self.named(mode)
        return {name: describe(marginal, mode.note) | {"map": peak[name]} for name, marginal in self.marginals.items()}


def _without_zero_counts(rows: Rows) -> Rows:
    return rows if rows.count.all() else rows.take(rows.count > 0)


def plain(value: Any) -> Any:
    """Return a field's value as strict JSON."""
    if isinstance(value, Model):
        return value.state()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return _INFINITY_IN_JSON if value == np.inf else value
