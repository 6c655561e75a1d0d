"""Figures of the variables that have too many entries for a table: every entry's reference, and its draws."""

from collections.abc import Sequence

import numpy as np

from conjcheck.reports.content.estimate_tables import failed_quantities, long_vectors
from conjcheck.reports.figures.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE_GREY,
    Axis,
    Chart,
    Mark,
    MarkKind,
    band,
    covering,
    segments,
)
from conjcheck.reports.figures.intervals import MOST_NAMED, quantiles
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.reference import Exact

# How many vectors get a figure.
_MOST_VECTORS = 4
# Past this many entries, the intervals merge into a band, and the draws show only their medians.
_MOST_APART = 150
# About as many steps of a band as the page can show.
_BAND_STEPS = 300
# From this many entries, the reference's medians are specks and not crosses.
_TOO_MANY_CROSSES = 400
# Half the length of the bar at a median, where entries are 1 apart.
_HALF_BAR = 0.3


def _reference_marks(exact: Exact, names: Sequence[str]) -> list[Mark]:
    """Returns the reference's interval and median of each entry, with the entries along x."""
    lower, median, upper = quantiles([exact.parameters[name] for name in names])
    places = np.arange(len(names))
    interval_label = f"{exact.basis} 95% interval"
    median_label = f"{exact.basis} median"
    if len(names) <= _MOST_APART:
        bars = segments(places - _HALF_BAR, places + _HALF_BAR)
        return [
            Mark("thin", segments(places, places), segments(lower, upper), INK, interval_label),
            Mark("line", bars, segments(median, median), INK, median_label),
        ]
    # Each step of the band spans the intervals of a run of entries.
    starts = places[:: max(len(names) // _BAND_STEPS, 1)]
    edges = np.repeat(np.r_[starts, len(names)] - 0.5, 2)[1:-1]
    lowest = np.repeat(np.fmin.reduceat(lower, starts), 2)
    highest = np.repeat(np.fmax.reduceat(upper, starts), 2)
    return [
        band(edges, lowest, highest, PALE_GREY, interval_label),
        Mark("crosses" if len(names) < _TOO_MANY_CROSSES else "specks", places, median, GREY, median_label),
    ]


def _draw_marks(case: CaseRecord, names: Sequence[str]) -> list[Mark]:
    """Returns the draws' median of each entry, and the ends of its interval if there is room, along x."""
    if case.mcmc is None:
        return []
    sampled = case.mcmc.parameters
    failed_names = failed_quantities(case)
    with_draws = [place for place, name in enumerate(names) if name in sampled]
    passed = [place for place in with_draws if names[place] not in failed_names]
    failed = [place for place in with_draws if names[place] in failed_names]

    def mark(places: list[int], kind: MarkKind, colour: str, label: str) -> Mark:
        values = quantiles([sampled[names[place]] for place in places])
        if len(names) > _MOST_APART:
            values = values[1:2]
        return Mark(kind, np.tile(places, len(values)), values.ravel(), colour, label)

    marks = []
    if passed:
        marks.append(mark(passed, "dots" if len(names) <= MOST_NAMED else "specks", BLUE, "from MCMC"))
    if failed:
        marks.append(mark(failed, "dots", ORANGE, "from MCMC, failed a check"))
    return marks


def _chart(variable: str, names: Sequence[str], marks: Sequence[Mark]) -> Chart:
    title = f"{variable}: {len(names):,} entries"
    caption = "Every entry of each long vector, in the model's order."
    values = covering(variable, *(mark.y for mark in marks))
    if len(names) > MOST_NAMED:
        return Chart(title, caption, Axis("entry, from 0", -1, len(names), whole=True), values, marks, wide=True)
    # Entries that are named run down the page, each under the label that it has between its brackets.
    labels = [(place, name[len(variable) + 1 : -1]) for place, name in enumerate(names)]
    entries = Axis("entry", len(names) - 0.5, -0.5, names=labels)
    transposed = [mark._replace(x=mark.y, y=mark.x) for mark in marks]
    return Chart(title, caption, values, entries, transposed, wide=True)


def of_case(case: CaseRecord) -> list[Chart]:
    """Returns a chart for each of the first few long vectors."""
    # Without draws, the figure of shrinkage already shows a pooled model's groups.
    if case.exact is None or (case.pooling and not case.mcmc):
        return []
    charts = []
    for variable, names in list(long_vectors(case.exact).items())[:_MOST_VECTORS]:
        marks = _reference_marks(case.exact, names) + _draw_marks(case, names)
        charts.append(_chart(variable, names, marks))
    return charts
