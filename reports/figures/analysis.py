"""Figures of ratios, predictions and survival by arm."""

from dataclasses import replace

import numpy as np

from conjcheck.reports.content.analysis import row_label
from conjcheck.reports.figures.chart import (
    BLUE,
    FAINT,
    GREY,
    ORANGE,
    PALE,
    Axis,
    Chart,
    Mark,
    apart,
    band,
    numbers,
)
from conjcheck.reports.figures.intervals import READING, Row, forest, with_rule
from conjcheck.validation.results.records.case import CaseRecord

# For each arm: its curve's colour, and its band's.
_ARMS = ((BLUE, PALE), (ORANGE, "#f5d9c2"), ("#2e7d4f", "#c9e4d3"), ("#7b4ba8", "#ddd0ea"), (GREY, FAINT))
_MOST_ROWS = 40


def ratios(case: CaseRecord) -> list[Chart]:
    """Of a regression: the first kind that it shows."""
    kinds = [name.partition("[")[0] for name in case.derived if "_ratio[" in name]
    if not kinds or not case.exact:
        return []
    names = [name for name in case.derived if name.startswith(f"{kinds[0]}[")][:_MOST_ROWS]
    rows, label = (
        [Row(name[len(kinds[0]) + 1 : -1], case.exact.parameters[name]) for name in names],
        kinds[0].replace("_", " "),
    )
    caption = f"{READING} A ratio is for one unit more, or against the baseline level."
    chart = forest(f"{label.capitalize()}s", caption, (f"{label} (log scale)", "term"), rows, also=[1], scale="log")
    return [with_rule(chart, 1, "no effect")] if len(rows) > 1 else []


def predictions(case: CaseRecord) -> list[Chart]:
    shown = [row for row in (case.predictions or [])[:_MOST_ROWS] if row.mean]
    if not shown:
        return []
    rows = [Row(f"{row.row}: {row_label(row)}", row.mean) for row in shown if row.mean]
    lower, upper = numbers([[row.new.lower, row.new.upper] for row in shown]).T
    # A count of several trials is on another scale than its probability.
    is_alike = not ("Binomial" in case.statement or {"binomial", "bernoulli"} & set(case.model.split()))
    caption = "Predictions: a dot is the expected value's median, and its line the 95% interval."
    chart = forest("Predictions", caption, ("prediction", "row"), rows, also=[*lower, *upper] * is_alike)
    places = np.arange(len(rows))
    new = Mark("thin", apart(lower, upper), apart(places, places), GREY, "a new observation's 95% interval")
    return [replace(chart, marks=[*[new] * is_alike, *chart.marks])]


def survival(case: CaseRecord) -> list[Chart]:
    bands, lines = [], []
    for (label, curve), (colour, pale) in zip(case.survival_by.items(), _ARMS, strict=False):
        times, shares = np.transpose([[0, 1], *curve.steps])
        bands.append(band(curve.times, curve.lower, curve.upper, pale, ""))
        lines.append(Mark("line", curve.times, curve.median, colour, label))
        lines.append(Mark("thin", np.repeat(times, 2)[1:], np.repeat(shares, 2)[:-1], colour))
    if not lines:
        return []
    caption = (
        "The fitted survival curves with their 95% intervals, and any other inputs at their means. The steps are each "
        "arm's Kaplan-Meier estimate, which assumes no distribution."
    )
    axes = Axis("time", 0, curve.times[-1]), Axis("share surviving", 0, 1.02)
    return [Chart("Survival by arm", caption, *axes, [*bands, *lines], wide=True)]


def of_case(case: CaseRecord) -> list[Chart]:
    return [*ratios(case), *survival(case), *predictions(case)]
