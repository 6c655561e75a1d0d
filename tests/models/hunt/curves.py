"""Nonlinear curves and link functions from applied work."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, COUNTS, ROW, SHARES, TIMES, X, Y


@case
def box_cox():
    lam = pm.Normal("lam", 0, 1)
    pm.Potential("y", (pm.logp(pm.Normal.dist(0.7, 1), (TIMES**lam - 1) / lam) + (lam - 1) * np.log(TIMES)).sum())


@case
def root_of_a_normal():
    pm.Normal("y", 0, pt.sqrt(pm.Normal("v", 1, 1)), observed=Y[:2])


@case
def identity_link_counts():
    pm.Poisson("y", pm.Normal("a", 3, 2) + pm.Normal("b", 0, 2) * X, observed=COUNTS)


@case(moments={"b": (inf, inf)})
def lapse_rate():
    lapse = pm.Beta("lapse", 1, 10)
    pm.Bernoulli("y", lapse / 2 + (1 - lapse) * pm.math.invprobit(pm.Cauchy("b", 0, 1) * X), observed=BITS)


@case
def complementary_log_log():
    pm.Bernoulli("y", 1 - pt.exp(-pt.exp(pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * X)), observed=BITS)


@case
def logistic_growth_before_the_bend():
    k, r = pm.LogNormal("k", 4, 2), pm.HalfNormal("r", 1)
    pm.Poisson("y", k / (1 + (k - 1) * pt.exp(-r * ROW)), observed=COUNTS)


@case
def softmax_temperature():
    pm.Categorical("y", logit_p=np.array([0, 1.0, 1.2]) / pm.HalfNormal("heat", 1), observed=[2, 2, 1, 2])


@case
def paired_comparisons():
    skill = pt.concatenate([pt.zeros(1), pm.Logistic("skill", shape=2)])
    pm.Binomial("y", 5, logit_p=skill[[0, 0, 1]] - skill[[1, 2, 2]], observed=[0, 2, 5])


@case
def ranked_choices():
    u = pm.Normal("b", 0, 2) * X[[6, 7, 2, 4]]
    pm.Potential("ranks", sum(u[k] - pt.logsumexp(u[k:]) for k in range(3)))


@case
def signal_detection():
    d, c = pm.Normal("d", 0, 2), pm.Normal("c")
    pm.Binomial("y", 10, pm.math.invprobit(pt.stack([d / 2 - c, -d / 2 - c])), observed=[10, 0])


@case
def pooled_tests():
    pm.Bernoulli("y", 1 - (1 - pm.Beta("p", 0.3, 3)) ** (10 * COUNTS + 5), observed=BITS)


@case
def randomised_response():
    pm.Binomial("y", 200, 0.25 + pm.Beta("p", 0.5, 0.5) / 2, observed=38)


@case
def inbreeding():
    p, f = pm.Uniform("p"), pm.Uniform("f")
    mixed = 2 * p * (1 - p) * (1 - f)
    pm.Multinomial("y", 30, pt.stack([p - mixed / 2, mixed, 1 - p - mixed / 2]), observed=[20, 9, 1])


@case
def branch_length():
    pm.Binomial("y", 100, 0.75 * -pt.expm1(-4 * pm.Exponential("d", 0.2) / 3), observed=68)


@case
def signal_over_background():
    s, b = pm.HalfFlat("s"), pm.Gamma("b", 9, 3)
    pm.Poisson("y", s + b, observed=0)


@case
def distance_from_a_parallax():
    pm.Normal("y", 1 / pm.Gamma("r", 3, 0.7), 0.3, observed=-0.1)


@case
def lighthouse():
    pm.Cauchy("y", pm.Uniform("x", -20, 20), pm.Uniform("h", 0, 10), observed=[-4.0, 0.3, 6.0])


@case
def putting_angle():
    pm.Binomial(
        "y",
        50,
        pt.erf(pt.arcsin(0.1 / TIMES) / pm.HalfNormal("s") / np.sqrt(2)),
        observed=[50, 49, 44, 35, 33, 22, 19, 9],
    )


@case
def activation_energy():
    log_a, e = pm.Normal("log_a", 20, 20), pm.Normal("e", 5e4, 3e4)
    pm.StudentT("y", 5, mu=log_a - e / (8.314 * (300 + 10 * X)), sigma=0.5, observed=Y)


@case
def stock_and_recruits():
    a, b = pm.LogNormal("a", 0, 2), pm.HalfNormal("b", 1)
    pm.LogNormal("y", pt.log(a * TIMES) - b * TIMES, 0.5, observed=SHARES)


@case
def allometry():
    pm.Gamma("y", 8, 8 / (pm.HalfNormal("a", 5) * TIMES ** pm.Normal("b", 0.75, 0.5)), observed=SHARES)


@case
def dilution_series():
    pm.Binomial("y", 5, -pt.expm1(-pm.LogNormal("titre", 10, 5) * 10.0 ** -np.arange(3, 8)), observed=[5, 5, 3, 1, 0])


@case
def seroconversion():
    gain, loss = pm.Exponential("gain", 2), pm.Exponential("loss", 5)
    pm.Bernoulli("y", gain / (gain + loss) * -pt.expm1(-(gain + loss) * TIMES), observed=BITS)


@case
def distance_sampling():
    s = pm.Uniform("s", 0, 30)
    pm.Potential("y", (-(TIMES**2) / (2 * s**2) - pt.log(s * pt.erf(8 / s / np.sqrt(2)))).sum())


@case
def hyperbolic_discounting():
    pm.Bernoulli("y", logit_p=10 / (1 + pm.LogNormal("k", -2, 2) * TIMES[::-1]) - 6, observed=BITS)


@case
def item_with_guessing():
    pm.Bernoulli("y", 0.2 + 0.8 * pt.sigmoid(3 * (pm.Normal("ability", 0, 3) - X)), observed=BITS)


@case
def errors_in_both_variables():
    b = pm.Cauchy("b", 0, 1)
    pm.Normal("y", b * X, pt.sqrt(0.2 + 0.1 * b**2), observed=Y)


@case
def instrument_that_is_weak():
    first, effect = pm.Normal("first", 0, 1), pm.Normal("effect", 0, 5)
    pm.Normal("y", pt.stack([first, first * effect]), 0.3, observed=[0.2, 0.6])


@case
def log_variance_regression():
    pm.Normal("y", 0, pt.exp(pm.Normal("c", 0, 50) * X), observed=Y)


@case
def photons_under_dead_time():
    rate = pm.LogNormal("rate", 0, 1.5)
    pm.Poisson("y", 100 * rate * pt.exp(-rate), observed=20)


@case
def recombination_by_map_distance():
    distance = pm.Exponential("distance", 0.5)
    pm.Binomial("y", 60, (1 - pt.exp(-2 * distance)) / 2, observed=22)


@case
def draws_between_two_cutpoints():
    margin = pm.HalfNormal("margin")
    cuts = pt.stack([-margin, margin])
    pm.OrderedProbit("y", pm.Normal("b") * X, cuts, observed=[0, 0, 1, 0, 2, 1, 2, 2], compute_p=False)


@case
def cross_sections_with_a_shared_calibration():
    pm.Normal("y", pm.Flat("mu") * pm.LogNormal("calibration", 0, 0.2), [0.15, 0.1], observed=[1.5, 1.0])


@case
def single_hit_with_a_spontaneous_rate():
    base = pm.Beta("base", 1, 9)
    pm.Binomial("y", 10, base + (1 - base) * -pt.expm1(-pm.Exponential("k", 1) * TIMES), observed=COUNTS)


@case
def forgetting_by_a_power_law():
    pm.Binomial("y", 8, pm.Uniform("start") * (1 + TIMES) ** -pm.Uniform("decay", 0, 3), observed=COUNTS[::-1])


@case
def taylor_variance_of_the_mean():
    pm.Normal("y", TIMES, pm.HalfNormal("c") * TIMES ** pm.Normal("power", 0.5, 1), observed=TIMES * (1 + X / 5))


@case
def diffusion_of_a_product():
    p, q = pm.Beta("p", 1, 20), pm.Beta("q", 2, 3)
    fading = pt.exp(-(p + q) * np.arange(9))
    pm.Poisson("y", 40 * pt.diff((1 - fading) / (1 + q / p * fading)), observed=COUNTS)
