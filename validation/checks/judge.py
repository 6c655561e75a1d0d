"""The verdict on one set of draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.checks import diagnostics
from conjcheck.validation.checks.diagnostics import FEWEST_DRAWS, GOOD_R_HAT, LEAST_ESS, WORST_BLUR, WORST_R_HAT
from conjcheck.validation.checks.scores import (
    Precision,
    all_scores,
    invalid_draws,
    resolved,
    rounding_blur,
    uniform_scores,
)
from conjcheck.validation.checks.statistics import POWER_Z, Test, critical_z, dependence_test, uniformity_tests
from conjcheck.validation.results.records import Check, Sampled
from conjcheck.validation.results.verdicts import COARSEST_RESOLUTION, Verdict, from_p

# For each predicted column, its exact distribution and its draws.
type Predicted = Mapping[str, tuple[Distribution, Array]]


@dataclass
class Judgement:
    verdict: Verdict
    reason: str
    checks: list[Check]
    parameters: dict[str, Sampled] = field(default_factory=dict)
    predictive: dict[str, Sampled] = field(default_factory=dict)
    scores: dict[str, Array] = field(default_factory=dict)
    resolution: float | None = None
    # Nothing is suspect, and more of the same draws would sharpen the verdict.
    is_clean: bool = False


def _diagnostic(quantity: str, statistic: str, passed: bool, **details: Any) -> Check:
    outcome = Verdict.AGREE if passed else Verdict.INCONCLUSIVE
    return Check(kind="diagnostic", quantity=quantity, statistic=statistic, outcome=outcome, **details)


def _as_checks(tests: list[Test], predicted: Predicted) -> list[Check]:
    terms = sum(test.terms for test in tests)
    checks = []
    for test in tests:
        p = min(1.0, terms * test.p)
        kind: Any = "moment" if test.statistic in ("mean", "spread") else "distribution"
        checks.append(
            Check(
                kind="predictive" if test.quantity in predicted else kind,
                quantity=test.quantity,
                statistic=test.statistic,
                outcome=from_p(p),
                z=test.z,
                ess=test.ess,
                adjusted_p=p,
            )
        )
    return checks


def _tests(scores: Mapping[str, Array], independent: list[str]) -> list[Test]:
    tests = [test for name, uniform in scores.items() for test in uniformity_tests(name, uniform)]
    return tests + ([dependence_test({name: scores[name] for name in independent})] if len(independent) > 1 else [])


def _about(draws: float) -> str:
    return f"about {float(f'{draws:.2g}'):,.0f} draws in all"


def _difference(check: Check) -> str:
    subject = f"the {check.statistic}" + ("" if check.quantity == "joint distribution" else f" of {check.quantity}")
    return f"{subject} (z = {check.z:+.1f})"


def judge(posterior: Model, draws: Params, rng: np.random.Generator, predicted: Predicted | None = None) -> Judgement:
    """`draws` are shaped (chain, draw, ...), by variable."""
    predicted, precision = predicted or {}, Precision.of(draws)
    entries = flatten(posterior.variables, draws)
    chains, length = next(iter(entries.values())).shape
    if invalid := invalid_draws(posterior, draws, precision):
        name, problem = invalid
        check = Check(kind="diagnostic", quantity=name, statistic="support", outcome=Verdict.DISAGREE, detail=problem)
        return Judgement(Verdict.DISAGREE, f"The draws of {name} cannot be right: {problem}.", [check])
    parameters = {name: diagnostics.summarise(posterior.marginals[name], values) for name, values in entries.items()}
    if length < FEWEST_DRAWS:
        reason = (
            f"Chains of {length} draws are too short to tell; {_about(2000)}, shaped (chain, draw), would settle it."
        )
        return Judgement(
            Verdict.INCONCLUSIVE, reason, [_diagnostic("chains", "length", False, value=length)], parameters
        )

    scores, independent = all_scores(posterior, draws, precision, rng)
    own = list(scores)
    scores |= {name: uniform_scores(*pair, Precision(), rng) for name, pair in predicted.items()}
    if unscored := next((name for name, uniform in scores.items() if np.isnan(uniform).any()), None):
        reason = f"Some draws of {unscored} overflow, or are too close to an edge of the support to be judged."
        return Judgement(Verdict.INCONCLUSIVE, reason, [_diagnostic(unscored, "scores", False)], parameters)
    tests = _tests(scores, independent)
    checks = _as_checks(tests, predicted)
    predictive = {name: diagnostics.summarise(*pair, diagnose=False) for name, pair in predicted.items()}
    means = {test.quantity: test for test in tests if test.statistic == "mean"}
    for name, summary in (parameters | predictive).items():
        summary.z = means[name].z

    mean_ess = min(means[name].ess for name in own)
    slowest = min((t for t in tests if t.quantity in own and t.statistic in ("mean", "spread")), key=lambda t: t.ess)
    critical = critical_z(sum(test.terms for test in tests), mean_ess)
    resolution = (critical + POWER_Z) / np.sqrt(mean_ess)
    # At the ESS that would do, the t correction is small.
    needed = chains * length / mean_ess * 1.3 * ((critical_z(len(tests) * 4, 600) + POWER_Z) / COARSEST_RESOLUTION) ** 2
    obstacle = _obstacle(posterior, draws, precision, mean_ess, rng)
    r_hats = {name: summary.r_hat or np.inf for name, summary in parameters.items()}
    unmixed = max(r_hats, key=r_hats.__getitem__)
    # A parameter's own discrepancy explains itself better than a pivot's or a prediction's.
    ranked = sorted(checks, key=lambda check: (check.adjusted_p, -abs(check.z or 0)))
    worst = next((c for c in ranked if c.quantity in parameters and c.outcome == ranked[0].outcome), ranked[0])

    verdict, is_clean = Verdict.INCONCLUSIVE, False
    mixing = f"R-hat is {r_hats[unmixed]:.3f} for {unmixed}, and the least ESS is {slowest.ess:,.0f}"
    if obstacle:
        reason = f"The draws cannot be judged: {obstacle}."
    elif r_hats[unmixed] > WORST_R_HAT or slowest.ess < LEAST_ESS:
        reason = f"The chains have not mixed or are too short ({mixing}); it would take {_about(needed)}, or more."
    elif worst.outcome == Verdict.DISAGREE:
        verdict, reason = Verdict.DISAGREE, f"The draws differ from the exact answer in {_difference(worst)}."
    elif r_hats[unmixed] > GOOD_R_HAT:
        reason = f"The chains mix too slowly ({mixing}); {_about(max(needed, 4 * chains * length))} may settle it."
    elif worst.outcome == Verdict.INCONCLUSIVE:
        more = chains * length * max(2, ((critical + POWER_Z) / abs(worst.z or 1)) ** 2)
        reason = f"The result is borderline in {_difference(worst)}; {_about(max(more, needed))} would settle it."
    elif resolution > COARSEST_RESOLUTION:
        is_clean = True
        reason = f"The chains are too short to see a shift under {resolution:.2f} sd; {_about(needed)} would settle it."
    else:
        verdict, is_clean = Verdict.AGREE, True
        reason = f"The draws match the exact posterior, and a mean off by {resolution:.2g} sd would have been caught."
    if verdict is Verdict.INCONCLUSIVE:
        for check in checks:
            check.outcome = Verdict.INCONCLUSIVE if check.outcome == Verdict.DISAGREE else check.outcome
    checks += [
        _diagnostic("chains", "independence", not obstacle, detail=obstacle),
        _diagnostic(unmixed, "R-hat", r_hats[unmixed] <= GOOD_R_HAT, value=r_hats[unmixed], tolerance=GOOD_R_HAT),
        _diagnostic(slowest.quantity, "least ESS", slowest.ess >= LEAST_ESS, value=slowest.ess, tolerance=LEAST_ESS),
        _diagnostic(
            "chains", "resolution", resolution <= COARSEST_RESOLUTION, value=resolution, tolerance=COARSEST_RESOLUTION
        ),
    ]
    return Judgement(verdict, reason, checks, parameters, predictive, scores, float(resolution), is_clean)


def _obstacle(
    posterior: Model,
    draws: Params,
    precision: Precision,
    ess: float,
    rng: np.random.Generator,
) -> str | None:
    entries = flatten(posterior.variables, draws)
    clear = {name: resolved(posterior.marginals[name], values, precision) for name, values in entries.items()}
    for name, values in entries.items():
        if (chain := diagnostics.stuck_chain(values, clear[name])) is not None:
            return f"chain {chain + 1} is stuck at one value of {name}"
    blur = rounding_blur(posterior, draws, precision, rng)
    if blur > WORST_BLUR:
        return "they are stored with too few digits for a posterior this narrow"
    copies = (diagnostics.copied(values, clear[name], blur, ess) for name, values in entries.items())
    return next(filter(None, copies), None)


def with_control(posterior: Model, judgement: Judgement, size: int, rng: np.random.Generator) -> Judgement:
    """Puts exact draws through the same tests. If those fail too, the fault is ours and no verdict stands."""
    if not judgement.scores:
        return judgement
    # To vouch for a disagreement the control must be as sensitive as the run was.
    length = max(1000, min(size // 4, 50_000)) if judgement.verdict is Verdict.DISAGREE else 1000
    for _ in range(3):
        scores, independent = all_scores(posterior, posterior.sample((4, length), rng), Precision(), rng)
        scored = not any(np.isnan(uniform).any() for uniform in scores.values())
        p = min(check.adjusted_p or 0 for check in _as_checks(_tests(scores, independent), {})) if scored else 0
        if passed := from_p(p) is Verdict.AGREE:
            break
    judgement.checks.append(_diagnostic("exact draws", "control", passed, adjusted_p=p))
    if not passed:
        judgement.verdict = Verdict.INCONCLUSIVE
        judgement.reason = (
            "Independent exact draws fail the same checks, so this posterior is past what floats resolve."
        )
    return judgement
