"""Figures over sample size or time: a plan's chances, survival, and the posterior as rows arrive."""

from itertools import cycle, groupby

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.reports.figures.chart import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE_BLUE,
    PALE_GREY,
    PURPLE,
    Axis,
    Chart,
    Mark,
    Shade,
    band,
    covering,
)
from conjcheck.reports.figures.densities import simplices
from conjcheck.validation.results.plans import USUAL_POWER, scenario
from conjcheck.validation.results.records.analyses import PlanRow
from conjcheck.validation.results.records.base import Number
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.plots import LineFrame, Survival
from conjcheck.validation.results.wording import plural

_TRUTH_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, GREY)


def plan(case: CaseRecord) -> list[Chart]:
    """Returns a chart of the chance of success by sample size, with a line for each true value."""
    if not case.design or not case.plan:
        return []
    rows_by_scenario: dict[str, list[PlanRow]] = {}
    for row in sorted(case.plan, key=lambda row: row.n):
        rows_by_scenario.setdefault(scenario(case.design, row), []).append(row)
    x = covering(f"n ({case.design.unit})", [row.n for row in case.plan])
    y = Axis("chance of success", -0.02, 1.02)

    marks = []
    may_show_power = any(row.is_true for row in case.plan)
    if may_show_power:
        marks.append(Mark("thin", [x.lower, x.upper], [USUAL_POWER] * 2, GREY, f"{USUAL_POWER:.0%} power"))
    colours = cycle(_TRUTH_COLOURS)
    for name, rows in rows_by_scenario.items():
        sizes = [row.n for row in rows]
        chances = [row.probability for row in rows]
        is_assurance = rows[0].truth is None
        colour = INK if is_assurance else next(colours)
        marks.append(Mark("dashed" if is_assurance else "line", sizes, chances, colour, name))
        marks.append(Mark("dots", sizes, chances, colour))
    caption = (
        "The chance of success at each true value: power where success would be right, and type I error where it "
        "would be wrong. Dots are exact; the lines only join them."
    )
    return [Chart("Chance of success by sample size", caption, x, y, marks, wide=True)]


def kaplan_meier_steps(curve: Survival) -> tuple[Array, Array]:
    """Returns the x and y of the corners of the Kaplan-Meier estimate, which starts from 1 at time 0."""
    times, shares = np.transpose([[0, 1], *curve.steps])
    return np.repeat(times, 2)[1:], np.repeat(shares, 2)[:-1]


def survival_axes(curve: Survival) -> tuple[Axis, Axis]:
    return Axis("time", 0, curve.times[-1]), Axis("share surviving", 0, 1.02)


def survival(case: CaseRecord) -> list[Chart]:
    """Returns a chart of the fitted survival curve, against the Kaplan-Meier estimate."""
    curve = case.survival
    if curve is None:
        return []
    marks = [
        band(curve.times, curve.lower, curve.upper, PALE_BLUE, "95% interval"),
        Mark("line", curve.times, curve.median, BLUE, "Weibull"),
        Mark("line", *kaplan_meier_steps(curve), ORANGE, "Kaplan-Meier"),
    ]
    caption = (
        "The fitted survival curve. Kaplan-Meier is the estimate that assumes no distribution: steps far outside the "
        "band suggest that the Weibull does not fit."
    )
    x, y = survival_axes(curve)
    return [Chart("Survival", caption, x, y, marks, wide=True)]


def _learning_curve(sizes: list[float], name: str, series: dict[str, list[Number]]) -> Chart:
    marks = [
        band(sizes, series["lower"], series["upper"], PALE_GREY, "95% interval"),
        Mark("line", sizes, series["mean"], INK, "mean"),
        Mark("dashed", sizes, series["map"], BLUE, "MAP"),
        Mark("thin", sizes, series["mle"], ORANGE, "ML"),
    ]
    caption = "As rows arrive: the posterior's mean and joint mode (MAP), and the maximum likelihood estimate (ML)."
    # The axis needs a length, even if there is only one size.
    largest = max(*sizes, min(sizes) + 1)
    x = Axis("rows (log scale)", min(sizes), largest, "log1p", whole=True)
    return Chart(f"As rows arrive: {name}", caption, x, covering(name, *series.values()), marks)


def learning(case: CaseRecord) -> list[Chart]:
    """Returns a chart of each parameter's estimates as rows arrive."""
    sequence = case.sequential
    if sequence is None or not sequence.sizes:
        return []
    charts = [_learning_curve(sequence.sizes, name, series) for name, series in sequence.parameters.items()]
    return charts + simplices(sequence.simplex)


def _sampled_lines(frame: LineFrame) -> list[Mark]:
    """Returns all the sampled lines as one mark, with a NaN between each two, and then the rows seen so far."""
    count = len(frame.lines)
    x = np.tile([*frame.x, np.nan], count)
    y = np.column_stack([frame.lines, np.full(count, np.nan)]).ravel()
    marks = [Mark("thin", x, y, BLUE, "draws")]
    if frame.points:
        row_x, row_y = np.transpose(frame.points)
        marks.append(Mark("dots", row_x, row_y, ORANGE, "rows"))
    return marks


def _frame_charts(frame: LineFrame, weights: list[str], heights: Axis, *, is_zoomed: bool) -> list[Chart]:
    """Returns one stage's posterior of the two weights, lines drawn from it, and the likelihood of its last row."""
    left, right, bottom, top = frame.extent
    x = Axis(weights[0], left, right)
    y = Axis(weights[1], bottom, top)
    stage = f"after {plural(frame.n, 'row')}" if frame.n else "before any row"
    if is_zoomed:
        stage += ", zoomed in"
    charts = []
    if frame.posterior and frame.posterior_extent:
        title = f"Posterior {stage}" if frame.n else f"Prior {stage}"
        caption = (
            "Prior and posterior: the stronger the blue, the more probable. Panels share their axes, unless one says "
            "that it zooms in."
        )
        shade = Shade(frame.posterior, frame.posterior_extent)
        charts.append(Chart(title, caption, x, y, [], shade))
    if frame.lines:
        caption = "Lines: each is one draw of the two weights, on shared axes."
        charts.append(Chart(f"Lines {stage}", caption, covering("x", frame.x), heights, _sampled_lines(frame)))
    if frame.likelihood:
        caption = "Likelihood: the weights that the latest row favours by itself."
        shade = Shade(frame.likelihood, frame.extent)
        charts.append(Chart(f"Likelihood of row {frame.n:,}", caption, x, y, [], shade))
    return charts


def lines(case: CaseRecord) -> list[list[Chart]]:
    """Returns a row of charts for each stage of learning a straight line."""
    sequence = case.sequential
    if sequence is None:
        return []
    # Stages that show the same window of weights also share the axis of their lines' heights.
    windows = [list(frames) for _, frames in groupby(sequence.frames, key=lambda frame: frame.extent)]
    rows = []
    for frames in windows:
        observed = [y for frame in frames for _, y in frame.points]
        heights = covering("y", *(frame.lines for frame in frames), observed)
        for frame in frames:
            is_zoomed = frames is not windows[0] and frame is frames[0]
            rows.append(_frame_charts(frame, sequence.weights, heights, is_zoomed=is_zoomed))
    return rows
