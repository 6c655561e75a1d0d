"""NUTS, by BlackJAX, with its window adaptation."""

from typing import Any

import blackjax
import jax

from conjcheck.mcmc_models.engines.jax_chains import run_chains
from conjcheck.mcmc_models.engines.plan import Chains, Plan
from conjcheck.mcmc_models.target import Target


def run(target: Target, plan: Plan) -> Chains:
    def chain(log_density: Any, key: Any, start: Any) -> Any:
        tuning, sampling = jax.random.split(key)
        adaptation = blackjax.window_adaptation(blackjax.nuts, log_density, target_acceptance_rate=plan.target_accept)
        (tuned, parameters), _ = adaptation.run(tuning, start, num_steps=plan.tune)
        kernel = blackjax.nuts(log_density, **parameters)

        def step(state: Any, key: Any) -> Any:
            state, info = kernel.step(key, state)
            return state, (state.position, info.is_divergent, info.num_integration_steps)

        return jax.lax.scan(step, tuned, jax.random.split(sampling, plan.draws))[1]

    return run_chains(chain, target, plan)
