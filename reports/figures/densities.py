"""Densities with their draws, ECDF differences, and clouds of three probabilities."""

import numpy as np

from conjcheck.reports.content import terms
from conjcheck.reports.figures.chart import BLUE, FAINT, GREY, INK, ORANGE, PALE, Axis, Chart, Mark, band, covering
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.plots import Curve, Ecdf, Simplex

_ADVICE = {
    "meaning": ("Prior: {}", "Prior: what it says before any data, of a parameter or of a new row."),
    "conflict": (
        "Conflict: the prior's forecast",
        "Conflict: the prior's forecast of a summary of the data, such as their total or mean.",
    ),
    "fit": (
        "Fit: {}",
        "Fit: the statistic that stands out most, in tables replicated from the fitted model.",
    ),
}


# What a figure shows, by whether its finding is flagged. The finding's sentence gives the p-value.
_READINGS = {
    ("conflict", True): "The observed value is too far out in a tail: a conflict.",
    ("conflict", False): "The observed value is not far enough out to be a conflict.",
    ("fit", True): "The observed value is too far out in a tail: a bad fit.",
    ("fit", False): "As the most extreme of several it may well lie in a tail, and is not far enough out to matter.",
}


def _density(curve: Curve, title: str, caption: str) -> Chart:
    marks, tallest = list[Mark](), 0.0
    for name, heights in curve.series.items():
        edges = np.linspace(curve.lower, curve.upper, len(heights) + 1)
        centres, is_backdrop = (edges[:-1] + edges[1:]) / 2, name == "prior" and len(curve.series) > 1
        tallest = tallest if is_backdrop else max(tallest, *heights)
        if name in ("draws", "replicated"):
            marks.insert(0, Mark("area", np.repeat(edges, 2), np.r_[0, np.repeat(heights, 2), 0], PALE, name))
        elif is_backdrop:
            marks.append(Mark("dashed", centres, heights, ORANGE, name))
        else:
            marks.append(Mark("dots" if curve.discrete else "line", centres, heights, INK, name))
    y = Axis("probability" if curve.discrete else "density", 0, 1.08 * tallest or 1)
    x = Axis(curve.title, curve.lower, curve.upper, whole=curve.discrete)
    if curve.mark is not None:
        marks.append(Mark("line", [curve.mark] * 2, [0, y.upper], ORANGE, "observed"))
        x = covering(curve.title, curve.lower, curve.upper)._replace(whole=curve.discrete)
    return Chart(title, caption, x, y, marks)


def _ecdf(ecdf: Ecdf, title: str, caption: str, level: str) -> Chart:
    levels = np.linspace(0, 1, len(ecdf.difference))
    marks = [
        band(levels, ecdf.lower, ecdf.upper, FAINT, "95% band"),
        Mark("line", levels, ecdf.difference, BLUE, "observed"),
    ]
    y = covering("ECDF difference", ecdf.lower, ecdf.upper, ecdf.difference)
    return Chart(f"{title}: {ecdf.title}", caption, Axis(level, 0, 1), y, marks)


def simplices(simplex: Simplex | None) -> list[Chart]:
    if simplex is None:
        return []
    x, y = (Axis(f"probability of {label}", 0, 1) for label in simplex.labels[:2])
    caption = f"Three probabilities: each point is a draw. What is left of 1 is that of {simplex.labels[2]}."
    edge = Mark("thin", [0, 1], [1, 0], GREY)
    clouds = {name: np.transpose(points) for name, points in simplex.points.items()}
    return [
        Chart(f"Three probabilities: {name}", caption, x, y, [edge, Mark("specks", cloud[0], cloud[1], BLUE)])
        for name, cloud in clouds.items()
    ]


def agreement(case: CaseRecord) -> list[Chart]:
    """Each parameter's density and ECDF difference, and then the predictives."""
    if case.calibration:
        caption = (
            "Ranks: the share of simulations whose true value ranks below each level among the draws (their ECDF), "
            "minus that level. A calibrated sampler stays in the band at least 95% of the time."
        )
        return [_ecdf(ranks, "Ranks", caption, "rank, as a share of the draws") for ranks in case.calibration.ranks]
    if not case.plots:
        return []
    stage = "Prior" if case.is_prior_alone else "Posterior"
    of_density = f"{stage}: the {case.basis} distribution, over a histogram of any draws. Only the bulk is shown."
    of_ecdf = (
        f"Draws against {case.basis}: the share of draws below each {case.basis} quantile (their ECDF), minus the "
        "share that should be. Correct draws stay in the band at least 95% of the time."
    )
    of_predictive = "Prediction: the exact distribution of one more row, over any draws of it."
    charts, ecdfs = [], {ecdf.title: ecdf for ecdf in case.plots.ecdfs}
    for curve in case.plots.densities:
        charts.append(_density(curve, f"{stage}: {curve.title}", of_density))
        if curve.title in ecdfs:
            charts.append(_ecdf(ecdfs[curve.title], f"Draws against {case.basis}", of_ecdf, f"{case.basis} quantile"))
    charts += [_density(curve, f"Prediction: {curve.title}", of_predictive) for curve in case.plots.predictives]
    return charts + simplices(case.plots.simplex)


def of_finding(finding: Finding) -> list[Chart]:
    title, caption = _ADVICE.get(finding.topic, ("{}", ""))
    caption = f"{caption} {_READINGS.get((finding.topic, finding.flagged), '')}".strip()
    is_statistic = finding.topic != "meaning"
    return [
        _density(
            curve, title.format(curve.title), f"{caption} {terms.of_statistic(curve.title) * is_statistic}".strip()
        )
        for curve in finding.curves
    ]
