"""Plans against sums over every outcome, and against the textbook formulas for a normal mean."""

from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import conjcheck as cc
from conjcheck.analytic.distributions.combined import DIFFERENCE, ODDS_RATIO, RATIO, Combined
from conjcheck.analytic.distributions.ladder import Ladder
from conjcheck.analytic.questions.trapezoid import Beta, Gamma, QuickContrast


def chances(prior, **options):
    return cc.plan(prior, **options).summary()["probability"].to_list()


@pytest.mark.parametrize(
    ("question", "lower", "upper", "threshold"),
    [("p > 0.3", 0.3, 1, 0.95), ("0.4 > p", 0, 0.4, 0.9), ("0.2 < p < 0.5", 0.2, 0.5, 0.8), ("p > 0.99", 0.99, 1, 0.9)],
)
def test_one_arm_with_binary_outcomes(cases_from, question, lower, upper, threshold):
    asked = ("--question", question, "--threshold", threshold, "--n", "5,20,40", "--truth", "0.3,0.5")
    (case,) = cases_from("plan", "--model", "beta-binomial", "--prior", "mean=0.2, n=10", *asked)
    assert [(row["n"], row["truth"]) for row in case["plan"]] == [(n, t) for n in (5, 20, 40) for t in (0.3, 0.5, None)]
    for row in case["plan"]:
        n, y = row["n"], np.arange(row["n"] + 1)
        wins = stats.beta.cdf(upper, 2 + y, 8 + n - y) - stats.beta.cdf(lower, 2 + y, 8 + n - y) >= threshold
        masses = stats.betabinom.pmf(y, n, 2, 8) if row["truth"] is None else stats.binom.pmf(y, n, row["truth"])
        assert row["probability"] == approx(masses @ wins, abs=1e-12)
        assert row["least"] == (y[wins][0] if wins.any() else None)


def test_one_arm_with_counts():
    y = np.arange(2000)
    wins = stats.gamma.sf(1.5, 2 + y, scale=1 / 13.5) >= 0.95
    expected = [stats.poisson.pmf(y, 25) @ wins, stats.nbinom.pmf(y, 2, 1 / 13.5) @ wins]
    assert chances(cc.GammaPoisson(shape=2, rate=1), question="rate > 1.5", n=12.5, truth=2) == approx(expected)


def test_a_prior_that_is_not_conjugate():
    def mass(y, lower=0):
        rates = np.linspace(lower, 20, 20_001)
        return integrate.simpson(stats.lognorm.pdf(rates, 0.5) * stats.poisson.pmf(y, 4 * rates), x=rates)

    least = next(y for y in range(50) if mass(y, 1) / mass(y) >= 0.9)
    prior = cc.GammaPoisson.with_prior(cc.Density("lognormal", mu=0, sigma=0.5))
    expected = [stats.poisson.sf(least - 1, 8), 1 - sum(map(mass, range(least)))]
    assert chances(prior, question="rate > 1", threshold=0.9, n=4, truth=2) == approx(expected, abs=1e-7)


def test_normal_outcomes():
    flat = cc.NormalNormal.reference(noise_sd=2)
    found = chances(flat, question="difference > 0", threshold=0.975, n=64, truth=[0, 1], control_truth=0)
    assert found == approx([0.025, stats.norm.cdf(0.5 * 32**0.5 - stats.norm.isf(0.025))], abs=1e-8)
    # So far a lower limit leaves the one-sided test.
    edge = stats.norm.isf(0.05)
    assert chances(flat, question="-9 < mu < 1", n=16, truth=0) == approx([stats.norm.cdf(2 - edge)], abs=1e-8)
    # The posterior mean is 0.8 of the sample's plus 0.2, with an sd of √0.2.
    least = (edge * 0.2**0.5 - 0.2) / 0.8
    expected = [stats.norm.sf(least, 0.5, 0.5), stats.norm.sf(least, 1, 1.25**0.5)]
    assert chances(cc.NormalNormal(mean=1, sd=1, noise_sd=2), question="mu > 0", n=16, truth=0.5) == approx(expected)


def test_assurance_for_two_normal_arms():
    treated, control = cc.NormalNormal(mean=1, sd=1, noise_sd=2), cc.NormalNormal(mean=0, sd=0.5, noise_sd=2)
    # Before the data, a posterior mean has the prior's variance less the posterior's.
    after = 1 / (1 + 4) + 1 / (4 + 2)
    expected = stats.norm.sf(stats.norm.isf(0.05) * after**0.5, 1, (1.25 - after) ** 0.5)
    found = chances(treated, control_prior=control, question="difference > 0", n=16, allocation=2)
    assert found == approx([expected], abs=1e-8)


@pytest.mark.parametrize(
    ("question", "lower", "upper"), [("difference > 0.05", 0.05, 1), ("-0.3 < difference < 0.3", -0.3, 0.3)]
)
def test_two_arms_with_binary_outcomes(question, lower, upper):
    y, z, p = np.arange(25)[:, None, None], np.arange(13)[:, None], (np.arange(4000) + 0.5) / 4000
    inside = stats.beta.cdf(p + upper, 1 + y, 25 - y) - stats.beta.cdf(p + lower, 1 + y, 25 - y)
    wins = (inside * stats.beta.pdf(p, 3 + z, 19 - z)).mean(axis=-1) >= 0.9
    y, z = y.ravel(), z.ravel()
    expected = [
        stats.binom.pmf(y, 24, 0.45) @ wins @ stats.binom.pmf(z, 12, 0.3),
        stats.betabinom.pmf(y, 24, 1, 1) @ wins @ stats.betabinom.pmf(z, 12, 3, 7),
    ]
    arms = {"control_prior": cc.BetaBinomial(alpha=3, beta=7), "allocation": 2, "truth": 0.45, "control_truth": 0.3}
    found = chances(cc.BetaBinomial(alpha=1, beta=1), question=question, threshold=0.9, n=24, **arms)
    assert found == approx(expected, abs=1e-8) and min(expected) > 0.01


def test_two_arms_with_counts():
    y = np.arange(150)
    wins = stats.betaprime.cdf(0.9, y[:, None] + 0.5, y + 0.5) >= 0.95
    result = cc.plan(cc.GammaPoisson.reference(), question="ratio < 0.9", n=100, truth=0.15, control_truth=0.3)
    expected = stats.poisson.pmf(y, 15) @ wins @ stats.poisson.pmf(y, 30)
    assert result.summary()["probability"].to_list() == approx([expected], abs=1e-8)
    assert "no assurance" in result.cases[0]["notes"][0]


def test_the_quick_contrast_is_the_general_one_wherever_it_answers():
    rng, answered = np.random.default_rng(0), 0
    declined = SimpleNamespace(cdf=lambda d: np.nan)
    for i in range(200):
        (a, b, c, e), is_beta = 10 ** rng.uniform(-0.5, 3.5, 4), i % 5 < 3
        operation = (DIFFERENCE, RATIO, ODDS_RATIO, DIFFERENCE, RATIO)[i % 5]
        x, y = (stats.beta(*own) if is_beta else stats.gamma(own[0], scale=1 / own[1]) for own in ((a, b), (c, e)))
        d = operation.combine(*(each.ppf(rng.uniform(0.02, 0.98)) for each in (x, y)))
        family = Beta if is_beta else Gamma
        found = QuickContrast(family(a, b), family(c, e), operation, lambda: declined).cdf(d)
        if not np.isnan(found):
            answered += 1
            assert found == approx(Combined(Ladder(x), Ladder(y), operation).cdf(d), abs=1e-7)
    assert 100 < answered < 200


def test_two_large_arms():
    y = np.arange(201)
    # With whole parameters, one beta exceeds another as often as a hypergeometric count is small.
    wins = stats.hypergeom.cdf(y[:, None], 402, y[:, None] + y + 1, 201) >= 0.975
    expected = [stats.binom.pmf(y, 200, 0.4) @ wins @ stats.binom.pmf(y, 200, 0.3), wins.mean()]
    asked = {"question": "difference > 0", "threshold": 0.975, "n": 200, "truth": 0.4, "control_truth": 0.3}
    assert chances(cc.BetaBinomial(alpha=1, beta=1), **asked) == approx(expected, abs=1e-8)


def test_a_plan_is_reported_and_stored(cli, tmp_path):
    flags = ("--question", "odds_ratio > 1", "--n", "10,20", "--truth", "0.2,0.6", "--control-truth", 0.2)
    priors = ("--model", "beta-bernoulli", "--prior", "Beta(1, 1)", "--control-prior", "Beta(2, 8)")
    output = cli("plan", *priors, *flags, "--out", "plan").stdout
    (case,) = cc.load("plan").cases
    shown = f"{case['plan'][-2]['probability']:.3f}"
    assert shown in output and shown in case["methods"] and "alpha=2, beta=8" in case["methods"]
    assert shown in (tmp_path / "plan/report.md").read_text() and "<img" in (tmp_path / "plan/report.html").read_text()
    cli("report", "plan")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": None}, "needs a question"),
        ({"n": 2.5}, "whole number of trials"),
        ({"n": 0}, "not a positive number"),
        ({"truth": 30}, "from 0 to 1"),
        ({"question": "rate > 1"}, "unknown parameter 'rate'"),
        ({"control_truth": 0.2}, "about a contrast"),
        ({"question": "ratio > 1", "truth": 0.3}, "control-truth"),
        ({"question": "ratio > 1", "n": 10**6}, "outcomes of a control arm"),
        ({"question": "ratio > 1", "control_prior": cc.GammaPoisson.reference()}, "model too"),
        ({"prior": cc.NormalGamma.reference()}, "normal-normal"),
        ({"prior": cc.GammaPoisson.reference(), "question": "rate > 1"}, "give truth"),
        ({"sizes": 3}, "unknown option"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.plan(**{"prior": cc.BetaBinomial(alpha=1, beta=1), "question": "p > 0.3", "n": 20} | options)


def test_a_prior_without_a_table(cli):
    priors = ("--model", "beta-binomial", "--prior", "mean=0.2, n=20", "--prior", "Beta(1, 1)")
    output = cli("prior", *priors, "--question", "p > 0.3").stdout
    assert "as much as 20 trials" in output and "as much as 2 trials" in output and "Posterior" not in output
    assert f"P(p > 0.3) is {stats.beta.sf(0.3, 4, 16):.3f}" in output
    assert "give DATA" in cli("prior", *priors, "--y", "events", status=2).output


def test_a_plans_summary_keeps_its_columns():
    result = cc.plan(cc.BetaBinomial(alpha=1, beta=1), question="ratio < 1", n=[20, 40], truth=0.1, control_truth=0.3)
    assert list(result.summary()) == ["n", "truth", "probability", "control_n", "control_truth"]
