"""A plan's chances in the words of study design: power, type I error and assurance."""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.questions.contrast import OPERATIONS
from conjcheck.validation.results.records.analyses import Design, PlanRow
from conjcheck.validation.results.wording import chance

# The power that studies conventionally aim for.
USUAL_POWER = 0.8
# The most chances of one kind that a clause lists. Of more, it gives the range.
_MOST_QUOTED = 4


def is_true_at(row: PlanRow, contrast: str | None, lower: float, upper: float) -> bool:
    """Whether the row's truth, or that contrast of its two truths, lies between a question's bounds."""
    assert row.truth is not None
    value = row.truth
    if contrast:
        with np.errstate(all="ignore"):
            value = OPERATIONS[contrast].combine(row.truth, row.control_truth or 0.0)
    # A truth on the boundary is the null hypothesis, however it was rounded.
    is_on_boundary = np.isclose(value, [lower, upper], rtol=1e-12, atol=0).any()
    return bool(lower < value < upper and not is_on_boundary)


def measure(row: PlanRow) -> str:
    """What the row's chance of success is called."""
    if row.truth is None:
        return "assurance"
    return "power" if row.is_true else "type I error"


def _truth(design: Design, row: PlanRow) -> str:
    """Text such as "p = 0.4", or "p = 0.4 vs 0.2" for two arms."""
    control = "" if row.control_truth is None else f" vs {row.control_truth:g}"
    return f"{design.parameter} = {row.truth:g}{control}"


def _at_truth(design: Design, row: PlanRow) -> str:
    return "" if row.truth is None else f" at {_truth(design, row)}"


def scenario(design: Design, row: PlanRow) -> str:
    """Text such as "power at p = 0.4"."""
    return measure(row) + _at_truth(design, row)


def size(design: Design, row: PlanRow) -> str:
    """Text such as "40 trials against 20 controls"."""
    controls = f" against {row.control_n:,} controls" if row.control_n else ""
    return f"{row.n:,} {design.unit}{controls}"


def chances_at(design: Design, rows: Sequence[PlanRow], n: float) -> str:
    """A clause that gives the chances at one sample size, from the least, with the assurance last."""
    rows_at_size = [row for row in rows if row.n == n]
    rows_at_size.sort(key=lambda row: (row.truth is None, row.probability))
    chances_by_measure: dict[str, list[str]] = {}
    for row in rows_at_size:
        chances_by_measure.setdefault(measure(row), []).append(chance(row.probability) + _at_truth(design, row))

    phrases = []
    for name, chances in chances_by_measure.items():
        if len(chances) <= _MOST_QUOTED:
            phrases.append(f"the {name} is {listed(chances)}")
        else:
            phrases.append(f"the {name} goes from {chances[0]} to {chances[-1]}")
    return f"with {size(design, rows_at_size[0])}, {', '.join(phrases)}"


def smallest_with_power(design: Design, rows: Sequence[PlanRow]) -> dict[str, PlanRow | None]:
    """For each truth at which success is right, in words: the row of the smallest size with the usual power, if any."""
    smallest: dict[str, PlanRow | None] = {}
    for row in sorted(rows, key=lambda row: row.n):
        if not row.is_true:
            continue
        truth = _truth(design, row)
        if smallest.get(truth) is None:
            smallest[truth] = row if row.probability >= USUAL_POWER else None
    return smallest


def power_reached(design: Design, rows: Sequence[PlanRow]) -> str | None:
    """A clause that says at which sizes the usual power is reached. None if the plan has no power."""
    truths_by_outcome: dict[str, list[str]] = {}
    for truth, row in smallest_with_power(design, rows).items():
        outcome = f"first reached with {size(design, row)}" if row else "not reached"
        truths_by_outcome.setdefault(outcome, []).append(truth)
    if not truths_by_outcome:
        return None
    phrases = [f"{outcome} at {listed(truths, 2)}" for outcome, truths in truths_by_outcome.items()]
    return f"among the sizes tried, {USUAL_POWER:.0%} power is {', and '.join(phrases)}"
