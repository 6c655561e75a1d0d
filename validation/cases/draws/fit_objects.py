"""Opens the fits that libraries return as objects of their own: PyMC's approximations, and those of CmdStanPy, stanli
and NumPyro. Each is known by its attributes, so that no library is imported.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.draws.origin import CAREFUL_ACCEPTANCE, Library

# The draws that are taken from an approximation.
_APPROXIMATE_DRAWS = 4000
# Those of stanli's statistics that are read.
_STANLI_STATISTICS = ("lp__", "accept_stat__", "divergent__")


class OpenedFit(NamedTuple):
    # Arrays by name, shaped (chain, draw, ...), or ArviZ's groups of those.
    draws: Any
    # None where the draws themselves must tell.
    library: Library | None = None
    is_approximate: bool = False
    # Whether NUTS is known to have taken small steps.
    was_careful: bool = False


def _has(fit: object, *attributes: str) -> bool:
    """Asks the class, since a table or a fit may offer its variables as attributes."""
    return all(hasattr(type(fit), attribute) for attribute in attributes)


def _by_column(names: Sequence[str], draws: Array) -> dict[str, Array]:
    """From an array shaped (chain, draw, column)."""
    return dict(zip(names, np.moveaxis(draws, -1, 0), strict=True))


def _from_approximation(fit: Any) -> OpenedFit:
    return OpenedFit(fit.sample(_APPROXIMATE_DRAWS, random_seed=0), is_approximate=True)


def _from_cmdstanpy(fit: Any) -> OpenedFit:
    if _has(fit, "optimized_params_np"):
        raise InputError("this is the result of Stan's optimize, which holds no draws")
    if _has(fit, "draws_xr") and not _has(fit, "method_variables"):
        raise InputError("these are generated quantities alone: give the fit that they were generated from")
    draws = np.asarray(fit.variational_sample if _has(fit, "variational_sample") else fit.draws())
    # Only MCMC has an axis of chains, and that is its second.
    is_approximate = draws.ndim == 2
    by_chain = draws[None] if is_approximate else draws.swapaxes(0, 1)
    return OpenedFit(_by_column(fit.column_names, by_chain), "stan", is_approximate)


def _from_stanli(fit: Any) -> OpenedFit:
    statistics = {name: fit[name].reshape(fit.n_chains, -1) for name in _STANLI_STATISTICS}
    return OpenedFit({"posterior": _by_column(fit.names, fit.draws()), "sample_stats": statistics}, "stan")


def _from_numpyro(fit: Any) -> OpenedFit:
    if fit.last_state is None:
        raise InputError("this MCMC has no draws yet: call its run method first")
    samples = fit.get_samples(group_by_chain=True)
    if not isinstance(samples, dict):
        raise InputError("this MCMC's draws have no names, as it was given a potential function: give them by name")
    groups = {"posterior": samples, "sample_stats": fit.get_extra_fields(group_by_chain=True)}
    target = getattr(fit.sampler, "_target_accept_prob", 0)
    return OpenedFit(groups, "numpyro", was_careful=target >= CAREFUL_ACCEPTANCE)


# The attributes that mark each kind of fit.
_KINDS: tuple[tuple[tuple[str, ...], Callable[[Any], OpenedFit]], ...] = (
    (("sample", "sample_dict_fn"), _from_approximation),
    (("column_names", "stan_variable"), _from_cmdstanpy),
    (("draws", "n_chains", "ebfmi"), _from_stanli),
    (("get_samples", "get_extra_fields"), _from_numpyro),
)


def is_fit_object(fit: object) -> bool:
    return any(_has(fit, *attributes) for attributes, _ in _KINDS)


def open_fit(fit: Any) -> OpenedFit:
    """Anything else is passed on as it is."""
    for attributes, read in _KINDS:
        if _has(fit, *attributes):
            return read(fit)
    return OpenedFit(fit)
