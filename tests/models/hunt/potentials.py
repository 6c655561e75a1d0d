"""Likelihoods and penalties that are written out by hand."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, COUNTS, GROUP, SHARES, TIMES, X, Y


@case
def partial_likelihood():
    eta = pm.Normal("b", 0, 3) * X[::-1] * (2 * GROUP - 1)
    pm.Potential("cox", (eta - pt.log(pt.cumsum(pt.exp(eta)[::-1])[::-1]))[BITS == 1].sum())


@case
def huber_location():
    r = abs(Y - pm.Flat("mu"))
    pm.Potential("huber", -pt.where(r < 0.5, r**2 / 2, 0.5 * r - 0.125).sum())


@case
def trimmed_loss():
    pm.Potential("trimmed", -pt.sort((Y - pm.Normal("mu", 0, 3)) ** 2)[:5].sum())


@case
def zeta_by_a_finite_sum():
    s = pm.Uniform("s", 0, 5)
    pm.Potential("y", -s * np.log(COUNTS + 1).sum() - 8 * pt.logsumexp(-s * np.log(np.arange(1, 21))))


@case
def self_exciting_events():
    gaps, jump = TIMES[:, None] - TIMES, pm.Beta("jump", 1, 2)
    base = pm.Exponential("base", 1)
    pm.Potential("y", pt.log(base + jump * np.where(gaps > 0, np.exp(-gaps), 0).sum(1)).sum() - 8 * base - 7 * jump)


@case
def gompertz_hazard():
    g = pm.Normal("g", 0.013, 0.5)
    pm.Potential("y", (BITS * g * TIMES - 0.2 * pt.expm1(g * TIMES) / g).sum())


@case
def bessel_difference_of_counts():
    rate = pm.Gamma("rate", 2, 1)
    pm.Potential("y", pt.log(pt.ive(COUNTS, 2 * rate)).sum())


@case
def generalised_poisson():
    lam = pm.Uniform("lam", 0, 1)
    pm.Potential("y", ((COUNTS - 1) * pt.log(2 + lam * COUNTS) - lam * COUNTS).sum())


@case
def species_by_ewens():
    theta = pm.Gamma("theta", 1, 0.1)
    pm.Potential("y", 7 * pt.log(theta) + pt.gammaln(theta) - pt.gammaln(theta + 40))


@case
def clayton_copula():
    t, u, v = pm.Exponential("t", 0.5), SHARES, special.expit(Y)
    pm.Potential("y", (pt.log1p(t) - (1 + t) * np.log(u * v) - (2 + 1 / t) * pt.log(u**-t + v**-t - 1)).sum())


@case
def spatial_lag():
    near, rho = np.roll(np.eye(3), 1, 0), pm.Uniform("rho", -1, 1)
    filtered = pt.eye(3) - rho * near
    pm.Potential("y", pt.log(pt.linalg.det(filtered)) - ((filtered @ Y[5:]) ** 2).sum() / 2)


@case
def low_score_correction():
    rho = pm.Uniform("rho", -0.4, 0.6)
    cells = pt.stack([1 - 1.5 * rho, 1 + 1.2 * rho, 1 + 1.25 * rho, 1 - rho])
    pm.Categorical("y", cells / cells.sum(), observed=[0, 0, 3, 1, 3, 0])


@case
def selection_on_significance():
    mu = pm.Normal("mu", 0, 3)
    z, shown = np.array([2.1, 2.0, 2.6, 2.2]), 0.05 + 0.95 * pm.math.invprobit(mu - 1.96)
    pm.Potential("y", (pm.logp(pm.Normal.dist(mu), z) - pt.log(shown)).sum())


@case
def power_prior_with_a_free_weight():
    weight, p = pm.Beta("weight", 1, 1), pm.Uniform("p")
    pm.Potential("past", pm.logp(pm.Beta.dist(1 + 30 * weight, 1 + 70 * weight), p))
    pm.Binomial("y", 20, p, observed=12)


@case
def sum_of_two_exponential_stages():
    a, b = pm.Gamma("a", 2, 2), pm.Gamma("b", 3, 1)
    pm.Potential("y", pt.log(a * (a + b) / b * pt.exp(-a * TIMES) * -pt.expm1(-b * TIMES)).sum())


@case
def penalised_toward_a_round_number():
    level = pm.Normal("level", 0, 3)
    pm.Potential("pull", 2 * pt.cos(2 * np.pi * level))
    pm.StudentT("y", 3, mu=level, observed=Y[:4])


@case
def frailty_integrated_by_hand():
    spread, rate = pm.Exponential("spread", 1), pm.Gamma("rate", 1, 1)
    pm.Potential("y", (BITS * pt.log(rate) - (1 / spread + BITS) * pt.log1p(spread * rate * TIMES)).sum())
