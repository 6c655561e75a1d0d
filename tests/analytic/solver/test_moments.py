"""A mean or sd is right, or is said not to exist, against closed forms and SciPy's quadrature."""

import json
from itertools import pairwise

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, special, stats

import conjcheck as cc
from conjcheck.analytic.distributions.base import describe
from conjcheck.analytic.solver.marginals.distributions import from_state

NONE = np.inf


def of(function, law, breaks):
    """The mean and sd of a function of a SciPy distribution."""
    ends = [law.ppf(1e-15), *breaks, law.isf(1e-15)]

    def expect(g):
        parts = pairwise(ends)
        return sum(integrate.quad(lambda x: g(x) * law.pdf(x), *part, epsabs=0, limit=200)[0] for part in parts)

    mean = expect(function)
    return mean, np.sqrt(expect(lambda x: (function(x) - mean) ** 2))


def from_raw(first, second):
    return first, np.sqrt(second - first**2)


def own(law):
    return law.mean(), law.std()


def beside_others(x):
    """Puts it on a lattice of three dimensions."""
    pm.Gamma("others", 3, 1, shape=2)
    return x


def poisson_rate():
    pm.Poisson("y", rate := pm.Gamma("x", 0.1, 0.1), observed=[0, 0, 0])
    return rate


def scaled_normal(shape):
    """A Student t with twice this many degrees of freedom."""
    return pm.Normal("x", 0, pt.sqrt(pm.InverseGamma("v", shape, shape)))


def negative_binomial(rows):
    y = np.random.default_rng(0).negative_binomial(3, 0.4, rows)
    pm.NegativeBinomial("y", mu=(mu := pm.HalfCauchy("x", 5)), alpha=pm.Exponential("alpha", 0.5), observed=y)
    return mu


def bump(x):
    return np.exp(-2000 * (x - 0.3) ** 2)


N = pm.Normal
CASES = {
    "steep logistic": (lambda: pm.math.invlogit(N("x", 3, 30)), of(special.expit, stats.norm(3, 30), [-9, 9])),
    "steep probit": (lambda: pm.math.invprobit(N("x", 8, 8)), of(special.ndtr, stats.norm(8, 8), [-4, 4])),
    "steep on a lattice": (
        lambda: pm.math.invlogit(beside_others(pm.Logistic("x", 3, 20))),
        of(special.expit, stats.logistic(3, 20), [-9, 9]),
    ),
    "steep on grids": (
        lambda: pm.math.invlogit(pm.Logistic("x", 3, 20, shape=6))[0],
        of(special.expit, stats.logistic(3, 20), [-9, 9]),
    ),
    "narrow bump": (lambda: bump(N("x")), of(bump, stats.norm(), [0.2, 0.4])),
    "rate with no events": (poisson_rate, own(stats.gamma(0.1, scale=1 / 3.1))),
    "exp of a gamma": (lambda: pt.exp(pm.Gamma("x", 5, 2.2)), from_raw((2.2 / 1.2) ** 5, 11.0**5)),
    "exp of a gamma, at the limit": (lambda: pt.exp(pm.Gamma("x", 5, 2)), (32, NONE)),
    "t": (lambda: pm.StudentT("x", 2.1, mu=1), own(stats.t(2.1, 1))),
    "t on a lattice": (lambda: beside_others(pm.StudentT("x", 2.5, mu=1)), own(stats.t(2.5, 1))),
    "t on grids": (lambda: pm.StudentT("x", 2.1, mu=1, shape=6)[0], own(stats.t(2.1, 1))),
    "t as a mixture": (lambda: scaled_normal(1.05), own(stats.t(2.1))),
    "t at the limit": (lambda: pm.StudentT("x", 2, mu=1), (1, NONE)),
    "t at the limit, as a mixture": (lambda: scaled_normal(1), (0, NONE)),
    "Cauchy on grids": (lambda: pm.Cauchy("x", 0, 1, shape=6)[0], (NONE, NONE)),
    "bivariate t": (lambda: pm.MvStudentT("x", 1.8, mu=[1, 1], scale=np.eye(2))[0], (1, NONE)),
    "Pareto": (lambda: pm.Pareto("x", 2.05, 1), own(stats.pareto(2.05))),
    "log-normal": (lambda: pm.LogNormal("x", 0, 5), own(stats.lognorm(5))),
    "log-normal on grids": (lambda: pm.LogNormal("x", 0, 4, shape=6)[0], own(stats.lognorm(4))),
    "exp of a normal": (lambda: pt.exp(N("x", 0, 7)), own(stats.lognorm(7))),
    "sum of exps": (lambda: pt.exp(N("x", 0, 3)) + pt.exp(N("z", 0, 3)), own(stats.lognorm(3)) * np.sqrt([4, 2])),
    "exp of exp": (lambda: pt.exp(pt.exp(N("x", 0, 0.1))), (NONE, NONE)),
    "exp of a t": (lambda: pt.exp(pm.StudentT("x", 30, sigma=0.2)), (NONE, NONE)),
    "exp of a t on grids": (lambda: pt.exp(pm.StudentT("x", 30, sigma=0.2, shape=6))[0], (NONE, NONE)),
    "exp of a t as a mixture": (lambda: pt.exp(0.2 * scaled_normal(15)), (NONE, NONE)),
    "cosh of a t": (lambda: pt.cosh(pm.StudentT("x", 30, sigma=0.2)), (NONE, NONE)),
    "reciprocal of a gamma": (lambda: 1 / pm.Gamma("x", 1.5, 1), (2, NONE)),
    "odds": (lambda: (p := pm.Beta("x", 3, 2.5)) / (1 - p), own(stats.betaprime(3, 2.5))),
    "far pole": (lambda: N("z", 1, 1) / N("x", 30, 1), (NONE, NONE)),
    "pole of one sign": (lambda: 1 / N("x", 9, 1) ** 2, (NONE, NONE)),
    "ridge": (lambda: negative_binomial(40), (None, NONE)),
    "deeper ridge": (lambda: negative_binomial(600), (None, NONE)),
}


def solved(build, **options):
    with pm.Model() as model:
        pm.Deterministic("f", build())
    return cc.solve(model, **options)


@pytest.mark.parametrize("name", CASES)
def test_a_moment_is_right_or_does_not_exist(name):
    build, (mean, sd) = CASES[name]
    found = solved(build).marginal("f")
    assert found.std() == pytest.approx(sd, rel=2e-4)
    assert np.isfinite(found.mean()) if mean is None else found.mean() == pytest.approx(mean, rel=2e-4, abs=1e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda: pt.exp(N("x", 0, 25)),
        lambda: pm.StudentT("x", 2.001),
        lambda: pt.exp(3.0 * pm.Poisson("x", 3)),
        lambda: abs(N("x")) ** -0.3,
    ],
    ids=["overflows", "converges too slowly", "lies beyond the last count", "lies at a weak pole"],
)
def test_an_sd_that_exists_but_is_out_of_reach_is_not_determined(build):
    found = solved(build).marginal("f")
    stored = from_state(json.loads(json.dumps(found.state(), allow_nan=False)))
    for each in (found, stored):
        assert np.isnan(each.var())
        assert describe(each)["sd"] is None and "not determined" in describe(each)["note"]


def test_a_stored_null_that_has_no_mark_does_not_exist():
    state = solved(lambda: pm.Cauchy("x", 0, 1)).marginal("f").state()
    assert "undetermined" not in state
    assert from_state(state).stats() == (np.inf, np.inf)
    assert "does not exist" in describe(from_state(state))["note"]
