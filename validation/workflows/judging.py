"""A case's checks, its draws and its verdict, into its record."""

from collections.abc import Collection, Mapping

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import ImproperPosterior, Unsolvable
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.analytic.reference import Reference
from conjcheck.mcmc_models.engines.plan import Plan
from conjcheck.validation.advice.own_model import advise_from
from conjcheck.validation.cases.case import NOT_ASKED, Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.density.overall import check_density
from conjcheck.validation.checks.draws.examine import Examined, Predicted
from conjcheck.validation.checks.draws.signs import funnel, separate_modes
from conjcheck.validation.checks.registry import Subject, run_checks
from conjcheck.validation.decision.remedies import Funnel, Signs
from conjcheck.validation.decision.terms import Evidence, Policy
from conjcheck.validation.options import DEFAULT_SAMPLES, Settings
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check, Mcmc
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import sentence
from conjcheck.validation.workflows.concluding import conclude, conclude_failed, describe_error, policy_of
from conjcheck.validation.workflows.exact import plots
from conjcheck.validation.workflows.sampling import (
    LONG_TUNE,
    Attempt,
    attempt,
    attempt_on_arms,
    escalated,
    record_runs,
    run_engine,
    suited,
)


def record_draws(
    record: CaseRecord,
    reference: Reference | None,
    sampler: str,
    drawn: Drawn,
    examined: Examined,
    rng: np.random.Generator,
    predicted: Predicted | None = None,
    asked: Collection[str] = (),
) -> Mcmc:
    chains, length = drawn.shape
    record.mcmc = Mcmc(
        sampler=sampler,
        chains=chains,
        draws=length,
        divergences=drawn.divergences,
        kind=examined.kind,
        parameters=examined.parameters,
        predictive=examined.predictive,
        basis=reference.basis if reference else "invariance",
    )
    if reference and examined.scores:
        failed = sorted(
            (c for c in examined.checks if c.kind != "diagnostic" and c.detail), key=lambda c: -abs(c.z or 0)
        )
        even = {name: drawn.evenly(values) for name, values in drawn.values.items()}
        record.plots = plots(reference, rng, asked, even, predicted, [check.quantity for check in failed])
        sizes = {test.quantity: test.joint.ess for test in examined.tests if test.statistic == "mean"}
        shown = [curve.title for curve in record.plots.densities]
        record.plots.ecdfs = [curves.ecdf(name, drawn.evenly(examined.scores[name]), sizes[name]) for name in shown]
    return record.mcmc


def _sample(record: CaseRecord, subject: Subject, settings: Settings) -> Attempt:
    """Records the runs, and hands the last to the checks."""
    case, pairing, reference = subject.case, subject.pairing, subject.case.judged
    arms = [arm.target.beside(arm.prepared().exact, settings.geometry) for arm in case.arms if arm.target]

    def run(plan: Plan) -> Attempt:
        case.say(f"Sampling: {plan.chains} chains of {plan.draws:,} draws")
        if pairing:
            plan = plan._replace(small_steps=pairing.is_reparameterised and not record.contest)
            return attempt(pairing, settings.engine, plan, subject.rng)
        assert isinstance(reference, Contrast)
        return attempt_on_arms(arms, reference, settings.engine, plan, subject.rng)

    attempts = escalated(run, reference, settings, once=not subject.density_agrees, contest=bool(record.contest))
    last = record_runs(record, attempts)
    subject.draws, subject.positions = last.drawn, last.chains.positions
    subject.predicted, subject.examined = last.predicted, last.examined
    subject.target = pairing.target if pairing else None
    if pairing and reference.source == "model":
        free_names = case.own_model.free_names if case.own_model else pairing.target.free_names
        subject.free = pairing.target.constrain(last.chains.positions, free_names)
    return last


def _sample_alone(record: CaseRecord, subject: Subject, settings: Settings) -> Settings:
    """Once, as the model's author would: with no reference, no length of run could reach `agree`."""
    case, model = subject.case, subject.case.own_model
    assert case.target and model
    target = case.target.build(settings.geometry)
    settings, notes = suited(settings, target, contest=bool(record.contest))
    plan = Plan(settings.chains, settings.samples or DEFAULT_SAMPLES, LONG_TUNE, 0, as_given=True)
    plan = plan._replace(small_steps=case.target.is_reparameterised and not record.contest)
    case.say(f"Sampling: {plan.chains} chains of {plan.draws:,} draws")
    chains = run_engine(settings.engine, target, plan._replace(seed=int(subject.rng.integers(2**31))))
    subject.notes += notes
    subject.target, subject.positions = target, chains.positions
    subject.free = target.constrain(chains.positions, model.free_names)
    values = target.constrain(chains.positions, [v.name for v in model.judged_variables if v.name in target.names])
    values = {name: each.astype(float) for name, each in values.items()}
    subject.draws = Drawn(values, settings.engine.kind, divergences=chains.divergences)
    return settings


def _lacking(subject: Subject) -> list[str]:
    model = subject.case.own_model
    if not (model and subject.draws) or subject.placed is not None:
        return []
    present = {*subject.draws.values, *subject.free, *model.hidden, *model.optional}
    return [name for name in model.free_names if name not in present]


def _signs(subject: Subject) -> Signs:
    """Only a fit that is in doubt is worth explaining."""
    case, drawn, examined = subject.case, subject.draws, subject.examined
    if subject.unnormalised or not (drawn and examined and examined.parameters):
        return Signs(unnormalised=subject.unnormalised)
    if not subject.is_in_doubt:
        return Signs(lacking=_lacking(subject))
    found = funnel(case.own_model, subject.placed) if case.own_model and subject.placed is not None else None
    modes = (
        separate_modes(case.judged, case.judged.entries(drawn.values), examined.parameters) if case.reference else None
    )
    return Signs(Funnel(*found) if found else None, modes, lacking=_lacking(subject))


def _advise_alone(record: CaseRecord, subject: Subject) -> None:
    """With no reference, advice has only the draws to go by, and so waits until they are in no doubt."""
    model, positions, rng = subject.case.own_model, subject.placed, subject.rng
    if model and model.graph and positions is not None and subject.draws:
        if record.verdict is Verdict.DISAGREE or Evidence(record.checks).failed("least ESS"):
            record.unchecked += ["the fit to the data, which needs sound draws"] * bool(model.graph.observed)
            return
        shares = subject.draws.weights
        chances = np.isfinite(positions).all(axis=0) * (1 if shares is None else shares.ravel())
        found = advise_from(model, lambda count: rng.choice(positions, count, p=chances / chances.sum(), axis=1), rng)
        record.prior_check = record.prior_check or PriorCheck()
        record.prior_check.absorb(found)


def _density_where_sampled(pairing: Pairing, last: Attempt, rng: np.random.Generator) -> list[Check]:
    """A user's model may have mass where the exact posterior has none, which only its draws can show."""
    positions = last.chains.positions.reshape(-1, pairing.target.dim)
    ends = np.concatenate([positions.argmin(axis=0), positions.argmax(axis=0), rng.choice(len(positions), 32)])
    there = check_density(pairing, rng, positions[ends])
    return there.checks if there.fault else []


def _judge_draws(record: CaseRecord, subject: Subject, settings: Settings, *, own_run: bool) -> None:
    case, pairing, rng = subject.case, subject.pairing, subject.rng
    last = _sample(record, subject, settings) if own_run and case.reference else None
    if own_run and not last:
        settings = _sample_alone(record, subject, settings)
    subject.is_in_jax = own_run and settings.engine.needs is not None and "jax" in settings.engine.needs
    run_checks(subject, on_draws=True)
    if subject.draws and subject.examined:
        sampler = settings.engine.name if own_run else "external"
        reference = case.judged if case.reference else None
        mcmc = record_draws(
            record, reference, sampler, subject.draws, subject.examined, rng, subject.predicted, case.asked
        )
        mcmc.geometry = last.geometry if last else None
        for name, value in subject.optimum.items():
            mcmc.parameters[name].map = value if np.isfinite(value) else None
    is_unexplained = last and last.decision.verdict is Verdict.DISAGREE and subject.density_agrees
    if last and is_unexplained and pairing and not pairing.is_ours:
        subject.checks += _density_where_sampled(pairing, last, rng)


def judge(record: CaseRecord, case: Case, settings: Settings) -> Mapping[str, Array]:
    """Draws that were made elsewhere are judged as they are. Otherwise the case is sampled.

    Gives the draws by variable: of its own run, the model's free variables, even those that are not judged.
    """
    subject = Subject(case, case.generator(settings.seed, "check"), case.draws)
    is_alone = isinstance(case.refusal, Unsolvable) and case.inspect is not None
    if case.refusal and not is_alone:
        conclude_failed(record, describe_error(case.refusal))
        return {}
    own_run = case.draws is None
    if own_run and case.target and case.reference:
        subject.pairing = case.target.beside(case.judged, settings.geometry)
        settings, subject.notes = suited(settings, subject.pairing.target, contest=bool(record.contest))
    run_checks(subject, on_draws=False)
    record.notes += subject.notes
    subject.notes = []
    try:
        _judge_draws(record, subject, settings, own_run=own_run)
    except Exception as error:
        if is_alone and own_run and subject.draws is None:
            failed = f"{str(case.refusal).rstrip('.')}; and sampling failed: {describe_error(error)}"
            conclude_failed(record, failed, subject.checks)
            return {}
        if subject.density_agrees:
            raise
        subject.notes.append(f"Sampling this model failed as well: {describe_error(error)}")
    record.notes += subject.notes
    record.unchecked = subject.unchecked
    record.prior_check = PriorCheck(findings=subject.findings) if subject.findings else None
    may_be_independent = bool(case.draws and case.draws.kind is None and case.draws.weights is not None)
    if case.refusal:
        why = describe_error(case.refusal)
        record.notes += [] if why == NOT_ASKED else [sentence(f"there is no reference: {why}")]
        policy = Policy(own_run=own_run, same_density=True, basis="invariance", may_be_independent=may_be_independent)
        policy = policy._replace(no_reference=why if why == NOT_ASKED else "the model could not be solved")
        improper = why if isinstance(case.refusal, ImproperPosterior) else None
        conclude(record, subject.checks, policy, _signs(subject)._replace(improper=improper))
        _advise_alone(record, subject)
    else:
        policy = policy_of(settings, case.judged, own_run=own_run)._replace(may_be_independent=may_be_independent)
        conclude(record, subject.checks, policy, _signs(subject))
    return subject.free or (subject.draws.values if subject.draws else {})
