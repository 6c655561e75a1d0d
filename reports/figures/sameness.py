"""The figures of two models or fits: the difference against the variable at fault, and how far each mean moves."""

import numpy as np

from conjcheck.reports.figures.chart import BLUE, GREY, ORANGE, Axis, Chart, Mark, covering, numbers, segments
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.sameness import Profile, Sameness

_MOST_SHIFTS = 12
# The axis covers at least this range, in sds, so that small shifts look small.
_SHIFT_RANGE = (-0.25, 0.25)


def of_case(case: CaseRecord) -> list[Chart]:
    sameness = case.sameness
    if sameness is None:
        return []
    charts = [_difference(sameness.profile)] if sameness.profile else []
    return charts + _shifts(sameness)


def _difference(profile: Profile) -> Chart:
    values = numbers(profile.values)
    differences = numbers(profile.differences)
    x = covering(profile.entry, values)
    y = covering("first less second", differences, [0])
    marks = [
        Mark("dashed", [x.lower, x.upper], [0, 0], GREY, "the same model"),
        Mark("line", values, differences, BLUE),
    ]
    is_lost = np.isnan(differences)
    if is_lost.any():
        marks.append(Mark("crosses", values[is_lost], np.zeros(is_lost.sum()), ORANGE, "only one has a density"))
    caption = (
        f"The difference of the two log densities is drawn across the likely values of {profile.entry}, with all else "
        "held still. The first model favours the values where it is higher."
    )
    return Chart(f"Log density by {profile.entry}", caption, x, y, marks)


def _shifts(sameness: Sameness) -> list[Chart]:
    sized = [(name, shift) for name, shift in sameness.shifts.items() if shift.size is not None]
    shown = sorted(sized, key=lambda item: -abs(item[1].size or 0))[:_MOST_SHIFTS]
    if not shown:
        return []
    sizes = numbers([shift.size for _, shift in shown])
    margins = 2 * numbers([shift.error or 0 for _, shift in shown])
    rows = np.arange(len(shown))
    x = covering("shift of the mean, in sds", sizes - margins, sizes + margins, _SHIFT_RANGE)
    y = Axis("quantity", len(shown) - 0.5, -0.5, names=[(row, name) for row, (name, _) in enumerate(shown)])
    marks = [
        Mark("dashed", [0, 0], [y.lower, y.upper], GREY),
        Mark("line", segments(sizes - margins, sizes + margins), segments(rows, rows), BLUE),
        Mark("dots", sizes, rows, BLUE),
    ]
    caption = "A shift is the second mean less the first, with two standard errors to each side."
    return [Chart("The largest shifts", caption, x, y, marks)]
