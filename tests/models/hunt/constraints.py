"""Simplexes, orderings, correlations, angles, and variables with no transform."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from tests.models.hunt.case import case
from tests.models.hunt.data import X, Y
from tests.models.truths.truth import Marginal, Truth, known


@case
def three_shares():
    p = pm.Dirichlet("p", [2, 1, 3])
    pm.Binomial("y", 20, p[0] + p[1] / 2, observed=13)


@case
def stick_breaking():
    pm.Categorical("y", pm.StickBreakingWeights("w", 2.0, K=2), observed=[0, 0, 1, 2, 0])


@case
def ordered_pair():
    c = pm.Normal("c", [-1, 1], 2, transform=pm.distributions.transforms.ordered)
    pm.OrderedProbit("y", 0.3, c, observed=[0, 2, 2], compute_p=False)


@case
def correlation_by_hand():
    r = pm.Uniform("r", -1, 1)
    pm.MvNormal("y", [0, 0], pt.eye(2) * (1 - r) + r, observed=np.c_[X, Y - 0.7])


@case
def bare_correlations():
    pm.LKJCorr("r", n=3, eta=2)
    exact = stats.beta(2.5, 2.5, -1, 2)
    return known({"r[1, 0]": exact}, 0.0)


@case
def sorted_uniforms():
    pm.Uniform("u", shape=3, transform=pm.distributions.transforms.ordered, initval=[0.2, 0.5, 0.8])
    return known({f"u[{k}]": stats.beta(k + 1, 3 - k) for k in range(3)}, -np.log(6))


@case
def scale_with_no_transform():
    pm.Normal("y", 0, pt.sqrt(1 + pm.Exponential("v", 1, default_transform=None)), observed=Y)


@case(k=[0])
def pole_with_no_transform():
    pm.Gamma("k", 0.5, 1, default_transform=None)
    return known({"k": stats.gamma(0.5)}, 0.0)


@case
def circular_prior():
    pm.Normal("y", pt.cos(pm.VonMises("angle", 2.5, 1)), 0.5, observed=-0.5)
    grid = np.linspace(-np.pi, np.pi, 20001)
    mass = stats.vonmises(1, 2.5).pdf(grid) * stats.norm(np.cos(grid), 0.5).pdf(-0.5)
    below = np.r_[0, np.cumsum(mass[1:] + mass[:-1]) * np.pi / 20000]
    return Truth(
        {"angle": Marginal(lambda x: np.interp(x, grid, below / below[-1]), np.linspace(-3.1, 3.1, 20))},
        np.log(below[-1]),
        1e-7,
    )


@case
def covariance_of_two():
    pm.LKJCholeskyCov("chol", n=2, eta=3, sd_dist=pm.Exponential.dist(1))
    return known({"chol_corr[0, 1]": stats.beta(3, 3, -1, 2), "chol_stds[1]": stats.expon()}, 0.0)
