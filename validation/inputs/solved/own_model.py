"""From a user's PyMC model, or its solution, to a case."""

import sys
import time
from typing import Any

from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.solution import Solution
from conjcheck.mcmc_models.describing import Description, describe_model
from conjcheck.validation.cases.case import digest_of
from conjcheck.validation.cases.solved import ModelCase, Say
from conjcheck.validation.inputs.solved.solving import pymc_model, solve_model
from conjcheck.validation.options import Settings, Solving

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
