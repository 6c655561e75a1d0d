"""Compiles a chain that is written in JAX, and runs it once for each start."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from conjcheck.mcmc_models.compile.to_jax import precision_restored
from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan, Stopwatch
from conjcheck.mcmc_models.target import SamplerTarget

# (log density, key, start) -> each kept draw's position, whether it diverged, and its number of gradients
type Chain = Callable[[Callable[[Any], Any], Any, Any], tuple[Any, Any, Any]]


@precision_restored()
def run_chains(chain: Chain, target: SamplerTarget, plan: SamplingPlan) -> Chains:
    log_density = target.jax()
    starts = target.initial(plan.chains, plan.seed)
    keys = jax.random.split(jax.random.key(plan.seed), plan.chains)
    # Compiled ahead, so that the stopwatch leaves that out.
    compiled = jax.jit(lambda key, start: chain(log_density, key, start)).lower(keys[0], starts[0]).compile()
    stopwatch = Stopwatch()
    stopwatch.start()
    runs = [jax.device_get(compiled(key, start)) for key, start in zip(keys, starts, strict=True)]
    positions, diverged, gradients = map(np.array, zip(*runs, strict=True))
    return Chains(positions, int(diverged.sum()), stopwatch.seconds, int(gradients.sum()))
