"""Effects with one steep side and one long one."""

import numpy as np
import pymc as pm
from scipy import special, stats

from tests.models.weighted_hunt import parts
from tests.models.weighted_hunt.parts import PRIORS, effects_beside_a_regression, one_of, regression, rotated
from tests.models.weighted_hunt.truth import Truth, family, independent, line, middles


@family
def turned_counts(rng):
    """Few events under a vague prior, in directions that are no coordinate's."""
    size = int(one_of(rng, rng.integers(10, 16), rng.integers(16, 60)))
    likelihood = one_of(rng, parts.poisson, parts.waiting, parts.binomial)(rng, rng.normal(1, 1, size))
    return rotated(rng, "b", likelihood, size, one_of(rng, 2.0, 4.0, 10.0))[1]


@family
def one_skewed_direction(rng):
    """Many well measured directions hide a single one that is not."""
    size = int(rng.integers(20, 150))
    likelihood = parts.poisson(rng, np.r_[-0.5, rng.normal(5, 0.5, size - 1)])
    return rotated(rng, "b", likelihood, size, one_of(rng, 5.0, 10.0))[1]


@family
def sparse_groups(rng):
    size = int(rng.integers(10, 280))
    likelihood = one_of(rng, parts.poisson, parts.waiting, parts.binomial)(rng, rng.normal(0, 1.5, size))
    prior = PRIORS[one_of(rng, "normal", "gumbel", "skew")]
    return effects_beside_a_regression(rng, prior, rng.uniform(1.5, 5), likelihood, size)


@family
def small_shapes(rng):
    """Gamma rates whose logs have a very long left tail."""
    size, shape = int(rng.integers(10, 150)), one_of(rng, 0.2, 0.5)
    y = rng.poisson(rng.gamma(shape, 3, size))
    pm.Poisson("y", pm.Gamma("rate", shape, 1 / 3, shape=size), observed=y)
    edges = np.linspace(-150, 6, 30_001)
    logs = middles(edges)
    log_prior = stats.gamma.logpdf(np.exp(logs), shape, scale=3) + logs
    draws, log_evidence = independent(rng, edges, log_prior + stats.poisson.logpmf(y[:, None], np.exp(logs)))
    return Truth({"rate": np.exp(draws)}, log_evidence) | regression(rng)[1]


@family
def skewed_pairs(rng):
    """Each group has two effects, whose sum and difference are skewed."""
    size = int(rng.integers(6, 100))
    likelihood = one_of(rng, parts.poisson, parts.waiting)(rng, rng.normal(0.5, 1, 2 * size))
    sd = one_of(rng, 2.0, 5.0)
    turn = np.kron(np.eye(size), np.array([[0.8, 0.6], [0.6, -0.8]]))
    likelihood.observe("y", turn @ pm.Normal("u", 0, sd, shape=2 * size))
    edges = line(0, 3, 8 * sd)
    values = middles(edges)
    draws, log_evidence = independent(rng, edges, likelihood.logs(values) + stats.norm.logpdf(values, 0, sd))
    return Truth({"u": draws @ turn}, log_evidence)


@family
def shares_near_a_wall(rng):
    """Probabilities whose priors pile up against zero, seen through a test that errs."""
    size, shape = int(rng.integers(10, 120)), one_of(rng, 0.3, 0.7)
    y = rng.binomial(20, 0.03 + 0.9 * rng.beta(shape, 4, size))
    pm.Binomial("y", 20, 0.03 + 0.9 * pm.Beta("p", shape, 4, shape=size), observed=y)
    edges = np.linspace(-90, 12, 20_001)
    p = special.expit(middles(edges))
    log_prior = stats.beta.logpdf(p, shape, 4) + np.log(p * (1 - p))
    draws, log_evidence = independent(rng, edges, log_prior + stats.binom.logpmf(y[:, None], 20, 0.03 + 0.9 * p))
    return Truth({"p": special.expit(draws)}, log_evidence) | regression(rng)[1]
