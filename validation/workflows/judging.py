"""A case's checks, its draws and its verdict, into its record."""

from collections.abc import Collection, Mapping

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.analytic.reference import Reference
from conjcheck.mcmc_models.engines.plan import Plan
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.density.overall import check_density
from conjcheck.validation.checks.draws.examine import Examined, Predicted
from conjcheck.validation.checks.registry import Subject, run_checks
from conjcheck.validation.options import Settings
from conjcheck.validation.results import curves
from conjcheck.validation.results.records import CaseRecord, Check, Mcmc
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.workflows.concluding import conclude, conclude_failed, describe_error, policy_of
from conjcheck.validation.workflows.exact import plots
from conjcheck.validation.workflows.sampling import Attempt, attempt, attempt_on_arms, escalated, record_runs, suited


def record_draws(
    record: CaseRecord,
    reference: Reference,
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
    )
    if examined.scores:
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
            return attempt(pairing, settings.engine, plan, subject.rng)
        assert isinstance(reference, Contrast)
        return attempt_on_arms(arms, reference, settings.engine, plan, subject.rng)

    attempts = escalated(run, reference, settings, once=not subject.density_agrees, contest=bool(record.contest))
    last = record_runs(record, attempts)
    subject.draws, subject.positions = last.drawn, last.chains.positions
    subject.predicted, subject.examined = last.predicted, last.examined
    return last


def _density_where_sampled(pairing: Pairing, last: Attempt, rng: np.random.Generator) -> list[Check]:
    """A user's model may have mass where the exact posterior has none, which only its draws can show."""
    positions = last.chains.positions.reshape(-1, pairing.target.dim)
    ends = np.concatenate([positions.argmin(axis=0), positions.argmax(axis=0), rng.choice(len(positions), 32)])
    there = check_density(pairing, rng, positions[ends])
    return there.checks if there.fault else []


def _judge_draws(record: CaseRecord, subject: Subject, settings: Settings, *, own_run: bool) -> None:
    case, pairing, rng = subject.case, subject.pairing, subject.rng
    last = _sample(record, subject, settings) if own_run else None
    run_checks(subject, on_draws=True)
    if subject.draws and subject.examined:
        sampler = settings.engine.name if last else "external"
        mcmc = record_draws(
            record, case.judged, sampler, subject.draws, subject.examined, rng, subject.predicted, case.asked
        )
        mcmc.geometry = last.geometry if last else None
        for name, value in subject.optimum.items():
            mcmc.parameters[name].map = value if np.isfinite(value) else None
    is_unexplained = last and last.decision.verdict is Verdict.DISAGREE and subject.density_agrees
    if last and is_unexplained and pairing and not pairing.is_ours:
        subject.checks += _density_where_sampled(pairing, last, rng)


def judge(record: CaseRecord, case: Case, settings: Settings) -> Mapping[str, Array]:
    """Draws that were made elsewhere are judged as they are. Otherwise the case is sampled, if it has a reference.

    Gives the draws by variable: of its own run, the model's free variables, even those that are not judged.
    """
    subject = Subject(case, case.generator(settings.seed, "check"), case.draws)
    own_run = case.draws is None and case.reference is not None
    if own_run and case.target:
        subject.pairing = case.target.beside(case.judged, settings.geometry)
        settings, subject.notes = suited(settings, subject.pairing.target, contest=bool(record.contest))
    run_checks(subject, on_draws=False)
    record.notes += subject.notes
    subject.notes = []
    try:
        _judge_draws(record, subject, settings, own_run=own_run)
    except Exception as error:
        if subject.density_agrees:
            raise
        subject.notes.append(f"Sampling this model failed as well: {describe_error(error)}")
    record.notes += subject.notes
    if case.refusal:
        conclude_failed(record, describe_error(case.refusal), subject.checks)
    else:
        conclude(record, subject.checks, policy_of(settings, case.judged, own_run=own_run))
    if subject.pairing and subject.positions is not None and case.exact.source == "model":
        return subject.pairing.target.constrain(subject.positions, subject.pairing.target.free_names)
    return subject.draws.values if subject.draws else {}
