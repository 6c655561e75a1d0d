"""Sequential Monte Carlo, by PyMC's default kernel. Each chain is a population of its own."""

import numpy as np
import pymc as pm
from pymc.smc.kernels import IMH

from conjcheck.mcmc_models.engines.plan import Chains, Plan, Stopwatch, pooled_evidence
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from conjcheck.mcmc_models.target import Target
from conjcheck.mcmc_models.tensors import with_our_settings

_WIDTH = 3  # times the reach of the target's starts
# A careful run tempers more slowly, and moves its particles for longer.
_CAREFUL = {"threshold": 0.8, "correlation_threshold": 0.001}


class _FromWideNormal(IMH):
    """For a target with no prior to draw from, or no data to temper."""

    def __init__(self, target: Target, draws: int, **options: float) -> None:
        with pm.Model(model=None):
            pm.Flat("position", shape=target.dim)
            super().__init__(draws, compile_kwargs={"mode": "FAST_COMPILE"}, **options)
        self._centre, self._axes = target.centre, _WIDTH * target.axes * target.spread
        inverse, density = np.linalg.inv(self._axes), target.density(jacobian=True)
        log_volume = np.linalg.slogdet(np.sqrt(2 * np.pi) * self._axes)[1]
        self.prior_logp_func = lambda x: -np.square((x - self._centre) @ inverse).sum() / 2 - log_volume
        # PyMC multiplies this by zero, which an infinity would not survive.
        self.likelihood_logp_func = lambda x: np.fmax(density(x)[0] - self.prior_logp_func(x), -1e300)

    def set_rng(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def initialize_population(self) -> dict[str, np.ndarray]:
        return {"position": self._centre + self.rng.standard_normal((self.draws, len(self._centre))) @ self._axes}


@with_our_settings
def run(target: Target, plan: Plan) -> Chains:
    model, options, watch = target.as_pymc(), _CAREFUL if plan.careful else {}, Stopwatch()
    has_flat_prior = any(isinstance(rv.owner.op, pm.Flat | pm.HalfFlat) for rv in model.free_RVs)
    populations, estimates, stages = [], [], 0
    with quiet_pymc():
        if model.observed_RVs and not has_flat_prior:
            kernel = IMH(plan.draws, model=model, **options)
        else:
            kernel = _FromWideNormal(target, plan.draws, **options)
        for rng in np.random.default_rng(plan.seed).spawn(plan.chains):
            kernel.initialize(None, rng)
            watch.start()
            before = kernel.log_marginal_likelihood
            while kernel.beta < 1:
                kernel.update_beta_and_weights()
                kernel.step()
                stages += 1
            populations.append(kernel.tempered_posterior)
            estimates.append(kernel.log_marginal_likelihood - before)
    evidence = pooled_evidence(np.array(estimates), stages / plan.chains, plan.draws)
    return Chains(np.array(populations), 0, watch.seconds, log_evidence=evidence)
