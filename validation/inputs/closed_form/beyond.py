"""What a closed form supplies to predictions and to comparisons."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from conjcheck.analytic.conjugate.regression import Regression
from conjcheck.analytic.core.domains import COUNT, Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.analytic.derived import Derived, of_monotone
from conjcheck.analytic.distributions.base import moments
from conjcheck.analytic.reference import CdfError
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.one_parameter import OneParameter
from conjcheck.analytic.updating.posterior import Updated
from conjcheck.validation.advice.scoring import score_of, vagueness
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.parts import Response
from conjcheck.validation.cases.predictions import Predictor
from conjcheck.validation.cases.update import Update
from conjcheck.validation.inputs.new_rows import NewRows
from conjcheck.validation.results.records.analyses import Score

# Each distinct row costs an update of its own.
_MOST_DISTINCT = 2000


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


def response_of(update: Update) -> Response:
    is_discrete = update.prior.roles["y"] is COUNT or None
    return Response(update.rows.y, update.rows.count, is_discrete=is_discrete)


def _vagueness(prior: Model, draws: Params) -> dict[str, float]:
    return {
        name: vagueness(values[:, None], prior.marginals[name].logpdf(values), prior.marginals[name].support()[0] >= 0)
        for name, values in flatten(prior.variables, draws).items()
    }


def scores_of(update: Update, with_loo: bool, case: Case, rng: np.random.Generator) -> list[Score]:
    """Of the prior, and of each alternative."""
    rows, likelihood = update.rows, update.prior.likelihood_model()
    single = rows.replace(count=np.ones(len(rows)))
    why = "the values are given in summary" if update.summarised else None if with_loo else "there are too many groups"
    if not why:
        _, distinct, places = np.unique(np.column_stack([*single.columns.values()]), True, True, axis=0)
        why = f"it takes {_MOST_DISTINCT:,} distinct rows" if len(distinct) > _MOST_DISTINCT else None

    def log_likelihood(params: Params) -> Array:
        each = [likelihood.log_likelihood(params, single.take(slice(i, i + 1))) for i in distinct]
        return np.column_stack(each)[:, places.ravel()]

    first, found = case.description.rival or "your prior", []
    for i, prior in enumerate((update.prior, *update.alternatives)):
        name = f"alternative {i}" if i else first
        try:
            found.append(
                score_of(name, Updated(prior, rows), why or log_likelihood, rows.count, partial(_vagueness, prior), rng)
            )
        except InputError as error:
            found.append(Score(name=name, warnings=[f"{name} has no answer: {error}."]))
    return found
