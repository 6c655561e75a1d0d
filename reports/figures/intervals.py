"""Medians with their intervals: of groups, contrasts, pooled groups, priors, and the entries of long vectors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conjcheck.reports.content import ranking
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.question_tables import pooled_groups
from conjcheck.reports.content.tables import failed_quantities, long_vectors
from conjcheck.reports.figures.chart import (
    BLUE,
    FAINT,
    GREY,
    INK,
    ORANGE,
    Axis,
    Chart,
    Mark,
    Scale,
    apart,
    band,
    covering,
    numbers,
)
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord

_MOST_NAMED, _MOST_WORST, _MOST_VECTORS, _MOST_APART = 40, 10, 4, 150
READING = "A dot is a posterior median, and its line the 95% interval."


class Row(NamedTuple):
    name: str
    summary: Summary
    colour: str = BLUE


def _ends(summaries: Sequence[Summary]) -> np.ndarray:
    return numbers([[summary.lower, summary.median, summary.upper] for summary in summaries]).T


def _some_named(rows: Sequence[Row], wanted: Sequence[str]) -> list[tuple[float, str]]:
    """As many of the wanted rows as can be named without overlap."""
    places, named = {row.name: i for i, row in enumerate(rows)}, list[tuple[float, str]]()
    for name in wanted:
        if all(abs(places[name] - other) > len(rows) / 7 for other, _ in named):
            named.append((places[name], name))
    return named


def forest(
    title: str,
    caption: str,
    labels: tuple[str, str],
    rows: Sequence[Row],
    *,
    also: Sequence[float | None] = (),
    scale: Scale = "linear",
    wanted: Sequence[str] | None = None,
) -> Chart:
    """`also` are values to cover. Of rows too many to name, only the `wanted` are named."""
    lower, median, upper = _ends([row.summary for row in rows])
    places, few, marks = np.arange(len(rows)), len(rows) <= _MOST_NAMED, []
    for colour in sorted({row.colour for row in rows}):
        own = np.array([row.colour == colour for row in rows])
        bold = few or colour != BLUE
        marks += [
            Mark("line" if bold else "thin", apart(lower[own], upper[own]), apart(places[own], places[own]), colour),
            Mark("dots" if bold else "specks", median[own], places[own], colour),
        ]
    # A figure that is saved leaves its caption behind.
    legend = BLUE if any(row.colour == BLUE for row in rows) else INK
    marks += [Mark("dots", [], [], legend, "posterior median"), Mark("line", [], [], legend, "95% interval")]
    marks += [Mark("dots", [], [], ORANGE, "needs a look")] * any(row.colour == ORANGE for row in rows)
    names = [(float(i), row.name) for i, row in enumerate(rows)] if few else _some_named(rows, wanted or [])
    margin = 0.5 if few else len(rows) / 30
    y = Axis(labels[1], len(rows) - 1 + margin, -margin, names=names)
    return Chart(title, caption, covering(labels[0], lower, upper, also, scale=scale), y, marks, wide=True)


def with_rule(chart: Chart, at: float | None, label: str, *more: Mark) -> Chart:
    rule = Mark("dashed", [at, at], [chart.y.lower, chart.y.upper], GREY, label)
    return replace(chart, marks=[rule, *chart.marks, *more])


def _colour(case: CaseRecord) -> str:
    return ORANGE if ranking.needs_attention(case) else BLUE


def groups(overview: Overview) -> list[Chart]:
    """The first parameter of every group, in order of size."""
    ranked = (overview.cases[i] for i in overview.worst_first)
    cases = [case for case in ranked if case.exact and case.group is not None and not case.stage_of]
    name = next(iter(cases[0].exact.parameters), "") if cases and cases[0].exact else ""
    rows = dict[str, Row]()
    for case in cases:
        if case.exact and name in case.exact.parameters:
            rows.setdefault(case.group or "", Row(case.group or "", case.exact.parameters[name], _colour(case)))
    if len(rows) < 2:
        return []
    ordered = sorted(rows.values(), key=lambda row: row.summary.median or 0)
    marked = [row.name for row in rows.values() if row.colour == ORANGE]
    caption = READING + " Orange marks a group that does not agree, or has advice." * bool(marked)
    caption += " Of many groups, only a few are named." * (len(rows) > _MOST_NAMED)
    labels, wanted = (
        (name, "group" if len(rows) <= _MOST_NAMED else f"{len(rows):,} groups"),
        [*marked, ordered[0].name, ordered[-1].name],
    )
    charts = [forest(f"{name} in each group", caption, labels, ordered, wanted=wanted)]
    if marked and len(rows) > _MOST_NAMED:
        # The worst often lie side by side, where their names would overlap.
        worst = [rows[group] for group in marked[:_MOST_WORST]]
        share = f"{len(worst)} worst of the {len(marked):,} " * (len(worst) < len(marked))
        chart = forest(f"{name} in the {share}groups that need a look", caption, (name, "group, worst first"), worst)
        charts.insert(0, chart)
    return charts


def contrasts(overview: Overview) -> list[Chart]:
    shown = [(case, case.exact.parameters) for case in overview.targets if case.contrast and case.exact]
    charts = []
    for name in dict.fromkeys(name for case, summaries in shown for name in summaries if name not in case.derived):
        rows = [
            Row(" vs ".join(arm.group for arm in case.contrast.arms), summaries[name], _colour(case))
            for case, summaries in shown
            if case.contrast and name in summaries
        ]
        rows.sort(key=lambda row: (row.summary.median or 0) * (len(shown) > _MOST_NAMED))
        label, is_ratio = name.replace("_", " "), name != "difference"
        chart = forest(
            f"Contrast: {label}",
            READING + " Orange marks a contrast that needs attention." * any(row.colour == ORANGE for row in rows),
            (label + " (log scale)" * is_ratio, "contrast"),
            rows,
            also=[is_ratio],
            scale="log" if is_ratio else "linear",
            wanted=[rows[0].name, rows[-1].name],
        )
        charts.append(replace(with_rule(chart, is_ratio, "no difference"), wide=len(rows) > 4))
    return charts


def shrinkage(case: CaseRecord) -> list[Chart]:
    pooled = pooled_groups(case)
    if len(pooled) < 2 or not case.pooling:
        return []
    if len(pooled) > _MOST_NAMED:
        pooled[:-2] = sorted(pooled[:-2], key=lambda group: group[2].median or 0)
    rows = [Row(label, summary, INK if own is None else BLUE) for label, own, summary in pooled]
    own, variable = [value for _, value, _ in pooled], case.pooling.variable
    caption = f"{READING} Pooling draws each group from its own estimate toward the mean."
    wanted = [rows[-1].name, rows[0].name]
    chart = forest(f"Shrinkage: {variable}", caption, (variable, "group"), rows, also=own, wanted=wanted)
    alone = Mark("crosses", own, range(len(own)), ORANGE, "the group by itself")
    return [with_rule(chart, rows[-2].summary.median, "mean of all", alone)]


def priors(case: CaseRecord) -> list[Chart]:
    """The parameter that moves most."""
    others = case.prior_check.sensitivity if case.prior_check else []
    if len(others) < 2 or not others[0].parameters:
        return []
    moved = max(others, key=lambda other: abs(other.shift or 0)).shifted_parameter or ""
    name = moved if moved in others[0].parameters else next(iter(others[0].parameters))
    rows = [Row(o.name, o.parameters[name], INK if o is others[0] else BLUE) for o in others if name in o.parameters]
    caption = "Under each prior: the posterior median and 95% interval."
    return [replace(forest(f"Under each prior: {name}", caption, (name, "prior"), rows), wide=False)]


def _vector(case: CaseRecord, variable: str, names: list[str]) -> Chart:
    assert case.exact
    exact, sampled, failed = case.exact.parameters, case.mcmc.parameters if case.mcmc else {}, failed_quantities(case)
    (lower, median, upper), places = _ends([exact[name] for name in names]), np.arange(len(names))
    few, named = len(names) <= _MOST_APART, len(names) <= _MOST_NAMED
    if few:
        marks = [
            Mark("thin", apart(places, places), apart(lower, upper), INK, f"{case.basis} 95% interval"),
            Mark("line", apart(places - 0.3, places + 0.3), apart(median, median), INK, f"{case.basis} median"),
        ]
    else:
        # No more steps than the page can show.
        starts = places[:: max(len(names) // 300, 1)]
        steps = (np.repeat(ufunc.reduceat(ends, starts), 2) for ufunc, ends in ((np.fmin, lower), (np.fmax, upper)))
        edges = np.repeat(np.r_[starts, len(names)] - 0.5, 2)[1:-1]
        marks = [band(edges, next(steps), next(steps), FAINT, f"{case.basis} 95% interval")]
        marks.append(Mark("crosses" if len(names) < 400 else "specks", places, median, GREY, f"{case.basis} median"))
    for label, colour, is_failed in (("from MCMC", BLUE, False), ("from MCMC, failed a check", ORANGE, True)):
        if chosen := [i for i, name in enumerate(names) if name in sampled and (name in failed) == is_failed]:
            drawn = _ends([sampled[names[i]] for i in chosen])[slice(None) if few else slice(1, 2)]
            kind = "dots" if named or is_failed else "specks"
            marks.append(Mark(kind, np.tile(chosen, len(drawn)), drawn.ravel(), colour, label))  # type: ignore[arg-type]
    title, caption = f"{variable}: {len(names):,} entries", "Every entry of each long vector, in the model's order."
    values = covering(variable, *(mark.y for mark in marks))
    if not named:
        return Chart(title, caption, Axis("entry, from 0", -1, len(names), whole=True), values, marks, wide=True)
    entries = Axis("entry", len(names) - 0.5, -0.5, names=[(i, n[len(variable) + 1 : -1]) for i, n in enumerate(names)])
    return Chart(title, caption, values, entries, [mark._replace(x=mark.y, y=mark.x) for mark in marks], wide=True)


def vectors(case: CaseRecord) -> list[Chart]:
    long = [] if case.pooling and not case.mcmc else list(long_vectors(case).items())[:_MOST_VECTORS]
    return [_vector(case, *vector) for vector in long]
