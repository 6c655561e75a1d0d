"""Chooses the front end for a user's model. Nothing after this tests a model's type.

A library is imported only once a model of it has been given, so its models are recognised by their attributes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.log_density import LogDensity
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.numpyro.definition import NumPyroModel
from conjcheck.front_ends.stan.definition import StanModel, is_compiled

# For a message on something that is no model.
KINDS_OF_MODEL = (
    "a PyMC or Bambi model, conjcheck.StanModel(file, data), conjcheck.NumPyroModel(function, *args) "
    "or a conjcheck.LogDensity"
)


class FrontEnd(NamedTuple):
    recognises: Callable[[object], bool]
    open: Callable[[Any], ProbabilisticModel]


def _open_function(log_density: LogDensity) -> ProbabilisticModel:
    from conjcheck.front_ends.function.model import FunctionModel

    return FunctionModel(log_density)


def _open_pymc(model: Any) -> ProbabilisticModel:
    from conjcheck.front_ends.pymc.model import PymcModel

    return PymcModel(model)


def _open_bambi(model: Any) -> ProbabilisticModel:
    from conjcheck.front_ends.bambi.model import BambiModel

    return BambiModel(model)


def _open_stan(model: Any) -> ProbabilisticModel:
    from conjcheck.front_ends.stan.model import StanFrontEnd

    return StanFrontEnd(model if isinstance(model, StanModel) else StanModel(model))


def _open_numpyro(model: NumPyroModel) -> ProbabilisticModel:
    from conjcheck.front_ends.numpyro.model import NumPyroFrontEnd

    return NumPyroFrontEnd(model)


FRONT_ENDS = (
    FrontEnd(lambda model: isinstance(model, LogDensity), _open_function),
    FrontEnd(lambda model: isinstance(model, StanModel) or is_compiled(model), _open_stan),
    FrontEnd(lambda model: isinstance(model, NumPyroModel), _open_numpyro),
    FrontEnd(lambda model: hasattr(model, "free_RVs") and hasattr(model, "rvs_to_values"), _open_pymc),
    FrontEnd(lambda model: hasattr(model, "backend") and hasattr(model, "build"), _open_bambi),
)


def is_model(candidate: object) -> bool:
    """Whether some front end takes it."""
    return any(front_end.recognises(candidate) for front_end in FRONT_ENDS)


def open_model(model: object) -> ProbabilisticModel:
    for front_end in FRONT_ENDS:
        if front_end.recognises(model):
            return front_end.open(model)
    raise InputError(f"{KINDS_OF_MODEL} is needed, not {type(model).__name__}")
