"""The self-contained HTML report, and the short form that a notebook shows. The pages are in templates/."""

import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from conjcheck.reports.content import (
    advice_tables,
    analysis,
    answer,
    case_list,
    check_tables,
    estimate_tables,
    facts,
    fits,
    heading,
    opening,
    question_tables,
    ranking,
    sameness,
    terms,
)
from conjcheck.reports.content.checklist import gathered
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Cell, printable
from conjcheck.reports.figures import fault, gallery, svg
from conjcheck.reports.figures.chart import Chart
from conjcheck.validation.results.records.case import Results

# A cell with a longer word than this may break it, where it would otherwise widen its table.
_LONGEST_WORD = 14
# A number of several digits, with any sign, commas, exponent or percent sign.
_NUMBER = re.compile(r"(?<![\w.])([-+]?\d[\d,]{0,12}\.?\d{1,15}(?:e[-+]\d+)?%?|[-+]?\de[-+]\d+)(?!\w)")
# A number such as 2e-14.
_WITH_EXPONENT = re.compile(r"(?<![\w.])(-?\d(?:\.\d{1,15})?e-\d{1,3})\b")


def _data_url(chart: Chart, narrow: bool = False) -> str:
    """Returns the chart as the source of an image, so that the page needs no other file."""
    return f"data:image/svg+xml;base64,{b64encode(svg.draw(chart, narrow=narrow).encode()).decode()}"


def _unbroken(text: str, *, in_prose: bool = False) -> Markup:
    """Returns the text escaped, with each number kept on one line.

    In prose only a number with a negative exponent would break, at that sign.
    """
    pattern = _WITH_EXPONENT if in_prose else _NUMBER
    # Splitting at a pattern with one group puts the numbers at the odd indices.
    parts = pattern.split(text)
    parts[1::2] = [Markup('<span class="n">{}</span>').format(number) for number in parts[1::2]]
    return Markup().join(parts)


@cache
def _templates() -> Environment:
    """Returns the templates, which can call the modules of `content` by name."""
    environment = Environment(
        loader=PackageLoader("conjcheck.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["url"] = _data_url
    environment.filters["unbroken"] = _unbroken
    environment.tests["rich"] = lambda cell: isinstance(cell, Cell)
    environment.tests["unwieldy"] = lambda text: any(len(word) > _LONGEST_WORD for word in text.split())
    environment.globals.update(
        answer=answer,
        advice_tables=advice_tables,
        analysis=analysis,
        case_list=case_list,
        check_tables=check_tables,
        estimate_tables=estimate_tables,
        facts=facts,
        fits=fits,
        heading=heading,
        opening=opening,
        question_tables=question_tables,
        ranking=ranking,
        sameness=sameness,
        terms=terms,
    )
    return environment


def _render(template: str, **values: Any) -> str:
    page = _templates().get_template(template).render(**values)
    # Line by line, since `printable` would turn a line break into a space.
    return "\n".join(printable(line) for line in page.split("\n"))


def report(results: Results) -> str:
    overview = Overview(results)
    checklist = gathered.of_report(overview)
    return _render(
        "report.html",
        results=results,
        overview=overview,
        checklist=checklist,
        tone=answer.tone(overview, checklist),
        worst_fault=fault.worst_fault(overview),
        exhibits=gallery.exhibits(overview),
    )


def for_notebook(results: Results, *, advice_waits: bool) -> str:
    return _render("notebook.html", results=results, overview=Overview(results), advice_waits=advice_waits)


def figures_for_notebook(charts: Sequence[Chart]) -> str:
    return _render("notebook_figures.html", charts=charts)
