"""Draws, however they were made, into a case's record."""

import numpy as np

from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.examine import Examined, Predicted, control, examine
from conjcheck.validation.options import Settings
from conjcheck.validation.results import curves
from conjcheck.validation.results.records import CaseRecord, Mcmc
from conjcheck.validation.results.wording import sentence
from conjcheck.validation.workflows.concluding import conclude, policy_of
from conjcheck.validation.workflows.exact import plots


def record_draws(
    record: CaseRecord,
    reference: Reference,
    sampler: str,
    drawn: Drawn,
    examined: Examined,
    rng: np.random.Generator,
    predicted: Predicted | None = None,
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
        record.plots = plots(reference, rng, record.answer, even, predicted, [check.quantity for check in failed])
        sizes = {check.quantity: check.ess or 1 for check in examined.checks if check.statistic == "mean"}
        shown = [curve.title for curve in record.plots.densities]
        record.plots.ecdfs = [curves.ecdf(name, drawn.evenly(examined.scores[name]), sizes[name]) for name in shown]
    return record.mcmc


def compare_draws(record: CaseRecord, case: Case, settings: Settings, drawn: Drawn) -> None:
    """Judges draws that were made elsewhere. There can be no second run."""
    rng, reference = case.generator(settings.seed, "check"), case.judged
    examined = examine(reference, drawn, rng)
    checks = [*examined.checks, *control(reference, examined, rng)]
    record_draws(record, reference, "external", drawn, examined, rng)
    conclude(record, checks, policy_of(settings, reference, own_run=False))
    record.notes += [
        *drawn.notes,
        *(sentence(c.detail) for c in checks if c.kind == "evidence" and c.outcome == "skipped"),
    ]
