"""Judges what a probe of the model's density has found: a wild draw, unbalanced moves, or a missed mode or tail."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from conjcheck.validation.checks.draws.obstacles import copies
from conjcheck.validation.checks.draws.significance import as_checks, gross_error
from conjcheck.validation.checks.draws.statistics import Test, Tester
from conjcheck.validation.checks.invariance.missed_mass import check_missed_mode, check_missed_tail, unless_unbalanced
from conjcheck.validation.checks.invariance.probe import ROUNDED_AWAY, Orbits, Probe
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import by_variable


class Thoroughness(NamedTuple):
    """How far the checks go, which depends on whether a reference has judged the draws too."""

    # Whether these checks are the only ones, so that they must report all that they could not test.
    is_alone: bool
    # Their share of the usual level.
    share: float
    # Longer runs are thinned to about this many draws.
    most_draws: int
    # Up to this share of the draws may lack a density, and are replaced by others.
    most_lost: float


ALONE = Thoroughness(is_alone=True, share=1.0, most_draws=8000, most_lost=ROUNDED_AWAY)
# The reference's tests keep their own level, and have seen every draw, so a run of the usual length is enough. Lost
# draws leave a gap in a tail that these tests would take for a fault, and there is no need to risk that.
BESIDE_REFERENCE = Thoroughness(is_alone=False, share=0.25, most_draws=4000, most_lost=0.001)


@dataclass(frozen=True)
class InvarianceResult:
    checks: list[Check] = field(default_factory=list)
    # What was not looked at, each as a phrase.
    unchecked: list[str] = field(default_factory=list)


def check_against_density(probe: Probe, thoroughness: Thoroughness) -> InvarianceResult:
    if probe.wildest is None:
        return InvarianceResult(unchecked=[f"the density, since {probe.obstacle}"])
    if probe.orbits is None or probe.lost_share > thoroughness.most_lost:
        assert probe.lost_check
        if thoroughness.is_alone or probe.lost_check.outcome == Verdict.DISAGREE:
            return InvarianceResult([probe.lost_check])
        checks = as_checks([probe.wildest], share=thoroughness.share)
        return InvarianceResult(checks, ["the density, since it is zero or overflows at some of the draws"])

    unchecked = []
    if probe.lost:
        unchecked.append(f"{probe.lost:,} of the draws, at which the density is zero or overflows")
    if probe.afforded:
        unchecked.append(f"the density at all but {probe.afforded:,} of the draws, since it is slow")
    result = _check_along_moves(probe.orbits, probe.wildest, thoroughness)
    return replace(result, unchecked=[*unchecked, *result.unchecked])


def _check_along_moves(orbits: Orbits, wildest: Test, thoroughness: Thoroughness) -> InvarianceResult:
    """The test of the `wildest` draw shares the level of these checks."""
    names = orbits.names
    ess = orbits.ess
    selection = orbits.selection
    share = thoroughness.share
    bars = orbits.inspection.bars
    tester = Tester(bars)

    scores = {}
    tests = [wildest]
    entry_tested = {wildest.quantity: wildest.quantity}
    for name, (move, chosen_from) in selection.chosen.items():
        scores[name] = move.orbit.scores.reshape(orbits.shape)
        entry_tested[name] = names[move.coordinate]
        for test in tester.uniformity(name, scores[name]):
            tests.append(test._replace(terms=math.ceil(test.terms * chosen_from)))
    test_checks = as_checks(tests, share=share)
    for check in test_checks[1:]:
        if check.detail and len(names) > 1:
            check.detail += ", given the other parameters"

    missed_mode = check_missed_mode(orbits.missed, names, ess, share)
    means = {test.quantity: test for test in tests if test.statistic == "mean"}
    checks = [
        *test_checks,
        gross_error(tester, means, scores, separate=not copies(orbits.inspection, ess.min()), share=share),
        unless_unbalanced(missed_mode, test_checks, entry_tested, is_apart=orbits.missed.is_apart),
    ]
    if bars.weights is None:
        missed_tail = check_missed_tail(list(selection.chosen.values()), orbits.positions, names, ess, bars, share)
        checks.append(unless_unbalanced(missed_tail, test_checks, entry_tested))

    unchecked = []
    if thoroughness.is_alone and selection.untested:
        unchecked.append(by_variable([names[coordinate] for coordinate in selection.untested]))
    if thoroughness.is_alone and orbits.why_no_search:
        unchecked.append(f"other modes, since {orbits.why_no_search}")
    return InvarianceResult(checks, unchecked)
