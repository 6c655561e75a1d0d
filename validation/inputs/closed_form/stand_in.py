"""A user's own PyMC model in place of our twin."""

from dataclasses import replace

import numpy as np

from conjcheck.analytic.reference import Reference
from conjcheck.mcmc_models.target import Target
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.pairing import Forecast, Pairing
from conjcheck.validation.cases.parts import TargetRecipe
from conjcheck.validation.cases.update import Update
from conjcheck.validation.inputs.solved.own.targets import their_target


def with_their_model(case: Case, update: Update, model: object, names: Names) -> Case:
    """Or says why the two cannot be compared."""
    rows, posterior = update.rows, update.posterior
    # Forward draws of a censored lifetime would be censored too, which the exact predictive is not.
    target = their_target(model, rows.y if len(rows) and np.all(rows.columns.get("event", 1)) else None)
    unpredicted = "the model has no one variable that observes y uncensored"
    pairing = Pairing(update.reference, target, names, False, unpredicted=unpredicted)
    # Names that cannot be matched are bad input, so they are tried before any work.
    pairing.points(np.tile(target.origin, (2, 1)))
    # Latent variables may make a hierarchy that has no mode.
    target.climb = target.dim <= len(pairing.free_entries)
    if pairing.reorders_labels and "x" not in rows.columns:
        pairing.unpredicted = "the model has the labels of y in another order"
    elif target.predict:
        row = posterior.design_of(rows, 0)
        pairing.forecast = Forecast(row, posterior.predictive_marginals(row), posterior.predictive_columns)

    def pair(reference: Reference, target: Target) -> Pairing:
        return pairing

    # A fingerprint would know nothing of this model, so no later run may resume from its record.
    return replace(case, target=TargetRecipe(lambda geometry: target, pair), content=None)
