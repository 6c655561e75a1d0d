"""Runs every check of one set of draws against a reference.

`examine` is the whole examination, `glance` a quick part of it, and `control` a check of the tests themselves.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.draws.drawn import Drawn, Predicted
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.checks.draws.accuracy import accuracy_checks, set_aside_heavy_tails, with_realised_errors
from conjcheck.validation.checks.draws.against_reference import evidence_tests, in_parameter_units, score_tests
from conjcheck.validation.checks.draws.dependence import untested_dependence
from conjcheck.validation.checks.draws.diagnostics import (
    divergence_checks,
    length_check,
    r_hat,
    r_hat_check,
    summarise,
    support_failure,
)
from conjcheck.validation.checks.draws.error_bars import ErrorBars
from conjcheck.validation.checks.draws.obstacles import Inspection, copies, inspect, obstacles
from conjcheck.validation.checks.draws.resolution import resolution_checks, stretch_gains
from conjcheck.validation.checks.draws.scores import Precision, all_scores, invalid_draws, radius_name, uniform_scores
from conjcheck.validation.checks.draws.significance import as_checks, gross_error, least_adjusted_p
from conjcheck.validation.checks.draws.statistics import Test, Tester
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import Verdict, from_p

# The control's exact draws stand in so many chains, whose length lies between the next two numbers.
_CONTROL_CHAINS = 4
_SHORTEST_CONTROL = 1000
_LONGEST_CONTROL = 50_000
# Exact draws fail by chance now and then, so the control has this many tries.
_CONTROL_TRIES = 3


@dataclass
class Examined:
    """All that was found of one set of draws. If they could not be tested, `scores` and `tests` are empty."""

    checks: list[Check]
    # Summaries of the draws of each parameter, and of each column of a new row.
    parameters: dict[str, Sampled] = field(default_factory=dict)
    predictive: dict[str, Sampled] = field(default_factory=dict)
    # By quantity, shaped (chain, draw). They are uniform if the draws are right.
    scores: dict[str, Array] = field(default_factory=dict)
    # The error bars that were used.
    kind: str | None = None
    # What the checks were made from, for pooling with other runs. The gains are those of `stretch_gains`.
    tests: list[Test] = field(default_factory=list)
    gains: dict[str, float] = field(default_factory=dict)
    # The largest errors in any parameter's normal score, which has a mean and an sd however heavy the tails.
    mean_error: float | None = None
    sd_error: float | None = None
    # What no test looked at, each as a phrase.
    unchecked: list[str] = field(default_factory=list)


def examine(
    reference: Reference,
    drawn: Drawn,
    rng: np.random.Generator,
    predicted: Predicted | None = None,
    diagnosed: Examined | None = None,
) -> Examined:
    """Checks draws against a reference. Any `predicted` draws are tested with them, under one correction.

    What was `diagnosed` of the same draws without a reference is not measured again.
    """
    precision = Precision.of(drawn.values)
    entries = reference.entries(drawn.values)
    if invalid := invalid_draws(reference, drawn.values, precision):
        return Examined([support_failure(*invalid), *divergence_checks(drawn)])

    inspection = inspect(reference, drawn, precision, rng)
    bars = inspection.bars
    earlier = diagnosed.parameters if diagnosed and diagnosed.kind == bars.kind else {}
    parameters = {}
    for name, values in entries.items():
        parameters[name] = summarise(reference.marginals[name], values, drawn, bars, earlier.get(name))
    parameters = with_realised_errors(parameters, reference, precision)
    # Only a few chains must each be long.
    fewest = FEWEST_DRAWS if bars.scheme == "chains" else math.ceil(FEWEST_DRAWS / bars.chains)
    run_checks = [*divergence_checks(drawn), length_check(bars.length, fewest)]
    if bars.length < fewest:
        return Examined(run_checks, parameters)
    return _examine_scores(reference, drawn, predicted or {}, precision, inspection, parameters, run_checks, rng)


def _examine_scores(
    reference: Reference,
    drawn: Drawn,
    predicted: Predicted,
    precision: Precision,
    inspection: Inspection,
    parameters: dict[str, Sampled],
    run_checks: list[Check],
    rng: np.random.Generator,
) -> Examined:
    """The rest of the examination, for draws that are valid and long enough. `run_checks` are the checks so far."""
    bars = inspection.bars
    posterior_scores, groups = all_scores(reference, drawn.values, precision, rng)
    if bars.may_be_nested:
        # The radius follows the likelihood, along which nested sampling's error grows with the dimension.
        radii = {radius_name(group) for group in groups}
        posterior_scores = {name: uniform for name, uniform in posterior_scores.items() if name not in radii}
    scores = dict(posterior_scores)
    for name, (distribution, values) in predicted.items():
        scores[name] = uniform_scores(distribution, values, Precision(), rng)
    if unscored := _first_unscored(scores):
        return Examined([Check.diagnostic(unscored, "scores", False), *run_checks], parameters)

    tester = Tester(bars, reference.cdf_error)
    entries = reference.entries(drawn.values)
    of_evidence, skipped = evidence_tests(reference, drawn)
    of_scores = score_tests(reference, tester, entries, scores, groups, rng)
    gains = stretch_gains(reference, drawn, posterior_scores)
    tests = in_parameter_units(reference, tester, of_scores, entries, parameters) + of_evidence
    means = {test.quantity: test for test in tests if test.statistic == "mean"}
    predictive = {name: summarise(distribution, values, drawn) for name, (distribution, values) in predicted.items()}

    least_ess = min(means[name].ess for name in posterior_scores)
    independence, *other_obstacles = obstacles(inspection, least_ess)
    separate = independence.outcome == Verdict.AGREE or not copies(inspection, least_ess)
    checks = [
        *as_checks(tests, predicted),
        *skipped,
        *run_checks,
        independence,
        *other_obstacles,
        gross_error(tester, {name: means[name] for name in parameters}, scores, separate=separate),
        *_mixing_checks(reference, bars, parameters, scores),
        *resolution_checks(tests, gains, reference.cdf_error().bias),
    ]
    # Where a test has failed, chance is no excuse for a wrong sd.
    if from_p(least_adjusted_p(tests)) is Verdict.AGREE:
        parameters, heavy_tails = set_aside_heavy_tails(parameters, reference)
        checks += heavy_tails
    return Examined(
        checks=[*checks, *accuracy_checks(parameters)],
        parameters=_with_z(parameters, means),
        predictive=_with_z(predictive, means),
        scores=scores,
        kind=bars.kind,
        tests=tests,
        gains=gains,
        mean_error=_largest_error(of_scores, "mean", parameters),
        sd_error=_largest_error(of_scores, "spread", parameters),
        unchecked=untested_dependence(reference, groups),
    )


def _first_unscored(scores: Mapping[str, Array]) -> str | None:
    """The first quantity with a draw that could not be scored."""
    return next((name for name, uniform in scores.items() if np.isnan(uniform).any()), None)


def _with_z(summaries: Mapping[str, Sampled], means: Mapping[str, Test]) -> dict[str, Sampled]:
    return {name: summary.model_copy(update={"z": means[name].z}) for name, summary in summaries.items()}


def _largest_error(tests: list[Test], statistic: str, parameters: Mapping[str, Sampled]) -> float:
    """The size of the largest error of one kind among the parameters, with its sign."""
    errors = []
    for test in tests:
        if test.statistic == statistic and test.quantity in parameters and test.size:
            errors.append(test.size[0])
    return max(errors, key=abs)


def _mixing_checks(
    reference: Reference, bars: ErrorBars, parameters: Mapping[str, Sampled], scores: Mapping[str, Array]
) -> list[Check]:
    """The check of the worst R-hat, unless the draws are independent. An R-hat that is undefined counts as infinite."""
    if bars.scheme == "independent":
        return []
    r_hats = {}
    for name, summary in parameters.items():
        # A discrete parameter may rightly never move, but its scores do.
        value = r_hat(scores[name], bars) if is_discrete(reference.marginals[name]) else summary.r_hat
        r_hats[name] = value or np.inf
    return [r_hat_check(r_hats)]


def glance(reference: Reference, drawn: Drawn, rng: np.random.Generator) -> Examined:
    """Runs only the tests of means and spreads, which are all that further runs of one sampler sharpen.

    Draws that cannot be scored get the whole examination, which says why.
    """
    precision = Precision.of(drawn.values)
    entries = reference.entries(drawn.values)
    if invalid_draws(reference, drawn.values, precision):
        return examine(reference, drawn, rng)
    scores, _ = all_scores(reference, drawn.values, precision, rng)
    if _first_unscored(scores):
        return examine(reference, drawn, rng)

    tester = Tester(inspect(reference, drawn, precision, rng).bars, reference.cdf_error)
    tests: list[Test] = []
    for name, uniform in scores.items():
        tests += tester.moments(name, uniform)
    # The tests' standard errors, which are in sds, stand in for the costlier ones of a full summary.
    standard_errors = {(test.quantity, test.statistic): test.size[1] for test in tests if test.size}
    parameters = {}
    for name, values in entries.items():
        summary = summarise(reference.marginals[name], values, drawn)
        if summary.sd is not None:
            summary.mcse_mean = summary.sd * standard_errors[name, "mean"]
            summary.mcse_sd = summary.sd * standard_errors[name, "spread"]
        parameters[name] = summary
    parameters = with_realised_errors(parameters, reference, precision)
    return Examined([], parameters, tests=in_parameter_units(reference, tester, tests, entries, parameters))


def control(reference: Reference, examined: Examined, rng: np.random.Generator) -> list[Check]:
    """Puts exact draws through the same tests. If those fail too, the fault is ours and no verdict stands."""
    if not examined.scores:
        return []
    disagrees = any(check.outcome == Verdict.DISAGREE for check in examined.checks)
    has_passed = not disagrees and from_p(least_adjusted_p(examined.tests)) is Verdict.AGREE
    # A solved model's draws are costly, and a fit that has passed the tests shows just as well that they can be passed.
    if has_passed and reference.source == "model":
        return []
    length = _SHORTEST_CONTROL
    if disagrees:
        # To vouch for a disagreement the control must be as sensitive as the run was.
        draw_count = next(iter(examined.scores.values())).size
        length = max(_SHORTEST_CONTROL, min(draw_count // _CONTROL_CHAINS, _LONGEST_CONTROL))
    for _ in range(_CONTROL_TRIES):
        adjusted_p = _p_of_exact_draws(reference, length, rng)
        passed = from_p(adjusted_p) is Verdict.AGREE
        if passed:
            break
    return [Check.diagnostic("exact draws", "control", passed, adjusted_p=adjusted_p)]


def _p_of_exact_draws(reference: Reference, length: int, rng: np.random.Generator) -> float:
    """The least adjusted p-value of fresh draws from the reference. It is zero if they cannot even be scored."""
    exact = Drawn(reference.resample((_CONTROL_CHAINS, length), rng), "independent")
    scores, groups = all_scores(reference, exact.values, Precision(), rng)
    if _first_unscored(scores):
        return 0.0
    tester = Tester(ErrorBars(exact), reference.cdf_error)
    return least_adjusted_p(score_tests(reference, tester, reference.entries(exact.values), scores, groups, rng))
