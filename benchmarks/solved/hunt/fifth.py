"""The fifth hundred."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf, nan
from scipy import stats

from benchmarks.solved.hunt.case import case
from benchmarks.solved.hunt.data import BITS, COUNTS, GROUP, ROW, SHARES, TIMES, X, Y
from benchmarks.solved.truths.truth import known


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
def home_advantage_by_a_sign_table():
    signs = np.array([[0, 1], [-1, 0]])[GROUP, BITS]
    pm.Poisson("y", pt.exp(pm.Normal("base", 1, 1) + pm.Normal("home", 0, 0.5) * signs), observed=COUNTS)


@case
def reference_level_fixed_at_zero():
    effects = pt.set_subtensor(pt.zeros(3)[1:], pm.StudentT("b", 3, sigma=2.5, shape=2))
    pm.Bernoulli("y", logit_p=effects[ROW % 3], observed=BITS)


@case
def monotonic_effect_of_three_levels():
    steps = pt.concatenate([[0.0], pm.Dirichlet("steps", [2, 2])]).cumsum()
    pm.Normal("y", pm.Normal("b", 0, 2) * steps[ROW // 3], 0.7, observed=Y)


@case
def chosen_option_by_take_along_axis():
    scores = pt.special.log_softmax(pm.Normal("b", 0, 3) * np.c_[X, Y, SHARES], axis=1)
    pm.Potential("y", pt.take_along_axis(scores, (COUNTS % 3)[:, None], axis=1).sum())


@case
def upper_triangle_of_a_network():
    i, j = np.triu_indices(4, 1)
    distance = pt.abs(X[:4, None] - X[None, :4]) * pm.Exponential("decay", 0.5)
    pm.Bernoulli("y", logit_p=(pm.Normal("a", 0, 2) - distance)[i, j], observed=[1, 1, 0, 1, 0, 1])


@case
def weekend_rates_tiled():
    week = pt.concatenate([pt.repeat(pm.LogNormal("work", 1, 1), 3), pt.ones(1) * pm.LogNormal("rest", 1, 1)])
    pm.Poisson("y", pt.tile(week, 2), observed=COUNTS)


@case
def diagonal_of_a_confusion_table():
    skill = pm.Beta("skill", 1, 1)
    table = pt.eye(3) * skill + (1 - pt.eye(3)) * (1 - skill) / 2
    pm.Multinomial("y", [9, 7, 8], table, observed=[[7, 1, 1], [0, 6, 1], [2, 2, 4]])


@case
def survivors_by_a_cumulative_product():
    stay = pm.Beta("stay", 2, 1) * pm.Beta("fade", 8, 1) ** np.arange(3)
    alive = pt.concatenate([[1.0], pt.cumprod(stay), [0.0]])
    pm.Multinomial("y", 40, alive[:-1] - alive[1:], observed=[12, 9, 8, 11])


@case(k=range(8))
def shifted_season_by_a_modulus():
    pattern = pt.as_tensor([5.0, 3, 1, 1, 1, 1, 2, 4])[(ROW + pm.DiscreteUniform("k", 0, 7)) % 8]
    pm.Poisson("y", pm.Gamma("level", 2, 2) * pattern, observed=COUNTS)


@case(k=range(2, 7))
def burn_in_rows_dropped_to_a_wide_noise():
    k, mu = pm.DiscreteUniform("k", 2, 6), pm.Normal("mu", 0, 3)
    pm.Potential("early", pm.logp(pm.Normal.dist(0, 2), pt.as_tensor(Y)[:k]).sum())
    pm.Potential("late", (pm.logp(pm.Normal.dist(mu, 0.7), Y) * (k <= ROW)).sum())


@case
def sentinel_for_missing_scores():
    scores = pm.Data("scores", np.where(BITS, Y, -999.0))
    terms = pm.logp(pm.Logistic.dist(pm.Normal("mu", 0, 10), pm.HalfNormal("s", 2)), scores)
    pm.Potential("y", pt.where(pt.eq(scores, -999), 0, terms).sum())


@case
def ragged_visits_padded_with_zeros():
    seen, made = np.array([[1, 0, 0], [0, 0, 0], [1, 1, 0], [0, 0, 0]]), np.arange(3) < np.c_[[2, 3, 3, 1]]
    used, p = pm.Uniform("used"), pm.Uniform("p")
    history = pt.prod(pt.where(made, p**seen * (1 - p) ** (1 - seen), 1), axis=1)
    pm.Potential("y", pt.log(used * history + (1 - used) * (seen.sum(1) == 0)).sum())


@case
def placebo_rows_with_a_log_dose():
    dose = np.array([0, 0, 1, 1, 3, 3, 10, 10.0])
    effect = pt.sigmoid(pt.log(pt.as_tensor(dose)) - pm.Normal("log_ed50", 1, 1.5))
    pm.Normal("y", pt.switch(dose > 0, pm.Normal("top", 0, 3) * effect, 0), 0.6, observed=Y)


@case
def events_and_survivors_by_boolean_masks():
    life = pm.LogNormal.dist(pm.Normal("mu", 0, 3), pm.HalfNormal("s", 2))
    pm.Potential("died", pm.logp(life, TIMES[BITS == 0]).sum())
    pm.Potential("lived", pt.log1mexp(pm.logcdf(life, TIMES[BITS == 1])).sum())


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


@case
def tobit_spending():
    pm.Censored("y", pm.Normal.dist(pm.Normal("b", 0, 5) * X, pm.Exponential("s", 1)), 0, observed=np.maximum(Y, 0))


@case
def current_status_of_infections():
    pm.Bernoulli("y", 1 - pt.exp(-((TIMES / pm.LogNormal("age", 1, 1)) ** pm.Gamma("shape", 4, 3))), observed=BITS)


@case
def top_coded_incomes():
    incomes = np.minimum(20_000 * (1 + TIMES), 100_000)
    pm.Censored("y", pm.Pareto.dist(pm.Gamma("alpha", 1, 0.1), 20_000), upper=100_000, observed=incomes)


@case
def incubation_seen_only_if_short():
    delay = pm.LogNormal.dist(pm.Normal("mu", 1, 1), pm.HalfNormal("s", 1))
    pm.Truncated("y", delay, upper=TIMES + SHARES * 3, observed=TIMES)


@case
def magnitudes_above_completeness():
    beta = pm.Uniform("b", 0.2, 3) * np.log(10)
    pm.Truncated("y", pm.Exponential.dist(beta), lower=4, upper=8, observed=4 + TIMES / 6)


@case
def only_the_tall_are_enlisted():
    pm.TruncatedNormal("y", pm.Normal("mu", 170, 30), pm.HalfNormal("s", 10), lower=175, observed=175 + TIMES)


@case
def titres_in_doubling_bins():
    titre = pm.Normal.dist(pm.Normal("mu", 0, 5), pm.LogNormal("s", 0, 0.5))
    pm.Potential("y", pt.log(pt.exp(pm.logcdf(titre, COUNTS + 1)) - pt.exp(pm.logcdf(titre, COUNTS))).sum())


@case
def groups_of_at_least_two():
    pm.Truncated("y", pm.NegativeBinomial.dist(pm.Gamma("mu", 2, 0.5), 1.5), lower=2, observed=COUNTS + 2)


@case
def sold_out_days():
    pm.Censored("y", pm.Binomial.dist(12, pm.Beta("p", 0.5, 0.5)), upper=5, observed=[5, 5, 4, 5, 5, 5])


@case
def trial_stopped_at_the_third_failure():
    rate = pm.Gamma("rate", 0.5, 100)
    pm.Exponential("y", rate, observed=[120.0, 410, 950])
    pm.Potential("running", -47 * 950 * rate)
    pm.Deterministic("b10", -np.log(0.9) / rate)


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
def treatment_works_or_does_nothing():
    effect = pm.Deterministic("effect", pm.Bernoulli("works", 0.5) * pm.Cauchy("size", 0, 0.707))
    pm.Normal("y", effect, 1, observed=Y)


@case(raw=[-0.5, 0.5])
def soft_thresholded_coefficient():
    raw = pm.Normal("raw")
    pm.Normal("y", pm.Deterministic("b", pt.sign(raw) * pt.maximum(abs(raw) - 0.5, 0)) * X, 2, observed=Y)


@case(demand=[10])
def sales_capped_by_stock():
    demand = pm.Gamma("demand", 4, 0.5)
    pm.Poisson("y", demand, observed=[9, 12])
    pm.Deterministic("sales", pt.minimum(demand, 10))


@case
def rainfall_that_is_often_zero():
    rain = pm.HurdleGamma("rain", 0.4, alpha=2, beta=1, initval=1.0)
    pm.Normal("y", rain, 0.5, observed=0.3)


@case(rate=np.arange(0.5, 12))
def staff_needed_in_whole_people():
    rate = pm.Gamma("rate", 2, 0.5)
    pm.Poisson("y", rate, observed=COUNTS)
    pm.Deterministic("staff", pt.round(rate))


@case
def shared_or_separate_rates():
    p = pm.Beta("p", 1, 1, shape=2)
    pm.Binomial("y", 25, pt.stack([p[0], p[pm.Bernoulli("differ", 0.5)]]), observed=[7, 14])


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
def ages_from_a_wiggly_calibration_curve():
    age = pm.Uniform("age", 2000, 3000)
    pm.Normal("y", age + 60 * pt.sin(age / 25), 15, observed=2480)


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


@case(moments={"b": (inf, inf)})
def cauchy_prior_on_a_separated_slope():
    pm.Bernoulli("y", logit_p=pm.Cauchy("b", 0, 2.5) * X, observed=X > 0)


@case(moments={"dose": (inf, inf)})
def median_lethal_dose():
    a, b = pm.Normal("a", 0, 5), pm.Normal("b", 0, 5)
    pm.Bernoulli("y", logit_p=a + b * X, observed=BITS)
    pm.Deterministic("dose", -a / b)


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


@case(n=range(30, 400))
def animals_removed_in_three_passes():
    n = pm.DiscreteUniform("n", 30, 399)
    pm.Binomial("y", n - np.array([0, 15, 24]), pm.Beta("p", 2, 2), observed=[15, 9, 6])


@case(copies=range(1, 7))
def copy_number_from_read_depth():
    copies = pm.DiscreteUniform("copies", 1, 6)
    pm.Poisson("y", copies * pm.Gamma("depth", 10, 0.5), observed=[58, 63, 61])


@case(people=range(120))
def party_size_from_a_shared_birthday():
    people = pm.Poisson("people", 20)
    pm.Bernoulli("y", 1 - pt.exp(-people * (people - 1) / 730), observed=1)


@case
def burglary_and_earthquake():
    burglary, quake = pm.Bernoulli("burglary", 0.001), pm.Bernoulli("quake", 0.002)
    alarm = pm.Bernoulli("alarm", pt.as_tensor([[0.001, 0.29], [0.94, 0.95]])[burglary, quake])
    pm.Bernoulli("calls", pt.switch(alarm, [0.9, 0.7], [0.05, 0.01]), observed=[1, 1])


@case
def volatility_from_yesterdays_return():
    variance = pm.HalfNormal("omega") + pm.Uniform("alpha") * Y[:-1] ** 2
    pm.Normal("y", 0, pt.sqrt(variance), observed=Y[1:])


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
def sum_of_two_exponential_stages():
    a, b = pm.Gamma("a", 2, 2), pm.Gamma("b", 3, 1)
    pm.Potential("y", pt.log(a * (a + b) / b * pt.exp(-a * TIMES) * -pt.expm1(-b * TIMES)).sum())


@case
def cross_sections_with_a_shared_calibration():
    pm.Normal("y", pm.Flat("mu") * pm.LogNormal("calibration", 0, 0.2), [0.15, 0.1], observed=[1.5, 1.0])


@case
def heaped_cigarette_counts():
    daily = pm.Poisson.dist(pm.Gamma("rate", 2, 0.1))
    pm.Potential("y", pt.log(pt.exp(pm.logp(daily, np.c_[[10, 20, 15, 20]] + np.arange(-2, 3))).sum(1)).sum())


@case
def compound_interest_at_an_unknown_rate():
    rate = pm.TruncatedNormal("rate", 0.03, 0.05, lower=-1)
    pm.Normal("y", rate, 0.15, observed=Y / 10)
    pm.Deterministic("wealth", 1e4 * (1 + rate) ** 40)
