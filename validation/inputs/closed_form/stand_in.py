"""A user's own model in place of our twin."""

from dataclasses import replace

import numpy as np

from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.pairing import Forecast, Pairing
from conjcheck.validation.cases.parts import TargetRecipe
from conjcheck.validation.models.conjugate import ConjugateModel


def with_stand_in(case: Case, model: ProbabilisticModel, names: Names) -> Case:
    """The conjugate case, with this model sampled for it. Raises `InputError` if the two cannot be compared."""
    assert isinstance(case.model, ConjugateModel)
    update = case.model.update
    rows = update.rows
    # Forward draws of a censored lifetime would be censored too, which the exact predictive is not.
    is_predictable = len(rows) > 0 and np.all(rows.columns.get("event", 1))
    target = model.as_twin(rows.y if is_predictable else None)
    why_no_prediction = "the model has no one variable that observes y uncensored"
    pairing = Pairing(update.reference, target, names, is_ours=False, why_no_prediction=why_no_prediction)
    # Names that cannot be matched are bad input, so they are tried before any work.
    pairing.points(np.tile(target.origin, (2, 1)))
    # Latent variables may make a hierarchy that has no mode.
    target.climb = target.dim <= len(pairing.free_entries)
    if pairing.reorders_labels and "x" not in rows.columns:
        pairing.why_no_prediction = "the model has the labels of y in another order"
    elif target.predict:
        posterior = update.posterior
        row = posterior.design_of(rows, 0)
        pairing.forecast = Forecast(row, posterior.predictive_marginals(row), posterior.predictive_columns)

    recipe = TargetRecipe(build=lambda geometry: target, pair=lambda reference, target: pairing)
    # A fingerprint would know nothing of this model, so no later run may resume from its record.
    return replace(case, model=replace(case.model, stand_in=recipe), content=None)
