"""What particular models offer, and the priors and data that they refuse."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import conjcheck as cc

COV = np.array([[2, 0.6, 0.3], [0.6, 1, -0.2], [0.3, -0.2, 1.5]])


def test_normal_conditionals_follow_the_precision_matrix():
    joint = cc.MvNormalMvNormal(mean=[1, 2, 3], cov=COV, noise_cov=1, labels=list("abc")).marginal("mu")
    precision, free = np.linalg.inv(COV), np.ix_([0, 2], [0, 2])
    conditional = joint.conditional({"b": 0.5})
    assert conditional.cov() == approx(np.linalg.inv(precision[free]))
    assert conditional.mean() == approx([1, 3] - np.linalg.solve(precision[free], precision[[0, 2], 1]) * (0.5 - 2))
    assert joint.marginal(["c", "a"]).cov() == approx(COV[np.ix_([2, 0], [2, 0])])


def test_student_conditional_is_the_ratio_of_densities():
    joint = cc.NormalInverseWishart(mean=[1, 2, 3], kappa=2, df=6.5, scale=COV).marginal("mu")
    shape, point = COV / 2 / 4.5, [0.3, 2.9, 3.1]
    whole, given = stats.multivariate_t([1, 2, 3], shape, 4.5), stats.t(4.5, 2, np.sqrt(shape[1, 1]))
    assert joint.conditional({1: 2.9}).logpdf([0.3, 3.1]) == approx(whole.logpdf(point) - given.logpdf(2.9))


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        ({"degree": 3}, lambda x: [x, x**2, x**3]),
        ({"basis": "gaussian", "centres": [0, 1], "width": 0.5}, lambda x: [np.exp(-2 * (x - c) ** 2) for c in (0, 1)]),
        (
            {"basis": "sigmoid", "centres": [0, 1], "width": 0.5},
            lambda x: [1 / (1 + np.exp(2 * (c - x))) for c in (0, 1)],
        ),
    ],
)
def test_bases(options, terms):
    x = np.linspace(-1, 2, 15)
    design, y = np.column_stack([np.ones(15), *terms(x)]), np.sin(2 * x)
    wanted = np.linalg.solve(design.T @ design / 0.09 + 2 * np.eye(design.shape[1]), design.T @ y / 0.09)
    result = cc.check(cc.LinearRegressionKnownNoise(mean=0, precision=2, noise_sd=0.3, **options), y=y, x=x)
    assert result.verdict == "agree"
    assert result.posterior.predictive(x=x).mean() == approx(design @ wanted)
    plain = cc.LinearRegressionKnownNoise(mean=0, cov=0.5, noise_sd=0.3, intercept=False)
    assert plain.update(y=y, x=design).mean == approx(wanted)


def test_prior_predictive_before_any_data():
    prior = cc.LinearRegressionKnownNoise(mean=0, precision=2, noise_sd=0.2)
    assert prior.predictive(x=[0, 1]).var() == approx([0.54, 1.04])
    assert prior.predictive(x={"a": 1, "b": 2}).var() == approx(0.04 + (1 + 1 + 4) / 2)


def test_biased_and_unbiased_spreads():
    y = np.random.default_rng(0).normal(size=(9, 2))
    one = cc.NormalGamma.reference().mle(y=y[:, 0])
    assert (one["variance"], one["variance_unbiased"]) == approx((y[:, 0].var(), y[:, 0].var(ddof=1)))
    two = cc.NormalWishart.reference().mle(y=y)
    assert (two["cov[0,1]"], two["cov_unbiased[0,1]"]) == approx((np.cov(y.T, ddof=0)[0, 1], np.cov(y.T)[0, 1]))


def test_reference_priors_give_the_classical_answers():
    y = np.random.default_rng(0).normal(size=(9, 2))
    interval = stats.ttest_1samp(y[:, 0], 0).confidence_interval()
    assert cc.NormalGamma.reference().update(y=y[:, 0]).marginal("mu").interval(0.95) == approx(tuple(interval))
    for model in (cc.NormalWishart, cc.NormalInverseWishart):
        assert model.reference().update(y=y).df == 8
        assert model.reference().log_evidence(y=y) is None
    jeffreys = mpmath.log(mpmath.beta(2.5, 1.5) / mpmath.pi)
    assert cc.BetaBernoulli.reference().log_evidence(y=["yes", "No", "TRUE"]) == approx(float(jeffreys))


def test_textbook_spelling():
    posterior = cc.NormalInverseGamma(mean=0, kappa=1, df=4, variance=3).update(y=[1, 3])
    assert (posterior.df, posterior.variance) == approx((6, (4 * 3 + 2 + 2 / 3 * 2**2) / 6))


def test_labels_are_bound_once():
    prior = cc.DirichletCategorical(alpha={"z": 1, "a": 2, "unseen": 3})
    assert prior.update(y=["a", "a", "z"]).alpha.tolist() == [2, 4, 3]
    columns = cc.DirichletMultinomial(alpha=1).update(y=pd.DataFrame({"b": [1], "a": [5]}))
    assert columns.update(y=pd.DataFrame({"a": [10], "b": [0]})).summary()["mean"].to_dict() == approx(
        {"p[b]": 2 / 18, "p[a]": 16 / 18}
    )


def test_what_does_not_exist_is_missing_with_a_reason():
    row = cc.InverseGammaExponential(shape=0.8, scale=1).summary().loc["scale"]
    assert row[["mean", "sd"]].isna().all() and "too heavy" in row["note"]
    assert cc.BetaBernoulli(alpha=1, beta=1).map() == {"p": None}
    assert cc.InverseGammaExponential(shape=2, scale=1).mle(y=[3], event=[0]) == {"scale": None}
    assert cc.GammaPoisson.with_prior(cc.Density("half-cauchy", sigma=1)).summary()["mean"].isna().all()


def test_missing_values_are_left_out_aloud():
    with pytest.warns(UserWarning, match="missing value: 2"):
        assert cc.GammaPoisson(shape=1, rate=1).update(y=[2, None, np.nan]).rate == 2


def test_interval_prior(pair):
    if not hasattr(pair.model, "from_interval"):
        pytest.skip("only priors on one parameter can be given by an interval")
    prior = pair.model.from_interval([0.1, 0.7], mass=0.9, **pair.model(**pair.prior).given("known"))
    assert prior.distribution.cdf(np.array([0.1, 0.7])) == approx([0.05, 0.95])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: cc.GammaPoisson(shape=-1, rate=1), "shape"),
        (lambda: cc.GammaPoisson(shape=1, rate=np.nan), "rate"),
        (lambda: cc.GammaPoisson(shape=True, rate=1), "shape must be a number"),
        (lambda: cc.MvNormalMvNormal(mean=0, cov=[[1, 2], [2, 1]], noise_cov=1), "cov must be a positive definite"),
        (lambda: cc.MvNormalMvNormal(mean=0, cov=[[1, 0.5], [0, 1]], noise_cov=1), "cov must be a symmetric"),
        (lambda: cc.MvNormalMvNormal(mean=[0, 0], cov=[1, 1, 1], noise_cov=1), "cov has 3 entries"),
        (lambda: cc.WishartMvNormal(df=1.5, scale=1, mu=[0, 0, 0]), "df must be above 2"),
        (lambda: cc.WishartMvNormal(df=50, scale=1, mu=[0] * 21), "limit of 20"),
        (lambda: cc.LinearRegression(mean=0, cov=1, precision=1, shape=1, scale=1), "either cov or precision"),
        (lambda: cc.BetaBinomial(alpha=1, beta=1).update(y=[1, 7], trials=[3, 3]), "row 2: 7 successes"),
        (lambda: cc.BetaBinomial(alpha=1, beta=1).update(y=[1]), "needs trials"),
        (lambda: cc.GammaPoisson(shape=1, rate=1).update(y=[1, 2.5]), "row 2: 2.5 is not a count"),
        (lambda: cc.GammaPoisson(shape=1, rate=1).update(y=[1], exposure=[1, 2]), "exposure has 2 rows"),
        (lambda: cc.GammaPoisson(shape=1, rate=1).update(y=[1], trials=[2]), "takes no trials"),
        (lambda: cc.GammaPoisson(shape=1, rate=1).update(exposure=2), "y is needed"),
        (lambda: cc.GammaPareto(shape=1, rate=1, minimum=2).update(y=[1]), "below the minimum"),
        (lambda: cc.VonMisesVonMises.reference(noise_kappa=1).update(y=[270]), "radians"),
        (lambda: cc.DirichletCategorical(alpha={"a": 1, "b": 1}).update(y=["a", "c"]), "row 2: unknown label 'c'"),
        (lambda: cc.NormalInverseGamma.reference().update(y=[1, 1]).summary(), "improper.*no spread"),
        (
            lambda: cc.LinearRegression.reference().update(y=[1, 3, 2, 5], x=[[i, 2 * i] for i in range(4)]).map(),
            "collinear",
        ),
        (lambda: cc.LinearRegression.reference().update(y=[0.1, 0.4, 0.7, 1], x=[0, 1, 2, 3]).map(), "no spread"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(cc.InputError, match=message):
        action()
