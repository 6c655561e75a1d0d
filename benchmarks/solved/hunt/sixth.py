"""The sixth hundred, and four more."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf, nan
from scipy import stats

from benchmarks.solved.hunt.case import case
from benchmarks.solved.hunt.data import BITS, COUNTS, GROUP, ROW, SHARES, TIMES, X, Y
from benchmarks.solved.truths.truth import known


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


@case
def sum_coded_third_level():
    free = pm.Normal("free", 0, 2, shape=2)
    pm.Poisson("y", pt.exp(1 + pt.concatenate([free, -free.sum(keepdims=True)])[ROW % 3]), observed=COUNTS)


@case
def noise_looked_up_by_instrument():
    pm.Logistic("y", 0.5, pm.HalfStudentT("s", 3, 1, shape=2)[GROUP], observed=Y)


@case
def carry_over_by_a_roll():
    dose = pt.as_tensor(TIMES) + pm.Beta("carry", 1, 3) * pt.set_subtensor(pt.roll(pt.as_tensor(TIMES), 1)[0], 0)
    pm.Poisson("y", pm.HalfNormal("gain") * dose, observed=COUNTS)


@case
def household_totals_by_a_reshape():
    each = pt.exp(pm.Normal("a") + pm.Normal("b") * X)
    pm.Poisson("y", each.reshape((4, 2)).sum(1), observed=[1, 2, 6, 13])


@case
def switching_table_indexed_by_pairs():
    stay = pm.Beta("stay", 0.5, 0.5, shape=2)
    table = pt.stack([pt.stack([stay[0], 1 - stay[0]]), pt.stack([1 - stay[1], stay[1]])])
    pm.Potential("y", pt.log(table[BITS[:-1], BITS[1:]]).sum())
    pm.Deterministic("long_run", (1 - stay[0]) / (2 - stay.sum()))


@case
def hazards_by_period():
    hazard = pm.Gamma("hazard", 0.5, 0.5, shape=2)
    exposure = np.c_[np.minimum(TIMES, 2), np.maximum(TIMES - 2, 0)]
    pm.Potential("y", (BITS * pt.log(hazard[(TIMES > 2).astype(int)]) - exposure @ hazard).sum())


@case
def last_of_a_running_total():
    load = pt.cumsum(TIMES ** pm.Normal("power", 1, 0.5))
    pm.LogNormal("y", pt.log(load[[2, -1]]), 0.2, observed=[2.2, 31.0])


@case
def toeplitz_correlation_by_lags():
    rho = pm.Uniform("rho", 0, 1)
    pm.MvNormal("y", np.zeros(3), (rho ** np.arange(3))[abs(ROW[:3, None] - ROW[:3])], observed=Y[:6].reshape(2, 3))


@case(source=range(8))
def well_that_is_the_source():
    distance = abs(X - pt.as_tensor(X)[pm.DiscreteUniform("source", 0, 7)])
    pm.Poisson("y", 6 * pt.exp(-distance / pm.Gamma("reach", 2, 2)), observed=COUNTS)


@case(best=range(3))
def one_predictor_of_three():
    column = pt.as_tensor(np.c_[X, SHARES, TIMES])[:, pm.Categorical("best", [0.5, 0.25, 0.25])]
    pm.Normal("y", pm.Laplace("b", 0, 1) * column, 0.9, observed=Y)


@case
def training_rows_only():
    mean = pm.Deterministic("mean", pt.exp(pm.Normal("b") * X[-3:]))
    pm.Gamma("y", 3, 3 / mean[np.array([True, True, False])], observed=[2.0, 2.9])


@case
def unavailable_options_at_minus_infinity():
    offered = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1], [1, 0, 1]], bool)
    utility = pt.where(offered, pm.Normal("b", 0, 2) * np.array([1.0, 2, 4]), -inf)
    pm.Categorical("y", p=pt.special.softmax(utility, axis=1), observed=[0, 1, 1, 2])


@case
def survey_weights_with_dropouts():
    terms = pm.logp(pm.Bernoulli.dist(logit_p=pm.Normal("a", 0, 2) + pm.Normal("b", 0, 2) * X), BITS)
    pm.Potential("y", (TIMES * (COUNTS > 0) * terms).sum())


@case
def closed_days_have_no_customers():
    pm.Poisson("y", pm.Exponential("rate", 0.1) * (COUNTS > 0), observed=COUNTS)


@case
def off_diagonal_flows():
    flows = pt.exp(pm.Normal("a", 1, 2)) / (np.eye(3) + abs(X[:3, None] - X[:3])) ** pm.HalfNormal("decay", 2)
    pm.Poisson("y", flows[~np.eye(3, dtype=bool)], observed=[9, 2, 7, 5, 3, 8])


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


@case
def gumbel_floods_below_a_gauge():
    flood = pm.Gumbel.dist(pm.Normal("mu", 2, 3), pm.HalfNormal("beta", 3))
    pm.Censored("y", flood, lower=1.5, observed=np.maximum(TIMES, 1.5))


@case
def follow_up_that_ends_by_row():
    life = pm.Exponential.dist(pt.exp(pm.Normal("a", -1, 2) + pm.Normal("b", 0, 2) * GROUP))
    pm.Censored("y", life, upper=np.where(BITS, inf, TIMES), observed=TIMES)


@case
def one_failure_among_many_suspensions():
    life = pm.Weibull.dist(pm.LogNormal("shape", 0.5, 0.5), pm.LogNormal("scale", 3, 1.5))
    pm.Censored("y", life, upper=5, observed=[3.2, *[5] * 12])


@case
def claims_above_a_deductible():
    claim = pm.LogNormal.dist(pm.Normal("mu", 6, 2), pm.HalfNormal("s", 1.5))
    pm.Truncated("y", claim, lower=500, observed=500 + 300 * TIMES)


@case
def cauchy_hits_on_a_finite_screen():
    pm.Truncated("y", pm.Cauchy.dist(pm.Normal("at", 0, 3), 0.7), lower=-2, upper=3, observed=Y)


@case
def decays_inside_a_window():
    pm.Truncated("y", pm.Exponential.dist(scale=pm.HalfNormal("length", 30)), lower=0.3, upper=8, observed=TIMES)


@case
def litters_of_at_most_seven():
    pm.Truncated("y", pm.Poisson.dist(pm.HalfNormal("rate", 10)), upper=7, observed=COUNTS)


@case
def ratings_at_the_top_of_a_scale():
    pm.Censored("y", pm.Logistic.dist(pm.Normal("mu", 5, 5), 1), lower=1, upper=5, observed=[5, 5, 5, 4.5, 5])


@case
def cycles_to_pregnancy_stop_at_six():
    pm.Censored("y", pm.Geometric.dist(pm.Beta("p", 1, 1)), upper=6, observed=np.minimum(COUNTS + 1, 6))


@case
def truncated_prior_with_a_random_floor():
    floor = pm.Normal("floor", 0, 0.5)
    pm.Normal("y", pm.TruncatedNormal("level", 0, 1, lower=floor), 0.5, observed=0.2)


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


@case
def prior_censored_at_a_quota():
    catch = pm.Censored("catch", pm.Gamma.dist(3, 1), upper=4, initval=2.0)
    pm.Normal("y", catch, 1, observed=3.5)


@case(raw=[0])
def rectified_emission():
    emission = pm.Deterministic("emission", pt.maximum(pm.Normal("raw", 0, 2), 0))
    pm.Poisson("y", 1.5 + emission, observed=[1, 3])


@case(loss=[1, 4])
def insurance_layer():
    loss = pm.LogNormal("loss", 0.5, 1)
    pm.Normal("y", loss, 2, observed=2.5)
    pm.Deterministic("paid", pt.clip(loss - 1, 0, 3))


@case
def present_or_absent_with_an_abundance():
    rate = pm.Bernoulli("present", 0.3) * pm.Gamma("abundance", 1, 1)
    pm.Poisson("y", 0.1 + rate, observed=[0, 1, 0])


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


@case(bugs=range(9, 150))
def bugs_left_after_two_reviews():
    bugs = pm.NegativeBinomial("bugs", 12, 5)
    pm.Binomial("y", bugs, [0.4, 0.6], observed=[5, 9])
    pm.Deterministic("left", bugs - 9)


@case(sides=range(5))
def which_die_was_rolled():
    faces = pt.as_tensor([4, 6, 8, 12, 20])[pm.Categorical("sides", np.full(5, 0.2))]
    pm.DiscreteUniform("y", 1, faces, observed=[6, 3, 7])


@case(stages=range(1, 13))
def erlang_stages():
    pm.Gamma("y", pm.DiscreteUniform("stages", 1, 12), pm.Exponential("rate", 0.5), observed=TIMES + 1)


@case(red=range(31))
def red_balls_in_an_urn():
    pm.HyperGeometric("y", 30, pm.BetaBinomial("red", n=30, alpha=0.5, beta=0.5), 8, observed=0)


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


@case
def moyal_mode_and_width():
    pm.Moyal("y", pm.Normal("mode", 0, 5), pm.InverseGamma("width", 2, 1), observed=TIMES)


@case
def beta_regression_near_the_bounds():
    mean, precision = pt.sigmoid(pm.Normal("b", 0, 3) * X), pm.Gamma("precision", 1, 0.05)
    pm.Beta("y", mean * precision, (1 - mean) * precision, observed=[1e-4, 0.02, 0.2, 0.4, 0.7, 0.95, 0.99, 0.9999])


@case
def penalised_toward_a_round_number():
    level = pm.Normal("level", 0, 3)
    pm.Potential("pull", 2 * pt.cos(2 * np.pi * level))
    pm.StudentT("y", 3, mu=level, observed=Y[:4])


@case
def frailty_integrated_by_hand():
    spread, rate = pm.Exponential("spread", 1), pm.Gamma("rate", 1, 1)
    pm.Potential("y", (BITS * pt.log(rate) - (1 / spread + BITS) * pt.log1p(spread * rate * TIMES)).sum())
