"""What made some draws, as far as the fit itself says. It shapes the remedy, and never the verdict."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.mcmc_models.engines.registry import Method
from conjcheck.validation.cases.draws.arrays import as_array

type Library = Literal["pymc", "numpyro", "stan"]

# The target of acceptance for a careful run of NUTS.
CAREFUL_ACCEPTANCE = 0.98
# Each draw's acceptance rate, as PyMC or ArviZ, nutpie, Stan and NumPyro name it.
_ACCEPTANCE_NAMES = ("acceptance_rate", "mean_tree_accept", "accept_stat__", "accept_prob")
# Where the target is not recorded, a median rate of this or more shows that it was a careful one.
_CAREFUL_MEDIAN = 0.99
_NUTPIE_TARGET = re.compile(r'"target_accept": (0\.\d+)')


class Origin(NamedTuple):
    """None stands for what is not known."""

    # The library in whose words a remedy should be put.
    library: Library | None = None
    method: Method | None = None
    # Whether NUTS already took small steps.
    was_careful: bool = False


def origin_of(source: Any, statistics: Mapping[str, Any], has_divergences: bool) -> Origin:
    """`source` is the fit as it was given, and `statistics` are its arrays by name."""
    attributes = {**_attributes(source, "sample_stats"), **_attributes(source, "posterior")}
    method: Method | None = None
    if has_divergences:
        method = "nuts"
    elif "log_marginal_likelihood" in statistics:
        method = "smc"
    elif attributes.get("inference_library") == "pymc" and _has_empty_statistics(source):
        method = "variational"
    return Origin(_library(attributes, statistics), method, _was_careful(attributes, statistics))


def _group(source: Any, name: str) -> Any:
    """One of ArviZ's groups, or None."""
    try:
        return source[name]
    except (KeyError, TypeError, IndexError):
        return None


def _attributes(source: Any, group: str) -> Mapping[str, Any]:
    return getattr(_group(source, group), "attrs", {})


def _has_empty_statistics(source: Any) -> bool:
    """All PyMC's samplers record statistics. Draws from an approximation have the group, but nothing in it."""
    statistics = getattr(_group(source, "sample_stats"), "data_vars", None)
    return statistics is not None and not len(statistics)


def _library(attributes: Mapping[str, Any], statistics: Mapping[str, Any]) -> Library | None:
    name = str(attributes.get("inference_library"))
    if name in ("pymc", "nutpie"):
        return "pymc"
    # PyMC may run NumPyro's sampler under its own keywords, and then it notes the tuning steps.
    if name == "numpyro" and "tuning_steps" not in attributes:
        return "numpyro"
    if "stan" in name or "divergent__" in statistics:
        return "stan"
    return None


def _was_careful(attributes: Mapping[str, Any], statistics: Mapping[str, Any]) -> bool:
    if target := _NUTPIE_TARGET.search(str(attributes.get("inference_library_settings"))):
        return float(target[1]) >= CAREFUL_ACCEPTANCE
    for name in _ACCEPTANCE_NAMES:
        if name in statistics:
            with suppress(InputError):  # a column that is not needed may hold anything
                return bool(np.median(as_array(name, statistics[name])) >= _CAREFUL_MEDIAN)
    return False
