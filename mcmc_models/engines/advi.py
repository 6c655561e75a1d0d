"""Mean-field ADVI, by PyMC: one fit, and independent draws from it."""

import numpy as np
import pymc as pm
from pytensor.compile.mode import Mode

from conjcheck.mcmc_models.compile.opaque import opaque_model
from conjcheck.mcmc_models.engines.plan import Chains, Plan, Stopwatch
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from conjcheck.mcmc_models.target import Target
from conjcheck.mcmc_models.tensors import with_our_settings

# PyMC's default, and those of a careful run.
_STEPS, _MORE_STEPS = 10_000, 50_000


@with_our_settings
def run(target: Target, plan: Plan) -> Chains:
    rng, watch = np.random.default_rng(plan.seed), Stopwatch()
    mode = Mode(linker="py", optimizer="fast_run").excluding("fusion", "BlasOpt", "inplace")
    density = target.density(jacobian=True)

    def timed(position: np.ndarray) -> tuple[float, np.ndarray]:
        found = density(position)
        watch.start()
        return found

    with opaque_model([(target.dim,)], timed, target.centre), quiet_pymc():
        steps = _MORE_STEPS if plan.careful else _STEPS
        fit = pm.fit(steps, "advi", random_seed=plan.seed, progressbar=False, compile_kwargs={"mode": mode})
    seconds, (mean, sd) = watch.seconds, (each.eval(mode=mode) for each in (fit.mean, fit.std))
    return Chains(rng.normal(mean, sd, (plan.chains, plan.draws, target.dim)), 0, seconds)
