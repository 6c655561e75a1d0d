"""What keeps error bars from holding: stuck or copied chains, too few digits, wild weights."""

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
from conjcheck.validation.checks.draws.scores import Precision, resolved, rounding_blur
from conjcheck.validation.results.records.draws import Check

_WORST_BLUR = 0.002
_WORST_PARETO_K = 0.7
# A copy or a stuck chain shows in every parameter, so a few are enough to look at.
_LOOKED_AT = 24


class Inspection(NamedTuple):
    """The continuous parameters' draws, each with a mask of those that rounding has not merged with an edge."""

    columns: dict[str, tuple[Array, Array]]
    blur: float
    bars: ErrorBars


def inspect(reference: Reference, drawn: Drawn, precision: Precision, rng: np.random.Generator) -> Inspection:
    entries, marginals = reference.entries(drawn.values), reference.marginals
    names = [name for name in entries if not is_discrete(marginals[name])]
    names = names[:: -(-len(names) // _LOOKED_AT) or 1]
    columns = {name: (entries[name], resolved(marginals[name], entries[name], precision)) for name in names}
    return _inspection(drawn, columns, rounding_blur(reference, drawn.values, precision, rng))


def inspect_alone(drawn: Drawn, entries: Mapping[str, Array]) -> Inspection:
    """Of continuous entries with no reference. Their own ranks stand in for its CDF."""
    names, step = list(entries)[:: -(-len(entries) // _LOOKED_AT) or 1], Precision.of(drawn.values).step
    columns, blur = {}, 0.0
    for name in names:
        values = entries[name]
        inner = (values > values.min()) & (values < values.max())
        columns[name] = values, inner if inner.any() else ~inner
        low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
        # Rounding moves a value by a quarter of a step on average, in a range that holds 80% of the mass.
        blur = max(blur, 0.2 * step * abs(middle) / (high - low) if high > low else 0.0)
    return _inspection(drawn, columns, blur)


def _inspection(drawn: Drawn, columns: dict[str, tuple[Array, Array]], blur: float) -> Inspection:
    in_order = scheme_of(drawn) != "independent"
    # One parameter that never moves does not make repeats of the draws in which the others do.
    moving = [(values, clear) for values, clear in columns.values() if values.min() < values.max()]
    blur = max([blur, *(repeats.grid_blur(values[clear]) for values, clear in moving)])
    counts = (repeats.repeats(*column, blur, in_order=in_order) for column in moving or columns.values())
    return Inspection(columns, blur, ErrorBars(drawn, max(counts, key=np.sum, default=None)))


def _stuck(inspection: Inspection) -> str | None:
    bars = inspection.bars
    # A short chain may well reject every move, and among many that does no harm.
    if bars.scheme != "independent" and (bars.scheme == "chains" or bars.length >= 200):
        for name, column in inspection.columns.items():
            if (chain := repeats.stuck_chain(*column)) is not None:
                return f"chain {chain + 1} is stuck at one value of {name}"
    return None


def copies(inspection: Inspection, ess: float) -> str | None:
    columns, blur, bars = inspection
    for values, clear in columns.values():
        # Independent draws that repeat are counted as such, in whatever order they stand.
        if bars.scheme != "independent" and repeats.copied(values, clear, blur):
            return "the same run of draws occurs more than once, as when chains are copies of each other"
        if bars.weights is None and (pair := repeats.moving_together(values, ess)):
            return f"chains {pair[0] + 1} and {pair[1] + 1} move together, as copies or chains with one seed do"
    return None


def _weights(weights: Array) -> list[Check]:
    flat = weights.ravel()
    # Where the largest is near the typical one there is no tail to fit.
    if flat.max() < 5 * (flat**2).sum() or len(flat) < 50:
        return []
    with np.errstate(all="ignore"):
        k = float(array_stats.pareto_khat(flat[None] / flat.max(), r_eff=1.0, tail="right"))
    detail = f"a few carry too much of the weight (Pareto k is {k:.2f})" if k > _WORST_PARETO_K else None
    return [Check.diagnostic("weights", "Pareto k", not detail, value=k, tolerance=_WORST_PARETO_K, detail=detail)]


def obstacles(inspection: Inspection, ess: float) -> list[Check]:
    blur, bars = inspection.blur, inspection.bars
    few_digits = "they are stored with too few digits for a posterior this narrow" if blur > _WORST_BLUR else None
    dependence = _stuck(inspection) or copies(inspection, ess)
    return [
        Check.diagnostic("chains", "independence", not dependence, detail=dependence),
        Check.diagnostic("draws", "digits", not few_digits, value=blur, tolerance=_WORST_BLUR, detail=few_digits),
        *([] if bars.weights is None else _weights(bars.weights)),
    ]
