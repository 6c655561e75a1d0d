"""Errors that are the user's to fix."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_LISTED = 40


class InputError(ValueError):
    """A prior, a table or an option that cannot be used.

    Parameters
    ----------
    *args : str
        The message, which names the key, row or file at fault.

    Examples
    --------
    >>> import conjcheck as cc
    >>> try:
    ...     cc.BetaBinomial(alpha=1, beta=1).update(y=5, trials=3)
    ... except cc.InputError as error:
    ...     print(error)
    y, row 1: 5 successes are more than the trials
    """


class ProgramError(InputError):
    """A compiler's message, which shows the faulty code on lines of its own."""


class ImproperError(InputError):
    """A quantity was asked of a density that does not integrate to one."""


class Unsolvable(InputError):
    """A model whose posterior cannot be found to the tolerance. It is a kind of `InputError`.

    Parameters
    ----------
    *args : str
        The message, which says what could not be integrated and what might help.

    Examples
    --------
    A handler for bad input catches it too, so put the handler for `Unsolvable` first.

    >>> import conjcheck as cc
    >>> issubclass(cc.Unsolvable, cc.InputError)
    True
    """


class ImproperPosterior(Unsolvable):
    """There is no posterior to find, by any method."""


class OutOfReach(Unsolvable):
    """One method cannot solve a model. That shows nothing wrong with the model, and another method may solve it."""

    def __init__(self, reason: str, remedy: str | None = None) -> None:
        """`remedy` is a change that is projected to work, if there is one."""
        super().__init__(f"{reason}. Try {remedy}" if remedy else reason)
        self.reason = reason
        self.remedy = remedy


class Incomputable(Unsolvable):
    """Some of the posterior lies where the model's density could not be computed."""


class IncomputableAtEdge(Incomputable, OutOfReach):
    """So little does that another method may keep clear of it."""


class RowError(InputError):
    """One impossible value. It keeps its position, so that a reader of files can name the line instead."""

    def __init__(self, role: str, row: int, problem: str, column: int = 0) -> None:
        # Passing on every argument lets the error be pickled.
        super().__init__(role, row, problem, column)
        self.role = role
        self.row = row
        self.problem = problem
        self.column = column

    def __str__(self) -> str:
        return f"{self.role}, row {self.row + 1}: {self.problem}"


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `choices`, which suggests the nearest one."""
    by_lower_case = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(list(by_lower_case.values())[:_MOST_CHOICES_LISTED]) or "none"
    return InputError(f"unknown {kind} {name!r}.{hint} Choices: {listed}")
