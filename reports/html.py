"""The self-contained HTML report, and the short form that a notebook shows."""

from base64 import b64encode
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from conjcheck.reports import question_tables, tables
from conjcheck.validation.results.records import Results


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("conjcheck.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg_url"] = lambda svg: f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return environment


def _render(template: str, results: Results, **more: Any) -> str:
    text = (
        _templates()
        .get_template(template)
        .render(results=results, tables=tables, question_tables=question_tables, **more)
    )
    return "\n".join(map(tables.printable, text.split("\n")))


def report(results: Results) -> str:
    from conjcheck.reports import effects, figures, question_figures  # Matplotlib is slow to load

    return _render("report.html", results, figures=figures, effects=effects, question_figures=question_figures)


def for_notebook(results: Results) -> str:
    return _render("notebook.html", results)
