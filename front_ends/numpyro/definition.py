"""A NumPyro model with its arguments, as a user states it."""

import inspect
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from conjcheck.analytic.core.errors import InputError


class NumPyroModel:
    """A NumPyro model with its data. It can be used as a model wherever a PyMC model can.

    It is evaluated in 64 bits, and your own settings of JAX stay as they are. Discrete sites are summed out, as NUTS
    does it.

    Parameters
    ----------
    function : callable
        The model, as you would give it to `numpyro.infer.NUTS`.
    *args
        Its arguments, as you would give them to `MCMC.run` after the key.
    **kwargs
        Its keywords, likewise.

    Examples
    --------
    >>> import conjcheck as cc
    >>> import numpy as np
    >>> import numpyro
    >>> import numpyro.distributions as dist
    >>> def counts(y):
    ...     rate = numpyro.sample("rate", dist.Gamma(2, 1))
    ...     numpyro.sample("y", dist.Poisson(rate), obs=y)
    >>> model = cc.NumPyroModel(counts, np.array([3, 5, 4]))
    >>> round(cc.solve(model).marginal("rate").mean(), 3)  # that of Gamma(14, 4)
    3.5
    """

    def __init__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        if not find_spec("numpyro"):
            raise InputError("a NumPyro model needs the jax extra: in a clone, pip install '.[jax]'")
        if not callable(function):
            raise InputError(f"a NumPyroModel is made from the model's function, not from {function!r:.100}")
        self.function = function
        self.args = args
        self.kwargs = kwargs

    @property
    def name(self) -> str:
        name = getattr(_innermost(self.function), "__name__", "")
        return name if name.isidentifier() else "model"

    def __repr__(self) -> str:
        return f"<NumPyroModel {self.name}>"


def _innermost(function: Any) -> Any:
    """Without the handlers, such as `reparam`, that wrap it."""
    while type(function).__module__.startswith("numpyro") and hasattr(function, "fn"):
        function = function.fn
    return inspect.unwrap(function)


def parameters_if_numpyro(function: object) -> list[inspect.Parameter] | None:
    """The parameters of a function that samples with NumPyro. None for any other, as for one that makes models."""
    function = _innermost(function)
    if not inspect.isfunction(function):
        return None
    names = function.__code__.co_names
    used = [function.__globals__.get(name) for name in names]
    origins = {getattr(each, "__module__", None) or getattr(each, "__name__", None) for each in used}
    samples = "numpyro.primitives" in origins or (not {"numpyro", "sample"} - {*origins, *names})
    if not samples or "NumPyroModel" in names:
        return None
    return list(inspect.signature(function).parameters.values())
