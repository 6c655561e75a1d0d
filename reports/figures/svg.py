"""Draws a chart as SVG text. A report has hundreds, which through Matplotlib would take longer than its sampling.

Lengths are in pixels, and y runs down the page. From the top come the title, the legend, the plot and the x axis.
"""

import io
from base64 import b64encode
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.reports.content.table import printable
from conjcheck.reports.figures.chart import GREY, INK, SCALES, Axis, Chart, Mark, Shade, numbers
from conjcheck.reports.figures.labels import (
    FONT_SIZE,
    LINE_HEIGHT,
    PAGE_WIDTH,
    PANEL_WIDTH,
    ChartLayout,
    lay_out,
    shortened,
    text_width,
)

# How every figure starts, which tells it from a user's own file.
START = '<svg xmlns="http://www.w3.org/2000/svg" class="conjcheck" '
_STROKES = {
    "line": 'stroke-width="1.6"',
    "thin": 'stroke-width=".8"',
    "dashed": 'stroke-width="1.4" stroke-dasharray="5 3"',
    "dots": 'stroke-width="5" stroke-linecap="round"',
    "specks": 'stroke-width="2.4" stroke-linecap="round"',
    "crosses": 'stroke-width="1.3"',
}
# The path that is drawn at each point of a mark that is no line. A line of no length with round ends is a dot.
_POINT_SHAPES = {"dots": "h0", "specks": "h0", "crosses": "m-3-3l6 6m0-6l-6 6"}
# Points further off the page than this are pulled in to it.
_FURTHEST_PIXEL = 1e5
# The space at the top and left of the title and the legend.
_MARGIN = 4
# The space between the legend and the plot.
_ABOVE_PLOT = 12
# The space under the plot, for the x axis.
_BELOW_PLOT = 40
# How far marks may pass the plot's top and right, so that a dot on the edge is whole.
_OVERHANG = 3
# The most characters of a label in the legend, and of the y axis's label.
_LONGEST_LEGEND_LABEL = 40
_LONGEST_Y_LABEL = 32

# Maps values on an axis to pixels.
type ToPixels = Callable[[Any], Array]


def _to_pixels(axis: Axis, start: float, length: float) -> ToPixels:
    """Returns the map that takes the axis's lower end to `start`, and its upper end to `start + length`."""
    forward, _ = SCALES[axis.scale]
    lower, upper = forward([axis.lower, axis.upper])

    def to_pixels(values: Any) -> Array:
        share = (forward(numbers(values)) - lower) / (upper - lower)
        return np.clip(start + length * share, -_FURTHEST_PIXEL, _FURTHEST_PIXEL)

    return to_pixels


def _text(text: str, x: float, y: float, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(printable(text), quote=False)}</text>'


def _path(mark: Mark, x: Array, y: Array) -> str:
    """Returns the element that draws a mark at these pixels, or nothing if no point is finite."""
    are_finite = np.isfinite(x + y).tolist()
    points = [f"{left:g} {top:g}" for left, top in zip(x.round(1).tolist(), y.round(1).tolist(), strict=True)]
    commands = []
    if mark.kind in _POINT_SHAPES:
        visible = [point for point, is_finite in zip(points, are_finite, strict=True) if is_finite]
        # Points that coincide are drawn once.
        commands = [f"M{point}{_POINT_SHAPES[mark.kind]}" for point in dict.fromkeys(visible)]
    else:
        is_pen_down = False
        for point, is_finite in zip(points, are_finite, strict=True):
            if is_finite:
                commands.append(f" {point}" if is_pen_down else f"M{point}")
            is_pen_down = is_finite
    if not commands:
        return ""
    paint = f'fill="{mark.colour}"' if mark.kind == "area" else f'stroke="{mark.colour}" {_STROKES[mark.kind]}'
    return f'<path d="{"".join(commands)}" {paint}/>'


def _image(shade: Shade, x_pixels: ToPixels, y_pixels: ToPixels) -> str:
    """Returns a shaded grid as an embedded PNG."""
    from matplotlib.image import imsave  # slow to load, and seldom needed

    png = io.BytesIO()
    imsave(png, shade.colours(), origin="lower", metadata={"Software": ""})
    left, right = x_pixels(shade.extent[:2])
    bottom, top = y_pixels(shade.extent[2:])
    box = f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}"'
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    return f'<image {box} preserveAspectRatio="none" xmlns:l="http://www.w3.org/1999/xlink" l:href="{source}"/>'


def _swatch(mark: Mark, left: float, middle: float) -> str:
    """Returns a sample of a mark for the legend: a box, a point or a line, in a space 15 pixels wide."""
    if mark.kind == "area":
        offsets = [(0, -4), (15, -4), (15, 4), (0, 4)]
    elif mark.kind in _POINT_SHAPES:
        offsets = [(8, 0)]
    else:
        offsets = [(0, 0), (15, 0)]
    x_offsets, y_offsets = numbers(offsets).T
    return _path(mark, left + x_offsets, middle + y_offsets)


def _legend(chart: Chart, top: float, chart_width: int) -> tuple[list[str], float]:
    """Returns the legend's elements, in as many lines as they need, and the y at which it ends."""
    elements: list[str] = []
    left: float = _MARGIN
    for mark in chart.marks:
        if not mark.label:
            continue
        label = shortened(mark.label, _LONGEST_LEGEND_LABEL)
        would_overflow = left + 20 + text_width(label) > chart_width
        if elements and would_overflow:
            left = _MARGIN
            top += LINE_HEIGHT
        elements += [_swatch(mark, left, top + 9), _text(label, left + 19, top + 13)]
        left += 27 + text_width(label)
    bottom = top + LINE_HEIGHT if elements else top
    return elements, bottom


def _squeezed(text: str, room: float) -> str:
    """Returns the attributes that squeeze a text into `room`, if it might overflow."""
    if text_width(text) <= room:
        return ""
    return f' textLength="{room:.0f}" lengthAdjust="spacingAndGlyphs"'


def _axis_labels(layout: ChartLayout, top: float, chart_width: int) -> list[str]:
    """Returns the label under the x axis, and the one that runs up beside the y axis."""
    bottom = top + layout.plot_height
    x_label = shortened(layout.x.label, chart_width // 6)
    # It is centred under the plot, unless it would then run off the right.
    furthest_right = max(chart_width - text_width(x_label) / 2, chart_width / 2)
    centre = min(layout.plot_left + layout.plot_width / 2, furthest_right)
    x_attributes = f' class="x"{_squeezed(x_label, chart_width - _MARGIN)}'
    y_label = shortened(layout.y.label, _LONGEST_Y_LABEL)
    y_attributes = f' class="y" transform="rotate(-90)"{_squeezed(y_label, layout.plot_height + 16)}'
    return [_text(x_label, centre, bottom + 32, x_attributes), _text(y_label, -(top + bottom) / 2, 13, y_attributes)]


def _axes(layout: ChartLayout, x_pixels: ToPixels, y_pixels: ToPixels, top: float, chart_width: int) -> Iterator[str]:
    """Yields the lines of both axes with their tick marks, the text at the ticks, and the two labels."""
    left = layout.plot_left
    bottom = top + layout.plot_height
    columns = x_pixels(layout.x.values)
    rows = y_pixels(layout.y.values)
    outline = f"M{left:.0f} {top:.0f}V{bottom:.0f}h{layout.plot_width:.0f}"
    outline += "".join(f"M{x:.1f} {bottom:.0f}v4" for x in columns)
    outline += "".join(f"M{left:.0f} {y:.1f}h-4" for y in rows)
    yield f'<path d="{outline}" stroke="{GREY}"/>'

    yield f'<g fill="{INK}" text-anchor="end">'
    for y, lines in zip(rows, layout.y.texts, strict=True):
        for index, line in enumerate(lines):
            lines_below_centre = index - (len(lines) - 1) / 2
            yield _text(line, left - 6, y + 4 + LINE_HEIGHT * lines_below_centre)
    yield "</g>"

    yield f'<g fill="{INK}" text-anchor="middle">'
    for x, (line,) in zip(columns, layout.x.texts, strict=True):
        yield _text(line, min(x, chart_width - text_width(line) / 2), bottom + 16)
    yield from _axis_labels(layout, top, chart_width)
    yield "</g>"


@np.errstate(all="ignore")
def draw(chart: Chart, *, narrow: bool = False) -> str:
    """Returns the chart as an SVG document. With `narrow`, a wide chart is laid out for a phone."""
    width = PAGE_WIDTH if chart.wide and not narrow else PANEL_WIDTH
    layout = lay_out(chart, width)
    title = []
    for number, line in enumerate(layout.title_lines, 1):
        title.append(_text(line, _MARGIN, LINE_HEIGHT * number, ' font-weight="600"'))
    legend, legend_bottom = _legend(chart, _MARGIN + LINE_HEIGHT * len(title), width)

    top = legend_bottom + _ABOVE_PLOT
    bottom = top + layout.plot_height
    height = round(bottom + _BELOW_PLOT)
    x_pixels = _to_pixels(chart.x, layout.plot_left, layout.plot_width)
    y_pixels = _to_pixels(chart.y, bottom, -layout.plot_height)
    clip_box = (
        f'x="{layout.plot_left:.0f}" y="{top - _OVERHANG:.0f}" '
        f'width="{layout.plot_width + _OVERHANG:.0f}" height="{layout.plot_height + _OVERHANG:.0f}"'
    )
    elements = [
        f'{START}width="{width}" height="{height}" viewBox="0 0 {width} {height}" fill="none" ',
        f'font-family="Helvetica,Arial,sans-serif" font-size="{FONT_SIZE}">',
        f"<title>{escape(printable(chart.title))}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<g fill="{INK}">{"".join(title + legend)}</g>',
        f'<clipPath id="plot"><rect {clip_box}/></clipPath><g clip-path="url(#plot)">',
    ]
    if chart.shade:
        elements.append(_image(chart.shade, x_pixels, y_pixels))
    elements += [_path(mark, x_pixels(mark.x), y_pixels(mark.y)) for mark in chart.marks]
    elements.append("</g>")
    elements += _axes(layout, x_pixels, y_pixels, top, width)
    return "".join(elements) + "</svg>\n"
