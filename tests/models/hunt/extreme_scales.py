"""Very large and very small numbers, and posteriors far narrower than their priors."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, TIMES, X, Y
from tests.models.truths.truth import Marginal, Truth, known


@case
def nanomolar():
    pm.Normal("y", 1e-8 / (1e-8 + pm.LogNormal("kd", -19, 3)), 0.05, observed=[0.62, 0.7])


@case
def rate_per_second():
    pm.Poisson("y", pm.HalfNormal("rate", 1) * 3.15e11, observed=4)


@case(t=[1.7e9 + 100, 1.7e9 + 200])
def epoch_seconds():
    pm.Logistic("y", pm.Normal("t", 1.7e9, 1e6), 5, observed=1.7e9 + 150 + 10 * Y)


@case
def billion_trials():
    pm.Binomial("y", 10**9, pm.Beta("p", 0.5, 0.5), observed=10**9 - 3)


@case
def far_tail_probability():
    pm.Binomial("y", 10**12, pt.erfc(pm.Normal("z", 5, 2) / np.sqrt(2)) / 2, observed=3)


@case
def known_to_twelve_digits():
    pm.Normal("y", pm.Normal("f", 9.192631770e9, 1), 0.01, observed=9.192631770e9 + 0.25)
    offset = known({"f": stats.norm(0.25 / 1.0001, 10001**-0.5)}, stats.norm(0, 1.0001**0.5).logpdf(0.25))
    return offset | {"f": offset["f"].shifted(9.192631770e9)}


@case
def bounds_far_wider_than_the_data():
    pm.Normal("y", pm.Uniform("mu", -1e9, 1e9), 1, observed=Y)
    return known(
        {"mu": stats.norm(Y.mean(), 8**-0.5)}, stats.norm(Y.mean()).logpdf(Y).sum() + np.log(np.sqrt(np.pi / 4) / 2e9)
    )


@case
def cross_section():
    pm.Poisson("y", 2 + 1e45 * pm.Exponential("area", 1e44), observed=3)


@case
def precision_from_bugs():
    pm.Normal("y", 0, tau=pm.Gamma("tau", 0.001, 0.001), observed=1e4)
    return known({"tau": stats.gamma(0.501, scale=1 / (0.001 + 5e7))}, stats.t(0.002).logpdf(1e4))


@case
def huge_weight():
    pm.Potential("y", 1e9 * pm.logp(pm.Poisson.dist(pm.Exponential("rate", 1)), 3))
    return Truth(
        known({"rate": stats.gamma(3e9 + 1, scale=1 / (1e9 + 1))}, None).marginals,
        special.gammaln(3e9 + 1) - (3e9 + 1) * np.log(1e9 + 1) - 1e9 * np.log(6),
        2e-5,
    )


@case
def tiny_difference_of_large_numbers():
    a = pm.Normal("a", 1e6, 1e-3)
    pm.Deterministic("excess", a**2 - 1e12)
    return known({"excess": stats.norm(0, 2e3)}, 0.0)


@case
def failure_probability_near_zero():
    pm.Deterministic("risk", pt.exp(-pm.Gamma("x", 40, 1)))
    mean, square = 2.0**-40, 3.0**-40
    return Truth(
        {
            "risk": Marginal(
                lambda p: stats.gamma(40).sf(-np.log(p)), np.exp(-np.arange(25.0, 60)), mean, np.sqrt(square - mean**2)
            )
        },
        0.0,
    )


@case
def reliability_near_one():
    pm.Binomial("y", 10**7, pm.Beta("p", 1, 1), observed=10**7)
    return known({"p": stats.beta(1e7 + 1, 1.0)}, -np.log(10**7 + 1))


@case
def national_debt():
    pm.Laplace("y", pm.Normal("debt", 3e13, 1e13), 1e11, observed=3.3e13 + 1e11 * Y[:3])


@case
def units_that_differ_by_twenty_orders():
    pm.Gumbel("y", pm.Normal("a", 0, 1e-10) * 1e10 + pm.Exponential("b", 1e-10) * X / 1e10, 1, observed=Y)


@case
def mutation_rate():
    pm.Poisson("y", pm.Uniform("rate", 0, 1) * 6e9 * 78, observed=4933)
    return known({"rate": stats.gamma(4934, scale=1 / 4.68e11)}, -np.log(4.68e11))


@case
def count_of_a_hundred_million():
    pm.Poisson("y", pm.Gamma("rate", 1, 1e-8), observed=123_456_789)
    return known({"rate": stats.gamma(123_456_790, scale=1 / (1 + 1e-8))}, np.log(1e-8) - 123_456_790 * np.log1p(1e-8))


@case
def prior_a_thousand_sds_away():
    pm.Normal("y", pm.TruncatedNormal("mu", 0, 0.1, lower=0), 0.1, observed=100.0)
    return known({"mu": stats.norm(50, 0.005**0.5)}, np.log(2) + stats.norm(0, 0.02**0.5).logpdf(100))


@case
def narrow_uniform_far_from_zero():
    pm.Normal("y", pm.Uniform("year", 2020, 2020.001), 1, observed=2021.0)


@case
def almost_fixed_by_its_prior():
    pm.Binomial("y", 10, pm.Beta("p", 3e8, 7e8), observed=9)
    return Truth(known({"p": stats.beta(3e8 + 9, 7e8 + 1)}, None).marginals, stats.binom(10, 0.3).logpmf(9), 1e-5)


@case
def ten_thousand_rows():
    y = stats.expon(scale=3).ppf((np.arange(10_000) + 0.5) / 10_000)
    pm.Exponential("y", scale=pm.InverseGamma("mean", 1, 1), observed=y)
    return known(
        {"mean": stats.invgamma(10_001, scale=1 + y.sum())}, special.gammaln(10_001) - 10_001 * np.log1p(y.sum())
    )


@case
def charge_in_coulombs():
    pm.Normal("y", pm.Uniform("e", 1e-19, 2.2e-19) * np.array([3, 4, 7]), 2e-20, observed=[4.9e-19, 6.3e-19, 1.13e-18])


@case
def stellar_mass_in_kilograms():
    mass = pm.LogNormal("mass", np.log(2e30), 1)
    pm.Normal("y", 2 * np.pi * pt.sqrt(1.5e11**3 / (6.674e-11 * mass)), 1e4, observed=3.156e7)


@case
def clicks_in_forty_million_views():
    p = pm.Beta("p", 1, 1, shape=2)
    pm.Binomial("y", 40_000_000, p, observed=[3, 11])
    pm.Deterministic("lift", p[1] / p[0] - 1)


@case
def unit_priors_on_house_prices():
    pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("s"), observed=3e5 + 5e4 * Y)


@case
def clock_drift_in_parts_per_billion():
    pm.StudentT("y", 5, mu=pm.Normal("drift", 0, 1) * 86400 * TIMES, sigma=1e-4, observed=2e-4 * TIMES + Y * 1e-4)


@case
def proton_lifetime_with_no_decays():
    pm.Poisson("y", 3e33 / 10 ** pm.Uniform("log_years", 28, 40), observed=0)


@case
def acidity_from_a_concentration():
    acid = pm.HalfNormal("acid", 1e-3)
    pm.Normal("y", pm.Deterministic("ph", -pt.log10(acid)), 0.05, observed=[7.38, 7.42])


@case
def wavelength_in_metres():
    pm.Normal("y", pt.arcsin(pm.Uniform("wavelength", 4e-7, 7e-7) / 1.6e-6), 1e-4, observed=[0.3770, 0.3772])


@case(avogadro=np.linspace(1e23, 12e23, 23))
def molecules_in_a_mole():
    pm.Normal("y", 8.314 / pm.Normal("avogadro", 6e23, 1e23), 4e-25, observed=[1.36e-23, 1.41e-23])


@case
def bit_errors_in_a_terabit():
    pm.Poisson("y", 1e12 * pm.Beta("p", 0.5, 0.5), observed=2)


@case
def latitude_to_a_centimetre():
    pm.Logistic("y", pm.Uniform("latitude", -90, 90), 1e-7, observed=51.4778 + 1e-7 * Y)


@case(b=1e-6 * np.array([-30, -3, -1, 0, 1, 3, 30]))
def revenue_on_an_unscaled_predictor():
    pm.Bernoulli("y", logit_p=pm.Normal("a") + pm.Normal("b") * 1e6 * TIMES, observed=BITS)


@case
def julian_date_of_an_eclipse():
    at = pm.Normal("at", 2459000.5, 0.02)
    pm.Normal("y", -pt.exp(-(((2459000.5 + X / 100 - at) / 0.01) ** 2)), 0.2, observed=-np.exp(-((X - 0.3) ** 2)))


@case
def census_of_a_sex_ratio():
    p = pm.Beta("p", 100, 100)
    pm.Binomial("y", 140_000_000, p, observed=71_800_000)
    pm.Deterministic("boys_per_girl", p / (1 - p))


@case
def noise_far_below_its_prior():
    pm.Normal("y", pm.Normal("mu", 0, 100), pm.HalfCauchy("s", 25), observed=1e-6 * Y)
