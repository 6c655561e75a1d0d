"""A figure as data: two labelled axes, and marks between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array

INK = "#1c2733"
BLUE = "#2166ac"
ORANGE = "#c2570c"
GREEN = "#2e7d4f"
PURPLE = "#7b4ba8"
GREY = "#7d8793"
PALE_BLUE = "#b9d3ea"
PALE_ORANGE = "#f5d9c2"
PALE_GREEN = "#c9e4d3"
PALE_PURPLE = "#ddd0ea"
PALE_GREY = "#e4e8ec"
# The blue of a shaded grid, as red, green and blue from 0 to 1.
_SHADE_RGB = (0.03, 0.27, 0.58)

# The least value that a log axis tells from 0.
TINY = 1e-300
# Values are clipped to this size, so that the length of an axis cannot overflow.
_HUGE = 1e150
# The margin at each end of an axis, as a share of the range of its values.
_MARGIN = 0.05

type Scale = Literal["linear", "log", "log1p"]
type MarkKind = Literal["line", "thin", "dashed", "area", "dots", "specks", "crosses"]

# Each scale's map to equal steps on the page, and its inverse.
SCALES: dict[Scale, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "linear": (np.asarray, np.asarray),
    "log": (lambda values: np.log(np.maximum(values, TINY)), np.exp),
    "log1p": (np.log1p, np.expm1),
}


class Axis(NamedTuple):
    label: str
    # The values at the left or bottom end, and at the other. An axis that runs downward has the greater first.
    lower: float
    upper: float
    scale: Scale = "linear"
    # Whether ticks fall only on whole numbers.
    whole: bool = False
    # Names at fixed places, in place of numbers.
    names: Sequence[tuple[float, str]] | None = None


class Mark(NamedTuple):
    """Points of one style. A NaN breaks a line. An area is a closed outline. A mark with a label is in the legend."""

    kind: MarkKind
    x: Any
    y: Any
    colour: str
    label: str = ""


class Shade(NamedTuple):
    """Values from 0 to 1 on an even grid, whose first row is the lowest."""

    values: Sequence[Sequence[float]]
    # The grid's left, right, bottom and top.
    extent: Sequence[float]

    def colours(self) -> Array:
        """Returns blue that fades to nothing at 0, as red, green, blue and opacity: (rows, columns, 4)."""
        opacity = np.nan_to_num(numbers(self.values))
        return np.stack(np.broadcast_arrays(*_SHADE_RGB, opacity), axis=-1)


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    shade: Shade | None = None
    # Whether it takes the page's width, and not a third of it.
    wide: bool = False


def numbers(values: Any) -> Array:
    """Returns the values as an array of floats, in which None becomes NaN."""
    return np.asarray(values, dtype=float)


def covering(label: str, *arrays: Any, scale: Scale = "linear") -> Axis:
    """Returns an axis with a margin around all the finite values of the arrays."""
    forward, inverse = SCALES[scale]
    values = np.concatenate([numbers(array).ravel() for array in arrays])
    places = forward(np.clip(values, -_HUGE, _HUGE))
    places = places[np.isfinite(places)]
    lower = places.min() if places.size else 0.0
    upper = places.max() if places.size else 0.0
    margin = _MARGIN * (upper - lower)
    if margin == 0:
        margin = _MARGIN * abs(lower) or 1
    return Axis(label, float(inverse(lower - margin)), float(inverse(upper + margin)), scale)


def band(x: Any, lower: Any, upper: Any, colour: str, label: str) -> Mark:
    """Returns the area between two curves over the same `x`, without the points at which either is missing."""
    is_known = np.isfinite(numbers(lower)) & np.isfinite(numbers(upper))
    x = numbers(x)[is_known]
    lower = numbers(lower)[is_known]
    upper = numbers(upper)[is_known]
    return Mark("area", np.r_[x, x[::-1]], np.r_[lower, upper[::-1]], colour, label)


def segments(starts: Any, ends: Any) -> Array:
    """Returns one coordinate of n separate segments, as (3n,): each one's start and end, and a NaN that breaks it."""
    breaks = np.full(len(starts), np.nan)
    return np.column_stack([numbers(starts), numbers(ends), breaks]).ravel()
