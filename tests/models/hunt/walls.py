"""Supports that end at a wall, which is often set by the data."""

import pymc as pm
import pytensor.tensor as pt
from numpy import inf

from tests.models.hunt.case import case
from tests.models.hunt.data import TIMES, Y


@case(top=[7.8])
def uniform_ceiling():
    pm.Uniform("y", 0, pm.HalfCauchy("top", 10), observed=TIMES)


@case(n=range(61, 401))
def serial_numbers():
    pm.DiscreteUniform("y", 1, pm.DiscreteUniform("n", 1, 400), observed=[19, 40, 42, 61])


@case(shift=[0.4])
def shifted_exponential():
    shift, rate = pm.Normal("shift", -1, 2), pm.Exponential("rate", 1)
    pm.Potential("y", pm.logp(pm.Exponential.dist(rate), TIMES - shift).sum())


@case(m=[0.4])
def pareto_minimum():
    pm.Pareto("y", pm.Gamma("alpha", 2, 1), pm.Uniform("m", 0, 0.6), observed=TIMES)


@case(x=[1, 3, 4])
def prior_with_a_gap():
    pm.Normal(
        "y",
        pm.Mixture(
            "x", [0.3, 0.7], [pm.Uniform.dist(0, 1), pm.Uniform.dist(3, 4)], default_transform=None, initval=0.5
        ),
        2,
        observed=1,
    )


@case
def inside_a_disc():
    a = pm.Normal("a", 0.3, shape=2)
    pm.Potential("disc", pt.log((a**2).sum() < 1))


@case
def extremes_with_a_shape():
    xi, s = pm.Normal("xi", 0, 0.5), pm.HalfNormal("s", 5)
    pm.Potential(
        "y", pt.switch(1 + xi * TIMES / s > 0, -pt.log(s) - (1 + 1 / xi) * pt.log1p(xi * TIMES / s), -inf).sum()
    )


@case(a=[-0.05, 0.05])
def excluded_null_region():
    a = pm.Normal("a", 0, 2)
    pm.Potential("region", pt.log(abs(a) > 0.05))
    pm.Normal("y", a, 1, observed=0.8)


@case(a=[-0.9], b=[2.6])
def both_ends_unknown():
    pm.Uniform("y", pm.Normal("a", -2, 2), pm.Normal("b", 4, 2), observed=Y)


@case(shift=[0.4])
def three_parameter_weibull():
    pm.Potential("y", pm.logp(pm.Weibull.dist(1.2, 3), TIMES - pm.Uniform("shift", -3, 3)).sum())


@case(mu=[0])
def sign_constraint_by_a_soft_wall():
    mu = pm.Normal("mu")
    pm.Potential("wall", -1e4 * pt.minimum(mu, 0) ** 2)
    pm.Normal("y", mu, 1, observed=-1.0)
