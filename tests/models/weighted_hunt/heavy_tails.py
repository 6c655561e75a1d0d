"""Tails that fall far more slowly than those of any Gaussian fitted at the mode."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.models.weighted_hunt import parts
from tests.models.weighted_hunt.parts import PRIORS, effects_beside_a_regression, one_of, regression, rotated
from tests.models.weighted_hunt.truth import (
    DRAWS,
    Truth,
    family,
    independent,
    line,
    middles,
    on_a_grid,
    rotation,
    stratified,
)


@family
def heavy_effects(rng):
    """A group with no events, or with nothing else, keeps one tail of its prior."""
    size = int(rng.integers(10, 200))
    likelihood = one_of(rng, parts.poisson, parts.binomial)(rng, rng.normal(0.5, 1, size))
    return effects_beside_a_regression(
        rng, PRIORS[one_of(rng, "student", "laplace", "logistic")], 1.0, likelihood, size
    )


@family
def idle_effects(rng):
    """Effects that never reach the likelihood, so that their scale keeps its prior."""
    size = int(rng.integers(10, 200))
    name = one_of(rng, "student", "cauchy", "laplace", "gumbel")
    centre = rng.uniform(-3, 1)
    PRIORS[name].variable("u", 0, pm.LogNormal("tau", centre, 0.7), size)
    tau = stats.lognorm(0.7, scale=np.exp(centre)).ppf(stratified(rng))
    effects = tau[:, None] * PRIORS[name].standard.rvs((DRAWS, size), random_state=rng)
    return Truth({"tau": tau, "u": effects}, 0.0, {"u"} if name == "cauchy" else set()) | regression(rng)[1]


@family
def turned_students(rng):
    size = int(rng.integers(10, 40))
    likelihood = parts.student(rng.normal(0, 1, (size, 1)), one_of(rng, 4, 7), 1.0)
    return rotated(rng, "b", likelihood, size, one_of(rng, 4.0, 15.0))[1]


@family
def multivariate_student(rng):
    size, degrees = int(rng.integers(10, 36)), one_of(rng, 5, 9)
    root = rotation(rng, size) * rng.lognormal(0, 0.7, size)
    pm.MvStudentT("x", degrees, mu=np.zeros(size), scale=root @ root.T)
    radii = np.sqrt(degrees / stats.chi2(degrees).ppf(stratified(rng)))
    return Truth({"x": radii[:, None] * rng.normal(size=(DRAWS, size)) @ root.T}, 0.0)


@family
def a_mean_with_no_sd(rng):
    """As a negative binomial's shape falls, its likelihood no longer bounds its mean, which keeps its Cauchy tail."""
    y = rng.negative_binomial(2, 2 / (2 + rng.uniform(2, 8)), int(rng.integers(15, 60)))
    mean = pm.HalfCauchy("mean", 5)
    pm.NegativeBinomial("y", mu=mean, alpha=pm.Exponential("shape", 0.5), observed=y)

    def log_density(log_mean, log_shape):
        mean, shape = np.exp(log_mean), np.exp(log_shape)
        prior = stats.halfcauchy.logpdf(mean, scale=5) + stats.expon.logpdf(shape, scale=2) + log_mean + log_shape
        return prior + sum(stats.nbinom.logpmf(each, shape, shape / (shape + mean)) for each in y)

    draws, log_evidence = on_a_grid(rng, [np.linspace(-2, 5, 701), np.linspace(-4, 4, 401)], log_density)
    truth = Truth({"mean": np.exp(draws[:, 0]), "shape": np.exp(draws[:, 1])}, log_evidence, {"mean"})
    return truth | regression(rng)[1]


@family
def odds_with_no_sd(rng):
    """With one or two events and a flat prior, the inverse of a rate has no sd."""
    size = int(rng.integers(10, 25))
    y = np.r_[2, rng.integers(3, 30, size - 1)]
    turn = rotation(rng, size)
    log_rates = pm.Deterministic("log_rates", turn @ pm.Flat("b", shape=size))
    pm.Deterministic("wait", pt.exp(-log_rates[0]))
    pm.Poisson("y", pt.exp(log_rates), observed=y)
    edges = line(0, 3, 30)
    values = middles(edges)
    draws, _ = independent(rng, edges, y[:, None] * values - np.exp(values))
    return Truth({"b": draws @ turn, "log_rates": draws, "wait": np.exp(-draws[:, 0])}, np.nan, {"wait"})


@family
def turned_heavy_priors(rng):
    """Independent heavy priors on a rotation of the coefficients, and data that leave some tails open."""
    size = int(rng.integers(10, 35))
    prior = PRIORS[one_of(rng, "student", "logistic")]
    turn = rotation(rng, size)
    likelihood = one_of(rng, parts.poisson, parts.binomial)(rng, rng.normal(0.5, 1, size))
    likelihood.observe("y", effects := pm.Deterministic("effects", turn @ pm.Flat("b", shape=size)))
    with pm.Model(model=None):
        distribution = prior.variable("unused", 0, 1, size)
    pm.Potential("prior", pm.logp(distribution, effects))
    edges = line(0, 3, 2000, 10_000)
    values = middles(edges)
    draws, _ = independent(rng, edges, likelihood.logs(values) + prior.standard.logpdf(values))
    return Truth({"b": draws @ turn, "effects": draws}, np.nan)


@family
def groups_with_no_sd(rng):
    """Under a Cauchy prior, a group with no events has neither a mean nor an sd."""
    size = int(rng.integers(30, 120))
    y = rng.poisson(rng.uniform(8, 20, size))
    y[-1] = 0
    effects = pm.Cauchy("u", 0, 1, shape=size)
    pm.Poisson("y", pt.exp(effects), observed=y)
    edges = line(0, 4, 1e7, 40_000)
    values = middles(edges)
    logs = y[:, None] * values - np.exp(np.minimum(values, 50)) - special.gammaln(y + 1)[:, None]
    draws, log_evidence = independent(rng, edges, logs + stats.cauchy.logpdf(values))
    return Truth({"u": draws}, log_evidence, {f"u[{size - 1}]"}) | regression(rng)[1]
