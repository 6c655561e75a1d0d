"""Hard targets, the further engines, geometries, and samplers side by side."""

import sys

import numpy as np
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from pytest import approx

import conjcheck as cc
from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.validation.catalogue.hard import HARD

PRIOR, COUNTS = cc.GammaPoisson(shape=2, rate=1), [1, 0, 3, 2]


def exact_draws(scale=1.0):
    """From Gamma(8, 5), as logs whose spread is multiplied by `scale`."""

    def run(target, plan):
        logs = np.log(np.random.default_rng(plan.seed).gamma(8, 1 / 5, (plan.chains, plan.draws, 1)))
        return Chains(logs.mean() + scale * (logs - logs.mean()), 0, 0.5, 1000)

    return run


@pytest.mark.parametrize("name", [name for name, hard in HARD.items() if hard.closed_form is not None])
def test_a_closed_form_is_the_posterior_of_its_model(name):
    """PyMC's density, without a Jacobian, is the closed form's times a constant."""
    model, exact = HARD[name].model, HARD[name].closed_form
    draws, plain = exact.sample(5, np.random.default_rng(0)), remove_value_transforms(model)
    logp = plain.compile_logp(mode="FAST_COMPILE")
    points = [{key: values[i] for key, values in draws.items()} for i in range(5)]
    gaps = np.array([logp(point) - exact.log_posterior(point) for point in points])
    assert gaps == approx(np.full(5, exact.log_evidence() or 0.0), abs=1e-4)


@pytest.mark.parametrize(
    "name", [name for name, hard in HARD.items() if hard.closed_form is not None and "high" not in name]
)
def test_marginals_are_those_of_the_joint_draws(name):
    target = cc.target(name)
    cc.testing.assert_samples(target, lambda draws, seed: target.posterior.sample((4, draws), seed), kind="independent")


def test_published_moments_of_hard_targets():
    funnel, banana = (cc.target(name).posterior.summary()["sd"] for name in ("funnel", "banana"))
    assert (funnel["x[0]"], banana["y"]) == approx((np.exp(9 / 4), np.sqrt(19)), rel=1e-6)
    assert cc.target("separated-modes").posterior.marginal("x").cdf(0) == approx(0.3, abs=1e-6)
    # posteriordb's reference draws.
    assert cc.target("eight-schools").posterior.summary().loc[["mu", "tau"], "mean"].tolist() == approx(
        [4.41, 3.60], abs=0.1
    )


def test_a_missed_mode_is_a_finding(cases_from):
    (case,) = cases_from("suite", "--hard", "--only", "separated-modes", "--jobs", 1, status=3)
    assert [(run["careful"], run["verdict"] == "agree") for run in case["runs"]] == [(False, False), (True, False)]
    assert case["runs"][0]["gradients"] > 4000 and case["runs"][0]["geometry"] == "natural"
    assert "have not mixed" in case["reason"] and case["remedy"]["kind"] == "mode"


@pytest.mark.parametrize("sampler", ["numpyro", "blackjax", "smc"])
def test_further_samplers_agree(sampler):
    result = cc.check(PRIOR, y=COUNTS, sampler=sampler, geometry="natural", samples=1500)
    assert result.verdict == "agree", result.reason
    assert result.cases[0]["mcmc"]["geometry"] == "natural" and ENGINES[sampler].title in result.cases[0]["methods"]


def test_smc_is_not_started_in_a_thousand_dimensions(cases_from):
    (case,) = cases_from("suite", "--hard", "--only", "high-dim", "--sampler", "smc", "--jobs", 1, status=3)
    assert "dimensions for SMC" in case["reason"] and not case["runs"]


def test_advi_finds_the_normal_that_is_nearest():
    target = cc.target(cc.NormalNormal(mean=0, sd=1, noise_sd=1), y=[1.0])
    positions = ENGINES["advi"].run(target._inner, SamplingPlan(2, 5000, 0, 0)).positions
    assert (positions.mean(), positions.std()) == approx((0.5, 0.5**0.5), abs=0.1)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "blackjax", None)
    with pytest.raises(cc.InputError, match=r"pip install .*\[jax\]"):
        cc.check(PRIOR, y=COUNTS, sampler="blackjax")


def test_samplers_side_by_side(cli, monkeypatch, tmp_path):
    for name, scale in (("slice", 1), ("advi", 0.7)):
        monkeypatch.setitem(ENGINES, name, ENGINES[name]._replace(run=exact_draws(scale)))
    (tmp_path / "y.csv").write_text("y\n1\n0\n3\n2")
    stated = "check", "y.csv", "--y", "y", "--model", "gamma-poisson", "--prior", "Gamma(2, 1)", "--geometry", "natural"
    cli(*stated, "--sampler", "slice", "--sampler", "advi", "--jobs", 1, status=1)
    right, narrow = cc.load("conjcheck-report").cases
    assert [[run["verdict"] for run in case["runs"]] for case in (right, narrow)] == [["agree"], ["disagree"] * 2]
    assert narrow["runs"][0]["sd_error"] == approx(-0.3, abs=0.03)
    first, second = (tmp_path / "conjcheck-report/report.md").read_text().split("Last run, where there were several", 1)
    assert "| gamma-poisson | verdict | agree | **disagree** |" in first and "| verdict |  | **disagree** |" in second


def test_what_no_sampler_changes_is_said_once(cli, monkeypatch, tmp_path):
    for name in ("slice", "metropolis"):
        monkeypatch.setitem(ENGINES, name, ENGINES[name]._replace(run=exact_draws()))
    (tmp_path / "y.csv").write_text("arm,y\nold,1\nold,0\nold,3\nold,2\nnew,2\nnew,2\nnew,1\nnew,1\nnew,\n")
    stated = "check", "y.csv", "--y", "y", "--model", "gamma-poisson", "--prior", "Gamma(2, 1)", "--geometry", "natural"
    flags = "--by", "arm", "--versus", "old", "--sampler", "slice", "--sampler", "metropolis", "--jobs", 1
    assert "Rows left out for a missing value: 1." in cli(*stated, *flags).stdout
    report = (tmp_path / "conjcheck-report/report.md").read_text()
    assert report.count("The probability that rate is greater in new than in old is 0.5") == 1
    assert report.count("| new vs old | 0.5") == 1


def test_divergences_are_told_even_if_the_draws_agree(monkeypatch):
    def run(target, plan):
        return exact_draws()(target, plan)._replace(divergences=7)

    monkeypatch.setitem(ENGINES, "slice", ENGINES["slice"]._replace(run=run))
    (case,) = cc.check(PRIOR, y=COUNTS, sampler="slice", geometry="natural").cases
    assert case["verdict"] == "agree" and "7 divergences" in case["reason"] and "7 divergences" in case["methods"]
