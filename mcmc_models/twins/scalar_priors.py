"""Priors on one parameter: conjugate, improper, mixed, or of another family."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from scipy import special, stats

from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, logp_at


class Law(NamedTuple):
    """A conjugate family. `kernel` is its log density without the constant, which improper members need."""

    keys: tuple[str, str]
    dist: Callable[[Tensor, Tensor], Tensor]
    kernel: Callable[[Tensor, Tensor, Tensor], Tensor]
    bounds: tuple[float, float] = (0.0, np.inf)
    is_proper: Callable[[float, float], bool] = lambda first, second: first > 0 and second > 0


GAMMA = Law(("shape", "rate"), pm.Gamma.dist, lambda x, shape, rate: (shape - 1) * pt.log(x) - rate * x)
INVERSE_GAMMA = Law(
    ("shape", "scale"), pm.InverseGamma.dist, lambda x, shape, scale: -(shape + 1) * pt.log(x) - scale / x
)


class _Family(NamedTuple):
    dist: Callable[..., Tensor]
    # The same distribution in SciPy, of the parameter or of its `link`: only for the mass that truncation keeps.
    frozen: Callable[..., Any]
    link: Callable[[Any], Any] = np.asarray
    bounds: tuple[float, float] = (-np.inf, np.inf)


# Written apart from the exact side's families, since the two are held against each other.
_FAMILIES = {
    "normal": _Family(pm.Normal.dist, lambda mu, sigma: stats.norm(mu, sigma)),
    "student-t": _Family(
        lambda df, mu, sigma: pm.StudentT.dist(df, mu=mu, sigma=sigma), lambda df, mu, sigma: stats.t(df, mu, sigma)
    ),
    "lognormal": _Family(pm.LogNormal.dist, lambda mu, sigma: stats.norm(mu, sigma), np.log, (0, np.inf)),
    "logit-normal": _Family(pm.LogitNormal.dist, lambda mu, sigma: stats.norm(mu, sigma), special.logit, (0, 1)),
    "half-normal": _Family(pm.HalfNormal.dist, lambda sigma: stats.halfnorm(0, sigma), bounds=(0, np.inf)),
    "half-cauchy": _Family(
        lambda sigma: pm.HalfCauchy.dist(sigma), lambda sigma: stats.halfcauchy(0, sigma), bounds=(0, np.inf)
    ),
    "uniform": _Family(pm.Uniform.dist, lambda lower, upper: stats.uniform(lower, upper - lower)),
}


def kernel_prior(name: str, transform: Any, logp: Callable[[Tensor], Tensor], **shape: Any) -> Tensor:
    """A parameter whose log density is written out, because PyMC has no such distribution."""
    variable = pm.Flat(name, default_transform=transform, **shape)
    pm.Potential(f"prior of {name}", logp(variable)).tag.is_prior = True
    return variable


def conjugate(name: str, given: Given, law: Law, transform: Any) -> Tensor:
    keys = [given[key] for key in law.keys]
    if given.choose(lambda numbers: law.is_proper(*(numbers[key] for key in law.keys))):
        return pm.modelcontext(None).register_rv(law.dist(*keys), name, default_transform=transform)
    given.normalised = False
    return kernel_prior(name, transform, lambda x: law.kernel(x, *keys))


def scalar(
    name: str, given: Given, law: Law, transform: Any = None, floor: Callable[[Numbers], float] | None = None
) -> Tensor:
    """The model's one parameter, under whichever prior was given.

    `transform` serves the whole of the law's range. `floor` is a lower bound that the rows set.
    """
    form = given.choose(lambda numbers: next((key for key in ("density", "mixture") if key in numbers), None))

    def bounds(numbers: Numbers) -> tuple[float, float]:
        lower, upper = _truncated(numbers, law) if form == "density" else law.bounds
        return max(lower, floor(numbers)) if floor else lower, upper

    if floor or not given.choose(lambda numbers: bounds(numbers) == law.bounds):
        finite = given.choose(lambda numbers: tuple(np.isfinite(bounds(numbers))))
        ends = [end if used else None for end, used in zip(given.derive(bounds), finite, strict=True)]
        transform = transforms.Interval(bounds_fn=lambda *_: ends)
    elif transform is None:
        transform = transforms.logodds if law.bounds == (0, 1) else transforms.log
    if form is None:
        return conjugate(name, given, law, transform)
    logp = _mixture_logp if form == "mixture" else _density_logp
    return kernel_prior(name, transform, lambda x: logp(given, law, x))


def _mixture_logp(given: Given, law: Law, x: Tensor) -> Tensor:
    weights, *keys = given.derive(
        lambda numbers: tuple([part[key] for part in numbers["mixture"]] for key in ("weight", *law.keys))
    )
    return pt.logsumexp(pt.log(weights) + logp_at(law.dist(*keys), x))


def _density_keys(numbers: Numbers) -> dict[str, float]:
    return {key: value for key, value in numbers["density"].items() if key != "family"}


def _truncated(numbers: Numbers, law: Law) -> tuple[float, float]:
    density = numbers["density"]
    lower, upper = _FAMILIES[density["family"]].bounds
    return max(density.get("lower", lower), law.bounds[0]), min(density.get("upper", upper), law.bounds[1])


def _density_logp(given: Given, law: Law, x: Tensor) -> Tensor:
    family = _FAMILIES[given.choose(lambda numbers: numbers["density"]["family"])]
    names = given.choose(lambda numbers: tuple(_density_keys(numbers)))

    def log_mass(numbers: Numbers) -> tuple[float]:
        frozen = family.frozen(**_density_keys(numbers))
        with np.errstate(divide="ignore"):
            lower, upper = family.link(_truncated(numbers, law))
            near, far = frozen.logsf([lower, upper]) if frozen.cdf(lower) > 0.5 else frozen.logcdf([upper, lower])
        return (near + np.log(-np.expm1(far - near)),)

    keys = given.derive(lambda numbers: tuple(_density_keys(numbers).values()))
    logp = logp_at(family.dist(**dict(zip(names, keys, strict=True))), x) - given.derive(log_mass)[0]
    if not given.choose(lambda numbers: "seen" in numbers):
        return logp
    # An earlier batch's likelihood: the kernel that it gave the reference prior, over that prior's.
    given.normalised = False
    seen, unseen = (given.derive(_reader(part, law)) for part in ("seen", "unseen"))
    return logp + law.kernel(x, *seen) - law.kernel(x, *unseen)


def _reader(part: str, law: Law) -> Callable[[Numbers], tuple[float, ...]]:
    return lambda numbers: tuple(numbers[part][key] for key in law.keys)
