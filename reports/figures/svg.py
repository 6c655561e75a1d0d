"""A chart as SVG text. A report has hundreds, which through Matplotlib would take longer than its sampling."""

import io
from base64 import b64encode
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.reports.content.table import printable
from conjcheck.reports.figures import labels
from conjcheck.reports.figures.chart import GREY, INK, SCALES, Axis, Chart, Mark, Shade, numbers
from conjcheck.reports.figures.labels import FONT, LINE, PAGE, PANEL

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

type Place = Callable[[Any], Array]


def _placing(axis: Axis, start: float, length: float) -> Place:
    forward = SCALES[axis.scale][0]
    lower, upper = forward([axis.lower, axis.upper])
    return lambda values: np.clip(start + length * ((forward(numbers(values)) - lower) / (upper - lower)), -1e5, 1e5)


def _text(text: str, x: float, y: float, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{more}>{escape(printable(text), quote=False)}</text>'


def _path(mark: Mark, x: Array, y: Array) -> str:
    known = np.isfinite(x + y).tolist()
    points = [f"{a:g} {b:g}" for a, b in zip(x.round(1).tolist(), y.round(1).tolist(), strict=True)]
    if mark.kind in ("dots", "specks", "crosses"):
        shape = "m-3-3l6 6m0-6l-6 6" if mark.kind == "crosses" else "h0"
        steps = dict.fromkeys(f"M{point}{shape}" for point, kept in zip(points, known, strict=True) if kept).keys()
        outline = "".join(steps)
    else:
        joined = zip(points, known, [False, *known], strict=False)
        outline = "".join(f"{' ' if continues else 'M'}{point}" for point, kept, continues in joined if kept)
    paint = f'fill="{mark.colour}"' if mark.kind == "area" else f'stroke="{mark.colour}" {_STROKES[mark.kind]}'
    return f'<path d="{outline}" {paint}/>' if outline else ""


def _image(shade: Shade, x: Place, y: Place) -> str:
    from matplotlib.image import imsave  # slow to load, and seldom needed

    png = io.BytesIO()
    imsave(png, shade.colours(), origin="lower", metadata={"Software": ""})
    (left, right), (bottom, top) = x(shade.extent[:2]), y(shade.extent[2:])
    box = f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}"'
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    return f'<image {box} preserveAspectRatio="none" xmlns:l="http://www.w3.org/1999/xlink" l:href="{source}"/>'


def _legend(chart: Chart, top: float, total: int) -> tuple[list[str], float]:
    """Also gives the height that it ends at."""
    parts, left = list[str](), 4.0
    for mark in filter(lambda mark: mark.label, chart.marks):
        label = labels.short(mark.label, 40)
        if parts and left + 20 + labels.width(label) > total:
            left, top = 4, top + LINE
        dx, dy = {"area": ([0, 15, 15, 0], [-4, -4, 4, 4])}.get(mark.kind, ([0, 15], [0, 0]))
        dx, dy = ([8], [0]) if mark.kind in ("dots", "specks", "crosses") else (dx, dy)
        parts += [_path(mark, left + numbers(dx), top + 9 + numbers(dy)), _text(label, left + 19, top + 13)]
        left += 27 + labels.width(label)
    return parts, top + LINE * bool(parts)


def _fitted(text: str, room: float) -> str:
    """Squeezes a text that might overflow."""
    return f' textLength="{room:.0f}" lengthAdjust="spacingAndGlyphs"' * (labels.width(text) > room)


def _axes(laid: labels.Layout, x: Place, y: Place, top: float, total: int) -> Iterator[str]:
    left, bottom = laid.left, top + laid.height
    columns, rows = x([value for value, _ in laid.x.at]), y([value for value, _ in laid.y.at])
    marks = [*(f"M{at:.1f} {bottom:.0f}v4" for at in columns), *(f"M{left:.0f} {at:.1f}h-4" for at in rows)]
    yield f'<path d="M{left:.0f} {top:.0f}V{bottom:.0f}h{laid.across:.0f}{"".join(marks)}" stroke="{GREY}"/>'
    yield f'<g fill="{INK}" text-anchor="end">'
    for at, (_, lines) in zip(rows, laid.y.at, strict=True):
        yield from (_text(line, left - 6, at + 4 + LINE * (i - (len(lines) - 1) / 2)) for i, line in enumerate(lines))
    yield f'</g><g fill="{INK}" text-anchor="middle">'
    for at, (_, (line,)) in zip(columns, laid.x.at, strict=True):
        yield _text(line, min(at, total - labels.width(line) / 2), bottom + 16)
    below, beside = labels.short(laid.x.label, total // 6), labels.short(laid.y.label, 32)
    middle = min(left + laid.across / 2, max(total - labels.width(below) / 2, total / 2))
    yield _text(below, middle, bottom + 32, f' class="x"{_fitted(below, total - 4)}')
    turned = f' class="y" transform="rotate(-90)"{_fitted(beside, laid.height + 16)}'
    yield _text(beside, -(top + bottom) / 2, 13, turned) + "</g>"


@np.errstate(all="ignore")
def draw(chart: Chart, *, narrow: bool = False) -> str:
    """With `narrow`, a wide chart is laid out for a phone."""
    total = PAGE if chart.wide and not narrow else PANEL
    laid = labels.layout(chart, total)
    title = [_text(line, 4, 14 + LINE * i, ' font-weight="600"') for i, line in enumerate(laid.title)]
    legend, top = _legend(chart, 4 + LINE * len(title), total)
    top += 12
    x, y = _placing(chart.x, laid.left, laid.across), _placing(chart.y, top + laid.height, -laid.height)
    height = round(top + laid.height + 40)
    window = f'x="{laid.left:.0f}" y="{top - 3:.0f}" width="{laid.across + 3:.0f}" height="{laid.height + 3:.0f}"'
    parts = [
        f'{START}width="{total}" height="{height}" viewBox="0 0 {total} {height}" fill="none" ',
        f'font-family="Helvetica,Arial,sans-serif" font-size="{FONT}">',
        f"<title>{escape(printable(chart.title))}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<g fill="{INK}">{"".join(title + legend)}</g>',
        f'<clipPath id="plot"><rect {window}/></clipPath><g clip-path="url(#plot)">',
        _image(chart.shade, x, y) if chart.shade else "",
        *(_path(mark, x(mark.x), y(mark.y)) for mark in chart.marks),
        "</g>",
        *_axes(laid, x, y, top, total),
    ]
    return "".join(parts) + "</svg>\n"
