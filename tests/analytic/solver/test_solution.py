"""Each route through the solver, and all that a solution offers, against closed forms."""

import json

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import conjcheck as cc
from conjcheck.analytic.core.progress import reporting_to
from conjcheck.analytic.solver.plan import Request
from conjcheck.analytic.solver.solution import ModelContext, StoredSolution
from conjcheck.front_ends.registry import open_model
from conjcheck.front_ends.solving import solve_model

Y = np.array([1.2, -0.3, 2.2, 0.7, 1.9, 0.1])
LEVELS = np.linspace(0.002, 0.998, 60)


def assert_exact(solution, name, exact):
    found = solution.marginal(name)
    assert np.abs(found.cdf(exact.ppf(LEVELS)) - LEVELS).max() <= solution.errors[name] <= solution.error
    assert found.mean() == pytest.approx(exact.mean(), abs=10 * solution.error * exact.std())


def conjugate(shape=3.0, scale=2.0):
    """The posterior of the variance and the mean in `normal`."""
    shape, scale = shape + 3, scale + (Y @ Y - Y.sum() ** 2 / 7) / 2
    return stats.invgamma(shape, scale=scale), stats.t(2 * shape, Y.sum() / 7, np.sqrt(scale / shape / 7))


@pytest.fixture(scope="module")
def normal():
    with pm.Model(coords={"side": ["up", "down"]}) as model:
        variance = pm.InverseGamma("variance", 3, 2)
        mu = pm.Normal("mu", 0, sd := pm.Deterministic("sd", pt.sqrt(variance)))
        pm.Normal("y", mu, sd, observed=pm.Data("data", Y))
        pm.Deterministic("signed", pt.stack([mu, -mu]), dims="side")
        pm.Deterministic("growth", pt.exp(mu))
        pm.Deterministic("fixed", pt.ones(()))
        pm.Deterministic("is_positive", mu > 0)
    return cc.solve(model)


def test_marginals_and_evidence(normal):
    variance, mu = conjugate()
    assert_exact(normal, "variance", variance)
    assert_exact(normal, "signed[up]", mu)
    assert normal.marginal("sd").cdf(1.1) == pytest.approx(variance.cdf(1.21), abs=normal.error)
    assert normal.marginal("signed[down]").cdf(-0.5) == pytest.approx(mu.sf(0.5), abs=normal.error)
    assert normal.marginal("mu").cdf(mu.ppf(1e-9)) == pytest.approx(1e-9, rel=0.2)
    evidence = stats.multivariate_t(np.zeros(6), 2 / 3 * (np.eye(6) + 1), df=6).logpdf(Y)
    assert normal.log_evidence() == pytest.approx(evidence, abs=1e-6)
    assert (normal.free_names, normal.hyperpriors, normal.source) == (("variance", "mu"), ("variance",), "model")


def test_what_is_missing_is_said_to_be(normal):
    assert normal.summary().loc["growth", ["mean", "sd"]].isna().all()
    with pytest.raises(cc.InputError, match="constant"):
        normal.marginal("fixed")
    with pytest.raises(cc.InputError, match="Did you mean 'variance'"):
        normal.marginal("varience")
    with pytest.raises(cc.InputError, match="draws but no exact marginal"):
        normal.marginal("is_positive")


def test_joint_draws(normal):
    draws = normal.sample((2, 10_000), seed=1)
    assert draws["signed"].shape == (2, 10_000, 2)
    assert stats.kstest(draws["variance"].ravel(), conjugate()[0].cdf).pvalue > 1e-3
    assert stats.kstest(((draws["mu"] - Y.sum() / 7) * np.sqrt(7) / draws["sd"]).ravel(), "norm").pvalue > 1e-3
    np.testing.assert_array_equal(normal.sample(5, seed=2)["mu"], normal.sample(5, seed=2)["mu"])


@pytest.mark.parametrize("power", [0.5, 1.1])
def test_a_powered_prior(normal, power):
    powered = normal.with_prior_powers({"variance": power})
    assert_exact(powered, "variance", conjugate(4 * power - 1, 2 * power)[0])
    assert powered.log_evidence() is None


def test_a_stored_solution_gives_the_same_answers(normal):
    stored = StoredSolution.from_state(json.loads(json.dumps(normal.state(), allow_nan=False)))
    np.testing.assert_allclose(*(each.summary().drop(columns="note") for each in (stored, normal)), rtol=1e-7)
    assert (stored.error, stored.method, stored.variables) == (normal.error, normal.method, normal.variables)
    assert stored.log_evidence() == normal.log_evidence()
    with pytest.raises(cc.InputError, match="solve the model again"):
        stored.sample(3)
    with pytest.raises(cc.InputError, match="not a stored solution"):
        StoredSolution.from_state({"variables": 3})


def test_independent_scalars_and_labels():
    counts = np.array([0, 1, 4, 9, 10, 3])
    with pm.Model() as model:
        pm.Binomial("k", 10, pm.Beta("p", 0.6, 0.8, shape=6), observed=counts)
        pm.Normal("y", pt.as_tensor([0.0, 2.0])[pm.Bernoulli("z", 0.3, shape=6)], 1, observed=Y)
    solution = cc.solve(model)
    assert "p (6) by one-dimensional quadrature; z (6) summed" in solution.method
    draws = solution.sample(4000, seed=0)
    for j, count in enumerate(counts):
        assert_exact(solution, f"p[{j}]", exact := stats.beta(0.6 + count, 10.8 - count))
        assert stats.kstest(draws["p"][:, j], exact.cdf).pvalue > 1e-4
    chances = special.expit(np.log(3 / 7) + 2 * Y - 2)
    np.testing.assert_allclose([solution.marginal(f"z[{j}]").pmf(1) for j in range(6)], chances)
    np.testing.assert_allclose(draws["z"].mean(axis=0), chances, atol=0.035)


def test_a_count_with_no_bound():
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("n", 200), 0.3, observed=70)
    at = np.arange(150, 280)
    np.testing.assert_allclose(cc.solve(model).marginal("n").cdf(at), stats.poisson(140, loc=70).cdf(at), atol=1e-9)


def test_a_wall_between_two_variables():
    with pm.Model() as model:
        low, high = pm.Uniform("low"), pm.Uniform("high")
        pm.Potential("order", pt.switch(low < high, 0, -np.inf))
    solution = cc.solve(model)
    assert_exact(solution, "low", stats.beta(1, 2))
    assert_exact(solution, "high", stats.beta(2, 1))
    assert solution.log_evidence() == pytest.approx(np.log(0.5), abs=1e-4)


def test_a_square_of_a_gaussian_variable():
    with pm.Model() as model:
        pm.Deterministic("square", (x := pm.Normal("x", 0.7)) ** 2)
        pm.Deterministic("step", (x > 0).astype(float))
    solution = cc.solve(model)
    assert_exact(solution, "square", stats.ncx2(1, 0.49))
    assert solution.notes[0].startswith("step has draws but no exact marginal")


def test_named_dimensions():
    with pm.Model(coords={"side": ["up", "down"], "row": range(6)}) as model:
        variance = pmd.InverseGamma("variance", 3, 2)
        mu = pmd.Normal("mu", 0, variance**0.5)
        pmd.Normal("y", mu, variance**0.5, observed=pmd.Data("data", Y, dims="row"))
        pmd.VonMises("angle", 0, 2)
        pmd.Deterministic("moved", mu + pmd.as_xtensor(np.array([0, 1]), dims=("side",)))
        pmd.ZeroSumNormal("effect", core_dims="row")
    solution = cc.solve(model)
    assert_exact(solution, "variance", conjugate()[0])
    assert_exact(solution, "moved[up]", conjugate()[1])
    assert_exact(solution, "angle", stats.vonmises(2))
    assert_exact(solution, "effect[2]", stats.norm(0, np.sqrt(5 / 6)))
    evidence = stats.multivariate_t(np.zeros(6), 2 / 3 * (np.eye(6) + 1), df=6).logpdf(Y)
    assert solution.log_evidence() == pytest.approx(evidence, abs=1e-5)
    with pm.Model(coords={"row": range(6)}) as model:
        pmd.Normal("y", pmd.Flat("mu"), 1, observed=pmd.as_xtensor(Y, dims=("row",)))
    assert cc.solve(model).log_evidence() is None


def test_more_dimensions_need_a_looser_tolerance():
    with pm.Model() as model:
        pm.Dirichlet("p", alpha := np.arange(2.0, 9))
    with pytest.raises(cc.Unsolvable, match=r"6 dimensions .* p \(6\).*Try tolerance=0.00"):
        cc.solve(model, tolerance=1e-4)
    solution = cc.solve(model, tolerance=0.005)
    for j, each in enumerate(alpha):
        assert_exact(solution, f"p[{j}]", stats.beta(each, alpha.sum() - each))
    assert stats.kstest(solution.sample(4000, seed=0)["p"][:, 0], stats.beta(2, 33).cdf).pvalue > 1e-3


def test_a_predictor_that_barely_varies_about_a_huge_value():
    x = np.arange(6.0)
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b") * (1e9 + x), 1, observed=Y)
    solution = cc.solve(model)
    assert_exact(solution, "b", stats.norm(stats.linregress(x, Y).slope, 17.5**-0.5))
    assert solution.log_evidence() is None


def test_refusals():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=Y)
    with pytest.raises(cc.Unsolvable, match=r"improper.*a and b"):
        cc.solve(model)
    with pytest.raises(cc.InputError, match="tolerance"):
        cc.solve(model, tolerance=0)
    with pytest.raises(cc.InputError, match="PyMC or Bambi"):
        cc.solve({"mu": 0})
    with pytest.raises(cc.InputError, match="unknown ready model"):
        cc.solve("model.py")
    with pm.Model() as model:
        pm.Potential("noise", pm.Normal("a") * pm.Normal.dist())
    with pytest.raises(cc.Unsolvable, match="random numbers"):
        cc.solve(model)


def test_work_reports_its_progress():
    with pm.Model() as model:
        pm.Gamma("x", 2, 1)
    with reporting_to((lines := []).append):
        solve_model(open_model(model), Request(None))
    assert lines[0].text.startswith("Solving: searching for modes")


def test_a_ratio_has_no_mean_if_its_denominator_can_be_zero():
    """Eleven sds from zero, where no node comes near the pole."""
    with pm.Model() as model:
        b = pm.Logistic("b", 20, 1.0)
        a = pm.Logistic("a", 4, 0.3)
        pm.Potential("tie", -1e-3 * pt.cos(a * b))
        pm.Deterministic("ratio", a / b)
        pm.Deterministic("bounded", pt.sigmoid(a / b))
        pm.Deterministic("crossing", b - 20 + a)
    summary = cc.solve(model).summary()
    assert summary.loc["ratio", ["mean", "sd"]].isna().all()
    assert summary["mean"]["bounded"] == pytest.approx(special.expit(0.2), abs=0.002)
    assert summary["mean"]["crossing"] == pytest.approx(4, abs=0.01)


def test_data_with_no_spread_are_called_improper():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 5), pm.HalfNormal("sd", 2), observed=[3.0, 3, 3])
    with pytest.raises(cc.Unsolvable, match="improper"):
        cc.solve(model)


def test_a_solution_and_those_derived_from_it_keep_the_context():
    with pm.Model() as model:
        pm.Gamma("x", 2, 1)
    context = ModelContext("mine", hidden=["x"], predict=lambda solution, data: data, notes=["A note."])
    solution = solve_model(open_model(model), Request(None), context=context)
    for derived in (solution, solution.with_prior_powers({"x": 0.9})):
        assert (derived.name, derived.hidden, derived.notes) == ("mine", {"x"}, ["A note."])
        assert derived.predict("rows") == "rows"
