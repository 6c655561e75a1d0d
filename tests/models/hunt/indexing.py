"""Models that index, slice, reshape or accumulate their parameters."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, COUNTS, GROUP, ROW, SHARES, TIMES, X, Y


@case(k=range(1, 8))
def rate_doubles_in_a_slice():
    k, rate = pm.DiscreteUniform("k", 1, 7), pm.Exponential("rate", 0.5)
    pm.Poisson("y", pt.set_subtensor((rate * pt.ones(8))[k:], 3 * rate), observed=COUNTS)


@case(lag=range(4))
def unknown_lag():
    lag, b = pm.DiscreteUniform("lag", 0, 3), pm.Normal("b")
    pm.Normal("y", b * pt.as_tensor(X)[ROW[3:] - lag], 0.7, observed=Y[3:])


@case(k=range(-3, 3))
def negative_index():
    k = pm.DiscreteUniform("k", -3, 2)
    pm.Normal("y", pt.as_tensor(Y)[k], pm.HalfNormal("s"), observed=[1.0, 1.4])


@case
def index_by_rounding():
    u = pm.Uniform("u", 0, 8)
    pm.Normal("y", pt.as_tensor(Y)[pt.clip(pt.floor(u), 0, 7).astype(int)], 1, observed=1.0)


@case
def repeated_increments():
    a = pm.Normal("a", shape=2)
    pm.Poisson("y", pt.exp(pt.inc_subtensor(pt.zeros(3)[[0, 0, 2]], a[[0, 1, 1]])), observed=[4, 1, 0])


@case
def group_means_by_segment():
    s = pm.HalfNormal("s", shape=2)
    pm.Normal("y", 0.5, s[GROUP], observed=Y)
    pm.Deterministic("larger", s[0] > s[1])
    pm.Deterministic("gap", abs(s[0] - s[1]))


@case
def running_maximum():
    a = pm.Normal("a")
    pm.Normal("y", pt.max(pt.tril(pt.outer(pt.ones(8), pt.exp(a * X))), axis=1), 1, observed=TIMES)


@case
def geometric_adstock():
    keep = pm.Beta("keep", 2, 2)
    pm.Normal("y", pt.dot(pt.tril(keep ** abs(ROW[:, None] - ROW)), BITS), 0.5, observed=Y + 0.5)


@case
def polynomial_by_powers():
    pm.Normal("y", (pm.Normal("r", 0, 0.7) ** np.arange(4)).sum(), 0.3, observed=0.6)


@case
def masked_by_a_parameter_free_test():
    s = pm.HalfNormal("s")
    pm.Normal("y", 0, (s * TIMES)[Y > 0], observed=Y[Y > 0])


@case
def strided_and_reversed():
    a = pm.Normal("a", shape=2)
    pm.Poisson("y", pt.exp(pt.tile(a, 4)[::-1][1::3]), observed=[3, 0, 5])


@case
def einsum_interaction():
    a = pm.Normal("a", shape=2)
    pm.Normal("y", pt.einsum("i,ij,j->", a, pt.as_tensor([[1.0, 0.5], [0.5, 2]]), a), 1, observed=2.0)


@case
def padded_differences():
    a = pm.Logistic("a", shape=2)
    pm.Laplace("y", pt.diff(pt.concatenate([[0.0], a, [1.0]])) ** 2, 3, observed=[5, 9.0, 7])


@case
def centred_and_scaled_inside():
    z = TIMES ** pm.Uniform("power", 0.1, 3)
    pm.Normal("y", (z - z.mean()) / z.std(), 0.4, observed=X)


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
