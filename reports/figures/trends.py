"""Curves over sample size or time: a plan's chances, survival, and the posterior as rows arrive."""

from itertools import cycle, groupby

import numpy as np

from conjcheck.reports.figures.chart import (
    BLUE,
    FAINT,
    GREY,
    INK,
    ORANGE,
    PALE,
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
from conjcheck.validation.results.records.plots import LineFrame, Sequential

_TRUTHS = (BLUE, ORANGE, "#2e7d4f", "#7b4ba8", GREY)


def plan(case: CaseRecord) -> list[Chart]:
    if not case.design or not case.plan:
        return []
    lines, colours, marks = dict[str, list[PlanRow]](), cycle(_TRUTHS), []
    for row in sorted(case.plan, key=lambda row: row.n):
        lines.setdefault(scenario(case.design, row), []).append(row)
    for name, rows in lines.items():
        sizes, chances, is_average = [r.n for r in rows], [r.probability for r in rows], rows[0].truth is None
        colour = INK if is_average else next(colours)
        marks.append(Mark("dashed" if is_average else "line", sizes, chances, colour, name))
        marks.append(Mark("dots", sizes, chances, colour))
    x, y = covering(f"n ({case.design.unit})", [row.n for row in case.plan]), Axis("chance of success", -0.02, 1.02)
    if any(row.truth is not None and row.is_true is not False for row in case.plan):
        marks.insert(0, Mark("thin", [x.lower, x.upper], [USUAL_POWER] * 2, GREY, f"{USUAL_POWER:.0%} power"))
    caption = (
        "The chance of success at each true value: power where success would be right, and type I error where it "
        "would be wrong. Dots are exact; the lines only join them."
    )
    return [Chart("Chance of success by sample size", caption, x, y, marks, wide=True)]


def survival(case: CaseRecord) -> list[Chart]:
    if (curve := case.survival) is None:
        return []
    times, shares = np.transpose([[0, 1], *curve.steps])
    marks = [
        band(curve.times, curve.lower, curve.upper, PALE, "95% interval"),
        Mark("line", curve.times, curve.median, BLUE, "Weibull"),
        Mark("line", np.repeat(times, 2)[1:], np.repeat(shares, 2)[:-1], ORANGE, "Kaplan-Meier"),
    ]
    caption = (
        "The fitted survival curve. Kaplan-Meier is the estimate that assumes no distribution: steps far outside the "
        "band suggest that the Weibull does not fit."
    )
    return [
        Chart("Survival", caption, Axis("time", 0, curve.times[-1]), Axis("share surviving", 0, 1.02), marks, wide=True)
    ]


def _path(sizes: list[float], name: str, series: dict[str, list[Number]]) -> Chart:
    marks = [
        band(sizes, series["lower"], series["upper"], FAINT, "95% interval"),
        Mark("line", sizes, series["mean"], INK, "mean"),
        Mark("dashed", sizes, series["map"], BLUE, "MAP"),
        Mark("thin", sizes, series["mle"], ORANGE, "ML"),
    ]
    caption = "As rows arrive: the posterior's mean and joint mode (MAP), and the maximum likelihood estimate (ML)."
    x = Axis("rows (log scale)", min(sizes), max(*sizes, min(sizes) + 1), "log1p", whole=True)
    return Chart(f"As rows arrive: {name}", caption, x, covering(name, *series.values()), marks)


def learning(case: CaseRecord) -> list[Chart]:
    if not (path := case.sequential) or not path.sizes:
        return []
    return [*(_path(path.sizes, *parameter) for parameter in path.parameters.items()), *simplices(path.simplex)]


def _frame(path: Sequential, frame: LineFrame, heights: Axis, zoomed: str) -> list[Chart]:
    x, y = Axis(path.weights[0], *frame.extent[:2]), Axis(path.weights[1], *frame.extent[2:])  # type: ignore[arg-type]
    stage = f"after {frame.n:,} row{'s' * (frame.n > 1)}" if frame.n else "before any row"
    charts = []
    if frame.posterior:
        caption = (
            "Prior and posterior: the stronger the blue, the more probable. Panels share their axes, unless one says "
            "that it zooms in."
        )
        shade = Shade(frame.posterior, frame.posterior_extent or frame.extent)
        charts.append(Chart(f"{'Posterior' if frame.n else 'Prior'} {stage}{zoomed}", caption, x, y, [], shade))
    if frame.lines:
        drawn = np.column_stack([frame.lines, np.full(len(frame.lines), np.nan)])
        marks = [Mark("thin", np.tile([*frame.x, np.nan], len(drawn)), drawn.ravel(), BLUE, "draws")]
        marks += [Mark("dots", *np.transpose(frame.points), ORANGE, "rows")] if frame.points else []  # type: ignore[call-arg]
        caption = "Lines: each is one draw of the two weights, on shared axes."
        charts.append(Chart(f"Lines {stage}{zoomed}", caption, covering("x", frame.x), heights, marks))
    if frame.likelihood:
        caption = "Likelihood: the weights that the latest row favours by itself."
        shade = Shade(frame.likelihood, frame.extent)
        charts.append(Chart(f"Likelihood of row {frame.n:,}", caption, x, y, [], shade))
    return charts


def lines(case: CaseRecord) -> list[list[Chart]]:
    """A row of charts for each stage of learning a line. Stages in one window of weights share their heights too."""
    if not (path := case.sequential):
        return []
    rows = []
    for window, (_, shared) in enumerate(groupby(path.frames, key=lambda frame: frame.extent)):
        frames = list(shared)
        heights = covering("y", *(f.lines for f in frames), [y for f in frames for _, y in f.points])
        rows += [_frame(path, frame, heights, ", zoomed in" * (window > 0 and not i)) for i, frame in enumerate(frames)]
    return rows
