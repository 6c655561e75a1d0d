"""The ready models as a sampler gets them: the same posteriors, in coordinates that have no funnel.

Centred effects make a funnel where the data are weak, and non-centred ones where they are strong (Papaspiliopoulos,
Roberts and Sköld, 2007). So conjugate effects are integrated out, and follow from their exact distribution given the
rest. Other effects, and the groups' centre, are standardised by a normal approximation to that distribution. The
approximation only sets the coordinates, and their Jacobian is in the density.

Each function is called inside a model, and defines every variable that its namesake in `ready` has.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from conjcheck.mcmc_models import ready
from conjcheck.mcmc_models.compile.program import function_of
from conjcheck.mcmc_models.tensors import Tensor

# By parameter: a distribution's name in PyMC, and its arguments.
type Priors = Mapping[str, tuple[str, Mapping[str, Any]]]


def _free(name: str, priors: Priors) -> Tensor:
    family, arguments = priors[name]
    return getattr(pm, family)(name, **arguments)


class _Prior:
    """A parameter's prior, in the unbounded coordinate that PyMC would give it."""

    def __init__(self, name: str, priors: Priors) -> None:
        with pm.Model(model=None) as model:
            self._variable = _free(name, priors)
        self._transform = model.rvs_to_transforms[self._variable]
        self._inputs = self._variable.owner.inputs

    def coordinate(self, value: Tensor) -> Tensor:
        return self._transform.forward(value, *self._inputs) if self._transform else value

    def value(self, coordinate: Tensor) -> Tensor:
        return self._transform.backward(coordinate, *self._inputs) if self._transform else coordinate

    def log_density(self, coordinate: Tensor) -> Tensor:
        log_jacobian = self._transform.log_jac_det(coordinate, *self._inputs) if self._transform else 0
        return pm.logp(self._variable, self.value(coordinate)) + log_jacobian


class _Expansion(NamedTuple):
    """A prior about the data's estimate, with an entry for each coefficient."""

    coordinate: np.ndarray
    # The coefficient's change for a unit of the coordinate.
    gain: np.ndarray
    # The first derivative of the log density, and minus the second.
    score: np.ndarray
    precision: np.ndarray


def _evaluated(function: Callable[[Tensor], Tensor], points: np.ndarray) -> np.ndarray:
    argument = pt.dmatrix()
    with np.errstate(all="ignore"):
        return function_of([argument], [], [function(argument)])(points)[0]


def _expanded(prior: _Prior, inverse_link: Callable[..., Any], estimate: np.ndarray, error: np.ndarray) -> _Expansion:
    steps = np.array([[-1.0], [0.0], [1.0]])
    lower, coordinate, upper = _evaluated(prior.coordinate, inverse_link(estimate + steps * error))
    # Where the data press against the prior's bounds, those set the scale, and the coordinate is left as it is.
    is_inside = np.isfinite(lower) & np.isfinite(upper)
    coordinate = np.where(is_inside, coordinate, 0)
    step = np.where(is_inside, (upper - lower) / 2, 1)
    below, middle, above = _evaluated(prior.log_density, coordinate + steps * step)
    precision = (2 * middle - below - above) / step**2
    # A heavy tail curves the other way, and counts as flat.
    is_curved = is_inside & np.isfinite(precision) & (precision > 0)
    return _Expansion(
        coordinate,
        gain=np.where(is_inside, error / step, 0),
        score=np.where(is_curved, (above - below) / (2 * step), 0),
        precision=np.select([is_curved, is_inside], [precision, 0], 1),
    )


class _Estimates(NamedTuple):
    """Observations that are about normal on the scale of a link. They may depend on a parameter."""

    values: Any
    variances: Any


def _coefficients(
    priors: Priors,
    designs: Mapping[str, np.ndarray],
    estimates: _Estimates,
    typical: _Estimates,
    inverse_link: Callable[..., Any] = np.asarray,
) -> list[Tensor]:
    """The parameters in `designs`, standardised by a weighted regression of the estimates on those columns.

    `typical` holds the estimates as plain numbers, at a typical value of what they depend on.
    """
    design = np.column_stack(list(designs.values()))
    weighted = design / np.sqrt(typical.variances)[:, None]
    norms = np.linalg.norm(weighted, axis=0)
    fit = np.linalg.lstsq(weighted / norms, typical.values / np.sqrt(typical.variances))[0] / norms
    ends = np.cumsum([each[0].size for each in designs.values()])
    places = dict(zip(designs, np.split(np.arange(len(fit)), ends[:-1]), strict=True))
    laws = {name: _Prior(name, priors) for name in designs}
    parts = [_expanded(laws[name], inverse_link, fit[at], 1 / norms[at]) for name, at in places.items()]
    near = _Expansion(*map(np.concatenate, zip(*parts, strict=True)))

    columns = design * near.gain
    precision = (columns.T / estimates.variances) @ columns + np.diag(near.precision)
    score = columns.T @ ((estimates.values - design @ fit) / estimates.variances) + near.score
    standardised = pm.Flat("standardised", shape=len(fit))
    if len(fit) == 1:  # a matrix routine would be called once for each draw
        root = pt.sqrt(precision[0])
        coordinates = near.coordinate + (score / root + standardised) / root
    else:
        factor = pt.linalg.cholesky(precision)
        root = pt.diagonal(factor)
        whitened = pt.linalg.solve_triangular(factor, score, lower=True) + standardised
        coordinates = near.coordinate + pt.linalg.solve_triangular(factor.T, whitened, lower=False)

    log_prior = sum(laws[name].log_density(coordinates[at]).sum() for name, at in places.items())
    pm.Potential("prior", log_prior - pt.log(root).sum())
    values = {name: laws[name].value(coordinates[at]) for name, at in places.items()}
    return [pm.Deterministic(name, values[name] if designs[name].ndim > 1 else values[name][0]) for name in designs]


def _centre(priors: Priors, groups: _Estimates, between: Tensor, inverse_link: Callable[..., Any]) -> Tensor:
    """mu, where the groups have that variance between them."""
    estimates = _Estimates(groups.values, groups.variances + between)
    typical = _Estimates(groups.values, groups.variances + groups.values.var())
    return _coefficients(priors, {"mu": np.ones(len(groups.values))}, estimates, typical, inverse_link)[0]


def _logits(y: np.ndarray, trials: np.ndarray) -> _Estimates:
    successes = y + 0.5
    failures = trials - y + 0.5
    return _Estimates(np.log(successes / failures), 1 / successes + 1 / failures)


def _uniform(name: str, dims: str | None = None) -> Tensor:
    """A sampler moves best on its normal score."""
    return pm.math.invprobit(pm.Normal(f"{name}_score", dims=dims))


def meta_analysis(priors: Priors, y: np.ndarray, se: np.ndarray, x: np.ndarray | None = None) -> None:
    tau = _free("tau", priors)
    variance = se**2 + tau**2
    designs = {"mu": np.ones(len(y))} if x is None else {"mu": np.ones(len(y)), "slope": x}
    mu, *slopes = _coefficients(priors, designs, _Estimates(y, variance), _Estimates(y, se**2 + y.var()))
    mean = mu if x is None else mu + pm.math.dot(x, slopes[0])
    pm.Normal("y", mean, pt.sqrt(variance), observed=y)
    z = tau * (y - mean) / variance + se / pt.sqrt(variance) * pm.Normal("z_score", dims="group")
    pm.Deterministic("theta", mean + tau * pm.Deterministic("z", z, dims="group"), dims="group")
    pm.Deterministic("theta_new", mu + tau * pm.Normal("z_new"))


def hierarchical_logit(priors: Priors, y: np.ndarray, trials: np.ndarray) -> None:
    tau = _free("tau", priors)
    groups = _logits(y, trials)
    mu = _centre(priors, groups, tau**2, np.asarray)
    variance = groups.variances + tau**2
    sd = pt.sqrt(groups.variances / variance)
    z = pm.Deterministic(
        "z", tau * (groups.values - mu) / variance + sd * pm.Flat("z_score", dims="group"), dims="group"
    )
    pm.Potential("prior of z", pm.logp(pm.Normal.dist(), z) + pt.log(sd))
    ready.logit_outcomes(mu, tau, z, y, trials)


def hierarchical_binomial(priors: Priors, y: np.ndarray, trials: np.ndarray) -> None:
    kappa = _free("kappa", priors)
    groups = _logits(y, trials)
    typical = special.expit(groups.values).mean()
    mu = _centre(priors, groups, 1 / ((1 + kappa) * typical * (1 - typical)), special.expit)
    alpha = mu * kappa
    beta = (1 - mu) * kappa
    pm.BetaBinomial("y", alpha=alpha, beta=beta, n=trials.astype(np.int64), observed=y.astype(np.int64))
    pm.Deterministic("p", pt.betaincinv(alpha + y, beta + (trials - y), _uniform("p", "group")), dims="group")
    pm.Deterministic("p_new", pt.betaincinv(alpha, beta, _uniform("p_new")))


def hierarchical_poisson(priors: Priors, y: np.ndarray, exposure: np.ndarray) -> None:
    shape = _free("shape", priors)
    mu = _centre(priors, _Estimates(np.log((y + 0.5) / exposure), 1 / (y + 0.5)), 1 / shape, np.exp)
    pm.NegativeBinomial("y", mu=mu * exposure, alpha=shape, observed=y.astype(np.int64))
    pm.Deterministic(
        "rate", pt.gammaincinv(shape + y, _uniform("rate", "group")) / (shape / mu + exposure), dims="group"
    )
    pm.Deterministic("rate_new", pt.gammaincinv(shape, _uniform("rate_new")) * mu / shape)


def weibull(priors: Priors, y: np.ndarray, event: np.ndarray, count: np.ndarray, times: np.ndarray) -> None:
    """Given the shape k and d events, the log scale is about log(Σ y^k / d) / k, with a variance of 1 / (d k²)."""
    shape = _free("shape", priors)
    events = np.array([max(count @ event, 0.5)])
    is_counted = count > 0
    log_total = pt.logsumexp(shape * np.log(y[is_counted]) + np.log(count[is_counted]))
    estimates = _Estimates((log_total - np.log(events)) / shape, 1 / (events * shape**2))
    typical = _Estimates(np.log(count @ y / events), 1 / events)
    (scale,) = _coefficients(priors, {"scale": np.ones(1)}, estimates, typical, np.exp)
    ready.weibull(shape, scale, y, event, count, times)
