"""Finding the header and the wanted columns among rows of cells."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from conjcheck.analytic.core.errors import InputError, unknown

HEADER_WITHIN = 50  # lines
_TOTALS = {"total", "totals", "sum", "grand total"}


def _folded(name: object) -> str:
    return " ".join(str(name).replace("\ufeff", "").split()).casefold()


def column_positions(header: Sequence[Any], wanted: Iterable[str]) -> dict[str, int]:
    positions = {}
    for name in wanted:
        alike = [i for i, cell in enumerate(header) if _folded(cell) == _folded(name)]
        matches = [i for i in alike if str(header[i]).strip() == name] or alike
        if not matches:
            raise unknown("column", name, (str(cell).strip() for cell in header if str(cell).strip()))
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are named {name!r}: rename all but one")
        positions[name] = matches[0]
    return positions


def header_rank(cells: Sequence[Any], wanted: Collection[str]) -> tuple[int, int]:
    """The header names the most wanted columns; a title that names one has fewer cells."""
    names = {_folded(cell) for cell in cells} - {""}
    return len(names & set(map(_folded, wanted))), sum(not name[-1].isdigit() or name[0].isalpha() for name in names)


def refuse_totals(cells: Iterable[Any], line: object) -> None:
    if any(_folded(cell).rstrip(":") in _TOTALS for cell in cells):
        raise InputError(f"line {line} looks like a row of totals, which would count every value twice: remove it")
