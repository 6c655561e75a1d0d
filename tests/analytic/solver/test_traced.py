"""The tape, against PyTensor's own evaluation of the same model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import conjcheck as cc
from conjcheck.analytic.solver.density.problem import coordinates, marked
from conjcheck.analytic.solver.eliminators.gaussian import GaussianBlock
from conjcheck.analytic.solver.eliminators.summation import Summation
from conjcheck.analytic.solver.plan import split
from conjcheck.mcmc_models.compile.tape.functions import FUNCTIONS
from conjcheck.mcmc_models.compile.traced import TracedModel

RNG = np.random.default_rng(0)
X, Y, GROUP = RNG.normal(size=(9, 2)), RNG.normal(size=9), np.arange(9) % 3


def hierarchy():
    effects = pm.Normal("mu") + pm.HalfCauchy("tau", 1) * pm.Normal("z", shape=3)
    pm.Normal("y", effects[GROUP] + X @ pm.Normal("beta", shape=2), pm.Uniform("sigma", 0.1, 5), observed=Y)


def process():
    covariance = pm.gp.cov.Matern52(2, pm.Gamma("length", 2, 1))(X) + 0.1 * np.eye(9)
    centred, white = pm.MvNormal("f", np.zeros(9), covariance), pm.Normal("v", shape=9)
    pm.Normal("y", centred + pt.linalg.cholesky(covariance) @ white, observed=Y)


def series():
    level = pm.AR("level", pm.Uniform("rho", -1, 1, shape=1), init_dist=pm.Normal.dist(), shape=9)
    pm.Normal("y", level + pm.Normal("steps", shape=9).cumsum(), observed=Y)
    pm.GARCH11("g", omega=pm.HalfNormal("omega"), alpha_1=0.2, beta_1=0.3, initial_vol=np.float64(1), observed=Y)


def spatial():
    ring = np.roll(np.eye(9), 1, 0) + np.roll(np.eye(9), -1, 0)
    pm.Normal("y", pm.CAR("phi", np.zeros(9), ring, pm.Beta("alpha", 2, 2), pm.Gamma("tau", 2, 2)), observed=Y)


def log_normal():
    pm.LogNormal("y", pt.log(pm.LogNormal("theta", pm.Normal("mu"), shape=9)), observed=np.exp(Y))


def nothing_gaussian():
    means = pm.Normal("means", shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1])
    pm.NormalMixture("y", pm.Dirichlet("w", np.ones(2)), means, 1, observed=Y)
    kinked = pm.Normal("kinked")
    pm.Normal("k", pt.maximum(kinked, -50), observed=Y)
    pm.Censored("c", pm.Weibull.dist(2, pm.Exponential("scale", 1)), None, 2, observed=np.minimum(np.exp(Y), 2))
    pm.Potential("odd", pt.linalg.eigh(pt.outer(means, means) + np.diag([1, 2]))[0][0])


GAUSSIAN = {
    hierarchy: {"mu", "z", "beta"},
    process: {"f", "v"},
    series: {"level", "steps"},
    spatial: {"phi"},
    log_normal: {"mu", "theta"},
    nothing_gaussian: set(),
}


@pytest.mark.parametrize("write", GAUSSIAN)
def test_density_structure_and_slopes(write):
    with pm.Model() as model:
        write()
    traced, start = TracedModel(model), model.initial_point()
    points = np.random.default_rng(1).normal(size=(traced.size, 3))
    logp = model.compile_logp(mode="FAST_COMPILE")
    values = [dict(zip(start, (point[u.coordinates] for u in traced.unknowns), strict=True)) for point in points.T]
    expected = [logp({name: each[name].reshape(start[name].shape) for name in start}) for each in values]
    np.testing.assert_allclose(traced.log_density(points)[0], expected, rtol=1e-7)

    block = split(traced).blocks.get(GaussianBlock, ())
    assert {unknown.name for unknown in block} == GAUSSIAN[write]
    if block:
        at, gradient = coordinates(block), traced.gradient([unknown.name for unknown in block])
        ahead, behind = (points[at, None] + side * np.eye(at.size)[..., None] for side in (1, -1))
        differences = (traced.log_density(points, at, ahead) - traced.log_density(points, at, behind))[0] / 2
        np.testing.assert_allclose(gradient(points), differences, atol=1e-8)
        folded = gradient.linear_part(marked(traced, block))
        slopes = [each(points, at, ahead) - each(points, at, behind) for each in (gradient, folded)]
        np.testing.assert_allclose(*slopes, atol=1e-8)
        assert not slopes[0][~gradient.pattern[:, at].toarray()].any()


def test_a_density_stays_finite_after_a_probability_has_rounded_to_its_bound():
    with pm.Model() as model:
        pm.Binomial("y", 5, pm.Beta("p", 0.01, 0.02), observed=5)
    far = TracedModel(model).log_density(np.array([[2000.0, 3000.0]]))[0]
    assert far[0] - far[1] == pytest.approx(20)


@pytest.mark.parametrize("in_density", [True, False])
def test_a_fault_in_the_tape_ends_in_a_refusal(monkeypatch, in_density):
    monkeypatch.setitem(FUNCTIONS, "Sin", np.cos)
    with pm.Model() as model:
        wave = pm.Deterministic("wave", pt.sin(pm.Normal("x")))
        pm.Normal("y", wave if in_density else 0, observed=Y)
    with pytest.raises(cc.Unsolvable, match=f"{'it' if in_density else 'wave'} was read differently"):
        cc.solve(model)


def test_labels_stay_apart_whichever_axis_they_index():
    table = RNG.normal(size=(9, 3))
    with pm.Model() as model:
        z = pm.Categorical("z", pm.Dirichlet("w", np.ones(3)), shape=9)
        pm.Deterministic("picked", pt.as_tensor(table)[np.arange(9), z] + pt.as_tensor(table)[:, z][4])
        pm.Normal("y", model["picked"], observed=Y)
    traced = TracedModel(model)
    assert [unknown.name for unknown in split(traced).blocks[Summation]] == ["z"]
    picked = traced.quantities[-1].value(np.r_[0, 0, GROUP][:, None])
    np.testing.assert_allclose(picked[:, 0], table[np.arange(9), GROUP] + table[4, GROUP])
