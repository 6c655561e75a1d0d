"""Densities with kinks, steps, cusps and poles."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, COUNTS, ROW, SHARES, TIMES, X, Y
from tests.models.truths.truth import Marginal, Truth


@case
def larger_of_two():
    a = pm.Normal("a", [0, 1], shape=2)
    pm.Normal("y", pm.Deterministic("top", a.max()), 0.5, observed=[1.2, 0.8])


@case
def dead_zone():
    a = pm.Normal("a", 0, 2)
    pm.Normal("y", pm.Deterministic("out", pt.sign(a) * pt.maximum(abs(a) - 1, 0)), 0.5, observed=0.3)


@case(c=SHARES)
def triangle_peak():
    pm.Triangular("y", lower=0, c=pm.Beta("c", 1, 1), upper=1, observed=SHARES)


@case(q=Y)
def quantile_by_asymmetric_laplace():
    pm.AsymmetricLaplace("y", mu=pm.Flat("q"), b=2, q=0.9, observed=Y)


@case(x=[0, 1, 2, 4])
def interpolated_prior():
    pm.Normal(
        "y", pm.Interpolated("x", np.array([-1.0, 0, 1, 2, 4, 5]), np.array([0, 1, 0.2, 0.2, 2, 0])), 2, observed=1
    )


@case(t=X)
def threshold_between_rows():
    pm.Bernoulli("y", pt.where(pm.Normal("t") < X, 0.8, 0.2), observed=BITS)


@case(t=np.arange(-3, 4))
def ceiling_of_a_normal():
    pm.Poisson("y", pt.exp(pt.ceil(pm.Normal("t", 0.3, 0.8))), observed=2)


@case(a=[0.37])
def slight_step():
    pm.Potential("step", 0.004 * (pm.Normal("a") > 0.37))


@case(a=[0, 1, 2])
def tax_brackets():
    a = pm.Normal("a", 1, 1)
    pm.Normal("y", pt.interp(a, [0, 1, 2], [0, 0.1, 0.5]), 0.1, observed=0.2)


@case(a=[0.8])
def bucket_by_search():
    a = pm.Uniform("a")
    pm.Poisson("y", pt.as_tensor([2.0, 3, 5])[pt.searchsorted(pt.as_tensor([0.33, 0.8]), a)], observed=4)


@case
def winner_by_argmax():
    a = pm.Normal("a", [0, 0.5], shape=2)
    pm.Bernoulli("y", pt.as_tensor([0.4, 0.6])[pt.argmax(a)], observed=1)
    evidence = 0.4 + 0.2 * stats.norm.cdf(0.5 / np.sqrt(2))
    both = stats.multivariate_normal([0, -0.5], [[1, 1], [1, 2]])
    cdf = np.vectorize(lambda x: (0.4 * stats.norm.cdf(x) + 0.2 * both.cdf([x, 0])) / evidence)
    return Truth({"a[0]": Marginal(cdf, np.linspace(-3, 3, 25))}, np.log(evidence))


@case(a=[0])
def cusp_prior():
    a = pm.Flat("a")
    pm.Potential("bridge", -pt.sqrt(abs(a)))
    pm.Normal("y", a, 1, observed=1.5)


@case(a=[0])
def integrable_pole():
    a = pm.Normal("a", 1, 1)
    pm.Potential("pole", -0.3 * pt.log(abs(a)))


@case
def softplus_rate():
    pm.Poisson("y", pt.softplus(pm.Normal("a", 0, 100) * X + 2), observed=COUNTS)


@case
def hinge_loss():
    pm.Potential("hinge", -pt.maximum(0, 1 - (2 * BITS - 1) * pm.Normal("w", 0, 3) * X).sum())


@case
def worst_residual():
    pm.Potential("minimax", -4 * abs(Y - pm.Normal("a", 0, 3)).max())


@case(a=[1])
def fixed_cost_past_a_limit():
    a = pm.Gamma("a", 2, 2)
    pm.Normal("y", a + 0.3 * (a > 1), 0.4, observed=1.2)


@case(a=np.arange(-2, 3.1, 0.25))
def quantised_setting():
    pm.Normal("y", pt.floor(4 * pm.Normal("a", 0.5, 0.5)) / 4, 0.5, observed=0.6)


@case(a=[-1, 0, 1, 2])
def sawtooth_response():
    pm.Normal("y", pm.Normal("a", 0.4, 0.5) % 1, 0.4, observed=0.8)


@case(t=TIMES)
def onset_of_a_hazard():
    t = pm.Uniform("t", 0, 8)
    pm.Potential("y", (pt.log(pt.where(t < TIMES, 0.6, 0.3)) - 0.3 * TIMES - 0.3 * pt.maximum(TIMES - t, 0)).sum())


@case(at=[1.25, 1.35, 3.45, 3.55])
def short_transit():
    pm.Normal("y", -1.0 * (abs(TIMES[[2, 5]] - pm.Uniform("at", 0, 5)) < 0.05), 0.6, observed=[-0.9, 0.1])


@case(a=[0.2, 0.8])
def indifference_band():
    a = pm.Beta("a", 2, 2)
    pm.Categorical("y", pt.switch(a < 0.2, [0.8, 0.2], pt.switch(a > 0.8, [0.1, 0.9], [0.5, 0.5])), observed=[1, 1])


@case(a=[0])
def loss_aversion():
    a = pm.Normal("a")
    pm.Bernoulli("y", logit_p=pt.where(a > 0, 1, -2.25) * abs(a) ** 0.88, observed=BITS)


@case(x=[0])
def horseshoe_density_by_its_bound():
    x = pm.Flat("x", initval=1)
    pm.Potential("shoe", pt.log(pt.log1p(2 / x**2)))
    pm.Normal("y", x, 1, observed=2.5)


@case
def steep_logistic_gate():
    a = pm.Normal("a")
    pm.Poisson("y", 2 + 3 * pt.sigmoid(300 * (a - 0.2)), observed=4)


@case
def smooth_maximum_of_two():
    a = pm.Normal("a", shape=2)
    pm.Normal("y", pt.logaddexp(5 * a[0], 5 * a[1]) / 5, 0.2, observed=1.0)


@case(base=TIMES)
def heating_degree_days():
    pm.Gamma("y", mu=1 + pt.maximum(pm.Uniform("base", 0, 9) - TIMES, 0), sigma=0.8, observed=TIMES[::-1] / 2 + 0.5)


@case(cut=X)
def threshold_autoregression():
    pm.Normal("y", pt.where(X[:-1] > pm.Normal("cut"), 1.2, -0.3) * Y[:-1], 0.8, observed=Y[1:])


@case(lag=TIMES)
def lag_before_absorption():
    since = TIMES - pm.Exponential("lag", 1)
    pm.Normal("y", pt.switch(since > 0, 3 * since * pt.exp(-since), 0), 0.2, observed=[0, 0, 1, 1.1, 1, 0.5, 0.3, 0])


@case(mu=[0])
def two_piece_normal_prior():
    mu = pm.Flat("mu")
    pm.Potential("prior", -0.5 * (mu / pt.switch(mu < 0, 0.05, 5)) ** 2)
    pm.StudentT("y", 4, mu=mu, observed=Y[:3])


@case(speed=[2, 4])
def drag_by_regime():
    speed = pm.Gamma("speed", 3, 1)
    drag = pt.switch(speed < 2, speed, pt.switch(speed < 4, 3.0, speed**2 / 5))
    pm.LogNormal("y", pt.log(drag), 0.3, observed=2.7)
    pm.Deterministic("is_turbulent", speed >= 4)


@case(limit=TIMES)
def liebig_limiting_nutrient():
    pm.Normal("y", pt.minimum(pm.HalfNormal("limit", 4), TIMES) * pm.HalfNormal("gain"), 0.6, observed=Y + 0.5)


@case(at=TIMES[1:-1])
def delay_read_from_a_calibration_table():
    at, knots = pm.Uniform("at", 0.4, 7.8), pt.as_tensor(TIMES)
    pm.Normal("y", pt.maximum(1 - abs(at - knots), 0) @ Y, 0.3, observed=0.6)


@case(p=[0.3])
def launch_only_above_a_hurdle_rate():
    p = pm.Beta("p", 1, 1)
    pm.Binomial("y", 20, p, observed=6)
    pm.Deterministic("profit", pt.switch(p > 0.3, 1000 * p - 350, 0))


@case(knee=X)
def hockey_stick_with_a_free_slope():
    pm.Normal("y", pm.Normal("slope", 0, 2) * pt.maximum(X - pm.Uniform("knee", -2, 2), 0), 0.5, observed=Y)


@case(year=ROW[1:])
def continuous_switch_point():
    pm.Poisson("y", pt.switch(pm.Uniform("year", 0, 8) >= ROW, 1.0, pm.Exponential("late", 0.3)), observed=COUNTS)


@case(gain=3 / TIMES)
def amplifier_that_clips():
    pm.Normal("y", pt.clip(pm.LogNormal("gain", 0, 1) * TIMES, 0, 3), 0.4, observed=np.minimum(1.4 * TIMES, 3))


@case(load=[1])
def elastic_then_plastic():
    load = pm.HalfNormal("load", 2)
    pm.Normal("y", pt.switch(load < 1, load, 1 + 0.1 * (load - 1)), 0.05, observed=1.02)


@case(bias=[-0.3, 0.3])
def backlash_in_a_gear():
    bias = pm.StudentT("bias", 5)
    pm.Normal("y", bias - pt.clip(bias, -0.3, 0.3), 0.1, observed=[0.1, 0.05])


@case(dose=[2])
def toxic_above_a_limit():
    dose = pm.LogNormal("dose", 0.5, 0.6)
    pm.Binomial("y", 12, pt.switch(dose > 2, 0.4, 0.1 * dose), observed=3)


@case(optimum=X)
def skewed_thermal_curve():
    gap = X - pm.Normal("optimum")
    pm.Poisson("y", 6 * pt.exp(-((gap / pt.where(gap < 0, 1.6, 0.5)) ** 2)), observed=COUNTS)


@case
def larger_of_two_bids_is_the_price():
    bid = pm.Normal.dist(pm.Normal("value", 0, 3), pm.HalfNormal("s", 2))
    pm.Potential("y", (pm.logp(bid, Y) + pm.logcdf(bid, Y)).sum())
