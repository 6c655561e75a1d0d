"""Runs one of PyMC's own step methods."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm

from conjcheck.mcmc_models.compile.cache import our_cache
from conjcheck.mcmc_models.engines.plan import Chains, Plan, Stopwatch
from conjcheck.mcmc_models.target import Target


@contextmanager
def quiet_pymc() -> Iterator[None]:
    """PyMC logs nothing, and what it compiles, which holds the data, is not written to its cache."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), our_cache():
            yield
    finally:
        logger.setLevel(level)


def run_step(make_step: Callable[[], Any], target: Target, plan: Plan) -> Chains:
    model, rng = target.as_pymc(), np.random.default_rng(plan.seed)
    starts = target.constrain(target.initial(plan.chains, rng))
    theirs, watch = dict(zip(target.free_names, model.free_RVs, strict=True)), Stopwatch()
    with model, quiet_pymc():
        trace = pm.sample(
            plan.draws,
            tune=max(plan.tune, 1000),
            chains=plan.chains,
            cores=1,
            step=make_step(),
            initvals=[{rv.name: starts[name][chain] for name, rv in theirs.items()} for chain in range(plan.chains)],
            random_seed=rng,
            progressbar=False,
            callback=watch.start,
            compute_convergence_checks=False,
            idata_kwargs={"include_transformed": True},
        )
    seconds, posterior, statistics = watch.seconds, trace["posterior"], trace["sample_stats"]
    if posterior.sizes["chain"] < plan.chains or posterior.sizes["draw"] < plan.draws:
        raise KeyboardInterrupt  # PyMC swallows Ctrl-C and returns what it has
    values = [posterior[value.name].to_numpy().reshape(plan.chains, plan.draws, -1) for value in model.value_vars]
    divergences = int(statistics["diverging"].sum()) if "diverging" in statistics else 0
    gradients = int(statistics["n_steps"].sum()) if "n_steps" in statistics else None
    return Chains(np.concatenate(values, axis=-1), divergences, seconds, gradients)
