"""Runs one of PyMC's own step methods on a target."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm

from conjcheck.mcmc_models.compile.cache import our_cache
from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan, Stopwatch
from conjcheck.mcmc_models.target import SamplerTarget

# The fewest steps of tuning, which is PyMC's default.
_LEAST_TUNING = 1000


@contextmanager
def quiet_pymc() -> Iterator[None]:
    """Within this, PyMC logs nothing, and what it compiles, which holds the data, is not written to its cache."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), our_cache():
            yield
    finally:
        logger.setLevel(level)


def run_step(make_step: Callable[[], Any], target: SamplerTarget, plan: SamplingPlan) -> Chains:
    """Samples with the step method that `make_step` returns when it is called inside the target's PyMC model."""
    model = target.as_pymc()
    rng = np.random.default_rng(plan.seed)
    initial_values = _initial_values(target, model, plan.chains, rng)
    stopwatch = Stopwatch()
    with model, quiet_pymc():
        trace = pm.sample(
            plan.draws,
            tune=max(plan.tune, _LEAST_TUNING),
            chains=plan.chains,
            cores=1,
            step=make_step(),
            initvals=initial_values,
            random_seed=rng,
            progressbar=False,
            callback=stopwatch.start,
            compute_convergence_checks=False,
            idata_kwargs={"include_transformed": True},
        )
    seconds = stopwatch.seconds
    posterior = trace["posterior"]
    if posterior.sizes["chain"] < plan.chains or posterior.sizes["draw"] < plan.draws:
        raise KeyboardInterrupt  # PyMC swallows Ctrl-C and returns what it has
    blocks = [posterior[value.name].to_numpy().reshape(plan.chains, plan.draws, -1) for value in model.value_vars]
    statistics = trace["sample_stats"]
    divergences = int(statistics["diverging"].sum()) if "diverging" in statistics else 0
    gradients = int(statistics["n_steps"].sum()) if "n_steps" in statistics else None
    return Chains(np.concatenate(blocks, axis=-1), divergences, seconds, gradients)


def _initial_values(
    target: SamplerTarget, model: pm.Model, chains: int, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Returns each chain's start, by the names in the PyMC model, which need not be the target's."""
    starts = target.pymc_values(target.initial(chains, rng))
    pymc_names = {name: rv.name for name, rv in zip(target.free_names, model.free_RVs, strict=True)}
    return [{pymc_names[name]: starts[name][chain] for name in pymc_names} for chain in range(chains)]
