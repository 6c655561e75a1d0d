"""A model that is given as nothing but a Python function for its log density."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Support, Variable

# The step at which a central difference's rounding and truncation errors balance.
_DIFFERENCE_STEP = np.finfo(float).eps ** (1 / 3)
# An error message shows this many coordinates of a position.
_MOST_SHOWN = 12
# A name such as "b[0]".
_VECTOR_ENTRY = re.compile(r"([^[]+)\[(.+)]")


class LogDensity:
    """A log density on Rⁿ, up to a constant. It can be used as a model wherever a PyMC model can.

    Parameters
    ----------
    function : callable
        Takes one position, an array with a number for each of `names`, and returns a number. It returns -inf where
        the density is zero.
    names : sequence of str
        A name for each coordinate. Neighbouring names such as "b[0]" and "b[1]" form a vector.
    gradient : callable, optional
        Takes a position, and returns the gradient of `function` as an array. By default it is found by central
        differences.

    Examples
    --------
    >>> import conjcheck as cc
    >>> normal = cc.LogDensity(lambda x: -x @ x / 2, ["a", "b"], gradient=lambda x: -x)
    >>> normal([1, 2])
    -2.5
    """

    def __init__(
        self, function: Callable[[Array], Any], names: Sequence[str], gradient: Callable[[Array], Any] | None = None
    ) -> None:
        if not callable(function) or not (gradient is None or callable(gradient)):
            raise InputError("a LogDensity's function and gradient must be functions of one position")
        self.function = function
        self.gradient = gradient
        self.names = _checked_names(names)
        self.dim = len(self.names)
        self.variables = _variables(self.names)
        _require_distinct(self.names)
        _require_distinct([variable.name for variable in self.variables])

    def __call__(self, position: Array) -> float:
        return float(self._evaluate(self.function, position, "function", shape=()))

    def value_and_grad(self, position: Array) -> tuple[float, Array]:
        """Return the log density and its gradient, which comes from central differences if none was given."""
        value = self(position)
        if value == -np.inf:
            return value, np.zeros(self.dim)
        if self.gradient:
            return value, self._evaluate(self.gradient, position, "gradient", shape=(self.dim,))
        steps = _DIFFERENCE_STEP * np.maximum(np.abs(position), 1)
        differences = np.array([self(position + move) - self(position - move) for move in np.diag(steps)])
        return value, differences / (2 * steps)

    def lenient(self, position: Array) -> float:
        """Return the log density, or NaN where arithmetic fails, as it may far out. Any other fault is an error."""
        return float(self._evaluate(self.function, position, "function", shape=(), lenient=True))

    def lenient_gradient(self, position: Array) -> Array:
        """Return the gradient that was given, or NaNs where arithmetic fails."""
        assert self.gradient
        return self._evaluate(self.gradient, position, "gradient", shape=(self.dim,), lenient=True)

    def _evaluate(
        self,
        function: Callable[[Array], Any],
        position: Array,
        role: str,
        shape: tuple[int, ...],
        lenient: bool = False,
    ) -> Array:
        """Call the user's function or gradient, and return floats of this shape. An error names the position."""

        def fault(what: str) -> InputError:
            return InputError(f"the log density's {role} {what} at {self.where(position)}")

        try:
            with np.errstate(all="ignore"):
                returned = function(np.array(position, dtype=float))
        except Exception as error:
            # The math module and LAPACK report by a ValueError what NumPy reports by a NaN.
            if lenient and isinstance(error, ArithmeticError | ValueError):
                return np.full(shape, np.nan)
            raise fault(f"raised {type(error).__name__} ({error})") from error
        try:
            numbers = np.asarray(returned).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            raise fault(f"returned a {type(returned).__name__} in place of numbers") from None
        # In one dimension, a number and an array of one number can stand for each other.
        is_lone_number = self.dim == 1 and numbers.size == 1
        if numbers.shape != shape and not is_lone_number:
            raise fault(f"returned the shape {numbers.shape}, not {shape or 'one number'},")
        if not lenient and not (numbers < np.inf).all():
            raise fault("returned NaN" if np.isnan(numbers).any() else "returned infinity")
        return numbers.reshape(shape)

    def where(self, position: Array) -> str:
        """Return a position as text, such as "mu=0.5, log_sd=-1"."""
        coordinates = [f"{name}={value:.6g}" for name, value in zip(self.names, position, strict=True)]
        if len(coordinates) > _MOST_SHOWN:
            coordinates = [*coordinates[:_MOST_SHOWN], "..."]
        return ", ".join(coordinates)

    def __repr__(self) -> str:
        return f"<LogDensity of {', '.join(variable.name for variable in self.variables)}>"


def _checked_names(names: Any) -> tuple[str, ...]:
    is_list = np.iterable(names) and not isinstance(names, str)
    listed = tuple(names) if is_list else ()
    if not listed or not all(isinstance(name, str) and name for name in listed):
        raise InputError(f"names must list a name for each coordinate, such as ['mu', 'log_sd'], not {names!r}")
    return listed


def _require_distinct(names: Sequence[str]) -> None:
    commonest, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"names has {commonest} more than once. The entries of a vector must be neighbours")


class _CoordinateName(NamedTuple):
    variable: str
    # None for a scalar.
    label: str | None


def _split_name(name: str) -> _CoordinateName:
    match = _VECTOR_ENTRY.fullmatch(name)
    return _CoordinateName(match[1], match[2]) if match else _CoordinateName(name, None)


def _variables(names: Sequence[str]) -> tuple[Variable, ...]:
    """Group the coordinates into variables. Each run of entries with one name is a vector."""
    variables = []
    # A scalar "b" never joins a run of "b[0]" and "b[1]".
    runs = groupby(map(_split_name, names), key=lambda coordinate: (coordinate.variable, coordinate.label is None))
    for (name, _), run in runs:
        labels = tuple(coordinate.label for coordinate in run if coordinate.label is not None)
        variables.append(Variable(name, Support.BY_ENTRY, labels))
    return tuple(variables)
