"""Data with missing, masked or empty rows, or of an unusual type."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf, nan
from scipy import stats

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, COUNTS, ROW, TIMES, X, Y
from tests.models.truths.truth import known


@case
def masked_counts():
    pm.Bernoulli("y", pm.Beta("p", 1, 1), observed=np.ma.masked_array(BITS, ROW > 5))


@case
def nan_rows_masked_by_hand():
    y, mu = np.where(ROW == 2, nan, Y), pm.Normal("mu")
    pm.Potential("y", pt.switch(pt.isnan(y), 0, -((y - mu) ** 2) / 2).sum())


@case
def zero_weights():
    pm.Potential("y", (BITS * pm.logp(pm.StudentT.dist(3, mu=pm.Normal("mu")), Y)).sum())


@case
def single_precision_data():
    pm.Gamma("y", mu=pm.HalfNormal("mu", 5), sigma=np.float32(2.1), observed=TIMES.astype("float32"))


@case
def small_integers_overflow():
    x = pm.Data("x", np.array([100, 120, 90], "int8"))
    pm.Normal("y", pm.Normal("b") * (x + x) / 100, 1, observed=[1, 2, 3])


@case
def integer_data_divided():
    pm.Poisson("y", pm.Gamma("rate", 2, 1) * (pt.as_tensor(COUNTS) // 2 + pt.as_tensor(ROW) / 2 + 1), observed=COUNTS)


@case
def boolean_data_added():
    flag = pt.as_tensor(BITS > 0)
    pm.Normal("y", pm.Normal("b") * (flag.astype("int8") + (X > 0)) - ~flag, 1, observed=Y)


@case
def zero_exposure_rows():
    pm.Poisson("y", pm.Gamma("rate", 1, 1) * COUNTS, observed=COUNTS * BITS)


@case
def empty_subgroup():
    s = pm.HalfNormal("s")
    pm.Normal("y", 0, s, observed=Y[X > 5])
    return known({"s": stats.halfnorm()}, 0.0)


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
