"""Chooses the figures that open a report: those that show its worst fault."""

from typing import NamedTuple

from conjcheck.analytic.core.phrases import listed
from conjcheck.reports.content import terms
from conjcheck.reports.content.checklist.advice import TOPICS
from conjcheck.reports.content.checklist.items import Subject
from conjcheck.reports.content.estimate_tables import worst_quantity
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.figures import densities, intervals, sameness
from conjcheck.reports.figures.chart import Chart
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.verdicts import Verdict

# The most variables that a heading names.
_MOST_NAMED = 3


class WorstFault(NamedTuple):
    heading: str
    # The position of its case.
    position: int
    charts: list[Chart]


def _of_verdict(case: CaseRecord) -> tuple[str, list[Chart]]:
    """Returns the quantity that is at fault, and its charts."""
    if case.sameness and case.verdict is Verdict.DISAGREE:
        return listed(case.sameness.variables, _MOST_NAMED), sameness.of_case(case)
    name = worst_quantity(case)
    if name is None:
        return "", []
    kinds = (densities.posteriors(case), densities.ecdf_differences(case))
    return name, [charts[name] for charts in kinds if name in charts]


def _of_advice(case: CaseRecord) -> tuple[str, list[Chart]]:
    """Returns the topic of the first flagged finding that has charts, and those."""
    for finding in case.flagged:
        if charts := densities.of_finding(finding):
            return terms.topic_name(finding.topic), charts
    for finding in case.flagged:
        if finding.topic in TOPICS[Subject.SENSITIVITY]:
            return finding.topic, intervals.priors(case)
    return "", []


def worst_fault(overview: Overview) -> WorstFault | None:
    """Among several cases only a verdict earns that place, since the figure of all the groups shows the advice."""
    position = overview.worst_first[0]
    case = overview.cases[position]
    is_alone = len(overview.cases) == 1
    name, charts = _of_verdict(case)
    if charts:
        where = "" if is_alone else f" in “{case.name}”"
        return WorstFault(f"The worst fault: {name}{where}", position, charts)
    if not is_alone or case.usable is False:
        return None
    topic, charts = _of_advice(case)
    return WorstFault(f"What needs a look: {topic}", position, charts) if charts else None
