"""Draws, however they were made, into a case's record."""

from itertools import islice

import numpy as np

from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.case import Case
from conjcheck.validation.checks.draws import Examined, Predicted, control, examine
from conjcheck.validation.decision.terms import Policy
from conjcheck.validation.options import Settings
from conjcheck.validation.results import curves
from conjcheck.validation.results.records import CaseRecord, Mcmc
from conjcheck.validation.workflows.concluding import conclude
from conjcheck.validation.workflows.exact import plots


def record_draws(
    record: CaseRecord,
    reference: Reference,
    sampler: str,
    draws: Params,
    examined: Examined,
    rng: np.random.Generator,
    predicted: Predicted | None = None,
) -> Mcmc:
    chains, length = next(iter(draws.values())).shape[:2]
    record.mcmc = Mcmc(
        sampler=sampler, chains=chains, draws=length, parameters=examined.parameters, predictive=examined.predictive
    )
    if examined.scores:
        record.plots = plots(reference, rng, draws, predicted)
        sizes = {check.quantity: check.ess or 1 for check in examined.checks if check.statistic == "mean"}
        shown = islice(examined.parameters, curves.MOST_PLOTTED)
        record.plots.ecdfs = [curves.ecdf(name, examined.scores[name], sizes[name]) for name in shown]
    return record.mcmc


def compare_draws(record: CaseRecord, case: Case, settings: Settings, draws: Params) -> None:
    """Judges draws that were made elsewhere. There can be no second run."""
    rng, reference = case.generator(settings.seed, "check"), case.reference
    examined = examine(reference, draws, rng)
    checks = [*examined.checks, *control(reference, examined, rng)]
    record_draws(record, reference, "external", draws, examined, rng)
    conclude(record, checks, Policy(settings.resolution, same_density=reference.source == "model"))
