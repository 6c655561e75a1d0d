"""The text of a figure: round numbers on an axis, and names that fit their room and stay distinct."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import east_asian_width

from conjcheck.reports.content.table import printable
from conjcheck.reports.figures.chart import SCALES, Axis, Chart

# In pixels.
FONT, LINE = 12, 14
PANEL, PAGE = 330, 700


def width(text: str) -> float:
    """A generous guess, since the reader's font is not known."""
    narrow, broad = sum(map(text.count, " .,:;'|()[]iljtfr1-")), sum(c.isupper() or c in "mw%@…" for c in text)
    square = 0 if text.isascii() else sum(east_asian_width(c) in "WF" for c in text)
    return FONT * (0.6 * len(text) - 0.2 * narrow + 0.25 * broad + 0.45 * square)


def short(text: str, most: int) -> str:
    """Names often differ only at their ends, so the middle goes."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def distinct(names: Sequence[str], most: int) -> list[str]:
    """Shortened so that no two different names look the same."""
    labels = {name: short(name, most) for name in names}
    counts = Counter(labels.values())
    for label in [label for label, count in counts.items() if count > 1]:
        alike = [name for name in labels if labels[name] == label]
        parting = next((i for i, letters in enumerate(zip(*alike, strict=False)) if len(set(letters)) > 1), 0)
        start = max(parting - most // 4, 0)
        for name in alike:
            labels[name] = printable(f"{name[: most // 4]}…{name[start : start + most // 2]}…")
    counts = Counter(labels.values())
    numbered = {name: f" ({i})" * (counts[labels[name]] > 1) for i, name in enumerate(labels, 1)}
    return [labels[name] + numbered[name] for name in names]


def wrapped(text: str, room: float) -> list[str]:
    if width(text) <= room:
        return [text]
    most = max(int(len(text) * room / width(text)), 1)
    while max(map(width, lines := textwrap.wrap(text, most) or [""])) > room and most > 1:
        most -= 1
    return lines


class Ticks(NamedTuple):
    """An axis's label, and the lines of text at each tick."""

    label: str
    at: list[tuple[float, list[str]]]


def _even(axis: Axis, most: int) -> tuple[str, list[tuple[float, str]]]:
    rough = max((axis.upper - axis.lower) / most, 1 if axis.whole else 1e-300)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * (1 - 1e-9))
    values = [i * step for i in range(math.ceil(axis.lower / step - 1e-9), math.floor(axis.upper / step + 1e-9) + 1)]
    label, origin, largest = axis.label, 0.0, max(map(abs, values), default=0)
    if largest > 1e5 * step:
        # Values that differ only in their late digits are counted from a round one.
        origin = round(values[len(values) // 2], -math.floor(math.log10(step)))
        label, largest = f"{label} {'−' if origin > 0 else '+'} {abs(origin):,.15g}", most * step
    places = max(-math.floor(math.log10(step) + 1e-9), 0)
    form = f",.{places}f" if places < 6 and largest < 1e7 else ".6g"
    return label, [(value, format(round((value - origin) / step) * step, form)) for value in values]


def _by_decade(axis: Axis, most: int) -> list[tuple[float, str]]:
    least = max(axis.lower, 1 if axis.scale == "log1p" else 1e-300)
    powers = range(math.floor(math.log10(least)), math.floor(math.log10(max(axis.upper, least))) + 1)
    for factors in ((1, 2, 5), (1,)):
        values = [v for power in powers for factor in factors if least <= (v := factor * 10.0**power) <= axis.upper]
        if len(values) <= most + 1:
            break
    values = [0.0] * (axis.lower == 0) + values[:: math.ceil(len(values) / (most + 1)) or 1]
    return [(value, f"{value:,g}") for value in values]


def _numbered(axis: Axis, most: int) -> Ticks:
    label, at = axis.label, [] if axis.scale == "linear" else _by_decade(axis, most)
    if len(at) < 3:
        label, at = _even(axis, most)
    return Ticks(label, [(value, [text.replace("-", "−")]) for value, text in at])


def across(axis: Axis, room: float) -> Ticks:
    """As many ticks as fit side by side."""
    for most in range(min(int(room / 42), 10), 1, -1):
        ticks = _numbered(axis, most)
        places = SCALES[axis.scale][0]([axis.lower, *(value for value, _ in ticks.at), axis.upper])
        gap = min(places[2:-1] - places[1:-2], default=math.inf) * room / (places[-1] - places[0])
        if all(width(text) + 6 <= gap for _, (text,) in ticks.at):
            break
    return ticks


def upward(axis: Axis, room: float, most: int) -> Ticks:
    """`room` is the width that names may take."""
    if axis.names is None:
        return _numbered(axis, most)
    names = distinct([name for _, name in axis.names], int(room / FONT * 3.2))
    return Ticks(axis.label, [(at, wrapped(name, room)) for (at, _), name in zip(axis.names, names, strict=True)])


class Layout(NamedTuple):
    """The text of a chart at one width, and the size of the part between its axes."""

    title: list[str]
    x: Ticks
    y: Ticks
    left: float
    across: float
    height: float


def layout(chart: Chart, total: int) -> Layout:
    y = upward(chart.y, 0.36 * total, 8 if chart.wide else 5)
    left = 26 + max((width(line) for _, lines in y.at for line in lines), default=0)
    room, height = total - left - 16, 130.0 if total < PAGE else 220.0
    if chart.y.names is not None:
        # Named rows get room for their names; rows too many to name get a fixed height.
        rows, tallest = abs(chart.y.upper - chart.y.lower), max((len(lines) for _, lines in y.at), default=1)
        height = max(rows * (LINE * tallest + 2), 70) if len(y.at) >= rows - 1 else 320
    return Layout(wrapped(short(chart.title, 160), total / 1.1 - 8), across(chart.x, room), y, left, room, height)
