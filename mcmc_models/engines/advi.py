"""Mean-field ADVI (Kucukelbir et al., 2017), by PyMC: one fit, and independent draws from it."""

import numpy as np
import pymc as pm

from conjcheck.mcmc_models.compile.opaque import opaque_model
from conjcheck.mcmc_models.compile.rewrites import optimised_python_mode
from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan, Stopwatch
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from conjcheck.mcmc_models.target import SamplerTarget
from conjcheck.mcmc_models.tensors import with_our_settings

# PyMC's default number of steps of the optimiser.
_STEPS = 10_000
# Those of a careful run.
_CAREFUL_STEPS = 50_000


@with_our_settings
def run(target: SamplerTarget, plan: SamplingPlan) -> Chains:
    stopwatch = Stopwatch()
    density = target.density(jacobian=True)

    def timed_density(position: np.ndarray) -> tuple[float, np.ndarray]:
        value_and_grad = density(position)
        # After the first call, which compiles.
        stopwatch.start()
        return value_and_grad

    # The density is compiled already, and what ADVI adds to it would not repay compiling.
    mode = optimised_python_mode()
    steps = _CAREFUL_STEPS if plan.careful else _STEPS
    with opaque_model([(target.dim,)], timed_density, target.centre), quiet_pymc():
        fit = pm.fit(steps, "advi", random_seed=plan.seed, progressbar=False, compile_kwargs={"mode": mode})
    seconds = stopwatch.seconds
    mean = fit.mean.eval(mode=mode)
    sd = fit.std.eval(mode=mode)
    positions = np.random.default_rng(plan.seed).normal(mean, sd, (plan.chains, plan.draws, target.dim))
    return Chains(positions, divergences=0, seconds=seconds)
