"""A model given as nothing but its log density."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Support, Variable

# The step at which a central difference's rounding and truncation errors balance.
_DIFFERENCE_STEP = np.finfo(float).eps ** (1 / 3)
_MOST_SHOWN = 12


class LogDensity:
    """A log density on Rⁿ, up to a constant. It is a model wherever a PyMC model is.

    `function` takes one position, an array with a number for each of `names`, and gives a number: -inf where the
    density is zero. `gradient`, if given, takes the same and gives an array. Neighbouring names such as "b[0]" and
    "b[1]" form a vector.
    """

    def __init__(
        self, function: Callable[[Array], Any], names: Sequence[str], gradient: Callable[[Array], Any] | None = None
    ) -> None:
        if not callable(function) or not (gradient is None or callable(gradient)):
            raise InputError("a LogDensity's function and gradient must be functions of one position")
        self.function, self.gradient = function, gradient
        self.names = tuple(names) if np.iterable(names) and not isinstance(names, str) else ()
        if not self.names or not all(isinstance(name, str) and name for name in self.names):
            raise InputError(f"names must list a name for each coordinate, such as ['mu', 'log_sd'], not {names!r}")
        self.dim, self.variables = len(self.names), _variables(self.names)
        for listed in (self.names, [variable.name for variable in self.variables]):
            name, count = Counter(listed).most_common(1)[0]
            if count > 1:
                raise InputError(f"names has {name} more than once. The entries of a vector must be neighbours")

    def __call__(self, position: Array) -> float:
        return float(self._checked(self.function, position, "function", ()))

    def value_and_grad(self, position: Array) -> tuple[float, Array]:
        """By central differences, if no gradient was given."""
        if (value := self(position)) == -np.inf:
            return value, np.zeros(self.dim)
        if self.gradient:
            return value, self._checked(self.gradient, position, "gradient", (self.dim,))
        steps = _DIFFERENCE_STEP * np.maximum(np.abs(position), 1)
        return value, np.array([self(position + move) - self(position - move) for move in np.diag(steps)]) / (2 * steps)

    def lenient(self, position: Array) -> float:
        """NaN where arithmetic fails, as it may far out in the tails. Any other fault is still an error."""
        return float(self._checked(self.function, position, "function", (), lenient=True))

    def lenient_gradient(self, position: Array) -> Array:
        assert self.gradient
        return self._checked(self.gradient, position, "gradient", (self.dim,), lenient=True)

    def _checked(
        self,
        function: Callable[[Array], Any],
        position: Array,
        role: str,
        shape: tuple[int, ...],
        lenient: bool = False,
    ) -> Array:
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
            found = np.asarray(returned).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            raise fault(f"returned a {type(returned).__name__} in place of numbers") from None
        if found.shape != shape and not found.size == self.dim == 1:
            raise fault(f"returned the shape {found.shape}, not {shape or 'one number'},")
        if not lenient and not (found < np.inf).all():
            raise fault("returned NaN" if np.isnan(found).any() else "returned infinity")
        return found.reshape(shape)

    def where(self, position: Array) -> str:
        pairs = [f"{name}={value:.6g}" for name, value in zip(self.names, position, strict=True)]
        return ", ".join(pairs[:_MOST_SHOWN]) + ", ..." * (self.dim > _MOST_SHOWN)

    def __repr__(self) -> str:
        return f"<LogDensity of {', '.join(variable.name for variable in self.variables)}>"


def _variables(names: Sequence[str]) -> tuple[Variable, ...]:
    parts = [found.groups() if (found := re.fullmatch(r"([^[]+)\[(.+)]", name)) else (name, None) for name in names]
    runs = groupby(parts, key=lambda part: (part[0], part[1] is None))
    return tuple(Variable(name, Support.BY_ENTRY, tuple(label for _, label in run if label)) for (name, _), run in runs)
