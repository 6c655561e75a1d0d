"""Reads the text of a formula. It may call only the functions listed here, so that it can run no other code."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError, unknown


def _with_one_argument(name: str) -> Callable[..., Any]:
    """NumPy's function of this name, without the second argument that NumPy would write its result to."""

    def function(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) != 1 or keywords:
            raise ValueError(f"{name} takes one argument")
        return getattr(np, name)(*arguments)

    return function


MATHS = {name: _with_one_argument(name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")}
# Bambi's names for p(events, trials).
PROPORTIONS = ("p", "prop", "proportion")
FUNCTIONS = (*MATHS, "I", "C", "center", "scale", "poly", "bs", "offset", *PROPORTIONS)
_CALLABLE = (*FUNCTIONS, *(f"np.{name}" for name in MATHS))
# What people write in R, and what stands for it here.
_FROM_R = {
    "cbind": "in place of cbind(events, others), write p(events, trials)",
    "Surv": "in place of Surv(time, status), write the time alone, and name the status with --event",
    **dict.fromkeys(("factor", "as.factor"), "in place of factor(x), write C(x)"),
    **dict.fromkeys(("s", "ns", "rcs"), "for a spline, write bs(x, df=4)"),
}

# Kinds of token: the plain and the backquoted name; and all that a following parenthesis would call.
_NAMES = ("IDENTIFIER", "BQNAME")
_CALLEES = (*_NAMES, "RIGHT_PAREN", "RIGHT_BRACKET", "RIGHT_BRACE")


def columns_in(formula: str) -> list[str]:
    """The columns that the formula names. Raises if it calls a function that is not allowed."""
    tokens = _scan(formula)
    columns = []
    for i, (token, following) in enumerate(pairwise(tokens)):
        if token.kind in _CALLEES and following.kind == "LEFT_PAREN":
            _require_allowed(token)
        elif token.kind in _NAMES:
            is_keyword = following.kind == "EQUAL"  # as df is in bs(x, df=4)
            is_level = tokens[i - 1].kind == "LEFT_BRACKET"  # as yes is in y[yes]
            if not is_keyword and not is_level:
                columns.append(token.lexeme.strip("`"))
    return list(dict.fromkeys(columns))


def _scan(formula: str) -> list[Any]:
    from formulae.scanner import Scanner

    try:
        if formula.count("`") % 2 or formula.count("~") != 1:
            raise ValueError("it needs one ~, and backquotes in pairs")
        return Scanner(formula).scan()
    except Exception as error:
        # The scanner's message ends with the character that it does not know.
        reason = "write a power as I(x ** 2)" if str(error).endswith("^") else error
        raise InputError(f"formula must be such as 'y ~ x + (1|group)', not {formula!r}: {reason}") from None


def _require_allowed(callee: Any) -> None:
    name = callee.lexeme.strip("`")
    if name in _FROM_R:
        raise InputError(f"formula: {_FROM_R[name]}")
    if callee.kind != "IDENTIFIER" or name not in _CALLABLE:
        raise InputError(f"formula: {unknown('function', name, FUNCTIONS)}")
