"""Densities with a planted fault, beside a right forward sampler. Each is given `m`, `s` and `p`."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from tests.models.faults.distributions import COV, parents


def normal(x, m, s):
    return -0.5 * ((x - m) / s) ** 2 - pt.log(s) - 0.5 * np.log(2 * np.pi)


def logp(family, x, *parameters, **keywords):
    return pm.logp(family.dist(*parameters, **keywords), x)


def truncated(m, s, p):
    return partial(stats.truncnorm.rvs, (0 - m) / s, (3 - m) / s, m, s)


def log_between(m, s, low, high):
    return pt.log(pt.exp(pm.logcdf(pm.Normal.dist(m, s), high)) - pt.exp(pm.logcdf(pm.Normal.dist(m, s), low)))


def gaussian(m, s, p):
    return partial(stats.norm.rvs, m, s)


def gamma(m, s, p):
    return partial(stats.gamma.rvs, 4 * p, scale=1 / s)


# By kind and name: SciPy's forward sampler, and the faulty logp.
FAULTS = {
    "wrong normaliser": {
        "normal without log sigma": (gaussian, lambda x, m, s, p: normal(x, m, s) + pt.log(s)),
        "normal with half of it": (gaussian, lambda x, m, s, p: normal(x, m, s) + pt.log(s) / 2),
        "gamma without its gamma function": (gamma, lambda x, m, s, p: logp(pm.Gamma, x, 4 * p, s) + pt.gammaln(4 * p)),
        "Student t with a normal's constant": (
            lambda m, s, p: partial(stats.t.rvs, 4 * p, m, s),
            lambda x, m, s, p: -(2 * p + 0.5) * pt.log1p(((x - m) / s) ** 2 / (4 * p)) - pt.log(s) - 0.919,
        ),
        "Poisson without its rate": (
            lambda m, s, p: partial(stats.poisson.rvs, s),
            lambda x, m, s, p: logp(pm.Poisson, x, s) + s,
        ),
        "multivariate normal with one log sigma": (
            None,
            lambda x, m, s, p: logp(pm.MvNormal, x, m * np.ones(3), s**2 * COV) + 2 * pt.log(s),
        ),
    },
    "scale for rate": {
        "exponential": (
            lambda m, s, p: partial(stats.expon.rvs, scale=s),
            lambda x, m, s, p: logp(pm.Exponential, x, s),
        ),
        "gamma": (gamma, lambda x, m, s, p: logp(pm.Gamma, x, 4 * p, 1 / s)),
        "variance for sd": (gaussian, lambda x, m, s, p: normal(x, m, pt.sqrt(s))),
        "Laplace sd for scale": (
            lambda m, s, p: partial(stats.laplace.rvs, m, s),
            lambda x, m, s, p: logp(pm.Laplace, x, m, s / 2**0.5),
        ),
        "failures for successes": (
            lambda m, s, p: partial(stats.nbinom.rvs, 3, p / 2),
            lambda x, m, s, p: logp(pm.NegativeBinomial, x, n=3, p=1 - p / 2),
        ),
        "precision for covariance": (None, lambda x, m, s, p: logp(pm.MvNormal, x, m * np.ones(3), tau=s**2 * COV)),
    },
    "missing Jacobian": {
        "log-normal": (
            lambda m, s, p: partial(stats.lognorm.rvs, p, scale=np.exp(m)),
            lambda x, m, s, p: normal(pt.log(x), m, p),
        ),
        "inverse gamma": (
            lambda m, s, p: partial(stats.invgamma.rvs, 5, scale=s),
            lambda x, m, s, p: logp(pm.Gamma, 1 / x, 5, s),
        ),
        "Weibull": (lambda m, s, p: partial(stats.weibull_min.rvs, s), lambda x, m, s, p: -(x**s)),
        "scaled t": (
            lambda m, s, p: partial(stats.t.rvs, 4, m, s),
            lambda x, m, s, p: logp(pm.StudentT, (x - m) / s, 4),
        ),
        "Nakagami": (lambda m, s, p: partial(stats.nakagami.rvs, s), lambda x, m, s, p: logp(pm.Gamma, x**2, s, s)),
    },
    "wrong truncation": {
        "none allowed for": (truncated, lambda x, m, s, p: normal(x, m, s)),
        "one side allowed for": (truncated, lambda x, m, s, p: normal(x, m, s) - log_between(m, s, 0, 1e3)),
        "bounds not standardised": (truncated, lambda x, m, s, p: normal(x, m, s) - log_between(0, 1, 0, 3)),
        "another bound": (truncated, lambda x, m, s, p: logp(pm.TruncatedNormal, x, m, s, lower=0, upper=2.5)),
        "off by one": (
            lambda m, s, p: partial(stats.geom.rvs, p),
            lambda x, m, s, p: logp(pm.Geometric, x, p) - pt.log1p(-p),
        ),
    },
}


def planted(law, faulty, *, observed: bool) -> pm.Model:
    def random(m, s, p, rng=None, size=None):
        if law is None:
            return m + s * rng.multivariate_normal(np.zeros(3), COV, size)
        return law(m, s, p)(size=size, random_state=rng)

    with pm.Model() as model:
        is_count = law is not None and isinstance(law(0.5, 2, 0.5).func.__self__, stats.rv_discrete)
        usual = np.ones(3) if law is None else np.array(1 if is_count else 1.1)
        form = {"signature": "(),(),()->(3)"} if law is None else {"dtype": "int64" if is_count else "float64"}
        form |= {"observed": np.array([usual] * 10)} if observed else {"initval": usual}
        pm.CustomDist("x", *parents(), logp=faulty, random=random, **form)
    return model
