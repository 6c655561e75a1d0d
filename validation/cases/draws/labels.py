"""Which of the draws' entries along an axis is which of the model's. An order is never guessed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable

# From the model's label to the draws', as the user states it.
type Relabelling = Mapping[str, str]

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def counts_up(labels: Sequence[str], starts: Iterable[int] = (0, 1)) -> bool:
    return any(list(labels) == [str(start + i) for i in range(len(labels))] for start in starts)


def shown(labels: Sequence[str]) -> str:
    return ", ".join([*labels[:8], "…"] if len(labels) > 8 else labels)


def require_unambiguous(name: str, ours: Sequence[str], theirs: Sequence[str]) -> None:
    """Numbers that count up from 0 or 1 may be labels or positions, which matters if our labels run otherwise."""
    if counts_up(theirs) and list(ours) != list(theirs):
        raise InputError(
            f"the entries of {name} are numbered {shown(theirs)}, which may be positions or the labels "
            f"{shown(ours)}. Put the labels in rising order, or map each entry with names= or --var"
        )


def mismatch(name: str, ours: Sequence[str], theirs: Sequence[str]) -> InputError:
    their_keys = set(map(_key, theirs))
    if their_keys < set(map(_key, ours)):
        lacking = [label for label in ours if _key(label) not in their_keys]
        return InputError(f"the draws of {name} lack the entries labelled {shown(lacking)}")
    example = next((label for label in ours if _key(label) not in their_keys), ours[0])
    return InputError(
        f"the entries of {name} are labelled {shown(theirs)} in the draws, and {shown(ours)} in the model. Say which "
        f"is which: map each of the model's labels, as in names={{{example!r}: LABEL}} or --var {example}=LABEL"
    )


def _key(label: str) -> str:
    """The same for a label's spellings: in any letter case, and as any type of number or date."""
    label = label.strip()
    with suppress(ValueError):
        if _DATE.match(label):
            return str(pd.Timestamp(label))
    return re.sub(r"(?<=\d)\.0$", "", label).casefold()


def _keys(labels: Sequence[str], others: Sequence[str]) -> list[str]:
    """Spellings are only passed over where that leaves each side's labels distinct."""
    are_distinct = all(len(set(map(_key, side))) == len(set(side)) for side in (labels, others))
    return list(map(_key, labels) if are_distinct else labels)


def places_by_label(ours: Sequence[str], theirs: Sequence[str]) -> list[int] | None:
    """Where each of our labels is among theirs, if both have the same labels."""
    our_keys = _keys(ours, theirs)
    their_keys = _keys(theirs, ours)
    if our_keys == their_keys:
        return list(range(len(ours)))
    place = {key: i for i, key in enumerate(their_keys)}
    if sorted(our_keys) != sorted(their_keys) or len(place) < len(theirs):
        return None
    return [place[key] for key in our_keys]


def relabelled(labels: Sequence[str], relabelling: Relabelling) -> list[str]:
    return [relabelling.get(label, label) for label in labels]


def is_unlabelled(variable: Variable, axis: int) -> bool:
    """Whether the model only numbers these entries, so that they have nothing but their order."""
    has_name = axis < len(variable.dims) and variable.dims[axis] != "None"
    return counts_up(variable.axes[axis], [0]) and not has_name


def places(variable: Variable, axis: int, theirs: Sequence[str], relabelling: Relabelling) -> list[int]:
    """Where each of our entries is among theirs: by label, or in order if one side has positions for labels."""
    ours = list(variable.axes[axis])
    stated = relabelled(ours, relabelling)
    if stated != ours and (order := places_by_label(stated, theirs)):
        return order
    if order := places_by_label(ours, theirs):
        require_unambiguous(variable.name, _keys(ours, theirs), _keys(theirs, ours))
        return order
    if counts_up(theirs):
        # A mapping of numbers may be meant for another variable, but one of words must not go unused.
        is_in_order = stated == ours or counts_up(ours)
    else:
        are_shuffled_positions = set(theirs) == {str(i + 1) for i in range(len(theirs))}
        is_in_order = is_unlabelled(variable, axis) and stated == ours and not are_shuffled_positions
    if len(ours) == len(theirs) and (is_in_order or len(ours) == 1):
        return list(range(len(ours)))
    raise mismatch(variable.name, ours, theirs)
