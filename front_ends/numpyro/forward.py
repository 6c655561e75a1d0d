"""A NumPyro model run forwards, and its sites' densities at other values, as JAX functions of flat vectors.

`functions.py` says what a state is. Random numbers come from a seed, which is the last entry of the vector.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.infer import init_to_feasible

from conjcheck.front_ends.numpyro.compiling import joined
from conjcheck.front_ends.numpyro.functions import ModelFunctions
from conjcheck.front_ends.numpyro.running import Message, SiteLaw, log_density_of
from conjcheck.front_ends.numpyro.sites import Site


def _key(point: Any) -> Any:
    return jax.random.key(point[-1].astype(np.uint64))


def _has_sampler(message: Message) -> bool:
    try:
        jax.eval_shape(message["fn"].sample, jax.random.key(0))
    except NotImplementedError:
        return False
    return True


def prior_position(functions: ModelFunctions, seed: Any) -> Any:
    """A position drawn from the whole prior. A site that has no sampler has its coordinates at zero."""

    def if_undrawable(message: Message) -> Any:
        is_latent = message["type"] == "sample" and not message["is_observed"]
        return init_to_feasible(message) if is_latent and not _has_sampler(message) else None

    runner = functions.runner
    drawing = handlers.substitute(runner.given({}, _key(seed)), substitute_fn=if_undrawable)
    return functions.position_in(runner.trace(drawing))


def draws(functions: ModelFunctions, sites: Sequence[Site], point: Any) -> Any:
    """Each site drawn by itself, given the free values in the point; NaN for one that has no sampler.

    Sites that are summed out are drawn afresh.
    """
    values = functions.free_values_in(point)
    first_key, *keys = jax.random.split(_key(point), 1 + len(sites))
    trace = functions.runner.sites(values, first_key)
    drawn = []
    for site, key in zip(sites, keys, strict=True):
        if not _has_sampler(trace[site.name]):
            value = jnp.full(site.shape, jnp.nan)
        elif site.is_in_scan:
            # Each step may depend on the last, so the loop runs again.
            others = {name: value for name, value in values.items() if name != site.name}
            value = functions.runner.sites(others, key)[site.name]["value"]
        else:
            value = SiteLaw.of(trace[site.name]).draw(key)
        drawn.append(_kept_entries(functions, site, value))
    return joined(drawn)


def _kept_entries(functions: ModelFunctions, site: Site, value: Any) -> Any:
    if site.role == "observed" and site.is_masked:
        return jnp.ravel(value)[np.flatnonzero(functions.sites.observations[site.name].is_kept)]
    return value


def term_count(functions: ModelFunctions, site: Site) -> int:
    """Of the terms that `free_terms` or `observed_terms` gives for a site."""
    if not functions.has_own_prior(site):
        return 1
    span = functions.state_spans[site.name]
    return (span.stop - span.start) // site.event_size


def free_terms(functions: ModelFunctions, state: Any) -> Any:
    """The terms of each free site's log density. One that depends on a discrete site has a single NaN."""
    trace = functions.runner.sites(functions.free_values_in(state))
    return joined(
        _terms(functions, site, trace) if functions.has_own_prior(site) else jnp.nan for site in functions.free
    )


def observed_terms(functions: ModelFunctions, state: Any) -> Any:
    """The same for the observed sites. That which depends on discrete sites has one term, with those summed out."""
    data = functions.data_in(state[functions.free_entries :])
    trace = functions.runner.sites(functions.free_values_in(state) | data)
    terms = []
    for site in functions.observed:
        if functions.has_own_prior(site):
            terms.append(_terms(functions, site, trace))
        else:
            terms.append(_summed_term(functions, data, trace))
    return joined(terms)


def _terms(functions: ModelFunctions, site: Site, trace: Mapping[str, Message]) -> Any:
    terms = SiteLaw.of(trace[site.name]).terms(trace[site.name]["value"])
    if site.role == "observed" and site.is_masked:
        is_kept = functions.sites.observations[site.name].is_kept.reshape(-1, site.event_size)[:, 0]
        return jnp.ravel(terms)[np.flatnonzero(is_kept)]
    return terms


def _summed_term(functions: ModelFunctions, data: Mapping[str, Any], trace: Mapping[str, Message]) -> Any:
    """All of the log density that depends on the discrete sites, which is what the other sites leave of it."""
    position = functions.position_in(trace)
    apart = [site for site in functions.sites.having("free", "observed", "term") if functions.has_own_prior(site)]
    others = sum(log_density_of(trace[site.name]) for site in apart) + functions.log_jacobians(position, trace).sum()
    return functions.log_density(position, data) - others
