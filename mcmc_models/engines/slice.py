"""Slice sampling (Neal, 2003), by PyMC."""

import pymc as pm

from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan
from conjcheck.mcmc_models.engines.pymc_steps import run_step
from conjcheck.mcmc_models.target import SamplerTarget


def run(target: SamplerTarget, plan: SamplingPlan) -> Chains:
    return run_step(pm.Slice, target, plan)
