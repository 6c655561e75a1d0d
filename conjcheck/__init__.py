"""Check a fit against its model's posterior, which is found without MCMC.

This package holds the public names and the command line. Start with these:

    result = conjcheck.check(model, fit)    # print it: use the fit or not, how wrong it is, and what to do
    result.findings()                       # advice on the priors and the likelihood
    conjcheck.check_prior(model)            # the same before any fit, with or without data
    conjcheck.solve(model)                  # the posterior itself

The names in `__init__.pyi` load on first use, so that `conjcheck --help` starts at once.
"""

from importlib import import_module
from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    return import_module("importlib.metadata").version("conjcheck") if name == "__version__" else _load(name)
