"""Well-known models on simulated data of their usual size. The zoo's are small, so that their truths are cheap."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit


def regression_1000_by_100(rng):
    x = rng.normal(20, 3, (1000, 100))
    mean = pm.Flat("a") + x @ pm.Normal("b", 0, 10, shape=100)
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 5), observed=rng.normal(x @ rng.normal(size=100), 2))


def random_walk_200(rng):
    level = pm.GaussianRandomWalk("x", sigma=pm.Exponential("step", 1), init_dist=pm.Normal.dist(0, 10), shape=200)
    pm.Normal("y", level, pm.HalfNormal("sigma", 2), observed=rng.normal(rng.normal(0, 0.3, 200).cumsum()))


def rat_tumours_71(rng):
    n = rng.integers(10, 50, 71)
    ab = pm.HalfFlat("ab", shape=2)
    pm.Potential("prior", -2.5 * pt.log(ab.sum()))
    pm.Binomial("y", n, pm.Beta("p", ab[0], ab[1], shape=71), observed=rng.binomial(n, rng.beta(2.4, 14, 71)))


def tadpoles_48(rng):
    n = np.repeat([10, 25, 35], 16)
    a = pm.Normal("a", pm.Normal("mu", 0, 1.5), pm.Exponential("tau", 1), shape=48)
    pm.Binomial("y", n, pm.math.invlogit(a), observed=rng.binomial(n, expit(rng.normal(1.3, 1.6, 48))))


def _radon(rng, slopes):
    g = np.r_[np.arange(85), rng.integers(85, size=834)]
    x = rng.random(919) < 0.2
    y = rng.normal(rng.normal(1.5, 0.35, 85)[g] + rng.normal(-0.65, 0.3, 85)[g] * x, 0.72)
    a = pm.Normal("a", 0, 5)
    b = pm.Normal("b", 0, 1)
    if slopes == "correlated":
        chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(0.5))
        effects = pm.Deterministic("effects", chol @ pm.Normal("z", shape=(2, 85)))
        a = a + effects[0, g]
        b = b + effects[1, g]
    else:
        a += pm.Deterministic("u", pm.Exponential("sd_a", 1) * pm.Normal("z_a", shape=85))[g]
    if slopes == "varying":
        b += pm.Deterministic("v", pm.Exponential("sd_b", 1) * pm.Normal("z_b", shape=85))[g]
    pm.Normal("y", a + b * x, pm.Exponential("sigma", 1), observed=y)


def radon_intercepts(rng):
    _radon(rng, "fixed")


def radon_slopes(rng):
    _radon(rng, "varying")


def radon_correlated(rng):
    _radon(rng, "correlated")


def logistic_intercepts_20(rng):
    g = np.repeat(np.arange(20), 10)
    x = rng.normal(size=200)
    u = pm.Deterministic("u", pm.HalfNormal("tau", 2.5) * pm.Normal("z", shape=20))
    y = rng.random(200) < expit(rng.normal(-0.3, 0.8, 20)[g] + 0.7 * x)
    pm.Bernoulli("y", logit_p=pm.Normal("a", 0, 1.5) + pm.Normal("b", 0, 2.5) * x + u[g], observed=y)


def gaussian_process_100(rng):
    x = np.linspace(0, 10, 100)
    kernel = pm.HalfCauchy("eta", 5) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("ell", 2, 1))
    y = rng.normal(3 * np.sin(x))
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", x[:, None], y, sigma=pm.HalfCauchy("sigma", 5))


def overlapping_mixture_300(rng):
    y = np.r_[rng.normal(47, 3, 120), rng.normal(57, 4, 180)]
    w = pm.Dirichlet("w", np.ones(2))
    pm.NormalMixture("y", w, pm.Normal("mu", y.mean(), 10, shape=2), pm.HalfNormal("sd", 10, shape=2), observed=y)


# By the parameters left for the lattice once every closed form is used.
BY_DIMENSIONS = {
    "0 to 2": [regression_1000_by_100, random_walk_200, rat_tumours_71, tadpoles_48, radon_intercepts],
    "3": [radon_slopes, logistic_intercepts_20, gaussian_process_100],
    "4 or 5": [radon_correlated, overlapping_mixture_300],
}
WRITERS = {write.__name__: write for each in BY_DIMENSIONS.values() for write in each}


def build(name: str) -> pm.Model:
    with pm.Model() as model:
        WRITERS[name](np.random.default_rng(1))
    return model
