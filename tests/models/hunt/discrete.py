"""Discrete parameters, alone and beside continuous ones."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf
from scipy import stats

from tests.models.hunt.case import case
from tests.models.hunt.data import COUNTS, ROW, SHARES, TIMES, X, Y
from tests.models.truths.truth import Marginal, Truth, known


@case
def three_faults():
    z = pm.Bernoulli("z", [0.1, 0.2, 0.05], shape=3)
    pm.Bernoulli("alarm", 1 - 0.99 * pt.prod(1 - 0.8 * z), observed=1)
    pm.Deterministic("faults", z.sum())


@case(car=range(3))
def three_doors():
    car = pm.Categorical("car", [1 / 3] * 3)
    pm.Categorical("opened", pt.as_tensor([[0, 0.5, 0.5], [0, 0, 1], [0, 1, 0]])[car], observed=2)


@case(d=range(1, 7))
def dice_with_an_odd_sum():
    d = pm.DiscreteUniform("d", 1, 6, shape=2)
    pm.Potential("odd", pt.switch(pt.eq(d.sum() % 2, 1), 0, -inf))
    pm.Deterministic("quotient", d[0] / d[1])


@case(n=range(200))
def integer_halves():
    n = pm.NegativeBinomial("n", mu=10, alpha=3)
    pm.Binomial("y", n // 2, 0.6, observed=4)


@case(k=range(1, 1500))
def long_geometric_wait():
    pm.Normal("y", pt.log(pm.Geometric("k", 0.03)), 1, observed=4)


@case(degree=range(4))
def unknown_power():
    pm.Normal("y", pm.Normal("b") * X ** pm.DiscreteUniform("degree", 0, 3), 1, observed=Y)


@case
def which_likelihood():
    z, mu = pm.Bernoulli("z", 0.5), pm.Gamma("mu", 2, 1)
    pm.Potential(
        "y",
        pt.switch(z, pm.logp(pm.Poisson.dist(mu), COUNTS), pm.logp(pm.Geometric.dist(1 / (1 + mu)), COUNTS + 1)).sum(),
    )


@case
def count_with_a_power_tail():
    pm.Geometric("n", pm.Beta("p", 8, 2))
    exact = stats.betanbinom(1, 8, 2, loc=1)
    return Truth({"n": Marginal(exact.cdf, np.arange(1, 9), exact.mean(), exact.std())}, 0.0)


@case
def count_in_the_millions():
    pm.Binomial("y", pm.Poisson("n", 2e6), 0.5, observed=10**6)
    return known({"n": stats.poisson(1e6, loc=10**6)}, stats.poisson(1e6).logpmf(10**6))


@case(n=range(900))
def count_with_two_regimes():
    pm.Mixture("n", [0.99, 0.01], [pm.Poisson.dist(2), pm.Poisson.dist(700)])


@case(k=range(3))
def permuted_labels():
    k = pm.Categorical("k", [0.2, 0.3, 0.5], shape=3)
    pm.Potential("distinct", pt.log(pt.neq(k, pt.roll(k, 1)).all()))
    pm.Normal("y", k, 1, observed=[0.2, 1.9, 1.2])


@case
def exclusive_or():
    a, b = pm.Bernoulli("a", 0.3), pm.Bernoulli("b", 0.6)
    pm.Bernoulli("y", pt.switch(a ^ b, 0.9, 0.05), observed=[1, 1, 0])
    pm.Deterministic("both", a & b)


@case
def spins_on_a_ring():
    s = 2 * pm.Bernoulli("z", 0.5, shape=8) - 1
    pm.Potential("bonds", 0.7 * (s * pt.roll(s, 1)).sum() + (s * X).sum() / 3)
    pm.Deterministic("magnet", s.mean())


@case
def first_success():
    z = pm.Bernoulli("z", 0.3, shape=5)
    pm.Normal("y", pm.Deterministic("first", pt.argmax(z)), 1, observed=2.2)


@case
def absorbing_state():
    alive = pt.cumprod(pm.Bernoulli("z", 0.8, shape=5))
    pm.Bernoulli("y", 0.6 * alive, observed=[1, 0, 1, 0, 0])


@case(k=range(-4, 5))
def signed_remainder():
    k = pm.DiscreteUniform("k", -4, 4)
    pm.Normal("y", k % 3 + k // 3 + pt.round(k / 2), 1, observed=1.0)


@case(n=range(8))
def split_of_a_total():
    pm.Poisson("y", 1 + pm.Multinomial("n", 7, [0.2, 0.5, 0.3]), observed=[4, 1, 0])


@case(k=range(1, 6))
def order_with_its_own_scale():
    k = pm.DiscreteUniform("k", 1, 5)
    pm.Normal("y", pm.Normal("b", 0, 10.0 ** (-2 * k + 2)), 1, observed=1.0)


@case(k=range(1, 6))
def bound_set_by_a_count():
    pm.Normal("y", pm.Uniform("u", 0, pm.DiscreteUniform("k", 1, 5)), 1, observed=2.5)


@case(n=range(7, 300))
def trials_and_chance_both_unknown():
    pm.Binomial("y", pm.Poisson("n", 15), pm.Beta("p", 1, 1), observed=COUNTS[4:])


@case(n=range(40))
def sum_of_a_random_number_of_claims():
    pm.Gamma("y", 2 * (pm.Poisson("n", 3) + 1), 1, observed=19.0)


@case(k=range(1, 7))
def window_of_unknown_length():
    k = pm.DiscreteUniform("k", 1, 6)
    pm.Normal("y", pt.as_tensor(Y)[-k:].mean(), 0.3, observed=1.5)


@case(k=range(8))
def one_outlier():
    k = pm.Categorical("k", np.ones(8) / 8)
    pm.Normal("y", pm.Normal("mu"), pt.set_subtensor(pt.ones(8)[k], 5), observed=Y)


@case(k=range(8))
def rotation_of_a_template():
    pm.Poisson("y", pt.as_tensor(TIMES)[(ROW + pm.DiscreteUniform("k", 0, 7)) % 8] + 3, observed=COUNTS)


@case(g=range(3))
def genotypes_of_parents():
    g = pm.Binomial("g", 2, 0.1, shape=2)
    pm.Bernoulli("y", g.prod() / 4, observed=[1, 0, 0])


@case(k=range(3))
def ordinal_state():
    pm.Normal("y", pm.OrderedLogistic("k", pm.Normal("eta"), np.array([-1.0, 1]), compute_p=False), 0.5, observed=1.7)


@case(n=range(13))
def censored_latent_count():
    pm.Normal("y", pm.Censored("n", pm.Poisson.dist(4), upper=5), 1, observed=5.5)


@case(n=range(30))
def zero_inflated_latent_count():
    pm.Binomial("y", pm.ZeroInflatedPoisson("n", 0.6, 4), pm.Beta("p", 2, 2), observed=[0, 0])


@case
def unanimous_witnesses():
    guilty, biased = pm.Bernoulli("guilty", 0.5), pm.Bernoulli("biased", 1e-12)
    pm.Binomial("y", 80, pt.where(biased, 0.99, pt.where(guilty, 0.7, 0.1)), observed=80)


@case(k=range(2, 8))
def variance_changes_after_a_mask():
    k = pm.DiscreteUniform("k", 2, 7)
    pm.Normal("y", 0, pt.where(k <= ROW, pm.HalfNormal("s", 3), 0.5), observed=Y)


@case(k=range(8))
def interval_of_raised_counts():
    k = pm.DiscreteUniform("k", 0, 7, shape=2)
    pm.Poisson("y", 1 + 4 * ((k.min() <= ROW) & (k.max() >= ROW)), observed=COUNTS)


@case(k=range(1, 9))
def cumulative_dose_at_an_unknown_day():
    pm.Normal("y", pt.cumsum(pm.HalfNormal("b") * SHARES)[pm.DiscreteUniform("k", 1, 8) - 1], 0.3, observed=1.5)


@case(n=range(1, 60))
def harmonic_number_of_a_count():
    n = pm.Truncated("n", pm.Poisson.dist(6), lower=1)
    pm.Normal("y", pt.psi(n + 1.0), 0.2, observed=2.4)


@case(n=range(-40, 41))
def difference_of_goals():
    n = pm.DiscreteUniform("n", -40, 40)
    pm.Potential("laplace", -abs(n) / 2)
    pm.Deterministic("points", pt.switch(n > 0, 3, pt.eq(n, 0)))


@case(n=range(21))
def defectives_in_a_lot():
    pm.HyperGeometric("y", N=20, k=pm.BetaBinomial("n", n=20, alpha=0.5, beta=4), n=8, observed=2)


@case
def bits_of_a_number():
    z = pm.Bernoulli("z", 0.5, shape=6)
    pm.Normal("y", pm.Deterministic("number", z @ 2 ** np.arange(6)), 2, observed=31.6)


@case
def majority_of_five():
    z = pm.Bernoulli("z", pm.Beta("p", 2, 2), shape=5)
    pm.Bernoulli("y", pt.where(z.sum() >= 3, 0.95, 0.1), observed=1)


@case
def one_of_two_is_a_boy():
    z = pm.Bernoulli("z", 0.5, shape=2)
    pm.Bernoulli("y", z.any().astype(float), observed=1)


@case(moments={"b": (inf, inf)})
def included_with_a_rare_prior():
    pm.Normal("y", pm.Bernoulli("z", 1e-9) * pm.Cauchy("b", 0, 1), 1, observed=7.0)


@case(n=range(150))
def thinned_overdispersed_count():
    pm.Binomial("y", pm.NegativeBinomial("n", mu=5, alpha=1.5), 0.05, observed=0)


@case
def shared_or_separate_rates():
    p = pm.Beta("p", 1, 1, shape=2)
    pm.Binomial("y", 25, pt.stack([p[0], p[pm.Bernoulli("differ", 0.5)]]), observed=[7, 14])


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
