"""The line or two that open a report: the answer to what its reader came to ask.

That is whether to use a fit, whether two models are the same, how some samplers did, or an analysis's own result.
"""

from collections.abc import Sequence

from conjcheck.analytic.core.phrases import listed
from conjcheck.reports.content import conclusions, facts, fits, matrix, sameness
from conjcheck.reports.content.checklist.items import Item, Status, worst_status
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Tone
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import plural

_OF_CALIBRATION = {
    Verdict.AGREE: "The sampler passes the calibration.",
    Verdict.DISAGREE: "The calibration fails.",
    Verdict.INCONCLUSIVE: "The calibration is inconclusive.",
}


def lines(overview: Overview) -> list[str]:
    cases = overview.cases
    if overview.is_analysis:
        results = conclusions.of_analysis(overview.targets) or [_on_verdicts(cases)]
        warning = _on_bad_prior(overview)
        if warning is None or warning == results[0]:
            return results
        return [warning, " ".join(results)]
    if fits.are_several(cases):
        return [fits.tally(cases), *_on_question(cases[0])]
    if len(cases) == 1:
        return _on_one_case(cases[0])
    return [" ".join(matrix.tally(cases)) or _on_verdicts(cases), *conclusions.of_analysis(overview.targets)[:1]]


def tone(overview: Overview, checklist: Sequence[Item]) -> Tone:
    """Returns the colour of the answer, which is green only if all that ran passed, and any fit can be used."""
    status = worst_status(checklist)
    if not status.is_fault and overview.results.usable is False:
        return "advice"
    # What could not be relied on yet, or be finished, has not been shown to be wrong.
    if status is Status.FAILED and overview.results.verdict is not Verdict.DISAGREE:
        return "advice"
    return status.tone


def _on_bad_prior(overview: Overview) -> str | None:
    """Whoever checks one prior has asked first whether it is absurd, or at odds with the data."""
    case, *others = overview.cases
    if others or case.comparison or overview.results.settings.get("task") != "prior":
        return None
    return next((each.sentence for each in case.flagged if each.topic in ("conflict", "prior predictive")), None)


def _on_question(case: CaseRecord) -> list[str]:
    return [facts.answer_text(case.question)] if case.question else []


def _on_one_case(case: CaseRecord) -> list[str]:
    if case.sameness:
        return [sameness.answer(case, case.sameness), case.reason]
    if case.calibration and case.verdict:
        return [_OF_CALIBRATION[case.verdict], case.reason]
    if not case.headline:
        return [case.reason]
    second = [case.remedy.step] if case.remedy and case.remedy.step else []
    second += _on_question(case)
    return [case.headline, " ".join(second)] if second else [case.headline]


def _on_verdicts(cases: Sequence[CaseRecord]) -> str:
    """Returns a sentence that counts the verdicts of several cases."""
    verdicts = [case.verdict for case in cases if case.verdict]
    total = plural(len(cases), "case")
    if not verdicts:
        return f"The answers to {total} are below."
    if verdicts.count(Verdict.AGREE) == len(cases):
        return f"The verdict is agree in all {total}."
    present = [verdict for verdict in (Verdict.DISAGREE, Verdict.INCONCLUSIVE, Verdict.AGREE) if verdict in verdicts]
    counts = [f"{verdict} in {verdicts.count(verdict):,}" for verdict in present]
    if len(verdicts) < len(cases):
        counts.append(f"not sought in {len(cases) - len(verdicts):,}")
    return f"Of {total}, the verdict is {listed(counts)}."
