"""How programs name one entry of a vector or a matrix."""

import re
from collections.abc import Iterable, Sequence

from conjcheck.analytic.core.variables import Variable

_INDICES = re.compile(r"\[.*\]$|(\.+\d+)+\.?$")


def as_in_r(name: str) -> str:
    """As R's make.names leaves it, which data.frame and read.csv apply unasked."""
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")


def _bracketed(stem: str, indices: Sequence[str]) -> list[str]:
    """Turing and NIMBLE put a space after each comma."""
    written = [f"{stem}[{comma.join(indices)}]" for comma in (",", ", ")]
    return [*written, *map(as_in_r, written)]


def by_label(variable: Variable, stem: str, index: tuple[int, ...]) -> list[str]:
    return _bracketed(stem, variable.labels_at(index))


def by_position(stem: str, index: tuple[int, ...], base: int) -> list[str]:
    """Counting from `base`. CmdStan's p.1 always counts from 1."""
    positions = [str(i + base) for i in index]
    return _bracketed(stem, positions) + [".".join([stem, *positions])] * base


def every(variable: Variable, stem: str, index: tuple[int, ...]) -> list[str]:
    if not index:
        return [stem, as_in_r(stem)]
    return [*by_label(variable, stem, index), *by_position(stem, index, 0), *by_position(stem, index, 1)]


def stem_of(column: str) -> str:
    return _INDICES.sub("", column)


def labels_in(column: str, stem: str, axes: int) -> list[str] | None:
    """Those of a column such as theta[a, b], R's theta.a.b. or CmdStan's theta.1.2. None for any other column."""
    dotted = f"{as_in_r(stem)}."
    if column.startswith(f"{stem}[") and column.endswith("]"):
        inside, separator = column[len(stem) + 1 : -1], r",\s*"
    elif column.startswith(dotted) and (column.endswith(".") or stem_of(column) == stem):
        inside, separator = column.removeprefix(dotted).removesuffix("."), r"\.+"
    else:
        return None
    labels = [inside] if axes == 1 else re.split(separator, inside)
    return labels if len(labels) == axes else None


def in_short(columns: Iterable[str]) -> list[str]:
    """Every name, but only the first and last of a long vector's."""
    by_stem = dict[str, list[str]]()
    for column in columns:
        by_stem.setdefault(stem_of(column), []).append(column)
    return [
        name
        for own in by_stem.values()
        for name in (own if len(own) <= 4 else [f"{own[0]} to {own[-1]} ({len(own):,} columns)"])
    ]
