"""The tape's gradient on whole models: against differences of the density, and in the tails against closed forms."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import special, stats

from conjcheck.mcmc_models.compile.tape.nodes import Untraceable
from conjcheck.mcmc_models.compile.traced import TracedModel

RNG = np.random.default_rng(0)
X, Y, GROUP = RNG.normal(size=(12, 2)), RNG.normal(size=12), np.arange(12) % 4
COUNTS = RNG.poisson(3, 12)


def effects():
    return X @ pm.Normal("beta", shape=2) + (pm.HalfNormal("tau") * pm.Normal("z", shape=4))[GROUP]


def negative_binomial():
    pm.NegativeBinomial("y", pt.exp(effects()), pm.Exponential("alpha", 1), observed=COUNTS)


def ordered():
    cuts = pm.Normal("cuts", [-1, 0, 1], transform=pm.distributions.transforms.ordered)
    eta = effects()
    pm.OrderedLogistic("y", eta, cuts, observed=GROUP, compute_p=False)
    pm.OrderedProbit("v", eta, cuts, observed=GROUP, compute_p=False)


def correlated():
    factor, _, _ = pm.LKJCholeskyCov("factor", n=3, eta=2, sd_dist=pm.Exponential.dist(1))
    slopes = pm.MvNormal("slopes", np.zeros(3), chol=factor, shape=(4, 3))
    pm.Categorical("y", logit_p=slopes[GROUP] * X[:, :1], observed=COUNTS % 3)


def process():
    gp = pm.gp.Latent(cov_func=pm.HalfNormal("height") ** 2 * pm.gp.cov.Matern32(2, pm.Gamma("length", 2, 2)))
    pm.Poisson("y", pt.exp(gp.prior("f", X)), observed=COUNTS)
    pm.StudentT("v", pm.Gamma("nu", 2, 0.1), gp.prior("g", X, reparameterize=False), observed=Y)


def spatial():
    ring = np.roll(np.eye(12), 1, 0) + np.roll(np.eye(12), -1, 0)
    field = pm.CAR("field", np.zeros(12), ring, pm.Beta("alpha", 2, 2), pm.Gamma("tau", 2, 2))
    pm.Binomial("y", 20, pm.math.invprobit(field), observed=COUNTS)


def volatility():
    rho, shocks = pm.Uniform("rho", -1, 1), pm.Normal("shocks", shape=12)
    level = pytensor.scan(lambda e, h, r: r * h + e, shocks, pt.zeros(()), rho, return_updates=False)
    pm.Normal("y", 0, pt.exp((level + shocks.cumsum()) / 2), observed=Y)


def censored():
    shape, scale = pm.HalfNormal("shape"), pt.exp(effects())
    pm.Censored("y", pm.Weibull.dist(shape, scale), None, 1.5, observed=np.minimum(np.exp(Y), 1.5))
    pm.Truncated("v", pm.Gamma.dist(shape, scale), 0.01, None, observed=np.exp(Y))


def untaken_branch():
    x = pm.Normal("x", shape=12)
    pm.Normal("y", pt.switch(x > 0, pt.sqrt(x) * pt.log(x), pt.log1p(-x)), observed=Y)


def ragged():
    x = pm.Normal("x", shape=12)
    pm.Potential("masked", -pt.sqrt(x[x > 0]).sum() + (x[: (x > 0).sum()] ** 3).sum())


def traced(write):
    with pm.Model() as model:
        write()
    return TracedModel(model)


def value_and_gradient(model):
    return model.value_and_gradient([unknown.name for unknown in model.unknowns])


@pytest.mark.parametrize(
    "write", [negative_binomial, ordered, correlated, process, spatial, volatility, censored, untaken_branch, ragged]
)
def test_gradient_is_the_slope_of_the_density(write):
    model = traced(write)
    points = model.start[:, None] + 0.4 * np.random.default_rng(1).normal(size=(model.size, 3))
    at, both = np.arange(model.size), value_and_gradient(model)
    ahead, behind = (points[:, None] + side * np.eye(at.size)[..., None] for side in (1e-6, -1e-6))
    differences = (model.log_density(points, at, ahead) - model.log_density(points, at, behind))[0] / 2e-6
    np.testing.assert_allclose(both(points), np.vstack([model.log_density(points), differences]), 1e-5, 1e-5)
    curvature = both(points, at, ahead) - both(points, at, behind)
    assert np.abs(curvature[~both.pattern.toarray()]).max(initial=0) < 1e-9


def test_groups_do_not_touch_in_the_pattern():
    pattern = traced(negative_binomial).gradient(["z"]).pattern.toarray()
    np.testing.assert_array_equal(pattern[:, 3:7], np.eye(4))


def mills(x):
    return np.exp(stats.norm.logpdf(x) - stats.norm.logcdf(x))


CUTS = np.array([-1.0, 1.0])
# The likelihood, and its slope far below and far above.
TAILS = {
    "logit": (lambda x: pm.Bernoulli("y", logit_p=x, observed=[0, 1, 1]), 2, -1),
    "binomial": (lambda x: pm.Binomial("y", 5, pm.math.invlogit(x), observed=2), 2, -3),
    "probit": (lambda x: pm.Bernoulli("y", pm.math.invprobit(x), observed=[0, 1]), mills(-200), -mills(-200)),
    "erf": (
        lambda x: pm.Binomial("y", 2, (1 + pt.erf(x * 0.5**0.5 * np.float64(1))) / 2, observed=1),
        200.005,
        -200.005,
    ),
    "ordered": (lambda x: pm.OrderedLogistic("y", x, CUTS, observed=[0, 1, 2, 2], compute_p=False), 3, -2),
    "softmax": (lambda x: pm.Categorical("y", logit_p=x * np.array([0.0, 5, -5]), observed=[0, 1]), 15, -5),
    "poisson": (lambda x: pm.Poisson("y", pt.exp(x - 1000), observed=[0, 3]), 3, 3),
    "negative binomial": (lambda x: pm.NegativeBinomial("y", pt.exp(5 * x), 2.0, observed=3), 15, -10),
    "weibull": (
        lambda x: pm.Censored("y", pm.Weibull.dist(0.5, pt.exp(x)), None, 1.0, observed=1.0),
        np.exp(100) / 2,
        np.exp(-100) / 2,
    ),
}


@pytest.mark.parametrize("name", TAILS)
def test_tails(name):
    likelihood, *slopes = TAILS[name]
    value, slope = value_and_gradient(traced(lambda: likelihood(pm.Flat("x"))))(np.array([[-200.0, 200.0]]))
    assert np.isfinite(value).all()
    np.testing.assert_allclose(slope, slopes, rtol=1e-6)


def test_an_op_with_no_gradient_is_named():
    @wrap_py([pt.dscalar], [pt.dscalar])
    def black_box(x):
        return np.asarray(special.expit(x))

    model = traced(lambda: pm.Normal("y", black_box(pm.Normal("x")) + pm.Normal("other"), observed=1))
    assert model.gradient(["other"])(np.zeros((2, 1))) == pytest.approx(0.5)
    with pytest.raises(Untraceable, match=r"black_box.* has no gradient"):
        model.gradient(["x"])


def test_categories_in_rows_that_repeat():
    rows, outcomes = np.tile(X, (50, 1)), np.arange(600) % 3

    def write():
        beta, cuts = pm.Flat("beta", shape=(2, 3)), pm.Flat("cuts", shape=2)
        pm.Categorical("y", logit_p=rows @ beta, observed=outcomes)
        pm.OrderedLogistic("v", rows @ beta[:, 0], cuts, observed=outcomes, compute_p=False)

    density, beta = traced(write).log_density, RNG.normal(size=(2, 3))
    ordered = np.diff(special.expit(np.array([-np.inf, -1, 1, np.inf]) - rows @ beta[:, :1]))
    expected = np.log(special.softmax(rows @ beta, axis=1) * ordered)[np.arange(600), outcomes].sum()
    in_order, crossed = density(np.c_[np.r_[beta.ravel(), -1, 1], np.r_[beta.ravel(), 1, -1]])[0]
    assert (in_order, crossed) == (pytest.approx(expected), -np.inf)
    assert max(node.size for node in density.nodes) < 100


def test_graded_responses_with_cuts_for_each_item():
    answers = np.random.default_rng(0).integers(4, size=(6, 3))
    spacing = np.array([-4, 0, 4])

    def write():
        eta = pm.Flat("slope", shape=3) * pm.Flat("ability", shape=6)[:, None]
        cuts = pm.Flat("cuts", shape=(3, 3)) + spacing
        pm.OrderedLogistic("y", eta=eta, cutpoints=cuts, observed=answers, compute_p=False)

    def log_likelihood(point):
        slope, ability, cuts = np.split(point, [3, 9])
        below = special.expit(cuts.reshape(3, 3) + spacing - (slope * ability[:, None])[..., None])
        chances = np.diff(below, prepend=0, append=1)
        return np.log(np.take_along_axis(chances, answers[..., None], axis=2)).sum()

    point = 0.7 * np.random.default_rng(1).normal(size=18)
    slopes = [(log_likelihood(point + step) - log_likelihood(point - step)) / 2e-6 for step in 1e-6 * np.eye(18)]
    evaluated = value_and_gradient(traced(write))(point[:, None])[:, 0]
    np.testing.assert_allclose(evaluated, [log_likelihood(point), *slopes], atol=1e-6)
