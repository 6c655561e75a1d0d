"""NUTS, by NumPyro (Phan et al., 2019)."""

from functools import partial
from typing import Any

import jax
from numpyro.infer import NUTS

from conjcheck.mcmc_models.engines.jax_chains import run_chains
from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan
from conjcheck.mcmc_models.target import SamplerTarget


def run(target: SamplerTarget, plan: SamplingPlan) -> Chains:
    return run_chains(partial(_chain, plan), target, plan)


def _chain(plan: SamplingPlan, log_density: Any, key: Any, start: Any) -> tuple[Any, Any, Any]:
    """Returns each kept draw's position, whether it diverged, and its number of gradients."""
    kernel = NUTS(potential_fn=lambda position: -log_density(position), target_accept_prob=plan.target_accept)

    def step(state: Any, _: None) -> Any:
        state = kernel.sample(state, (), {})
        return state, (state.z, state.diverging, state.num_steps)

    # The kernel tunes itself during its first steps.
    initial_state = kernel.init(key, plan.tune, start)
    _, (positions, diverged, gradients) = jax.lax.scan(step, initial_state, length=plan.tune + plan.draws)
    return positions[plan.tune :], diverged[plan.tune :], gradients[plan.tune :]
