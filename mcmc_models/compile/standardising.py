"""Declares regression coefficients through coordinates in which they are about standard normal, given the rest.

The data are summarised as normal estimates, and each prior is expanded to second order about their least-squares fit.
That gives a normal approximation to the coefficients' conditional posterior, by which they are standardised. The
approximation only sets the coordinates: the model gains the true priors, and the Jacobian.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.compile.program import function_of
from conjcheck.mcmc_models.tensors import Tensor

# By parameter: a distribution's name in PyMC, and its arguments.
type Priors = Mapping[str, tuple[str, Mapping[str, Any]]]


class NormalEstimates(NamedTuple):
    """Observations that are about normal on the scale of a link. They may depend on a parameter."""

    values: Any
    variances: Any


def declare(name: str, priors: Priors) -> Tensor:
    """Declares a parameter under its prior, in the current model."""
    family, arguments = priors[name]
    return getattr(pm, family)(name, **arguments)


def standardised_coefficients(
    priors: Priors,
    designs: Mapping[str, np.ndarray],
    estimates: NormalEstimates,
    typical: NormalEstimates,
    inverse_link: Callable[..., Any] = np.asarray,
) -> dict[str, Tensor]:
    """Declares the parameters in `designs`, standardised by a weighted regression of the estimates on those columns.

    A design is shaped (estimate,) for a number, and (estimate, entry) for a vector. `typical` holds the estimates as
    plain numbers, at a typical value of what they depend on. `inverse_link` maps a coefficient to its parameter.
    """
    design = np.column_stack(list(designs.values()))
    fit, standard_errors = _weighted_least_squares(design, typical)
    ends = np.cumsum([columns[0].size for columns in designs.values()])
    entries = dict(zip(designs, np.split(np.arange(len(fit)), ends[:-1]), strict=True))
    unbounded = {name: _UnboundedPrior(name, priors) for name in designs}
    expansions = []
    for name, index in entries.items():
        expansions.append(_expand_prior(unbounded[name], inverse_link, fit[index], standard_errors[index]))
    expansion = _PriorExpansion(*map(np.concatenate, zip(*expansions, strict=True)))

    # The conditional posterior of the priors' coordinates, to second order about the fit.
    slopes = design * expansion.gain
    precision = (slopes.T / estimates.variances) @ slopes + np.diag(expansion.precision)
    score = slopes.T @ ((estimates.values - design @ fit) / estimates.variances) + expansion.score
    offsets, factor_diagonal = _standardised_offsets(score, precision, len(fit))
    coordinates = expansion.coordinate + offsets

    log_prior = sum(unbounded[name].log_density(coordinates[index]).sum() for name, index in entries.items())
    pm.Potential("prior", log_prior - pt.log(factor_diagonal).sum())
    parameters = {}
    for name, index in entries.items():
        value = unbounded[name].value(coordinates[index])
        is_vector = designs[name].ndim > 1
        parameters[name] = pm.Deterministic(name, value if is_vector else value[0])
    return parameters


def _weighted_least_squares(design: np.ndarray, estimates: NormalEstimates) -> tuple[np.ndarray, np.ndarray]:
    """Returns the coefficients, and the standard error that each has when the others are held fixed."""
    sds = np.sqrt(estimates.variances)
    weighted = design / sds[:, None]
    norms = np.linalg.norm(weighted, axis=0)
    scaled_fit, *_ = np.linalg.lstsq(weighted / norms, estimates.values / sds)
    return scaled_fit / norms, 1 / norms


def _standardised_offsets(score: Tensor, precision: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Declares the sampler's variable, and maps it to a normal with this precision and the mean precision⁻¹ score.

    Also returns the diagonal of the precision's Cholesky factor, whose product is the inverse of the map's Jacobian.
    """
    standardised = pm.Flat("standardised", shape=size)
    if size == 1:  # a matrix routine would be called once for each draw
        root = pt.sqrt(precision[0])
        return (score / root + standardised) / root, root
    factor = pt.linalg.cholesky(precision)
    whitened = pt.linalg.solve_triangular(factor, score, lower=True) + standardised
    return pt.linalg.solve_triangular(factor.T, whitened, lower=False), pt.diagonal(factor)


class _UnboundedPrior:
    """A parameter's prior, in the unbounded coordinate that PyMC would give it."""

    def __init__(self, name: str, priors: Priors) -> None:
        with pm.Model(model=None) as model:
            self._variable = declare(name, priors)
        self._transform = model.rvs_to_transforms[self._variable]
        self._inputs = self._variable.owner.inputs

    def coordinate(self, value: Tensor) -> Tensor:
        return self._transform.forward(value, *self._inputs) if self._transform else value

    def value(self, coordinate: Tensor) -> Tensor:
        return self._transform.backward(coordinate, *self._inputs) if self._transform else coordinate

    def log_density(self, coordinate: Tensor) -> Tensor:
        log_jacobian = self._transform.log_jac_det(coordinate, *self._inputs) if self._transform else 0
        return pm.logp(self._variable, self.value(coordinate)) + log_jacobian


class _PriorExpansion(NamedTuple):
    """A log prior to second order about the data's estimate, with an entry for each coefficient."""

    # The prior's coordinate at the estimate.
    coordinate: np.ndarray
    # The coefficient's change for a unit of the coordinate.
    gain: np.ndarray
    # The first derivative of the log density.
    score: np.ndarray
    # Minus the second.
    precision: np.ndarray


def _expand_prior(
    prior: _UnboundedPrior, inverse_link: Callable[..., Any], estimate: np.ndarray, standard_error: np.ndarray
) -> _PriorExpansion:
    """Takes central differences, over one standard error to each side of the estimate."""
    sides = np.array([[-1.0], [0.0], [1.0]])
    lower, coordinate, upper = _evaluate(prior.coordinate, inverse_link(estimate + sides * standard_error))
    # Where the data press against the prior's bounds, those set the scale, and the coordinate is left as it is.
    is_inside = np.isfinite(lower) & np.isfinite(upper)
    coordinate = np.where(is_inside, coordinate, 0)
    step = np.where(is_inside, (upper - lower) / 2, 1)
    below, middle, above = _evaluate(prior.log_density, coordinate + sides * step)
    precision = (2 * middle - below - above) / step**2
    # A heavy tail curves the other way, and counts as flat.
    is_curved = is_inside & np.isfinite(precision) & (precision > 0)
    return _PriorExpansion(
        coordinate,
        gain=np.where(is_inside, standard_error / step, 0),
        score=np.where(is_curved, (above - below) / (2 * step), 0),
        precision=np.select([is_curved, is_inside], [precision, 0], 1),
    )


def _evaluate(make_graph: Callable[[Tensor], Tensor], points: np.ndarray) -> np.ndarray:
    """Evaluates a function that is written in PyTensor on a matrix of numbers."""
    argument = pt.dmatrix()
    with np.errstate(all="ignore"):
        (values,) = function_of([argument], [], [make_graph(argument)])(points)
    return values
