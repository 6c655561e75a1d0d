"""A bare log density wherever a PyMC model goes."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import conjcheck as cc
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.mcmc_models.engines.registry import ENGINES


def density(x):
    """The log of a Gamma(3, 2), and an independent Normal(1, 0.5)."""
    return 3 * x[0] - 2 * np.exp(x[0]) - 2 * (x[1] - 1) ** 2


def gradient(x):
    return np.array([3 - 2 * np.exp(x[0]), 4 * (1 - x[1])])


MODEL = cc.LogDensity(density, ["log_rate", "mu"], gradient)
MEANS, SDS = [special.digamma(3) - np.log(2), 1], [special.polygamma(1, 3) ** 0.5, 0.5]


def outcomes(result):
    return {check["quantity"]: check["outcome"] for check in result.cases[0]["checks"] if check["kind"] == "density"}


@pytest.mark.parametrize("slope", [gradient, None])
def test_it_is_solved_sampled_and_judged(slope):
    result = cc.check(cc.LogDensity(density, ["log_rate", "mu"], slope), samples=1000)
    assert (result.verdict, result.cases[0]["error"]) == ("agree", None), result.reason
    assert list(result.summary()["mean"]) == approx(MEANS, abs=1e-4)
    assert outcomes(result)["gradient"] == ("agree" if slope else "skipped")


def test_a_wrong_gradient_is_laid_on_the_model():
    result = cc.check(cc.LogDensity(density, MODEL.names, lambda x: gradient(x) * [1, 1.1]), samples=200)
    assert (result.verdict, result.blame) == ("disagree", "model") and "gradient for mu" in result.reason


def test_draws_from_elsewhere_are_judged():
    rng = np.random.default_rng(0)
    draws = {"log_rate": np.log(rng.gamma(3, 1 / 2, (4, 1000))), "mu": rng.normal(1, 0.5, (4, 1000))}
    assert cc.check(MODEL, draws=draws).verdict == "agree"
    result = cc.check(MODEL, draws=draws | {"mu": draws["mu"] + 0.2})
    assert (result.verdict, result.blame) == ("disagree", None)
    assert outcomes(result) == {"density": "skipped", "model": "skipped"}


def test_it_is_a_target_with_vectors():
    target = cc.target(cc.LogDensity(lambda x: -x @ x / 2, ["a", "b[0]", "b[1]"]), tolerance=1e-3)
    x = target.initial(5, 0)
    values = target.constrain(x)
    assert values["b"].shape == (5, 2) and target.unconstrain(values) == approx(x)
    assert target.value_and_grad(x)[1] == approx(-x, abs=1e-6) and target.prior_transform is None
    assert target.posterior.marginal("b[1]").cdf(1) == approx(stats.norm.cdf(1), abs=1e-3)
    cc.testing.assert_samples(target, lambda draws, seed: np.random.default_rng(seed).normal(size=(4, draws, 3)))


@pytest.mark.parametrize("sampler", ["pymc", "metropolis", "slice", "smc", "advi"])
def test_pymcs_engines_sample_it(sampler):
    positions = ENGINES[sampler].run(cc.target(MODEL)._inner, SamplingPlan(1, 1000, 0, 0)).positions[0]
    # Over three Monte Carlo errors of Metropolis, which is the slowest.
    assert positions.mean(axis=0) == approx(MEANS, abs=0.2) and positions.std(axis=0) == approx(SDS, rel=0.25)


def test_jax_engines_need_a_density_that_jax_can_trace():
    pytest.importorskip("blackjax")
    result = cc.check(MODEL, sampler="blackjax")
    assert result.verdict == "inconclusive" and "JAX cannot trace this log density" in result.reason


def test_from_a_file(cli, cases_from):
    Path("t.csv").write_text("y\n1\n2\n6\n")
    Path("m.py").write_text(
        "import conjcheck as cc\n"
        "fixed = cc.LogDensity(lambda x: -(x[0] - 2) ** 2, ['mu'])\n"
        "def model(table):\n"
        "    y = table['y'].to_numpy()\n"
        "    return cc.LogDensity(lambda x: -((y - x[0]) ** 2).sum() / 2, ['mu'])\n"
        "broken = cc.LogDensity(lambda x: x[3], ['mu'])\n"
    )
    for arguments, mean in ((["--model", "m.py:fixed"], 2), (["t.csv", "--model", "m.py"], 3)):
        assert cases_from("exact", *arguments)[0]["exact"]["parameters"]["mu"]["mean"] == approx(mean, abs=1e-4)
    message = cli("check", "--model", "m.py:broken", status=2).stderr
    assert "raised IndexError" in message and "at mu=0" in message
    assert "no prior to give advice on" in cli("prior", "--model", "m.py:fixed", status=2).stderr
