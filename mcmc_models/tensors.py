"""What every use of PyTensor here shares: a name for its variables, and the settings for building graphs."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import pytensor

# PyTensor is not typed; this name says where its variables go.
type Tensor = Any


def with_our_settings[**P, T](build: Callable[P, T]) -> Callable[P, T]:
    """Makes a function build its graphs in float64, and without the C++ compiler.

    PyTensor would run that compiler for seconds on inner graphs.
    """

    @wraps(build)
    def wrapped(*arguments: P.args, **keywords: P.kwargs) -> T:
        with pytensor.config.change_flags(floatX="float64", cxx=""):
            return build(*arguments, **keywords)

    return wrapped
