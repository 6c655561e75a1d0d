"""Matches the entries along one axis of a variable: "ours" are the model's labels, and "theirs" are the draws'.

A wrong match would blame a sampler that is right, so an order is never guessed. Where it is in doubt, an error asks the
user to map the labels.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import UNNAMED_AXIS, Variable

# From the model's label to the draws', as the user states it.
type Relabelling = Mapping[str, str]

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# How many labels a message lists.
_MOST_LISTED = 8


def match_axis(variable: Variable, axis: int, theirs: Sequence[str], relabelling: Relabelling) -> list[int]:
    """Returns the position of each of our entries among theirs: by label, or in order if one side only numbers them."""
    ours = list(variable.axes[axis])
    mapped = relabelled(ours, relabelling)
    is_mapped = mapped != ours
    if is_mapped and (positions := positions_by_label(mapped, theirs)):
        return positions
    if positions := positions_by_label(ours, theirs):
        require_unambiguous(variable.name, *_comparable(ours, theirs))
        return positions

    if counts_up(theirs):
        # A mapping of numbers may be meant for another variable, but one of words must not go unused.
        is_in_order = not is_mapped or counts_up(ours)
    else:
        are_shuffled_positions = set(theirs) == {str(number) for number in range(1, len(theirs) + 1)}
        is_in_order = is_unlabelled(variable, axis) and not is_mapped and not are_shuffled_positions
    if len(ours) == len(theirs) and (is_in_order or len(ours) == 1):
        return list(range(len(ours)))
    raise label_mismatch(variable.name, ours, theirs)


def positions_by_label(ours: Sequence[str], theirs: Sequence[str]) -> list[int] | None:
    """Returns the position of each of our labels among theirs, or None unless both have the same labels."""
    ours, theirs = _comparable(ours, theirs)
    if ours == theirs:
        return list(range(len(ours)))
    position_by_label = {label: position for position, label in enumerate(theirs)}
    has_duplicates = len(position_by_label) < len(theirs)
    if has_duplicates or sorted(ours) != sorted(theirs):
        return None
    return [position_by_label[label] for label in ours]


def relabelled(labels: Sequence[str], relabelling: Relabelling) -> list[str]:
    return [relabelling.get(label, label) for label in labels]


def counts_up(labels: Sequence[str], starts: Iterable[int] = (0, 1)) -> bool:
    """Whether the labels are consecutive whole numbers from one of these starts, and so may be mere positions."""
    return any(list(labels) == [str(start + i) for i in range(len(labels))] for start in starts)


def is_unlabelled(variable: Variable, axis: int) -> bool:
    """Whether the model only numbers the entries along this axis, so that they have nothing but their order."""
    if axis >= len(variable.dims):
        return counts_up(variable.axes[axis], starts=[0])
    return variable.dims[axis] == UNNAMED_AXIS and counts_up(variable.axes[axis])


def labels_text(labels: Sequence[str]) -> str:
    """Returns the first few labels, for a message."""
    if len(labels) > _MOST_LISTED:
        labels = [*labels[:_MOST_LISTED], "…"]
    return ", ".join(labels)


def require_unambiguous(name: str, ours: Sequence[str], theirs: Sequence[str]) -> None:
    """Raises if their labels count up, and ours are in another order. Theirs could then be labels or positions."""
    if counts_up(theirs) and list(ours) != list(theirs):
        raise InputError(
            f"the entries of {name} are numbered {labels_text(theirs)}, which may be positions or the labels "
            f"{labels_text(ours)}. Put the labels in rising order, or map each entry with names= or --var"
        )


def label_mismatch(name: str, ours: Sequence[str], theirs: Sequence[str]) -> InputError:
    """Returns the error for labels that do not match: it names those that the draws lack, or asks for a mapping."""
    our_forms = set(map(_normal_form, ours))
    their_forms = set(map(_normal_form, theirs))
    lacking = [label for label in ours if _normal_form(label) not in their_forms]
    if their_forms < our_forms:
        return InputError(f"the draws of {name} lack the entries labelled {labels_text(lacking)}")
    example = lacking[0] if lacking else ours[0]
    return InputError(
        f"the entries of {name} are labelled {labels_text(theirs)} in the draws, and {labels_text(ours)} in the model. "
        f"Say which is which: map each of the model's labels, as in names={{{example!r}: LABEL}} "
        f"or --var {example}=LABEL"
    )


def _normal_form(label: str) -> str:
    """Returns one form for a label's spellings: in any letter case, and as any type of number or date."""
    label = label.strip()
    if _DATE.match(label):
        with suppress(ValueError):
            return str(pd.Timestamp(label))
    return re.sub(r"(?<=\d)\.0$", "", label).casefold()


def _comparable(ours: Sequence[str], theirs: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns both sides' labels in normal form, or as they are if that would make two labels of one side equal."""
    our_forms = [_normal_form(label) for label in ours]
    their_forms = [_normal_form(label) for label in theirs]
    if len(set(our_forms)) == len(set(ours)) and len(set(their_forms)) == len(set(theirs)):
        return our_forms, their_forms
    return list(ours), list(theirs)
