"""Checks for what keeps error bars from holding: stuck or copied chains, too few digits, and wild weights."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws import repeats
from conjcheck.validation.checks.draws.error_bars import ErrorBars, scheme_of
from conjcheck.validation.checks.draws.scores import Precision, is_resolved, rounding_blur
from conjcheck.validation.results.records.draws import Check

# Rounding may move a draw this far in probability.
_WORST_BLUR = 0.002
_WORST_PARETO_K = 0.7
# The tail of fewer weights cannot be fitted.
_FEWEST_WEIGHTS = 50
# A copy or a stuck chain shows in every parameter, so this many are enough to look at.
_MOST_ENTRIES = 24
# A shorter chain may well reject every move, and among many chains that does no harm.
_LONG_CHAIN = 200


class EntryDraws(NamedTuple):
    """The draws of one continuous entry, shaped (chain, draw)."""

    values: Array
    # A mask of those that rounding has not merged with an edge of the support.
    resolved: Array


class Inspection(NamedTuple):
    """What a first look at some of the continuous entries has shown."""

    entries: dict[str, EntryDraws]
    # How far rounding has moved the draws, in probability.
    blur: float
    # These allow for any draws that repeat.
    bars: ErrorBars


def inspect(reference: Reference, drawn: Drawn, precision: Precision, rng: np.random.Generator) -> Inspection:
    """Inspects draws that have a reference."""
    values = reference.entries(drawn.values)
    marginals = reference.marginals
    continuous = [name for name in values if not is_discrete(marginals[name])]
    entries = {}
    for name in _evenly_chosen(continuous):
        entries[name] = EntryDraws(values[name], is_resolved(marginals[name], values[name], precision))
    return _inspection(drawn, entries, rounding_blur(reference, drawn.values, precision, rng))


def inspect_alone(drawn: Drawn, continuous: Mapping[str, Array]) -> Inspection:
    """Inspects the `continuous` entries of draws that have no reference. Their own ranks stand in for its CDF."""
    step = Precision.of(drawn.values).step
    entries = {}
    blur = 0.0
    for name in _evenly_chosen(list(continuous)):
        values = continuous[name]
        resolved = (values > values.min()) & (values < values.max())
        if not resolved.any():
            resolved = np.ones_like(resolved)
        entries[name] = EntryDraws(values, resolved)
        low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
        if high > low:
            # Rounding moves a value by a quarter of a step on average, in a range that holds 80% of the mass.
            blur = max(blur, 0.2 * step * abs(middle) / (high - low))
    return _inspection(drawn, entries, blur)


def _evenly_chosen(names: list[str]) -> list[str]:
    stride = max(1, math.ceil(len(names) / _MOST_ENTRIES))
    return names[::stride]


def _inspection(drawn: Drawn, entries: dict[str, EntryDraws], blur: float) -> Inspection:
    """Adds any rounding that the digits do not show to `blur`, and counts the draws that repeat."""
    # One parameter that never moves does not make repeats of the draws in which the others do.
    moving = [entry for entry in entries.values() if entry.values.min() < entry.values.max()]
    for values, resolved in moving:
        blur = max(blur, repeats.grid_blur(values[resolved]))
    in_order = scheme_of(drawn) != "independent"
    counted = moving or list(entries.values())
    counts = (repeats.count_repeats(values, resolved, blur, in_order=in_order) for values, resolved in counted)
    return Inspection(entries, blur, ErrorBars(drawn, max(counts, key=np.sum, default=None)))


def obstacles(inspection: Inspection, ess: float) -> list[Check]:
    """The checks of the chains' independence, of the digits and of any weights, in that order."""
    dependence = _stuck_chain(inspection) or copies(inspection, ess)
    blur = inspection.blur
    few_digits = "they are stored with too few digits for a posterior this narrow" if blur > _WORST_BLUR else None
    checks = [
        Check.diagnostic("chains", "independence", not dependence, detail=dependence),
        Check.diagnostic("draws", "digits", not few_digits, value=blur, tolerance=_WORST_BLUR, detail=few_digits),
    ]
    if inspection.bars.weights is not None:
        checks += _weight_checks(inspection.bars.weights.ravel())
    return checks


def copies(inspection: Inspection, ess: float) -> str | None:
    """A clause that says how the chains copy each other, if they do."""
    bars = inspection.bars
    for values, resolved in inspection.entries.values():
        # Independent draws that repeat are counted as such, in whatever order they stand.
        if bars.scheme != "independent" and repeats.has_copied_runs(values, resolved, inspection.blur):
            return "the same run of draws occurs more than once, as when chains are copies of each other"
        if bars.weights is not None:
            continue
        if pair := repeats.moving_together(values, ess):
            first, second = pair
            return f"chains {first + 1} and {second + 1} move together, as copies or chains with one seed do"
    return None


def _stuck_chain(inspection: Inspection) -> str | None:
    """A clause that names a chain that never moves, if there is one."""
    bars = inspection.bars
    if bars.scheme == "independent" or (bars.scheme != "chains" and bars.length < _LONG_CHAIN):
        return None
    for name, (values, resolved) in inspection.entries.items():
        chain = repeats.stuck_chain(values, resolved)
        if chain is not None:
            return f"chain {chain + 1} is stuck at one value of {name}"
    return None


def _weight_checks(weights: Array) -> list[Check]:
    """The check of the weights' Pareto k, if they have a tail."""
    # Where the largest is near the typical one there is no tail to fit.
    typical_weight = (weights**2).sum()
    if weights.max() < 5 * typical_weight or len(weights) < _FEWEST_WEIGHTS:
        return []
    with np.errstate(all="ignore"):
        k = float(array_stats.pareto_khat(weights[None] / weights.max(), r_eff=1.0, tail="right"))
    detail = f"a few carry too much of the weight (Pareto k is {k:.2f})" if k > _WORST_PARETO_K else None
    return [Check.diagnostic("weights", "Pareto k", not detail, value=k, tolerance=_WORST_PARETO_K, detail=detail)]
