"""Ratios, exponentials and other quantities with heavy tails, whose mean or sd may not exist."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf, nan
from scipy import special, stats

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, SHARES, TIMES, X, Y
from tests.models.truths.truth import Marginal, Truth, known


@case(moments={"odds": (nan, inf)})
def odds_with_one_failure():
    p = pm.Beta("p", 1, 1)
    pm.Binomial("y", 9, p, observed=8)
    pm.Deterministic("odds", p / (1 - p))


@case(moments={"nnt": (inf, inf)})
def number_needed_to_treat():
    p = pm.Beta("p", 1, 1, shape=2)
    pm.Binomial("y", 100, p, observed=[12, 45])
    pm.Deterministic("nnt", 1 / (p[1] - p[0]))


@case(moments={"ratio": (inf, inf)})
def risk_ratio_with_no_events():
    p = pm.Beta("p", 1, 1, shape=2)
    pm.Binomial("y", 20, p, observed=[0, 5])
    pm.Deterministic("ratio", p[1] / p[0])


@case(moments={"slope": (inf, inf)})
def tangent_of_an_angle():
    a = pm.Normal("a", 0.8, 0.2)
    pm.Deterministic("slope", pt.tan(a))


@case(moments={"income": (inf, inf)})
def lognormal_mean_with_a_vague_scale():
    s = pm.HalfCauchy("s", 1)
    pm.LogNormal("y", 0.6, s, observed=TIMES)
    pm.Deterministic("income", pt.exp(0.6 + s**2 / 2))


@case(moments={"wait": (inf, inf)})
def queue_near_capacity():
    load = pm.Uniform("load")
    pm.Normal("y", load, 0.08, observed=0.6)
    pm.Deterministic("wait", load / (1 - load))


@case(moments={"cv": (inf, inf)})
def coefficient_of_variation():
    mu, s = pm.Normal("mu", 0, 10), pm.HalfNormal("s", 2)
    pm.Normal("y", mu, s, observed=Y + 5)
    pm.Deterministic("cv", s / mu)


@case(moments={"half_life": (nan, inf)})
def half_life_of_two_events():
    rate = pm.HalfNormal("rate", 2)
    pm.Exponential("y", rate, observed=[1.5])
    pm.Deterministic("half_life", np.log(2) / rate)


@case(moments={"mean": (inf, inf)})
def weibull_mean_life():
    k = pm.Exponential("k", 0.5)
    pm.Weibull("y", k, 3, observed=TIMES)
    pm.Deterministic("mean", 3 * pt.gamma(1 + 1 / k))


@case(moments={"mean": (inf, inf)})
def pareto_mean():
    alpha = pm.Gamma("alpha", 2, 0.5)
    pm.Pareto("y", alpha, 1, observed=1 + SHARES / 2)
    pm.Deterministic("mean", alpha / (alpha - 1))


@case(moments={"long_run": (inf, inf)})
def long_run_effect():
    rho = pm.Uniform("rho", -1, 1)
    pm.Normal("y", rho * Y[:-1], 0.4, observed=Y[1:] / 3)
    pm.Deterministic("long_run", 1 / (1 - rho))


@case(moments={"sd": (nan, inf)})
def stationary_spread():
    rho = pm.Uniform("rho", -1, 1)
    pm.Normal("y", rho * Y[:-1], 0.4, observed=Y[1:] / 3)
    pm.Deterministic("sd", 1 / pt.sqrt(1 - rho**2))


@case(moments={"r": (nan, inf)})
def inverse_distance():
    a = pm.Normal("a", [3, 2], shape=2)
    pm.Deterministic("r", 1 / pt.sqrt((a**2).sum()))
    return Truth(
        {
            "r": Marginal(
                lambda r: stats.ncx2(2, 13).sf(r**-2.0),
                np.array([0.2, 0.3, 0.5]),
                np.sqrt(np.pi / 2) * special.i0e(13 / 4),
            )
        },
        0.0,
    )


@case(moments={"r": (inf, inf)})
def reciprocal_of_a_square():
    pm.Deterministic("r", 1 / pm.Normal("parallax", 6, 1) ** 2)


@case
def ratio_with_a_removable_pole():
    a = pm.Normal("a", 0.2, 1)
    pm.Deterministic("sinc", pt.sin(a) / a)
    pm.Deterministic("growth", pt.expm1(a) / a)


@case
def ratio_with_a_guard():
    a = pm.Normal("a", 3, 1)
    pm.Deterministic("r", 1 / (a**2 + 0.01))


@case
def bounded_function_of_a_ratio():
    a = pm.Normal("a", [1, 0.5], shape=2)
    pm.Deterministic("angle", pt.arctan(a[0] / a[1]))


@case(moments={"e": (np.sqrt(5), inf)})
def exponential_of_a_square():
    pm.Deterministic("e", pt.exp(0.4 * pm.Normal("a") ** 2))


@case(moments={"e": (inf, inf)})
def double_exponential():
    pm.Deterministic("e", pt.exp(pt.exp(pm.Normal("a", 0, 0.2))))


@case(moments={"e": (nan, inf)})
def exponential_of_a_laplace():
    pm.Deterministic("e", pt.exp(pm.Laplace("a", 0, 0.55)))


@case(moments={"e": (inf, inf)})
def exponential_of_a_product():
    pm.Deterministic("e", pt.exp(pm.Normal("a", 0, 1.05) * pm.Normal("b")))


@case(moments={"a": (inf, inf)})
def trace_of_a_cauchy():
    pm.Mixture("a", [1 - 1e-7, 1e-7], [pm.Normal.dist(), pm.Cauchy.dist(0, 1)])


@case(moments={"a": (nan, inf)})
def tail_in_one_state():
    pm.StudentT("a", nu=pt.switch(pm.Bernoulli("z", 1e-4), 1.5, 30))


@case(moments={"a": (inf, inf)})
def unknown_degrees_in_a_prior():
    pm.StudentT("a", nu=pm.Gamma("nu", 20, 1))


@case(moments={"x": (nan, inf)})
def next_waiting_time():
    rate = pm.Gamma("rate", 1, 1)
    pm.Exponential("y", rate, observed=2.0)
    pm.Exponential("x", rate)


@case(moments={"r": (inf, inf)}, n=range(80))
def share_of_a_count_that_can_be_zero():
    pm.Deterministic("r", 5 / pm.Poisson("n", 25))


@case(n=range(1, 60))
def exponential_of_a_count():
    pm.Deterministic("size", 2.0 ** pm.Poisson("n", 3))
    exact = stats.poisson(3)
    return Truth(
        {
            "size": Marginal(
                lambda x: exact.cdf(np.log2(x)), np.array([3, 9, 70.0]), np.exp(3), np.sqrt(np.exp(9) - np.exp(6))
            )
        },
        0.0,
    )


@case(moments={"prize": (inf, inf)}, n=range(1, 200))
def saint_petersburg():
    pm.Deterministic("prize", 2.0 ** pm.Geometric("n", 0.5))


@case(moments={"icer": (inf, inf)})
def cost_per_effect():
    pm.Deterministic("icer", pm.Gamma("cost", 20, 0.01) / pm.Logistic("effect", 2, 0.1))


@case(moments={"time": (inf, inf)})
def doubling_time():
    pm.Deterministic("time", np.log(2) / pt.log(pm.Gamma("growth", 300, 200)))


@case(moments={"period": (inf, inf)})
def return_period():
    pm.Deterministic("period", 2 / pt.erfc(pm.Normal("z", 2, 0.8)))


@case(moments={"vif": (nan, inf)})
def variance_inflation():
    pm.Deterministic("vif", 1 / (1 - (2 * pm.Beta("u", 4, 1.7) - 1) ** 2))


@case(moments={"kurtosis": (inf, inf)})
def excess_kurtosis():
    pm.Deterministic("kurtosis", 6 / (pm.Gamma("nu", 30, 2) - 4))


@case(moments={"power": (inf, inf)})
def power_with_an_unknown_exponent():
    pm.Deterministic("power", pm.LogNormal("base", 0, 1.1) ** pm.Normal("exponent"))


@case(moments={"x": (inf, inf)})
def pareto_with_an_unknown_index():
    pm.Pareto("x", pm.Gamma("alpha", 12, 2), 1)


@case(moments={"x": (inf, inf)})
def lognormal_with_an_exponential_variance():
    pm.LogNormal("x", 0, pm.Exponential("s", 5))


@case(moments={"x": (0, inf), "s": (nan, inf)})
def normal_with_a_pareto_scale():
    pm.Normal("x", 0, pm.Pareto("s", 1.9, 1))


@case(moments={"ld50": (inf, inf)})
def crossing_of_two_lines():
    b = pm.Normal("b", [1, 2], 0.15)
    pm.Deterministic("ld50", 3 / (b[1] - b[0]))


@case(moments={"life": (nan, inf)})
def customer_lifetime():
    churn = pm.Beta("churn", 1, 1)
    pm.Binomial("y", 300, churn, observed=1)
    pm.Deterministic("life", 1 / churn)


@case(moments={"value": (inf, inf)})
def perpetuity():
    pm.Deterministic("value", 1 / (0.08 - pm.Triangular("growth", lower=0, c=0.02, upper=0.1)))


@case
def lorentz_factor():
    pm.Deterministic("gamma", (1 - pm.Beta("v", 2, 2) ** 2) ** -0.5)


@case(moments={"factor": (inf, inf)})
def likelihood_ratio_as_a_quantity():
    pm.Deterministic("factor", pt.cosh(pm.Logistic("a", 0, 1.02)))


@case(moments={"odds": (inf, inf)})
def odds_ratio_under_a_student_prior():
    b = pm.StudentT("b", 7, sigma=2.5)
    pm.Bernoulli("y", logit_p=b, observed=[1, 1, 1])
    pm.Deterministic("odds", pt.exp(b))


@case(moments={"x": (nan, inf)})
def gamma_with_an_unknown_rate():
    pm.Gamma("x", 3, pm.Gamma("rate", 1.95, 1))


@case(moments={"x": (inf, inf)})
def weibull_with_an_unknown_shape():
    pm.Weibull("x", pm.Gamma("k", 20, 10), 1)


@case
def root_of_a_heavy_tail():
    pm.Deterministic("root", pm.InverseGamma("x", 0.6, 1) ** 0.25)
    exact, mean = stats.invgamma(0.6), special.gamma(0.35) / special.gamma(0.6)
    sd = np.sqrt(special.gamma(0.1) / special.gamma(0.6) - mean**2)
    return Truth({"root": Marginal(lambda r: exact.cdf(r**4), np.array([0.7, 1, 2, 9]), mean, sd)}, 0.0)


@case
def log_of_a_cauchy_scale():
    pm.Deterministic("log_s", pt.log(pm.HalfCauchy("s", 1)))
    return known({"log_s": stats.hypsecant()}, 0.0)


@case(moments={"b": (inf, inf)})
def cauchy_prior_on_a_separated_slope():
    pm.Bernoulli("y", logit_p=pm.Cauchy("b", 0, 2.5) * X, observed=X > 0)


@case(moments={"dose": (inf, inf)})
def median_lethal_dose():
    a, b = pm.Normal("a", 0, 5), pm.Normal("b", 0, 5)
    pm.Bernoulli("y", logit_p=a + b * X, observed=BITS)
    pm.Deterministic("dose", -a / b)
