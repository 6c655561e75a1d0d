"""A user's PyMC model in place of the twin."""

import numpy as np
import pymc as pm
import pytest

import conjcheck as cc

PRIOR, COUNTS = cc.GammaPoisson(shape=2.5, rate=2.4), np.array([1, 0, 3, 2, 0, 1])
NORMAL, HEIGHTS = cc.NormalInverseGamma(mean=0, kappa=2, shape=3, scale=4), np.array([0.3, -1.2, 2.2, 0.9, 1.4])


def poisson(prior=lambda: pm.Gamma("rate", 2.5, 2.4), y=COUNTS):
    with pm.Model() as model:
        pm.Poisson("y", prior(), observed=y)
    return model


def outcomes(result):
    checks = result.checks()
    return {kind: set(rows["outcome"]) for kind, rows in checks.groupby("kind")}


def test_right_model_passes_every_check():
    with pm.Model() as model:
        pm.Poisson("deaths", pm.Gamma("lam", 2.5, 2.4), observed=pm.Data("counts", COUNTS))
    result = cc.compare_model(PRIOR, model, y=COUNTS, names={"rate": "lam"})
    assert set(outcomes(result)) >= {"density", "map", "predictive"}
    assert set(result.checks()["outcome"]) == {"agree"}


@pytest.mark.parametrize(
    ("model", "part"),
    [
        (lambda: poisson(lambda: pm.Gamma("rate", 2.5, 2.424)), "prior differs"),
        (lambda: poisson(lambda: pm.HalfFlat("rate")), "prior differs"),
        (lambda: poisson(lambda: pm.Uniform("rate", 0, 1.5)), "prior differs"),
        (lambda: poisson(y=COUNTS[1:]), "likelihood differs"),
        (lambda: poisson(lambda: pm.Gamma("rate", 2, 1), COUNTS[1:]), "both differ"),
    ],
)
def test_reason_names_the_part_that_differs(model, part):
    result = cc.compare_model(PRIOR, model(), y=COUNTS, samples=200)
    assert (result.verdict, result.blame) == ("disagree", "model")
    assert part in result.reason


def test_mass_outside_the_exact_support_is_the_models_fault():
    prior = cc.NormalNormal.with_prior(cc.Density("half-normal", sigma=1), noise_sd=1)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[0.2, -0.4])
    assert cc.compare_model(prior, model, y=[0.2, -0.4], samples=200).blame == "model"


def test_a_wrong_constant_is_only_a_note():
    with pm.Model() as model:
        pm.Binomial("y", 5, pm.Beta("p", 2, 3), observed=2)
    (case,) = cc.compare_model(cc.BetaBernoulli(alpha=2, beta=3), model, y=[1, 0, 0, 1, 0]).cases
    assert case["verdict"] == "agree"
    assert f"{np.log(10):.6g}" in case["notes"][0]


@pytest.mark.parametrize(("jacobian", "verdict"), [(True, "agree"), (False, "disagree")])
def test_other_parameters_skip_density_and_map(jacobian, verdict):
    with pm.Model() as model:
        sigma = pm.HalfFlat("sigma")
        pm.Potential("spread", pm.logp(pm.InverseGamma.dist(3, 4), sigma**2) + int(jacobian) * pm.math.log(sigma))
        pm.Normal("y", pm.Normal("mu", 0, sigma / np.sqrt(2)), sigma, observed=HEIGHTS)
    result = cc.compare_model(NORMAL, model, y=HEIGHTS)
    assert (result.verdict, result.blame) == (verdict, None)
    assert outcomes(result)["density"] == outcomes(result)["map"] == {"skipped"}
    assert "other parameters" in result.cases[0]["notes"][0]


def test_weights_may_be_separate_variables():
    x = np.linspace(2, 6, 5)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 2) + pm.Normal("b", 0, 2) * x, 0.5, observed=HEIGHTS)
    prior, names = cc.LinearRegressionKnownNoise(mean=0, cov=4, noise_sd=0.5), {"w[intercept]": "a", "w[x]": "b"}
    assert set(cc.compare_model(prior, model, y=HEIGHTS, x=x, names=names).checks()["outcome"]) == {"agree"}


def test_pymc_dirichlet_with_its_own_transform():
    with pm.Model() as model:
        pm.Categorical("y", pm.Dirichlet("p", np.array([1.0, 2, 3])), observed=[0, 2, 2, 1])
    result = cc.compare_model(cc.DirichletCategorical(alpha=[1, 2, 3]), model, y=[0, 2, 2, 1])
    assert set(result.checks()["outcome"]) == {"agree"}


def test_a_model_of_transformed_data_is_not_failed_on_its_predictions():
    with pm.Model() as model:
        pm.Geometric("trials", pm.Beta("p", 2, 3), observed=COUNTS + 1)
    result = cc.compare_model(cc.BetaGeometric(alpha=2, beta=3), model, y=COUNTS)
    assert (result.verdict, outcomes(result)["predictive"]) == ("agree", {"skipped"})


def test_unknown_variable_is_named():
    with pytest.raises(cc.InputError, match=r"'rate'.*theta"):
        cc.compare_model(PRIOR, poisson(lambda: pm.Gamma("theta", 2.5, 2.4)), y=COUNTS)
