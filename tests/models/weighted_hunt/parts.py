"""Priors and likelihoods, each written twice: for PyMC, and with SciPy for the truth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.models.weighted_hunt.truth import Truth, independent, line, middles, rotation


class Prior(NamedTuple):
    """A family with a location and a scale."""

    # From a name, location, scale and size to a variable.
    variable: Callable
    standard: stats.rv_continuous


PRIORS = {
    "normal": Prior(lambda name, at, scale, size: pm.Normal(name, at, scale, shape=size), stats.norm()),
    "student": Prior(lambda name, at, scale, size: pm.StudentT(name, 4, mu=at, sigma=scale, shape=size), stats.t(4)),
    "cauchy": Prior(lambda name, at, scale, size: pm.Cauchy(name, at, scale, shape=size), stats.cauchy()),
    "laplace": Prior(lambda name, at, scale, size: pm.Laplace(name, at, scale, shape=size), stats.laplace()),
    "logistic": Prior(lambda name, at, scale, size: pm.Logistic(name, at, scale, shape=size), stats.logistic()),
    "gumbel": Prior(lambda name, at, scale, size: pm.Gumbel(name, at, scale, shape=size), stats.gumbel_r()),
    "skew": Prior(
        lambda name, at, scale, size: pm.SkewNormal(name, 5, mu=at, sigma=scale, shape=size), stats.skewnorm(5)
    ),
}


class Likelihood(NamedTuple):
    """Data on each of some effects."""

    # From a name and the effects, as a tensor.
    observe: Callable
    # From values of an effect to each one's log likelihood (effect, value).
    logs: Callable


def poisson(rng, effects: np.ndarray) -> Likelihood:
    y = rng.poisson(np.exp(effects))

    def logs(values):
        return y[:, None] * values - np.exp(np.minimum(values, 50)) - special.gammaln(y + 1)[:, None]

    return Likelihood(lambda name, eta: pm.Poisson(name, pt.exp(eta), observed=y), logs)


def binomial(rng, effects: np.ndarray) -> Likelihood:
    trials = int(rng.choice([3, 6, 15]))
    y = rng.binomial(trials, special.expit(effects))
    column = y[:, None]

    def logs(values):
        return np.log(special.comb(trials, column)) + column * values - trials * np.logaddexp(0, values)

    return Likelihood(lambda name, eta: pm.Binomial(name, trials, logit_p=eta, observed=y), logs)


def waiting(rng, effects: np.ndarray) -> Likelihood:
    y = rng.exponential(np.exp(-effects))

    def logs(values):
        return values - y[:, None] * np.exp(np.minimum(values, 50))

    return Likelihood(lambda name, eta: pm.Exponential(name, pt.exp(eta), observed=y), logs)


def student(y: np.ndarray, degrees: float, scale: float) -> Likelihood:
    """For measurements (effect, repeat)."""

    def logs(values):
        return sum(stats.t.logpdf(each[:, None], degrees, values, scale) for each in y.T)

    return Likelihood(lambda name, eta: pm.StudentT(name, degrees, mu=eta[:, None], sigma=scale, observed=y), logs)


def robust(rng, effects: np.ndarray) -> Likelihood:
    return student(effects[:, None] + 0.7 * rng.standard_t(5, (effects.size, 2)), 5, 0.7)


def normal(rng, effects: np.ndarray) -> Likelihood:
    sd = rng.choice([0.5, 1.5])
    y = rng.normal(effects, sd)
    return Likelihood(
        lambda name, eta: pm.Normal(name, eta, sd, observed=y), lambda values: stats.norm.logpdf(y[:, None], values, sd)
    )


def one_of(rng, *options):
    return options[rng.integers(len(options))]


def rotated(rng, name: str, likelihood: Likelihood, size: int, sd: float) -> tuple[pt.TensorVariable, Truth]:
    """Coefficients under a spherical prior, of which a rotation is independent. That rotation is a Deterministic."""
    turn = rotation(rng, size)
    coefficients = pm.Normal(name, 0, sd, shape=size)
    likelihood.observe(f"{name}_data", pm.Deterministic(f"{name}_turned", turn @ coefficients))
    edges = line(0, 3, 8 * sd)
    values = middles(edges)
    turned, log_evidence = independent(rng, edges, likelihood.logs(values) + stats.norm.logpdf(values, 0, sd))
    return coefficients, Truth({name: turned @ turn, f"{name}_turned": turned}, log_evidence)


def regression(rng) -> tuple[pt.TensorVariable, Truth]:
    """A mild logistic regression. Beside it, no block is within reach of a quadrature."""
    size = int(rng.integers(7, 11))
    y = rng.binomial(40, special.expit(rng.normal(0, 0.7, size)))
    likelihood = Likelihood(
        lambda name, eta: pm.Binomial(name, 40, logit_p=eta, observed=y),
        lambda values: stats.binom.logpmf(y[:, None], 40, special.expit(values)),
    )
    return rotated(rng, "b", likelihood, size, 1.5)


def effects_beside_a_regression(rng, prior: Prior, scale: float, likelihood: Likelihood, size: int, link=None) -> Truth:
    """Independent effects, which half the time are sheared by the regression's coefficients and so depend on them.

    `link` takes the effects to what the likelihood sees.
    """
    link = link or (lambda effects: effects)
    coefficients, truth = regression(rng)
    edges = line(0, 5 * scale, 3000 * scale, 16_000)
    values = middles(edges)
    log_densities = likelihood.logs(link(values)) + prior.standard.logpdf(values / scale) - np.log(scale)
    effects, log_evidence = independent(rng, edges, log_densities)
    if rng.random() < 0.5:
        likelihood.observe("y", link(prior.variable("u", 0, scale, size)))
        return truth | Truth({"u": effects}, log_evidence)
    shear = rng.normal(0, 0.4, (size, truth.draws["b"].shape[1]))
    offsets = shear @ coefficients
    likelihood.observe("y", link(prior.variable("u", offsets, scale, size) - offsets))
    return truth | Truth({"u": effects + truth.draws["b"] @ shear.T}, log_evidence)
