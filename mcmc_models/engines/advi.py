"""Mean-field ADVI, by PyMC: one fit, and independent draws from it."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph import Apply, Op

from conjcheck.mcmc_models.engines.plan import Chains, Plan, Stopwatch
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from conjcheck.mcmc_models.target import Target
from conjcheck.mcmc_models.tensors import Tensor, with_our_settings

# PyMC's default, and those of a careful run.
_STEPS, _MORE_STEPS = 10_000, 50_000


class _LogDensity(Op):
    """The target's compiled density and gradient inside a graph, so that nothing is compiled again."""

    def __init__(self, target: Target, watch: Stopwatch) -> None:
        self._evaluate, self._watch = target.density(jacobian=True), watch

    def make_node(self, position: Tensor) -> Apply:
        return Apply(self, [position], [pt.dscalar(), position.type()])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        logp, gradient = self._evaluate(np.ascontiguousarray(inputs[0]))
        self._watch.start()
        outputs[0][0], outputs[1][0] = np.array(logp), gradient

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return [cotangents[0] * outputs[1]]


@with_our_settings
def run(target: Target, plan: Plan) -> Chains:
    rng, watch = np.random.default_rng(plan.seed), Stopwatch()
    mode = Mode(linker="py", optimizer="fast_run").excluding("fusion", "BlasOpt", "inplace")
    with pm.Model(model=None), quiet_pymc():
        position = pm.Flat("position", shape=target.dim, initval=target.centre)
        pm.Potential("density", _LogDensity(target, watch)(position)[0])
        steps = _MORE_STEPS if plan.careful else _STEPS
        fit = pm.fit(steps, "advi", random_seed=plan.seed, progressbar=False, compile_kwargs={"mode": mode})
    seconds, (mean, sd) = watch.seconds, (each.eval(mode=mode) for each in (fit.mean, fit.std))
    return Chains(rng.normal(mean, sd, (plan.chains, plan.draws, target.dim)), 0, seconds)
