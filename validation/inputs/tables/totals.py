"""Finds rows that sum up other rows, which would count values twice if they were read as data.

A label such as Total or Mean raises the suspicion, and the numbers decide. Rows that are surely totals are left out.
At any other row that seems to be a summary, reading stops with an error, so that the user decides.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow.compute

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.cells import as_text
from conjcheck.validation.inputs.tables.grid import quoted

_TOTAL_WORD = r"(?:grand |sub[- ]?)?(?:total(?:s|e|es|t)?|totaal|sum|summe|suma|somme|(?:ins)?gesamt)\b|合計|合计|总计"
_POOLED_WORD = r"(?:all|overall|combined|pooled)\b"
_STATISTIC_BY_PATTERN: dict[str, Callable[[Array], float]] = {
    rf"(?:mean|average|avg|mittelwert)\b|{_POOLED_WORD}": np.mean,
    r"median\b": np.median,
    r"(?:sd|std|stdev|standard deviation)\b": lambda values: np.std(values, ddof=1),
}
_SUMMARY_WORD = "|".join([_TOTAL_WORD, *_STATISTIC_BY_PATTERN])
# A cell that has any such word. This is for Arrow, whose word boundary knows only ASCII, and so is spelled out.
# Pandas would match the pattern in Python, row by row.
_SUMMARY_LABEL = rf"(?:^|[\s(])(?:{_SUMMARY_WORD})".replace(r"\b", r"(?:$|[^\pL\pN_])")
# A cell that says Total and little else, such as "Total (n = 12)".
_TOTAL_LABEL = re.compile(rf"\W*(?:{_TOTAL_WORD})\W*(?:\(.*\)|n ?= ?\d+)?", re.IGNORECASE)

# How many rows a number must add up before that is more than chance, if it is labelled Total.
_FEWEST_ROWS_LABELLED = 3
# The same, if nothing sets its row apart.
_FEWEST_ROWS_UNLABELLED = 5
# The same, if its row alone lacks a label.
_FEWEST_ROWS_LACKING_LABEL = 2
# Subtotals of subtotals and a grand total count each row this many times.
_MOST_LEVELS = 3

# The relative error that is allowed for floating-point arithmetic.
_FLOAT_TOLERANCE = 1e-12
# Rounding is allowed for only in a sum that is this many times as large as the rounding's likely effect.
_SUM_TO_ROUNDING_RATIO = 100
# The allowance for rounding, in last digits times the root of the count of numbers. It is about two standard errors.
_SUM_ROUNDING_ALLOWANCE = 0.6
# A rounded mean, median or sd may be off by this many last digits.
_STATISTIC_ROUNDING_ALLOWANCE = 0.51

# How many of a sum's terms are looked at for their last digit.
_TERMS_FOR_PRECISION = 20
# How many rows are looked at to tell whether a column only numbers the rows.
_ROWS_FOR_INDEX = 1000
# How many distinct labels are tested.
_MOST_LABELS = 100
# How many rows of each label are tested.
_MOST_ROWS_OF_LABEL = 20
# How many rows that say Total, and are none, get a note.
_MOST_NOTES = 3


def summary_labels(chunk: pd.DataFrame) -> pd.Series:
    """Returns, by line, the first cell that says Total, All, Mean or the like. Other lines are left out."""
    labels_by_column = []
    for _, cells in chunk.items():
        if cells.dtype.kind != "O":
            continue
        text = as_text(cells)
        matches = pyarrow.compute.match_substring_regex(pyarrow.array(text), _SUMMARY_LABEL, ignore_case=True)
        is_label = np.asarray(matches.fill_null(False), dtype=bool)
        if is_label.any():
            labels_by_column.append(text[is_label].astype(object))
    if not labels_by_column:
        return pd.Series(dtype=object)
    labels = pd.concat(labels_by_column)
    return labels[~labels.index.duplicated()].sort_index()


def labelled_totals(
    labels: pd.Series, numbers: pd.DataFrame, used_columns: Collection[int], unit: str
) -> tuple[list[int], list[str]]:
    """Returns the lines to leave out as totals, and notes. Raises where a labelled row may or may not be a summary.

    `labels` is from `summary_labels`. `numbers` is indexed by line, and has every column in which a labelled row holds
    a number.
    """
    is_labelled = numbers.index.isin(labels.index)
    for column, cells in numbers.items():
        # Only the labelled rows have a number in this column, so the others hold labels.
        if column in used_columns and not is_labelled.all() and cells[~is_labelled].isna().all():
            raise _looks_like_totals(unit, labels.index[0], labels.iloc[0])

    columns = _informative_columns(numbers, is_labelled, used_columns)
    summed_columns = {column for column, values in columns.items() if _labelled_rows_add_up(values, is_labelled)}
    all_say_total = all(map(_TOTAL_LABEL.fullmatch, labels.unique()))
    if all_say_total and _sums_are_convincing(columns, summed_columns, is_labelled, used_columns):
        return list(labels.index), []

    lines_by_label = labels.groupby(labels).groups
    for label, lines in list(lines_by_label.items())[:_MOST_LABELS]:
        rows = numbers.index.get_indexer(lines[:_MOST_ROWS_OF_LABEL])
        summary_rows = []
        for row in rows:
            if any(_is_summary(values, is_labelled, row, label) for values in columns.values()):
                summary_rows.append(row)
        # A label that recurs may be a category, whose rows will sometimes add up by chance. So most of them must.
        if 2 * len(summary_rows) > len(rows):
            raise _looks_like_totals(unit, numbers.index[summary_rows[0]], label)

    if summed_columns and all_say_total:
        raise _looks_like_totals(unit, labels.index[0], labels.iloc[0])
    return [], _notes_on_kept_rows(labels, unit)


def refuse_unlabelled_totals(columns: Iterable[Array], lines: pd.Index, lines_lacking_label: Collection[int]) -> None:
    """Raises if the last or the first row is the sum of the rest, in every column in which it has a number.

    Each column is shaped (row,), as `lines` is. `lines_lacking_label` lack a label that every other row has.
    """
    if len(lines) <= 2:
        return
    columns = [values for values in columns if not _numbers_the_rows(values)]
    for row, other_rows in ((-1, slice(None, -1)), (0, slice(1, None))):
        filled_columns = [values for values in columns if not np.isnan(values[row])]
        if not all(_is_sum(values[row], values[other_rows]) for values in filled_columns):
            continue
        fewest_terms = _FEWEST_ROWS_LACKING_LABEL if lines[row] in lines_lacking_label else _FEWEST_ROWS_UNLABELLED
        for values in filled_columns:
            terms = values[other_rows]
            terms = terms[np.nan_to_num(terms) != 0]
            # Small whole numbers of both signs often add up to one of themselves.
            is_beyond_chance = (terms > 0).all() or (terms % 1 != 0).any()
            if len(terms) >= fewest_terms and is_beyond_chance:
                raise _looks_like_totals("line", lines[row])


def _informative_columns(numbers: pd.DataFrame, is_labelled: Array, used_columns: Collection[int]) -> dict[int, Array]:
    """Returns, by position, the used columns and those others in which a sum would be evidence."""
    has_used_column = numbers.columns.isin(used_columns).any()
    columns = {}
    for column, cells in numbers.items():
        values = cells.to_numpy()
        has_enough_rows = len(_without_nan(values[~is_labelled])) >= _FEWEST_ROWS_LABELLED
        # Zeros add up to zero, which says little where there are used numbers to go by.
        says_little = has_used_column and not np.nan_to_num(values).any()
        if column in used_columns or (has_enough_rows and not says_little and not _numbers_the_rows(values)):
            columns[column] = values
    return columns


def _sums_are_convincing(
    columns: Mapping[int, Array], summed_columns: set[int], is_labelled: Array, used_columns: Collection[int]
) -> bool:
    """Whether every used column adds up, over enough rows, and not only to zero.

    A column that only numbers the rows need not add up. With no other used column, the unused ones decide.
    """
    deciding_columns = set()
    for column, values in columns.items():
        if column in used_columns and (column in summed_columns or not _numbers_the_rows(values)):
            deciding_columns.add(column)
    if not deciding_columns <= summed_columns or (~is_labelled).sum() < _FEWEST_ROWS_LABELLED:
        return False
    return any(np.nansum(columns[column][is_labelled]) != 0 for column in deciding_columns or summed_columns)


def _labelled_rows_add_up(values: Array, is_labelled: Array) -> bool:
    """Whether together they count the other rows a whole number of times, as a total, subtotals or both do."""
    totals = _without_nan(values[is_labelled])
    terms = values[~is_labelled]
    most_levels = min(len(totals), _MOST_LEVELS)
    return any(_is_sum(totals.sum() / levels, terms) for levels in range(1, most_levels + 1))


def _is_summary(values: Array, is_labelled: Array, row: int, label: str) -> bool:
    """Whether one row's value is a sum, or the statistic that its label names.

    It may be that of all the unlabelled rows, or of the run of them just above it or just below it.
    """
    value = values[row]
    if np.isnan(value):
        return False
    # The labelled rows, and a row beyond each end of the table.
    boundaries = np.flatnonzero(np.r_[True, is_labelled, True]) - 1
    previous_boundary = boundaries[boundaries < row][-1]
    next_boundary = boundaries[boundaries > row][0]
    run_above = values[previous_boundary + 1 : row]
    run_below = values[row + 1 : next_boundary]

    tolerance = _STATISTIC_ROUNDING_ALLOWANCE * _last_digit(value) + _FLOAT_TOLERANCE * abs(value)
    for terms in map(_without_nan, (values[~is_labelled], run_above, run_below)):
        if len(terms) < 2:
            continue
        if _is_sum(value, terms):
            return True
        for pattern, statistic in _STATISTIC_BY_PATTERN.items():
            if re.search(pattern, label, re.IGNORECASE) and abs(value - statistic(terms)) <= tolerance:
                return True
    return False


def _is_sum(value: float, terms: Array) -> bool:
    """Whether `value` is the sum of two or more terms, each of which may be rounded as finely as the finest."""
    terms = _without_nan(terms)
    if len(terms) < 2:
        return False
    tolerance = _FLOAT_TOLERANCE * np.abs(terms).sum()
    last_digit = min(map(_last_digit, (value, *terms[:_TERMS_FOR_PRECISION])))
    # Whole numbers are taken as exact, and so are numbers too coarse to tell rounding from chance.
    if last_digit < 1 and _SUM_TO_ROUNDING_RATIO * last_digit * np.sqrt(len(terms)) < abs(value):
        tolerance += last_digit * np.sqrt(len(terms) + 1) * _SUM_ROUNDING_ALLOWANCE
    return bool(abs(value - terms.sum()) <= tolerance)


def _last_digit(value: float) -> float:
    """Returns the place value of the last decimal: 0.01 for 3.25, and 1 for a whole number."""
    _, _, decimals = np.format_float_positional(value, trim="-").partition(".")
    return 10.0 ** -len(decimals)


def _numbers_the_rows(values: Array) -> bool:
    """Whether a column is an index, which counts up from 0 or 1."""
    opening = _without_nan(values[:_ROWS_FOR_INDEX])
    return len(opening) > 1 and opening[0] in (0, 1) and bool((np.diff(opening) == 1).all())


def _without_nan(values: Array) -> Array:
    return values[~np.isnan(values)]


def _looks_like_totals(unit: str, line: int, label: str | None = None) -> InputError:
    aside = f" ({quoted(label)})" if label else ""
    return InputError(
        f"{unit} {line} looks like a row of totals{aside}, which would count values twice: "
        "remove it, or read it as data with --keep-totals"
    )


def _notes_on_kept_rows(labels: pd.Series, unit: str) -> list[str]:
    """Returns notes on rows that say Total and were read as data. A label that recurs is a category, and gets none."""
    unique_labels = labels[~labels.duplicated(keep=False)]
    notes = [
        f"{unit.capitalize()} {line} says {quoted(label)} but is no sum of other rows, so it was not taken for totals."
        for line, label in unique_labels.items()
        if _TOTAL_LABEL.fullmatch(label)
    ]
    return notes[:_MOST_NOTES]
