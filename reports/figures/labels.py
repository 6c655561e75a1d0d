"""Lays out the text of a figure: round numbers on an axis, and names that fit their room and stay distinct.

All lengths are in pixels.
"""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import east_asian_width

from conjcheck.reports.content.table import printable
from conjcheck.reports.figures.chart import SCALES, TINY, Axis, Chart

FONT_SIZE = 12
LINE_HEIGHT = 14
# The width of an ordinary chart, and of a wide one.
PANEL_WIDTH = 330
PAGE_WIDTH = 700

# Keeps a value that is round but for floating-point error from falling to the wrong side.
_SLACK = 1e-9
# An axis counts from a round origin if its values are this many steps from 0.
_FAR_FROM_ZERO = 1e5
# The x axis has at most this many intervals between ticks,
_MOST_X_INTERVALS = 10
# each about this long or longer,
_LEAST_X_INTERVAL = 42
# and this much space between the texts of two ticks.
_LEAST_TEXT_GAP = 6
# A name on the y axis may have this many characters for each font size of room, which is about two lines.
_CHARACTERS_PER_EM = 3.2
# The share of a chart's width that those names may take.
_NAME_SHARE = 0.36
# Room for the y axis's label and tick marks, and the margin on the right.
_LEFT_MARGIN = 26
_RIGHT_MARGIN = 16
# The height between the axes: of a panel, of a wide chart, the least for named rows, and for rows too many to name.
_PANEL_HEIGHT = 130.0
_PAGE_HEIGHT = 220.0
_LEAST_NAMED_HEIGHT = 70
_CROWDED_HEIGHT = 320
# A title is cut to this many characters.
_LONGEST_TITLE = 160
# How much wider a title's bold type is.
_BOLD_FACTOR = 1.1


def text_width(text: str) -> float:
    """Returns a generous guess at the width of a text, since the reader's font is not known."""
    narrow = sum(character in " .,:;'|()[]iljtfr1-" for character in text)
    broad = sum(character.isupper() or character in "mw%@…" for character in text)
    square = 0 if text.isascii() else sum(east_asian_width(character) in "WF" for character in text)
    return FONT_SIZE * (0.6 * len(text) - 0.2 * narrow + 0.25 * broad + 0.45 * square)


def shortened(text: str, length: int) -> str:
    """Returns the text in at most `length` characters. Names often differ only at their ends, so the middle goes."""
    text = printable(text)
    if len(text) <= length:
        return text
    head = text[: length // 2]
    tail = text[len(text) - (length - 1) // 2 :]
    return f"{head}…{tail}"


def _first_difference(names: Sequence[str]) -> int:
    """Returns the first index at which the names do not all have the same character, or 0 if there is none."""
    for index, characters in enumerate(zip(*names, strict=False)):
        if len(set(characters)) > 1:
            return index
    return 0


def distinct(names: Sequence[str], length: int) -> list[str]:
    """Returns the names shortened to about `length` characters, so that no two different names look the same."""
    labels = {name: shortened(name, length) for name in names}
    # Names that became alike show the part in which they first differ.
    for label, count in Counter(labels.values()).items():
        if count > 1:
            alike = [name for name in labels if labels[name] == label]
            start = max(_first_difference(alike) - length // 4, 0)
            for name in alike:
                labels[name] = printable(f"{name[: length // 4]}…{name[start : start + length // 2]}…")
    # Any that are still alike are numbered.
    counts = Counter(labels.values())
    for number, (name, label) in enumerate(list(labels.items()), 1):
        if counts[label] > 1:
            labels[name] = f"{label} ({number})"
    return [labels[name] for name in names]


def _wrapped(text: str, room: float) -> list[str]:
    """Returns the text as lines that are no wider than `room`."""
    if text_width(text) <= room:
        return [text]
    length = max(int(len(text) * room / text_width(text)), 1)
    while True:
        lines = textwrap.wrap(text, length) or [""]
        if length == 1 or all(text_width(line) <= room for line in lines):
            return lines
        length -= 1


class Ticks(NamedTuple):
    """An axis's label, the value at each of its ticks, and the lines of text at each."""

    label: str
    values: list[float]
    texts: list[list[str]]


def _number_ticks(label: str, values: list[float], texts: list[str]) -> Ticks:
    return Ticks(label, values, [[text.replace("-", "−")] for text in texts])


def _round_step(least: float) -> float:
    """Returns the smallest step of 1, 2 or 5 times a power of ten that is no less than `least`."""
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least * (1 - _SLACK))


def _even_ticks(axis: Axis, most_intervals: int) -> Ticks:
    """Returns ticks at the multiples of a round step."""
    step = _round_step(max((axis.upper - axis.lower) / most_intervals, 1 if axis.whole else TINY))
    first = math.ceil(axis.lower / step - _SLACK)
    last = math.floor(axis.upper / step + _SLACK)
    values = [multiple * step for multiple in range(first, last + 1)]

    label = axis.label
    origin = 0.0
    largest = max((abs(value) for value in values), default=0)
    if largest > _FAR_FROM_ZERO * step:
        # Values that differ only in their late digits are counted from a round one.
        origin = round(values[len(values) // 2], -math.floor(math.log10(step)))
        label += f" {'−' if origin > 0 else '+'} {abs(origin):,.15g}"
        largest = most_intervals * step
    places = max(-math.floor(math.log10(step) + _SLACK), 0)
    is_short_in_full = places < 6 and largest < 1e7
    number_format = f",.{places}f" if is_short_in_full else ".6g"
    texts = [format(round((value - origin) / step) * step, number_format) for value in values]
    return _number_ticks(label, values, texts)


def _decade_ticks(axis: Axis, most_intervals: int) -> Ticks:
    """Returns ticks at 1, 2 and 5 times each power of ten; or, if those are too many, at some of the powers alone."""
    least = max(axis.lower, 1 if axis.scale == "log1p" else TINY)
    powers = range(math.floor(math.log10(least)), math.floor(math.log10(max(axis.upper, least))) + 1)
    most_ticks = most_intervals + 1
    for factors in ((1, 2, 5), (1,)):
        candidates = [factor * 10.0**power for power in powers for factor in factors]
        values = [value for value in candidates if least <= value <= axis.upper]
        if len(values) <= most_ticks:
            break
    stride = max(math.ceil(len(values) / most_ticks), 1)
    values = values[::stride]
    if axis.lower == 0:
        values.insert(0, 0.0)
    return _number_ticks(axis.label, values, [f"{value:,g}" for value in values])


def _numbered_ticks(axis: Axis, most_intervals: int) -> Ticks:
    """Returns ticks by decade on a log axis that spans enough of them, and otherwise even ones."""
    if axis.scale != "linear":
        ticks = _decade_ticks(axis, most_intervals)
        if len(ticks.values) >= 3:
            return ticks
    return _even_ticks(axis, most_intervals)


def _x_ticks(axis: Axis, room: float) -> Ticks:
    """Returns as many ticks as fit side by side in `room`."""
    forward, _ = SCALES[axis.scale]
    for most_intervals in range(min(int(room / _LEAST_X_INTERVAL), _MOST_X_INTERVALS), 1, -1):
        ticks = _numbered_ticks(axis, most_intervals)
        places = forward([axis.lower, *ticks.values, axis.upper])
        inner = places[1:-1]
        least_gap = min(inner[1:] - inner[:-1], default=math.inf) * room / (places[-1] - places[0])
        if all(text_width(text) + _LEAST_TEXT_GAP <= least_gap for (text,) in ticks.texts):
            break
    return ticks


def _y_ticks(axis: Axis, room: float, most_intervals: int) -> Ticks:
    """Returns numbered ticks, or the axis's names, each wrapped to a width of `room`."""
    if axis.names is None:
        return _numbered_ticks(axis, most_intervals)
    places = [place for place, _ in axis.names]
    names = distinct([name for _, name in axis.names], int(room / FONT_SIZE * _CHARACTERS_PER_EM))
    return Ticks(axis.label, places, [_wrapped(name, room) for name in names])


class ChartLayout(NamedTuple):
    """The text of a chart at one width, and the place and size of the plot between its axes."""

    title_lines: list[str]
    x: Ticks
    y: Ticks
    plot_left: float
    plot_width: float
    plot_height: float


def _plot_height(axis: Axis, ticks: Ticks, chart_width: int) -> float:
    if axis.names is None:
        return _PANEL_HEIGHT if chart_width < PAGE_WIDTH else _PAGE_HEIGHT
    rows = abs(axis.upper - axis.lower)
    is_every_row_named = len(ticks.values) >= rows - 1
    if not is_every_row_named:
        return _CROWDED_HEIGHT
    most_lines = max((len(lines) for lines in ticks.texts), default=1)
    return max(rows * (LINE_HEIGHT * most_lines + 2), _LEAST_NAMED_HEIGHT)


def lay_out(chart: Chart, chart_width: int) -> ChartLayout:
    """Returns the layout of a chart. The plot gets the width that the text of the y axis leaves."""
    y = _y_ticks(chart.y, _NAME_SHARE * chart_width, most_intervals=8 if chart.wide else 5)
    plot_left = _LEFT_MARGIN + max((text_width(line) for lines in y.texts for line in lines), default=0)
    plot_width = chart_width - plot_left - _RIGHT_MARGIN
    title_lines = _wrapped(shortened(chart.title, _LONGEST_TITLE), chart_width / _BOLD_FACTOR - 8)
    x = _x_ticks(chart.x, plot_width)
    return ChartLayout(title_lines, x, y, plot_left, plot_width, _plot_height(chart.y, y, chart_width))
