"""Deterministic functions of the parameters."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, COUNTS, ROW, SHARES, TIMES, X, Y


@case
def log_of_a_distance():
    a = pm.Normal("a", 0.5, 1)
    pm.Deterministic("size", pt.log(abs(a)))
    pm.Deterministic("square", a**2)


@case
def wrapped_hour():
    t = pm.Normal("t", 23, 2)
    pm.Deterministic("hour", t % 24)
    pm.Deterministic("day", t // 24)


@case
def entropy_of_a_coin():
    p = pm.Beta("p", 3, 2)
    pm.Deterministic("entropy", -p * pt.log(p) - (1 - p) * pt.log1p(-p))


@case
def derived_by_a_custom_dist():
    pm.CustomDist("y", pm.HalfNormal("s", 2), dist=lambda s, size: abs(pm.Normal.dist(1, s, size=size)), observed=TIMES)


@case
def share_of_variance():
    between, within = pm.HalfNormal("between"), pm.HalfNormal("within")
    pm.Normal("y", 0, pt.sqrt(between**2 + within**2 / (1 + ROW)), observed=Y)
    pm.Deterministic("share", between**2 / (between**2 + within**2))


@case
def herd_immunity():
    r = pm.LogNormal("r", 1, 0.3)
    pm.Deterministic("threshold", 1 - 1 / r)
    pm.Deterministic("decibels", 10 * pt.log10(r))
    pm.Deterministic("cube", (r - 3) ** 3)


@case
def effect_size_and_overlap():
    mu, s = pm.Normal("mu", 0, 3), pm.HalfNormal("s", 3)
    pm.Normal("y", mu, s, observed=Y)
    pm.Deterministic("superiority", pm.math.invprobit(pm.Deterministic("d", mu / s) / np.sqrt(2)))


@case
def negated_and_rescaled():
    x = pm.Gamma("x", 1.5, 1)
    pm.Deterministic("down", 5 - 1e-7 * x)
    pm.Deterministic("squashed", pt.tanh(-x))


@case(rate=np.arange(0.5, 12))
def staff_needed_in_whole_people():
    rate = pm.Gamma("rate", 2, 0.5)
    pm.Poisson("y", rate, observed=COUNTS)
    pm.Deterministic("staff", pt.round(rate))


@case
def reproduction_number_and_extinction():
    r = pm.Gamma("r", 1, 0.2)
    pm.Geometric("y", 1 / (1 + r), observed=COUNTS[:5] + 1)
    pm.Deterministic("dies_out", pt.minimum(1, 1 / r))


@case
def gini_of_lognormal_wealth():
    s = pm.HalfCauchy("s", 2)
    pm.LogNormal("y", 0.5, s, observed=TIMES)
    pm.Deterministic("gini", pt.erf(s / 2))


@case
def amplitude_and_phase_of_a_season():
    a, b = pm.Normal("a"), pm.Normal("b")
    pm.Normal("y", a * np.cos(ROW) + b * np.sin(ROW), 1, observed=Y)
    pm.Deterministic("amplitude", pt.sqrt(a**2 + b**2))
    pm.Deterministic("phase", pt.arctan2(b, a))


@case
def vaccine_efficacy_with_one_case():
    share = pm.Beta("share", 0.700102, 1)
    pm.Binomial("y", 10, share, observed=1)
    pm.Deterministic("efficacy", (1 - 2 * share) / (1 - share))


@case
def survival_curve_at_three_times():
    shape = pm.LogNormal("shape", 0, 0.7)
    pm.Weibull("y", shape, 3, observed=TIMES)
    pm.Deterministic("alive", pt.exp(-((np.array([1, 3, 12]) / 3) ** shape)))


@case
def decibels_of_a_weak_power():
    power = pm.Exponential("power", 1)
    pm.Exponential("y", scale=1 + power, observed=SHARES)
    pm.Deterministic("decibels", 10 * pt.log10(power))


@case
def kelly_growth_of_a_bet():
    p = pm.Beta("p", 5, 5)
    pm.Bernoulli("y", p, observed=BITS)
    pm.Deterministic("variance", p * (1 - p))
    pm.Deterministic("growth", p * np.log(1.2) + (1 - p) * np.log(0.8))


@case(moments={"size": (inf, inf)})
def mean_outbreak_size_below_threshold():
    r = pm.Uniform("r")
    pm.Poisson("y", 10 * r, observed=6)
    pm.Deterministic("size", 1 / (1 - r))


@case
def compound_interest_at_an_unknown_rate():
    rate = pm.TruncatedNormal("rate", 0.03, 0.05, lower=-1)
    pm.Normal("y", rate, 0.15, observed=Y / 10)
    pm.Deterministic("wealth", 1e4 * (1 + rate) ** 40)


@case
def price_elasticity_and_revenue():
    elasticity = pm.Normal("elasticity", -1, 1)
    pm.Poisson("y", 4 * TIMES**elasticity, observed=COUNTS[::-1])
    pm.Deterministic("revenue_if_doubled", 2 ** (1 + elasticity))


@case(moments={"peak": (inf, inf)})
def vertex_of_a_parabola():
    curvature = pm.Normal("curvature")
    pm.Normal("y", X + curvature * X**2, 1, observed=Y)
    pm.Deterministic("peak", -0.5 / curvature)


@case
def attributable_fraction():
    risk = pm.Beta("risk", 1, 1, shape=2)
    pm.Binomial("y", [60, 45], risk, observed=[4, 11])
    pm.Deterministic("fraction", 1 - risk[0] / risk[1])
    pm.Deterministic("difference", risk[1] - risk[0])


@case
def sharpe_ratio():
    mu, s = pm.Normal("mu", 0, 0.1), pm.HalfNormal("s", 0.2)
    pm.StudentT("y", 4, mu=mu, sigma=s, observed=Y / 30)
    pm.Deterministic("sharpe", np.sqrt(12) * mu / s)


@case
def availability_of_a_repaired_machine():
    fails, mends = pm.Gamma("fails", 1, 10), pm.Gamma("mends", 1, 1)
    pm.Exponential("up", fails, observed=20 * TIMES[:3])
    pm.Exponential("down", mends, observed=SHARES[:3])
    pm.Deterministic("availability", mends / (fails + mends))


@case
def power_of_the_next_trial():
    effect = pm.Normal("effect", 0, 0.5)
    pm.Normal("y", effect, 0.2, observed=0.35)
    pm.Deterministic("power", pm.math.invprobit(7 * effect - 1.96))


@case
def heterozygotes_under_random_mating():
    q = pm.Beta("q", 1, 1)
    pm.Multinomial("y", 30, pt.stack([q**2, 2 * q * (1 - q), (1 - q) ** 2]), observed=[6, 15, 9])
    pm.Deterministic("carriers", 2 * q * (1 - q))


@case
def volume_of_a_sphere():
    radius = pm.HalfNormal("radius", 2)
    pm.Normal("y", radius, 0.5, observed=0.3)
    pm.Deterministic("volume", 4 / 3 * np.pi * radius**3)


@case
def upper_tolerance_limit():
    mu, s = pm.Normal("mu", 0, 5), pm.Exponential("s", 1)
    pm.LogNormal("y", mu, s, observed=TIMES)
    pm.Deterministic("log_limit", mu + 1.645 * s)
    pm.Deterministic("exceedance", pm.math.invprobit((mu - np.log(10)) / s))


@case
def fisher_z_of_a_correlation():
    rho = pm.Uniform("rho", -1, 1)
    pm.Normal("y", rho * X, pt.sqrt(1 - rho**2), observed=Y - 0.7)
    pm.Deterministic("fisher_z", pt.arctanh(rho))
    pm.Deterministic("explained", rho**2)
