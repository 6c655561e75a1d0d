"""A twin's prior on one parameter: conjugate, improper, mixed, or of another family.

The numbers state a conjugate prior by its two keys. They state a mixture under "mixture", as a list of such keys with
weights, and another family under "density", as its name and its own keys.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from conjcheck.mcmc_models.twins import other_families
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, logp_at


class ConjugateFamily(NamedTuple):
    """A family of priors with two parameters."""

    # Their names among the numbers.
    keys: tuple[str, str]
    # (the two parameters) -> PyMC's distribution
    dist: Callable[[Tensor, Tensor], Tensor]
    # (a value, the two parameters) -> the log density without its constant, which improper members need
    kernel: Callable[[Tensor, Tensor, Tensor], Tensor]
    bounds: tuple[float, float] = (0.0, np.inf)
    is_proper: Callable[[float, float], bool] = lambda first, second: first > 0 and second > 0

    def parameters_in(self, numbers: Numbers) -> tuple[Any, ...]:
        return tuple(numbers[key] for key in self.keys)


GAMMA = ConjugateFamily(
    keys=("shape", "rate"),
    dist=pm.Gamma.dist,
    kernel=lambda x, shape, rate: (shape - 1) * pt.log(x) - rate * x,
)
INVERSE_GAMMA = ConjugateFamily(
    keys=("shape", "scale"),
    dist=pm.InverseGamma.dist,
    kernel=lambda x, shape, scale: -(shape + 1) * pt.log(x) - scale / x,
)


def kernel_prior(name: str, transform: Any, logp: Callable[[Tensor], Tensor], **shape: Any) -> Tensor:
    """Declares a parameter whose log density is written out, because PyMC has no such distribution."""
    variable = pm.Flat(name, default_transform=transform, **shape)
    potential = pm.Potential(f"prior of {name}", logp(variable))
    potential.tag.is_prior = True
    return variable


def conjugate(name: str, given: Given, family: ConjugateFamily, transform: Any) -> Tensor:
    """Declares a parameter under the member of the family that the numbers state, which may be improper."""
    parameters = [given[key] for key in family.keys]
    if given.choose(lambda numbers: family.is_proper(*family.parameters_in(numbers))):
        return pm.modelcontext(None).register_rv(family.dist(*parameters), name, default_transform=transform)
    given.normalised = False
    return kernel_prior(name, transform, lambda x: family.kernel(x, *parameters))


def scalar(
    name: str,
    given: Given,
    family: ConjugateFamily,
    transform: Any = None,
    floor: Callable[[Numbers], float] | None = None,
) -> Tensor:
    """Declares the model's one parameter, under whichever prior was given.

    `transform` serves the whole of the family's range. `floor` gives a lower bound that the rows set.
    """
    form = given.choose(_form_of_prior)

    def bounds(numbers: Numbers) -> tuple[float, float]:
        lower, upper = other_families.support(numbers, family.bounds) if form == "density" else family.bounds
        if floor:
            lower = max(lower, floor(numbers))
        return lower, upper

    if floor or not given.choose(lambda numbers: bounds(numbers) == family.bounds):
        transform = _interval_transform(given, bounds)
    elif transform is None:
        transform = transforms.logodds if family.bounds == (0, 1) else transforms.log

    if form == "density":
        return kernel_prior(name, transform, partial(_other_family_logp, given, family))
    if form == "mixture":
        return kernel_prior(name, transform, partial(_mixture_logp, given, family))
    return conjugate(name, given, family, transform)


def _form_of_prior(numbers: Numbers) -> str:
    if "density" in numbers:
        return "density"
    return "mixture" if "mixture" in numbers else "conjugate"


def _interval_transform(given: Given, bounds: Callable[[Numbers], tuple[float, float]]) -> Any:
    has_lower, has_upper = given.choose(lambda numbers: tuple(np.isfinite(bounds(numbers))))
    lower, upper = given.derive(bounds)
    ends = [lower if has_lower else None, upper if has_upper else None]
    return transforms.Interval(bounds_fn=lambda *_: ends)


def _mixture_logp(given: Given, family: ConjugateFamily, x: Tensor) -> Tensor:
    def by_component(numbers: Numbers) -> tuple[list[float], ...]:
        return tuple([component[key] for component in numbers["mixture"]] for key in ("weight", *family.keys))

    weights, *parameters = given.derive(by_component)
    return pt.logsumexp(pt.log(weights) + logp_at(family.dist(*parameters), x))


def _other_family_logp(given: Given, family: ConjugateFamily, x: Tensor) -> Tensor:
    """Returns the log density of a prior that is not of the conjugate `family`, times any earlier batch's likelihood.

    That likelihood is stated by the conjugate posterior that it gave ("seen"), over the reference prior ("unseen").
    """
    logp = other_families.truncated_logp(given, family.bounds, x)
    if not given.choose(lambda numbers: "seen" in numbers):
        return logp
    given.normalised = False
    seen = given.derive(lambda numbers: family.parameters_in(numbers["seen"]))
    unseen = given.derive(lambda numbers: family.parameters_in(numbers["unseen"]))
    return logp + family.kernel(x, *seen) - family.kernel(x, *unseen)
