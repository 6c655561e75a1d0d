"""The usual diagnostics of draws that have no reference. They need nothing of the model but its variables."""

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
from conjcheck.validation.checks.invariance.probe import continuous_entries
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import LEAST_ESS


def diagnose(model: ProbabilisticModel, drawn: Drawn) -> Examined:
    """Summarises each entry, and checks the mixing of the chains. Its `scores` and `tests` are empty."""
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
    return Examined(checks, parameters, kind=bars.kind)


def _least_ess_check(parameters: Mapping[str, Sampled]) -> Check:
    """An entry without an ESS is passed over, since a discrete one may rightly never move. If none moves, it is 1."""
    ess = {name: summary.ess_bulk for name, summary in parameters.items() if summary.ess_bulk}
    if not ess:
        ess = dict.fromkeys(parameters, 1.0)
    slowest = min(ess, key=ess.__getitem__)
    return Check.diagnostic(slowest, "least ESS", ess[slowest] >= LEAST_ESS, value=ess[slowest], tolerance=LEAST_ESS)
