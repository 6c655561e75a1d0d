"""For public functions that spell out each keyword, and pass on those that were given."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature, unwrap
from typing import Any

from conjcheck.analytic.core.errors import unknown


def hinting[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A keyword that it does not take is bad input, and is told the nearest one that it does."""
    names = [name for name in signature(function).parameters if name not in ("self", "cls")]

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        __tracebackhide__ = True
        for key in keywords:
            if key not in names:
                raise unknown("option", key, names)
        return function(*arguments, **keywords)

    return checked


def given(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Its keyword-only arguments that are not at their defaults. `arguments` are its `locals()`."""
    return {
        key: value
        for key, default in unwrap(function).__kwdefaults__.items()
        if type(value := arguments[key]) is not type(default) or value != default
    }
