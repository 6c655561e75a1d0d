"""Posteriors with many copies, modes within groups or long tails, against symmetries and quadratures."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import conjcheck as cc
from conjcheck.analytic.solver.density.symmetry import Reflection, Relabelling, Symmetry
from conjcheck.analytic.solver.density.warp import Warp
from conjcheck.analytic.solver.integrators.importance.weights import tempered
from conjcheck.analytic.solver.marginals.empirical import Weights, empirical
from conjcheck.analytic.solver.marginals.entries import Core
from tests.models.judges.weighted import cdf_gaps, forced
from tests.models.judges.weighted_hunt import judged, pose
from tests.models.weighted_hunt.truth import rotation
from tests.models.zoo import FAMILIES


def assert_evidence(solution, expected):
    assert solution.log_evidence() == pytest.approx(expected, abs=solution.log_evidence_error)


@pytest.mark.parametrize(
    "family",
    [
        "symmetries/labels_in_the_plane",
        "symmetries/products",
        "group_modes/turned_conflicts",
        "heavy_tails/a_mean_with_no_sd",
        "heavy_tails/odds_with_no_sd",
    ],
)
def test_a_model_of_the_hunt(family):
    model, truth = pose(family, 0)
    assert judged(cc.solve(model, tolerance=0.02), truth)["outcome"] == "right"


def test_a_million_changes_of_sign_with_unequal_masses():
    """Under a prior centred on c, the two sides of an even likelihood have the odds E exp(2 c |s|)."""
    centres, turn = np.linspace(0, 0.3, 20), rotation(np.random.default_rng(0), 20)
    with pm.Model() as model:
        s = pm.Normal("s", centres, 1, shape=20)
        pm.Normal("y", turn @ s**2, 0.4, observed=turn @ np.full(20, 4.0))
    solution = cc.solve(model)
    values = np.linspace(-4, 4, 8001)
    densities = stats.norm.pdf(values, centres[:, None]) * stats.norm.pdf(4, values**2, 0.4)
    negative = densities[:, values < 0].sum(axis=1) / densities.sum(axis=1)
    assert "1,048,576 copies" in solution.method
    assert [solution.marginal(f"s[{k}]").cdf(0) for k in range(20)] == pytest.approx(negative, abs=solution.error)
    assert_evidence(solution, np.log(np.trapezoid(densities, values)).sum())


def test_a_point_on_the_slope_beyond_a_wall_is_no_mirror_image():
    model, _ = FAMILIES["kinked-uniform"].pose(100)
    assert "symmetry" not in forced(model).method


def test_a_pareto_tail_that_overflows_within_a_few_sds_has_no_sd():
    model, _ = FAMILIES["batting-averages"].pose(100)
    assert forced(model, 0.05).described["kappa"]["sd"] is None


def test_the_chambers_of_a_symmetry_tile_the_space():
    rng = np.random.default_rng(0)
    relabelling = Relabelling(np.arange(6).reshape(3, 2), (np.arange(6, 8),), rng.normal(size=(3, 2)), np.arange(2) < 1)
    reflections = [Reflection(np.array([k]), np.zeros(1), np.ones(1)) for k in (0, 2, 4)]
    symmetry = Symmetry((relabelling, *reflections))
    points = rng.normal(size=(8, 20_000))
    assert symmetry.is_in_chamber(points).mean() == pytest.approx(1 / 48, abs=0.003)
    folded = symmetry.folded(points)
    np.testing.assert_allclose(symmetry.folded(symmetry.spread(folded, rng)[0]), folded, atol=1e-12)


def test_modes_that_keep_turning_up_are_refused():
    """Twelve bimodal directions, none of them a coordinate's, make 4,096 modes."""
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        turned = rotation(rng, 12) @ pm.Normal("x", 0, 5, shape=12)
        pm.Potential("wells", pt.logaddexp(-2 * (turned - 4) ** 2, -2 * (turned + 3) ** 2))
    with pytest.raises(cc.Unsolvable, match="modes"):
        cc.solve(model)


@pytest.mark.parametrize("gap", [8, 25])
def test_a_group_with_two_modes(gap):
    y = np.random.default_rng(0).normal(0, 0.7, (12, 2))
    y[3] += gap
    with pm.Model() as model:
        u = pm.Normal("u", 0, gap, shape=12)
        pm.StudentT("y", nu=4, mu=u[:, None], sigma=pm.LogNormal("sd", 0, 0.05), observed=np.hstack([y, -y]))
    solution = cc.solve(model, tolerance=0.02)
    assert solution.marginal("u[3]").cdf(0) == pytest.approx(0.5, abs=solution.error)


def test_the_errors_of_many_quadratures_do_not_add_up(monkeypatch):
    """Effects that meet no data leave their scale's prior as it is, and the evidence at 1."""
    monkeypatch.setattr("conjcheck.analytic.solver.plan._LEAST_LATENT", np.inf)
    with pm.Model() as model:
        pm.StudentT("u", nu=5, sigma=pm.LogNormal("tau", -3, 1), shape=40)
    solution = forced(model)
    assert "quadrature" in solution.method
    assert cdf_gaps(solution, {"tau": stats.lognorm(1, scale=np.exp(-3))})["tau"] <= solution.error
    assert_evidence(solution, 0)


@pytest.mark.parametrize("seed", range(5))
def test_a_table_does_not_follow_the_ripple_of_shifted_lattices(seed):
    rng = np.random.default_rng(seed)
    uniforms = (np.arange(128) + rng.random((32, 1))) / 128
    weights = Weights(np.full(4096, 1 / 4096), np.repeat(np.arange(32), 128), np.full(32, 1 / 32))
    marginals, error = empirical(Core(0, False, (), 0, {"x": ()}), special.ndtri(uniforms.ravel()), weights)
    values = np.linspace(-1.5, 1.5, 601)
    assert error.bias == 0
    assert marginals["x"].pdf(values) == pytest.approx(stats.norm.pdf(values), rel=0.1)


SHAPES = np.array([1, 2, 5, 20, 1, 3, 9, 50, 2, 2, 30, 4, 8, 1, 6])
TURN = rotation(np.random.default_rng(1), SHAPES.size)


def assert_log_gammas(marginals, error):
    """Tails to within four standard errors of the draws that the weights are worth."""
    for marginal, shape in zip(marginals, SHAPES, strict=False):
        truth = stats.loggamma(shape)
        assert marginal.cdf(truth.ppf(0.005)) == pytest.approx(0.005, abs=4 * error.at(0.005))
        assert marginal.std() == pytest.approx(truth.std(), rel=6 / np.sqrt(error.ess))


def test_long_tails_in_directions_that_are_no_coordinates():
    with pm.Model() as model:
        logs = pm.Deterministic("logs", TURN @ pm.Flat("b", shape=SHAPES.size))
        pm.Poisson("y", pt.exp(logs), observed=SHAPES)
    solution = cc.solve(model)
    assert_log_gammas([solution.marginal(f"logs[{k}]") for k in range(SHAPES.size)], solution.cdf_error())
    # The inverse of a Gamma(2) has a mean of 1, and no sd.
    assert solution.derive("exp(-logs[1])").summary()["sd"] is None


def test_a_bare_function_is_given_only_finite_positions():
    def log_density(x):
        assert np.isfinite(x).all()
        return (SHAPES * x - np.exp(x)).sum()

    solution = cc.solve(cc.LogDensity(log_density, [f"x[{k}]" for k in range(SHAPES.size)]))
    assert_log_gammas(solution.marginals.values(), solution.cdf_error())
    assert_evidence(solution, special.gammaln(SHAPES).sum())


def test_a_warp_against_differences():
    rng = np.random.default_rng(0)
    warp = Warp(rotation(rng, 4)[:2], np.exp(np.outer([0.3, 0.5], np.linspace(-6.5, 6.5, 66))))
    point, steps = rng.normal(size=(4, 1)), 1e-6 * np.eye(4)
    warped, log_jacobian = warp.forward(point)
    assert log_jacobian == pytest.approx(np.linalg.slogdet((warp.forward(point + steps)[0] - warped) / 1e-6)[1], 1e-4)
    np.testing.assert_allclose(np.vstack(warp.inverse(warped)), np.vstack([point, log_jacobian]))
    # The log slope of exp(c t) rises by c, along each direction.
    slopes = (np.sin(warp.forward(point + steps)[0]) - np.sin(warped)).sum(axis=0) / 1e-6 + [0.3, 0.5] @ warp.directions
    np.testing.assert_allclose(warp.pulled_back(point, np.cos(warped))[:, 0], slopes, atol=1e-4)


def test_weights_too_small_for_any_power_count_as_none():
    np.testing.assert_array_equal(tempered(np.array([0, -1e308, -1e308, -1e308]), 3.5), [1, 0, 0, 0])


def wide_regression():
    pm.Normal("y", np.ones((20, 5000)) @ pm.Normal("b", shape=5000), pm.HalfNormal("sd"), observed=np.zeros(20))


def wide_logistic_regression():
    pm.Bernoulli("y", logit_p=np.ones((20, 2000)) @ pm.Normal("b", shape=2000), observed=np.zeros(20, dtype=int))


def topics():
    shares = pm.Dirichlet("shares", np.ones(10), shape=(300, 10))
    words = pm.Dirichlet("words", np.ones(500), shape=(10, 500))
    pm.Multinomial("y", 500, shares @ words, observed=np.ones((300, 500), dtype=int))


def many_effects():
    pm.Normal("u", shape=100_001)


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (wide_regression, "2,000"),
        (wide_logistic_regression, "1,500"),
        (topics, "30,000,000"),
        (many_effects, "100,000"),
    ],
)
def test_a_model_past_a_limit_is_refused_before_its_hessian_is_planned(build, limit, monkeypatch):
    monkeypatch.delattr("conjcheck.analytic.solver.density.sparse_cholesky.SymbolicFactor.__init__")
    with pm.Model() as model:
        build()
    with pytest.raises(cc.Unsolvable, match=f"the limit is {limit}"):
        cc.solve(model)
