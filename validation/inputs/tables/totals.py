"""Rows that sum up other rows. A label raises the suspicion, and the numbers decide."""

import re
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd
import pyarrow.compute

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.cells import as_text
from conjcheck.validation.inputs.tables.grid import quoted

_TOTAL = r"(?:grand |sub[- ]?)?(?:total(?:s|e|es|t)?|totaal|sum|summe|suma|somme|(?:ins)?gesamt)\b|合計|合计|总计"
_POOLED = r"(?:all|overall|combined|pooled)\b"
_STATISTICS: dict[str, Callable[[Array], float]] = {
    rf"(?:mean|average|avg|mittelwert)\b|{_POOLED}": np.mean,
    r"median\b": np.median,
    r"(?:sd|std|stdev|standard deviation)\b": lambda values: np.std(values, ddof=1),
}
# For Arrow, whose word boundary knows only ASCII. Pandas would match this in Python, row by row.
_ANY_LABEL = rf"(?:^|[\s(])(?:{'|'.join([_TOTAL, *_STATISTICS])})".replace(r"\b", r"(?:$|[^\pL\pN_])")
_OUTRIGHT = re.compile(rf"\W*(?:{_TOTAL})\W*(?:\(.*\)|n ?= ?\d+)?", re.IGNORECASE)
# How many rows a number must add up before it is more than chance: under "Total", and with no label at all.
_CONVINCING, _CONVINCING_UNLABELLED = 3, 5


def summary_labels(chunk: pd.DataFrame) -> pd.Series:
    """By line, the cells that say Total, All, Mean or the like."""
    found = [pd.Series(dtype=object)]
    for _, cells in chunk.items():
        if cells.dtype.kind == "O":
            text = as_text(cells)
            matches = pyarrow.compute.match_substring_regex(pyarrow.array(text), _ANY_LABEL, ignore_case=True)
            found.append(text[np.asarray(matches.fill_null(False), dtype=bool)].astype(object))
    labels = pd.concat([part for part in found if len(part)] or found)
    return labels[~labels.index.duplicated()].sort_index()


def _last_digit(value: float) -> float:
    return 10.0 ** -len(np.format_float_positional(value, trim="-").partition(".")[2])


def _is_sum(value: float, parts: Array) -> bool:
    """Each part may have been rounded as finely as the finest of them."""
    parts = parts[~np.isnan(parts)]
    gap, slack = abs(value - parts.sum()), 1e-12 * np.abs(parts).sum()
    step = min(map(_last_digit, (value, *parts[:20])))
    # Whole numbers are exact, and so are numbers too coarse to tell rounding from chance.
    if step < 1 and 100 * step * np.sqrt(len(parts)) < abs(value):
        slack += step * np.sqrt(len(parts) + 1) * 0.6
    return len(parts) > 1 and bool(gap <= slack)


def _add_up(marked: Array, plain: Array) -> bool:
    """Together they count the other rows a whole number of times: a total, subtotals, or both."""
    marked = marked[~np.isnan(marked)]
    return any(_is_sum(marked.sum() / times, plain) for times in range(1, min(len(marked), 3) + 1))


def _summarises(values: Array, is_marked: Array, position: int, label: str) -> bool:
    """One row: of all the plain rows, or of those next to it."""
    bounds = np.flatnonzero(np.r_[True, is_marked, True]) - 1
    before, after = bounds[bounds < position][-1], bounds[bounds > position][0]
    value = values[position]
    for rows in (values[~is_marked], values[before + 1 : position], values[position + 1 : after]):
        rows = rows[~np.isnan(rows)]
        if np.isnan(value) or len(rows) < 2:
            continue
        if _is_sum(value, rows):
            return True
        for pattern, statistic in _STATISTICS.items():
            near = abs(value - statistic(rows)) <= 0.51 * _last_digit(value) + 1e-12 * abs(value)
            if near and re.search(pattern, label, re.IGNORECASE):
                return True
    return False


def _refusal(unit: str, line: int, label: str | None = None) -> InputError:
    return InputError(
        f"{unit} {line} looks like a row of totals{f' ({quoted(label)})' if label else ''}, which would count values "
        "twice: remove it, or read it as data with --keep-totals"
    )


def _counts_rows(values: Array) -> bool:
    """An index, as in 1, 2, 3."""
    start = values[:1000][~np.isnan(values[:1000])]
    return len(start) > 1 and start[0] in (0, 1) and bool((np.diff(start) == 1).all())


def labelled_totals(
    labels: pd.Series, numbers: pd.DataFrame, used: Collection[int], unit: str
) -> tuple[list[int], list[str]]:
    """The lines to leave out, and notes. `numbers` has every column in which a labelled row holds one."""
    is_marked = numbers.index.isin(labels.index)
    columns: dict[int, Array] = {}
    for column, cells in numbers.items():
        values = cells.to_numpy()
        rows = np.count_nonzero(~np.isnan(values[~is_marked]))
        if column in used and not rows and not is_marked.all():
            raise _refusal(unit, labels.index[0], labels.iloc[0])  # a number under labels
        # Zeros add up to zero, which says little where there are used numbers to go by.
        telling = np.nan_to_num(values).any() or not numbers.columns.isin(used).any()
        if column in used or (rows >= _CONVINCING and telling and not _counts_rows(values)):
            columns[column] = values
    adding = {column for column, values in columns.items() if _add_up(values[is_marked], values[~is_marked])}
    deciding = {i for i in columns if i in used and (i in adding or not _counts_rows(columns[i]))}
    outright = all(map(_OUTRIGHT.fullmatch, labels.unique()))
    convincing = (~is_marked).sum() >= _CONVINCING and any(np.nansum(columns[i][is_marked]) for i in deciding or adding)
    if outright and convincing and deciding <= adding:
        return list(labels.index), []
    # A label that recurs may be a category, whose rows will sometimes add up by chance.
    for label, lines in list(labels.groupby(labels).groups.items())[:100]:
        positions = numbers.index.get_indexer(lines[:20])
        hits = [p for p in positions if any(_summarises(v, is_marked, p, label) for v in columns.values())]
        if 2 * len(hits) > len(positions):
            raise _refusal(unit, numbers.index[hits[0]], label)
    if adding and outright:
        raise _refusal(unit, labels.index[0], labels.iloc[0])
    alone = labels[~labels.duplicated(keep=False)]
    return [], [
        f"{unit.capitalize()} {line} says {quoted(label)} but is no sum of other rows, so it was not taken for totals."
        for line, label in [item for item in alone.items() if _OUTRIGHT.fullmatch(item[1])][:3]
    ]


def refuse_unlabelled_totals(numbers: Mapping[str, Array], lines: pd.Index, unnamed: Collection[int]) -> None:
    """A first or last row that is the sum of the rest. `unnamed` lines lack a label that every other row has."""
    numbers = {name: values for name, values in numbers.items() if not _counts_rows(values)}
    for position, rest in ((-1, slice(-1)), (0, slice(1, None))) if len(lines) > 2 else ():
        filled = [values for values in numbers.values() if not np.isnan(values[position])]
        if not filled or not all(_is_sum(values[position], values[rest]) for values in filled):
            continue
        for values in filled:
            parts = values[rest][np.nan_to_num(values[rest]) != 0]
            # Small whole numbers of both signs often add up to one of themselves.
            telling = (parts > 0).all() or (parts % 1 != 0).any()
            if len(parts) >= (2 if lines[position] in unnamed else _CONVINCING_UNLABELLED) and telling:
                raise _refusal("line", lines[position])
