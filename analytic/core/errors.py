"""Errors that are the user's to fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A prior, a table or an option that cannot be used. The message names the key, row or file."""


class ImproperError(InputError):
    """A quantity was asked of a density that does not integrate to one."""


class Unsolvable(InputError):
    """A model whose posterior cannot be found to the tolerance. The message says what was left, and what might help."""


class ImproperPosterior(Unsolvable):
    """There is no posterior to find, by any method."""


class OutOfReach(Unsolvable):
    """One method cannot solve a model, which shows nothing wrong with the model: another may."""

    def __init__(self, reason: str, remedy: str | None = None) -> None:
        """`remedy` is one that is projected to work."""
        super().__init__(f"{reason}. Try {remedy}" if remedy else reason)
        self.reason, self.remedy = reason, remedy


class RowError(InputError):
    """One impossible value. It keeps its position, so that a reader of files can name the line instead."""

    def __init__(self, role: str, row: int, problem: str, column: int = 0) -> None:
        super().__init__(role, row, problem, column)
        self.role, self.row, self.problem, self.column = role, row, problem, column

    def __str__(self) -> str:
        return f"{self.role}, row {self.row + 1}: {self.problem}"


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(list(by_folded.values())[:40]) or "none"
    return InputError(f"unknown {kind} {name!r}.{hint} Choices: {listed}")
