"""Figures of whole distributions: densities with their draws, ECDF differences, and clouds of three probabilities."""

import numpy as np

from conjcheck.reports.content import terms
from conjcheck.reports.figures.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE_BLUE,
    PALE_GREY,
    SCALES,
    Axis,
    Chart,
    Mark,
    band,
    covering,
)
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.plots import Curve, Ecdf, Simplex

# The top of a density's axis, as a multiple of its highest point.
_HEADROOM = 1.08
# The title and the caption of a figure of advice, by topic. The curve's own title goes in the braces.
_ADVICE_TITLES = {
    "meaning": "Prior: {}",
    "prior predictive": "Prior predictive: {}",
    "conflict": "Conflict: the prior's forecast",
    "fit": "Replicated data: {}",
}
_ADVICE_CAPTIONS = {
    "meaning": "Prior: what it says before any data, of a parameter or of a new row.",
    "prior predictive": "Prior predictive: what the model expects from its priors alone, over all its rows.",
    "conflict": "Conflict: the prior's forecast of a summary of the data, such as their total or mean.",
    "fit": "Replicated data: the statistic that stands out most, in tables simulated from the posterior.",
}
# What a figure shows, by its topic and whether it is flagged. The finding's sentence gives the p-value.
_READINGS = {
    ("conflict", True): "The observed value is too far out in a tail: a conflict.",
    ("conflict", False): "The observed value is not far enough out to be a conflict.",
    ("fit", True): "The observed value is too far out in a tail: the likelihood misses the data.",
    ("fit", False): "As the most extreme of several it may well lie in a tail, and is not far enough out to matter.",
}


def _density(curve: Curve, title: str, caption: str) -> Chart:
    """Returns a chart with draws as a histogram at the back, densities as lines, and any observed value as a rule."""
    marks: list[Mark] = []
    tallest = 0.0
    forward, inverse = SCALES[curve.scale]
    for name, heights in curve.series.items():
        places = np.linspace(forward(curve.lower), forward(curve.upper), len(heights) + 1)
        edges = inverse(places)
        centres = inverse((places[:-1] + places[1:]) / 2)
        if name in ("prior", "data") and len(curve.series) > 1:
            # Beside another density each of these is a backdrop, and may run off the top.
            marks.append(Mark("dashed", centres, heights, ORANGE, name))
            continue
        tallest = max(tallest, *heights)
        if name in ("draws", "replicated", "simulated"):
            outline = np.r_[0, np.repeat(heights, 2), 0]
            marks.insert(0, Mark("area", np.repeat(edges, 2), outline, PALE_BLUE, name))
        else:
            marks.append(Mark("dots" if curve.discrete else "line", centres, heights, INK, name))
    top = _HEADROOM * tallest if tallest else 1
    y = Axis("probability" if curve.discrete else "density", 0, top)
    if curve.scale == "log":
        x = Axis(f"{curve.title} (log scale)", curve.lower, curve.upper, "log")
        y = y._replace(label="density of the log")
    elif curve.mark is None:
        x = Axis(curve.title, curve.lower, curve.upper)
    else:
        marks.append(Mark("line", [curve.mark, curve.mark], [0, top], ORANGE, "observed"))
        # The margin keeps an observed value at either end clear of the frame.
        x = covering(curve.title, curve.lower, curve.upper)
    return Chart(title, caption, x._replace(whole=curve.discrete), y, marks)


def _ecdf_difference(ecdf: Ecdf, title: str, caption: str, x_label: str) -> Chart:
    levels = np.linspace(0, 1, len(ecdf.difference))
    marks = [
        band(levels, ecdf.lower, ecdf.upper, PALE_GREY, "95% band"),
        Mark("line", levels, ecdf.difference, BLUE, "observed"),
    ]
    y = covering("ECDF difference", ecdf.lower, ecdf.upper, ecdf.difference)
    return Chart(f"{title}: {ecdf.title}", caption, Axis(x_label, 0, 1), y, marks)


def simplices(simplex: Simplex | None) -> list[Chart]:
    """Returns a chart of the first two of three probabilities, for each set of draws."""
    if simplex is None:
        return []
    x = Axis(f"probability of {simplex.labels[0]}", 0, 1)
    y = Axis(f"probability of {simplex.labels[1]}", 0, 1)
    caption = f"Three probabilities: each point is a draw. What is left of 1 is that of {simplex.labels[2]}."
    edge = Mark("thin", [0, 1], [1, 0], GREY)
    charts = []
    for name, points in simplex.points.items():
        coordinates = np.transpose(points)
        cloud = Mark("specks", coordinates[0], coordinates[1], BLUE)
        charts.append(Chart(f"Three probabilities: {name}", caption, x, y, [edge, cloud]))
    return charts


def ranks(case: CaseRecord) -> list[Chart]:
    """Returns a chart of a calibration's ranks for each parameter."""
    if case.calibration is None:
        return []
    caption = (
        "Ranks: the share of simulations whose true value ranks below each level among the draws (their ECDF), "
        "minus that level. A calibrated sampler stays in the band at least 95% of the time."
    )
    x_label = "rank, as a share of the draws"
    return [_ecdf_difference(ecdf, "Ranks", caption, x_label) for ecdf in case.calibration.ranks]


def posteriors(case: CaseRecord) -> dict[str, Chart]:
    """Returns a chart of each parameter's density, by its name."""
    stage = "Prior" if case.is_prior_alone else "Posterior"
    caption = f"{stage}: the {case.basis} distribution, over a histogram of any draws. Only the bulk is shown."
    curves = case.plots.densities if case.plots else []
    return {curve.title: _density(curve, f"{stage}: {curve.title}", caption) for curve in curves}


def ecdf_differences(case: CaseRecord) -> dict[str, Chart]:
    """Returns a chart of each parameter's draws against its true quantiles, by its name."""
    basis = case.basis
    caption = (
        f"Draws against {basis}: the share of draws below each {basis} quantile (their ECDF), minus the "
        "share that should be. Correct draws stay in the band at least 95% of the time."
    )
    ecdfs = case.plots.ecdfs if case.plots else []
    return {
        ecdf.title: _ecdf_difference(ecdf, f"Draws against {basis}", caption, f"{basis} quantile") for ecdf in ecdfs
    }


def predictives(case: CaseRecord) -> list[Chart]:
    """Returns a chart of each column of a new row, and then those of three probabilities."""
    if case.plots is None:
        return []
    caption = "Prediction: the exact distribution of one more row, over any draws of it."
    charts = [_density(curve, f"Prediction: {curve.title}", caption) for curve in case.plots.predictives]
    return charts + simplices(case.plots.simplex)


def of_finding(finding: Finding) -> list[Chart]:
    """Returns a chart for each curve that a piece of advice comes with."""
    charts = []
    for curve in finding.curves:
        sentences = [_ADVICE_CAPTIONS.get(finding.topic), _READINGS.get((finding.topic, finding.flagged))]
        # Under these topics, a curve is of a variable and not of a statistic.
        if finding.topic not in ("meaning", "prior predictive"):
            sentences.append(terms.of_statistic(curve.title))
        caption = " ".join(sentence for sentence in sentences if sentence)
        title = _ADVICE_TITLES.get(finding.topic, "{}").format(curve.title)
        charts.append(_density(curve, title, caption))
    return charts
