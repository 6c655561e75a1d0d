"""Reads the cells of a table as text and as labels. `numeric` reads them as numbers."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import RowError
from conjcheck.analytic.core.variables import label_text

# In any letter case, these mean that a value is missing.
MISSING_WORDS = ("", "na", "n/a", "nan", "null", "#n/a", "<na>")
_FORMULA_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
# A float holds every whole number of this many digits exactly.
_MOST_EXACT_DIGITS = 15
# How many sets of similar labels a note shows.
_MOST_LOOKALIKES = 5


def text_of(cell: Any) -> str:
    """Returns a cell's text without surrounding spaces. That of None, NA, NaN or NaT is empty."""
    if cell is None or cell is pd.NA or cell != cell:
        return ""
    return label_text(cell).strip()


def is_missing(text: str) -> bool:
    return text.casefold() in MISSING_WORDS


def as_text(cells: pd.Series) -> pd.Series:
    """Returns the cells as Arrow's strings, which are searched many times faster than Python's."""
    try:
        return cells.astype("string[pyarrow]")
    except UnicodeError:  # a cell holds bytes, or half a character
        return cells.map(ascii, na_action="ignore").astype("string[pyarrow]")


def as_labels(cells: pd.Series, role: str = "y") -> pd.Series:
    """Returns text without stray spaces, and NaN for what is missing. `role` names the column in an error.

    Categorical, Boolean and numeric columns keep their own order and values.
    """
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype.kind in "biuf":
        return cells

    text_by_cell = {cell: label_text(cell).strip() for cell in cells.dropna().unique()}
    for cell, text in text_by_cell.items():
        if text in _FORMULA_ERRORS:
            first_row = int(np.argmax(cells.isin([cell])))
            raise RowError(role, first_row, f"{cell!r} is a spreadsheet's error")

    spellings = _shortest_spellings(text_by_cell.values())
    label_by_cell = {cell: None if is_missing(text) else spellings[text] for cell, text in text_by_cell.items()}
    labels = cells.map(label_by_cell)
    # Whole numbers sort as numbers, as they would in a DataFrame.
    if all(_is_whole_number(label) for label in labels.dropna().unique()):
        return labels.astype(float)
    return labels


def _shortest_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Maps each text to its shortest equal in Unicode, where an accent may be stored with its letter or after it."""
    shortest_by_normal_form: dict[str, str] = {}
    spellings = {}
    for text in sorted(set(texts), key=lambda text: (len(text), text)):
        normal_form = unicodedata.normalize("NFC", text)
        spellings[text] = shortest_by_normal_form.setdefault(normal_form, text)
    return spellings


def _is_whole_number(text: str) -> bool:
    """Whether the text would survive being stored as a float, which 007 would not."""
    return text.isdecimal() and len(text) <= _MOST_EXACT_DIGITS and str(int(text)) == text


def bare_label(label: object) -> str:
    """Strips a label of what is easily typed in two ways: case, spaces, width, a full stop, and the zero of 2.0."""
    text = unicodedata.normalize("NFKC", label_text(label)).casefold()
    printable = "".join(character if character.isprintable() else " " for character in text)
    single_spaced = " ".join(printable.split())
    # At most two zeros are dropped, since three may be thousands.
    return re.sub(r"^([-+]?\d+)[.,]00?$|(\w)\.$", r"\1\2", single_spaced)


def lookalikes(column: str, labels: Iterable[object]) -> list[str]:
    """Returns a note if some labels may be meant as one. They are not merged, as AA, Aa and aa are three genotypes."""
    texts_by_bare_label = defaultdict(list)
    for text in map(label_text, labels):
        texts_by_bare_label[bare_label(text)].append(text)
    similar_sets = [sorted(texts) for texts in texts_by_bare_label.values() if len(texts) > 1]
    if not similar_sets:
        return []

    shown = [", ".join(map(repr, texts)) for texts in similar_sets[:_MOST_LOOKALIKES]]
    if len(similar_sets) > _MOST_LOOKALIKES:
        shown.append("…")
    return [f"In {column}, these look alike but count as different labels: {'; '.join(shown)}."]
