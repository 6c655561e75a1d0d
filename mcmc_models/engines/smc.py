"""Sequential Monte Carlo (Del Moral et al., 2006), by PyMC's default kernel, independent Metropolis–Hastings.

Particles are drawn from the prior, and the likelihood is then tempered in, in stages. Each chain is a population of
its own, and gives an estimate of the log evidence.
"""

import numpy as np
import pymc as pm
from pymc.smc.kernels import IMH

from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan, Stopwatch, pooled_evidence
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from conjcheck.mcmc_models.target import SamplerTarget
from conjcheck.mcmc_models.tensors import with_our_settings

# The sd of the normal that stands in for a prior, as a multiple of the spread of the target's starts.
_WIDTH = 3
# PyMC multiplies the log likelihood by zero, which an infinity would not survive.
_LEAST_LOG_LIKELIHOOD = -1e300
# A careful run tempers more slowly, and moves its particles for longer.
_CAREFUL_OPTIONS = {"threshold": 0.8, "correlation_threshold": 0.001}


class _FromWideNormal(IMH):
    """The kernel for a target with no prior to draw from, or no data to temper.

    A wide normal takes the prior's place, and the ratio of the target to that normal takes the likelihood's.
    """

    def __init__(self, target: SamplerTarget, draws: int, **options: float) -> None:
        with pm.Model(model=None):
            pm.Flat("position", shape=target.dim)
            super().__init__(draws, compile_kwargs={"mode": "FAST_COMPILE"}, **options)
        self._centre = target.centre
        self._axes = _WIDTH * target.axes * target.spread
        self._inverse_axes = np.linalg.inv(self._axes)
        _, self._log_normaliser = np.linalg.slogdet(np.sqrt(2 * np.pi) * self._axes)
        self._density = target.density(jacobian=True)
        self.prior_logp_func = self._log_normal
        self.likelihood_logp_func = self._log_ratio

    def _log_normal(self, position: np.ndarray) -> float:
        return -np.square((position - self._centre) @ self._inverse_axes).sum() / 2 - self._log_normaliser

    def _log_ratio(self, position: np.ndarray) -> float:
        log_density, _ = self._density(position)
        return np.fmax(log_density - self._log_normal(position), _LEAST_LOG_LIKELIHOOD)

    def set_rng(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def initialize_population(self) -> dict[str, np.ndarray]:
        return {"position": self._centre + self.rng.standard_normal((self.draws, len(self._centre))) @ self._axes}


def _kernel(target: SamplerTarget, model: pm.Model, plan: SamplingPlan) -> IMH:
    options = _CAREFUL_OPTIONS if plan.careful else {}
    has_flat_prior = any(isinstance(rv.owner.op, pm.Flat | pm.HalfFlat) for rv in model.free_RVs)
    if model.observed_RVs and not has_flat_prior:
        return IMH(plan.draws, model=model, **options)
    return _FromWideNormal(target, plan.draws, **options)


@with_our_settings
def run(target: SamplerTarget, plan: SamplingPlan) -> Chains:
    model = target.as_pymc()
    stopwatch = Stopwatch()
    populations = []
    log_evidences = []
    stages = 0
    with quiet_pymc():
        kernel = _kernel(target, model, plan)
        for rng in np.random.default_rng(plan.seed).spawn(plan.chains):
            kernel.initialize(None, rng)
            stopwatch.start()
            # The kernel's total runs on from one population to the next.
            total_before = kernel.log_marginal_likelihood
            while kernel.beta < 1:
                kernel.update_beta_and_weights()
                kernel.step()
                stages += 1
            populations.append(kernel.tempered_posterior)
            log_evidences.append(kernel.log_marginal_likelihood - total_before)
    log_evidence = pooled_evidence(np.array(log_evidences), stages / plan.chains, plan.draws)
    return Chains(np.array(populations), divergences=0, seconds=stopwatch.seconds, log_evidence=log_evidence)
