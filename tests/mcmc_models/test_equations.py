"""Differential equations on a tape, against their closed forms."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from conjcheck.mcmc_models.compile.traced import TracedModel
from tests.models.judges.weighted import forced

TIMES = np.array([0.5, 1, 2, 4, 8])
LEVELS = np.array([0.3, 0.5, 0.45, 0.3, 0.1])


def two_compartments(state, _, rates):
    return [-rates[0] * state[0], rates[0] * state[0] - rates[1] * state[1]]


def log_joint(log_absorption, log_elimination):
    """By Bateman's function."""
    absorption, elimination = np.exp(log_absorption)[..., None], np.exp(log_elimination)[..., None]
    levels = absorption * (np.exp(-elimination * TIMES) - np.exp(-absorption * TIMES)) / (absorption - elimination)
    log_prior = stats.norm.logpdf(log_absorption) + stats.norm.logpdf(log_elimination, -1)
    return log_prior + stats.norm.logpdf(LEVELS, levels, 0.05).sum(axis=-1)


@pytest.fixture(scope="module")
def model():
    equation = pm.ode.DifferentialEquation(two_compartments, TIMES, n_states=2, n_theta=2, t0=0)
    with pm.Model() as model:
        rates = [pm.LogNormal("absorption", 0, 1), pm.LogNormal("elimination", -1, 1)]
        pm.Normal("y", equation(y0=[1, 0], theta=rates)[:, 1], 0.05, observed=LEVELS)
    return model


def test_the_density_and_its_gradient_in_a_batch_with_a_stiff_point(model):
    points = np.c_[np.random.default_rng(0).normal(size=(2, 20)), [12, -1]]
    evaluated = TracedModel(model).value_and_gradient(["absorption", "elimination"])(points)
    np.testing.assert_allclose(evaluated[0], log_joint(*points), rtol=1e-6, atol=1e-5)
    for axis, step in enumerate(1e-5 * np.eye(2)[..., None]):
        slopes = (log_joint(*(points + step)) - log_joint(*(points - step))) / 2e-5
        np.testing.assert_allclose(evaluated[1 + axis], slopes, rtol=1e-3, atol=0.02)


def test_the_posterior(model):
    logs = np.linspace(-4, 4, 1601)
    masses = np.exp(log_joint(logs[:, None], logs + 0.001)).sum(axis=1)
    cdf = (np.cumsum(masses) - masses / 2) / masses.sum()
    solution = forced(model)
    assert np.abs(solution.marginal("absorption").cdf(np.exp(logs)) - cdf).max() < solution.error <= 0.02
    assert abs(solution.log_evidence() - np.log(masses.sum() * 0.005**2)) < solution.log_evidence_error < 0.1


def test_slopes_that_depend_on_the_time_and_a_start_that_is_unknown():
    equation = pm.ode.DifferentialEquation(
        lambda y, t, rate: -rate[0] * t * y[0], TIMES, n_states=1, n_theta=1, t0=0.25
    )
    with pm.Model() as model:
        first, rate = pm.Flat("first"), pm.Flat("rate")
        pm.Potential("total", equation(y0=[first], theta=[rate]).sum())
    first, rate = points = np.random.default_rng(0).uniform(0.1, 1, (2, 6))
    expected = (first * np.exp(-rate * (TIMES[:, None] ** 2 - 0.25**2) / 2)).sum(axis=0)
    np.testing.assert_allclose(TracedModel(model).log_density(points)[0], expected, rtol=1e-6)
