"""Draws a chart as a Matplotlib figure, to restyle or to save in any format."""

import io
from collections.abc import Mapping
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from conjcheck.reports.content.table import printable
from conjcheck.reports.figures.chart import GREY, SCALES, Chart, Mark, numbers
from conjcheck.reports.figures.labels import LINE_HEIGHT, PAGE_WIDTH, PANEL_WIDTH, Ticks, lay_out
from conjcheck.reports.formats import html

_PIXELS_PER_INCH = 96
# The pixels that a figure needs beyond its plot and title, for the x axis and the legend.
_EXTRA_HEIGHT = 90
_STYLE = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    # Users' labels are text, dollar signs and all.
    "text.parse_math": False,
}
# The options of `Axes.plot` for each kind of mark but an area.
_LINE_STYLES: dict[str, dict[str, Any]] = {
    "line": {"lw": 1.2},
    "thin": {"lw": 0.6},
    "dashed": {"lw": 1.1, "ls": "--"},
    "dots": {"ls": "", "marker": "o", "ms": 3},
    "specks": {"ls": "", "marker": "o", "ms": 1.2},
    "crosses": {"ls": "", "marker": "x", "ms": 4.5},
}


def _draw_mark(axes: Axes, mark: Mark) -> None:
    x = numbers(mark.x)
    y = numbers(mark.y)
    if mark.kind == "area":
        axes.fill(x, y, color=mark.colour, label=printable(mark.label), lw=0)
    else:
        axes.plot(x, y, color=mark.colour, label=printable(mark.label), **_LINE_STYLES[mark.kind])


def _tick_texts(ticks: Ticks) -> list[str]:
    return ["\n".join(lines) for lines in ticks.texts]


def _draw_axes(axes: Axes, chart: Chart, x_ticks: Ticks, y_ticks: Ticks) -> None:
    if chart.x.scale != "linear":
        axes.set_xscale("function", functions=SCALES[chart.x.scale])
    axes.xaxis.set_ticks(x_ticks.values, _tick_texts(x_ticks), parse_math=False)
    axes.set(xlim=(chart.x.lower, chart.x.upper), xlabel=printable(x_ticks.label))

    if chart.y.scale != "linear":
        axes.set_yscale("function", functions=SCALES[chart.y.scale])
    axes.yaxis.set_ticks(y_ticks.values, _tick_texts(y_ticks), parse_math=False)
    axes.set(ylim=(chart.y.lower, chart.y.upper), ylabel=printable(y_ticks.label))


class _ShownFigure(Figure):
    """A notebook shows a plain figure only once pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def _figure(chart: Chart) -> Figure:
    """Returns the chart with the same ticks, and about the same size, as its SVG."""
    width = PAGE_WIDTH if chart.wide else PANEL_WIDTH
    layout = lay_out(chart, width)
    height = layout.plot_height + _EXTRA_HEIGHT + LINE_HEIGHT * len(layout.title_lines)
    figure = _ShownFigure(figsize=(width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH), layout="constrained")
    axes = figure.add_subplot()
    if chart.shade:
        left, right, bottom, top = chart.shade.extent
        extent = (left, right, bottom, top)
        axes.imshow(chart.shade.colours(), extent=extent, origin="lower", aspect="auto", interpolation="bilinear")
    for mark in chart.marks:
        _draw_mark(axes, mark)
    _draw_axes(axes, chart, layout.x, layout.y)
    axes.set_title("\n".join(layout.title_lines))
    if any(mark.label for mark in chart.marks):
        figure.legend(loc="outside lower center", ncols=4 if chart.wide else 3, columnspacing=1, handlelength=1.5)
    return figure


class Figures(dict[str, Figure]):
    """Matplotlib figures by title. A notebook shows them all."""

    def __init__(self, charts: Mapping[str, Chart]) -> None:
        with matplotlib.rc_context(_STYLE):
            super().__init__({name: _figure(chart) for name, chart in charts.items()})
        self._charts = charts

    def _repr_html_(self) -> str:
        return html.figures_for_notebook([chart for name, chart in self._charts.items() if name in self])
