"""Text cells as numbers or labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import RowError
from conjcheck.analytic.core.variables import label_text

_MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>")
_MISSING_SPELLINGS = sorted({spell(word) for word in _MISSING for spell in (str.lower, str.upper)} | {"NaN"})
_FORMULA_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
# Typeset minus signs, spaces and apostrophes, and full-width forms. Superscripts are not digits.
_AS_TYPED = str.maketrans("−\u00a0\u2009\u202f\u2019", "-   '") | {c: c - 0xFEE0 for c in range(0xFF01, 0xFF5F)}


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|\d+)"
    return rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def text_of(cell: Any) -> str:
    return "" if cell is None or cell is pd.NA or cell != cell else label_text(cell).strip()


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def marks_that_fit(text: str) -> list[str]:
    """The decimal marks under which this is a number."""
    return [mark for mark, pattern in _PATTERNS.items() if re.fullmatch(pattern, text.translate(_AS_TYPED))]


def is_number(text: str) -> bool:
    return bool(marks_that_fit(text))


def as_text(cells: pd.Series) -> pd.Series:
    """Arrow's strings, which are searched many times faster than Python's."""
    try:
        return cells.astype("string[pyarrow]")
    except UnicodeError:  # bytes, or half a character
        return cells.map(ascii, na_action="ignore").astype("string[pyarrow]")


def as_labels(cells: pd.Series, role: str = "y") -> pd.Series:
    """Text without stray spaces, and NaN for what is missing. Other types keep their own order and values."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype.kind in "biuf":
        return cells
    texts = {cell: label_text(cell).strip() for cell in cells.dropna().unique()}
    for cell in (cell for cell, text in texts.items() if text in _FORMULA_ERRORS):
        raise RowError(role, int(np.argmax(cells.isin([cell]))), f"{cell!r} is a spreadsheet's error")
    # An accent may be stored with its letter or after it.
    spellings: dict[str, str] = {}
    for text in sorted(set(texts.values()), key=lambda text: (len(text), text)):
        spellings.setdefault(unicodedata.normalize("NFC", text), text)
    labels = cells.map(
        {cell: None if is_missing(t) else spellings[unicodedata.normalize("NFC", t)] for cell, t in texts.items()}
    )
    present = set(labels.dropna().unique())
    # Whole numbers sort as numbers, as they would in a DataFrame.
    if all(text.isdecimal() and len(text) < 16 and str(int(text)) == text for text in present):
        return labels.astype(float)
    return labels


def bare_label(label: object) -> str:
    """Without what is easily typed in two ways: case, spaces, width, a full stop, and the zero of 2.0."""
    text = unicodedata.normalize("NFKC", label_text(label)).casefold()
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    # Three zeros may be thousands.
    return re.sub(r"^([-+]?\d+)[.,]00?$|(\w)\.$", r"\1\2", text)


def lookalikes(column: str, labels: Iterable[object]) -> list[str]:
    """A note on labels that may be one. They are not merged, since AA, Aa and aa are three genotypes."""
    alike = defaultdict(list)
    for text in map(label_text, labels):
        alike[bare_label(text)].append(text)
    sets = [", ".join(map(repr, sorted(texts))) for texts in alike.values() if len(texts) > 1]
    if not sets:
        return []
    return [
        f"In {column}, these look alike but count as different labels: {'; '.join(sets[:5])}{'; …' * (len(sets) > 5)}."
    ]


def plain_numbers(cells: pd.Series) -> pd.Series | None:
    """Floats, if every cell is missing or a number as a program writes one."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    text = as_text(cells)
    text = text.mask(text.isin(_MISSING_SPELLINGS))
    if not text.str.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)? *").all():
        return None
    return pd.Series(text.to_numpy(dtype=object, na_value=np.nan).astype(float), cells.index)


def _split(cells: pd.Series) -> tuple[Array, pd.Series]:
    """The cells that are numbers already, with NaN elsewhere; and by position the text that is not missing."""
    cells = cells.reset_index(drop=True)
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(dtype=float, na_value=np.nan), as_text(cells[:0])
    cells = cells.astype(object)
    stored = cells.map(lambda cell: isinstance(cell, int | float | np.number)).astype(bool)
    text = as_text(cells[~stored & cells.notna()]).str.strip()
    typeset = text.str.contains("[^ -~]")
    text[typeset] = [cell.translate(_AS_TYPED) for cell in text[typeset]]
    return cells.where(stored, np.nan).to_numpy(dtype=float, copy=True), text[~text.str.lower().isin(_MISSING)]


def _read(text: pd.Series, mark: str) -> Array:
    bare = text.str.replace(r"[ ',]" if mark == "." else r"[ '.]", "", regex=True).str.replace(",", ".")
    return bare.to_numpy(dtype=object).astype(float)


def numbers_in(cells: pd.Series, presumed: str = ".") -> Array:
    """Whatever can be read as a number, and NaN for the rest."""
    numbers, text = _split(cells)
    fits = {mark: text.str.fullmatch(pattern) for mark, pattern in _PATTERNS.items()}
    mark = max(fits, key=lambda mark: (fits[mark].sum(), mark == presumed))
    if len(text):
        numbers[text.index[fits[mark]]] = _read(text[fits[mark]], mark)
    return numbers


def all_numbers(cells: pd.Series) -> bool:
    text = _split(cells)[1]
    return bool(text.str.fullmatch(f"(?:{'|'.join(_PATTERNS.values())})").all())


def marks_in(cells: pd.Series) -> set[str]:
    """The decimal marks that some cell is sure to have, as 0,5 is and 1,234 is not."""
    if cells.dtype.kind in "biuf":
        return set()
    text = as_text(cells).str.strip()
    point, comma = (text.str.fullmatch(pattern).fillna(False) for pattern in _PATTERNS.values())
    return {mark for mark, sure in ((".", point & ~comma), (",", comma & ~point)) if sure.any()}


def parse_numbers(
    role: str, column: int, cells: pd.Series, decimal: str | None, *, semicolons: bool, nearby: Collection[str] = ()
) -> Array:
    """The whole column decides the decimal mark; where both readings stand, `decimal` must say.

    `nearby` are the marks that other columns have.
    """
    numbers, text = _split(cells)
    if text.empty:
        return numbers
    fits = {mark: text.str.fullmatch(_PATTERNS[mark]) for mark in ([decimal] if decimal else _PATTERNS)}
    marks = [mark for mark, fit in fits.items() if fit.all()]
    if not marks:
        closest = max(fits.values(), key=lambda fit: fit.sum())
        row = closest.idxmin()
        mixed = any(fit[row] for fit in fits.values())
        problem = "has another decimal mark than the rest" if mixed else "is not a number"
        raise RowError(role, int(row), f"{text[row]!r} {problem}", column)
    if len(marks) == 2 and (marked := text[text.str.contains("[.,]")]).size:
        # 1.234 is a decimal unless the file has semicolons; 1,234 is one only if it has.
        presumed, other = ",." if semicolons else ".,"
        if other in nearby or marked.str.contains(other, regex=False).any():
            problem = "may hold a decimal mark or a thousands separator: give --decimal . or --decimal ,"
            raise RowError(role, int(marked.index[0]), f"{marked.iloc[0]!r} {problem}", column)
        marks = [presumed]
    numbers[text.index] = _read(text, marks[0])
    return numbers
