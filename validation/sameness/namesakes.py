"""Whether a pairing of variables goes against their names.

A port that swaps two arms has the original's density, once `p_treated` is taken as `theta_control`. That is the fault,
and not another name for the same thing.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import combinations
from typing import NamedTuple

# Two words that share this much of their letters are one, as "ctrl" and "control" are.
_ALIKE = 0.7


class NamePairing(NamedTuple):
    """A variable or an entry of each model."""

    ours: str
    theirs: str
    size: int


def goes_against_names(pairings: Sequence[NamePairing], our_order: Sequence[str], their_order: Sequence[str]) -> bool:
    """Whether some two would read better crossed. The orders list each model's names as it declares them."""
    for first, second in combinations(pairings, 2):
        if first.size != second.size:
            continue
        as_paired = _shared_words(first.ours, first.theirs) + _shared_words(second.ours, second.theirs)
        crossed = _shared_words(first.ours, second.theirs) + _shared_words(second.ours, first.theirs)
        if crossed > as_paired:
            return True
        ours = (first.ours, second.ours)
        theirs = (first.theirs, second.theirs)
        is_order_all_there_is = crossed == as_paired and (_are_numbered(*ours) or _are_numbered(*theirs))
        if is_order_all_there_is and _are_in_order(*ours, our_order) != _are_in_order(*theirs, their_order):
            return True
    return False


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[^\W\d_][^\W\d_A-Z]*", name)]


def _shared_words(ours: str, theirs: str) -> int:
    return sum(any(_are_alike(word, other) for other in _words(theirs)) for word in _words(ours))


def _are_alike(word: str, other: str) -> bool:
    return word.startswith(other) or other.startswith(word) or SequenceMatcher(None, word, other).ratio() > _ALIKE


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]


def _are_numbered(first: str, second: str) -> bool:
    """As b1 and b2 are, or two entries of one vector."""
    return _words(first) == _words(second) and _numbers(first) != _numbers(second)


def _are_in_order(first: str, second: str, declared: Sequence[str]) -> bool:
    if _are_numbered(first, second):
        return _numbers(first) < _numbers(second)
    return declared.index(first) < declared.index(second)
