"""The text of a formula. It may call only the functions that are listed here, so that it can run no other code."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError, unknown


def _of_one(name: str) -> Callable[..., Any]:
    """NumPy would take a second argument as the place for its result."""

    def function(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) != 1 or keywords:
            raise ValueError(f"{name} takes one argument")
        return getattr(np, name)(*arguments)

    return function


MATHS = {name: _of_one(name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")}
PROPORTIONS = ("p", "prop", "proportion")
FUNCTIONS = (*MATHS, "I", "C", "center", "scale", "poly", "bs", "offset", *PROPORTIONS)
# What people write in R, and what stands for it here.
_FROM_R = {
    "cbind": "in place of cbind(events, others), write p(events, trials)",
    "Surv": "in place of Surv(time, status), write the time alone, and name the status with --event",
    **dict.fromkeys(("factor", "as.factor"), "in place of factor(x), write C(x)"),
    **dict.fromkeys(("s", "ns", "rcs"), "for a spline, write bs(x, df=4)"),
}


def columns_in(formula: str) -> list[str]:
    """The columns that the formula names, once every function in it is known to be allowed."""
    from formulae.scanner import Scanner

    try:
        if formula.count("`") % 2 or formula.count("~") != 1:
            raise ValueError("it needs one ~, and backquotes in pairs")
        tokens = Scanner(formula).scan()
    except Exception as error:
        why = "write a power as I(x ** 2)" if str(error).endswith("^") else error
        raise InputError(f"formula must be such as 'y ~ x + (1|group)', not {formula!r}: {why}") from None
    found = []
    for i, (token, after) in enumerate(pairwise(tokens)):
        name = token.lexeme.strip("`")
        if after.kind == "LEFT_PAREN" and token.kind in (
            "IDENTIFIER",
            "BQNAME",
            "RIGHT_PAREN",
            "RIGHT_BRACKET",
            "RIGHT_BRACE",
        ):
            if name in _FROM_R:
                raise InputError(f"formula: {_FROM_R[name]}")
            if token.kind != "IDENTIFIER" or name not in (*FUNCTIONS, *(f"np.{each}" for each in MATHS)):
                raise InputError(f"formula: {unknown('function', name, FUNCTIONS)}")
        elif token.kind in ("IDENTIFIER", "BQNAME") and after.kind != "EQUAL" and tokens[i - 1].kind != "LEFT_BRACKET":
            found.append(name)
    return list(dict.fromkeys(found))
