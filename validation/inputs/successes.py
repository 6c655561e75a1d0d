"""Labels as successes and failures."""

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

_IN_FULL = {"y": "yes", "n": "no", "t": "true", "f": "false"}
_TRUTH = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
_MOST_LISTED = 10


def _matches(seen: Sequence[str], wanted: str) -> list[bool]:
    """Y is yes; and among nothing but such words, so are true and 1. Asked for by itself, a letter may be any label."""
    words = [_IN_FULL.get(label, label) for label in seen]
    if wanted in _TRUTH and all(word in _TRUTH for word in words):
        return [_TRUTH[word] == _TRUTH[wanted] for word in words]
    return [word == _IN_FULL.get(wanted, wanted) for word in words]


def _listed(counts: pd.Series) -> str:
    shown = [f"{quoted(label_text(label))} ({count:,})" for label, count in counts.head(_MOST_LISTED).items()]
    return ", ".join(shown) + (f" and {len(counts) - len(shown):,} other labels" if len(counts) > len(shown) else "")


def successes(y: Any, success: Any) -> tuple[Array, list[str]]:
    """1, 0 or NaN for each row, and a note of how the labels were counted."""
    labels = pd.Categorical(as_labels(pd.Series(y)))
    seen, wanted = list(map(bare_label, labels.categories)), bare_label(success)
    matches = np.array(_matches(seen, wanted), dtype=bool)
    # A column of one other label is all failures, unless that label looks like a slip of the pen.
    if not matches.any() and (len(set(seen)) > 1 or get_close_matches(wanted, seen, cutoff=0.75)):
        raise InputError(f"success: {unknown('label', success, map(label_text, labels.categories))}")
    counts = labels.value_counts()
    sides = {"successes": counts[matches & (counts > 0)], "failures": counts[~matches & (counts > 0)]}
    notes = [
        f"Counted as {side}: {_listed(found.sort_values(ascending=False, kind='stable'))}."
        for side, found in sides.items()
        if len(found) > (side == "successes")
    ]
    return np.append(matches, np.nan)[labels.codes], notes
