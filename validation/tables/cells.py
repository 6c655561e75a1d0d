"""Text cells as numbers or labels."""

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import RowError
from conjcheck.analytic.core.variables import label_text

_MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>")
MISSING_SPELLINGS = sorted({spell(word) for word in _MISSING for spell in (str.lower, str.upper)} | {"NaN"})


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|\d+)"
    return rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def as_labels(cells: pd.Series) -> pd.Series:
    """Text without stray spaces, and NaN for what is missing. Other types keep their own order and values."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype.kind in "biuf":
        return cells
    texts = {cell: label_text(cell).strip() for cell in cells.dropna().unique()}
    labels = cells.map({cell: None if text.casefold() in _MISSING else text for cell, text in texts.items()})
    present = set(labels.dropna().unique())
    # Whole numbers sort as numbers, as they would in a DataFrame.
    if all(text.isdecimal() and len(text) < 16 and str(int(text)) == text for text in present):
        return labels.astype(float)
    return labels


def parse_numbers(role: str, column: int, cells: pd.Series, decimal: str | None, *, semicolons: bool) -> Array:
    """The whole column decides the decimal mark; where both readings stand, `decimal` must say."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(dtype=float, na_value=np.nan)
    cells = cells.reset_index(drop=True).astype(object)
    is_number = cells.map(lambda cell: isinstance(cell, int | float | np.number)).astype(bool)
    numbers = cells.where(is_number).astype(float).to_numpy(copy=True)
    text = cells[~is_number & cells.notna()].astype(str).str.normalize("NFKC").str.strip().str.replace("−", "-")
    text = text[~text.str.casefold().isin(_MISSING)]

    def read(mark: str) -> Array:
        bare = text.str.replace(r"[ ',]" if mark == "." else r"[ '.]", "", regex=True).str.replace(",", ".")
        return bare.to_numpy(dtype=object).astype(float)

    fits = {mark: text.str.fullmatch(_PATTERNS[mark]) for mark in ([decimal] if decimal else _PATTERNS)}
    marks = [mark for mark, fit in fits.items() if fit.all()]
    if not marks:
        closest = max(fits.values(), key=lambda fit: fit.sum())
        row = closest.idxmin()
        mixed = any(fit[row] for fit in fits.values())
        raise RowError(
            role,
            int(row),
            f"{text[row]!r} " + ("has another decimal mark than the rest" if mixed else "is not a number"),
            column,
        )
    if len(marks) == 2 and (marked := text[text.str.contains("[.,]")]).size:
        # 1.234 is a decimal unless the file has semicolons; 1,234 is one only if it has.
        if marked.str.contains(",").any() != semicolons or marked.str.contains(".", regex=False).any() == semicolons:
            problem = (
                f"{marked.iloc[0]!r} may hold a decimal mark or a thousands separator: give --decimal . or --decimal ,"
            )
            raise RowError(role, int(marked.index[0]), problem, column)
        marks = ["," if semicolons else "."]
    numbers[text.index] = read(marks[0])
    return numbers
