"""One run of a sampler, examined against the reference as soon as it is made."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan
from conjcheck.mcmc_models.engines.registry import Engine
from conjcheck.mcmc_models.target import Geometry, SamplerTarget
from conjcheck.validation.cases.draws.drawn import Drawn, Predicted
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.draws.examine import Examined, examine
from conjcheck.validation.decision.decide import decide, upheld
from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.records.draws import LargestError, Run


class Attempt(NamedTuple):
    plan: SamplingPlan
    chains: Chains
    drawn: Drawn
    predicted: Predicted
    examined: Examined
    # On these draws alone.
    decision: Decision
    target_geometry: Geometry

    @property
    def geometry(self) -> Geometry:
        """The coordinates that the sampler moved in. A careful run may whiten a target itself."""
        return "whitened" if self.chains.whitened else self.target_geometry


def run_engine(engine: Engine, target: SamplerTarget, plan: SamplingPlan) -> Chains:
    if engine.limit:
        require_within(engine.limit, target.dim)
    return engine.run(target, plan)


def attempt(pairing: Pairing, engine: Engine, plan: SamplingPlan, rng: np.random.Generator) -> Attempt:
    plan = plan._replace(seed=int(rng.integers(2**31)))
    chains = run_engine(engine, pairing.target, plan)
    log_evidence = chains.log_evidence if _shares_evidence(pairing) else None
    drawn = Drawn(
        pairing.draws(chains.positions), engine.kind, divergences=chains.divergences, log_evidence=log_evidence
    )
    predicted = pairing.predicted(chains.positions, drawn.values, rng)
    examined = examine(pairing.reference, drawn, rng, predicted)
    decision = decide(examined.checks, Policy(own_run=True, basis=pairing.reference.basis))
    return Attempt(plan, chains, drawn, predicted, examined, decision, pairing.target.geometry)


def _shares_evidence(pairing: Pairing) -> bool:
    """Whether the target's integral is the reference's evidence. A user's stand-in may differ by a constant."""
    if not pairing.target.normalised or pairing.reference.log_evidence() is None:
        return False
    return pairing.is_ours or pairing.reference.source == "model"


def attempt_on_arms(
    arms: Sequence[Pairing], contrast: Contrast, engine: Engine, plan: SamplingPlan, rng: np.random.Generator
) -> Attempt:
    """Each arm's density is checked in its own case. Here both are sampled afresh, from seeds of their own."""
    seed = int(rng.integers(2**31 - 1))
    values = []
    divergences = 0
    for offset, arm in enumerate(arms):
        chains = engine.run(arm.target, plan._replace(seed=seed + offset))
        values.append(arm.reference.entries(arm.draws(chains.positions))[contrast.parameter])
        divergences += chains.divergences
    drawn = Drawn(contrast.of_draws(*values), engine.kind, divergences=divergences)
    examined = examine(contrast, drawn, rng)
    both = chains._replace(divergences=divergences, seconds=None, gradients=None)
    decision = decide(examined.checks, Policy(own_run=True))
    return Attempt(plan._replace(seed=seed), both, drawn, {}, examined, decision, arms[0].target.geometry)


def run_record(run: Attempt, *, with_checks: bool, timed: bool) -> Run:
    evidence = Evidence(run.examined.checks)
    return Run(
        chains=run.plan.chains,
        draws=run.plan.draws,
        seed=run.plan.seed,
        careful=run.plan.careful,
        verdict=run.decision.verdict,
        reason=run.decision.reason,
        resolution=evidence.value("resolution") or None,
        sd_resolution=evidence.value("sd resolution") or None,
        divergences=run.chains.divergences,
        checks=upheld(run.examined.checks, run.decision) if with_checks else [],
        geometry=run.geometry,
        mean_error=run.examined.mean_error,
        sd_error=run.examined.sd_error,
        largest_errors=_largest_errors(run.examined),
        ess=evidence.value("least ESS"),
        gradients=run.chains.gradients,
        seconds=run.chains.seconds if timed else None,
    )


def _largest_errors(examined: Examined) -> dict[Any, LargestError]:
    """Of any parameter's mean and spread, from the very tests that a reason quotes."""
    errors = []
    for test in examined.tests:
        if test.size and test.quantity in examined.parameters and test.statistic in ("mean", "spread"):
            errors.append((test.size[0], test))
    errors.sort(key=lambda error: abs(error[0]))
    # The largest of each kind comes last, and so stays.
    return {test.statistic: LargestError(quantity=test.quantity, size=size) for size, test in errors}
