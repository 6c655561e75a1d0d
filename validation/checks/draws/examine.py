"""Every check of one set of draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.draws.drawn import Drawn, Predicted
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.checks.draws.accuracy import accuracy_checks, add_realised_errors, set_aside_heavy_tails
from conjcheck.validation.checks.draws.dependence import Groups, dependence_tests, untested_dependence
from conjcheck.validation.checks.draws.diagnostics import r_hat, summarise
from conjcheck.validation.checks.draws.error_bars import ErrorBars, Precise
from conjcheck.validation.checks.draws.obstacles import copies, inspect, obstacles
from conjcheck.validation.checks.draws.resolution import resolution_checks, stretch_gains
from conjcheck.validation.checks.draws.scores import (
    RADIUS,
    Precision,
    all_scores,
    invalid_draws,
    uniform_scores,
)
from conjcheck.validation.checks.draws.sizes import in_own_units, worded
from conjcheck.validation.checks.draws.statistics import ERROR_GAIN, Test, Tester
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import DISAGREE_BELOW, GOOD_R_HAT, SUSPECT_BELOW, Verdict, from_p

_KINDS: dict[str, Any] = {"mean": "moment", "spread": "moment", "log evidence": "evidence"}
_TAIL_DRAWS = 10_000


@dataclass
class Examined:
    checks: list[Check]
    parameters: dict[str, Sampled] = field(default_factory=dict)
    predictive: dict[str, Sampled] = field(default_factory=dict)
    scores: dict[str, Array] = field(default_factory=dict)
    kind: str | None = None
    # What the checks were made from, for pooling with other runs.
    tests: list[Test] = field(default_factory=list)
    gains: dict[str, float] = field(default_factory=dict)
    # The largest in any parameter's normal score, which has a mean and an sd however heavy the tails.
    mean_error: float | None = None
    sd_error: float | None = None
    # What no test looked at, each as a phrase.
    unchecked: list[str] = field(default_factory=list)


def as_checks(tests: list[Test], predicted: Predicted, share: float = 1.0) -> list[Check]:
    """The tests have that `share` of the level between them."""
    terms, checks = sum(test.terms for test in tests) / share, []
    for test in tests:
        p, (size, error) = min(1.0, terms * test.p), test.size or (None, None)
        checks.append(
            Check(
                kind="predictive" if test.quantity in predicted else _KINDS.get(test.statistic, "distribution"),
                quantity=test.quantity,
                statistic=test.statistic,
                outcome=from_p(p),
                z=test.z,
                ess=None if test.statistic == "log evidence" else test.ess,
                adjusted_p=p,
                value=size,
                value_error=error,
                detail=None if from_p(p) is Verdict.AGREE else worded(test),
            )
        )
    return checks


def _least_adjusted_p(tests: list[Test]) -> float:
    return min(1.0, sum(test.terms for test in tests) * min(test.p for test in tests))


def _distances(reference: Reference, name: str, values: Array) -> Array | None:
    """From the true mean, in true sds."""
    marginal, true = reference.marginals[name], reference.described[name]
    if not true["sd"] or is_discrete(marginal):
        return None
    with np.errstate(over="ignore"):
        return np.abs(comparable(marginal, values) - true["mean"]) / true["sd"]


def _tests(
    reference: Reference,
    tester: Tester,
    entries: Mapping[str, Array],
    scores: Mapping[str, Array],
    groups: Groups,
    rng: np.random.Generator,
) -> list[Test]:
    tests = []
    resampled = cache(lambda: reference.entries(reference.resample(_TAIL_DRAWS, rng)))
    for name, uniform in scores.items():
        distances = _distances(reference, name, entries[name]) if name in entries else None
        mean, spread, *others = tester.uniformity(name, uniform, distances)
        tests += [mean, spread, *others]
        # Weighted draws reach a tail as often as their proposal does, and a rare state may be slow to reach.
        if name in entries and tester.bars.weights is None and not is_discrete(reference.marginals[name]):
            ess = min(mean.ess, spread.ess)
            ends = np.array([uniform.min(), 1 - uniform.max()])
            if reference.weighting and tester.range(name, ends, ess).p < SUSPECT_BELOW:
                # Its CDF is extrapolated in the tails, so its own draws must show the mass too.
                theirs, own = resampled()[name], entries[name]
                ends = np.minimum(ends, [np.mean(theirs < own.min()), np.mean(theirs > own.max())])
            tests.append(tester.range(name, ends, ess))
    return tests + dependence_tests(reference, tester, scores, groups, rng)


def _sized(
    reference: Reference, tester: Tester, tests: list[Test], entries: Mapping[str, Array], found: Mapping[str, Sampled]
) -> list[Test]:
    """Parameters' errors in their own units. A plain shift of a skewed one is not counted as a wrong spread too."""
    sized = [
        in_own_units(t, reference.described[t.quantity], found[t.quantity]) if t.quantity in found else t for t in tests
    ]
    for i, mean in enumerate(sized):
        name = mean.quantity
        if mean.statistic != "mean" or name not in found or mean.p > DISAGREE_BELOW / len(tests):
            continue
        marginal, exact_mean, sampled_mean = (
            reference.marginals[name],
            reference.described[name]["mean"],
            found[name].mean,
        )
        if exact_mean is None or sampled_mean is None or is_discrete(marginal):
            continue
        moved_back = uniform_scores(
            marginal, entries[name] + exact_mean - sampled_mean, Precision(), np.random.default_rng(0)
        )
        spread = tester.moments(name, moved_back)[1]
        if abs(spread.z) < abs(sized[i + 1].z):
            sized[i + 1] = spread._replace(size=sized[i + 1].size)
    return sized


def _evidence(reference: Reference, drawn: Drawn) -> tuple[list[Test], list[Check]]:
    """The test of a sampler's log evidence, or the check that says why there is none."""
    if drawn.log_evidence is None:
        return [], []
    (estimate, error), exact = drawn.log_evidence, reference.log_evidence()
    if exact is None:
        why = "the reference has no evidence: its prior is improper, or it did not come from an update"
        return [], [Check(kind="evidence", quantity="model", statistic="log evidence", outcome="skipped", detail=why)]
    # A weighted reference's bound is about three of its standard errors.
    theirs = reference.weighting.log_evidence_error / 3 if reference.weighting else 0.0
    allowed = np.hypot(error, theirs) + ERROR_GAIN * reference.cdf_error().bias + 1e-9 * (1 + abs(exact))
    # A sampler's standard error is an estimate too.
    return [
        Test("model", "log evidence", (estimate - exact) / allowed, Precise(1, 100), 1, (estimate - exact, error))
    ], []


def _mixing(
    reference: Reference, bars: ErrorBars, found: Mapping[str, Sampled], scores: Mapping[str, Array]
) -> list[Check]:
    if bars.scheme == "independent":
        return []
    # A discrete parameter may rightly never move, but its scores do.
    r_hats = {
        name: (r_hat(scores[name], bars) if is_discrete(reference.marginals[name]) else summary.r_hat) or np.inf
        for name, summary in found.items()
    }
    name = max(r_hats, key=r_hats.__getitem__)
    return [Check.diagnostic(name, "R-hat", r_hats[name] <= GOOD_R_HAT, value=r_hats[name], tolerance=GOOD_R_HAT)]


def gross_error(
    tester: Tester, means: Mapping[str, Test], scores: Mapping[str, Array], *, separate: bool, share: float = 1.0
) -> Check:
    """At worst a chain is worth one draw, and chains that are not `separate` are worth one in all."""
    bars = tester.bars
    least = bars.chains if separate and bars.scheme in ("chains", "many chains") and bars.kind == bars.scheme else 1
    found = {
        name: tester.gross(name, scores[name], max(least, separate * test.ess / 10)) for name, test in means.items()
    }
    name = min(found, key=found.__getitem__)
    p = min(1.0, len(found) * found[name] / share)
    outcome = Verdict.DISAGREE if p < DISAGREE_BELOW else Verdict.AGREE
    return Check(kind="diagnostic", quantity=name, statistic="gross error", outcome=outcome, adjusted_p=p)


def examine(
    reference: Reference, drawn: Drawn, rng: np.random.Generator, predicted: Predicted | None = None
) -> Examined:
    predicted, precision, entries = predicted or {}, Precision.of(drawn.values), reference.entries(drawn.values)
    counted = [Check.diagnostic("chains", "divergences", True, value=drawn.divergences)] * (
        drawn.divergences is not None
    )
    if invalid := invalid_draws(reference, drawn.values, precision):
        name, problem = invalid
        check = Check(kind="diagnostic", quantity=name, statistic="support", outcome=Verdict.DISAGREE, detail=problem)
        return Examined([check, *counted])
    inspection = inspect(reference, drawn, precision, rng)
    bars, tester = inspection.bars, Tester(inspection.bars, reference.cdf_error)
    parameters = {name: summarise(reference.marginals[name], values, drawn, bars) for name, values in entries.items()}
    add_realised_errors(parameters, reference, precision)
    fewest = FEWEST_DRAWS if bars.scheme == "chains" else -(-FEWEST_DRAWS // bars.chains)
    counted.append(Check.diagnostic("chains", "length", bars.length >= fewest, value=bars.length, tolerance=fewest))
    if bars.length < fewest:
        return Examined(counted, parameters)

    own, groups = all_scores(reference, drawn.values, precision, rng)
    if bars.may_be_nested:
        # The radius follows the likelihood, along which nested sampling's error grows with the dimension.
        own = {name: uniform for name, uniform in own.items() if not name.startswith(RADIUS)}
    scores = own | {name: uniform_scores(*pair, Precision(), rng) for name, pair in predicted.items()}
    if unscored := next((name for name, uniform in scores.items() if np.isnan(uniform).any()), None):
        return Examined([Check.diagnostic(unscored, "scores", False), *counted], parameters)
    evidence, unchecked = _evidence(reference, drawn)
    of_scores = _tests(reference, tester, entries, scores, groups, rng)
    gains = stretch_gains(reference, drawn, own)
    tests = _sized(reference, tester, of_scores, entries, parameters) + evidence
    predictive = {name: summarise(*pair, drawn) for name, pair in predicted.items()}
    means = {test.quantity: test for test in tests if test.statistic == "mean"}
    for name, summary in (parameters | predictive).items():
        summary.z = means[name].z

    least_ess = min(means[name].ess for name in own)
    independence, *others = obstacles(inspection, least_ess)
    separate = independence.outcome == Verdict.AGREE or not copies(inspection, least_ess)
    checks = [
        *as_checks(tests, predicted),
        *unchecked,
        *counted,
        independence,
        *others,
        gross_error(tester, {name: means[name] for name in parameters}, scores, separate=separate),
        *_mixing(reference, bars, parameters, scores),
        *resolution_checks(tests, gains, reference.cdf_error().bias),
    ]
    # Where a test has failed, chance is no excuse for a wrong sd.
    if from_p(_least_adjusted_p(tests)) is Verdict.AGREE:
        checks += set_aside_heavy_tails(parameters, reference)
    checks += accuracy_checks(parameters)
    errors = (
        max((t.size[0] for t in of_scores if t.statistic == statistic and t.quantity in parameters and t.size), key=abs)
        for statistic in ("mean", "spread")
    )
    mean_error, sd_error = errors
    untested = untested_dependence(reference, groups)
    return Examined(checks, parameters, predictive, scores, bars.kind, tests, gains, mean_error, sd_error, untested)


def glance(reference: Reference, drawn: Drawn, rng: np.random.Generator) -> Examined:
    """The tests of means and spreads alone, which are all that further runs of one sampler sharpen."""
    precision, entries = Precision.of(drawn.values), reference.entries(drawn.values)
    if invalid_draws(reference, drawn.values, precision):
        return examine(reference, drawn, rng)
    scores, _ = all_scores(reference, drawn.values, precision, rng)
    if any(np.isnan(uniform).any() for uniform in scores.values()):
        return examine(reference, drawn, rng)
    tester = Tester(inspect(reference, drawn, precision, rng).bars, reference.cdf_error)
    tests = [test for name, uniform in scores.items() for test in tester.moments(name, uniform)]
    errors, found = {(test.quantity, test.statistic): test.size[1] for test in tests if test.size}, {}
    for name, values in entries.items():
        found[name] = summary = summarise(reference.marginals[name], values, drawn)
        if summary.sd is not None:
            summary.mcse_mean, summary.mcse_sd = (summary.sd * errors[name, each] for each in ("mean", "spread"))
    add_realised_errors(found, reference, precision)
    return Examined([], found, tests=_sized(reference, tester, tests, entries, found))


def control(reference: Reference, examined: Examined, rng: np.random.Generator) -> list[Check]:
    """Puts exact draws through the same tests. If those fail too, the fault is ours and no verdict stands."""
    if not examined.scores:
        return []
    # To vouch for a disagreement the control must be as sensitive as the run was.
    failed = any(check.outcome == Verdict.DISAGREE for check in examined.checks)
    length = max(1000, min(next(iter(examined.scores.values())).size // 4, 50_000)) if failed else 1000
    for _ in range(3):
        exact = Drawn(reference.resample((4, length), rng), "independent")
        scores, groups = all_scores(reference, exact.values, Precision(), rng)
        p = 0.0
        if not any(np.isnan(uniform).any() for uniform in scores.values()):
            tester = Tester(ErrorBars(exact), reference.cdf_error)
            p = _least_adjusted_p(_tests(reference, tester, reference.entries(exact.values), scores, groups, rng))
        if passed := from_p(p) is Verdict.AGREE:
            break
    return [Check.diagnostic("exact draws", "control", passed, adjusted_p=p)]
