"""Every check of one set of draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Reference
from conjcheck.validation.checks import diagnostics
from conjcheck.validation.checks.diagnostics import FEWEST_DRAWS, WORST_BLUR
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
from conjcheck.validation.results.verdicts import COARSEST_RESOLUTION, GOOD_R_HAT, LEAST_ESS, Verdict, from_p

# For each predicted column, its exact distribution and its draws.
type Predicted = Mapping[str, tuple[Distribution, Array]]


@dataclass
class Examined:
    checks: list[Check]
    parameters: dict[str, Sampled] = field(default_factory=dict)
    predictive: dict[str, Sampled] = field(default_factory=dict)
    scores: dict[str, Array] = field(default_factory=dict)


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


def examine(
    reference: Reference, draws: Params, rng: np.random.Generator, predicted: Predicted | None = None
) -> Examined:
    """`draws` are shaped (chain, draw, ...), by variable."""
    predicted, precision = predicted or {}, Precision.of(draws)
    entries = reference.entries(draws)
    length = next(iter(entries.values())).shape[1]
    if invalid := invalid_draws(reference, draws, precision):
        name, problem = invalid
        check = Check(kind="diagnostic", quantity=name, statistic="support", outcome=Verdict.DISAGREE, detail=problem)
        return Examined([check])
    parameters = {name: diagnostics.summarise(reference.marginals[name], values) for name, values in entries.items()}
    long_enough = Check.diagnostic("chains", "length", length >= FEWEST_DRAWS, value=length, tolerance=FEWEST_DRAWS)
    if length < FEWEST_DRAWS:
        return Examined([long_enough], parameters)

    scores, independent = all_scores(reference, draws, precision, rng)
    own = list(scores)
    scores |= {name: uniform_scores(*pair, Precision(), rng) for name, pair in predicted.items()}
    if unscored := next((name for name, uniform in scores.items() if np.isnan(uniform).any()), None):
        return Examined([Check.diagnostic(unscored, "scores", False)], parameters)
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
    obstacle = _obstacle(reference, draws, precision, mean_ess, rng)
    r_hats = {name: summary.r_hat or np.inf for name, summary in parameters.items()}
    unmixed = max(r_hats, key=r_hats.__getitem__)
    checks += [
        long_enough,
        Check.diagnostic("chains", "independence", not obstacle, detail=obstacle),
        Check.diagnostic(unmixed, "R-hat", r_hats[unmixed] <= GOOD_R_HAT, value=r_hats[unmixed], tolerance=GOOD_R_HAT),
        Check.diagnostic(
            slowest.quantity, "least ESS", slowest.ess >= LEAST_ESS, value=slowest.ess, tolerance=LEAST_ESS
        ),
        Check.diagnostic(
            "chains", "resolution", resolution <= COARSEST_RESOLUTION, value=resolution, tolerance=COARSEST_RESOLUTION
        ),
    ]
    return Examined(checks, parameters, predictive, scores)


def _obstacle(
    reference: Reference,
    draws: Params,
    precision: Precision,
    ess: float,
    rng: np.random.Generator,
) -> str | None:
    entries = reference.entries(draws)
    clear = {name: resolved(reference.marginals[name], values, precision) for name, values in entries.items()}
    for name, values in entries.items():
        if (chain := diagnostics.stuck_chain(values, clear[name])) is not None:
            return f"chain {chain + 1} is stuck at one value of {name}"
    blur = rounding_blur(reference, draws, precision, rng)
    if blur > WORST_BLUR:
        return "they are stored with too few digits for a posterior this narrow"
    copies = (diagnostics.copied(values, clear[name], blur, ess) for name, values in entries.items())
    return next(filter(None, copies), None)


def control(reference: Reference, examined: Examined, rng: np.random.Generator) -> list[Check]:
    """Puts exact draws through the same tests. If those fail too, the fault is ours and no verdict stands."""
    if not examined.scores:
        return []
    # To vouch for a disagreement the control must be as sensitive as the run was.
    failed = any(check.outcome == Verdict.DISAGREE for check in examined.checks)
    length = max(1000, min(next(iter(examined.scores.values())).size // 4, 50_000)) if failed else 1000
    for _ in range(3):
        scores, independent = all_scores(reference, reference.sample((4, length), rng), Precision(), rng)
        scored = not any(np.isnan(uniform).any() for uniform in scores.values())
        p = min(check.adjusted_p or 0 for check in _as_checks(_tests(scores, independent), {})) if scored else 0
        if passed := from_p(p) is Verdict.AGREE:
            break
    return [Check.diagnostic("exact draws", "control", passed, adjusted_p=p)]
