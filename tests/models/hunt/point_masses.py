"""Quantities that have a point mass beside a continuous part."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf
from scipy import stats

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, X, Y
from tests.models.truths.truth import Marginal, Truth, known


def spiked(share, atom, slab, sd, top=inf):
    """A prior with an atom, seen once at the atom. Only the chance of lying below it is given."""
    lower, upper = (
        slab.expect(stats.norm(atom, sd).pdf, lb=a, ub=b)
        for a, b in [(atom - 9 * sd, atom), (atom, min(top, atom + 9 * sd))]
    )
    total = lower + upper + share * stats.norm.pdf(0, 0, sd)
    return Truth({"x": Marginal(lambda _: np.array([lower / total]), np.array([atom - 1e-9]))}, np.log(total), 5e-3)


def capped(top):
    return Truth({"z": Marginal(stats.norm.cdf, np.array([0, 2, top - 0.01]))}, 0.0)


@case
def rare_atom_behind_a_log():
    x = pm.Mixture("x", [0.002, 0.998], [pm.Censored.dist(pm.LogNormal.dist(), lower=1.0), pm.LogNormal.dist()])
    pm.Normal("y", x, 1e-3, observed=1.0)
    return spiked(0.001, 1.0, stats.lognorm(1), 1e-3)


@case
def rare_atom_at_a_cap():
    pm.Normal("y", pm.Censored("x", pm.Normal.dist(), upper=3.9), 0.1, observed=3.9)
    return spiked(stats.norm.sf(3.9), 3.9, stats.norm(), 0.1, top=3.9)


@case
def option_payoff():
    price = pm.LogNormal("price", 0, 0.4)
    pm.Deterministic("payoff", pt.maximum(price - 1.5, 0))


@case
def rare_loss():
    a = pm.Normal("a")
    pm.Deterministic("loss", a + pt.switch(a > 4.5, 1e6, 0))


@case
def atom_behind_an_exponential():
    x = pm.CustomDist("x", dist=lambda size: pt.exp(pt.clip(pm.Normal.dist(size=size), -inf, 3.3)))
    pm.Deterministic("z", pt.log(x))
    return capped(3.3)


@case
def atom_behind_a_shift():
    x = pm.CustomDist("x", dist=lambda size: 0.1 + 3 * pm.Censored.dist(pm.Normal.dist(), upper=3.2, size=size))
    pm.Deterministic("z", (x - 0.1) / 3)
    return capped(3.2)


@case
def rare_zero_in_a_hurdle_prior():
    pm.HurdleLogNormal("x", psi=0.9995, mu=0, sigma=1)
    return Truth({"x": Marginal(lambda x: 0.0005 + 0.9995 * stats.lognorm(1).cdf(x), np.array([0.01, 1]))}, 0.0)


@case
def atom_behind_a_logistic():
    x = pm.CustomDist("x", dist=lambda size: pt.sigmoid(pm.Censored.dist(pm.Normal.dist(), lower=-3.4, size=size)))
    pm.Deterministic("z", pm.math.logit(x))
    return Truth({"z": Marginal(stats.norm.cdf, np.array([-3.3, 0, 2]))}, 0.0)


@case
def atom_that_depends_on_a_parent():
    top = pm.Normal("top", 5, 1)
    pm.Censored("x", pm.Normal.dist(), upper=top)
    return known({"top": stats.norm(5, 1)}, 0.0)


@case(a=[-1, 1])
def clipped_probability():
    pm.Bernoulli("y", pt.clip(0.5 + pm.Normal("a") * X / 2, 0.01, 0.99), observed=BITS)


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
