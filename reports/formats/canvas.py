"""A chart as a Matplotlib figure, to restyle or to save in any format."""

from collections.abc import Mapping
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from conjcheck.reports.content.table import printable
from conjcheck.reports.figures import labels
from conjcheck.reports.figures.chart import GREY, SCALES, Chart, numbers
from conjcheck.reports.figures.labels import LINE, PAGE, PANEL
from conjcheck.reports.formats import html

_PIXELS_PER_INCH = 96
_STYLE = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
}
_KINDS: dict[str, dict[str, Any]] = {
    "line": {"lw": 1.2},
    "thin": {"lw": 0.6},
    "dashed": {"lw": 1.1, "ls": "--"},
    "dots": {"ls": "", "marker": "o", "ms": 3},
    "specks": {"ls": "", "marker": "o", "ms": 1.2},
    "crosses": {"ls": "", "marker": "x", "ms": 4.5},
}


def _figure(chart: Chart) -> Figure:
    total = PAGE if chart.wide else PANEL
    laid = labels.layout(chart, total)
    height = laid.height + 90 + LINE * len(laid.title)
    figure = Figure(figsize=(total / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH), layout="constrained")
    axes = figure.add_subplot()
    if shade := chart.shade:
        left, right, bottom, top = shade.extent
        axes.imshow(
            shade.colours(), extent=(left, right, bottom, top), origin="lower", aspect="auto", interpolation="bilinear"
        )
    for mark in chart.marks:
        plot, look = (axes.fill, {"lw": 0}) if mark.kind == "area" else (axes.plot, _KINDS[mark.kind])
        plot(numbers(mark.x), numbers(mark.y), color=mark.colour, label=printable(mark.label), **look)
    for name, axis, ticks in (("x", chart.x, laid.x), ("y", chart.y, laid.y)):
        if axis.scale != "linear":
            getattr(axes, f"set_{name}scale")("function", functions=SCALES[axis.scale])
        drawn = getattr(axes, f"{name}axis")
        drawn.set_ticks([at for at, _ in ticks.at], ["\n".join(lines) for _, lines in ticks.at], parse_math=False)
        axes.set(**{f"{name}lim": (axis.lower, axis.upper), f"{name}label": printable(ticks.label)})
    axes.set_title("\n".join(laid.title))
    if any(mark.label for mark in chart.marks):
        figure.legend(loc="outside lower center", ncols=4 if chart.wide else 3, columnspacing=1, handlelength=1.5)
    return figure


class Figures(dict[str, Figure]):
    """Matplotlib figures by title. A notebook shows them all."""

    def __init__(self, charts: Mapping[str, Chart]) -> None:
        # Users' labels are text, dollar signs and all.
        with matplotlib.rc_context(_STYLE | {"text.parse_math": False}):
            super().__init__({name: _figure(chart) for name, chart in charts.items()})
        self._charts = charts

    def _repr_html_(self) -> str:
        return html.figures_for_notebook([chart for name, chart in self._charts.items() if name in self])
