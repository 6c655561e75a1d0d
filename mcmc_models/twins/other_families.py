"""A twin's priors that are not conjugate, each truncated to the range of the parameter.

They are written apart from the exact side's families, since the two are held against each other. The numbers state one
under "density", as its "family" and that family's own keys.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from scipy import special, stats

from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, logp_at

type Bounds = tuple[float, float]


class _OtherFamily(NamedTuple):
    # (its keys) -> PyMC's distribution
    dist: Callable[..., Tensor]
    # The same distribution in SciPy, of the parameter or of its `link`: only for the mass that truncation keeps.
    frozen: Callable[..., Any]
    link: Callable[[Any], Any] = np.asarray
    bounds: Bounds = (-np.inf, np.inf)


def _normal(mu: float, sigma: float) -> Any:
    return stats.norm(mu, sigma)


_FAMILIES = {
    "normal": _OtherFamily(pm.Normal.dist, _normal),
    "student-t": _OtherFamily(
        lambda df, mu, sigma: pm.StudentT.dist(df, mu=mu, sigma=sigma),
        lambda df, mu, sigma: stats.t(df, mu, sigma),
    ),
    "lognormal": _OtherFamily(pm.LogNormal.dist, _normal, link=np.log, bounds=(0, np.inf)),
    "logit-normal": _OtherFamily(pm.LogitNormal.dist, _normal, link=special.logit, bounds=(0, 1)),
    "half-normal": _OtherFamily(pm.HalfNormal.dist, lambda sigma: stats.halfnorm(0, sigma), bounds=(0, np.inf)),
    "half-cauchy": _OtherFamily(
        lambda sigma: pm.HalfCauchy.dist(sigma),
        lambda sigma: stats.halfcauchy(0, sigma),
        bounds=(0, np.inf),
    ),
    "uniform": _OtherFamily(pm.Uniform.dist, lambda lower, upper: stats.uniform(lower, upper - lower)),
}


def support(numbers: Numbers, parameter_range: Bounds) -> Bounds:
    """Returns the part of the parameter's range on which the prior has mass."""
    density = numbers["density"]
    lower, upper = _FAMILIES[density["family"]].bounds
    return max(density.get("lower", lower), parameter_range[0]), min(density.get("upper", upper), parameter_range[1])


def truncated_logp(given: Given, parameter_range: Bounds, x: Tensor) -> Tensor:
    """Returns the prior's log density at x, normalised over its support."""
    family = _FAMILIES[given.choose(lambda numbers: numbers["density"]["family"])]
    names = given.choose(lambda numbers: tuple(_keys(numbers)))
    values = given.derive(lambda numbers: tuple(_keys(numbers).values()))
    log_mass = given.derive_one(lambda numbers: _log_mass(family, numbers, parameter_range))
    return logp_at(family.dist(**dict(zip(names, values, strict=True))), x) - log_mass


def _keys(numbers: Numbers) -> dict[str, float]:
    return {key: value for key, value in numbers["density"].items() if key != "family"}


def _log_mass(family: _OtherFamily, numbers: Numbers, parameter_range: Bounds) -> float:
    """Returns the log of the mass that truncation keeps, as a difference of the tails that keep their digits."""
    frozen = family.frozen(**_keys(numbers))
    with np.errstate(divide="ignore"):
        lower, upper = family.link(support(numbers, parameter_range))
        if frozen.cdf(lower) > 0.5:
            log_larger, log_smaller = frozen.logsf([lower, upper])
        else:
            log_larger, log_smaller = frozen.logcdf([upper, lower])
    return log_larger + np.log(-np.expm1(log_smaller - log_larger))
