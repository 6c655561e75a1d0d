"""What every use of PyTensor here shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import pytensor

# PyTensor is not typed; this name says where its variables go.
type Tensor = Any


class Unsupported(ValueError):
    """A model that cannot be made a target."""


def in_doubles[**P, T](build: Callable[P, T]) -> Callable[P, T]:
    """Builds graphs in float64, whatever the user's PyTensor settings say."""

    @wraps(build)
    def wrapped(*arguments: P.args, **keywords: P.kwargs) -> T:
        with pytensor.config.change_flags(floatX="float64"):
            return build(*arguments, **keywords)

    return wrapped
