"""For public functions: a keyword that one does not take is bad input, and is told the nearest one that it does."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature, unwrap
from typing import Any, get_args

from conjcheck.analytic.core.errors import unknown


def keywords_of(function: Callable[..., Any]) -> list[str]:
    """Its parameters. In place of `**options: Unpack[Keywords]` stand the keys of that TypedDict."""
    names = []
    for name, parameter in signature(unwrap(function)).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = get_args(parameter.annotation)
            names += keywords.__annotations__
        elif name not in ("self", "cls"):
            names.append(name)
    return names


def hinting[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Raises an `InputError` with a hint, in place of Python's `TypeError`.

    `help` shows the signature without its types, which would fill a screen, and which the docstring gives in words.
    """
    names = keywords_of(function)

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        __tracebackhide__ = True
        for key in keywords:
            if key not in names:
                raise unknown("option", key, names)
        return function(*arguments, **keywords)

    untyped = [parameter.replace(annotation=parameter.empty) for parameter in signature(function).parameters.values()]
    checked.__signature__ = Signature(untyped)  # type: ignore[attr-defined]
    return checked
