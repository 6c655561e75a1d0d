"""Gives a case its target: our twin, or the user's own model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.updating.model import Model
from conjcheck.mcmc_models.target import Target
from conjcheck.mcmc_models.tensors import Unsupported
from conjcheck.mcmc_models.twins.building import twin_target
from conjcheck.mcmc_models.user_model import model_target
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.catalogue.registry import find_pair
from conjcheck.validation.checks.pairing import Forecast, Pairing
from conjcheck.validation.draws.gathering import Names


def _forecast(posterior: Model, row: Mapping[str, Any]) -> Forecast:
    return Forecast(row, posterior.predictive_marginals(row), posterior.predictive_columns)


def our_twin(prior: Model, rows: Rows) -> Target:
    return twin_target(find_pair(prior.name).twin(), prior.numbers(), rows.columns)


def our_pairing(case: TableCase) -> Pairing:
    forecast = _forecast(case.posterior, case.posterior.new_row())
    return Pairing(case.reference, our_twin(case.prior, case.rows), {}, True, forecast)


def their_target(model: object, y: np.ndarray | None = None, **how: bool) -> Target:
    try:
        return model_target(model, y, **how)
    except Unsupported as refusal:
        raise InputError(str(refusal)) from None


def their_pairing(case: TableCase, model: object, names: Names) -> Pairing:
    """Pairs the case with a user's model, or says why the two cannot be compared."""
    # Forward draws of a censored lifetime would be censored too, which the exact predictive is not.
    can_predict = len(case.rows) and np.all(case.rows.columns.get("event", 1))
    target = their_target(model, case.rows.y if can_predict else None)
    forecast = _forecast(case.posterior, case.posterior.design_of(case.rows, 0)) if target.predict else None
    pairing = Pairing(case.reference, target, names, False, forecast)
    # Names that cannot be matched are bad input, so they are tried before any work.
    pairing.points(np.tile(target.origin, (2, 1)))
    # Latent variables may make a hierarchy that has no mode.
    target.climb = target.dim <= len(pairing.free_entries)
    if pairing.reorders_labels and "x" not in case.rows.columns:
        pairing.forecast, pairing.unpredicted = None, "the model has the labels of y in another order"
    return pairing
