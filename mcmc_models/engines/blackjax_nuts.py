"""NUTS, by BlackJAX (Cabezas et al., 2024), with its window adaptation."""

from functools import partial
from typing import Any

import blackjax
import jax

from conjcheck.mcmc_models.engines.jax_chains import run_chains
from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan
from conjcheck.mcmc_models.target import SamplerTarget


def run(target: SamplerTarget, plan: SamplingPlan) -> Chains:
    return run_chains(partial(_chain, plan), target, plan)


def _chain(plan: SamplingPlan, log_density: Any, key: Any, start: Any) -> tuple[Any, Any, Any]:
    """Returns each kept draw's position, whether it diverged, and its number of gradients."""
    tuning_key, sampling_key = jax.random.split(key)
    adaptation = blackjax.window_adaptation(blackjax.nuts, log_density, target_acceptance_rate=plan.target_accept)
    (tuned_state, parameters), _ = adaptation.run(tuning_key, start, num_steps=plan.tune)
    kernel = blackjax.nuts(log_density, **parameters)

    def step(state: Any, step_key: Any) -> Any:
        state, info = kernel.step(step_key, state)
        return state, (state.position, info.is_divergent, info.num_integration_steps)

    _, draws = jax.lax.scan(step, tuned_state, jax.random.split(sampling_key, plan.draws))
    return draws
