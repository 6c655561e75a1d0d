"""The items on one case's prior and likelihood.

A finding that is not flagged may only say why a check did not run. So a check counts as run only if it left numbers.
"""

from collections.abc import Sequence

from conjcheck.reports.content.checklist.items import Item, Status, Subject
from conjcheck.validation.results.records.advice import Finding, PriorCheck
from conjcheck.validation.results.records.case import CaseRecord

# Each subject's topics. The finding of the first that has one speaks for it.
TOPICS = {
    Subject.NORMALISATION: ("normalisation",),
    Subject.PRIOR: ("conflict",),
    Subject.PRIOR_PREDICTIVE: ("prior predictive",),
    Subject.SENSITIVITY: ("question", "vagueness", "sensitivity"),
    Subject.LIKELIHOOD: ("fit",),
}


def findings_on(subject: Subject, advice: PriorCheck) -> list[Finding]:
    return [finding for topic in TOPICS[subject] for finding in advice.findings if finding.topic == topic]


def _item(subject: Subject, advice: PriorCheck, *, has_run: bool, not_run: str) -> Item:
    findings = findings_on(subject, advice)
    flagged = [finding for finding in findings if finding.flagged]
    if flagged:
        return Item(subject, Status.NEEDS_LOOK, _first_of(flagged))
    if has_run and findings:
        return Item(subject, Status.PASSED, findings[0].sentence)
    return Item(subject, Status.NOT_RUN, findings[0].sentence if findings else not_run)


def _first_of(flagged: Sequence[Finding]) -> str:
    others = len(flagged) - 1
    if not others:
        return flagged[0].sentence
    return f"{flagged[0].sentence} {others} more {'finding is' if others == 1 else 'findings are'} below."


def _has_simulated_prior(advice: PriorCheck) -> bool:
    return any(finding.topic == "prior predictive" and finding.curves for finding in advice.findings)


def _has_varied_prior(advice: PriorCheck) -> bool:
    return any(other.shift is not None or other.probability is not None for other in advice.plausible)


def _of_prior(advice: PriorCheck) -> list[Item]:
    """A conjugate prior is tested for conflict. Any other is simulated from, and has a conflict only if one shows."""
    has_p_value = advice.conflict_p is not None
    conflict = _item(Subject.PRIOR, advice, has_run=has_p_value, not_run="The prior was not held to any data.")
    if not findings_on(Subject.PRIOR_PREDICTIVE, advice):
        return [conflict]
    expected = _item(Subject.PRIOR_PREDICTIVE, advice, has_run=_has_simulated_prior(advice), not_run="")
    if expected.status is Status.PASSED:
        expected = expected._replace(text=f"{expected.text} That is not absurd.")
    return [expected] if conflict.status is Status.NOT_RUN else [conflict, expected]


def of_case(case: CaseRecord) -> list[Item]:
    """Returns no item where there is nothing to advise on: for a plan, a calibration, a stage or a bare pair."""
    if case.design or case.calibration or case.stage_of or (case.sameness and not case.exact):
        return []
    advice = case.prior_check
    if advice is None:
        return [Item(Subject.ADVICE, Status.NOT_RUN, case.advice_error or "No advice on them was worked out.")]

    items = [
        *_of_prior(advice),
        _item(Subject.SENSITIVITY, advice, has_run=_has_varied_prior(advice), not_run="No prior was varied."),
        _item(Subject.LIKELIHOOD, advice, has_run=bool(advice.fit), not_run="No data were replicated."),
    ]
    if any(finding.flagged for finding in findings_on(Subject.NORMALISATION, advice)):
        items.append(_item(Subject.NORMALISATION, advice, has_run=True, not_run=""))
    if case.advice_error:
        items.append(Item(Subject.ADVICE, Status.NOT_RUN, case.advice_error))
    return items
