"""A plan's chances in the words of study design: power, type I error and assurance."""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.questions.contrast import OPERATIONS
from conjcheck.validation.results.records.analyses import Design, PlanRow
from conjcheck.validation.results.wording import chance, listed

# The power that studies conventionally aim for.
USUAL_POWER = 0.8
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
    return f"{design.parameter} = {row.truth:g}" + ("" if row.control_truth is None else f" vs {row.control_truth:g}")


def scenario(design: Design, row: PlanRow) -> str:
    return measure(row) + ("" if row.truth is None else f" at {_truth(design, row)}")


def size(design: Design, row: PlanRow) -> str:
    return f"{row.n:,} {design.unit}" + (f" against {row.control_n:,} controls" if row.control_n else "")


def chances_at(design: Design, rows: Sequence[PlanRow], n: float) -> str:
    """A clause."""
    by_measure = dict[str, list[str]]()
    own = sorted((row for row in rows if row.n == n), key=lambda row: (row.truth is None, row.probability))
    for row in own:
        where = "" if row.truth is None else f" at {_truth(design, row)}"
        by_measure.setdefault(measure(row), []).append(chance(row.probability) + where)
    chances = ", ".join(
        f"the {name} is {listed(each)}"
        if len(each) <= _MOST_QUOTED
        else f"the {name} goes from {each[0]} to {each[-1]}"
        for name, each in by_measure.items()
    )
    return f"with {size(design, own[0])}, {chances}"


def smallest_powered(design: Design, rows: Sequence[PlanRow]) -> dict[str, PlanRow | None]:
    """For each truth at which success is right, the smallest size that has the usual power."""
    found = dict[str, PlanRow | None]()
    for row in sorted((row for row in rows if row.is_true), key=lambda row: row.n):
        truth = _truth(design, row)
        found[truth] = found.get(truth) or (row if row.probability >= USUAL_POWER else None)
    return found


def power_reached(design: Design, rows: Sequence[PlanRow]) -> str | None:
    """A clause, if the plan has a power."""
    by_size = dict[str, list[str]]()
    for truth, row in smallest_powered(design, rows).items():
        by_size.setdefault(f"first reached with {size(design, row)}" if row else "not reached", []).append(truth)
    outcomes = ", and ".join(f"{outcome} at {listed(truths, 2)}" for outcome, truths in by_size.items())
    return f"among the sizes tried, {USUAL_POWER:.0%} power is {outcomes}" if outcomes else None
