"""Parameters that the data identify only in combination, so that the posterior lies along a ridge."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tests.models.hunt.case import case
from tests.models.hunt.data import COUNTS, ROW, SHARES, TIMES, X, Y


@case
def only_the_sum_is_seen():
    a, b = pm.Exponential("a", 1), pm.Exponential("b", 2)
    pm.Poisson("y", 10 * (a + b), observed=[31, 28])


@case
def only_the_ratio_is_seen():
    pm.Normal("y", pm.LogNormal("a") / pm.LogNormal("b"), 0.3, observed=[2.1, 1.8])


@case
def ring():
    a = pm.Normal("a", 0, 2, shape=2)
    pm.Normal("y", pt.sqrt((a**2).sum()), 0.3, observed=2)


@case
def hyperbola():
    pm.Normal("y", pm.Normal("a") * pm.Normal("b"), 0.3, observed=1)


@case
def resistors_in_parallel():
    r = pm.LogNormal("r", [4, 5], 1)
    pm.Normal("y", pm.Deterministic("total", 1 / (1 / r).sum()), 4, observed=50.0)


@case
def position_from_two_ranges():
    p = pm.Normal("p", [0, 0.3], 2)
    pm.Normal("y", pt.sqrt(((p - np.array([[-1, 0], [1, 0]])) ** 2).sum(1)), 0.2, observed=[2.0, 1.6])


@case
def bearing_only():
    p = pm.Normal("p", [2, 2], 0.5)
    pm.VonMises("y", pt.arctan2(p[1], p[0]), 50, observed=0.6)


@case
def mass_and_inclination():
    cosine, mass = pm.Uniform("cosine"), pm.LogNormal("mass", 0, 1)
    pm.Normal("y", mass * pt.sqrt(1 - cosine**2), 0.2, observed=1.0)


@case
def reported_share_of_true_cases():
    pm.Poisson("y", pm.Gamma("cases", 2, 0.01) * pm.Beta("reported", 2, 5), observed=[61, 55, 70])


@case
def prevalence_with_an_unknown_specificity():
    p, specificity = pm.Uniform("p"), pm.Beta("specificity", 400, 3)
    pm.Binomial("y", 3330, 0.85 * p + (1 - p) * (1 - specificity), observed=50)


@case
def two_noises_added_in_quadrature():
    pm.Normal("y", 0, pt.sqrt((pm.HalfCauchy("s", 1, shape=2) ** 2).sum()), observed=np.tile(Y, 10))


@case
def births_less_deaths():
    birth, death = pm.Exponential("birth", 1), pm.Exponential("death", 1)
    pm.LogNormal("y", (birth - death) * TIMES, 0.2, observed=np.exp(0.3 * TIMES + X / 10))


@case
def uncentred_calendar_years():
    pm.Poisson("y", pt.exp(pm.Normal("a", 0, 100) + pm.Normal("b", 0, 1) * (ROW + 100)), observed=COUNTS)


@case
def saturation_that_is_barely_reached():
    top, half = pm.LogNormal("top", 1, 2), pm.LogNormal("half", 1, 2)
    pm.Normal("y", top * SHARES / (half + SHARES), 0.1, observed=2 * SHARES + X / 30)


@case
def one_factor_with_two_loadings():
    loading = pm.Normal("loading", shape=2)
    pm.MvNormal("y", pt.zeros(2), pt.outer(loading, loading) + 0.3 * pt.eye(2), observed=np.c_[X, Y])


@case
def rate_of_a_binomial_thinning():
    pm.Binomial("y", 500, pm.Beta("opens", 2, 6) * pm.Beta("clicks", 1, 9), observed=14)


@case
def false_alarms_beside_true_ones():
    pm.Poisson("y", pm.Gamma("true", 1, 0.05) + pm.Gamma("false", 4, 0.2), observed=[31, 27, 35])


@case
def sensitivity_and_attack_rate():
    attack, sensitivity = pm.Beta("attack", 1, 1), pm.Beta("sensitivity", 30, 6)
    pm.Binomial("y", 900, attack * sensitivity + 0.01 * (1 - attack), observed=700)


@case
def rate_times_divergence_time():
    pm.Poisson("y", 1000 * pm.LogNormal("rate", -5, 1) * pm.Gamma("age", 4, 0.4), observed=83)


@case
def nearly_collinear_logistic():
    b = pm.Normal("b", 0, 10, shape=2)
    pm.Binomial("y", 8, logit_p=np.c_[X, X + SHARES / 50] @ b, observed=COUNTS)


@case
def banana_of_a_quadratic_link():
    pm.Normal("y", pm.Normal("a") + pm.Normal("b") ** 2, 0.5, observed=Y + 1)


@case
def temperature_and_emissivity():
    flux = pm.Beta("emissivity", 5, 2) * 5.67e-8 * pm.Normal("kelvin", 300, 30) ** 4
    pm.Normal("y", flux, 5, observed=390)


@case
def decay_to_an_unknown_floor():
    floor = pm.Normal("floor", 0, 2)
    pm.Normal("y", floor + (1 - floor) * pt.exp(-pm.HalfNormal("k") * SHARES), 0.05, observed=1 - SHARES / 3)


@case
def gamma_shape_and_rate_of_tight_data():
    pm.Gamma("y", pm.HalfNormal("shape", 500), pm.HalfNormal("rate", 100), observed=10 + Y)


@case
def two_pseudo_counts():
    pm.BetaBinomial("y", n=9, alpha=pm.Exponential("a", 0.1), beta=pm.Exponential("b", 0.1), observed=COUNTS)
