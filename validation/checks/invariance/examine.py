"""Examines one set of draws by the model's density, either alone or beside a reference."""

from collections.abc import Mapping

import numpy as np

from conjcheck.analytic.core.variables import flatten
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.checks.draws.diagnostics import (
    divergence_checks,
    length_check,
    r_hat_check,
    summarise_alone,
    support_failure,
)
from conjcheck.validation.checks.draws.examine import Examined
from conjcheck.validation.checks.draws.obstacles import inspect_alone, obstacles
from conjcheck.validation.checks.invariance.against_density import (
    ALONE,
    BESIDE_REFERENCE,
    check_against_density,
    continuous_entries,
)
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import LEAST_ESS


def examine_beside(
    model: ProbabilisticModel, drawn: Drawn, parameters: dict[str, Sampled], rng: np.random.Generator
) -> Examined:
    """Examines draws that a reference has judged, and has summarised as `parameters`.

    The density adds what the reference may not know: the far tails, and each entry given all the others.
    """
    result = check_against_density(model, drawn, parameters, BESIDE_REFERENCE, rng)
    checks = []
    for check in result.checks:
        # A kind of their own tells these tests from the reference's.
        is_test = check.kind != "diagnostic"
        checks.append(check.model_copy(update={"kind": "invariance"}) if is_test else check)
    return Examined(checks, parameters, scores=result.scores, tests=result.tests, unchecked=result.unchecked)


def examine_alone(model: ProbabilisticModel, drawn: Drawn, rng: np.random.Generator) -> Examined:
    """Examines draws that have no reference, by the usual diagnostics and then against the density."""
    entries = flatten(model.judged_variables, drawn.values)
    inspection = inspect_alone(drawn, continuous_entries(model, drawn.values))
    bars = inspection.bars
    checks = divergence_checks(drawn)
    for name in model.free_names:
        if name not in drawn.values:
            continue
        if nan_count := np.isnan(drawn.values[name]).sum():
            return Examined([*checks, support_failure(name, f"NaN stands in {nan_count:,} of them")], kind=bars.kind)

    parameters = {name: summarise_alone(values, drawn, bars) for name, values in entries.items()}
    checks.append(length_check(bars.length, FEWEST_DRAWS))
    if bars.length < FEWEST_DRAWS:
        return Examined(checks, parameters, kind=bars.kind)

    least_ess = _least_ess_check(parameters)
    checks.append(least_ess)
    r_hats = {name: summary.r_hat for name, summary in parameters.items() if summary.r_hat}
    if r_hats:
        checks.append(r_hat_check(r_hats))
    checks += obstacles(inspection, least_ess.value or 1)
    result = check_against_density(model, drawn, parameters, ALONE, rng)
    return Examined(
        checks=[*checks, *result.checks],
        parameters=parameters,
        scores=result.scores,
        kind=bars.kind,
        tests=result.tests,
        unchecked=result.unchecked,
    )


def _least_ess_check(parameters: Mapping[str, Sampled]) -> Check:
    """An entry without an ESS is passed over, since a discrete one may rightly never move. If none moves, it is 1."""
    ess = {name: summary.ess_bulk for name, summary in parameters.items() if summary.ess_bulk}
    if not ess:
        ess = dict.fromkeys(parameters, 1.0)
    slowest = min(ess, key=ess.__getitem__)
    return Check.diagnostic(slowest, "least ESS", ess[slowest] >= LEAST_ESS, value=ess[slowest], tolerance=LEAST_ESS)
