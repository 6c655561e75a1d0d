"""Finds the column of each entry of a vector or matrix, in draws that have one for each: theta[a], theta[1], theta.1.

"Ours" are the model's labels, and "theirs" are those in the columns' names. `stem` is their name for the variable.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.cases.draws import spellings
from conjcheck.validation.cases.draws.labels import (
    Relabelling,
    counts_up,
    label_mismatch,
    match_axis,
    require_unambiguous,
)
from conjcheck.validation.cases.draws.spellings import first_present

# From our name for an entry to its index in the variable.
type EntryIndexes = Mapping[str, tuple[int, ...]]


def entry_columns(
    variable: Variable, stem: str, wanted: EntryIndexes, available: Mapping[str, Any], relabelling: Relabelling
) -> Mapping[str, str | None]:
    """Returns the column of each `wanted` entry, matched by labels or else by positions.

    An entry that the draws lack has None, or the name that its column would have.
    """
    if not wanted:
        return {}
    our_labels = [label for axis_labels in variable.axes for label in axis_labels]
    column_by_labels = _columns_by_labels(variable, stem, available)
    if column_by_labels and any(label in relabelling for label in our_labels):
        return _match_each_axis(variable, column_by_labels, relabelling)

    exact_matches = {}
    for entry, index in wanted.items():
        exact_matches[entry] = first_present(spellings.by_label(variable, stem, index), available)
    if all(exact_matches.values()):
        if len(set(exact_matches.values())) < len(exact_matches):
            raise InputError(f"R has made two of the names of {stem} alike: export them with check.names=FALSE")
        if all(label.isdecimal() for label in our_labels):
            for axis_labels in variable.axes:
                require_unambiguous(stem, axis_labels, sorted(axis_labels, key=int))
        return exact_matches

    if not _has_words(column_by_labels):
        positional_matches = _match_by_position(variable, stem, wanted, available)
        if positional_matches is not None:
            return positional_matches
    if column_by_labels:
        return _match_each_axis(variable, column_by_labels, relabelling)
    return exact_matches


def has_other_labels(variable: Variable, available: Mapping[str, Any]) -> bool:
    """Whether the draws have entries under this variable's name that are labelled by words, or are enough in number."""
    column_by_labels = _columns_by_labels(variable, variable.name, available)
    return _has_words(column_by_labels) or len(column_by_labels) >= len(variable.entries)


def _columns_by_labels(variable: Variable, stem: str, available: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
    """Returns the columns that hold entries of `stem`, each under its labels: one for each axis."""
    column_by_labels = {}
    for column in available:
        if labels := spellings.labels_in(str(column), stem, len(variable.shape)):
            column_by_labels[tuple(labels)] = column
    return column_by_labels


def _has_words(labels_of_columns: Iterable[tuple[str, ...]]) -> bool:
    return not all(label.isdecimal() for labels in labels_of_columns for label in labels)


def _match_each_axis(
    variable: Variable, column_by_labels: Mapping[tuple[str, ...], str], relabelling: Relabelling
) -> dict[str, str | None]:
    """Returns the column of every entry, with the labels of each axis matched by themselves."""
    # For each axis, their labels in the order of ours.
    ordered_labels = []
    for axis, ours in enumerate(variable.axes):
        theirs = list(dict.fromkeys(labels[axis] for labels in column_by_labels))
        if all(label.isdecimal() for label in theirs):
            theirs.sort(key=int)
        # Columns may stand in any order, so their labels never give one.
        if counts_up(ours) and not counts_up(theirs) and relabelling.keys().isdisjoint(ours):
            raise label_mismatch(variable.name, ours, theirs)
        ordered_labels.append([theirs[position] for position in match_axis(variable, axis, theirs, relabelling)])

    columns = {}
    for entry, index in variable.entries.items():
        labels = tuple(axis_labels[position] for axis_labels, position in zip(ordered_labels, index, strict=True))
        columns[entry] = column_by_labels.get(labels)
    return columns


def _match_by_position(
    variable: Variable, stem: str, wanted: EntryIndexes, available: Mapping[str, Any]
) -> dict[str, str] | None:
    """Returns the column of each wanted entry, counted from 0 or from 1. None if the draws have none of them."""
    origin = (0,) * len(variable.shape)
    counts_from_zero = first_present(spellings.by_position(stem, origin, base=0), available) is not None
    base = 0 if counts_from_zero else 1
    for axis, length in enumerate(variable.shape):
        past_the_end = (*origin[:axis], length, *origin[axis + 1 :])
        if surplus_column := first_present(spellings.by_position(stem, past_the_end, base), available):
            size = " by ".join(map(str, variable.shape))
            raise InputError(f"the draws have {surplus_column}, but {variable.name} has only {size} entries")

    columns = {}
    for entry, index in wanted.items():
        candidates = spellings.by_position(stem, index, base)
        # One that is missing is later reported as they would number it.
        columns[entry] = first_present(candidates, available) or candidates[0]
    if not any(column in available for column in columns.values()):
        return None
    return columns
