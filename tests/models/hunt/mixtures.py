"""Mixtures, as likelihoods and as priors."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tests.models.hunt.case import case
from tests.models.hunt.data import COUNTS, SHARES, TIMES, X, Y


@case
def contaminated_readings():
    mu, w = pm.Normal("mu", 0, 10), pm.Beta("w", 1, 9)
    pm.Mixture("y", [1 - w, w], [pm.Normal.dist(mu, 0.3), pm.Uniform.dist(-20, 20)], observed=[1, 1.2, 9, 9.3, -4])


@case
def mixture_of_unlike_families():
    pm.Mixture(
        "y",
        pm.Dirichlet("w", [1, 1]),
        [pm.Exponential.dist(1), pm.LogNormal.dist(pm.Normal("mu", 1, 1), 0.5)],
        observed=TIMES,
    )


@case
def ones_inflated_counts():
    w = pm.Beta("w", 1, 1)
    pm.Mixture("y", [w, 1 - w], [pm.DiracDelta.dist(1), pm.Poisson.dist(3)], observed=[1, 1, 1, 0, 4, 1])


@case
def beta_and_uniform_p_values():
    parts = [pm.Uniform.dist(), pm.Beta.dist(pm.Uniform("a"), 1)]
    null = pm.Beta("null", 1, 1)
    pm.Mixture("y", [null, 1 - null], parts, observed=SHARES**4)


@case
def fast_and_slow_channel_closings():
    pm.Mixture("y", [0.5, 0.5], pm.Exponential.dist(pm.LogNormal("rate", 0, 2, shape=2)), observed=TIMES**3)


@case
def guesses_in_colour_recall():
    memory = pm.Beta("memory", 2, 2)
    parts = [pm.VonMises.dist(0, pm.Gamma("kappa", 2, 0.2)), pm.Uniform.dist(-np.pi, np.pi)]
    pm.Mixture("y", [memory, 1 - memory], parts, observed=[0.1, -0.2, 0.05, 2.8, 0.3, -1.9, -0.1])


@case
def robust_historical_prior_in_conflict():
    p = pm.Mixture("p", [0.95, 0.05], [pm.Beta.dist(60, 240), pm.Beta.dist(1, 1)], initval=0.3)
    pm.Binomial("y", 30, p, observed=14)


@case
def two_coins_from_a_bag():
    pm.Mixture("y", [0.3, 0.7], pm.Binomial.dist(10, pm.Uniform("p", shape=2)), observed=[9, 8, 2, 1, 3, 9, 2])


@case
def single_and_double_photon_peaks():
    gain = pm.Uniform("gain", 0.2, 8)
    pm.NormalMixture("y", [0.5, 0.3, 0.2], gain * np.arange(1, 4), 0.1, observed=[2.0, 2.1, 3.9, 4.1])


@case
def gated_experts():
    gate = pt.sigmoid(pm.Normal("g", 0, 4) * X)
    high, low = pm.logp(pm.Normal.dist(pm.Normal("top", 1, 2), 0.5), Y), pm.logp(pm.Normal.dist(0, 0.5), Y)
    pm.Potential("y", pt.logaddexp(pt.log(gate) + high, pt.log1p(-gate) + low).sum())


@case(mu=[-40, 40])
def prior_from_two_experts_far_apart():
    pm.Laplace("y", pm.NormalMixture("mu", [0.5, 0.5], [-40, 40], [0.3, 2]), 30, observed=5.0)


@case
def heaped_cigarette_counts():
    daily = pm.Poisson.dist(pm.Gamma("rate", 2, 0.1))
    pm.Potential("y", pt.log(pt.exp(pm.logp(daily, np.c_[[10, 20, 15, 20]] + np.arange(-2, 3))).sum(1)).sum())


@case
def bump_on_a_uniform_background():
    share, at = pm.Beta("share", 1, 3), pm.Uniform("at", 0, 8)
    pm.Potential("y", pt.log((1 - share) / 8 + share * pt.exp(pm.logp(pm.Normal.dist(at, 0.4), TIMES))).sum())


@case
def light_and_heavy_users():
    pm.Mixture("y", [0.6, 0.4], pm.Poisson.dist(pt.stack([0.7, pm.Gamma("heavy", 1, 0.1)])), observed=COUNTS)


@case
def mirrored_components():
    mu, s = pm.Normal("mu", 0, 2), pm.HalfNormal("s")
    pm.Potential("y", pt.logaddexp(pm.logp(pm.Normal.dist(mu, s), X), pm.logp(pm.Normal.dist(-mu, s), X)).sum())


@case
def careless_respondents():
    careless, p = pm.Beta("careless", 1, 4), pm.Beta("p", 1, 1)
    pm.Potential("y", pt.log(careless / 8 + (1 - careless) * pt.exp(pm.logp(pm.Binomial.dist(7, p), COUNTS))).sum())


@case
def admixture_of_two_populations():
    q = pm.Beta("q", 0.3, 0.3)
    pm.Binomial("y", 2, q * SHARES + (1 - q) * SHARES[::-1], observed=COUNTS % 3)


@case
def scale_mixture_prior_on_a_log_odds():
    pm.Binomial("y", 40, logit_p=pm.NormalMixture("b", [0.5, 0.3, 0.2], 0, [0.02, 0.3, 3]), observed=27)


@case
def never_buyers_among_binomials():
    pm.ZeroInflatedBinomial("y", pm.Uniform("psi"), 7, pm.Uniform("p"), observed=[0, 0, 0, 1, 0, 0, 2, 0])


@case
def prior_of_two_gamma_opinions():
    rate = pm.Mixture("rate", [0.7, 0.3], [pm.Gamma.dist(200, 200), pm.Gamma.dist(2, 0.2)])
    pm.Poisson("y", rate, observed=4)


@case
def faulty_sensor_or_a_true_reading():
    level, faulty = pm.Normal("level", 0, 3), pm.Bernoulli("faulty", 0.05, shape=2)
    pm.Normal("y", level, pt.switch(faulty, 10, 0.2), observed=[-1.0, 2.0])
