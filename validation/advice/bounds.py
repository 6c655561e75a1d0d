"""Finds posteriors that are held back by a bound of their prior, such as an end of a uniform one."""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.parts import Conditional, Simulator
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.wording import number

# A count -> that many posterior draws, shaped (coordinate, draw).
type DrawPositions = Callable[[int], Array]

_DRAWS = 200
# A posterior is piled against a bound if half of it lies within this share of the prior's range from it.
_NEAR = 0.1
# In nats: what the likelihood must gain at twice that half's distance beyond the bound. An exponential pile gains 2.4.
_LEAST_GAIN = 1.0


def bound_findings(model: ProbabilisticModel, simulator: Simulator, posterior: DrawPositions) -> list[Finding]:
    """A flagged finding for each variable whose posterior is held back by a bound."""
    entries = {variable.name: list(variable.entries) for variable in model.variables}
    findings = []
    for variable in simulator.variables:
        if not variable.is_bounded or variable.name not in entries:
            continue
        binding = _binding_bound(simulator, variable, posterior(_DRAWS))
        if binding is None:
            continue
        entry, bound = binding
        sentence = (
            f"The posterior of {entries[variable.name][entry]} is piled against its prior's bound at "
            f"{number(round(bound, 9))}: the data favour values beyond it. Widen the prior, unless that bound is "
            "certain."
        )
        findings.append(Finding(topic="conflict", flagged=True, sentence=sentence))
    return findings


def _binding_bound(simulator: Simulator, variable: Conditional, positions: Array) -> tuple[int, float] | None:
    """The index of an entry, and a bound beyond which the data would rather have it.

    A natural bound, such as zero for a scale, is never returned, since past it the data have no density.
    """
    values = variable.value(positions)
    lower, upper = variable.reach(positions[:, 0])
    widths = upper - lower
    for bounds, side in ((lower, -1), (upper, 1)):
        distances = np.median(np.abs(values - bounds[:, None]), axis=1)
        entry = int((distances / widths).argmin())
        if not distances[entry] < _NEAR * widths[entry]:
            continue
        values_beyond = values.copy()
        values_beyond[entry] = bounds[entry] + side * 2 * distances[entry]
        log_likelihood = simulator.density(simulator.children(variable), [variable])
        within = log_likelihood(np.vstack([positions, values])).sum(axis=0)
        beyond = log_likelihood(np.vstack([positions, values_beyond])).sum(axis=0)
        if np.mean(beyond - within) > _LEAST_GAIN:
            return entry, float(bounds[entry])
    return None
