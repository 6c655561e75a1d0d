"""Each kind of draws gets its own error bars."""

import numpy as np
import pytest
from scipy import stats

import conjcheck as cc
from conjcheck.testing import assert_agrees
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.error_bars import ErrorBars
from tests.models.draws import real_samplers
from tests.models.draws.scenarios import chains

NORMAL = {"x": stats.norm()}


@pytest.mark.parametrize("sampler", real_samplers.SAMPLERS)
@pytest.mark.parametrize(("power", "verdict"), [(1, "agree"), (real_samplers.WRONG_POWER, "disagree")])
def test_real_samplers(sampler, power, verdict):
    for draws, options in real_samplers.SAMPLERS[sampler](np.random.default_rng(0), power).values():
        result = cc.compare(real_samplers.POSTERIOR, draws, **options)
        assert result.verdict == verdict, result.reason


def ess_of_mean(draws, **options):
    return cc.compare(NORMAL, {"x": draws}, **options).checks().set_index("statistic")["ess"]["mean"]


def test_walkers_that_move_together_are_worth_less():
    rng = np.random.default_rng(0)
    walkers = np.sqrt(0.05) * rng.normal(size=2000) + np.sqrt(0.95) * rng.normal(size=(32, 2000))
    assert ess_of_mean(walkers, kind="ensemble") == pytest.approx(2000 / (0.05 + 0.95 / 32), rel=0.2)


def test_short_chains_that_never_move_are_worth_a_draw_each():
    draws = np.repeat(np.random.default_rng(0).normal(size=(1024, 1)), 20, axis=1)
    assert ess_of_mean(draws) == pytest.approx(1024, rel=0.01)
    assert_agrees(NORMAL, {"x": draws})


def test_many_chains_that_still_drift_have_not_mixed():
    draws = np.random.default_rng(0).normal(size=(1024, 50)) + np.linspace(-0.6, 0.6, 50)
    assert "R-hat" in cc.compare(NORMAL, {"x": draws}).reason


@pytest.mark.parametrize("options", [{}, {"kind": "independent"}])
def test_resampled_draws_are_worth_no_more_than_their_source(options):
    rng = np.random.default_rng(0)
    draws = rng.choice(rng.normal(size=2000), 40_000)
    assert 1000 < ess_of_mean(draws, **options) < 2000
    assert_agrees(NORMAL, {"x": draws}, **options)


def weighted(proposal, size=8000):
    draws = proposal.rvs(size, random_state=0)
    return draws, stats.norm.logpdf(draws) - proposal.logpdf(draws)


def test_importance_weights():
    draws, log_weights = weighted(stats.t(4, 0.5, 2))
    result = assert_agrees(NORMAL, {"x": draws}, log_weights=log_weights)
    assert result.summary().loc["x", ["mcmc_mean", "mcmc_sd"]].tolist() == pytest.approx([0, 1], abs=0.05)
    assert_agrees(NORMAL, {"x": draws, "w": np.exp(log_weights)}, weights="w")
    assert cc.compare(NORMAL, {"x": draws}, log_weights=0.8 * log_weights).verdict == "disagree"
    draws[0], log_weights[0] = np.nan, -np.inf
    assert_agrees(NORMAL, {"x": draws}, log_weights=log_weights)


def test_nested_sampling_errs_more_in_a_parameter_that_follows_the_likelihood():
    """An ideal run on a standard normal in 60 dimensions, under a prior that is uniform on a ball."""
    size, live, count, z = 60, 100, 5500, []
    for seed in range(100):
        shrinkage = np.cumsum(np.random.default_rng(seed).exponential(1 / live, (1, count)), axis=1)
        radius = 12 * np.exp(-shrinkage / size)
        values = {"radius": radius, "direction": np.zeros((1, count, size - 1))}
        bars = ErrorBars(Drawn(values, "independent", -(radius**2) / 2 - np.arange(count) / live))
        z.append(
            (bars.mean(radius) - stats.chi.mean(size)) / stats.chi.std(size) * bars.size_of_mean(radius).ess ** 0.5
        )
    assert np.std(z) == pytest.approx(1, abs=0.25)


def test_wild_weights_get_no_verdict():
    draws, log_weights = weighted(stats.norm(0, 0.3))
    assert cc.compare(NORMAL, {"x": draws}, log_weights=log_weights).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log_weights": np.zeros(7)}, "one weight for each draw"),
        ({"log_weights": np.full(100, np.nan)}, "must be finite"),
        ({"log_evidence": -3.2}, "estimate and its standard error"),
        ({"kind": "walkers"}, "unknown kind"),
        ({"sd_resolution": 5}, "at most 1.0"),
        ({"resolutoin": 0.1}, "Did you mean 'resolution'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.compare(NORMAL, {"x": np.linspace(-1, 1, 100)}, **options)


def test_evidence_that_is_not_known_is_skipped():
    draws = {"x": np.random.default_rng(0).normal(size=(4, 500))}
    assert "no evidence" in assert_agrees(NORMAL, draws, log_evidence=(-3, 0.1)).cases[0]["notes"][0]


@pytest.mark.parametrize("copies", [1, 8])
def test_transposed_draws_get_a_hint(copies):
    rng = np.random.default_rng(0)
    with pytest.raises(cc.InputError, match="transpose"):
        cc.compare(NORMAL, {"x": np.vstack([chains(rng) for _ in range(copies)]).T})


COV = [[2, 1.2], [1.2, 1]]


@pytest.mark.parametrize(
    ("truth", "right", "wrong"),
    [
        (stats.poisson(3), lambda g, n: g.poisson(3, n), lambda g, n: g.poisson(3.3, n)),
        (stats.cauchy(1, 2), lambda g, n: 1 + 2 * g.standard_cauchy(n), lambda g, n: 1 + 2 * g.standard_t(1.3, n)),
        (stats.norm([0, 5], 2), lambda g, n: g.normal([0, 5], 2, (*n, 2)), lambda g, n: g.normal([0, 5.4], 2, (*n, 2))),
        (
            stats.multivariate_normal([0, 1], COV),
            lambda g, n: g.multivariate_normal([0, 1], COV, n),
            lambda g, n: g.normal([0, 1], [2**0.5, 1], (*n, 2)),
        ),
        (
            stats.multivariate_t([0, 0], COV, 4),
            lambda g, n: g.multivariate_normal([0, 0], COV, n) / np.sqrt(g.chisquare(4, (*n, 1)) / 4),
            lambda g, n: g.multivariate_normal([0, 0], COV, n) / np.sqrt(g.chisquare(4, (*n, 2)) / 4),
        ),
        (stats.dirichlet([2, 3, 4]), lambda g, n: g.dirichlet([2, 3, 4], n), lambda g, n: g.dirichlet([3, 4.5, 6], n)),
    ],
)
def test_scipy_distributions_are_a_truth(truth, right, wrong, tmp_path):
    rng = np.random.default_rng(0)
    assert_agrees({"x": truth}, {"x": right(rng, (4, 1000))}).save(tmp_path)
    assert cc.compare({"x": truth}, {"x": wrong(rng, (4, 1000))}).verdict == "disagree"


def test_separate_truths_say_nothing_of_dependence():
    x = np.random.default_rng(0).normal(size=(4, 1000))
    assert_agrees({"x": stats.norm(), "y": stats.lognorm(0.5)}, {"x": x, "y": np.exp(x / 2)})
