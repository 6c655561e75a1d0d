"""A marginal as a prior: a mixture of conjugate priors fitted to it, and a vague one beside those.

This is the robust meta-analytic-predictive prior of Schmidli et al. (2014). Its weight is the expected
local-information-ratio (ELIR) sample size of Neuenschwander et al. (2020), taken on the natural parameter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special, stats

from conjcheck.analytic.conjugate.beta import BetaBinomial
from conjcheck.analytic.conjugate.normal import NormalNormal
from conjcheck.analytic.conjugate.poisson import GammaPoisson
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.priors.nonconjugate import Mixture
from conjcheck.analytic.updating.one_parameter import OneParameter

# Components are added until the CDF is this close to the marginal's.
_CLOSE, _MOST_COMPONENTS = 0.002, 5
_SCORES = np.linspace(-4.5, 4.5, 181)
_NODES = np.linspace(-7, 7, 1401)


class _Family(NamedTuple):
    # Onto the natural parameter.
    link: Callable[[Any], Any]
    # A prior's two keys, from the rough centre and sd that it has there; its law in SciPy, and that law's arguments.
    keys: Callable[[Any, Any], tuple[Any, Any]]
    law: Any
    arguments: Callable[[Any, Any], tuple[Any, ...]]
    # The keys of a vague prior, from the median and the model.
    vague: Callable[[float, Any], tuple[float, float]]
    # From the keys and the model: the sample size, and the score at x over the root of one unit's information.
    size: Callable[[Any, Any, Any], Any]
    score: Callable[[Any, Any, Any, Any], Any]


_FAMILIES: dict[type, _Family] = {
    BetaBinomial: _Family(
        special.logit,
        lambda centre, sd: ((1 + np.exp(centre)) / sd**2, (1 + np.exp(-centre)) / sd**2),
        stats.beta,
        lambda a, b: (a, b),
        lambda median, model: (1.0, 1.0),
        lambda a, b, model: a + b,
        lambda a, b, x, model: (a - (a + b) * x) / np.sqrt(x * (1 - x)),
    ),
    GammaPoisson: _Family(
        np.log,
        lambda centre, sd: (sd**-2, np.exp(-centre) / sd**2),
        stats.gamma,
        lambda shape, rate: (shape, 0, 1 / rate),
        lambda median, model: (1.0, 1 / median),
        lambda shape, rate, model: rate,
        lambda shape, rate, x, model: (shape - rate * x) / np.sqrt(x),
    ),
    NormalNormal: _Family(
        np.asarray,
        lambda centre, sd: (centre, sd),
        stats.norm,
        lambda mean, sd: (mean, sd),
        lambda median, model: (median, model.noise_sd),
        lambda mean, sd, model: (model.noise_sd / sd) ** 2,
        lambda mean, sd, x, model: (mean - x) * model.noise_sd / sd**2,
    ),
}


def _family(model: OneParameter) -> _Family:
    for kind, family in _FAMILIES.items():
        if isinstance(model, kind):
            return family
    raise InputError(
        f"a pooled model gives a prior for beta-binomial, gamma-poisson or normal-normal, not {model.name}"
    )


def elir(mixture: Mixture) -> float:
    """The components' mean sample size, less the expected variance of the score among them."""
    model = mixture.components[0]
    family, keys = _family(model), np.transpose([list(part.given("prior").values()) for part in mixture.components])
    weights = stats.norm.pdf(_NODES) / stats.norm.pdf(_NODES).sum()
    with np.errstate(all="ignore"):
        laws = family.law(*family.arguments(*keys))
        x = laws.ppf(special.ndtr(_NODES)[:, None]).T[..., None]
        shares = special.softmax(laws.logpdf(x) + mixture.log_weights, axis=-1)
        scores = family.score(keys[0], keys[1], x, model)
        spread = (shares * (scores - (shares * scores).sum(axis=-1, keepdims=True)) ** 2).sum(axis=-1)
    lost = np.nan_to_num(spread, posinf=0) @ weights
    return float(mixture.weights @ (family.size(keys[0], keys[1], model) - lost))


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Borrowed(Mixture):
    """`ess` is its ELIR sample size."""

    @property
    def ess(self) -> float:
        return elir(self)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {self.parameter.name: self.ess}

    @property
    def origin(self) -> dict[str, Any] | None:
        """How it was made. A posterior has none."""
        return self.__dict__.get("_made")


def _fitted(family: _Family, x: Array, count: int) -> tuple[Array, Array]:
    """The weights and keys of greatest expected log density, which is the least Kullback-Leibler divergence."""
    lower, centre, upper = np.interp([-1, 0, 1], _SCORES, family.link(x))
    sd, masses = (upper - lower) / 2, stats.norm.pdf(_SCORES) / stats.norm.pdf(_SCORES).sum()

    def unpacked(free: Array) -> tuple[Array, Array]:
        shares, places, widths = free.reshape(3, count)
        return special.log_softmax(shares), np.array(family.keys(centre + sd * places, sd * np.exp(widths)))

    def loss(free: Array) -> float:
        log_weights, keys = unpacked(free)
        logs = family.law.logpdf(x[:, None], *family.arguments(*keys))
        return -masses @ np.logaddexp.reduce(logs + log_weights, axis=1)

    start = np.r_[np.zeros(2 * count), np.linspace(-0.7, 0.7, count) * (count > 1)]
    limits = [(-4, 4)] * count + [(-8, 8)] * count + [(-4, 4)] * count
    log_weights, keys = unpacked(optimize.minimize(loss, start, bounds=limits, options={"ftol": 1e-10}).x)
    return np.exp(log_weights), keys.T


def borrow(marginal: Distribution, like: OneParameter, robust: float, source: str) -> Borrowed:
    """A prior for the model of `like`, with the share `robust` for the vague component, which comes last."""
    if isinstance(robust, bool) or not isinstance(robust, int | float) or not 0 <= robust < 1:
        raise InputError(f"robust must be a share from 0 to below 1, such as 0.2; not {robust!r}")
    family, levels, fits = _family(like), special.ndtr(_SCORES), list[tuple[float, Array, Array]]()
    lower, upper = like.distribution.support()
    x = np.clip(marginal.ppf(levels), np.nextafter(lower, upper), np.nextafter(upper, lower))
    with np.errstate(all="ignore"):
        while len(fits) < _MOST_COMPONENTS and not (fits and fits[-1][0] < _CLOSE):
            weights, keys = _fitted(family, x, len(fits) + 1)
            cdfs = family.law.cdf(x[:, None], *family.arguments(*keys.T))
            fits.append((float(np.abs(cdfs @ weights - levels).max()), weights, keys))
    _, weights, keys = min(fits, key=lambda fit: np.nan_to_num(fit[0], nan=1))
    # A distribution that is narrow beside its distance from zero needs more digits.
    low, middle, high = np.interp([-1, 0, 1], _SCORES, x)
    digits = 4 + int(np.log10(max(1, 2 * abs(middle) / (high - low))))

    def component(values: Any) -> OneParameter:
        return like.changed(
            **{key: float(f"{value:.{digits}g}") for key, value in zip(like.keys("prior"), values, strict=True)}
        )

    # Few digits, for a paper. The weights still add up to 1.
    order = np.argsort(-weights)[: np.sum(weights >= 0.001)]
    shares = weights[order].round(3)
    shares[0] += 1 - shares.sum()
    prior = informative = Borrowed([component(each) for each in keys[order]], shares.tolist())
    if robust:
        vague = component(family.vague(float(marginal.median()), like))
        prior = Borrowed([*informative.components, vague], [*((1 - robust) * informative.weights), robust])
    error = float(np.abs(informative.distribution.cdf(x) - levels).max())
    sizes = {"ess": prior.ess, "informative_ess": informative.ess, "unit": like.unit}
    prior._set(_made={"source": source, "robust": robust, "components": len(order), "error": error, **sizes})
    return prior


def vague_beside(prior: Borrowed) -> OneParameter:
    """For an arm that borrows nothing."""
    like = prior.components[0]
    keys = _family(like).vague(float(prior.distribution.median()), like)
    return like.changed(**dict(zip(like.keys("prior"), keys, strict=True)))
