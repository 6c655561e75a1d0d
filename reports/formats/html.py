"""The self-contained HTML report, and the short form that a notebook shows."""

import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from conjcheck.reports.content import analysis, check_tables, heading, opening, question_tables, ranking, tables, terms
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Cell, printable
from conjcheck.reports.figures import gallery, svg
from conjcheck.reports.figures.chart import Chart
from conjcheck.validation.results.records.case import Results

# A cell with a longer word than this may break it, where it would otherwise widen its table.
_LONGEST_WORD = 14
_NUMBER = re.compile(r"(?<![\w.])([-+]?\d[\d,]{0,12}\.?\d{1,15}(?:e[-+]\d+)?%?|[-+]?\de[-+]\d+)(?!\w)")
_WITH_EXPONENT = re.compile(r"(?<![\w.])(-?\d(?:\.\d{1,15})?e-\d{1,3})\b")


def _url(chart: Chart, narrow: bool = False) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg.draw(chart, narrow=narrow).encode()).decode()}"


def _unbroken(text: str, *, in_prose: bool = False) -> Markup:
    """Escaped, with each number kept on one line. In prose only one such as 2e-14 would break, at its sign."""
    parts = (_WITH_EXPONENT if in_prose else _NUMBER).split(text)
    return Markup().join(
        Markup('<span class="n">{}</span>').format(part) if i % 2 else part for i, part in enumerate(parts)
    )


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("conjcheck.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["url"] = _url
    environment.filters["unbroken"] = _unbroken
    environment.tests["rich"] = lambda cell: isinstance(cell, Cell)
    environment.tests["unwieldy"] = lambda text: any(len(word) > _LONGEST_WORD for word in text.split())
    environment.globals.update(
        analysis=analysis,
        check_tables=check_tables,
        heading=heading,
        opening=opening,
        question_tables=question_tables,
        ranking=ranking,
        tables=tables,
        terms=terms,
    )
    return environment


def _render(template: str, **values: Any) -> str:
    return "\n".join(map(printable, _templates().get_template(template).render(**values).split("\n")))


def report(results: Results) -> str:
    overview = Overview(results)
    return _render("report.html", results=results, overview=overview, exhibits=gallery.exhibits(overview))


def for_notebook(results: Results) -> str:
    return _render("notebook.html", results=results, overview=Overview(results))


def figures_for_notebook(charts: Sequence[Chart]) -> str:
    return _render("notebook_figures.html", charts=charts)
