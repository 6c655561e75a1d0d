"""Gathers every figure of a report, and gives each its place, a distinct name and a file name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from conjcheck.reports.content.estimate_tables import failed_quantities
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.figures import accuracy, analysis, densities, intervals, sameness, trends, vectors
from conjcheck.reports.figures.chart import Chart
from conjcheck.reports.figures.fault import worst_fault
from conjcheck.validation.results.records.case import CaseRecord, Results

# Matches every name that `_file_name` gives.
FILE_NAME = re.compile(r"\d{3,}-[\w-]*\.svg")
# The most characters that a case's name, or a chart's title, takes in a file name.
_LONGEST_SLUG = 40

# The position of a case, or None for the report's opening; and the part of that section.
type Place = tuple[int | None, str]


class Exhibit(NamedTuple):
    chart: Chart
    name: str
    file: str
    starts_row: bool


class Row(NamedTuple):
    place: Place
    # The position of the case that the charts are of, if they are of one.
    position: int | None
    charts: list[Chart]


def _advice_charts(case: CaseRecord) -> list[Chart]:
    charts = []
    # Without data, the prior is what the case's other figures already show.
    is_shown_already = case.is_prior_alone and case.plots
    if case.prior_check and not is_shown_already:
        for finding in case.prior_check.findings:
            charts += densities.of_finding(finding)
    return charts + intervals.priors(case)


def _rows_of_case(case: CaseRecord) -> Iterator[tuple[str, list[Chart]]]:
    """Yields each row of one case's charts, with the part of its section that the row belongs in."""
    analyses = trends.plan(case) + intervals.shrinkage(case) + trends.survival(case) + analysis.of_case(case)
    yield "answer", sameness.of_case(case) + analyses

    ecdfs = densities.ecdf_differences(case)
    failed = failed_quantities(case)
    distributions = densities.ranks(case)
    for name, chart in densities.posteriors(case).items():
        distributions.append(chart)
        if name in failed and name in ecdfs:
            distributions.append(ecdfs.pop(name))
    distributions += densities.predictives(case)
    yield "agreement", distributions + accuracy.realised_errors(case) + vectors.of_case(case)
    yield "advice", _advice_charts(case)
    yield "passed", list(ecdfs.values())
    yield "learning", trends.learning(case)
    for row in trends.lines(case):
        yield "learning", row


def _rows_of_charts(overview: Overview) -> list[Row]:
    """Returns the rows in the order in which they are numbered. Those of the worst fault are moved to the front."""
    rows = [
        Row((None, "contrasts"), None, intervals.contrasts(overview)),
        Row((None, "groups"), None, intervals.groups(overview)),
    ]
    fault = worst_fault(overview)
    for position in overview.in_full:
        titles = [chart.title for chart in fault.charts] if fault and fault.position == position else []
        for part, charts in _rows_of_case(overview.cases[position]):
            rows.append(Row((position, part), position, [chart for chart in charts if chart.title not in titles]))
    return [Row((None, "fault"), fault.position, fault.charts), *rows] if fault else rows


def _slug(text: str) -> str:
    words = re.findall("[a-z0-9]+", text.lower())
    return "-".join(words)[:_LONGEST_SLUG].strip("-")


def _file_name(number: int, case_name: str, title: str) -> str:
    slugs = [slug for slug in (_slug(case_name), _slug(title)) if slug]
    return f"{number:03}-{'-'.join(slugs)}.svg"


def exhibits(overview: Overview) -> dict[Place, list[Exhibit]]:
    """Returns the figures of each place that has any."""
    by_place: dict[Place, list[Exhibit]] = {}
    names: set[str] = set()
    for place, position, charts in _rows_of_charts(overview):
        prefix = ""
        if position is not None and len(overview.cases) > 1:
            prefix = f"{overview.results.cases[position].name}: "
        for index, chart in enumerate(charts):
            number = len(names) + 1
            name = prefix + chart.title
            if name in names:
                name = f"{name} ({number})"
            names.add(name)
            exhibit = Exhibit(chart, name, _file_name(number, prefix, chart.title), starts_row=index == 0)
            by_place.setdefault(place, []).append(exhibit)
    return by_place


def every_exhibit(results: Results) -> list[Exhibit]:
    return [exhibit for part in exhibits(Overview(results)).values() for exhibit in part]
