"""A figure as data: two labelled axes, and marks between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array

INK, BLUE, ORANGE, GREY, PALE, FAINT = "#1c2733", "#2166ac", "#c2570c", "#7d8793", "#b9d3ea", "#e4e8ec"

type Scale = Literal["linear", "log", "log1p"]

# Each scale's map to equal steps on the page, and its inverse.
SCALES: dict[Scale, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "linear": (np.asarray, np.asarray),
    "log": (lambda values: np.log(np.maximum(values, 1e-300)), np.exp),
    "log1p": (np.log1p, np.expm1),
}


class Axis(NamedTuple):
    label: str
    lower: float
    upper: float
    scale: Scale = "linear"
    whole: bool = False
    # Names at fixed places, in place of numbers.
    names: Sequence[tuple[float, str]] | None = None


class Mark(NamedTuple):
    """A NaN breaks a line. An area is a closed outline. A mark with a label is in the legend."""

    kind: Literal["line", "thin", "dashed", "area", "dots", "specks", "crosses"]
    x: Any
    y: Any
    colour: str
    label: str = ""


class Shade(NamedTuple):
    """Values from 0 to 1 on an even grid, whose first row is the lowest."""

    values: Sequence[Sequence[float]]
    extent: Sequence[float]

    def colours(self) -> Array:
        """Blue, which fades to nothing at 0, as red, green, blue and opacity."""
        values = np.nan_to_num(numbers(self.values))
        return np.stack(np.broadcast_arrays(0.03, 0.27, 0.58, values), axis=-1)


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
    """None becomes NaN."""
    return np.asarray(values, dtype=float)


def covering(label: str, *values: Any, scale: Scale = "linear") -> Axis:
    """An axis with a margin around all the finite values."""
    forward, back = SCALES[scale]
    placed = forward(np.clip(np.concatenate([numbers(each).ravel() for each in values]), -1e150, 1e150))
    placed = placed[np.isfinite(placed)]
    lower, upper = (placed.min(), placed.max()) if placed.size else (0.0, 0.0)
    margin = 0.05 * (upper - lower) or 0.05 * abs(lower) or 1
    return Axis(label, float(back(lower - margin)), float(back(upper + margin)), scale)


def band(x: Any, lower: Any, upper: Any, colour: str, label: str) -> Mark:
    x, lower, upper = map(numbers, (x, lower, upper))
    kept = np.isfinite(lower) & np.isfinite(upper)
    return Mark("area", np.r_[x[kept], x[kept][::-1]], np.r_[lower[kept], upper[kept][::-1]], colour, label)


def apart(starts: Any, ends: Any) -> Array:
    """One coordinate of separate segments."""
    return np.column_stack([numbers(starts), numbers(ends), np.full(len(starts), np.nan)]).ravel()
