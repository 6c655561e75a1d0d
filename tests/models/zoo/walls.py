"""Densities with kinks, steps or walls inside their support."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from tests.models.truths.gaussian import log_mvnormal, log_normal
from tests.models.truths.quadrature import integrate, total
from tests.models.truths.truth import piecewise
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import Flat

KIND = "kinks and walls"


@family(KIND)
def broken_stick(rng):
    """A continuous change point: the density has a kink at each row."""
    x = np.linspace(0, 10, 15)
    y = rng.normal(0.6 * np.maximum(x - 5, 0), 0.5)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", 0, 2) * pt.maximum(x - pm.Uniform("knot", 0, 10), 0), 0.5, observed=y)

    def joint(knot):
        hinge = np.maximum(x - knot, 0)
        return log_mvnormal(y, 4 * hinge[:, None] * hinge[..., None] + 0.25 * np.eye(15)) - np.log(10)

    return model, lambda: piecewise("knot", joint, x)


@family(KIND, expect="either")
def continuous_switch(rng):
    """The density is a staircase."""
    t = np.arange(20.0)
    y = rng.poisson(np.where(t < 9, 4, 1.5))
    with pm.Model() as model:
        pm.Poisson("y", pt.switch(t < pm.Uniform("at", 0, 19), 4, 1.5), observed=y)
    return model, lambda: piecewise(
        "at", lambda at: total(stats.poisson.logpmf(y, np.where(t < at, 4, 1.5))) - np.log(19), t
    )


@family(KIND, expect="either")
def order_by_potential(rng):
    y = rng.normal([0, 0.3], 1, (6, 2))
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 3, shape=2, initval=[-1, 1])
        pm.Potential("order", pt.switch(mu[1] < mu[0], -np.inf, 0))
        pm.Normal("y", mu, 1, observed=y)

    def likelihood(low, gap):
        return total(log_normal(y[:, 0], low, 1), log_normal(y[:, 1], low + gap, 1), log_normal(low + gap, 0, 3))

    return model, lambda: integrate(likelihood, {"mu[0]": stats.norm(0, 3), "_gap": Flat(0)}, start=[0, 0.5])


@family(KIND, expect="either")
def unknown_threshold(rng):
    """A shifted exponential, whose location is bounded by the least row."""
    y, rate = 3 + rng.exponential(2, 12), priors.gamma(2, 2)
    with pm.Model() as model:
        pm.Potential("y", pm.logp(pm.Exponential.dist(rate("rate")), y - pm.Normal("shift", 0, 5)))
    return model, lambda: integrate(
        lambda shift, r: total(np.log(r) - r * (y - shift)) + log_normal(shift, 0, 5),
        {"shift": Flat(y.min() - 60, y.min()), "rate": rate},
        start=[y.min() - 0.1, 0.5],
    )
