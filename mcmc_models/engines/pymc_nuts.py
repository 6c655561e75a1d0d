"""NUTS, by PyMC."""

import pymc as pm

from conjcheck.mcmc_models.engines.plan import Chains, Plan
from conjcheck.mcmc_models.engines.pymc_steps import run_step
from conjcheck.mcmc_models.target import Target


def run(target: Target, plan: Plan) -> Chains:
    # PyMC gives any discrete variable a step of its own.
    continuous = target.as_pymc().continuous_value_vars
    return run_step(lambda: pm.NUTS(continuous, target_accept=plan.target_accept) if continuous else None, target, plan)
