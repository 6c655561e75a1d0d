"""NUTS, by NumPyro."""

from typing import Any

import jax
from numpyro.infer import NUTS

from conjcheck.mcmc_models.engines.jax_chains import run_chains
from conjcheck.mcmc_models.engines.plan import Chains, Plan
from conjcheck.mcmc_models.target import Target


def run(target: Target, plan: Plan) -> Chains:
    def chain(log_density: Any, key: Any, start: Any) -> Any:
        kernel = NUTS(potential_fn=lambda x: -log_density(x), target_accept_prob=plan.target_accept)

        def step(state: Any, _: None) -> Any:
            state = kernel.sample(state, (), {})
            return state, (state.z, state.diverging, state.num_steps)

        _, made = jax.lax.scan(step, kernel.init(key, plan.tune, start), length=plan.tune + plan.draws)
        return tuple(series[plan.tune :] for series in made)

    return run_chains(chain, target, plan)
