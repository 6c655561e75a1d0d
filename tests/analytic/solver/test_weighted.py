"""Weighted solutions against closed forms, sums over all states, and quadratures written here."""

import itertools
import json

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import conjcheck as cc
from conjcheck.analytic.core.progress import reporting_to
from conjcheck.analytic.solver import clock
from conjcheck.analytic.solver.eliminators.laplace.tuning import Trials
from conjcheck.analytic.solver.integrators.importance.weights import pareto_k
from conjcheck.analytic.solver.plan import Request
from conjcheck.analytic.solver.solution import StoredSolution
from conjcheck.front_ends.registry import open_model
from conjcheck.front_ends.solving import solve_model
from tests.models import simulated
from tests.models.judges.weighted import assert_covered, cdf_gaps, forced, nested_plans

pytestmark = pytest.mark.xdist_group("weighted")
SHAPES = np.linspace(1.5, 6, 30)


def coupled_gammas():
    """Logs of gammas, turned so that no coordinate is independent of the others, and none is Gaussian."""
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 30)))[0]
    with pm.Model() as model:
        logs = pm.Deterministic("logs", turn @ pm.Normal("x", 0, 1e3, shape=30))
        pm.Potential("gammas", SHAPES * logs - pt.exp(logs))
    return model


@pytest.fixture(scope="module")
def gammas():
    return cc.solve(coupled_gammas(), tolerance=0.02)


def test_a_skewed_posterior_of_thirty_dimensions(gammas):
    evidence = special.gammaln(SHAPES).sum() + 30 * stats.norm.logpdf(0, 0, 1e3)
    assert_covered(gammas, {f"logs[{k}]": stats.loggamma(shape) for k, shape in enumerate(SHAPES)}, evidence)
    assert gammas.marginal("logs[0]").mean() == pytest.approx(special.digamma(1.5), abs=4 * gammas.ess**-0.5)


def test_its_draws_are_fresh_and_independent(gammas):
    draws = gammas.sample(2000, seed=1)["logs"]
    assert np.unique(draws[:, 0]).size == 2000
    assert stats.kstest(draws[:, 0], stats.loggamma(1.5).cdf).pvalue > 1e-3
    np.testing.assert_array_equal(gammas.sample(3, seed=2)["x"], gammas.sample(3, seed=2)["x"])


def test_it_is_stored_whole(gammas):
    stored = StoredSolution.from_state(json.loads(json.dumps(gammas.state(), allow_nan=False)))
    for name in ("basis", "error", "ess", "pareto_k", "log_evidence_error"):
        assert getattr(stored, name) == getattr(gammas, name)
    assert stored.cdf_error("x[3]") == gammas.cdf_error("x[3]")


def small_groups(groups):
    """Four trials each, mostly all failures or all successes: the plain Laplace approximation is far off."""
    rng = np.random.default_rng(0)
    counts = rng.binomial(4, special.expit(rng.normal(0, 4, groups)))
    with pm.Model() as model:
        pm.Binomial("y", 4, logit_p=pm.HalfNormal("tau", 5) * pm.Normal("z", shape=groups), observed=counts)
    tau, z = np.linspace(0.5, 15, 600), np.linspace(-8, 8, 1601)
    chances = stats.binom.pmf(np.arange(5)[:, None, None], 4, special.expit(tau[:, None] * z)) @ stats.norm.pdf(z) / 100
    logs = np.log(chances[counts]).sum(axis=0) + stats.halfnorm.logpdf(tau, scale=5)
    edges = np.r_[tau, 2 * tau[-1] - tau[-2]] - (tau[1] - tau[0]) / 2
    return model, stats.rv_histogram((special.softmax(logs), edges)), special.logsumexp(logs) + np.log(tau[1] - tau[0])


def test_groups_that_are_mostly_all_or_nothing():
    model, tau, evidence = small_groups(60)
    solution = forced(model)
    assert_covered(solution, {"tau": tau}, evidence)
    assert "nodes for each of 60 groups" in solution.method


def test_weights_that_are_poor_but_look_confident_are_refused(monkeypatch):
    monkeypatch.setattr(Trials, "_cheapest", lambda self, ladder, best: best)
    with pytest.raises(cc.Unsolvable, match=r"too uneven to trust|far from a Gaussian"):
        forced(small_groups(200)[0], planner=nested_plans)


def test_the_neck_of_a_funnel():
    y, sds = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.HalfCauchy("tau", 5), shape=8)
        # So many degrees of freedom are a normal, but not one that the solver can recognise.
        pm.StudentT("y", nu=1e7, mu=theta, sigma=sds, observed=y)
    edges = np.r_[0, np.geomspace(1e-3, 1e3, 3000)]
    tau = (edges[1:] + edges[:-1]) / 2
    logs = stats.norm.logpdf(y, 0, np.hypot(tau[:, None], sds)).sum(axis=1) + stats.halfcauchy.logpdf(tau, scale=5)
    truth = stats.rv_histogram((np.exp(logs) * np.diff(edges), edges), density=False)
    solution = forced(model)
    assert "Laplace" in solution.method
    assert_covered(solution, {"tau": truth}, special.logsumexp(logs, b=np.diff(edges)))
    assert solution.marginal("tau").cdf(truth.ppf(0.01)) == pytest.approx(0.01, rel=0.3)


def test_a_hidden_markov_chain_against_the_sum_over_all_paths():
    y, moves = np.array([0.1, -0.4, 2.2, 1.7, 2.5, 0.3, 1.1, 2.0]), np.array([[0.8, 0.2], [0.3, 0.7]])
    with pm.Model() as model:
        s = pm.Bernoulli("s", 0.5, shape=3 * 8).reshape((3, 8))
        pm.Potential("moves", pt.log(2 * pt.as_tensor(moves)[s[:, :-1], s[:, 1:]]))
        pm.Normal("y", 2 * s, pm.Uniform("sd", 0.999, 1.001), observed=np.tile(y, (3, 1)))
    paths = np.array(list(itertools.product([0, 1], repeat=8)))
    chances = 0.5 * moves[paths[:, :-1], paths[:, 1:]].prod(axis=1) * stats.norm.pdf(y, 2 * paths).prod(axis=1)
    solution = cc.solve(model, tolerance=0.02)
    assert "forward algorithm" in solution.method
    truths = {f"s[{8 + t}]": stats.bernoulli(chances @ paths[:, t] / chances.sum()) for t in range(8)}
    assert max(cdf_gaps(solution, truths).values()) <= solution.error
    assert solution.log_evidence() == pytest.approx(3 * np.log(chances.sum()), abs=solution.log_evidence_error + 1e-5)


def test_sparse_dirichlet_rows():
    counts, weights = np.array([[5, 0, 0, 1], [0, 0, 9, 0], [2, 2, 0, 3]]), np.array([0.3, 0.2, 0.5, 1])
    with pm.Model() as model:
        pm.Multinomial("y", counts.sum(axis=1), pm.Dirichlet("p", weights, shape=(3, 4)), observed=counts)
    solution, a = cc.solve(model, tolerance=0.02), counts + weights
    truths = {f"p[{i},{k}]": stats.beta(a[i, k], a[i].sum() - a[i, k]) for i, k in np.ndindex(3, 4)}
    assert "as Dirichlets" in solution.method and max(cdf_gaps(solution, truths).values()) <= solution.error
    evidence = stats.dirichlet_multinomial.logpmf(counts, weights, counts.sum(axis=1)).sum()
    assert solution.log_evidence() == pytest.approx(evidence, abs=1e-8)


def test_a_weaker_prior_is_found_by_reweighting():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 4, 2), observed=[3, 1, 4, 1, 5])
    solution = forced(model)
    weaker = solution.with_prior_powers({"rate": 0.5})
    assert weaker.method == solution.method and weaker.ess != solution.ess
    assert cdf_gaps(weaker, {"rate": stats.gamma(2.5 + 14, scale=1 / 6)})["rate"] <= weaker.error


def test_advice_gives_up_on_a_prior_that_would_take_too_long(monkeypatch):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 4001, 1000), observed=[3, 1, 4, 1, 5])
    solution, faint = forced(model), {"rate": 0.001}
    weaker = solution.with_prior_powers(faint, only=["rate"], effort=1.5)
    assert cdf_gaps(weaker, {"rate": stats.gamma(5 + 14, scale=1 / 6)})["rate"] <= weaker.error
    with pytest.raises(cc.Unsolvable, match="much harder"):
        solution.with_prior_powers(faint, only=["rate"], effort=1e-9)
    assert solution.with_prior_powers(faint).marginal("rate").mean() == pytest.approx(19 / 6, abs=0.05)


def test_moments_that_do_not_exist_are_not_given():
    with pm.Model() as model:
        pm.Cauchy("wild", 0, 1)
        pm.Deterministic("ratio", 1 / pm.Normal("far", 6, 1))
        pm.Deterministic("growth", pt.exp(pm.StudentT("t", 30, mu=0, sigma=0.2)))
    summary = forced(model).summary()
    assert summary.loc[["wild", "ratio", "growth"], ["mean", "sd"]].isna().all(axis=None)
    assert summary["sd"]["far"] == pytest.approx(1, abs=0.03)


def test_a_wide_part_that_no_mode_shows():
    with pm.Model() as model:
        pm.Mixture("x", [0.9, 0.1], [pm.MvNormal.dist(np.zeros(6), k * np.eye(6)) for k in (1, 100)])
    solution = forced(model)
    assert solution.marginal("x[0]").sf(5) == pytest.approx(0.1 * stats.norm.sf(0.5), abs=0.005)
    assert abs(solution.log_evidence()) <= solution.log_evidence_error


def test_separation_under_a_flat_prior_is_improper():
    x = np.random.default_rng(0).normal(size=(60, 15))
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Flat("b", shape=15), observed=x[:, 0] > 0)
    with pytest.raises(cc.Unsolvable, match="improper"):
        cc.solve(model)


def test_a_refusal_names_a_remedy_that_works():
    with pytest.raises(cc.Unsolvable, match=r"Quadrature: 30 dimensions.* Try budget=(\d+)") as refusal:
        cc.solve(model := coupled_gammas(), budget=0.05)
    assert cc.solve(model, 0.02, budget=float(str(refusal.value).rpartition("=")[2])).basis == "weighted"


def test_the_same_answer_again_with_an_estimate_of_the_time(gammas, monkeypatch):
    monkeypatch.setattr(clock, "_BETWEEN_REPORTS", 0)
    with reporting_to((lines := []).append):
        assert solve_model(open_model(coupled_gammas()), Request(0.02)).state() == gammas.state()
    assert any(line.text.startswith("Solving: weighted draws") and "s more" in line.text for line in lines)


@pytest.mark.parametrize("shape", [-0.3, 0.4, 0.9])
def test_pareto_k_is_that_of_arviz(shape):
    logs = np.log1p(stats.genpareto(shape).rvs(4000, random_state=0))
    assert pareto_k(logs) == pytest.approx(float(array_stats.psislw(-logs)[1]), abs=0.02)


def test_a_check_says_weighted_everywhere_and_never_exact(tmp_path):
    model = simulated.build("intercepts-funnel")
    solution = cc.solve(model, tolerance=0.02)
    draws = solution.sample((4, 1000), seed=0)
    result = cc.check(model, draws=draws, question="a > 0")
    assert (result.verdict, result.basis, result.posterior.basis) == ("agree", "weighted", "weighted")
    result.save(tmp_path)
    (case,) = cc.load(tmp_path).cases
    assert "weighted" in case["reason"] and "Pareto k" in case["methods"] and 0 < case["question"]["error"] < 0.02
    text = (tmp_path / "report.md").read_text().replace("An exact answer's error is deterministic", "")
    assert "exact" not in text.lower()

    moved = draws | {"a": draws["a"] + 0.15 * draws["a"].std()}
    assert cc.compare(solution, moved).verdict == "disagree"
    assert "too coarse for any number of draws" in cc.compare(solution, draws, resolution=0.02).reason
