"""Turns a column of labels into successes and failures, given the label that means success."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import label_text
from conjcheck.validation.inputs.tables.cells import as_labels, bare_label
from conjcheck.validation.inputs.tables.grid import quoted

_ABBREVIATIONS = {"y": "yes", "n": "no", "t": "true", "f": "false"}
_TRUTH_VALUES = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
# How many labels a note lists.
_MOST_LISTED = 10
# How similar a label must be to that of success, from 0 to 1, for one of them to be taken as mistyped.
_TYPO_CUTOFF = 0.75


def successes(y: Any, success: Any) -> tuple[Array, list[str]]:
    """Returns 1, 0 or NaN for each row of `y`, shaped (row,), and notes on how the labels were counted."""
    labels = pd.Categorical(as_labels(pd.Series(y)))
    bare_labels = [bare_label(label) for label in labels.categories]
    bare_success = bare_label(success)
    is_success = np.array(_mean_success(bare_labels, bare_success), dtype=bool)
    if not is_success.any():
        # A column of one other label is all failures, unless that label looks like a slip of the pen.
        has_several_labels = len(set(bare_labels)) > 1
        if has_several_labels or get_close_matches(bare_success, bare_labels, cutoff=_TYPO_CUTOFF):
            raise InputError(f"success: {unknown('label', success, map(label_text, labels.categories))}")

    counts = labels.value_counts()
    success_counts = counts[is_success & (counts > 0)]
    failure_counts = counts[~is_success & (counts > 0)]
    notes = []
    if len(success_counts) > 0:
        notes.append(f"Counted as successes: {_labels_with_counts(success_counts)}.")
    if len(failure_counts) > 0:
        notes.append(f"Counted as failures: {_labels_with_counts(failure_counts)}.")

    # A missing label has the code -1, which picks the NaN at the end.
    value_by_code = np.append(is_success, np.nan)
    return value_by_code[labels.codes], notes


def _mean_success(labels: Sequence[str], success: str) -> list[bool]:
    """Returns whether each label means the same as `success`. All are as `bare_label` leaves them.

    Y always means yes. Among nothing but words for true and false, so do true and 1. That does not hold if `success`
    is a single letter, which may be any label.
    """
    words = [_ABBREVIATIONS.get(label, label) for label in labels]
    if success in _TRUTH_VALUES and all(word in _TRUTH_VALUES for word in words):
        return [_TRUTH_VALUES[word] == _TRUTH_VALUES[success] for word in words]
    success_word = _ABBREVIATIONS.get(success, success)
    return [word == success_word for word in words]


def _labels_with_counts(counts: pd.Series) -> str:
    """Returns a phrase such as "'no' (12), 'unsure' (3)", with the commonest label first."""
    commonest = counts.sort_values(ascending=False, kind="stable").head(_MOST_LISTED)
    phrase = ", ".join(f"{quoted(label_text(label))} ({count:,})" for label, count in commonest.items())
    n_unlisted = len(counts) - len(commonest)
    if n_unlisted:
        phrase += f" and {n_unlisted:,} other labels"
    return phrase
