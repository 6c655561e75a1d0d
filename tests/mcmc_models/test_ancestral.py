"""Draws from the joint prior, and the coordinates of given values."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytest
from scipy import stats

from conjcheck.mcmc_models.compile.traced import TracedModel

N = pm.Normal


def values_at(traced, positions):
    found = {}
    for quantity in traced.quantities:
        found[quantity.name] = quantity.value(positions).T.reshape(-1, *map(len, quantity.axes))
    return found


@pytest.fixture(scope="module")
def traced():
    with pm.Model(coords={"arm": list("abc")}) as model:
        mu, tau = N("mu", 3, 2), pm.HalfNormal("tau")
        N("theta", mu, tau, shape=(2, 3))
        pm.Uniform("share", 0, tau)
        pm.Binomial("count", 10, pm.Beta("p", 1, 1))
        pm.NormalMixture("mixed", [0.3, 0.7], [-9, 9], 1)
        pm.Dirichlet("weights", [1, 2, 3])
        pm.VonMises("angle", 3, 0.001)
        pm.ZeroSumNormal("effects", n_zerosum_axes=2, shape=(2, 3))
        pmd.ZeroSumNormal("named", core_dims="arm")
        pm.LKJCholeskyCov("packed", n=3, eta=2, sd_dist=pm.Exponential.dist(1), compute_corr=False)
        pm.LKJCorr("factor", n=3, eta=2, shape=(2, 3, 3))
        pm.AR("series", [0.5], init_dist=N.dist(mu), constant=False, shape=3)
        pm.CustomDist("own", mu, logp=lambda x, mu: -((x - mu) ** 2) / 2, random=lambda mu, rng, size: rng.normal(mu))
        pm.Flat("flat", initval=7)
    return TracedModel(model)


@pytest.fixture(scope="module")
def draws(traced):
    return traced.joint_prior_draws(2_000, np.random.default_rng(0))


def test_each_variable_follows_its_prior_given_its_parents(traced, draws):
    x = values_at(traced, draws)
    uniforms = [
        stats.norm.cdf(x["mu"], 3, 2),
        stats.norm.cdf(x["theta"][:, 1, 2], x["mu"], x["tau"]),
        x["share"] / x["tau"],
        (x["count"] + np.random.default_rng(1).random(2_000)) / 11,
        0.3 * stats.norm.cdf(x["mixed"], -9) + 0.7 * stats.norm.cdf(x["mixed"], 9),
        stats.beta.cdf(x["weights"][:, 2], 3, 3),
        x["angle"] / (2 * np.pi) + 0.5,
        stats.norm.cdf(x["effects"][:, 0, 0], 0, 3**-0.5),
        stats.norm.cdf(x["named"][:, 1], 0, (2 / 3) ** 0.5),
        stats.expon.cdf(np.linalg.norm(x["packed"][:, 3:], axis=1)),
        stats.beta.cdf((1 + x["factor"][:, 1, 2, 0]) / 2, 2.5, 2.5),
        stats.norm.cdf(x["series"][:, 2], x["series"][:, 1] / 2),
        stats.norm.cdf(x["own"], x["mu"]),
    ]
    assert min(stats.kstest(each, "uniform").pvalue for each in uniforms) > 1e-4
    assert (x["flat"] == 7).all()


def test_positions_undo_the_coordinates(traced, draws):
    np.testing.assert_allclose(traced.positions(values_at(traced, draws[:, :50])), draws[:, :50], atol=1e-7)


def test_the_density_in_these_coordinates_is_pymcs(traced, draws):
    traced.confirm(draws[:, :3])
    assert np.isfinite(traced.log_density(draws)).all()


def test_a_prior_that_is_drawn_by_rejection():
    with pm.Model() as model:
        pm.Truncated("x", pm.Wald.dist(1, 1), 0.5, 2)
    traced = TracedModel(model)
    x = values_at(traced, traced.joint_prior_draws(100, np.random.default_rng(0)))["x"]
    low, high = stats.wald.cdf([0.5, 2])
    assert stats.kstest((stats.wald.cdf(x) - low) / (high - low), "uniform").pvalue > 1e-4
