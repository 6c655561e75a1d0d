"""Functions of the parameters, rankings and borrowed priors, against closed forms and quadrature."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

import conjcheck as cc
from conjcheck.analytic.core.expressions import Scope, evaluate, written
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.derived import Derived
from conjcheck.analytic.questions.best import of_independent
from conjcheck.analytic.questions.borrowing import borrow, elir

VARIABLES = [Variable("a", Support.REAL), Variable("1|g", Support.REAL), Variable("w", Support.REAL, ("x y", "2-1"))]
VALUES = {"a": 2.0, "1|g": 3.0, "w[x y]": 5.0, "w[2-1]": 7.0}
SHARES = cc.DirichletCategorical(alpha=[3, 4, 5], labels=["a", "b", "c"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-a^2", -4),
        ("2 ** -a", 0.25),
        ("a ^ 1|g ^ a", 512),
        ("(a ^ 1|g) ^ a", 64),
        ("w[2-1] - w[x y] - a", 0),
        ("w[2-1] − (w[x y] − a)", 4),
        ("12 / a / 1|g", 2),
        ("12 / (a × 1|g)", 2),
        ("sum(w) + max(w) * min(a, 1)", 19),
        ("mean(log(exp(w)))", 6),
        ("invlogit(logit(1 / w[x y]))", 0.2),
    ],
)
def test_arithmetic_and_its_text(text, value):
    scope = Scope(VARIABLES)
    expression = scope.scalar(scope.tokens(text))
    assert evaluate(expression, VALUES) == approx(value)
    assert evaluate(scope.scalar(scope.tokens(written(expression))), VALUES) == approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exp(rat)", "unknown parameter 'rat'. Did you mean 'rate'"),
        ("expp(rate)", "unknown function 'expp'. Did you mean 'exp'"),
        ("print(rate)", "unknown function"),
        ("rate.real", "unknown parameter 'real'"),
        ("log(rate, 2)", "one argument"),
        ("rate +", "found the end"),
        ("(rate", r"expected \)"),
        ("2 * 3", "uses no parameter"),
        ("log(rate - 1)", "no finite value in 70% of the posterior"),
        ("(" * 300, "may have 200"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(cc.InputError, match=message):
        cc.GammaPoisson(shape=6, rate=7).derive(text)


@pytest.mark.parametrize(
    ("posterior", "text", "truth", "basis"),
    [
        (cc.GammaPoisson(shape=6, rate=7), "1 / rate", stats.invgamma(6, scale=7), "exact"),
        (cc.BetaBinomial(alpha=0.5, beta=9), "p / (1 - p)", stats.betaprime(0.5, 9), "exact"),
        (cc.NormalNormal(mean=1, sd=0.5, noise_sd=1), "exp(-mu)", stats.lognorm(0.5, scale=1 / np.e), "exact"),
        (cc.NormalNormal(mean=1, sd=1, noise_sd=1), "mu ^ 2", stats.ncx2(1, 1), "weighted"),
        (SHARES, "p[a] + p[b]", stats.beta(7, 5), "weighted"),
        (SHARES, "p[a] / (p[b] + p[c])", stats.betaprime(3, 9), "weighted"),
    ],
)
def test_the_stated_error_holds_and_survives_storing(posterior, text, truth, basis):
    found, levels = posterior.derive(text), special.ndtr(np.linspace(-4, 4, 333))
    assert found.basis == basis and found.error < (1e-5 if basis == "exact" else 0.01)
    for each in (found, Derived.from_state(found.state())):
        assert np.abs(each.cdf(truth.ppf(levels)) - levels).max() <= each.error == found.error
        assert (each.mean(), each.std()) == approx((truth.mean(), truth.std()), rel=1e-4 if basis == "exact" else 0.02)


def test_a_moment_that_does_not_exist_is_not_given():
    line = cc.LinearRegression.reference().update(x=np.arange(200), y=np.arange(200) + 50 + np.sin(np.arange(200)))
    # The slope is a thousand sds from zero, and a Student t with 198 degrees of freedom looks normal.
    for text in ("w[intercept] / w[x]", "exp(w[x])"):
        assert np.isnan(line.derive(text).mean())
    inverse = cc.GammaPoisson(shape=1.9, rate=1).derive("1 / rate")
    assert np.isnan(inverse.var()) and inverse.mean() == approx(1 / 0.9, rel=1e-3)


def test_a_point_mass_is_kept():
    found = cc.NormalNormal(mean=0.5, sd=1, noise_sd=1).derive("max(mu, 0)")
    assert found.cdf([-1e-9, 0, 1]) == approx([0, *stats.norm.cdf([-0.5, 0.5])], abs=found.error)


def test_best_against_quadrature():
    arms = [stats.beta(121, 881), stats.beta(141, 861), stats.beta(3, 20)]
    found = of_independent(arms)
    greatest = integrate.quad(lambda x: 1 - np.prod([arm.cdf(x) for arm in arms]), 0, 1, points=[0.1, 0.15, 0.2])[0]
    for i, arm in enumerate(arms):
        others = arms[:i] + arms[i + 1 :]
        chance = integrate.quad(
            lambda x, a=arm, o=others: a.pdf(x) * o[0].cdf(x) * o[1].cdf(x), 0, 1, points=[0.1, 0.2]
        )
        assert found.probability[i] == approx(chance[0], abs=found.error + 1e-8) and found.error < 1e-5
        assert found.expected_loss[i] == approx(greatest - arm.mean(), abs=1e-6)


@pytest.mark.parametrize(
    ("parts", "inverse_link", "information"),
    [
        ([cc.BetaBinomial(alpha=12, beta=36), cc.BetaBinomial(alpha=1, beta=1)], special.expit, lambda p: p * (1 - p)),
        ([cc.GammaPoisson(shape=20, rate=10), cc.GammaPoisson(shape=3, rate=1)], np.exp, lambda rate: rate),
        ([cc.NormalNormal(mean=m, sd=s, noise_sd=2) for m, s in ((0, 0.4), (1, 2))], np.asarray, lambda mu: 0.25),
    ],
)
def test_elir_is_the_expected_ratio_of_informations(parts, inverse_link, information):
    mixture, step = cc.Mixture(parts, [0.8, 0.2]), 0.002
    theta = inverse_link(np.arange(-16, 16, step))
    logs = mixture.distribution.logpdf(theta) + np.log(np.gradient(theta, step))
    ratios = -np.gradient(np.gradient(logs, step), step) / information(theta)
    inner = slice(2000, -2000)
    assert elir(mixture) == approx(step * (np.exp(logs) * ratios)[inner].sum(), rel=2e-3)


def test_a_conjugate_marginal_is_borrowed_as_itself():
    prior = borrow(stats.beta(11, 32), cc.BetaBinomial(alpha=1, beta=1), 0, "a test")
    assert [(part.alpha, part.beta) for part in prior.components] == [approx((11, 32), rel=2e-3)]
    assert prior.ess == approx(43, rel=2e-3)
