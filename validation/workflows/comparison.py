"""Puts a judgement of draws into a case's record."""

from itertools import islice

import numpy as np

from conjcheck.analytic.core.variables import Params
from conjcheck.validation.cases.case import Case, Settings
from conjcheck.validation.checks.judge import Judgement, Predicted, judge, with_control
from conjcheck.validation.results import curves
from conjcheck.validation.results.records import CaseRecord, Mcmc
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.workflows.exact import plots


def record_draws(
    record: CaseRecord,
    case: Case,
    sampler: str,
    draws: Params,
    judgement: Judgement,
    rng: np.random.Generator,
    predicted: Predicted | None = None,
) -> Mcmc:
    chains, length = next(iter(draws.values())).shape[:2]
    with_control(case.posterior, judgement, chains * length, rng)
    record.verdict, record.reason, record.resolution = judgement.verdict, judgement.reason, judgement.resolution
    record.blame = "sampler" if judgement.verdict is Verdict.DISAGREE else None
    record.checks += judgement.checks
    record.mcmc = Mcmc(
        sampler=sampler, chains=chains, draws=length, parameters=judgement.parameters, predictive=judgement.predictive
    )
    if judgement.scores:
        record.plots = plots(case, rng, draws, predicted)
        sizes = {check.quantity: check.ess or 1 for check in judgement.checks if check.statistic == "mean"}
        shown = islice(judgement.parameters, curves.MOST_PLOTTED)
        record.plots.ecdfs = [curves.ecdf(name, judgement.scores[name], sizes[name]) for name in shown]
    return record.mcmc


def require_resolution(record: CaseRecord, wanted: float | None, shortfall: str) -> None:
    if record.verdict is Verdict.AGREE and wanted and (record.resolution or 0) > wanted:
        record.verdict = Verdict.INCONCLUSIVE
        record.reason = (
            f"The draws match to a resolution of {record.resolution:.2g} sd, not the {wanted:g} asked for: {shortfall}."
        )


def compare_draws(record: CaseRecord, case: Case, settings: Settings, draws: Params) -> None:
    """Judges draws that were made elsewhere. There can be no second run."""
    rng = case.generator(settings.seed, "check")
    record_draws(record, case, "external", draws, judge(case.posterior, draws, rng), rng)
    require_resolution(record, settings.resolution, "halving it takes four times the draws")
