"""Chooses which of several failed tests to report. One fault fails many tests, and the simplest explains it best."""

import math

from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

# Checks whose value is a share of the posterior that lies where no draw does.
_OF_MISSED_MASS = ("range", "missed tail", "missed region")
# So much missed mass is a plainer fault than the wrong mean, sd or dependence that follows from it.
_NOTABLE_MASS = 0.02
# Unless the draws are off by this much, in sds or as a share of the sd. That alone can leave such a mass unreached.
_GROSS_ERRORS = {"mean": 0.4, "spread": 0.25}


def simplest_finding(evidence: Evidence, quantity: str | None = None) -> str:
    """A clause for the simplest fault that explains the tests, or those of one `quantity`."""
    faults = simplest_faults(evidence, quantity)
    if not faults:
        return f"{quantity} lies far out in its tails"
    return ", and ".join(str(check.detail) for check in faults)


def simplest_faults(evidence: Evidence, quantity: str | None = None) -> list[Check]:
    """The checks that show that fault: missed mass; or a shift or a wrong spread, if one nearly explains the rest."""
    missed = notable_missed_mass(evidence)
    return [missed] if missed else _simplest_tests(evidence, quantity)


def consequences(evidence: Evidence) -> str | None:
    """Where the simplest fault is missed mass, a clause for any wrong mean or sd that follows in the same quantity."""
    missed = notable_missed_mass(evidence)
    if missed is None:
        return None
    errors = [str(check.detail) for check in _simplest_tests(evidence, missed.quantity) if check.kind == "moment"]
    return ", and ".join(errors) or None


def _simplest_tests(evidence: Evidence, quantity: str | None) -> list[Check]:
    # Only a test that has not passed has a detail.
    suspect = [check for check in evidence.tests if check.detail and quantity in (None, check.quantity)]
    if not suspect:
        return []
    candidates = _candidates(evidence, suspect)

    # A shift or a wrong spread explains a stretch that no draw reaches, however sure that test is.
    strongest_z = max((abs(check.z or 0) for check in candidates if check.statistic != "range"), default=0.0)
    # In the order in which they were made, the checks of parameters come before those of pivots made from them.
    candidate_ids = {id(check) for check in candidates}
    plain_errors = [check for check in evidence.checks if id(check) in candidate_ids and _is_plain_error(check)]
    for leading in plain_errors:
        if abs(leading.z or 0) > strongest_z / 2:
            return [check for check in plain_errors if check.quantity == leading.quantity]
    return [next((check for check in candidates if check.kind != "moment"), candidates[0])]


def notable_missed_mass(evidence: Evidence) -> Check | None:
    """The check that shows the most mass beyond all the draws, unless that is little or a gross error explains it."""
    for check in evidence.checks:
        is_gross = abs(check.value or 0) > _GROSS_ERRORS.get(check.statistic, math.inf)
        if is_gross and check.outcome == Verdict.DISAGREE:
            return None
    missed = []
    for check in evidence.checks:
        is_notable = check.statistic in _OF_MISSED_MASS and (check.value or 0) >= _NOTABLE_MASS
        if is_notable and check.outcome == Verdict.DISAGREE and check.detail:
            missed.append(check)
    return max(missed, key=lambda check: check.value or 0, default=None)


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
