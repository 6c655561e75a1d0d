"""A model as nested samplers want it: its prior as a map from the unit cube, and the rest as a log likelihood.

Each free variable in turn is the quantile of some uniforms, under its prior given the earlier variables.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pytensor.graph.replace import graph_replace
from pytensor.tensor import TensorType
from scipy import special

from conjcheck.mcmc_models.compile.program import Program, function_of
from conjcheck.mcmc_models.tensors import Tensor, with_our_settings

# (uniforms, *the distribution's parameters) -> a value
type Quantile = Callable[..., np.ndarray]
# (each free variable's uniforms, the data's values) -> each free variable's value, by name
type PriorTransform = Callable[[Sequence[np.ndarray], Sequence[np.ndarray]], dict[str, Any]]


def _multivariate_normal(uniforms: np.ndarray, mean: np.ndarray, cov: np.ndarray) -> np.ndarray:
    return mean + np.linalg.cholesky(cov) @ special.ndtri(uniforms)


def _dirichlet(uniforms: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Breaks a stick. What is left comes from its own quantile, so that a tiny share keeps its digits."""
    later_alpha = np.cumsum(alpha[::-1])[::-1][1:]
    taken = special.betaincinv(alpha[:-1], later_alpha, uniforms)
    left = special.betainccinv(later_alpha, alpha[:-1], uniforms)
    return np.append(taken, 1) * np.append(1, np.cumprod(left))


def _wishart(uniforms: np.ndarray, df: float, scale_factor: np.ndarray) -> np.ndarray:
    """Uses Bartlett's decomposition: a triangular factor with chi variates on its diagonal, and normal ones below."""
    size = len(scale_factor)
    chi_squares = 2 * special.gammaincinv((df - np.arange(size)) / 2, uniforms[:size])
    factor = np.diag(np.sqrt(chi_squares))
    factor[np.tril_indices(size, -1)] = special.ndtri(uniforms[size:])
    return (scale_factor @ factor) @ (scale_factor @ factor).T


def _inverse_wishart(uniforms: np.ndarray, df: float, scatter: np.ndarray) -> np.ndarray:
    return np.linalg.inv(_wishart(uniforms, df, np.linalg.cholesky(np.linalg.inv(scatter))))


# By distribution and number of axes. PyMC has no quantile function for these.
_MULTIVARIATE: dict[tuple[Any, int], Quantile] = {
    (pm.MvNormal, 1): _multivariate_normal,
    (pm.Dirichlet, 1): _dirichlet,
    (pm.Wishart, 2): _wishart,
}


def _quantile(rv: Tensor, uniforms: Tensor) -> tuple[Quantile, list[Tensor]]:
    """Returns a variable's quantile function, and the graphs of its parameters."""
    # A twin writes its inverse Wishart prior as a Potential, and leaves the parameters in this tag.
    if hasattr(rv.tag, "inverse_wishart"):
        return _inverse_wishart, rv.tag.inverse_wishart
    for (family, ndim), quantile in _MULTIVARIATE.items():
        if isinstance(rv.owner.op, family) and rv.ndim == ndim:
            return quantile, list(rv.owner.op.dist_params(rv.owner))
    # PyMC's graph gives the value itself, which passes for the only parameter.
    return lambda _, value: value, [pm.icdf(rv, uniforms, warn_rvs=False)]


class _ConditionalPrior(NamedTuple):
    name: str
    quantile: Quantile
    # (its uniforms, *the earlier variables' values, *data) -> the parameters of `quantile`
    parameters: Callable[..., Any]


@with_our_settings
def prior_values(program: Program) -> PriorTransform | None:
    """Returns the map from the unit cube to the prior, or None if some prior has no quantile function."""
    model = program.model
    priors = []
    earlier_values: dict[Tensor, Tensor] = {}
    for rv in model.free_RVs:
        if rv.dtype != "float64":
            return None
        uniforms = TensorType("float64", (None,) * model.rvs_to_values[rv].ndim)()
        try:
            # A copy, since PyMC would clone the variables that this one depends on.
            conditional = graph_replace(rv, earlier_values, strict=False)
            conditional.tag = rv.tag
            quantile, parameter_graphs = _quantile(conditional, uniforms)
        except NotImplementedError:
            return None
        parameters = function_of([uniforms, *earlier_values.values()], program.data, parameter_graphs)
        priors.append(_ConditionalPrior(rv.name, quantile, parameters))
        earlier_values[rv] = rv.type()
    return partial(_values_from_uniforms, priors)


def _values_from_uniforms(
    priors: Sequence[_ConditionalPrior], uniforms_by_variable: Sequence[np.ndarray], data: Sequence[np.ndarray]
) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for prior, uniforms in zip(priors, uniforms_by_variable, strict=True):
        values[prior.name] = prior.quantile(uniforms, *prior.parameters(uniforms, *values.values(), *data))
    return values


@with_our_settings
def log_likelihood(program: Program) -> Callable[..., Any] | None:
    """Returns (position, *data) -> [all of the log density that `prior_values` leaves out], or None if that is none."""
    model = program.model
    potentials = [term for term in model.potentials if not hasattr(term.tag, "is_prior")]
    terms = [*model.observed_RVs, *potentials]
    return program.sums([terms]) if terms else None
