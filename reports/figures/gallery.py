"""Gathers every figure of a report, and gives each its place, a distinct name and a file name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from conjcheck.reports.content.overview import Overview
from conjcheck.reports.figures import accuracy, analysis, densities, intervals, sameness, trends, vectors
from conjcheck.reports.figures.chart import Chart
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


def _advice_charts(case: CaseRecord) -> list[Chart]:
    charts = []
    # Without data, the prior is what the case's other figures already show.
    is_shown_already = case.is_prior_alone and case.plots
    if case.prior_check and not is_shown_already:
        for finding in case.prior_check.findings:
            charts += densities.of_finding(finding)
    return charts + intervals.priors(case)


def _rows_of_charts(overview: Overview) -> Iterator[tuple[Place, list[Chart]]]:
    """Yields each row of charts with its place, in the order in which they are numbered."""
    yield (None, "contrasts"), intervals.contrasts(overview)
    yield (None, "groups"), intervals.groups(overview)
    for position in overview.in_full:
        case = overview.cases[position]
        answer = (
            sameness.of_case(case)
            + trends.plan(case)
            + intervals.shrinkage(case)
            + trends.survival(case)
            + analysis.of_case(case)
        )
        yield (position, "answer"), answer
        agreement = accuracy.realised_errors(case) + densities.agreement(case) + vectors.of_case(case)
        yield (position, "agreement"), agreement
        yield (position, "advice"), _advice_charts(case)
        yield (position, "learning"), trends.learning(case)
        for row in trends.lines(case):
            yield (position, "learning"), row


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
    for place, charts in _rows_of_charts(overview):
        position, _ = place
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
