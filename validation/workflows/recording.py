"""Makes a case's stored record from the values that the stages returned."""

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.core.phrases import sentence
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.advice.prior_predictive import has_prior_predictive
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.posterior import NotSought, Posterior, Refusal
from conjcheck.validation.decision.conclusion import conclude_failed, describe_error
from conjcheck.validation.decision.findings import simplest_faults
from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.models.ranking import entrant
from conjcheck.validation.options import Settings
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.advice import Finding, PriorCheck
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.plots import Plots
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.stages.advise import Advice
from conjcheck.validation.workflows.exact import add_posterior, plots

if TYPE_CHECKING:
    from conjcheck.validation.checks.draws.examine import Examined
    from conjcheck.validation.checks.terms import Fit
    from conjcheck.validation.stages.judge import Judgement


def record_of(
    case: Case, posterior: Posterior | Refusal, judgement: "Judgement | None", settings: Settings
) -> CaseRecord:
    """`judgement` is None where no MCMC was asked for. If some part fails, the record has the error and the rest."""
    record = case.description.model_copy(deep=True)
    try:
        if isinstance(posterior, Posterior):
            _add_answers(record, case, posterior, settings)
        if judgement:
            _add_judgement(record, judgement)
        elif isinstance(posterior, Posterior):
            record.reason = f"The {posterior.reference.basis} posterior was computed; no MCMC was run."
        elif settings.task == "prior" and _leaves_prior_predictive(case, posterior):
            record.reason = sentence(f"no posterior was found: {posterior.error}")
            if not isinstance(posterior.error, NotSought):
                record.notes.append(record.reason)
        else:
            add_failure(record, describe_error(posterior.error))
        if isinstance(posterior, Posterior) and not record.error:
            record.plots = _plots(posterior, judgement, case.generator(settings.seed, "plots"))
    except Exception as error:
        if record.verdict is Verdict.DISAGREE:  # only the figures failed, and a fault that was found stands
            record.notes.append(f"The figures could not be made: {describe_error(error)}")
        else:
            add_failure(record, describe_error(error))
    unanswered = case.model.options_needing_reference
    if isinstance(posterior, Refusal) and unanswered:
        record.notes.append(f"Without a solved posterior there is no answer to: {', '.join(unanswered)}.")
    return record


def _leaves_prior_predictive(case: Case, refusal: Refusal) -> bool:
    return isinstance(refusal.error, NotSought | OutOfReach) and has_prior_predictive(case.model.front_end)


def add_failure(record: CaseRecord, problem: str) -> None:
    record.error = problem
    record.mcmc = None
    conclude_failed(problem).write_into(record)


def _add_answers(record: CaseRecord, case: Case, posterior: Posterior, settings: Settings) -> None:
    """All that follows from the posterior alone."""
    streams = partial(case.generator, settings.seed)
    if isinstance(posterior.reference, Solution):
        record.notes += posterior.reference.notes
    add_posterior(record, posterior)
    for name, value in case.model.details(posterior, streams).items():
        setattr(record, name, value)
    if record.ranked_with:
        record.best = entrant(posterior, case.ranked_by)
    if record.compared_with:
        record.scores = case.model.scores(posterior, record.rival, streams("scores"))


def _add_judgement(record: CaseRecord, judgement: "Judgement") -> None:
    results = judgement.results
    judgement.conclusion.write_into(record)
    record.error = judgement.error
    record.mcmc = judgement.mcmc
    record.runs = list(judgement.runs)
    record.notes += results.notes
    record.unchecked = list(results.unchecked)
    if results.findings:
        record.prior_check = PriorCheck(findings=list(results.findings))


def _plots(posterior: Posterior, judgement: "Judgement | None", rng: np.random.Generator) -> Plots:
    asked = posterior.queries.asked
    if judgement is None or judgement.judged is None:
        return plots(posterior.judged(), rng, asked)
    examined = judgement.results.examined
    if judgement.fit and examined and examined.scores:
        return plots_with_draws(judgement.judged, judgement.fit, examined, rng, asked)
    return plots(judgement.judged, rng, asked)


def plots_with_draws(
    reference: Reference, fit: "Fit", examined: "Examined", rng: np.random.Generator, asked: Collection[str] = ()
) -> Plots:
    """The draws beside the reference, with the quantities that failed worst among those shown."""
    draws = fit.draws
    failed = [check for check in examined.checks if check.kind != "diagnostic" and check.detail]
    failed.sort(key=lambda check: -abs(check.z or 0))
    failed = simplest_faults(Evidence(examined.checks)) + failed
    evenly_weighted = {name: draws.resample_evenly(values) for name, values in draws.values.items()}
    predicted = fit.run.predicted if fit.run else None
    figures = plots(reference, rng, asked, evenly_weighted, predicted, [check.quantity for check in failed])
    sizes = {test.quantity: test.joint.ess for test in examined.tests if test.statistic == "mean"}
    shown = [curve.title for curve in figures.densities]
    figures.ecdfs = [curves.ecdf(name, draws.resample_evenly(examined.scores[name]), sizes[name]) for name in shown]
    return figures


def add_advice(record: CaseRecord, advice: Advice, settings: Settings) -> None:
    """Advice that failed must not take a verdict with it. Where advice is all that was asked for, it is the reason."""
    is_only_advice = settings.task == "prior"
    if advice.error:
        record.error = advice.error
        if is_only_advice:
            add_failure(record, advice.error)
    elif advice.prior_check:
        record.prior_check = record.prior_check or PriorCheck()
        record.prior_check.absorb(advice.prior_check)
        _place_prior_predictive(record.prior_check.findings)
        if is_only_advice and not record.error:
            record.reason = _main_finding(record, record.prior_check)


def _place_prior_predictive(findings: list[Finding]) -> None:
    """It is worked out first. An absurd one follows any conflict, which names a prior, and a sound one comes last."""
    if all(finding.topic != "prior predictive" for finding in findings):
        return

    def rank(finding: Finding) -> int:
        if finding.topic == "prior predictive":
            return 1 if finding.flagged else 3
        return 0 if finding.topic in ("normalisation", "meaning", "conflict") else 2

    findings.sort(key=rank)


def _main_finding(record: CaseRecord, prior_check: PriorCheck) -> str:
    if record.is_prior_alone:
        return prior_check.findings[0].sentence
    if record.flagged:
        return record.flagged[0].sentence
    if record.exact is None:
        return next((each.sentence for each in prior_check.findings if each.topic == "prior predictive"), record.reason)
    return "Nothing that was checked needs attention."
