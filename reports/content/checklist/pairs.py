"""The items on two models, or two fits, that were compared."""

from collections import defaultdict
from collections.abc import Sequence

from conjcheck.analytic.core.phrases import listed
from conjcheck.reports.content.checklist.items import (
    OF_MIXING,
    Item,
    Status,
    Subject,
    fault_text,
    faults_among,
    from_checks,
    status_of,
    why_skipped,
)
from conjcheck.validation.decision.draws import caught_errors
from conjcheck.validation.limits import Resolutions
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.records.sameness import LEFT_OUT, Sameness
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import MOST_NAMED

# By a check's statistic. Any other goes with the tests of the posteriors.
_SUBJECTS = {
    **dict.fromkeys(("matched", "paired", "labels", "scale"), Subject.VARIABLES),
    **dict.fromkeys(OF_MIXING, Subject.MIXING),
    **dict.fromkeys(("log density", LEFT_OUT), Subject.LOG_DENSITIES),
    "finite differences": Subject.GRADIENTS,
    "derived": Subject.DERIVED,
    "completion": Subject.COMPLETION,
}


def _of_variables(sameness: Sameness, checks: Sequence[Check]) -> Item:
    if faults_among(checks) or sameness.step is None:
        return Item(Subject.VARIABLES, Status.NEEDS_LOOK, "They could not all be matched with certainty.")
    matched = list(sameness.names) or list(dict.fromkeys(name.partition("[")[0] for name in sameness.shifts))
    if not matched:
        return Item(Subject.VARIABLES, Status.NOT_RUN, "No variable was matched.")
    return Item(Subject.VARIABLES, Status.PASSED, f"Both have {listed(matched, MOST_NAMED)}.")


def _of_log_densities(sameness: Sameness, checks: Sequence[Check]) -> Item:
    fault = "They differ by more than a constant"
    if any(check.statistic == LEFT_OUT for check in checks):
        fault = "One is the other with a term left out"
    if sameness.variables:
        fault += f", in {listed(sameness.variables, MOST_NAMED)}"
    return from_checks(
        Subject.LOG_DENSITIES,
        checks,
        passed=f"They differ at most by a constant, at {sameness.points:,} points.",
        not_run="They could not be compared point by point.",
        fault=f"{fault}.",
    )


def _of_posteriors(case: CaseRecord, sameness: Sameness, checks: Sequence[Check]) -> Item:
    tests = [check for check in checks if check.kind != "diagnostic" and check.outcome != "skipped"]
    if faults := faults_among(checks):
        worst = max(faults, key=lambda check: (check.outcome == Verdict.DISAGREE, abs(check.z or check.value or 0)))
        return Item(
            Subject.POSTERIORS,
            status_of(checks),
            f"The test of the {worst.statistic} did not pass for {worst.quantity}.",
        )
    if not tests:
        was_decided = sameness.step in ("densities", "gradients")
        reason = "The densities settled the question." if was_decided else "They could not be compared."
        return Item(Subject.POSTERIORS, Status.NOT_RUN, reason)
    text = "No test found a difference"
    if case.resolution and case.sd_resolution:
        text += f", and {caught_errors(Resolutions(case.resolution, case.sd_resolution))} would have been caught"
    # The verdict holds that resolution to its aim, and no check does.
    is_too_coarse = case.verdict is Verdict.INCONCLUSIVE and not faults_among(case.checks)
    return Item(Subject.POSTERIORS, Status.NEEDS_LOOK if is_too_coarse else Status.PASSED, f"{text}.")


def _of_mixing(checks: Sequence[Check]) -> Item:
    fault = ""
    if faults := faults_among(checks):
        worst = faults[0]
        fault = fault_text(worst)
        if worst.statistic in ("R-hat", "least ESS") and worst.value:
            fault = f"The {worst.statistic} is {worst.value:.4g} for {worst.quantity}, {worst.detail}."
    passed = "No diagnostic of either sample is past its limit."
    return from_checks(Subject.MIXING, checks, passed=passed, not_run="It was not measured.", fault=fault)


def of_case(case: CaseRecord, sameness: Sameness) -> list[Item]:
    checks = defaultdict(list)
    for check in case.checks:
        checks[_SUBJECTS.get(check.statistic, Subject.POSTERIORS)].append(check)
    items = [Item(Subject.COMPLETION, Status.FAILED, fault_text(check)) for check in checks[Subject.COMPLETION][:1]]
    if not items or sameness.step:
        items.append(_of_variables(sameness, checks[Subject.VARIABLES]))
    items.append(_of_posteriors(case, sameness, checks[Subject.POSTERIORS]))
    if checks[Subject.MIXING]:
        items.append(_of_mixing(checks[Subject.MIXING]))
    for check in faults_among(checks[Subject.DERIVED]):
        items.append(Item(Subject.DERIVED, Status.NEEDS_LOOK, f"The two compute {check.quantity} differently."))
    if case.model == "two fits":
        return items
    gradients = checks[Subject.GRADIENTS]
    not_run = why_skipped(gradients, "they are compared only where the densities agree")
    items.append(_of_log_densities(sameness, checks[Subject.LOG_DENSITIES]))
    items.append(from_checks(Subject.GRADIENTS, gradients, passed="No fault was found in either.", not_run=not_run))
    return items
