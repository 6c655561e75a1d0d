"""The figures of a regression: its ratios, its survival curves by arm, and its predictions."""

from dataclasses import replace

import numpy as np

from conjcheck.reports.content.analysis import is_binomial, row_label
from conjcheck.reports.figures.chart import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALE_BLUE,
    PALE_GREEN,
    PALE_GREY,
    PALE_ORANGE,
    PALE_PURPLE,
    PURPLE,
    Chart,
    Mark,
    band,
    numbers,
    segments,
)
from conjcheck.reports.figures.intervals import HOW_TO_READ, ForestRow, forest, with_rule
from conjcheck.reports.figures.trends import kaplan_meier_steps, survival_axes
from conjcheck.validation.results.records.case import CaseRecord

# For each arm: its curve's colour, and its band's. Further arms are not drawn.
_ARM_COLOURS = ((BLUE, PALE_BLUE), (ORANGE, PALE_ORANGE), (GREEN, PALE_GREEN), (PURPLE, PALE_PURPLE), (GREY, PALE_GREY))
# The most ratios or predictions in a figure.
_MOST_ROWS = 40


def ratios(case: CaseRecord) -> list[Chart]:
    """Returns a forest plot of the first kind of ratio among the derived quantities, such as `odds_ratio[term]`."""
    variables = [name.partition("[")[0] for name in case.derived if "_ratio[" in name]
    if not variables or not case.exact:
        return []
    prefix = f"{variables[0]}["
    names = [name for name in case.derived if name.startswith(prefix)][:_MOST_ROWS]
    if len(names) < 2:
        return []
    rows = [ForestRow(name[len(prefix) : -1], case.exact.parameters[name]) for name in names]
    label = variables[0].replace("_", " ")
    caption = f"{HOW_TO_READ} A ratio is for one unit more, or against the baseline level."
    chart = forest(f"{label.capitalize()}s", caption, f"{label} (log scale)", "term", rows, also_cover=[1], scale="log")
    return [with_rule(chart, 1, "no effect")]


def predictions(case: CaseRecord) -> list[Chart]:
    """Returns a forest plot of the new rows' expected values, over the intervals of new observations."""
    if not case.predictions:
        return []
    rows = []
    new_intervals = []
    for prediction in case.predictions[:_MOST_ROWS]:
        if prediction.mean:
            rows.append(ForestRow(f"{prediction.row}: {row_label(prediction)}", prediction.mean))
            new_intervals.append([prediction.new.lower, prediction.new.upper])
    if not rows:
        return []
    caption = "Predictions: a dot is the expected value's median, and its line the 95% interval."
    # A count of successes is on another scale than its probability, so a new one is not drawn.
    if is_binomial(case) or "bernoulli" in case.model.split():
        return [forest("Predictions", caption, "prediction", "row", rows)]
    lower, upper = numbers(new_intervals).T
    chart = forest("Predictions", caption, "prediction", "row", rows, also_cover=[*lower, *upper])
    places = np.arange(len(rows))
    new = Mark("thin", segments(lower, upper), segments(places, places), GREY, "a new observation's 95% interval")
    return [replace(chart, marks=[new, *chart.marks])]


def survival(case: CaseRecord) -> list[Chart]:
    """Returns a chart of each arm's fitted survival curve, with its band and its Kaplan-Meier estimate."""
    if not case.survival_by:
        return []
    arms = list(case.survival_by.items())[: len(_ARM_COLOURS)]
    bands = []
    lines = []
    for (label, curve), (colour, pale_colour) in zip(arms, _ARM_COLOURS, strict=False):
        bands.append(band(curve.times, curve.lower, curve.upper, pale_colour, ""))
        lines.append(Mark("line", curve.times, curve.median, colour, label))
        lines.append(Mark("thin", *kaplan_meier_steps(curve), colour))
    caption = (
        "The fitted survival curves with their 95% intervals, and any other inputs at their means. The steps are each "
        "arm's Kaplan-Meier estimate, which assumes no distribution."
    )
    _, last_curve = arms[-1]
    x, y = survival_axes(last_curve)
    return [Chart("Survival by arm", caption, x, y, bands + lines, wide=True)]


def of_case(case: CaseRecord) -> list[Chart]:
    return ratios(case) + survival(case) + predictions(case)
