"""Censored, truncated and rounded observations and priors."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf
from scipy import stats

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, COUNTS, GROUP, SHARES, TIMES, X, Y
from tests.models.truths.truth import known


@case
def rounded_readings():
    mu, s = pm.Normal("mu", 0, 5), pm.HalfNormal("s", 2)
    d, y = pm.Normal.dist(mu, s), np.array([1, 1, 2, 1, 1.0])
    pm.Potential("y", pt.log(pt.exp(pm.logcdf(d, y + 0.5)) - pt.exp(pm.logcdf(d, y - 0.5))).sum())


@case
def all_censored():
    pm.Censored("y", pm.Exponential.dist(pm.Gamma("rate", 0.5, 1)), upper=3, observed=[3.0] * 5)


@case
def detection_limit():
    d = pm.LogNormal.dist(pm.Normal("mu", 0, 3), pm.HalfNormal("s", 2))
    pm.Censored("y", d, lower=1.5, observed=np.maximum(TIMES, 1.5))


@case
def truncated_far_out():
    pm.TruncatedNormal("y", pm.Normal("mu", 0, 20), 1, lower=0, observed=[0.02, 0.1, 0.05])


@case
def zero_truncated_counts():
    pm.Truncated("y", pm.Poisson.dist(pm.HalfCauchy("rate", 1)), lower=1, observed=[1, 1, 1, 2])


@case
def cure_fraction():
    cured, rate = pm.Beta("cured", 1, 1), pm.Gamma("rate", 1, 1)
    left = (1 - cured) * pt.exp(-rate * TIMES)
    pm.Potential("y", pt.log(pt.where(1 - BITS, rate * left, cured + left)).sum())


@case
def delayed_entry():
    pm.Truncated("y", pm.Weibull.dist(pm.Gamma("k", 2, 1), 2), lower=TIMES * 0.8, observed=TIMES)


@case
def truncated_prior_in_the_far_tail():
    pm.TruncatedNormal("x", 0, 1, lower=30)
    return known({"x": stats.truncnorm(30, inf)}, 0.0)


@case
def censored_counts():
    pm.Censored("y", pm.Poisson.dist(pm.HalfNormal("rate", 10)), upper=3, observed=np.minimum(COUNTS, 3))


@case
def truncated_gamma_prior():
    pm.Poisson("y", pm.Truncated("rate", pm.Gamma.dist(2, 1), lower=1, upper=2.5), observed=COUNTS)


@case
def interval_censored_gamma():
    d = pm.Gamma.dist(2, pm.LogNormal("rate"))
    pm.Potential("y", pm.math.logdiffexp(pm.logcdf(d, TIMES + 1), pm.logcdf(d, TIMES)).sum())


@case
def censored_at_both_ends():
    pm.Censored("y", pm.Logistic.dist(pm.Normal("mu", 0, 5), 0.7), lower=0, upper=1, observed=np.clip(Y, 0, 1))


@case(low=[-0.9])
def unknown_lower_truncation():
    pm.TruncatedNormal("y", 0, 1.5, lower=pm.Normal("low", -2, 1), observed=Y)


@case
def truncated_binomial_families():
    pm.Truncated("y", pm.Binomial.dist(4, pm.Beta("p", 1, 1)), lower=1, observed=[1, 1, 1, 1, 2])


@case
def truncated_geometric_waits():
    pm.Truncated("y", pm.Geometric.dist(pm.Beta("p", 1, 1)), upper=8, observed=COUNTS + 1)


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
