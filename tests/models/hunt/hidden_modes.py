"""Modes, spikes and notches that are narrow or far away, and so easy to miss."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf
from scipy import stats

from tests.models.hunt.case import case
from tests.models.hunt.data import ROW, TIMES, Y
from tests.models.truths.truth import Marginal, Truth, blend, known


@case(x=[39.9, 40, 40.1])
def rare_distant_component():
    pm.NormalMixture("x", [0.998, 0.002], [0, 40], [1, 0.01])


@case(x=[-1e-5, 0, 1e-5])
def needle_in_a_slab():
    pm.Normal("y", pm.NormalMixture("x", [0.1, 0.9], [0, 0], [1e-6, 3]), 1, observed=2.0)


@case
def aliased_frequency():
    pm.Normal("y", pt.cos(pm.Uniform("f", 0, 20) * ROW), 0.5, observed=np.cos(1.1 * ROW))


@case(a=[0.5, 0.52])
def narrow_notch():
    a = pm.Normal("a")
    pm.Potential("notch", pt.switch((a > 0.5) & (a < 0.52), -inf, 0))


@case(a=[1.3, 1.305])
def narrow_bonus():
    a = pm.Normal("a")
    pm.Potential("bonus", 3.0 * (abs(a - 1.3025) < 0.0025))


@case(a=[0.68, 0.7, 0.72])
def narrow_line_on_a_background():
    pm.Poisson("y", 3 + 9 * pt.exp(-(((pm.Uniform("a", -5, 5) - 0.7) / 0.003) ** 2)), observed=9)


@case(mu=np.r_[Y - 0.01, Y, Y + 0.01])
def sharp_inliers():
    pm.NormalMixture("y", [0.1, 0.9], pm.Normal("mu", 0, 3), [0.002, 2], observed=Y)


@case
def wiggle_on_a_bell():
    a = pm.Normal("a")
    pm.Potential("ripple", 0.2 * pt.cos(40 * a))


@case
def period_of_a_sparse_series():
    pm.Normal("y", pt.sin(2 * np.pi * TIMES / pm.LogNormal("period", 0.5, 0.5)), 0.8, observed=np.sin(3 * TIMES))


@case(a=[-2.6, -2.3, 2.3, 2.6, 5.5, 6.5])
def modes_in_one_state_only():
    z, a = pm.Bernoulli("z", 0.3), pm.Normal("a", 0, 3)
    pm.Normal("y", pt.switch(z, a**2, a), 0.1, observed=6.0)


@case
def likelihood_against_the_prior():
    pm.StudentT("y", 4, mu=pm.StudentT("a", 4, mu=0, sigma=0.1), sigma=0.1, observed=300.0)


@case
def cubic_roots():
    a = pm.Normal("a", 0, 20)
    pm.Normal("y", a * (a - 0.5) * (a - 30), 0.05, observed=0.0)
    slopes, roots = np.array([15, 14.75, 885]), np.array([0, 0.5, 30])
    mass = stats.norm(0, 20).pdf(roots) / slopes
    return Truth(
        {"a": Marginal(lambda _: mass.cumsum()[:2] / mass.sum(), np.array([0.25, 10]))}, np.log(mass.sum()), 4e-4
    )


@case
def flip_flop_absorption():
    a, b = pm.LogNormal("a", 0, 1), pm.LogNormal("b", -0.93, 1)
    pm.Normal(
        "y", (pt.exp(-b * TIMES) - pt.exp(-a * TIMES)) / (a - b + 1e-9), 0.1, observed=TIMES * np.exp(-0.7 * TIMES)
    )


@case(a=[0.9, 1, 1.1])
def resonance():
    a = pm.Normal("a", 0, 1)
    pm.Normal("y", 1e-4 / ((a - 1) ** 2 + 1e-4), 0.7, observed=0.9)


@case(a=[-0.02, 0, 0.02])
def non_local_prior():
    a = pm.Normal("a", 0.6, 1)
    pm.Potential("dip", -1e-5 / a**2)


@case(a=[0.69, 0.71])
def narrow_stripe_in_a_plane():
    a, b = pm.Normal("a"), pm.Gumbel("b", 0, 1)
    pm.Potential("stripe", pt.exp(-(((a - 0.7) / 0.01) ** 2)) + 0.1 * a * pt.tanh(b))


@case(x=[0.49, 0.5, 0.51])
def fair_coin_spike():
    pm.Binomial("y", 20, pm.Mixture("x", [0.05, 0.95], pm.Beta.dist([1e6, 1], [1e6, 1])), observed=14)


@case
def spikes_in_six_effects():
    pm.Normal("y", pm.NormalMixture("x", [0.01, 0.99], [1, 0], [0.001, 1], shape=6), 1, observed=Y[:6])
    weights = np.array([0.01, 0.99]) * stats.norm([1, 0], np.hypot(1, [0.001, 1])).pdf(Y[:6, None])
    parts = known(
        {"spike": stats.norm(1 + (Y[0] - 1) / (1e6 + 1), (1e6 + 1) ** -0.5), "slab": stats.norm(Y[0] / 2, 0.5**0.5)},
        None,
    )
    return Truth(
        {"x[0]": blend([parts["spike"], parts["slab"]], weights[0] / weights[0].sum())}, np.log(weights.sum(1)).sum()
    )


@case
def notches_in_six_effects():
    x = pm.Normal("x", shape=6)
    pm.Potential("notch", -2.0 * (abs(x - 0.4) < 0.002).sum())
    lost = -np.expm1(-2) * np.diff(stats.norm.cdf([0.398, 0.402]))[0]
    cdf = lambda x: (stats.norm.cdf(x) - lost * (x > 0.4)) / (1 - lost)  # noqa: E731
    return Truth({"x[0]": Marginal(cdf, np.array([-1, 0, 0.39, 0.41, 1]))}, 6 * np.log1p(-lost))


@case(f=[0.95, 1, 1.05])
def sharp_alias_beside_a_broad_fit():
    f = pm.Normal("f", 0.5, 0.5)
    pm.Normal("y", pt.exp(-200 * abs(f - 1)) + f / 4, 0.5, observed=1.2)


@case
def two_decays_in_either_order():
    k = pm.LogNormal("k", -1, 1, shape=2)
    pm.Normal("y", pt.exp(-TIMES[:, None] * k).sum(1), 0.15, observed=np.exp(-TIMES) + np.exp(-TIMES / 8))


@case
def ages_from_a_wiggly_calibration_curve():
    age = pm.Uniform("age", 2000, 3000)
    pm.Normal("y", age + 60 * pt.sin(age / 25), 15, observed=2480)
