"""Every figure of a report, in its place and under its own name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from conjcheck.reports.content.overview import Overview
from conjcheck.reports.figures import accuracy, analysis, densities, intervals, trends
from conjcheck.reports.figures.chart import Chart
from conjcheck.validation.results.records.case import CaseRecord, Results

FILE_NAME = re.compile(r"\d{3,}-[\w-]*\.svg")


class Exhibit(NamedTuple):
    chart: Chart
    name: str
    file: str
    # Whether it starts a row of figures.
    leads: bool


def _of_case(case: CaseRecord) -> Iterator[tuple[str, list[Chart]]]:
    yield "answer", [*trends.plan(case), *intervals.shrinkage(case), *trends.survival(case), *analysis.of_case(case)]
    yield "agreement", [*accuracy.realised_errors(case), *densities.agreement(case), *intervals.vectors(case)]
    # Without data, the prior is what the figures above show.
    findings = case.prior_check.findings if case.prior_check and not (case.is_prior_alone and case.plots) else []
    yield "advice", [*(chart for each in findings for chart in densities.of_finding(each)), *intervals.priors(case)]
    yield from (("learning", row) for row in (trends.learning(case), *trends.lines(case)))


def exhibits(overview: Overview) -> dict[tuple[int | None, str], list[Exhibit]]:
    """By the position of the case, or None for the opening, and by the part of its section."""
    rows: list[tuple[int | None, str, list[Chart]]] = [
        (None, "contrasts", intervals.contrasts(overview)),
        (None, "groups", intervals.groups(overview)),
        *((i, *row) for i in overview.in_full for row in _of_case(overview.cases[i])),
    ]
    placed, names = dict[tuple[int | None, str], list[Exhibit]](), set[str]()
    for position, part, charts in rows:
        case = "" if position is None or len(overview.cases) == 1 else f"{overview.results.cases[position].name}: "
        for chart in charts:
            name, number = case + chart.title, len(names) + 1
            names.add(name := f"{name} ({number})" if name in names else name)
            words = ["-".join(re.findall("[a-z0-9]+", text.lower()))[:40].strip("-") for text in (case, chart.title)]
            file = f"{number:03}-{'-'.join(filter(None, words))}.svg"
            placed.setdefault((position, part), []).append(Exhibit(chart, name, file, chart is charts[0]))
    return placed


def every_exhibit(results: Results) -> list[Exhibit]:
    return [exhibit for part in exhibits(Overview(results)).values() for exhibit in part]
