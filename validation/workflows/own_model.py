"""From a user's PyMC model, or its solution, to a case; and from that case to what is sampled."""

import sys
import time
from dataclasses import replace
from typing import Any

from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.analytic.solver.solution import Solution
from conjcheck.mcmc_models.describing import Description, describe_model
from conjcheck.validation.cases.case import digest_of
from conjcheck.validation.cases.solved import ModelCase, Say
from conjcheck.validation.checks.pairing import Pairing
from conjcheck.validation.options import Settings, Solving
from conjcheck.validation.workflows.pairings import their_target
from conjcheck.validation.workflows.solving import pymc_model, solve_model

_QUIET = 3.0  # seconds


def progress() -> Say:
    """Lines on standard error, once the work has turned out to be long."""
    began = time.monotonic()
    return lambda line: print(line, file=sys.stderr, flush=True) if time.monotonic() - began > _QUIET else None


def _about(description: Description) -> dict[str, Any]:
    observations, terms = description.observations, description.likelihoods | description.priors
    return {
        "statement": "; ".join(f"{name} ~ {law}" for name, law in terms.items()),
        "prior": description.priors,
        "n": sum(map(len, observations.values())),
        "data_sha256": digest_of(observations, None) if observations else None,
    }


def model_case(model: Any, settings: Settings, solving: Solving, name: str | None = None, **more: Any) -> ModelCase:
    """Solves the model. A refusal is raised, except by a check, for which it is a result. `more` goes to the case."""
    model, say = pymc_model(model), progress()
    description = describe_model(model)
    solution: Solution | Unsolvable
    try:
        solution = solve_model(model, solving.tolerance, lambda line: say(f"Solving: {line}"))
    except Unsolvable as refusal:
        if settings.task != "check":
            raise
        solution = refusal
    about = _about(description) | more.pop("about", {})
    return ModelCase(
        name or model.name or "model", solution, model, about=about, unscalable=description.unscalable, say=say, **more
    )


def sampled(case: ModelCase, settings: Settings) -> tuple[Pairing, Settings, list[str]]:
    """The model as its author would sample it, the settings that can, and a note if those are others."""
    pairing = Pairing(case.judged, their_target(case.model, climb=False, discrete=True), {}, is_ours=False)
    discrete = ", ".join(value.name for value in case.model.discrete_value_vars)
    if not discrete or settings.sampler == "metropolis":
        return pairing, settings, []
    if case.contest and settings.sampler != "pymc":
        raise InputError(f"{settings.sampler} cannot sample {discrete}, which is discrete; pymc and metropolis can")
    note = f"As {discrete} is discrete, PyMC sampled it with a step of its own choice, and the rest with NUTS."
    return pairing, replace(settings, sampler="pymc"), [note]
