"""Discrete variables."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.models.truths.gaussian import linear
from tests.models.truths.quadrature import enumerated, integrate, total
from tests.models.zoo import priors
from tests.models.zoo.family import family

KIND = "discrete variables"


@family(KIND, "bounded", "poisson")
def unknown_trials(rng, variant):
    y, sizes = rng.binomial(30, 0.4, 6), np.arange(20, 81) if variant == "bounded" else np.arange(150)
    with pm.Model() as model:
        n = pm.DiscreteUniform("n", 20, 80) if variant == "bounded" else pm.Poisson("n", 35)
        pm.Binomial("y", n, pm.Beta("p", 4, 6), observed=y)
    prior = stats.randint(20, 81) if variant == "bounded" else stats.poisson(35)
    sizes = sizes[sizes >= y.max()]
    a, b = 4 + y.sum() + 0 * sizes, 6 + 6 * sizes - y.sum()
    log = (
        prior.logpmf(sizes)
        + np.log(special.comb(sizes, y[:, None])).sum(0)
        + special.betaln(a, b)
        - special.betaln(4, 6)
    )
    return model, lambda: enumerated(log, {"p": stats.beta(a, b)}, {"n": sizes})


@family(KIND)
def spike_and_slab(rng):
    x = rng.normal(size=(20, 3))
    y, noise = rng.normal(x @ [0.7, 0, 0.3]), priors.half_normal(2)
    with pm.Model() as model:
        pm.Normal("y", x @ (pm.Bernoulli("on", 0.5, shape=3) * pm.Normal("w", shape=3)), noise("sigma"), observed=y)
    states = np.array(list(np.ndindex(2, 2, 2)))
    return model, lambda: integrate(
        lambda s: np.hstack([linear(y, s, [(x * on, 1)], {})[0] for on in states]) - np.log(8),
        {"sigma": noise},
        states={f"on[{i}]": states[:, i] for i in range(3)},
    )


@family(KIND)
def two_change_points(rng):
    t = np.arange(18)
    y = rng.poisson(np.repeat([2, 7, 3], 6))
    with pm.Model() as model:
        first = pm.DiscreteUniform("first", 1, 15)
        second = pm.DiscreteUniform("second", first + 1, 17)
        rate = pm.Exponential("rate", 0.25, shape=3)
        pm.Poisson("y", pt.switch(t < first, rate[0], pt.switch(t < second, rate[1], rate[2])), observed=y)
    i, j = np.array([(i, j) for i in range(1, 16) for j in range(i + 1, 18)]).T
    ends = np.array([0 * i, i, j, 18 + 0 * i])
    a, b = 1 + np.diff(np.r_[0, y.cumsum()][ends], axis=0), 0.25 + np.diff(ends, axis=0)
    log = (
        (special.gammaln(a) - a * np.log(b) + np.log(0.25)).sum(0)
        - special.gammaln(y + 1).sum()
        - np.log(15 * (17 - i))
    )
    return model, lambda: enumerated(log, {"rate[1]": stats.gamma(a[1], scale=1 / b[1])}, {"first": i, "second": j})


@family(KIND)
def latent_labels(rng):
    y, prior = rng.normal(np.repeat([0, 3], [14, 8])), priors.normal(3, 1)
    with pm.Model() as model:
        z = pm.Bernoulli("z", pm.Beta("w", 2, 2), shape=len(y))
        pm.Normal("y", z * prior("shift"), 1, observed=y)
    return model, lambda: integrate(
        lambda w, m: total(np.log(w * stats.norm.pdf(y, m) + (1 - w) * stats.norm.pdf(y))),
        {"w": stats.beta(2, 2), "shift": prior},
    )
