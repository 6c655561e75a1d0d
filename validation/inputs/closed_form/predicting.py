"""Predictions of a conjugate model at new rows, whose distributions are known without draws."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from conjcheck.analytic.conjugate.regression import Regression
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.derived import Derived, of_monotone
from conjcheck.analytic.distributions.base import moments
from conjcheck.analytic.reference import CdfError
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.one_parameter import OneParameter
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.rows import Predictor
from conjcheck.validation.cases.update import Update


def new_design(prior: Model, new: NewRows, roles: Mapping[str, Any]) -> Rows:
    """The new rows' inputs. A column has the name that it had in the data or, where those were arrays, its role's."""
    input_roles = [role for role in ("x", "trials", "exposure") if role in prior.roles]
    if not input_roles or not isinstance(prior, Regression | OneParameter):
        raise InputError(f"{prior.name} has no inputs, so all new rows are alike: the report gives one without predict")
    columns = {"count": np.ones(len(new))}
    for role in input_roles:
        column_name = roles[role] if isinstance(roles.get(role), str) else role
        if isinstance(prior, Regression):
            columns[role] = np.column_stack([new.numbers(name) for name in prior.names])
        elif role in roles or column_name in new:
            columns[role] = new.numbers(column_name, prior.roles[role])
        else:
            columns[role] = np.ones(len(new))
    return Rows(columns)


def predictor_of(update: Update, new: NewRows, rows: Rows) -> Predictor:
    """The update's predictor at the new rows, whose inputs `new_design` has read into `rows`."""
    names = [variable.name for variable in update.prior.variables]
    return Predictor(new.inputs, names, partial(_draw, update, rows), known=partial(_exact_laws, update, rows))


def _draw(update: Update, rows: Rows, params: Params, rng: np.random.Generator) -> tuple[Array, Array]:
    """The expected values and new observations, both shaped (draw, row)."""
    return _expected_values(update.prior, rows, params), update.simulate(params, rows, rng)


def _expected_values(model: Any, rows: Rows, params: Params) -> Array:
    """The mean of y, shaped (draw, row). For a binomial it is the probability in one trial."""
    if isinstance(model, Regression):
        return params["w"] @ model.design(rows["x"]).T
    exposure = rows.columns.get("exposure", np.ones(len(rows)))
    return np.asarray(params[model.parameter.name])[:, None] * exposure


def _exact_laws(update: Update, rows: Rows, row: int) -> tuple[Derived | None, Derived]:
    """The distributions of one row's expected value, and of a new observation there."""
    posterior: Any = update.posterior
    error = CdfError(posterior.quadrature_error() or 0.0)
    predictive = posterior.predictive_marginals(posterior.design_of(rows, row))["y"]
    observation = Derived(predictive, error)
    return _expected_value_law(posterior, rows, row, error), observation


def _expected_value_law(posterior: Any, rows: Rows, row: int, error: CdfError) -> Derived | None:
    if isinstance(posterior, Regression):
        design = posterior.design(rows["x"])[row]
        if not design.any():  # the expected value is exactly 0, and has no density
            return None
        return Derived(posterior.marginal("w").along(design), error)
    if "exposure" not in rows.columns:
        return Derived(posterior.distribution, error)
    has_moments = [moment is not None for moment in moments(posterior.distribution)]
    times_exposure = partial(np.multiply, rows["exposure"][row])
    return of_monotone(times_exposure, posterior.distribution, error, has_moments)
