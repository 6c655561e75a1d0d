"""Chooses which of several failed tests to report. One fault fails many tests, and the simplest explains it best."""

import math

from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict


def simplest_finding(evidence: Evidence, quantity: str | None = None) -> str:
    """A clause for the simplest fault that explains the tests: a shift or a wrong spread, if one nearly does.

    Given a `quantity`, it starts from the tests of that one alone.
    """
    # Only a test that has not passed has a detail.
    suspect = [check for check in evidence.tests if check.detail and quantity in (None, check.quantity)]
    if not suspect:
        return f"{quantity} lies far out in its tails"
    candidates = _candidates(evidence, suspect)

    # A shift or a wrong spread explains a stretch that no draw reaches, however sure that test is.
    strongest_z = max((abs(check.z or 0) for check in candidates if check.statistic != "range"), default=0.0)
    # In the order in which they were made, the checks of parameters come before those of pivots made from them.
    candidate_ids = {id(check) for check in candidates}
    plain_errors = [check for check in evidence.checks if id(check) in candidate_ids and _is_plain_error(check)]
    for leading in plain_errors:
        if abs(leading.z or 0) > strongest_z / 2:
            return ", and ".join(str(check.detail) for check in plain_errors if check.quantity == leading.quantity)
    return str(next((check for check in candidates if check.kind != "moment"), candidates[0]).detail)


def _candidates(evidence: Evidence, suspect: list[Check]) -> list[Check]:
    """The tests that are worth reporting, the most telling first."""
    failing = [check for check in suspect if check.outcome == suspect[0].outcome]
    # A reference gives an error in the parameter's own terms, so its tests are preferred, even of another quantity.
    if all(check.kind == "invariance" for check in failing):
        failing += [check for check in evidence.tests if check.outcome == Verdict.DISAGREE]
    against_reference = [check for check in failing if check.kind != "invariance"]
    if against_reference:
        failing = against_reference
    # One wild draw says nothing of the rest, and a parameter explains itself better than a prediction does.
    informative = [check for check in failing if check.kind != "predictive" and check.statistic != "most extreme draw"]
    return informative or failing


def _is_plain_error(check: Check) -> bool:
    """Whether a mean or a spread is off in the parameter's own units too, and in the same direction as its scores."""
    size = (check.value or 0) * math.copysign(1, check.z or 0)
    return check.kind == "moment" and size > 2 * (check.value_error or 0)
