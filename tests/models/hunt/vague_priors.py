"""Flat and very vague priors whose posteriors are still proper."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf, nan
from scipy import stats

from tests.models.hunt.case import case
from tests.models.hunt.data import COUNTS, SHARES, TIMES, X, Y
from tests.models.truths.truth import Marginal, Truth, known


@case(moments={"s": (nan, inf)})
def flat_scale_of_three_points():
    pm.Normal("y", 0, pm.HalfFlat("s"), observed=Y[:3])


@case(moments={"mu": (inf, inf), "s": (inf, inf)})
def jeffreys_two_points():
    s = pm.HalfFlat("s")
    pm.Potential("jeffreys", -pt.log(s))
    pm.Normal("y", pm.Flat("mu"), s, observed=[1.0, 2.0])


@case
def tiny_gamma_prior_on_nothing():
    pm.Poisson("y", pm.Gamma("x", 0.05, 0.05), observed=0)
    return known({"x": stats.gamma(0.05, scale=1 / 1.05)}, 0.05 * np.log(0.05 / 1.05))


@case
def bathtub_prior():
    pm.Bernoulli("y", pm.Beta("p", 0.05, 0.05), observed=1)
    pm.Normal("other")
    exact = stats.beta(1.05, 0.05)
    return Truth(
        {"p": Marginal(exact.cdf, np.array([0.1, 0.5, 0.9, 1 - 1e-9]), exact.mean(), exact.std())}, np.log(0.5)
    )


@case(nu=[50])
def flat_with_a_stated_cap():
    nu = pm.HalfFlat("nu")
    pm.Potential("cap", pt.switch(nu < 50, 0, -inf))
    pm.StudentT("y", nu, observed=Y)


@case(t=[1.6, 2.1])
def flat_centre_of_a_window():
    t = pm.Flat("t")
    pm.Uniform("y", t - 1, t + 1, observed=[1.1, 2.6, 2.0])


@case
def flat_rate_of_two_waits():
    pm.Exponential("y", pm.HalfFlat("rate"), observed=[300.0, 500.0])
    return known({"rate": stats.gamma(3, scale=1 / 800)}, None)


@case
def flat_mean_life_of_three():
    pm.Exponential("y", scale=pm.HalfFlat("life"), observed=[2.0, 5.0, 11.0])
    return known({"life": stats.invgamma(2, scale=18)}, None)


@case
def flat_location_of_two_cauchy_readings():
    pm.Cauchy("y", pm.Flat("mu"), 1, observed=[-3.0, 4.0])


@case(moments={"odds": (nan, inf)})
def flat_logit_with_two_failures():
    a = pm.Flat("a")
    pm.Binomial("y", 9, logit_p=a, observed=7)
    pm.Deterministic("odds", pt.exp(a))


@case
def flat_gumbel_location_and_log_scale():
    pm.Gumbel("y", pm.Flat("mu"), pt.exp(pm.Flat("log_beta")), observed=TIMES)


@case
def vague_inverse_gamma_on_a_small_variance():
    pm.Normal("y", 0, pt.sqrt(pm.InverseGamma("v", 0.001, 0.001) + 0.8), observed=Y)


@case
def vague_probit_with_one_overlap():
    pm.Bernoulli("y", pm.math.invprobit(pm.Normal("b", 0, 1000) * X), observed=[0, 0, 0, 1, 0, 1, 1, 1])


@case
def vague_log_rate_with_nothing_seen():
    pm.Poisson("y", pt.exp(pm.Normal("a", 0, 100)) * TIMES, observed=np.zeros(8, int))


@case
def flat_precision_of_known_errors():
    pm.Normal("y", 0, tau=pm.HalfFlat("tau"), observed=Y)
    return known({"tau": stats.gamma(5, scale=2 / (Y @ Y))}, None)


@case
def flat_log_exposure_rate():
    pm.Poisson("y", pt.exp(pm.Flat("a")) * 250, observed=1)
    return known({"a": stats.loggamma(1, loc=-np.log(250))}, None)


@case(mu=Y)
def flat_median_by_absolute_errors():
    pm.Laplace("y", pm.Flat("mu"), 0.4, observed=Y)


@case
def flat_probit_line():
    pm.Binomial("y", 8, pm.math.invprobit(pm.Flat("a") + pm.Flat("b") * X), observed=COUNTS)


@case(moments={"s": (nan, inf)})
def flat_laplace_scale_of_three():
    pm.Laplace("y", 0, pm.HalfFlat("s"), observed=Y[:3])


@case
def vague_uniform_on_a_between_study_sd():
    pm.Normal("y", pm.Normal("mu", 0, 1000), pt.sqrt(pm.Uniform("tau", 0, 100) ** 2 + SHARES), observed=Y)


@case
def vague_gamma_on_a_weibull_shape():
    pm.Weibull("y", pm.Gamma("shape", 0.01, 0.01), pm.LogNormal("scale", 0, 3), observed=TIMES)


@case
def vague_logit_for_a_rare_side_effect():
    p = pm.Deterministic("p", pt.sigmoid(pm.Normal("a", 0, 31.6)))
    pm.Binomial("y", 5000, p, observed=1)
