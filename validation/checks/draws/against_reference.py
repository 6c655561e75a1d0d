"""The tests that draws are put to when there is a reference: of each quantity, of each pair, and of the log evidence.

`entries` are the parameters' draws, and `scores` the uniform scores of those and of any other quantities. Both are by
name, and shaped (chain, draw).
"""

from collections.abc import Mapping
from functools import cache

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.dependence import dependence_tests
from conjcheck.validation.checks.draws.error_bars import EffectiveSize
from conjcheck.validation.checks.draws.scores import PivotGroups, Precision, uniform_scores
from conjcheck.validation.checks.draws.sizes import in_own_units
from conjcheck.validation.checks.draws.statistics import ERROR_GAIN, Test, Tester
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import DISAGREE_BELOW, SUSPECT_BELOW

# The draws from a weighted reference that must confirm a tail that seems to be missed.
_TAIL_DRAWS = 10_000
# A sampler's standard error of its log evidence is an estimate too, and is given this many degrees of freedom.
_EVIDENCE_DF = 100


def score_tests(
    reference: Reference,
    tester: Tester,
    entries: Mapping[str, Array],
    scores: Mapping[str, Array],
    groups: PivotGroups,
    rng: np.random.Generator,
) -> list[Test]:
    """Tests that each quantity's scores are uniform, and then that the quantities depend on each other rightly."""

    @cache
    def reference_draws() -> Mapping[str, Array]:
        return reference.entries(reference.resample(_TAIL_DRAWS, rng))

    tests = []
    for name, uniform in scores.items():
        distances = _distances(reference, name, entries[name]) if name in entries else None
        mean, spread, *others = tester.uniformity(name, uniform, distances)
        tests += [mean, spread, *others]
        # Weighted draws reach a tail as often as their proposal does, and a rare state may be slow to reach.
        if name not in entries or tester.bars.weights is not None or is_discrete(reference.marginals[name]):
            continue
        ess = min(mean.ess, spread.ess)
        end_masses = np.array([uniform.min(), 1 - uniform.max()])
        if reference.weighting and tester.range(name, end_masses, ess).p < SUSPECT_BELOW:
            # Its CDF is extrapolated in the tails, so its own draws must show the mass too.
            confirming = reference_draws()[name]
            shares_beyond = [np.mean(confirming < entries[name].min()), np.mean(confirming > entries[name].max())]
            end_masses = np.minimum(end_masses, shares_beyond)
        tests.append(tester.range(name, end_masses, ess))
    return tests + dependence_tests(reference, tester, scores, groups, rng)


def _distances(reference: Reference, name: str, values: Array) -> Array | None:
    """Each draw's distance from the true mean, in true sds. None for an entry that is discrete, or has no sd."""
    marginal = reference.marginals[name]
    exact = reference.described[name]
    if not exact["sd"] or is_discrete(marginal):
        return None
    with np.errstate(over="ignore"):
        return np.abs(comparable(marginal, values) - exact["mean"]) / exact["sd"]


def in_parameter_units(
    reference: Reference,
    tester: Tester,
    tests: list[Test],
    entries: Mapping[str, Array],
    summaries: Mapping[str, Sampled],
) -> list[Test]:
    """The tests, with each parameter's errors in its own units. The test of a spread must follow that of its mean.

    Shifting a skewed parameter changes the spread of its normal scores too. So where a mean fails, the spread is tested
    again with the shift taken out, and the milder result stands.
    """
    sized = []
    for test in tests:
        if test.quantity in summaries:
            test = in_own_units(test, reference.described[test.quantity], summaries[test.quantity])
        sized.append(test)
    for index, test in enumerate(tests):
        name = test.quantity
        if test.statistic != "mean" or name not in summaries or test.p > DISAGREE_BELOW / len(tests):
            continue
        spread = sized[index + 1]
        recentred = _recentred_spread(reference, tester, name, entries[name], summaries[name])
        if recentred is not None and abs(recentred.z) < abs(spread.z):
            sized[index + 1] = recentred._replace(size=spread.size)
    return sized


def _recentred_spread(reference: Reference, tester: Tester, name: str, values: Array, summary: Sampled) -> Test | None:
    """The test of the spread of draws that are shifted to the exact mean. None if they cannot be."""
    marginal = reference.marginals[name]
    exact_mean = reference.described[name]["mean"]
    if exact_mean is None or summary.mean is None or is_discrete(marginal):
        return None
    uniform = uniform_scores(marginal, values + exact_mean - summary.mean, Precision(), np.random.default_rng(0))
    _, spread = tester.moments(name, uniform)
    return spread


def evidence_tests(reference: Reference, drawn: Drawn) -> tuple[list[Test], list[Check]]:
    """If the sampler gave a log evidence, returns its test, or else a check that says why there is none."""
    if drawn.log_evidence is None:
        return [], []
    estimate, standard_error = drawn.log_evidence
    exact = reference.log_evidence()
    if exact is None:
        reason = "the reference has no evidence, which needs a proper prior and a density with all its constants"
        skipped = Check(kind="evidence", quantity="model", statistic="log evidence", outcome="skipped", detail=reason)
        return [], [skipped]
    # A weighted reference's bound is about three of its standard errors.
    reference_error = reference.weighting.log_evidence_error / 3 if reference.weighting else 0.0
    chance_error = np.hypot(standard_error, reference_error)
    total_error = chance_error + ERROR_GAIN * reference.cdf_error().bias + 1e-9 * (1 + abs(exact))
    miss = estimate - exact
    test = Test(
        "model", "log evidence", miss / total_error, EffectiveSize(1, _EVIDENCE_DF), size=(miss, standard_error)
    )
    return [test], []
