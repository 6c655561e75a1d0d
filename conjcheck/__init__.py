"""Cross-check MCMC against closed-form conjugate posteriors.

The names here load on first use, so that `conjcheck --help` starts at once.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "check": "conjcheck.api",
    "check_prior": "conjcheck.api",
    "compare": "conjcheck.api",
    "compare_model": "conjcheck.api",
    "calibrate": "conjcheck.api",
    "load": "conjcheck.result",
    "Result": "conjcheck.result",
    "Verdict": "validation.verdicts",
    "InputError": "analytic.errors",
    "Density": "analytic.densities",
    "Mixture": "analytic.nonconjugate",
}


def _models() -> dict[str, type]:
    return {pair.model.__name__: pair.model for pair in import_module("validation.registry").PAIRS.values()}


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_models(), "testing"])


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name == "testing":
        return import_module("conjcheck.testing")
    if name == "__all__":
        return __dir__()
    if name == "__version__":
        return import_module("importlib.metadata").version("conjcheck")
    if name[0].isupper() and name in _models():
        return _models()[name]
    raise AttributeError(f"module 'conjcheck' has no attribute {name!r}")
