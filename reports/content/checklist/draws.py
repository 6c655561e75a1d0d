"""The items on one case's draws, or on its calibration."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from conjcheck.analytic.core.phrases import sentence
from conjcheck.reports.content.checklist.items import (
    OF_MIXING,
    Item,
    Status,
    Subject,
    clause_as_sentence,
    fault_text,
    faults_among,
    from_checks,
    status_of,
    why_skipped,
)
from conjcheck.validation.decision.draws import caught_errors
from conjcheck.validation.decision.findings import simplest_faults
from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.limits import Resolutions
from conjcheck.validation.results.closeness import is_close, worst_error
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import OWN_DENSITY, Check
from conjcheck.validation.results.verdicts import MANY_DIVERGENCES
from conjcheck.validation.results.wording import plural

# The diagnostics that say how fine the tests were, and not whether the draws are right.
_RESOLUTIONS = ("resolution", "sd resolution", "reference resolution", "reference sd resolution")
# The subjects of diagnostics, by statistic. Any other goes with the tests of the draws.
_DIAGNOSTICS = {
    **dict.fromkeys(("mean error", "sd error", "coverage", "heavy tails"), Subject.ERRORS),
    **dict.fromkeys(OF_MIXING, Subject.MIXING),
    **dict.fromkeys(("missed mode", "missed region", "missed tail", "balance", "derived"), Subject.DENSITY),
    **dict.fromkeys(("simulations", "failures"), Subject.SIMULATIONS),
    "divergences": Subject.DIVERGENCES,
    "completion": Subject.COMPLETION,
}
# What a check of the model's code that passes has shown to be right, by its statistic.
_RIGHT_IN_MODEL = {
    "log density": "its log density",
    "finite differences": "its derivatives",
    "MAP": "its mode",
    "audit": "each logp against its forward draws",
    OWN_DENSITY: "the log density that came with the draws",
}


def subject_of(check: Check, basis: str | None) -> Subject:
    """`basis` is what the draws were held against."""
    if check.kind in ("density", "map"):
        return Subject.MODEL
    if check.kind == "rank":
        return Subject.RANKS
    if check.kind == "diagnostic" and check.statistic in _DIAGNOSTICS:
        return _DIAGNOSTICS[check.statistic]
    # Without a reference, the tests against the density are recorded under the kinds of those against one.
    if check.kind == "invariance" or (basis == "invariance" and check.outcome != "skipped"):
        return Subject.DENSITY
    return Subject.REFERENCE


def _by_subject(case: CaseRecord) -> dict[Subject, list[Check]]:
    checks = defaultdict(list)
    for check in case.checks:
        checks[subject_of(check, case.basis)].append(check)
    return checks


def telling_faults(checks: Sequence[Check]) -> list[Check]:
    """Returns the checks that best show what is wrong, as the first line of an answer chooses them."""
    faults = faults_among(check for check in checks if check.statistic not in _RESOLUTIONS)
    if faults and faults[0].kind == "density":
        return faults[:1]
    evidence = Evidence(checks)
    gross_error = evidence.failed("gross error")
    simplest = simplest_faults(evidence, gross_error.quantity if gross_error else None)
    return simplest or sorted(faults, key=lambda check: check.detail is None)[:1]


def _finding(checks: Sequence[Check]) -> str:
    faults = telling_faults(checks)
    if len(faults) > 1:
        return clause_as_sentence(", and ".join(str(check.detail) for check in faults))
    return fault_text(faults[0]) if faults else ""


def _has_tests(checks: Iterable[Check]) -> bool:
    return any(check.kind != "diagnostic" and check.outcome != "skipped" for check in checks)


def _are_too_few(case: CaseRecord) -> bool:
    return Evidence(case.checks).failed("least ESS") is not None


def _past_limit(case: CaseRecord, status: Status) -> Status:
    """A diagnostic can only leave a verdict in doubt. It has failed all the same, if the draws cannot be used."""
    return Status.FAILED if status.is_fault and not case.usable else status


def _of_model(checks: Sequence[Check]) -> Item:
    right = [_RIGHT_IN_MODEL.get(check.statistic, check.statistic) for check in checks if check.outcome != "skipped"]
    passed = f"These passed: {'; '.join(dict.fromkeys(right))}."
    if any(check.statistic == "audit" and check.outcome == "skipped" for check in checks):
        passed += " No audit of its logp was made."
    # Of the checks that a fit from elsewhere cannot get, its owner would miss the audit most.
    audit_first = sorted(checks, key=lambda check: check.statistic != "audit")
    return from_checks(Subject.MODEL, checks, passed=passed, not_run=why_skipped(audit_first, "it was not evaluated"))


def _of_reference(case: CaseRecord, checks: Sequence[Check]) -> Item:
    if finding := _finding(checks):
        return Item(Subject.REFERENCE, status_of(checks), finding)
    if not _has_tests(checks):
        reason = "the draws could not be tested" if case.exact else "there is no reference"
        return Item(Subject.REFERENCE, Status.NOT_RUN, sentence(reason))
    status = status_of(checks)
    text = f"No test against the {case.basis} posterior failed"
    if _are_too_few(case):
        return Item(Subject.REFERENCE, Status.NEEDS_LOOK, f"{text}, but there are too few effective draws to tell.")
    if case.resolution and case.sd_resolution:
        caught = caught_errors(Resolutions(case.resolution, case.sd_resolution))
        text += f", {'but only' if status.is_fault else 'and'} {caught} would have been caught"
    # A fit may be too short for the verdict agree, and still have small errors.
    is_enough = case.has_given_fit and case.usable
    return Item(Subject.REFERENCE, Status.PASSED if is_enough else status, f"{text}.")


def _of_density(case: CaseRecord, checks: Sequence[Check]) -> Item:
    if finding := _finding(checks):
        return Item(Subject.DENSITY, status_of(checks), finding)
    if not _has_tests(checks):
        return Item(Subject.DENSITY, Status.NOT_RUN, "The draws were not held to the model's density.")
    clauses = ["No test against the model's density failed"]
    if _are_too_few(case):
        return Item(Subject.DENSITY, Status.NEEDS_LOOK, f"{clauses[0]}, but there are too few effective draws to tell.")
    if any(check.statistic == "missed mode" for check in checks):
        clauses.append("a search found no mode that the draws missed")
    return Item(Subject.DENSITY, status_of(checks), f"{', and '.join(clauses)}.")


def _of_errors(case: CaseRecord, checks: Sequence[Check]) -> Item:
    assert case.mcmc
    status = status_of(checks)
    if not checks and worst_error(case.mcmc.parameters, "coverage"):
        status = Status.PASSED if is_close(case.mcmc.parameters) else Status.NEEDS_LOOK
    return Item(
        Subject.ERRORS, _past_limit(case, status), case.accuracy or "The errors of the draws were not measured."
    )


def least_ess(case: CaseRecord) -> tuple[float, str] | None:
    """Returns the smallest ESS that the report shows anywhere, and whose it is."""
    sizes = [(check.value, check.quantity) for check in case.checks if check.statistic == "least ESS" and check.value]
    sampled = case.mcmc.parameters if case.mcmc else {}
    sizes += [(summary.ess_bulk, name) for name, summary in sampled.items() if summary.ess_bulk]
    return min(sizes, default=None)


def _of_mixing(case: CaseRecord, checks: Sequence[Check]) -> Item:
    evidence = Evidence(checks)
    status = _past_limit(case, status_of(checks))
    if obstacle := evidence.failed("independence", "digits", "Pareto k"):
        return Item(Subject.MIXING, status, fault_text(obstacle))
    if length := evidence.failed("length"):
        return Item(Subject.MIXING, status, f"Chains of {plural(length.value or 0, 'draw')} are too short to tell.")
    clauses = []
    if r_hat := evidence.diagnostics.get("R-hat"):
        size = "undefined" if r_hat.value is None else f"{r_hat.value:.3f}"
        clauses.append(f"the largest R-hat is {size}, for {r_hat.quantity}")
    if slowest := least_ess(case):
        ess, name = slowest
        clauses.append(f"the least ESS is {ess:,.0f}, for {name}")
    if r_hat is None and not status.is_fault:
        return Item(Subject.MIXING, Status.NOT_RUN, "The draws have no R-hat, as they were not judged as chains.")
    return Item(Subject.MIXING, status, sentence(*clauses))


def _of_divergences(case: CaseRecord) -> Item:
    mcmc = case.mcmc
    assert mcmc
    if mcmc.divergences is None:
        return Item(Subject.DIVERGENCES, Status.NOT_RUN, "The draws carry no count of them.")
    if not mcmc.divergences:
        return Item(Subject.DIVERGENCES, Status.PASSED, "There were none.")
    draws = mcmc.chains * mcmc.draws
    text = f"{mcmc.divergences:,} of {draws:,} draws diverged"
    if mcmc.has_many_divergences:
        status = _past_limit(case, Status.NEEDS_LOOK)
        return Item(Subject.DIVERGENCES, status, f"{text}, which is over 1 in {MANY_DIVERGENCES}.")
    return Item(Subject.DIVERGENCES, Status.PASSED, f"{text}, which is within the limit of 1 in {MANY_DIVERGENCES}.")


def _of_calibration(case: CaseRecord, checks: dict[Subject, list[Check]]) -> list[Item]:
    assert case.calibration
    too_few = "There were too few simulations."
    ranks = from_checks(Subject.RANKS, checks[Subject.RANKS], passed="No test found them uneven.", not_run=too_few)
    resolutions = [check for check in checks[Subject.REFERENCE] if check.statistic in _RESOLUTIONS]
    against_exact = [check for check in checks[Subject.REFERENCE] if check.statistic not in _RESOLUTIONS]
    passed = "No test against the simulations' exact posteriors failed."
    posteriors = from_checks(
        Subject.REFERENCE, against_exact, passed=passed, not_run=why_skipped(against_exact, too_few)
    )

    count = f"There were {plural(case.calibration.simulations, 'simulation')}"
    if case.calibration.failed:
        count += f", of which {case.calibration.failed:,} could not be judged"
    caught = f"a mean off by {case.resolution:.2g} sd would have been caught" if case.resolution else None
    items = [ranks, posteriors]
    if conditions := checks[Subject.SIMULATIONS] + resolutions:
        items.append(Item(Subject.SIMULATIONS, status_of(conditions), sentence(count, caught)))
    if checks[Subject.MODEL]:
        items.append(_of_model(checks[Subject.MODEL]))
    return items


def of_case(case: CaseRecord) -> list[Item]:
    """Returns no item for a case that sampled nothing and did not fail."""
    checks = _by_subject(case)
    if case.calibration:
        return _of_calibration(case, checks)
    items = [Item(Subject.COMPLETION, Status.FAILED, fault_text(check)) for check in checks[Subject.COMPLETION][:1]]
    if case.mcmc is None:
        if status_of(checks[Subject.MODEL]) is not Status.NOT_RUN:
            items.append(_of_model(checks[Subject.MODEL]))
        return items
    on_model = _of_model(checks[Subject.MODEL])
    # The solver may find a fault that no check records, such as an improper posterior.
    if case.remedy and case.remedy.kind == "model" and not case.usable and not on_model.status.is_fault:
        on_model = Item(Subject.MODEL, Status.FAILED, case.remedy.step or case.remedy.sentence)
    items += [
        on_model,
        _of_reference(case, checks[Subject.REFERENCE]),
        _of_mixing(case, checks[Subject.MIXING]),
        _of_divergences(case),
    ]
    # A closed form's draws need no test against a density.
    if checks[Subject.DENSITY] or case.basis == "invariance":
        items.append(_of_density(case, checks[Subject.DENSITY]))
    # The posterior of a faulty model is no truth to measure errors from.
    if case.blame != "model":
        items.append(_of_errors(case, checks[Subject.ERRORS]))
    return items
