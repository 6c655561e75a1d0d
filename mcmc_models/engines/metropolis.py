"""Random-walk Metropolis (Metropolis et al., 1953), by PyMC."""

import pymc as pm

from conjcheck.mcmc_models.engines.plan import Chains, Plan
from conjcheck.mcmc_models.engines.pymc_steps import run_step
from conjcheck.mcmc_models.target import Target


def run(target: Target, plan: Plan) -> Chains:
    return run_step(pm.Metropolis, target, plan)
