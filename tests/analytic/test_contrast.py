"""Contrasts against closed forms and mpmath."""

import mpmath
import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import betaln

import conjcheck as cc


def beta(alpha, beta):
    return cc.BetaBinomial(alpha=alpha, beta=beta)


@pytest.mark.parametrize("shapes", [(14, 151, 30, 134), (1, 0.5, 0.5, 20.5), (3000, 9e5, 0.5, 40), (2, 0.5, 7, 0.5)])
def test_probability_greater_is_the_finite_sum(shapes):
    a, b, c, d = shapes
    i = np.arange(a)
    expected = np.exp(betaln(c + i, b + d) - np.log(b + i) - betaln(1 + i, b) - betaln(c, d)).sum()
    effect = cc.contrast(beta(a, b), beta(c, d))
    assert effect.probability_greater == approx(expected, abs=1e-8)
    assert [effect.marginal(name).sf(1) for name in ("ratio", "odds_ratio")] == approx([expected] * 2, abs=1e-8)


@pytest.mark.parametrize("shapes", [(14, 151, 30, 134), (0.5, 10.5, 0.5, 30.5), (10.5, 0.5, 1, 1)])
@pytest.mark.parametrize("name", ["difference", "ratio", "odds_ratio"])
def test_two_betas_against_mpmath(shapes, name):
    a, b, c, d = shapes
    marginal = cc.contrast(beta(a, b), beta(c, d)).marginal(name)
    levels = [0.025, 0.5, 0.975]
    for level, t in zip(levels, marginal.ppf(levels), strict=True):
        bound = {"difference": lambda y, t=t: y + t, "ratio": lambda y, t=t: y * t}.get(
            name, lambda y, t=t: t * y / (1 - y + t * y)
        )

        def integrand(y, bound=bound):
            x = min(max(float(bound(y)), 0), 1)
            return stats.beta.cdf(x, a, b) * y ** (c - 1) * (1 - y) ** (d - 1) / mpmath.beta(c, d)

        cuts = sorted({0, 0.1, 0.2, 0.4, 1, *(cut for cut in (-t, 1 - t, 1 / t) if 0 < cut < 1)})
        assert float(mpmath.quad(integrand, cuts, maxdegree=4)) == approx(level, abs=1e-7)


@pytest.mark.parametrize(("a", "b", "c", "d"), [(30, 100, 12, 70), (0.5, 3, 2.5, 1e6), (4e6, 1e7, 9e6, 2e7)])
def test_a_ratio_of_rates_is_a_beta_prime(a, b, c, d):
    ratio = cc.contrast(cc.GammaPoisson(shape=a, rate=b), cc.GammaPoisson(shape=c, rate=d)).marginal("ratio")
    exact, levels = stats.betaprime(a, c, scale=d / b), np.array([1e-6, 0.025, 0.5, 0.975])
    assert ratio.ppf(levels) == approx(exact.ppf(levels), rel=1e-6)
    assert (ratio.mean(), ratio.std()) == approx((exact.mean(), exact.std()), rel=1e-6)
    assert ratio.pdf(exact.median()) == approx(exact.pdf(exact.median()), rel=1e-6)
    many = exact.rvs(3000, random_state=0)
    assert ratio.cdf(many) == approx(exact.cdf(many), abs=1e-7)
    assert ratio.sf(many) == approx(exact.sf(many), abs=1e-7)


def test_the_table_for_many_points_keeps_a_cusp():
    difference = cc.contrast(beta(0.5, 10.5), beta(0.5, 30.5)).marginal("difference")
    points = np.append(difference.rvs(1000, 0), [0, 1e-9, -1e-7, -2, 2])
    assert difference.cdf(points)[-300:] == approx(difference.cdf(points[-300:]), abs=1e-7)


def test_moments_of_an_odds_ratio_exist_only_where_they_should():
    table = cc.contrast(beta(3, 1.5), beta(4, 9)).summary()
    assert table["mean"].to_list() == approx([3 / 4.5 - 4 / 13, 3 / 4.5 * 12 / 3, 3 / 0.5 * 9 / 3], rel=1e-6)
    assert np.isnan(table["sd"]["odds_ratio"]) and "too heavy" in table["note"]["odds_ratio"]
    assert cc.contrast(beta(3, 4), beta(1, 9)).summary()["mean"].isna().to_list() == [False, True, True]


def test_means():
    first, second = cc.NormalNormal(mean=1e6 + 1, sd=1e-3, noise_sd=1), cc.NormalNormal(mean=1e6, sd=2, noise_sd=1)
    exact = stats.norm(1, np.hypot(1e-3, 2))
    assert cc.contrast(first, second).marginal("difference").interval(0.95) == approx(exact.interval(0.95), abs=1e-7)
    # Two t's on one degree of freedom differ by a Cauchy, and so is the ratio of two centred normals.
    cauchy = cc.NormalGamma(mean=0, kappa=1, shape=0.5, rate=0.5)
    assert cc.contrast(cauchy, cauchy).marginal("difference").cdf(7) == approx(stats.cauchy.cdf(7, 0, 2), abs=1e-8)
    centred = cc.contrast(*(cc.NormalNormal(mean=0, sd=sd, noise_sd=1) for sd in (3, 1)))
    assert list(centred.summary().index) == ["difference"]
    assert centred.marginal("ratio").cdf([-4, 1]) == approx(stats.cauchy.cdf([-4, 1], 0, 3), abs=1e-8)


def test_a_mixture_with_modes_far_apart():
    parts, other = [beta(400, 3600), beta(7000, 3000)], beta(2, 2)
    for sign, (first, second) in ((1, (cc.Mixture(parts, [1, 2]), other)), (-1, (other, cc.Mixture(parts, [1, 2])))):
        # Beta(2, 2) has the CDF 3p² − 2p³.
        chances = [3 * part.distribution.moment(2) - 2 * part.distribution.moment(3) for part in parts]
        expected = np.average(chances, weights=[1, 2])
        assert cc.contrast(first, second).probability_greater == approx(0.5 + sign * (expected - 0.5), abs=1e-7)


def test_refusals():
    spike, line = cc.GammaPoisson(shape=0.001, rate=5), cc.LinearRegressionKnownNoise(mean=[0, 0], cov=1, noise_sd=1)
    for arguments, message in (
        ((spike, spike), "pile up"),
        ((beta(1, 1), spike), "p in both"),
        ((line, line), r"one of: w\[intercept\], w\[x\]"),
        ((cc.GammaPoisson.reference(), spike), "improper"),
        ((beta(1, 1), 0.3), "expected a posterior"),
    ):
        with pytest.raises(cc.InputError, match=message):
            cc.contrast(*arguments)
    assert cc.contrast(line, line, parameter="w[x]").probability_greater == approx(0.5)
    other = cc.GammaPoisson(shape=3, rate=5)
    assert cc.contrast(spike, other).probability_greater == approx(stats.beta.sf(0.5, 0.001, 3), abs=1e-8)
