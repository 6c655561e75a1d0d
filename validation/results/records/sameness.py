"""The record of a comparison of two models, or of two fits."""

from collections.abc import Sequence
from typing import Literal

from conjcheck.validation.results.records.base import Number, Record

type Part = Literal["prior", "likelihood", "both"]

# The statistic of the check that one model is the other without some variables.
LEFT_OUT = "left out"


class Party(Record):
    """One of the two."""

    # How a sentence refers to it, such as "the Stan program".
    title: str
    name: str
    statement: str = ""
    # Whether it is a conjugate model that was stated as the one that the other should be.
    is_stated: bool = False
    # Its free variables that have no counterpart in the other.
    unmatched: list[str] = []


class Shift(Record):
    """One quantity in the two posteriors."""

    means: Sequence[Number]
    sds: Sequence[Number]
    # The second mean less the first, in the first's sds; and the standard error of that.
    size: Number
    error: Number


class Profile(Record):
    """The first log density less the second, as one entry moves and all else stays."""

    entry: str
    values: list[Number]
    differences: list[Number]


class Sameness(Record):
    parties: list[Party]
    # The step that decided, if any did; and what it rests on.
    step: Literal["densities", "gradients", "posteriors"] | None = None
    basis: Literal["density", "exact", "weighted", "draws"] | None = None
    # From a name in the first to what it is in the second. Those that were `found` were not named alike or stated.
    names: dict[str, str] = {}
    found: dict[str, str] = {}
    # The `names` to give, where the two could not be matched; and whether the densities agree under them.
    suggested: dict[str, str] = {}
    is_suggestion_confirmed: bool = False
    # The first log density less the second, where that is the same at all the `points`.
    constant: Number = None
    points: int = 0
    # Those at fault, the likeliest first.
    variables: list[str] = []
    part: Part | None = None
    # The observed variables of which the two have other values.
    other_data: list[str] = []
    has_other_support: bool = False
    lacks_jacobian: bool = False
    shifts: dict[str, Shift] = {}
    profile: Profile | None = None

    @property
    def largest_shift(self) -> tuple[str, Shift] | None:
        sized = [(name, shift) for name, shift in self.shifts.items() if shift.size is not None]
        return max(sized, key=lambda item: abs(item[1].size or 0), default=None)
