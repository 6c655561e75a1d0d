"""The verdict on anyone's draws."""

import re

import arviz_base
import numpy as np
import pytest
from scipy import stats

import conjcheck as cc
from conjcheck.testing import assert_agrees
from tests.models.draws.scenarios import FUNNEL, MEAN, RATE, SCENARIOS, normal, through


@pytest.fixture
def rates():
    return np.random.default_rng(0).gamma(198, 1 / 281, (4, 2000))


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios(name):
    scenario = SCENARIOS[name]
    result = cc.compare(scenario.posterior, scenario.draws(np.random.default_rng(0)))
    if "0.9" in name:
        assert result.verdict != "disagree"
    else:
        assert (result.verdict, result.blame) == (("agree", None) if scenario.is_correct else ("disagree", None))


@pytest.mark.parametrize("lag_one", [-0.9, 0.45])
def test_an_error_of_the_stated_resolution_seldom_agrees(lag_one):
    rng = np.random.default_rng(0)
    stated = cc.compare(MEAN, normal(rng, lag_one))
    for fault in ({"shift": stated.resolution}, {"stretch": 1 + stated.sd_resolution}):
        assert sum(bool(cc.compare(MEAN, normal(rng, lag_one, **fault))) for _ in range(20)) <= 3


def test_antithetic_chains_claim_no_more_than_was_tested():
    rng = np.random.default_rng(0)
    assert not any(cc.compare(MEAN, normal(rng, -0.97, stretch=1.1)) for _ in range(10))
    # Squares of an AR(1) series have autocorrelation rho², and so this many effective draws.
    ess = 10_000 * (1 - 0.9**2) / (1 + 0.9**2)
    result = cc.compare(MEAN, normal(rng, -0.9))
    assert result.resolution < 0.06 and result.sd_resolution == pytest.approx(6 / np.sqrt(2 * ess), rel=0.25)


def test_heavy_tails_hide_part_of_a_wrong_sd():
    rng = np.random.default_rng(0)
    light, heavy = (cc.compare({"x": law}, {"x": law.rvs((4, 2000), rng)}) for law in (stats.norm(), stats.t(3)))
    assert heavy.sd_resolution > 1.3 * light.sd_resolution


@pytest.mark.parametrize("demand", [{"resolution": 0.03}, {"sd_resolution": 0.02}])
def test_either_resolution_may_be_demanded(rates, demand):
    result = cc.compare(RATE, {"rate": rates}, **demand)
    assert result.verdict == "inconclusive"
    asked = int(re.search(r"([\d,]+) draws per chain", result.reason)[1].replace(",", ""))
    assert_agrees(RATE, {"rate": np.random.default_rng(1).gamma(198, 1 / 281, (4, asked))}, **demand)


@pytest.mark.parametrize(
    ("spoil", "words", "size"),
    [
        (lambda d, mean, sd: d + 0.3 * sd, r"rate is too high by ([\d.]+) ± 0.01 sd\.", 0.3),
        (lambda d, mean, sd: d - 0.1 * sd * (d > 0.2 * sd), r"rate is too low by ([\d.]+) ± 0.01 sd\.", 0.1),
        (lambda d, mean, sd: mean + 0.7 * (d - mean), r": the sd of rate is too small by ([\d.]+) ± [\d.]+%\.", 30),
    ],
)
def test_reason_gives_the_simplest_fault_with_its_size(spoil, words, size):
    draws = spoil(np.random.default_rng(0).gamma(8, 1, (4, 2500)), 8, 8**0.5)
    result = cc.compare(cc.GammaPoisson(shape=8, rate=1), {"rate": draws})
    assert float(re.search(words, result.reason)[1]) == pytest.approx(size, rel=0.2)


def test_a_shift_has_one_sign_and_is_no_wrong_spread():
    draws = np.random.default_rng(0).gamma(8, 1, (4, 2500)) + 0.3 * 8**0.5
    checks = cc.compare(cc.GammaPoisson(shape=8, rate=1), {"rate": draws}).checks()
    failed = checks.query("outcome == 'disagree' and statistic != 'shape'").dropna(subset="z")
    assert len(failed) > 2 and (failed["z"] > 0).all() and "spread" not in set(failed["statistic"])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda z: z + np.arange(50, 54)[:, None],
        lambda z: z + np.arange(3, 7)[:, None],
        lambda z: np.sort(z, axis=1) * 9,
        lambda z: np.vstack([z[:3], np.full((1, 2000), 30.0)]),
        lambda z: np.random.default_rng(1).choice(z.ravel(), (1, 4000)) + 100,
        lambda z: np.tile(z[:1], (4, 1)) + 8,
    ],
)
def test_a_gross_error_disagrees_however_the_chains_mix(spoil):
    draws = spoil(np.random.default_rng(0).normal(size=(4, 2000)))
    assert cc.compare({"x": stats.norm()}, {"x": draws}).verdict == "disagree"


@pytest.mark.parametrize("lag_one", [0.95, 0.99, 0.9999])
def test_slow_correct_chains_are_asked_for_more_draws(lag_one):
    for seed in range(5):
        result = cc.compare(MEAN, normal(np.random.default_rng(seed), lag_one))
        assert result.verdict == "inconclusive"
        assert int(re.search(r"([\d,]+) draws per chain", result.reason)[1].replace(",", "")) > 2500


def changed(values, where, new):
    values[where] = new
    return values


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda d: changed(d, (1, 5), np.nan), "NaN"),
        (lambda d: changed(d, (1, 5), -0.1), "outside"),
        (lambda d: changed(d, (1, 5), 0), "most extreme draw"),
        (lambda d: changed(d, (1, 5), np.inf), "most extreme draw"),
        (lambda d: changed(d, (1, 5), 1e6), "most extreme draw"),
        (lambda d: changed(d, 2, 0.7), "chain 3 is stuck"),
        (lambda d: changed(d, 2, d[0]), "copies"),
        (lambda d: changed(d, 2, d[0, ::-1]), "copies"),
        (lambda d: changed(d, 2, d[0] + 1e-9), "move together"),
        (lambda d: np.tile(d[:, :200], 10), "more than once"),
        (lambda d: np.sort(d, axis=1), "not mixed"),
        (lambda d: d.round(2), "too few digits"),
        (lambda d: d[:, :100], "draws per chain would settle it"),
        (lambda d: d[:, :3], "too short"),
    ],
)
def test_spoilt_draws_never_agree(rates, spoil, reason):
    result = cc.compare(RATE, {"rate": spoil(rates)})
    assert result.verdict != "agree"
    assert not result
    assert reason in result.reason


def test_draws_far_past_every_quantile_disagree(rates):
    assert cc.compare(RATE, {"rate": 3 * rates}).verdict == "disagree"


def test_borderline_result_says_how_many_draws_would_settle_it():
    z = np.random.default_rng(0).normal(size=(4, 2500))
    result = cc.compare(RATE, {"rate": through(RATE.marginal("rate"), z - z.mean() + 0.041)})
    assert result.verdict == "inconclusive"
    assert "borderline" in result.reason and "draws per chain" in result.reason


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "posterior",
    [
        cc.BetaBernoulli(alpha=20.01, beta=0.01),
        cc.BetaBernoulli(alpha=0.01, beta=20.01),
        cc.GammaPoisson(shape=0.001, rate=20.001),
        cc.DirichletMultinomial(alpha=[10.05, 0.05, 3.05, 0.05]),
    ],
    ids=repr,
)
def test_draws_that_round_to_an_edge_are_legal(posterior, dtype):
    draws = {name: values.astype(dtype) for name, values in posterior.sample((4, 2500), 0).items()}
    assert_agrees(posterior, draws)


def test_a_wall_at_the_edge_of_the_floats_is_caught():
    draws = np.random.default_rng(0).beta(20.01, 0.01, 40_000)
    walled = draws[draws < 1][:8000].reshape(4, -1)
    assert cc.compare(cc.BetaBernoulli(alpha=20.01, beta=0.01), {"p": walled}).verdict == "disagree"


def test_angles_may_lie_on_any_turn():
    draws = np.random.default_rng(0).vonmises(3.1, 9, (4, 2000))
    posterior = cc.VonMisesVonMises(mean=3.1, kappa=9, noise_kappa=1)
    assert_agrees(posterior, {"mu": draws % (2 * np.pi)})
    assert cc.compare(posterior, {"mu": draws + 0.1}).verdict == "disagree"


def test_data_tree_is_matched_by_label_and_name():
    posterior = cc.DirichletCategorical(alpha={"a": 2, "b": 30, "c": 9})
    values = np.random.default_rng(0).dirichlet([9, 2, 30], (4, 1000))
    tree = arviz_base.from_dict({"posterior": {"theta": values}}, dims={"theta": ["k"]}, coords={"k": list("cab")})
    assert_agrees(posterior, tree, names={"p": "theta"})
    with pytest.raises(cc.InputError, match="theta"):
        cc.compare(posterior, tree)


def test_other_spreads_are_converted():
    draws = FUNNEL.sample((4, 1000), 0)
    assert_agrees(FUNNEL, {"mu": draws["mu"], "sigma": draws["variance"] ** 0.5})
    assert_agrees(FUNNEL, {"mu": draws["mu"], "tau": 1 / draws["variance"]}, names={"variance": lambda d: 1 / d["tau"]})


def test_failure_message_explains_itself(rates):
    with pytest.raises(AssertionError, match=r"(?s)disagree.*rate is too high.*GammaPoisson.*mcmc_mean.*did not pass"):
        assert_agrees(RATE, {"rate": rates * 1.03})


def test_control_withholds_a_verdict_when_the_exact_side_is_at_fault(monkeypatch, rates):
    monkeypatch.setattr(cc.GammaPoisson, "_sample", lambda self, size, rng: {"rate": rng.gamma(190, 1 / 281, size)})
    assert cc.compare(RATE, {"rate": rates}).verdict == "inconclusive"
