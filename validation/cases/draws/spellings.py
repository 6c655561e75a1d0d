"""The ways in which programs name one entry of a vector or a matrix: M[a,b], M[1, 2], R's M.a.b. and CmdStan's M.1.2.

The stem of such a name is the part before the index, here M.
"""

import re
from collections.abc import Container, Iterable, Sequence

from conjcheck.analytic.core.variables import Variable

# An index at the end of a name: anything in brackets, or numbers after dots.
_INDEX = re.compile(r"\[.*\]$|(\.+\d+)+\.?$")
# In R a name starts with a letter, or with a dot that no digit follows.
_VALID_START_IN_R = re.compile(r"[^\W\d_]|\.(?!\d)")
# A message lists all the columns of a vector that has at most this many.
_MOST_LISTED_ENTRIES = 4


def first_present(candidates: Iterable[str], available: Container[str]) -> str | None:
    """Returns the first of these names that is available, or None."""
    return next((name for name in candidates if name in available), None)


def as_in_r(name: str) -> str:
    """Returns a name as R's make.names leaves it, which data.frame and read.csv apply unasked."""
    if not _VALID_START_IN_R.match(name):
        name = f"X{name}"
    return re.sub(r"[^\w.]", ".", name)


def by_label(variable: Variable, stem: str, index: tuple[int, ...]) -> list[str]:
    """Returns the names of an entry by the model's labels for it."""
    return _bracketed(stem, variable.labels_at(index))


def by_position(stem: str, index: tuple[int, ...], base: int) -> list[str]:
    """Returns the names of an entry by its position, counted from `base`, which is 0 or 1."""
    positions = [str(position + base) for position in index]
    names = _bracketed(stem, positions)
    if base == 1:  # CmdStan's p.1 never counts from 0
        names.append(".".join([stem, *positions]))
    return names


def of_entry(variable: Variable, index: tuple[int, ...]) -> list[str]:
    """Returns every name of an entry under the variable's own stem. An empty index stands for the whole variable."""
    stem = variable.name
    if not index:
        return [stem, as_in_r(stem)]
    return [*by_label(variable, stem, index), *by_position(stem, index, base=0), *by_position(stem, index, base=1)]


def _bracketed(stem: str, indices: Sequence[str]) -> list[str]:
    compact = f"{stem}[{','.join(indices)}]"
    spaced = f"{stem}[{', '.join(indices)}]"  # as Turing and NIMBLE write it
    return [compact, spaced, as_in_r(compact), as_in_r(spaced)]


def stem_of(column: str) -> str:
    return _INDEX.sub("", column)


def labels_in(column: str, stem: str, n_axes: int) -> list[str] | None:
    """Returns the labels in a name such as theta[a, b], theta.a.b. or theta.1.2.

    Returns None for a name with another stem, or with another number of axes.
    """
    dotted_stem = f"{as_in_r(stem)}."
    if column.startswith(f"{stem}[") and column.endswith("]"):
        index = column.removeprefix(f"{stem}[").removesuffix("]")
        separator = r",\s*"
    elif column.startswith(dotted_stem) and (column.endswith(".") or stem_of(column) == stem):
        index = column.removeprefix(dotted_stem).removesuffix(".")
        separator = r"\.+"
    else:
        return None
    if n_axes == 1:  # the label may itself hold the separator
        return [index]
    labels = re.split(separator, index)
    return labels if len(labels) == n_axes else None


def abridged(columns: Iterable[str]) -> list[str]:
    """Returns the names for a message, with those of a long vector cut to its first and last."""
    columns_by_stem: dict[str, list[str]] = {}
    for column in columns:
        columns_by_stem.setdefault(stem_of(column), []).append(column)
    names = []
    for entries in columns_by_stem.values():
        if len(entries) <= _MOST_LISTED_ENTRIES:
            names += entries
        else:
            names.append(f"{entries[0]} to {entries[-1]} ({len(entries):,} columns)")
    return names
