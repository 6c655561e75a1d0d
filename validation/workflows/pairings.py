"""Gives a case its target: our twin, or the user's own model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.updating.model import Model
from conjcheck.mcmc_models.target import DISPERSED, Geometry, Target
from conjcheck.mcmc_models.tensors import Unsupported
from conjcheck.mcmc_models.twins.building import in_natural_geometry, twin_target
from conjcheck.mcmc_models.user_model import model_target
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.hard import HardCase
from conjcheck.validation.cases.pairing import Forecast, Pairing
from conjcheck.validation.cases.solved import ModelCase
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.catalogue.registry import find_pair
from conjcheck.validation.options import Settings


def _forecast(posterior: Model, row: Mapping[str, Any]) -> Forecast:
    return Forecast(row, posterior.predictive_marginals(row), posterior.predictive_columns)


def our_twin(prior: Model, rows: Rows, geometry: Geometry | None = None) -> Target:
    target = twin_target(find_pair(prior.name).twin(), prior.numbers(), rows.columns)
    return in_natural_geometry(target) if geometry == "natural" else target


def our_pairing(case: TableCase, geometry: Geometry | None = None) -> Pairing:
    forecast = _forecast(case.posterior, case.posterior.new_row())
    return Pairing(case.reference, our_twin(case.prior, case.rows, geometry), {}, True, forecast)


def dispersed_target(case: TableCase | HardCase | ModelCase, geometry: Geometry | None) -> Target:
    """What a sampler's author is given."""
    if isinstance(case, TableCase):
        return our_twin(case.prior, case.rows, geometry)
    model, spread = (case.hard.model, case.hard.spread) if isinstance(case, HardCase) else (case.model, None)
    return replace(their_target(model, climb=False, discrete=True), spread=spread or DISPERSED)


def built_in_pairing(case: TableCase | HardCase, geometry: Geometry | None) -> Pairing:
    if isinstance(case, TableCase):
        return our_pairing(case, geometry)
    return Pairing(case.reference, dispersed_target(case, geometry), {}, is_ours=False)


def in_jax(target: Target, bounds: tuple[np.ndarray, np.ndarray] | None) -> Callable[[Any], Any]:
    try:
        from jax.numpy import where

        log_density = target.jax()
    except ImportError:
        raise InputError("a JAX log density needs the jax extra: in a clone, pip install '.[jax]'") from None
    except Unsupported as refusal:
        raise InputError(str(refusal)) from None
    if bounds is None:
        return log_density
    return lambda x: where(((x < bounds[0]) | (x > bounds[1])).any(), -np.inf, log_density(x))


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


def solved_pairing(case: ModelCase, settings: Settings) -> tuple[Pairing, Settings, list[str]]:
    """The model as its author would sample it, the settings that can, and a note if those are others."""
    pairing = Pairing(case.judged, their_target(case.model, climb=False, discrete=True), {}, is_ours=False)
    discrete = ", ".join(value.name for value in case.model.discrete_value_vars)
    if not discrete or settings.sampler == "metropolis":
        return pairing, settings, []
    if case.contest and settings.sampler != "pymc":
        raise InputError(f"{settings.sampler} cannot sample {discrete}, which is discrete; pymc and metropolis can")
    note = f"As {discrete} is discrete, PyMC sampled it with a step of its own choice, and the rest with NUTS."
    return pairing, replace(settings, sampler="pymc"), [note]
