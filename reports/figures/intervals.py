"""Forest plots, which show medians with their intervals: of groups, contrasts, pooled groups and priors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.reports.content import ranking
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.question_tables import pooled_groups
from conjcheck.reports.figures.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Axis,
    Chart,
    Mark,
    Scale,
    covering,
    numbers,
    segments,
)
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord

HOW_TO_READ = "A dot is a posterior median, and its line the 95% interval."
# A figure with more rows than this names only a few, and draws the ordinary ones finely.
MOST_NAMED = 40
# Those few names are further apart than the figure's height divided by this.
_NAME_SLOTS = 7
# Its margins are its height divided by this.
_MARGIN_DIVISOR = 30
# How many groups the figure of the worst groups has.
_MOST_WORST = 10
# A figure of more contrasts than this takes the page's width.
_MOST_IN_PANEL = 4


class ForestRow(NamedTuple):
    name: str
    summary: Summary
    # Blue is ordinary, orange needs attention, and ink is what the others are compared with.
    colour: str = BLUE


def quantiles(summaries: Sequence[Summary]) -> Array:
    """Returns the lower ends, the medians and the upper ends of n summaries, as (3, n)."""
    return numbers([[summary.lower, summary.median, summary.upper] for summary in summaries]).T


def _spaced_names(rows: Sequence[ForestRow], wanted: Sequence[str]) -> list[tuple[float, str]]:
    """Returns the places and names of as many of the wanted rows as can be named without overlap."""
    places = {row.name: place for place, row in enumerate(rows)}
    named: list[tuple[float, str]] = []
    for name in wanted:
        if all(abs(places[name] - taken) > len(rows) / _NAME_SLOTS for taken, _ in named):
            named.append((places[name], name))
    return named


def _forest_marks(rows: Sequence[ForestRow]) -> list[Mark]:
    lower, median, upper = quantiles([row.summary for row in rows])
    colours = {row.colour for row in rows}
    marks = []
    for colour in sorted(colours):
        places = np.flatnonzero([row.colour == colour for row in rows])
        is_bold = len(rows) <= MOST_NAMED or colour != BLUE
        interval_ends = segments(lower[places], upper[places])
        marks.append(Mark("line" if is_bold else "thin", interval_ends, segments(places, places), colour))
        marks.append(Mark("dots" if is_bold else "specks", median[places], places, colour))
    # Empty marks make a legend, since a figure that is saved leaves its caption behind.
    legend_colour = BLUE if BLUE in colours else INK
    marks.append(Mark("dots", [], [], legend_colour, "posterior median"))
    marks.append(Mark("line", [], [], legend_colour, "95% interval"))
    if ORANGE in colours:
        marks.append(Mark("dots", [], [], ORANGE, "needs a look"))
    return marks


def forest(
    title: str,
    caption: str,
    x_label: str,
    y_label: str,
    rows: Sequence[ForestRow],
    *,
    also_cover: Sequence[float | None] = (),
    scale: Scale = "linear",
    names_wanted: Sequence[str] = (),
) -> Chart:
    """Returns a forest plot, with the first row at the top.

    The x axis covers the intervals and the values in `also_cover`. Of rows too many to name, only those in
    `names_wanted` are named.
    """
    if len(rows) <= MOST_NAMED:
        names = [(float(place), row.name) for place, row in enumerate(rows)]
        margin = 0.5
    else:
        names = _spaced_names(rows, names_wanted)
        margin = len(rows) / _MARGIN_DIVISOR
    lower, _, upper = quantiles([row.summary for row in rows])
    x = covering(x_label, lower, upper, also_cover, scale=scale)
    y = Axis(y_label, len(rows) - 1 + margin, -margin, names=names)
    return Chart(title, caption, x, y, _forest_marks(rows), wide=True)


def with_rule(chart: Chart, at: float | None, label: str) -> Chart:
    """Returns the chart with a dashed upright line behind its marks."""
    rule = Mark("dashed", [at, at], [chart.y.lower, chart.y.upper], GREY, label)
    return replace(chart, marks=[rule, *chart.marks])


def _colour(case: CaseRecord) -> str:
    return ORANGE if ranking.needs_attention(case) else BLUE


def _by_median(rows: Sequence[ForestRow]) -> list[ForestRow]:
    return sorted(rows, key=lambda row: row.summary.median or 0)


def _group_rows(overview: Overview) -> tuple[str, list[ForestRow]]:
    """Returns the first parameter of the worst group, and a row for each group that has it, the worst first."""
    parameter = None
    rows: dict[str, ForestRow] = {}
    for position in overview.worst_first:
        case = overview.cases[position]
        if case.exact is None or case.group is None or case.stage_of:
            continue
        if parameter is None:
            parameter = next(iter(case.exact.parameters), "")
        if parameter in case.exact.parameters and case.group not in rows:
            rows[case.group] = ForestRow(case.group, case.exact.parameters[parameter], _colour(case))
    return parameter or "", list(rows.values())


def groups(overview: Overview) -> list[Chart]:
    """Returns a chart of the first parameter of every group, in order of size. Of many, the worst get another."""
    parameter, rows = _group_rows(overview)
    if len(rows) < 2:
        return []
    marked = [row for row in rows if row.colour == ORANGE]
    are_many = len(rows) > MOST_NAMED
    caption = HOW_TO_READ
    if marked:
        caption += " Orange marks a group that does not agree, or has advice."
    if are_many:
        caption += " Of many groups, only a few are named."

    charts = []
    if marked and are_many:
        # The worst often lie side by side, where their names would overlap.
        worst = marked[:_MOST_WORST]
        share = f"{len(worst)} worst of the {len(marked):,} " if len(worst) < len(marked) else ""
        title = f"{parameter} in the {share}groups that need a look"
        charts.append(forest(title, caption, parameter, "group, worst first", worst))
    ordered = _by_median(rows)
    names = [row.name for row in (*marked, ordered[0], ordered[-1])]
    y_label = f"{len(rows):,} groups" if are_many else "group"
    charts.append(forest(f"{parameter} in each group", caption, parameter, y_label, ordered, names_wanted=names))
    return charts


def _contrast_chart(kind: str, rows: Sequence[ForestRow]) -> Chart:
    """Returns the chart of one kind of contrast. Every kind but the difference is a ratio."""
    label = kind.replace("_", " ")
    is_ratio = kind != "difference"
    null_value = 1 if is_ratio else 0
    caption = HOW_TO_READ
    if any(row.colour == ORANGE for row in rows):
        caption += " Orange marks a contrast that needs attention."
    chart = forest(
        f"Contrast: {label}",
        caption,
        f"{label} (log scale)" if is_ratio else label,
        "contrast",
        rows,
        also_cover=[null_value],
        scale="log" if is_ratio else "linear",
        names_wanted=[rows[0].name, rows[-1].name],
    )
    return replace(with_rule(chart, null_value, "no difference"), wide=len(rows) > _MOST_IN_PANEL)


def contrasts(overview: Overview) -> list[Chart]:
    """Returns a chart for each kind of contrast, with a row for each pair of groups."""
    rows_by_kind: dict[str, list[ForestRow]] = {}
    pair_count = 0
    for case in overview.targets:
        if not case.contrast or not case.exact:
            continue
        pair_count += 1
        pair = " vs ".join(arm.group for arm in case.contrast.arms)
        for kind, summary in case.exact.parameters.items():
            if kind not in case.derived:
                rows_by_kind.setdefault(kind, []).append(ForestRow(pair, summary, _colour(case)))
    if pair_count > MOST_NAMED:
        rows_by_kind = {kind: _by_median(rows) for kind, rows in rows_by_kind.items()}
    return [_contrast_chart(kind, rows) for kind, rows in rows_by_kind.items()]


def shrinkage(case: CaseRecord) -> list[Chart]:
    """Returns a chart of each pooled group's posterior, with a cross at its estimate by itself."""
    pooled = pooled_groups(case)
    if len(pooled) < 2 or not case.pooling:
        return []
    # The last two are the mean of all and a new group, which keep their places.
    if len(pooled) > MOST_NAMED:
        pooled[:-2] = sorted(pooled[:-2], key=lambda group: group.posterior.median or 0)
    overall_mean = pooled[-2].posterior.median
    rows = [ForestRow(group.label, group.posterior, INK if group.unpooled is None else BLUE) for group in pooled]
    unpooled = [group.unpooled for group in pooled]
    variable = case.pooling.variable
    towards = "what its moderators predict, which need not be the mean" if case.pooling.centres else "the mean"
    caption = f"{HOW_TO_READ} Pooling draws each group from its own estimate toward {towards}."
    names = [rows[-1].name, rows[0].name]
    chart = forest(f"Shrinkage: {variable}", caption, variable, "group", rows, also_cover=unpooled, names_wanted=names)
    chart = with_rule(chart, overall_mean, "mean of all")
    crosses = Mark("crosses", unpooled, range(len(unpooled)), ORANGE, "the group by itself")
    return [replace(chart, marks=[*chart.marks, crosses])]


def priors(case: CaseRecord) -> list[Chart]:
    """Returns a chart of the parameter that moves most, under each prior that was tried."""
    tried = case.prior_check.sensitivity if case.prior_check else []
    if len(tried) < 2 or not tried[0].parameters:
        return []
    yours = tried[0]
    name = max(tried, key=lambda prior: abs(prior.shift or 0)).shifted_parameter
    if name is None or name not in yours.parameters:
        name = next(iter(yours.parameters))
    rows = []
    for prior in tried:
        if name in prior.parameters:
            rows.append(ForestRow(prior.label or prior.name, prior.parameters[name], INK if prior is yours else BLUE))
    caption = "Under each prior: the posterior median and 95% interval."
    chart = forest(f"Under each prior: {name}", caption, name, "prior", rows)
    return [replace(chart, wide=False)]
