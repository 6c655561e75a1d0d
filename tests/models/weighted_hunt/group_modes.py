"""Groups whose own effect has several modes, given all else."""

import numpy as np
import pymc as pm
from scipy import stats

from tests.models.weighted_hunt import parts
from tests.models.weighted_hunt.parts import PRIORS, effects_beside_a_regression, one_of, regression, rotated, student
from tests.models.weighted_hunt.truth import Truth, family, hierarchy, independent, line, middles


def _conflicting(rng, size: int, split: int) -> parts.Likelihood:
    """Measurements with heavy tails. In the first `split` groups, half of them lie far from the others."""
    y = rng.normal(0, 0.6, (size, 4))
    y[:split, :2] += rng.uniform(5, 12, (split, 1)) * rng.choice([-1, 1], (split, 1))
    return student(y, one_of(rng, 2, 4), 0.6)


@family
def conflicting_measurements(rng):
    size = int(rng.integers(10, 120))
    likelihood = _conflicting(rng, size, int(one_of(rng, 1, 3, size // 2)))
    return effects_beside_a_regression(rng, PRIORS["normal"], 6.0, likelihood, size)


@family
def prior_against_data(rng):
    """Under heavy tails in both, an effect follows either its prior or its one measurement."""
    size = int(rng.integers(10, 150))
    y = rng.normal(0, 1, (size, 1))
    y[: int(rng.integers(1, 6))] += rng.uniform(8, 25)
    return effects_beside_a_regression(rng, PRIORS["student"], 1.0, student(y, 4, rng.uniform(0.4, 1.2)), size)


@family
def spikes_and_slabs(rng):
    """A mixture prior for each effect."""
    size = int(rng.integers(10, 80))
    spike = one_of(rng, 0.05, 0.2)
    likelihood = parts.robust(rng, rng.normal(0, 3, size) * (rng.random(size) < 0.4))
    likelihood.observe("y", pm.NormalMixture("u", [0.6, 0.4], [0, 0], [spike, 3], shape=size))
    edges = line(0, 0.1, 25)
    values = middles(edges)
    log_prior = np.log(0.6 * stats.norm.pdf(values, 0, spike) + 0.4 * stats.norm.pdf(values, 0, 3))
    draws, log_evidence = independent(rng, edges, likelihood.logs(values) + log_prior)
    return Truth({"u": draws}, log_evidence) | regression(rng)[1]


@family
def conflicts_under_a_scale(rng):
    """Which of a group's modes is the heavier depends on the sd of the groups."""
    size = int(rng.integers(10, 60))
    likelihood = _conflicting(rng, size, int(rng.integers(2, 6)))
    likelihood.observe("y", pm.Normal("u", 0, pm.LogNormal("tau", 1.5, 0.15), shape=size))
    edges = line(0, 5, 40, 2000)
    values = middles(edges)
    logs = likelihood.logs(values)
    prior = stats.lognorm(0.15, scale=np.exp(1.5))
    tau, effects, log_evidence = hierarchy(
        rng, np.geomspace(0.3, 12, 301), prior.logpdf, edges, lambda tau: logs + stats.norm.logpdf(values, 0, tau)
    )
    return Truth({"tau": tau, "u": effects}, log_evidence) | regression(rng)[1]


@family
def turned_conflicts(rng):
    """The modes lie along no coordinate."""
    size = int(rng.integers(10, 30))
    return rotated(rng, "b", _conflicting(rng, size, int(rng.integers(1, 4))), size, 6.0)[1]


@family
def phases(rng):
    """Each effect is seen through its sine, and so has a row of modes."""
    size = int(rng.integers(10, 50))
    y = rng.normal(np.sin(rng.normal(0, 2, size)), 0.25)
    likelihood = parts.Likelihood(
        lambda name, eta: pm.Normal(name, eta, 0.25, observed=y),
        lambda values: stats.norm.logpdf(y[:, None], values, 0.25),
    )
    return effects_beside_a_regression(rng, PRIORS["normal"], rng.uniform(1, 2.5), likelihood, size, np.sin)


@family
def a_light_far_mode(rng):
    """One group has a far mode with about a hundredth of its mass, and so most of its variance."""
    size = int(rng.integers(10, 200))
    y = rng.normal(0, 0.1, (size, 6))
    y[rng.integers(size), :3] += rng.uniform(14, 19)
    return effects_beside_a_regression(rng, PRIORS["normal"], 5.0, student(y, 4, 0.5), size)


@family
def modes_in_pairs(rng):
    """Each group has two effects, and the data see their sum and their difference."""
    size = int(rng.integers(5, 16))
    likelihood = _conflicting(rng, 2 * size, int(rng.integers(1, 4)))
    turn = np.kron(np.eye(size), np.array([[1, 1], [1, -1]]) / np.sqrt(2))
    likelihood.observe("y", turn @ pm.Normal("u", 0, 6, shape=2 * size))
    edges = line(0, 5, 50)
    values = middles(edges)
    draws, log_evidence = independent(rng, edges, likelihood.logs(values) + stats.norm.logpdf(values, 0, 6))
    return Truth({"u": draws @ turn}, log_evidence)
