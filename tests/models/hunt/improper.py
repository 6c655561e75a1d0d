"""Improper posteriors, which must be refused."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, COUNTS, GROUP, ROW, SHARES, TIMES, X, Y


@case(is_improper=True)
def flat_pair_seen_through_a_sum():
    pm.Poisson("y", pt.exp(pm.Flat("a") + pm.Flat("b")), observed=COUNTS)


@case(is_improper=True)
def flat_log_rate_of_zeros():
    pm.Poisson("y", pt.exp(pm.Flat("a")), observed=[0, 0, 0])


@case(is_improper=True)
def flat_scale_of_one_point():
    pm.Normal("y", 0, pm.HalfFlat("s"), observed=1.3)


@case(is_improper=True)
def flat_dispersion():
    pm.NegativeBinomial("y", mu=3, alpha=pm.HalfFlat("alpha"), observed=[0, 0, 0, 30, 1, 0, 55, 0])


@case(is_improper=True)
def identical_readings():
    pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("s"), observed=[1.0, 1.0, 1.0])


@case(is_improper=True)
def haldane_without_failures():
    p = pm.Uniform("p")
    pm.Potential("haldane", -pt.log(p) - pt.log1p(-p))
    pm.Binomial("y", 6, p, observed=6)


@case(is_improper=True)
def collapsing_component():
    pm.NormalMixture("y", [0.5, 0.5], [0, 1], [pm.HalfNormal("s"), 1], observed=[0, 0, 1.2, 0.7, 2.0])


@case(is_improper=True)
def flat_phase():
    pm.Normal("y", pt.sin(X + pm.Flat("phase")), 0.5, observed=Y)


@case(is_improper=True)
def flat_log_dispersion():
    pm.NegativeBinomial("y", mu=pm.Exponential("mu", 0.2), alpha=pt.exp(pm.Flat("a")), observed=COUNTS**2)


@case(is_improper=True)
def flat_concentration():
    k = pm.HalfFlat("k")
    pm.BetaBinomial("y", n=40, alpha=k / 2, beta=k / 2, observed=[0, 40, 1, 38, 2, 39, 0])


@case(is_improper=True)
def flat_length_scale():
    cov = pm.gp.cov.ExpQuad(1, pm.HalfFlat("length"))(X[:, None]) + 0.01 * np.eye(8)
    pm.MvNormal("y", np.zeros(8), cov, observed=Y)


@case(is_improper=True)
def flat_steepness():
    pm.Normal("y", pt.tanh(pm.HalfFlat("k") * X), 0.03, observed=np.tanh(0.4 * X))


@case(is_improper=True)
def flat_position_of_a_bump():
    pm.Normal("y", 5 * pt.exp(-((X - pm.Flat("at")) ** 2)), 0.1, observed=5 * np.exp(-(X**2)))


@case(is_improper=True)
def flat_in_one_state():
    pm.Normal("y", pm.Bernoulli("z", 0.5) * pm.Flat("b") * X, 0.1, observed=2 * X)


@case(is_improper=True)
def flat_mean_of_an_empty_group():
    pm.Poisson("y", pm.HalfFlat("rate", shape=7)[[0, 1, 2, 3, 4, 5, 5, 5]], observed=COUNTS)


@case(is_improper=True)
def log_flat_group_spread():
    pm.Normal("y", 0, pt.sqrt(0.01 + pt.exp(2 * pm.Flat("log_tau"))), observed=Y)


@case(is_improper=True)
def reciprocal_prior_by_potential():
    tau = pm.HalfNormal("tau", 10)
    pm.Potential("reference", -pt.log(tau))
    pm.Normal("y", 0, pt.sqrt(0.01 + tau**2), observed=Y)


@case(is_improper=True)
def potential_outgrows_the_prior():
    a = pm.Normal("a")
    pm.Potential("cubic", 0.01 * a**3)


@case(is_improper=True)
def gamma_density_at_zero():
    pm.Normal("y", 0, pm.Exponential("s", 1), observed=0.0)


@case(is_improper=True)
def separated_in_one_direction():
    pm.Bernoulli("y", logit_p=pm.Flat("a") + pm.Flat("b") * X, observed=X > 1)


@case(is_improper=True)
def flat_gamma_shape_by_mean():
    k = pm.HalfFlat("k")
    pm.Gamma("y", k, k / pm.LogNormal("mean"), observed=[2.0, 2.0])


@case(is_improper=True)
def pole_inside_the_range():
    a = pm.Normal("a")
    pm.Potential("pole", -pt.log(abs(a - 4.3)))


@case(is_improper=True)
def flat_precision_beside_a_floor():
    pm.Normal("y", 0, pt.sqrt(0.02 + 1 / pm.HalfFlat("precision")), observed=Y)


@case(is_improper=True)
def flat_decay_rate():
    pm.Normal("y", 4 * pt.exp(-pm.HalfFlat("k") * TIMES), 0.2, observed=4 * np.exp(-0.3 * TIMES))


@case(is_improper=True)
def flat_hill_coefficient():
    h = pm.HalfFlat("h")
    pm.Normal("y", TIMES**h / (2**h + TIMES**h), 0.03, observed=TIMES / (2 + TIMES))


@case(is_improper=True)
def flat_mixture_mean():
    pm.NormalMixture("y", [0.5, 0.5], [0, pm.Flat("mu")], 0.5, observed=np.r_[Y / 3, Y / 3 + 6])


@case(is_improper=True)
def flat_rate_switched_off():
    pm.Poisson("y", pt.switch(pm.Bernoulli("z", 0.5), pm.HalfFlat("rate"), 0.01), observed=COUNTS)


@case(is_improper=True, k=range(9))
def flat_mean_of_an_empty_segment():
    k = pm.DiscreteUniform("k", 0, 8)
    pm.Normal("y", pt.switch(k > ROW, pm.Flat("a"), pm.Normal("b", 0, 5)), 0.2, observed=Y)


@case(is_improper=True)
def flat_truncation_point():
    pm.TruncatedNormal("y", 0, 10, upper=pm.Flat("top", initval=5), observed=Y)


@case(is_improper=True)
def flat_skewness():
    pm.SkewNormal("y", alpha=pm.Flat("alpha"), observed=SHARES)


@case(is_improper=True)
def flat_dirichlet_total():
    pm.DirichletMultinomial("y", 30, pm.HalfFlat("total") * np.ones(3), observed=[[28, 1, 1], [0, 30, 0], [2, 1, 27]])


@case(is_improper=True)
def flat_factor_of_a_product():
    pm.Normal("y", pm.Flat("a") * pm.Normal("b", 5, 1), 1, observed=Y)


@case(is_improper=True)
def ridge_penalty_of_the_wrong_sign():
    a = pm.StudentT("a", 30)
    pm.Potential("penalty", 0.05 * abs(a))


@case(is_improper=True)
def differences_alone():
    a = pm.Flat("a", shape=6)
    pm.Potential("smooth", -abs(pt.diff(a)).sum())


@case(is_improper=True)
def flat_logit_under_a_guessing_floor():
    pm.Binomial("y", 400, 0.25 + 0.75 * pt.sigmoid(pm.Flat("a")), observed=300)


@case(is_improper=True)
def count_weighted_without_end():
    pm.Potential("size", 0.2 * pm.Geometric("n", 0.1))


@case(is_improper=True)
def flat_carrying_capacity():
    k = pm.HalfFlat("k")
    pm.Normal("y", k / (1 + (k - 1) * pt.exp(-0.9 * ROW)), 0.5, observed=1 + TIMES)


@case(is_improper=True)
def flat_period():
    pm.Normal("y", pt.sin(TIMES / pm.HalfFlat("period")), 0.1, observed=np.sin(TIMES / 2))


@case(is_improper=True)
def flat_log_degrees():
    pm.StudentT("y", pt.exp(pm.Flat("log_nu")), observed=Y**5)


@case(is_improper=True)
def flat_outlier_scale_in_a_mixture():
    pm.NormalMixture("y", [0.9, 0.1], 0, [1, pm.HalfFlat("s")], observed=4 * Y)


@case(is_improper=True)
def flat_saturating_exponential():
    tau = pm.HalfFlat("tau")
    pm.Normal("y", tau * (1 - pt.exp(-TIMES / tau)), 0.2, observed=2 * (1 - np.exp(-TIMES / 2)))


@case(is_improper=True)
def flat_scale_of_censored_lives():
    pm.Censored("y", pm.Weibull.dist(1, pm.HalfFlat("scale")), upper=1, observed=[0.5, 1, 1, 1])


@case(is_improper=True)
def flat_cutpoint_with_an_empty_top_class():
    pm.OrderedLogistic("y", 0.0, pt.stack([0.0, pm.HalfFlat("cut")]), observed=BITS, compute_p=False)


@case(is_improper=True)
def flat_knot():
    pm.Normal("y", 3 * pt.maximum(X - pm.Flat("knot"), 0), 0.2, observed=3 * np.maximum(X, 0))


@case(is_improper=True, k=range(3))
def flat_effect_of_an_unchosen_class():
    pm.Poisson("y", pt.exp(pm.Flat("a", shape=3)[pm.Categorical("k", [0.2, 0.3, 0.5])]), observed=3)


@case(is_improper=True)
def flat_variance_of_two_groups():
    pm.Normal("y", pm.Normal("effect", pm.Flat("mu"), pm.HalfFlat("tau"), shape=2)[GROUP], 1, observed=Y)


@case(is_improper=True)
def ratio_of_two_flat_rates():
    a, b = pm.HalfFlat("a"), pm.HalfFlat("b")
    pm.Binomial("y", 50, a / (a + b), observed=20)


@case(is_improper=True)
def perfect_line_with_a_free_noise():
    pm.Normal("y", pm.Normal("b") * X, pm.HalfCauchy("s", 1), observed=2 * X)


@case(is_improper=True)
def flat_dissociation_constant():
    pm.Binomial("y", 10, 0.05 + 0.9 * TIMES / (TIMES + pm.HalfFlat("kd")), observed=COUNTS)


@case(is_improper=True)
def flat_logit_of_extra_zeros():
    pm.ZeroInflatedPoisson("y", pm.math.invlogit(pm.Flat("a")), 3, observed=COUNTS)


@case(is_improper=True)
def flat_arctanh_of_a_persistence():
    pm.Normal("y", pt.tanh(pm.Flat("a")) * Y[:-1], 1, observed=Y[1:])


@case(is_improper=True)
def flat_mean_below_every_detection_limit():
    pm.Censored("y", pm.Normal.dist(pm.Flat("mu"), 1), lower=0.5, observed=[0.5, 0.5, 0.5])


@case(is_improper=True)
def flat_log_excess_scatter():
    pm.Normal("y", 0, pt.sqrt(SHARES**2 + pt.exp(2 * pm.Flat("log_jitter"))), observed=Y)


@case(is_improper=True)
def flat_dummy_beside_an_intercept():
    pm.Poisson("y", pt.exp(pm.Flat("a") + pm.Flat("b") * np.ones(8)), observed=COUNTS)


@case(is_improper=True)
def flat_spread_of_truncated_scores():
    pm.TruncatedNormal("y", 0.5, pm.HalfFlat("s"), lower=0, upper=1, observed=SHARES)


@case(is_improper=True)
def flat_mean_of_first_passages():
    pm.Wald("y", mu=pm.HalfFlat("mu"), lam=2, observed=TIMES)


@case(is_improper=True)
def flat_hazard_ratio_with_no_treated_events():
    log_hazard = pm.Normal("a", 0, 2) + pm.Flat("b") * GROUP
    pm.Potential("y", ((1 - GROUP) * log_hazard - pt.exp(log_hazard) * TIMES).sum())


@case(is_improper=True)
def flat_date_of_a_smooth_transition():
    pm.Poisson("y", 1 + 4 * pt.sigmoid(ROW - pm.Flat("date")), observed=COUNTS)


@case(is_improper=True)
def flat_range_of_a_variogram():
    pm.Normal("y", 1 - pt.exp(-TIMES / pm.HalfFlat("reach")), 0.3, observed=SHARES)


@case(is_improper=True)
def flat_ability_with_a_perfect_score():
    pm.Bernoulli("y", logit_p=pm.Flat("ability") - X, observed=np.ones(8, int))


@case(is_improper=True)
def flat_log_background():
    pm.Poisson("y", TIMES + pt.exp(pm.Flat("log_background")), observed=COUNTS)


@case(is_improper=True)
def flat_ceiling_of_one_reading():
    pm.Uniform("y", 0, pm.HalfFlat("top", initval=5), observed=2.0)


@case(is_improper=True)
def flat_rate_of_certain_detection():
    pm.Bernoulli("y", 1 - pt.exp(-pm.HalfFlat("rate") * TIMES), observed=np.ones(8, int))


@case(is_improper=True)
def flat_strengths_of_two_teams():
    strength = pm.Flat("strength", shape=2)
    pm.Binomial("y", 12, logit_p=strength[0] - strength[1], observed=8)


@case(is_improper=True)
def flat_width_of_a_tuning_curve():
    pm.Poisson("y", 4 * pt.exp(-(((X - 1) / pm.HalfFlat("width")) ** 2)), observed=COUNTS)


@case(is_improper=True)
def flat_slope_on_a_column_of_zeros():
    pm.Normal("y", pm.Normal("a") + pm.Flat("b") * (X > 5), 1, observed=Y)


@case(is_improper=True)
def flat_handling_speed():
    pm.Poisson("y", 1 / (1 / TIMES + 1 / pm.HalfFlat("speed")), observed=COUNTS)


@case(is_improper=True)
def flat_exponent_of_shares():
    pm.Normal("y", SHARES ** pm.HalfFlat("power"), 0.15, observed=SHARES**2)
