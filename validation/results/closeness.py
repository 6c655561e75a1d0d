"""Finds the worst realised error among the summaries of some draws, and whether it is small enough to be close."""

from collections.abc import Mapping
from typing import NamedTuple

from conjcheck.validation.results.records.draws import Sampled
from conjcheck.validation.results.verdicts import CLOSE


class WorstError(NamedTuple):
    # The entry that has it.
    name: str
    size: float
    is_close: bool


def worst_error(parameters: Mapping[str, Sampled], kind: str) -> WorstError | None:
    """The worst error of one `kind`, which is a key of `CLOSE`. None if no entry has an error of that kind."""
    sizes = {name: getattr(sampled, kind) for name, sampled in parameters.items()}
    sizes = {name: size for name, size in sizes.items() if size is not None}
    if not sizes:
        return None
    if kind == "coverage":
        name = min(sizes, key=sizes.__getitem__)
        is_close = sizes[name] >= CLOSE[kind]
    else:
        name = max(sizes, key=lambda name: abs(sizes[name]))
        is_close = abs(sizes[name]) <= CLOSE[kind]
    return WorstError(name, sizes[name], is_close)


def is_close(parameters: Mapping[str, Sampled]) -> bool:
    """Whether every realised error is small. A moment need not exist, but some interval's coverage must be known."""
    errors = {kind: worst_error(parameters, kind) for kind in CLOSE}
    return errors["coverage"] is not None and all(error.is_close for error in errors.values() if error is not None)
