"""Reads the cells of a table as numbers, with either decimal mark and with separators between thousands.

A "plain" number is one as a program writes it, with a decimal point and no separators.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import RowError
from conjcheck.validation.inputs.tables.cells import MISSING_WORDS, as_text

# The spellings of a missing value that are recognised among plain numbers, where no cell's case is changed.
_MISSING_SPELLINGS = sorted({*MISSING_WORDS, *map(str.upper, MISSING_WORDS), "NaN"})
_PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)? *"

# Typeset minus signs, spaces and apostrophes, and full-width forms. NFKC would also turn superscripts into digits.
_TYPESET_TO_ASCII = str.maketrans("−\u00a0\u2009\u202f\u2019", "-   '")
_FULL_WIDTH_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TO_ASCII = _TYPESET_TO_ASCII | _FULL_WIDTH_TO_ASCII


def _number_pattern(decimal: str, thousands: str) -> str:
    """Returns a regular expression for a number. A space or an apostrophe may always separate thousands."""
    whole_part = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|\d+)"
    return rf"[-+]?(?:{whole_part}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_PATTERN_BY_MARK = {
    ".": _number_pattern(decimal=".", thousands=","),
    ",": _number_pattern(decimal=",", thousands="."),
}


def marks_that_fit(text: str) -> list[str]:
    """Returns the decimal marks under which this text is a number."""
    ascii_text = text.translate(_TO_ASCII)
    return [mark for mark, pattern in _PATTERN_BY_MARK.items() if re.fullmatch(pattern, ascii_text)]


def is_number(text: str) -> bool:
    return bool(marks_that_fit(text))


def plain_numbers(cells: pd.Series) -> pd.Series | None:
    """Returns the cells as floats if each is missing or a plain number, and otherwise None."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    text = as_text(cells)
    text = text.mask(text.isin(_MISSING_SPELLINGS))
    if not text.str.fullmatch(_PLAIN_NUMBER).all():
        return None
    numbers = text.to_numpy(dtype=object, na_value=np.nan).astype(float)
    return pd.Series(numbers, cells.index)


def _split_numbers_from_text(cells: pd.Series) -> tuple[Array, pd.Series]:
    """Returns the cells that are stored as numbers, and those that hold text.

    The numbers are shaped (row,), with NaN elsewhere. The text is indexed by row from 0, and omits missing values.
    """
    cells = cells.reset_index(drop=True)
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(dtype=float, na_value=np.nan), as_text(cells[:0])

    cells = cells.astype(object)
    is_stored_number = cells.map(lambda cell: isinstance(cell, int | float | np.number)).astype(bool)
    numbers = cells.where(is_stored_number, np.nan).to_numpy(dtype=float, copy=True)

    text = as_text(cells[~is_stored_number & cells.notna()]).str.strip()
    is_beyond_ascii = text.str.contains("[^ -~]")
    text[is_beyond_ascii] = [cell.translate(_TO_ASCII) for cell in text[is_beyond_ascii]]
    return numbers, text[~text.str.lower().isin(MISSING_WORDS)]


def _to_floats(text: pd.Series, mark: str) -> Array:
    """Converts text that is known to hold numbers with this decimal mark."""
    thousands_separators = r"[ ',]" if mark == "." else r"[ '.]"
    plain = text.str.replace(thousands_separators, "", regex=True).str.replace(",", ".")
    return plain.to_numpy(dtype=object).astype(float)


def numbers_in(cells: pd.Series, presumed_mark: str = ".") -> Array:
    """Returns whatever can be read as a number, and NaN for the rest, shaped (row,).

    The decimal mark is the one that fits the most cells, or `presumed_mark` in a tie.
    """
    numbers, text = _split_numbers_from_text(cells)
    fits_by_mark = {mark: text.str.fullmatch(pattern) for mark, pattern in _PATTERN_BY_MARK.items()}
    best_mark = max(fits_by_mark, key=lambda mark: (fits_by_mark[mark].sum(), mark == presumed_mark))
    if len(text):
        readable = text[fits_by_mark[best_mark]]
        numbers[readable.index] = _to_floats(readable, best_mark)
    return numbers


def all_numbers(cells: pd.Series) -> bool:
    """Whether every cell is missing, or a number under one decimal mark or the other."""
    _, text = _split_numbers_from_text(cells)
    either_pattern = "|".join(_PATTERN_BY_MARK.values())
    return bool(text.str.fullmatch(f"(?:{either_pattern})").all())


def marks_in(cells: pd.Series) -> set[str]:
    """Returns the decimal marks that some cell is sure to have, as 0,5 is and 1,234 is not."""
    if cells.dtype.kind in "biuf":
        return set()
    text = as_text(cells).str.strip()
    fits_point = text.str.fullmatch(_PATTERN_BY_MARK["."]).fillna(False)
    fits_comma = text.str.fullmatch(_PATTERN_BY_MARK[","]).fillna(False)
    marks = set()
    if (fits_point & ~fits_comma).any():
        marks.add(".")
    if (fits_comma & ~fits_point).any():
        marks.add(",")
    return marks


def parse_numbers(
    role: str,
    column: int,
    cells: pd.Series,
    stated_mark: str | None,
    *,
    has_semicolons: bool,
    nearby_marks: Collection[str] = (),
) -> Array:
    """Returns a column's numbers, shaped (row,), with NaN where one is missing. Any other text is a `RowError`.

    The whole column decides the decimal mark; where both readings stand, `stated_mark` must say. `nearby_marks` are
    the marks that other columns have. `role` and `column` only go into the error.
    """
    numbers, text = _split_numbers_from_text(cells)
    if text.empty:
        return numbers

    candidate_marks = [stated_mark] if stated_mark else list(_PATTERN_BY_MARK)
    fits_by_mark = {mark: text.str.fullmatch(_PATTERN_BY_MARK[mark]) for mark in candidate_marks}
    fitting_marks = [mark for mark, fits in fits_by_mark.items() if fits.all()]
    if not fitting_marks:
        row, problem = _first_misfit(fits_by_mark.values())
        raise RowError(role, row, f"{text[row]!r} {problem}", column)

    mark = fitting_marks[0]
    if len(fitting_marks) == 2:
        # 1.234 is a decimal unless the file has semicolons; 1,234 is one only if it has.
        mark = "," if has_semicolons else "."
        other_mark = "." if has_semicolons else ","
        ambiguous = text[text.str.contains("[.,]")]
        if len(ambiguous) and (other_mark in nearby_marks or ambiguous.str.contains(other_mark, regex=False).any()):
            problem = "may hold a decimal mark or a thousands separator: give --decimal . or --decimal ,"
            raise RowError(role, int(ambiguous.index[0]), f"{ambiguous.iloc[0]!r} {problem}", column)
    numbers[text.index] = _to_floats(text, mark)
    return numbers


def _first_misfit(fits_of_marks: Collection[pd.Series]) -> tuple[int, str]:
    """Returns the first row that the best decimal mark does not fit, and what is wrong with it."""
    best_fits = max(fits_of_marks, key=lambda fits: fits.sum())
    row = int(best_fits.idxmin())
    if any(fits[row] for fits in fits_of_marks):
        return row, "has another decimal mark than the rest"
    return row, "is not a number"
