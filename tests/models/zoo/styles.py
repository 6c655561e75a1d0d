"""Other parts of PyMC, and other ways to hand it data."""

import warnings

import numpy as np
import pandas as pd
import pymc as pm
from scipy import special, stats

from tests.models.truths.gaussian import indicators, linear, log_normal
from tests.models.truths.quadrature import integrate, total
from tests.models.truths.truth import known
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import any_scale

KIND = "other parts of PyMC"


@family(KIND)
def missing_rows(rng):
    """PyMC imputes the rows that are NaN."""
    y, noise = rng.normal(5, 2, 12), any_scale(rng, 2)
    with pm.Model() as model, warnings.catch_warnings(action="ignore"):
        pm.Normal("y", pm.Normal("mu", 0, 10), noise("sigma"), observed=np.r_[y, np.nan, np.nan])
    unseen = np.zeros((12, 1))
    return model, lambda: integrate(
        lambda s: linear(y, s, [(1, 10), (unseen, s)], {"mu": 0, "y_unobserved[0]": (0, 1)}), {"sigma": noise}
    )


@family(KIND)
def from_a_data_frame(rng):
    """A named model, whole-number coords, and data given afterwards."""
    table = pd.DataFrame({"year": np.repeat([2021, 2019, 2020], 5), "y": rng.normal(3, 1, 15).astype("float32")})
    at, years = pd.factorize(table.year)
    noise = any_scale(rng, 1)
    with pm.Model(name="m", coords={"year": years}) as model:
        pm.Normal("y", pm.Normal("level", 0, 5, dims="year")[at], noise("sigma"), shape=15)
    y, show = table.y.to_numpy(float), {"m::level[2021]": 0, "m::level[2020]": 2}
    return pm.observe(model, {"m::y": y}), lambda: integrate(
        lambda s: linear(y, s, [(indicators(at), 5)], show), {"m::sigma": noise}
    )


@family(KIND)
def data_set_later(rng):
    x, y = rng.normal(size=(2, 9))
    with pm.Model() as model:
        mean = pm.Normal("b", 0, pm.Data("prior_sd", 1.0)) * pm.Data("x", np.zeros(3))
        pm.Normal("y", mean, 1, observed=pm.Data("seen", np.zeros(3)), shape=mean.shape)
        pm.set_data({"x": x, "seen": y, "prior_sd": 0.3})
    return model, lambda: integrate(lambda b: total(log_normal(y, b * x, 1)), {"b": stats.norm(0, 0.3)})


@family(KIND)
def custom_and_truncated(rng):
    y, hyper = 2 + rng.exponential(1.5, 15), {"scale": stats.lognorm(1), "k": stats.truncexpon(2.5, 0.5)}
    with pm.Model() as model:
        scale, k = pm.LogNormal("scale"), pm.Truncated("k", pm.Exponential.dist(1), lower=0.5, upper=3)
        pm.CustomDist("y", k, scale, dist=lambda k, scale, size: 2 + pm.Gamma.dist(k, 1 / scale, size=size), observed=y)
    return model, lambda: integrate(lambda scale, k: total(stats.gamma.logpdf(y - 2, k, scale=scale)), hyper)


@family(KIND)
def unused_variables(rng):
    """A prediction, and a variable that nothing depends on."""
    y, noise = rng.normal(size=8), any_scale(rng, 1)
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 0, 3), noise("sigma")
        pm.Normal("y", mu, sigma, observed=y)
        pm.Normal("next", mu, sigma)
        pm.Weibull("spare", 2, 3)
    return (
        model,
        lambda: (
            integrate(lambda s: linear(y, s, [(1, 3), (np.zeros(8), s)], {"mu": 0, "next": (0, 1)}), {"sigma": noise})
            | known({"spare": stats.weibull_min(2, scale=3)}, None)
        ),
    )


@family(KIND)
def dirichlet_rows(rng):
    """A transition matrix with a rare move."""
    counts = np.array([rng.multinomial(25, row) for row in ([0.7, 0.29, 0.01], [0.2, 0.4, 0.4])])
    with pm.Model() as model:
        pm.Multinomial("y", 25, pm.Dirichlet("p", np.ones((2, 3))), observed=counts)
    exact = {f"p[{i},{j}]": stats.beta(1 + counts[i, j], 27 - counts[i, j]) for i, j in np.ndindex(2, 3)}
    return model, lambda: known(exact, -2 * np.log(special.comb(27, 2)))


@family(KIND)
def tobit(rng):
    x = rng.normal(size=25)
    y, hyper = (
        np.clip(rng.normal(0.3 + x), 0, 2),
        {"b": priors.normal(0, 2), "a": priors.normal(0, 2), "s": priors.half_normal(2)},
    )
    with pm.Model() as model:
        b, a, s = (prior(name) for name, prior in hyper.items())
        pm.Censored("y", pm.Normal.dist(a + b * x, s), lower=0, upper=2, observed=y)

    def likelihood(b, a, s):
        z = (y - a - b * x) / s
        return total(np.where(y % 2, log_normal(z, 0, 1) - np.log(s), special.log_ndtr(np.where(y, -z, z))))

    return model, lambda: integrate(likelihood, hyper)


@family(KIND)
def circular_mean_and_spread(rng):
    y, hyper = rng.vonmises(3, 3, 15), {"mu": priors.uniform(-np.pi, np.pi), "kappa": priors.gamma(2, 0.5)}
    with pm.Model() as model:
        pm.VonMises("y", **{name: prior(name) for name, prior in hyper.items()}, observed=y)
    return model, lambda: integrate(
        lambda mu, k: total(k * (np.cos(y - mu) - 1) - np.log(2 * np.pi * special.i0e(k))),
        hyper,
        start=[0, 3],
        sds=[1.5, 0.4],
    )
