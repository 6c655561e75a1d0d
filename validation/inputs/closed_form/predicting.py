"""A conjugate model at new rows."""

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
    """A column has the name that it had in the data or, where those were arrays, its role's."""
    wanted = [role for role in ("x", "trials", "exposure") if role in prior.roles]
    if not wanted or not isinstance(prior, Regression | OneParameter):
        raise InputError(f"{prior.name} has no inputs, so all new rows are alike: the report gives one without predict")
    columns = {"count": np.ones(len(new))}
    for role in wanted:
        name = roles[role] if isinstance(roles.get(role), str) else role
        if isinstance(prior, Regression):
            columns[role] = np.column_stack([new.numbers(each) for each in prior.names])
        elif role in roles or name in new:
            columns[role] = new.numbers(name, prior.roles[role])
        else:
            columns[role] = np.ones(len(new))
    return Rows(columns)


def _expected(model: Any, rows: Rows, params: Params) -> Array:
    """Of a binomial, the probability for one trial."""
    if isinstance(model, Regression):
        return params["w"] @ model.design(rows["x"]).T
    return np.asarray(params[model.parameter.name])[:, None] * rows.columns.get("exposure", np.ones(len(rows)))


def _draw(update: Update, rows: Rows, params: Params, rng: np.random.Generator) -> tuple[Array, Array]:
    return _expected(update.prior, rows, params), update.simulate(params, rows, rng)


def _known(update: Update, rows: Rows, i: int) -> tuple[Derived | None, Derived]:
    model: Any = update.posterior
    error = CdfError(model.quadrature_error() or 0.0)
    new = Derived(model.predictive_marginals(model.design_of(rows, i))["y"], error)
    if isinstance(model, Regression):
        design = model.design(rows["x"])[i]
        return Derived(model.marginal("w").along(design), error) if design.any() else None, new
    if "exposure" not in rows.columns:
        return Derived(model.distribution, error), new
    has_moments = [each is not None for each in moments(model.distribution)]
    return of_monotone(partial(np.multiply, rows["exposure"][i]), model.distribution, error, has_moments), new


def predictor_of(update: Update, new: NewRows, rows: Rows) -> Predictor:
    names = [variable.name for variable in update.prior.variables]
    return Predictor(new.inputs, names, partial(_draw, update, rows), known=partial(_known, update, rows))
