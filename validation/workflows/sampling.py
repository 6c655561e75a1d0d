"""Our own runs of a sampler, made again where they are in doubt."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.analytic.reference import Reference
from conjcheck.mcmc_models.engines.plan import Chains, Plan
from conjcheck.mcmc_models.engines.registry import Engine
from conjcheck.mcmc_models.target import Geometry, Target
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.draws.examine import Examined, Predicted, examine
from conjcheck.validation.decision.decide import decide, upheld
from conjcheck.validation.decision.draws import finest, shortfall
from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.limits import COARSEST, LIMITS, Resolutions, require_within
from conjcheck.validation.options import DEFAULT_SAMPLES, Settings
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import LargestError, Run
from conjcheck.validation.results.verdicts import AIMED_RESOLUTION, Verdict

TUNE, LONG_TUNE = 400, 1000
_SECOND_RUN = 4  # times the first one's length
_MOST_RUNS = 5
_CONTEST_DRAWS = 1000  # the default of most samplers
# Unasked, a run grows to no more than this many draws a chain.
_LONGEST_UNASKED = 16 * DEFAULT_SAMPLES


class Attempt(NamedTuple):
    plan: Plan
    chains: Chains
    drawn: Drawn
    predicted: Predicted
    examined: Examined
    # On these draws alone.
    decision: Decision
    target_geometry: Geometry

    @property
    def geometry(self) -> Geometry:
        return "whitened" if self.chains.whitened else self.target_geometry

    @property
    def resolutions(self) -> Resolutions:
        evidence = Evidence(self.examined.checks)
        return Resolutions(evidence.value("resolution") or np.inf, evidence.value("sd resolution") or np.inf)


def run_engine(engine: Engine, target: Target, plan: Plan) -> Chains:
    if engine.limit:
        require_within(engine.limit, target.dim)
    return engine.run(target, plan)


def attempt(pairing: Pairing, engine: Engine, plan: Plan, rng: np.random.Generator) -> Attempt:
    plan = plan._replace(seed=int(rng.integers(2**31)))
    chains = run_engine(engine, pairing.target, plan)
    is_comparable = pairing.target.normalised and pairing.reference.log_evidence() is not None
    evidence = (
        chains.log_evidence if is_comparable and (pairing.is_ours or pairing.reference.source == "model") else None
    )
    drawn = Drawn(pairing.draws(chains.positions), engine.kind, divergences=chains.divergences, log_evidence=evidence)
    predicted = pairing.predicted(chains.positions, drawn.values, rng)
    examined = examine(pairing.reference, drawn, rng, predicted)
    decision = decide(examined.checks, Policy(own_run=True, basis=pairing.reference.basis))
    return Attempt(plan, chains, drawn, predicted, examined, decision, pairing.target.geometry)


def attempt_on_arms(
    arms: Sequence[Pairing], contrast: Contrast, engine: Engine, plan: Plan, rng: np.random.Generator
) -> Attempt:
    """Each arm's density is checked in its own case. Here both are sampled afresh, from seeds of their own."""
    seed, values, divergences = int(rng.integers(2**31 - 1)), [], 0
    for offset, arm in enumerate(arms):
        chains = engine.run(arm.target, plan._replace(seed=seed + offset))
        values.append(arm.reference.entries(arm.draws(chains.positions))[contrast.parameter])
        divergences += chains.divergences
    drawn = Drawn(contrast.of_draws(*values), engine.kind, divergences=divergences)
    examined = examine(contrast, drawn, rng)
    both = chains._replace(divergences=divergences, seconds=None, gradients=None)
    decision = decide(examined.checks, Policy(own_run=True))
    return Attempt(plan._replace(seed=seed), both, drawn, {}, examined, decision, arms[0].target.geometry)


def _next_plan(
    attempts: list[Attempt], settings: Settings, parameters: int, *, as_written: bool, contest: bool
) -> Plan | None:
    plan, decision = attempts[-1].plan, attempts[-1].decision
    budget = min(LIMITS["draws in a run"], LIMITS["sampled values"] // (4 * parameters)) // plan.chains
    # Where the usual length falls short, a better geometry is far cheaper than many times the draws.
    sluggish = decision.verdict is not Verdict.AGREE and not (settings.samples or plan.careful or as_written)
    if sluggish or (contest and decision.verdict is not Verdict.AGREE and not plan.careful) or not decision.is_clean:
        # One second opinion only: asking until the answer pleases would let a faulty sampler through.
        if any(not earlier.decision.is_clean for earlier in attempts[:-1]) or (contest and plan.careful):
            return None
        return plan._replace(
            draws=max(plan.draws, min(_SECOND_RUN * plan.draws, budget)), tune=LONG_TUNE, careful=not as_written
        )
    evidence = Evidence(attempts[-1].examined.checks)
    # Unasked, draws are not made much finer than the reference that they are held against.
    unasked = max(AIMED_RESOLUTION, min(2.5 * finest(evidence).resolution, COARSEST.resolution))
    aims = Resolutions(settings.resolution or unasked, settings.sd_resolution or COARSEST.sd_resolution)
    growth = shortfall(evidence, aims)
    if settings.resolution is None and settings.sd_resolution is None:
        if contest and decision.verdict is Verdict.AGREE:
            return None
        # A length that was asked for is kept, unless it was too short to tell.
        asked_for = settings.samples and settings.samples * (1 if decision.verdict is Verdict.AGREE else _SECOND_RUN)
        budget = min(budget, asked_for or (16 * _CONTEST_DRAWS if contest else _LONGEST_UNASKED))
    if not 1 < growth < np.inf or plan.draws >= budget or len(attempts) == _MOST_RUNS:
        return None
    return plan._replace(draws=min(budget, int(1.25 * plan.draws * growth)))


def escalated(
    run: Callable[[Plan], Attempt],
    reference: Reference,
    settings: Settings,
    *,
    once: bool = False,
    contest: bool = False,
) -> list[Attempt]:
    """In a `contest` every sampler gets a usual run and, unless that agrees, a careful one."""
    parameters = len(reference.marginals)
    attempts: list[Attempt] = []
    # Many tests raise the critical value, so the usual length would fall just short and be run again.
    usual = _CONTEST_DRAWS if contest else DEFAULT_SAMPLES if parameters < 20 else DEFAULT_SAMPLES * 3 // 2
    # Of a solved model the question is whether the sampler copes as its author runs it, so no run is made easier.
    as_written = reference.source == "model" and not contest
    as_given = as_written or contest or settings.geometry == "natural"
    plan: Plan | None = Plan(
        settings.chains, settings.samples or usual, LONG_TUNE if as_given else TUNE, 0, as_given=as_given
    )
    while plan:
        attempts.append(run(plan))
        plan = None if once else _next_plan(attempts, settings, parameters, as_written=as_written, contest=contest)
    return attempts


def _largest_errors(examined: Examined) -> dict[Any, LargestError]:
    """From the very tests that a reason quotes."""
    sized = [(test.size[0], test) for test in examined.tests if test.size and test.quantity in examined.parameters]
    return {
        test.statistic: LargestError(quantity=test.quantity, size=size)
        for size, test in sorted(sized, key=lambda pair: abs(pair[0]))
        if test.statistic in ("mean", "spread")
    }


def _run_record(run: Attempt, *, with_checks: bool, timed: bool) -> Run:
    plan, decision = run.plan, run.decision
    return Run(
        chains=plan.chains,
        draws=plan.draws,
        seed=plan.seed,
        careful=plan.careful,
        verdict=decision.verdict,
        reason=decision.reason,
        resolution=run.resolutions.resolution,
        sd_resolution=run.resolutions.sd_resolution,
        divergences=run.chains.divergences,
        checks=upheld(run.examined.checks, decision) if with_checks else [],
        geometry=run.geometry,
        mean_error=run.examined.mean_error,
        sd_error=run.examined.sd_error,
        largest_errors=_largest_errors(run.examined),
        ess=Evidence(run.examined.checks).value("least ESS"),
        gradients=run.chains.gradients,
        seconds=run.chains.seconds if timed else None,
    )


def record_runs(record: CaseRecord, attempts: list[Attempt]) -> Attempt:
    """Gives the last, which is the one that is judged."""
    last = attempts[-1]
    record.runs = [_run_record(run, with_checks=run is not last, timed=bool(record.contest)) for run in attempts]
    if doubted := next((i for i, run in enumerate(attempts[:-1], 1) if not run.decision.is_clean), None):
        record.notes.append(
            f"Run {doubted} of {len(attempts)} was in doubt, so the verdict is that of a longer"
            f"{', more careful' * last.plan.careful} one. "
            f"Run {doubted} had found: “{attempts[doubted - 1].decision.reason}”"
        )
    return last


def suited(settings: Settings, target: Target, *, contest: bool) -> tuple[Settings, list[str]]:
    """The settings that can sample the target, and a note if those are others."""
    discrete = ", ".join(target.discrete_names)
    if not discrete or settings.sampler == "metropolis":
        return settings, []
    if contest and settings.sampler != "pymc":
        raise InputError(f"{settings.sampler} cannot sample {discrete}, which is discrete; pymc and metropolis can")
    note = f"As {discrete} is discrete, PyMC sampled it with a step of its own choice, and the rest with NUTS."
    return replace(settings, sampler="pymc"), [note]
