"""Mass that the search for modes does not find: far and wide, on a plateau, or shown only by a sampler's draws."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import conjcheck as cc
from conjcheck.analytic.solver.solution import Solution

AT = np.r_[-np.geomspace(300, 0.1, 40), np.geomspace(0.1, 300, 40)]


def log_normal(x, mean, sd):
    return pm.logp(pm.Normal.dist(mean, sd), x)


def assert_mixture(solution, name, weights, means, sds, at=AT):
    exact = stats.norm.cdf(at[:, None], means, sds) @ weights
    assert np.abs(solution.marginal(name).cdf(at) - exact).max() <= solution.error


@pytest.mark.parametrize(("size", "weight", "sd"), [(6, 0.02, 100), (9, 0.3, 6)])
def test_a_wide_component_of_which_no_prior_tells(size, weight, sd):
    with pm.Model() as model:
        parts = [pm.MvNormal.dist(np.zeros(size), each**2 * np.eye(size)) for each in (1, sd)]
        pm.Potential("p", pm.logp(pm.Mixture.dist([1 - weight, weight], parts), pm.Flat("x", shape=size)))
    solution = cc.solve(model, tolerance=5e-3)
    assert_mixture(solution, "x[1]", [1 - weight, weight], 0, [1, sd])
    assert solution.marginal("x[1]").std() == pytest.approx(np.sqrt(1 - weight + weight * sd**2), rel=0.02)


def test_a_wide_component_too_low_for_a_lattice_to_reach():
    with pm.Model() as model:
        x = pm.Flat("x", shape=3)
        pm.Potential("p", pt.logaddexp(log_normal(x, 0, 1).sum(), np.log(0.01) + log_normal(x, 0, 3_000).sum()))
    assert_mixture(cc.solve(model, tolerance=1e-3), "x[0]", np.array([1, 0.01]) / 1.01, 0, [1, 3_000], 30 * AT)


def student(scale):
    y = scale * np.random.default_rng(0).standard_cauchy(30)
    pm.StudentT("y", nu=pm.HalfFlat("nu"), mu=0, sigma=pm.HalfNormal("s", 2) if scale == 1 else 1, observed=y)


def saturating(top):
    x = np.arange(1.0, 21)
    y = np.random.default_rng(0).normal(50 * x / (x + 3), 0.1)
    pm.Normal("y", top() * x / (x + pm.HalfFlat("K")), 0.1, observed=y)


def decaying():
    x = np.arange(1.0, 21)
    pm.Poisson("y", 1 + pm.Gamma("a", 2, 0.001) * pt.exp(-pm.HalfFlat("k") * x), observed=np.rint(1 + 9e3 / 1.3**x))


@pytest.mark.parametrize(
    "build",
    [
        lambda: student(1),
        lambda: student(5),
        lambda: student(1000),
        lambda: saturating(lambda: pm.Normal("E", 0, 100)),
        lambda: saturating(lambda: pm.HalfNormal("E", 100)),
        lambda: saturating(lambda: pm.HalfFlat("E")),
        decaying,
    ],
)
def test_a_plateau_however_deep(build):
    with pm.Model() as model:
        build()
    with pytest.raises(cc.Unsolvable, match="improper"):
        cc.solve(model)


FAR, NARROW = np.array([731.0, -412.0]), 0.01


@pytest.fixture(scope="module")
def needle():
    """A third of the mass lies where no search would find it."""
    with pm.Model() as model:
        x = pm.Flat("x", shape=2)
        pm.Potential("p", pt.logaddexp(log_normal(x, 0, 1).sum(), np.log(0.5) + log_normal(x, FAR, NARROW).sum()))
    return model


def draws_of(rng, share, far=FAR):
    z = rng.standard_normal((4_000, 2))
    return {"x": np.where(rng.random((4_000, 1)) < share, far + NARROW * z, z)}


def test_draws_show_a_mode_that_was_missed(needle):
    first = cc.solve(needle)
    assert first.marginal("x[0]").sf(700) < 1e-6
    better = first.challenged(draws_of(np.random.default_rng(0), 0.01))
    assert_mixture(better, "x[0]", [2 / 3, 1 / 3], [0, FAR[0]], [1, NARROW], np.r_[AT, FAR[0] + AT / 100])
    assert "solved again" in better.notes[-1]


@pytest.mark.parametrize("far", [FAR, np.array([9.0, 0]), np.array([0.5, 0.5])])
def test_draws_that_stray_where_there_is_no_mass_change_nothing(far):
    with pm.Model() as model:
        pm.Potential("p", -(pm.Normal("x", shape=2) ** 4).sum())
    first = cc.solve(model)
    assert first.challenged(draws_of(np.random.default_rng(0), 0.3, far)) is first


def test_draws_show_a_count_that_was_missed():
    with pm.Model() as model:
        k = pm.Poisson("k", 3)
        pm.Potential("p", pt.switch(pt.eq(k, 777), -stats.poisson.logpmf(777, 3), 0))
    first = cc.solve(model)
    assert first.marginal("k").pmf(777) == 0
    assert first.challenged({"k": np.array([2, 777, 4])}).marginal("k").pmf(777) == pytest.approx(0.5)


def test_mass_that_cannot_be_taken_in_withdraws_the_solution():
    with pm.Model() as model:
        x = pm.Logistic("x", shape=6)
        pm.Potential("p", pt.logaddexp(0, 30 + log_normal(x, 31.7, 1e-3)))
    first, rng = cc.solve(model), np.random.default_rng(0)
    draws = np.where(rng.random((500, 6)) < 0.15, rng.normal(31.7, 1e-3, (500, 6)), rng.logistic(size=(500, 6)))
    with pytest.raises(cc.Unsolvable, match="several modes"):
        first.challenged({"x": draws})
    result = cc.compare(first, {"x": draws[None]}, kind="independent")
    assert (result.verdict, result.basis) == ("inconclusive", "invariance")
    assert any("withdrawn" in note for note in result.cases[0]["notes"])


def test_draws_are_judged_against_the_solution_that_they_corrected(needle):
    first, rng = cc.solve(needle), np.random.default_rng(0)
    right = cc.compare(first, {"x": draws_of(rng, 1 / 3)["x"][None]}, kind="independent")
    assert right.verdict == "agree" and "solved again" in " ".join(right.cases[0]["notes"])
    assert cc.compare(first, {"x": draws_of(rng, 0.05)["x"][None]}, kind="independent").verdict == "disagree"


def test_our_own_run_challenges_the_solution_too(monkeypatch):
    monkeypatch.setattr(Solution, "challenged", lambda self, draws: seen.update(draws) or self)
    seen = {}
    with pm.Model() as model:
        pm.Normal("x", 3, 1, shape=2)
    cc.check(model, sampler="metropolis", samples=500)
    assert seen["x"].shape[1:] == (2,) and seen["x"].mean() == pytest.approx(3, abs=0.3)


def test_a_flat_prior_finds_a_posterior_far_wider_than_its_first_steps():
    y = np.array([1.2, -0.3, 2.2, 0.7, 1.9, 0.1])
    with pm.Model() as model:
        pm.StudentT("y", 4, pm.Flat("m"), sigma=pm.HalfNormal("s", 1e12), observed=y * 1e12)
    m, s = np.meshgrid(np.linspace(-8, 10, 361), np.linspace(0.02, 6, 300))
    joint = stats.halfnorm.pdf(s) * stats.t.pdf(y[:, None, None], 4, m, s).prod(axis=0)
    found = cc.solve(model, tolerance=1e-4).marginal("m").mean()
    assert found / 1e12 == pytest.approx(np.average(m, weights=joint), abs=1e-4)
