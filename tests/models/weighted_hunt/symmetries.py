"""Posteriors that swaps of labels or changes of sign leave as they are, or nearly so."""

from itertools import permutations

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.models.weighted_hunt.parts import Likelihood, binomial, one_of, poisson, regression, rotated
from tests.models.weighted_hunt.truth import (
    DRAWS,
    Truth,
    family,
    hierarchy,
    independent,
    line,
    middles,
    on_a_grid,
    relabelled,
    stratified,
)


def _clusters(rng, count: int, each: int) -> np.ndarray:
    """(cluster, row), so far apart that no row could belong to another cluster."""
    centres = 9.0 * (np.arange(count) - (count - 1) / 2)
    return rng.normal(centres[:, None], 0.5, (count, each))


def _cluster_truth(rng, rows: np.ndarray, spread: float) -> tuple[np.ndarray, float]:
    """Draws of one cluster's mean and log sd."""

    def log_density(mean, log_sd):
        prior = stats.norm.logpdf(mean, 0, spread) + stats.norm.logpdf(log_sd, -0.6, 0.25)
        return prior + sum(stats.norm.logpdf(row, mean, np.exp(log_sd)) for row in rows)

    return on_a_grid(rng, [rows.mean() + np.linspace(-1.5, 1.5, 401), np.linspace(-2, 0.8, 401)], log_density)


@family
def labels(rng):
    """A normal mixture whose weights are equal, or unknown."""
    count = int(rng.integers(4, 8))
    y = _clusters(rng, count, 14)
    spread = 4.0 * count
    blocks = [_cluster_truth(rng, rows, spread) for rows in y]
    draws = np.stack([each for each, _ in blocks], axis=1)
    log_evidence = sum(each for _, each in blocks) + special.gammaln(count + 1)
    shares = rng.dirichlet(np.full(count, 3.0 + 14), DRAWS)
    means, sds, shares = relabelled(rng, draws[..., 0], np.exp(draws[..., 1]), shares)
    if count == 4 or rng.random() < 0.5:
        weights = pm.Dirichlet("w", np.full(count, 3.0))
        log_evidence += stats.dirichlet_multinomial.logpmf(np.full(count, 14), np.full(count, 3.0), y.size)
        log_evidence -= special.gammaln(y.size + 1) - count * special.gammaln(15)
        truth = Truth({"w": shares, "mu": means, "s": sds}, log_evidence)
    else:
        weights = np.full(count, 1 / count)
        truth = Truth({"mu": means, "s": sds}, log_evidence - y.size * np.log(count))
    mu = pm.Normal("mu", 0, spread, shape=count)
    pm.NormalMixture("y", weights, mu, pm.LogNormal("s", -0.6, 0.25, shape=count), observed=y.ravel())
    return truth


@family
def overlapping_labels(rng):
    """Three components that the data hardly tell apart, beside a regression."""
    gap = rng.uniform(1, 3)
    y = rng.normal(gap * rng.integers(-1, 2, 25), 1)
    pm.NormalMixture("y", np.ones(3) / 3, pm.Normal("mu", 0, 2, shape=3), 1, observed=y)

    def log_density(*means):
        prior = sum(stats.norm.logpdf(mean, 0, 2) for mean in means)
        return prior + sum(np.log(sum(stats.norm.pdf(row, mean) for mean in means) / 3) for row in y)

    draws, log_evidence = on_a_grid(rng, [np.linspace(-8, 8, 241)] * 3, log_density)
    return Truth({"mu": draws}, log_evidence) | regression(rng)[1]


@family
def labels_in_the_plane(rng):
    """Components on a square grid, so that no one coordinate puts them in order."""
    count = int(rng.integers(5, 7))
    centres = 8.0 * np.column_stack(np.divmod(np.arange(count), 3)) - [4, 8]
    y = rng.normal(centres[:, None], 0.6, (count, 10, 2))
    mu = pm.Normal("mu", 0, 8, shape=(count, 2))
    logs = pm.logp(pm.Normal.dist(mu, 0.6), y.reshape(-1, 1, 2)).sum(axis=-1)
    pm.Potential("mixture", pt.logsumexp(logs - np.log(count), axis=1))
    precision = 10 / 0.6**2 + 1 / 8**2
    draws = rng.normal(y.sum(axis=1) / 0.6**2 / precision, precision**-0.5, (DRAWS, count, 2))
    marginal = stats.multivariate_normal(np.zeros(10), 0.6**2 * np.eye(10) + 8**2)
    log_evidence = marginal.logpdf(y.transpose(0, 2, 1)).sum() + special.gammaln(count + 1) - 10 * count * np.log(count)
    return Truth({"mu": relabelled(rng, draws)[0]}, log_evidence)


@family
def signs(rng):
    """Effects that enter through an even function, about a centre. Their prior may lean to one side."""
    size = int(one_of(rng, rng.integers(6, 13), rng.integers(20, 120)))
    centre = one_of(rng, 0.0, 0.0, 2.0)
    lean = one_of(rng, 0.0, 0.0, 0.3)
    even = one_of(rng, lambda x: x**2, abs)
    likelihood = poisson(rng, rng.uniform(1, 3.5, size))
    likelihood.observe("y", even(pm.Normal("s", centre + lean, 1.5, shape=size) - centre))
    edges = line(centre, 3, 12)
    values = middles(edges)
    logs = likelihood.logs(even(values - centre)) + stats.norm.logpdf(values, centre + lean, 1.5)
    draws, log_evidence = independent(rng, edges, logs)
    return Truth({"s": draws}, log_evidence) | regression(rng)[1]


@family
def products(rng):
    """Pairs of which the data see only the product, so that both may change sign together."""
    size = int(rng.integers(3, 9))
    y = rng.normal(rng.choice([-1, 1], size) * rng.uniform(1.5, 3, size), 0.5)
    first = pm.Normal("first", 0, 1, shape=size)
    pm.Normal("y", first * pm.Normal("second", 0, 1, shape=size), 0.5, observed=y)
    blocks = []
    for row in y:

        def log_density(one, other, row=row):
            return stats.norm.logpdf(one) + stats.norm.logpdf(other) + stats.norm.logpdf(row, one * other, 0.5)

        blocks.append(on_a_grid(rng, [np.linspace(-7, 7, 1201)] * 2, log_density))
    draws = np.stack([each for each, _ in blocks], axis=1)
    truth = Truth({"first": draws[..., 0], "second": draws[..., 1]}, sum(each for _, each in blocks))
    return truth | regression(rng)[1]


@family
def loadings(rng):
    """Each of several traits has one loading, whose sign can be traded against those of all its scores."""
    traits, people = int(rng.integers(5, 10)), int(rng.integers(12, 30))
    y = rng.normal(0, np.hypot(rng.uniform(1, 2.5, traits), 0.5), (people, traits))
    loading = pm.Normal("loading", 0, 2, shape=traits)
    pm.Normal("y", loading * pm.Normal("score", shape=(people, traits)), 0.5, observed=y)
    edges = line(0, 3, 14)
    values = middles(edges)
    logs = stats.norm.logpdf(y[..., None], 0, np.hypot(values, 0.5)).sum(axis=0) + stats.norm.logpdf(values, 0, 2)
    draws, log_evidence = independent(rng, edges, logs)
    precision = 1 + draws[:, None] ** 2 / 0.25
    scores = rng.normal(draws[:, None] * y / 0.25 / precision, precision**-0.5)
    return Truth({"loading": draws, "score": scores}, log_evidence)


def _known_sd_clusters(y: np.ndarray, prior_means: np.ndarray, spread: float):
    """For each label and cluster, of sd 0.5: the mean of the label's posterior, and its log evidence. And the sd."""
    precision = y.shape[1] / 0.25 + spread**-2
    means = (y.sum(axis=1) / 0.25 + prior_means[:, None] / spread**2) / precision
    marginal = stats.multivariate_normal(np.zeros(y.shape[1]), 0.25 * np.eye(y.shape[1]) + spread**2)
    return means, marginal.logpdf(y - prior_means[:, None, None]), precision**-0.5


@family
def unequal_labels(rng):
    """Each label's prior leans a little its own way. The means are a vector, or scalars with numbered names."""
    count = int(rng.integers(4, 7))
    y = _clusters(rng, count, 8)
    prior_means = rng.normal(0, one_of(rng, 2, 6), count)
    if rng.random() < 0.5:
        names = [f"mu{k}" for k in range(count)]
        mu = pt.stack([pm.Normal(name, mean, 15) for name, mean in zip(names, prior_means, strict=True)])
    else:
        names, mu = [], pm.Normal("mu", prior_means, 15)
    pm.NormalMixture("y", np.full(count, 1 / count), mu, 0.5, observed=y.ravel())
    means, logs, sd = _known_sd_clusters(y, prior_means, 15)
    orders = np.array(list(permutations(range(count))))
    log_masses = logs[np.arange(count), orders].sum(axis=1)
    chosen = np.searchsorted(np.cumsum(special.softmax(log_masses))[:-1], stratified(rng))
    draws = rng.normal(means[np.arange(count), orders[chosen]], sd)
    log_evidence = special.logsumexp(log_masses) - y.size * np.log(count)
    return Truth(dict(zip(names, draws.T, strict=True)) if names else {"mu": draws}, log_evidence) | regression(rng)[1]


@family
def turned_signs(rng):
    """A few directions, none of them a coordinate's, enter squared."""
    size, squared = int(rng.integers(10, 20)), int(rng.integers(2, 6))
    is_squared = np.arange(size) < squared
    plain = poisson(rng, rng.uniform(2, 3.5, size))

    def logs(values):
        return np.where(is_squared[:, None], plain.logs(values**2), plain.logs(values))

    likelihood = Likelihood(lambda name, eta: plain.observe(name, pt.where(is_squared, eta**2, eta)), logs)
    return rotated(rng, "b", likelihood, size, 2.0)[1]


@family
def one_factor(rng):
    """A loading that multiplies every effect, so that all of them change sign together."""
    size = int(rng.integers(10, 150))
    likelihood = one_of(rng, poisson, binomial)(rng, rng.normal(0, 1.3, size))
    likelihood.observe("y", pm.Normal("loading", 0, 1) * pm.Normal("z", shape=size))
    edges = line(0, 2, 8, 800)
    values = middles(edges)

    def log_densities(loading):
        return stats.norm.logpdf(values) + likelihood.logs(loading * values)

    loading, z, log_evidence = hierarchy(rng, np.linspace(-5, 5, 801), stats.norm.logpdf, edges, log_densities)
    return Truth({"loading": loading, "z": z}, log_evidence) | regression(rng)[1]
