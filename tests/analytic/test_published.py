"""Published answers, and faults that other libraries have shipped."""

import json

import mpmath
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import conjcheck as cc
from conjcheck.analytic.distributions.elliptical import Elliptical


def digits(found, certified):
    certified = np.array(certified, dtype=float)
    return -np.log10(np.max(np.abs(np.array(found) - certified) / np.abs(certified)) + 1e-17)


def nist(shared, name):
    entry = json.loads((shared / "nist_certified.json").read_text())["regression"][name]
    table = pd.read_csv(shared / entry["file"])
    return entry, table, cc.LinearRegression.reference(degree=entry["design"]["degree"])


@pytest.mark.parametrize(("name", "least"), [("Norris", 10), ("Longley", 10), ("Filip", 7), ("Wampler4", 7)])
def test_nist_regressions(shared, name, least):
    entry, table, prior = nist(shared, name)
    x, df = entry["design"]["predictors"], entry["residual_df"]
    summary = prior.update(y=table.y, x=table[x]).summary().iloc[:-1]
    assert digits(summary["mean"], entry["coefficients"]) >= least
    assert digits(summary["sd"] / np.sqrt(df / (df - 2)), entry["coefficient_sd"]) >= least - 0.5
    for seed in range(5):
        shuffled = table.sample(frac=1, random_state=seed)
        assert digits(prior.update(y=shuffled.y, x=shuffled[x]).mean, entry["coefficients"]) >= least - 0.5


def test_filip_row_by_row(shared):
    entry, table, model = nist(shared, "Filip")
    for y, x in table.to_numpy():
        model = model.update(y=y, x=x)
    assert digits(model.mean, entry["coefficients"]) >= 6.5


def test_filip_survives_storage_between_batches(shared, cli, cases_from):
    entry, table, _ = nist(shared, "Filip")
    table[:41].to_csv("a.csv", index=False)
    table[41:].to_csv("b.csv", index=False)
    cli(
        "exact", "a.csv", "--model", "linear-regression", "--prior", "reference", "--degree", 10, "--y", "y", "--x", "x"
    )
    (case,) = cases_from("exact", "b.csv", "--prior-from", "conjcheck-report/results.json", "--y", "y", "--x", "x")
    assert digits(case["exact"]["posterior"]["mean"], entry["coefficients"]) >= 6.5


def test_numacc4(shared):
    y = pd.read_csv(shared / "nist_numacc4.csv").y
    assert digits(np.sqrt(cc.NormalInverseGamma.reference().mle(y=y)["variance_unbiased"]), 0.1) >= 8


def test_newcomb(shared):
    mu = cc.NormalInverseGamma.reference().update(y=pd.read_csv(shared / "newcomb.csv").y).marginal("mu")
    assert mu.interval(0.95) == approx((23.571, 28.854), abs=5e-4)


def test_placenta_previa_table(shared):
    table = pd.read_csv(shared / "placenta_previa_published.csv")
    first, *others = (cc.BetaBinomial(alpha=m * n, beta=(1 - m) * n) for m, n in table.iloc[:, :2].to_numpy())
    (case,) = cc.check_prior(first, y=[437], trials=[980], alternatives=others).cases
    rows = [row for row in case["prior_check"]["sensitivity"] if row["name"] == "yours" or "alternative" in row["name"]]
    found = [[row["parameters"]["p"][key] for key in ("median", "lower", "upper")] for row in rows]
    assert np.array(found) == approx(table.iloc[:, 2:].to_numpy(), abs=5.5e-4)


def test_asthma():
    posterior = cc.GammaPoisson(shape=3, rate=5).update(y=[3], exposure=[2])
    assert (posterior.shape, posterior.rate) == (6, 7)
    assert posterior.marginal("rate").sf(1) == approx(0.30, abs=0.005)


@pytest.mark.parametrize("events", [0, 5, 600, 100_000])
def test_generalised_inverse_gaussian_against_bessel_functions(events):
    shape, scale, exposure = 3.5, 1.4, max(events, 10) * 0.8
    prior = cc.InverseGammaPoisson(shape=shape, scale=scale)

    def integral(order):
        bessel = mpmath.besselk(order, 2 * mpmath.sqrt(scale * exposure), maxprec=10**5)
        return 2 * mpmath.mpf(scale / exposure) ** (order / 2) * bessel

    order = mpmath.mpf(events - shape)
    mean = prior.update(y=[events], exposure=[exposure]).summary()["mean"]["rate"]
    assert mean == approx(float(integral(order + 1) / integral(order)), rel=1e-9)
    constant = mpmath.mpf(exposure) ** events / mpmath.factorial(events) * scale**shape / mpmath.gamma(shape)
    evidence = float(mpmath.log(constant * integral(order)))
    assert prior.log_evidence(y=[events], exposure=[exposure]) == approx(evidence, abs=1e-8)


def test_rate_is_not_read_as_scale():
    rate = cc.GammaPoisson(shape=2, rate=3).update(y=[2, 3, 1, 4]).marginal("rate")
    assert (rate.mean(), rate.var()) == approx((1.714286, 0.244898), abs=1e-6)


def test_map_has_no_jacobian():
    summary = cc.check(cc.BetaBinomial(alpha=2, beta=2), y=[1], trials=[6]).summary()
    assert summary.loc["p", ["map", "mcmc_map"]].tolist() == approx([0.25, 0.25])


def test_mode_on_the_boundary():
    row = cc.BetaBinomial(alpha=0.5, beta=0.5).update(y=[0], trials=[3]).summary().loc["p"]
    assert row["map"] == 0
    assert "unbounded at 0" in row["note"]


def test_wishart_update_inverts_the_scale():
    posterior = cc.NormalWishart(mean=0, kappa=1, df=4, scale=1).update(y=[[1, 0], [0, 2], [2, 1]])
    assert posterior.summary()["mean"].iloc[2:].tolist() == approx([1.875, 0.125, 1.875])


def test_wishart_density():
    model = cc.WishartMvNormal(df=5, scale=[[2, 0.5], [0.5, 1]], mu=0)
    assert model.logpdf(precision=[[6, 1], [1, 4]]) == approx(-6.300615, abs=1e-6)


def test_simplex_draws_are_not_skewed():
    result = cc.check(cc.DirichletMultinomial(alpha=1), y=[[3, 1, 0]])
    assert result.verdict == "agree"
    assert (result.summary()["sd"] ** 2).tolist() == approx([0.030612, 0.025510, 0.015306], abs=1e-6)


def test_tiny_dirichlet_weights_draw_no_nan():
    draws = cc.DirichletCategorical(alpha=[0.001, 0.002, 0.001]).sample(20_000, 0)["p"]
    assert draws.mean(axis=0) == approx([0.25, 0.5, 0.25], abs=0.02)


def test_multivariate_t_is_scaled():
    t = Elliptical(np.zeros(2), np.linalg.cholesky([[2, 0.6], [0.6, 1]]), "ab", df=10)
    assert t.cov() == approx(np.array([[2.5, 0.75], [0.75, 1.25]]))
    assert np.cov(t.rvs(100_000, 0).T) == approx(t.cov(), abs=0.06)


def test_sequential_regression_keeps_the_covariance():
    prior = cc.LinearRegressionKnownNoise(mean=0, cov=10, noise_sd=1)
    assert prior.update(x=[1, 2], y=[1, 2]).update(x=[3, 4], y=[2, 4]).mean == approx([0.038445, 0.884238], abs=1e-6)


def test_exponential_predictive():
    predictive = cc.GammaExponential(shape=5, rate=2).predictive()
    assert (predictive.mean(), predictive.pdf(1)) == approx((0.5, 0.219479), abs=1e-6)


def test_one_rate_serves_the_whole_exposure():
    assert cc.GammaPoisson(shape=5, rate=2).predictive(exposure=10).var() == approx(150)


def test_sums_of_squares_do_not_cancel():
    assert cc.NormalInverseGamma(mean=1e9, kappa=1, shape=2, scale=1).update(y=1e9 + np.r_[-1, 0, 1]).scale == 2


def test_missing_values_are_not_zeros(shared, cli):
    model = ("--model", "normal-inverse-gamma", "--prior", "reference")
    output = cli("exact", shared / "palmer_penguins.csv", *model, "--y", "body_mass_g").stdout
    assert all(text in output for text in ("4,201.75", "342 observations", "2 rows with a missing value"))
