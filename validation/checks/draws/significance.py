"""Turns tests into checks, with Bonferroni's adjustment for the number of statistics that were looked at."""

from collections.abc import Collection, Mapping
from typing import Literal

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.checks.draws.sizes import describe_failure
from conjcheck.validation.checks.draws.statistics import Test, Tester
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import DISAGREE_BELOW, Verdict, from_p

# A gross error must stand even if each ESS is too large by this factor.
_ESS_DISTRUST = 10


def as_checks(
    tests: list[Test], predicted: Collection[str] = (), share: float = 1.0, *, with_details: bool = True
) -> list[Check]:
    """A check for each test. Between them they have that `share` of the level. `predicted` names the forward draws."""
    multiplicity = sum(test.terms for test in tests) / share
    checks = []
    for test in tests:
        adjusted_p = min(1.0, multiplicity * test.p)
        outcome = from_p(adjusted_p)
        size, standard_error = test.size or (None, None)
        check = Check(
            kind=_kind_of(test, predicted),
            quantity=test.quantity,
            statistic=test.statistic,
            outcome=outcome,
            z=test.z,
            ess=None if test.statistic == "log evidence" else test.ess,
            adjusted_p=adjusted_p,
            value=size,
            value_error=standard_error,
            detail=describe_failure(test) if with_details and outcome is not Verdict.AGREE else None,
        )
        checks.append(check)
    return checks


def _kind_of(test: Test, predicted: Collection[str]) -> Literal["predictive", "moment", "evidence", "distribution"]:
    if test.quantity in predicted:
        return "predictive"
    if test.statistic in ("mean", "spread"):
        return "moment"
    if test.statistic == "log evidence":
        return "evidence"
    return "distribution"


def least_adjusted_p(tests: list[Test]) -> float:
    return min(1.0, sum(test.terms for test in tests) * min(test.p for test in tests))


def gross_error(
    tester: Tester, means: Mapping[str, Test], scores: Mapping[str, Array], *, separate: bool, share: float = 1.0
) -> Check:
    """Checks for an error too large for poor mixing to explain, in the quantities whose tests of `means` are given.

    At worst a chain is worth one draw. Chains that are not `separate`, but copies of each other, are worth one in all.
    """
    bars = tester.bars
    has_independent_chains = bars.is_plain and bars.scheme in ("chains", "many chains")
    least_ess = bars.chains if has_independent_chains else 1
    p_values = {}
    for name, mean in means.items():
        worst_ess = max(least_ess, mean.ess / _ESS_DISTRUST) if separate else 1
        p_values[name] = tester.gross_error_p(name, scores[name], worst_ess)
    worst = min(p_values, key=p_values.__getitem__)
    adjusted_p = min(1.0, len(p_values) * p_values[worst] / share)
    outcome = Verdict.DISAGREE if adjusted_p < DISAGREE_BELOW else Verdict.AGREE
    return Check(kind="diagnostic", quantity=worst, statistic="gross error", outcome=outcome, adjusted_p=adjusted_p)
