"""A model as nested samplers want it: its prior as a map from the unit cube, and the rest as a log likelihood."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.replace import graph_replace
from pytensor.tensor import TensorType
from scipy import special

from conjcheck.mcmc_models.compile.program import Program, function_of
from conjcheck.mcmc_models.tensors import Tensor, with_our_settings

# (uniforms, *the distribution's parameters) -> a value
type Quantile = Callable[..., np.ndarray]


def _normal_vector(uniforms: np.ndarray, mean: np.ndarray, cov: np.ndarray) -> np.ndarray:
    return mean + np.linalg.cholesky(cov) @ special.ndtri(uniforms)


def _shares(uniforms: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """By breaking a stick. What is left comes from its own quantile, so that a tiny share keeps its digits."""
    later = np.cumsum(alpha[::-1])[::-1][1:]
    taken, left = special.betaincinv(alpha[:-1], later, uniforms), special.betainccinv(later, alpha[:-1], uniforms)
    return np.append(taken, 1) * np.append(1, np.cumprod(left))


def _wishart(uniforms: np.ndarray, df: float, root: np.ndarray) -> np.ndarray:
    """By Bartlett's decomposition."""
    size = len(root)
    factor = np.diag(np.sqrt(2 * special.gammaincinv((df - np.arange(size)) / 2, uniforms[:size])))
    factor[np.tril_indices(size, -1)] = special.ndtri(uniforms[size:])
    return (root @ factor) @ (root @ factor).T


def _inverse_wishart(uniforms: np.ndarray, df: float, scatter: np.ndarray) -> np.ndarray:
    return np.linalg.inv(_wishart(uniforms, df, np.linalg.cholesky(np.linalg.inv(scatter))))


_JOINT: dict[tuple[Any, int], Quantile] = {
    (pm.MvNormal, 1): _normal_vector,
    (pm.Dirichlet, 1): _shares,
    (pm.Wishart, 2): _wishart,
}


def _quantile(rv: Tensor, uniforms: Tensor) -> tuple[Quantile, list[Tensor]]:
    """The function, and the graphs of its parameters."""
    if hasattr(rv.tag, "inverse_wishart"):
        return _inverse_wishart, rv.tag.inverse_wishart
    for (family, ndim), quantile in _JOINT.items():
        if isinstance(rv.owner.op, family) and rv.ndim == ndim:
            return quantile, list(rv.owner.op.dist_params(rv.owner))
    return lambda _, value: value, [pm.icdf(rv, uniforms, warn_rvs=False)]


@with_our_settings
def prior_values(program: Program) -> Callable[[Sequence[np.ndarray], Sequence[np.ndarray]], dict[str, Any]] | None:
    """(each free variable's uniforms, data) -> its value. None if a prior has no quantile function."""
    model, steps = program.model, []
    earlier: dict[Tensor, Tensor] = {}
    for rv in model.free_RVs:
        uniforms = TensorType("float64", (None,) * model.rvs_to_values[rv].ndim)()
        if rv.dtype != "float64":
            return None
        try:
            # A copy, since PyMC would clone the variables that this one depends on.
            alone = graph_replace(rv, earlier, strict=False)
            alone.tag = rv.tag
            quantile, parameters = _quantile(alone, uniforms)
        except NotImplementedError:
            return None
        steps.append((rv.name, quantile, function_of([uniforms, *earlier.values()], program.data, parameters)))
        earlier[rv] = rv.type()

    def values(uniforms: Sequence[np.ndarray], data: Sequence[np.ndarray]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for (name, quantile, parameters), own in zip(steps, uniforms, strict=True):
            found[name] = quantile(own, *parameters(own, *found.values(), *data))
        return found

    return values


@with_our_settings
def log_likelihood(program: Program) -> Callable[..., Any] | None:
    """(position, *data) -> [all of the log density that `prior_values` leaves out]. None if that is nothing."""
    model = program.model
    terms = [*model.observed_RVs, *(term for term in model.potentials if not hasattr(term.tag, "is_prior"))]
    return program.sums([terms]) if terms else None
