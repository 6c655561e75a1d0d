"""Exact against MCMC for one case: density, then draws, run again where they are in doubt."""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.mcmc_models.engines.sampling import SAMPLERS, Chains, Plan, Sampler
from conjcheck.validation.cases.case import DEFAULT_SAMPLES, Case, Settings
from conjcheck.validation.checks.density import check_density
from conjcheck.validation.checks.judge import Judgement, Predicted, judge
from conjcheck.validation.checks.map_check import check_map
from conjcheck.validation.checks.pairing import Pairing, our_pairing
from conjcheck.validation.draws.gathering import in_their_names
from conjcheck.validation.limits import LIMITS
from conjcheck.validation.results.records import CaseRecord, Check, Run
from conjcheck.validation.results.verdicts import AIMED_RESOLUTION, Verdict
from conjcheck.validation.wording import plural
from conjcheck.validation.workflows.comparison import record_draws, require_resolution

TUNE = 400
_SECOND_RUN = 4  # times the first one's length
_MOST_RUNS = 5
# Unasked, a run grows to no more than this many draws a chain.
_LONGEST_UNASKED = 16 * DEFAULT_SAMPLES


class Attempt(NamedTuple):
    plan: Plan
    chains: Chains
    draws: Params
    predicted: Predicted
    judgement: Judgement


def _predicted(pairing: Pairing, positions: Array, draws: Params, rng: np.random.Generator) -> Predicted:
    posterior, target = pairing.posterior, pairing.target
    if target.predict is None or not all(np.isfinite(values).all() for values in draws.values()):
        return {}
    new = posterior.new_row() if pairing.is_ours else posterior.design_of(pairing.rows, 0)
    theirs = in_their_names(posterior, draws, {}) if pairing.is_ours else target.constrain(positions)
    y = target.predict({name: values.reshape(-1, *values.shape[2:]) for name, values in theirs.items()}, new, rng)
    columns = posterior.predictive_columns(y.reshape(*positions.shape[:2], *y.shape[1:]))
    marginals = posterior.predictive_marginals(new)
    return {name: (exact, column) for (name, exact), column in zip(marginals.items(), columns, strict=True)}


def attempt(pairing: Pairing, sampler: Sampler, plan: Plan, rng: np.random.Generator) -> Attempt:
    plan = plan._replace(seed=int(rng.integers(2**31)))
    chains = sampler(pairing.target, plan)
    draws = pairing.draws(chains.positions)
    predicted = _predicted(pairing, chains.positions, draws, rng)
    return Attempt(plan, chains, draws, predicted, judge(pairing.posterior, draws, rng, predicted))


def _next_plan(attempts: list[Attempt], settings: Settings, parameters: int) -> Plan | None:
    plan, judgement = attempts[-1].plan, attempts[-1].judgement
    budget = min(LIMITS["draws in a run"], LIMITS["sampled values"] // (4 * parameters)) // plan.chains
    if not judgement.is_clean:
        # One second opinion only: asking until the answer pleases would let a faulty sampler through.
        if any(not earlier.judgement.is_clean for earlier in attempts[:-1]):
            return None
        return plan._replace(draws=max(plan.draws, min(_SECOND_RUN * plan.draws, budget)), tune=1000, careful=True)
    assert judgement.resolution is not None
    aim = settings.resolution or AIMED_RESOLUTION
    if settings.resolution is None:
        # A length that was asked for is kept, unless it was too short to tell.
        asked_for = settings.samples and settings.samples * (1 if judgement.verdict is Verdict.AGREE else _SECOND_RUN)
        budget = min(budget, asked_for or _LONGEST_UNASKED)
    if judgement.resolution <= aim or plan.draws >= budget or len(attempts) == _MOST_RUNS:
        return None
    return plan._replace(draws=min(budget, int(1.25 * plan.draws * (judgement.resolution / aim) ** 2)))


def _run_record(run: Attempt, *, with_checks: bool) -> Run:
    plan, judgement = run.plan, run.judgement
    return Run(
        chains=plan.chains,
        draws=plan.draws,
        seed=plan.seed,
        careful=plan.careful,
        verdict=judgement.verdict,
        reason=judgement.reason,
        resolution=judgement.resolution,
        divergences=run.chains.divergences,
        checks=judgement.checks if with_checks else [],
    )


def cross_check(record: CaseRecord, case: Case, settings: Settings, pairing: Pairing | None = None) -> None:
    """Fills in the record's verdict. `pairing` stands in for our own twin."""
    pairing = pairing or our_pairing(case)
    sampler, rng = SAMPLERS[settings.sampler], case.generator(settings.seed, "check")
    density = check_density(pairing, rng)
    record.checks += density.checks
    record.notes += filter(None, [density.note])

    attempts: list[Attempt] = []
    parameters = len(case.posterior.marginals)
    # Many tests raise the critical value, so the usual length would fall just short and be run again.
    usual = DEFAULT_SAMPLES if parameters < 20 else DEFAULT_SAMPLES * 3 // 2
    plan: Plan | None = Plan(settings.chains, settings.samples or usual, TUNE, 0)
    try:
        while plan:
            attempts.append(attempt(pairing, sampler, plan, rng))
            plan = None if density.fault else _next_plan(attempts, settings, parameters)
        _record_attempts(record, case, settings, pairing, attempts, rng)
    except Exception as error:
        if not density.fault:
            raise
        record.notes.append(f"Sampling this model failed as well: {error}")

    fault = density.fault
    if not fault and record.verdict is Verdict.DISAGREE:
        fault = _fault_where_sampled(record, pairing, attempts[-1], rng)
    if fault:
        record.verdict, record.blame, record.reason = Verdict.DISAGREE, "model", fault
    elif record.verdict is Verdict.AGREE:
        for check in record.checks:
            if check.outcome == Verdict.INCONCLUSIVE:
                record.verdict, record.reason = Verdict.INCONCLUSIVE, f"The draws match, but {check.detail}."
    require_resolution(record, settings.resolution, "the budget of draws is spent")


def _record_attempts(
    record: CaseRecord,
    case: Case,
    settings: Settings,
    pairing: Pairing,
    attempts: list[Attempt],
    rng: np.random.Generator,
) -> None:
    last, density_agrees = attempts[-1], all(check.outcome != Verdict.DISAGREE for check in record.checks)
    record.runs = [_run_record(run, with_checks=run is not last) for run in attempts]
    mcmc = record_draws(record, case, settings.sampler, last.draws, last.judgement, rng, last.predicted)
    mcmc.divergences = divergences = last.chains.divergences
    if not last.predicted:
        why = (
            "the model has no one variable that observes y uncensored"
            if pairing.target.predict is None
            else "draws are not finite"
        )
        record.checks.append(Check(kind="predictive", quantity="y", statistic="draws", outcome="skipped", detail=why))
    if last.judgement.scores:
        check, optimum = check_map(pairing, last.chains.positions, density_agrees)
        record.checks.append(check)
        for name, value in optimum.items():
            mcmc.parameters[name].map = value if np.isfinite(value) else None
    if doubted := next((run for run in attempts[:-1] if not run.judgement.is_clean), None):
        record.notes.append(f"A longer, more careful run followed one in doubt: {doubted.judgement.reason}")
    if record.verdict is not Verdict.AGREE and divergences:
        record.reason = f"{record.reason[:-1]}; the sampler had {plural(divergences, 'divergence')}."


def _fault_where_sampled(record: CaseRecord, pairing: Pairing, last: Attempt, rng: np.random.Generator) -> str | None:
    """For draws that disagree although the density passed: what is wrong with the model, if anything is."""
    if pairing.other_parameters:
        record.blame = None
        record.reason = f"{record.reason[:-1]}; with no density check, the model or the sampler may be at fault."
        return None
    failed = {check.kind for check in last.judgement.checks if check.outcome == Verdict.DISAGREE}
    if failed == {"predictive"}:
        return f"{record.reason[:-1]}, although the parameters match: the model's forward draws are wrong."
    if not pairing.is_ours:
        # The model may have mass where the exact posterior has none.
        positions = last.chains.positions.reshape(-1, pairing.target.size)
        ends = np.concatenate([positions.argmin(axis=0), positions.argmax(axis=0), rng.choice(len(positions), 32)])
        there = check_density(pairing, rng, positions[ends])
        if there.fault:
            record.checks += there.checks
            return there.fault
    record.reason = f"{record.reason[:-1]}; the model's density is right, so the sampler failed."
    return None
