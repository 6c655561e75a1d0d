"""NUTS (Hoffman and Gelman, 2014), by PyMC."""

from typing import Any

import pymc as pm

from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan
from conjcheck.mcmc_models.engines.pymc_steps import run_step
from conjcheck.mcmc_models.target import SamplerTarget


def run(target: SamplerTarget, plan: SamplingPlan) -> Chains:
    continuous = target.as_pymc().continuous_value_vars

    def make_step() -> Any:
        # PyMC gives any variable that is left out, as a discrete one is, a step of its own.
        return pm.NUTS(continuous, target_accept=plan.target_accept) if continuous else None

    return run_step(make_step, target, plan)
