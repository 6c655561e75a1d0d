"""Deterministics that are not linear."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.models.truths.gaussian import linear, log_normal
from tests.models.truths.quadrature import integrate, total
from tests.models.truths.truth import Marginal, known
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import Flat

KIND = "Deterministics"


@family(KIND)
def two_groups_compared(rng):
    """Unequal variances, and Deterministics that are and are not linear."""
    a, b, noise = rng.normal(101, 2, 12), rng.normal(100, 1, 9), priors.uniform(0.1, 10)
    with pm.Model() as model:
        means, sds = pm.Normal("mean", 100, 10, shape=2), noise("sd", shape=2)
        pm.Normal("a", means[0], sds[0], observed=a)
        pm.Normal("b", means[1], sds[1], observed=b)
        pm.Deterministic("effect_size", pm.Deterministic("difference", means[0] - means[1]) / pt.sqrt((sds**2).mean()))
        pm.Deterministic("sd_ratio", sds[0] / sds[1])

    def given(*sds):
        (log_a, one), (log_b, two) = (linear(y - 100, s, [(1, 10)], {"": 0}) for y, s in zip((a, b), sds, strict=True))
        gap, sd, pooled = (
            one[""].mean() - two[""].mean(),
            np.sqrt(one[""].var() + two[""].var()),
            np.hypot(*sds) / 2**0.5,
        )
        return log_a + log_b, {"difference": stats.norm(gap, sd), "effect_size": stats.norm(gap / pooled, sd / pooled)}

    return model, lambda: integrate(given, {"sd[0]": noise, "sd[1]": noise})


@family(KIND)
def mediation(rng):
    """The product of two coefficients."""
    x = rng.normal(size=30)
    m = rng.normal(x)
    y = rng.normal(0.4 * m)
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 2), pm.Normal("b", 0, 2)
        pm.Normal("m", a * x, 1, observed=m)
        pm.Normal("y", b * m, 1, observed=y)
        pm.Deterministic("indirect", a * b)

    def given(a):
        log, b = linear(y, 1, [(m, 2)], {"": 0})
        return log + total(log_normal(m, a * x, 1)), {"indirect": stats.norm(a * b[""].mean(), abs(a) * b[""].sd)}

    return model, lambda: integrate(given, {"a": stats.norm(0, 2)})


@family(KIND)
def median_lethal_dose(rng):
    x, prior = np.linspace(-1, 1, 5), priors.log_normal_prior(3, 0.7)
    y = rng.binomial(8, special.expit(0.5 + 3 * x))
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 3), prior("b")
        pm.Binomial("y", 8, logit_p=a + b * x, observed=y)
        pm.Deterministic("ld50", -a / b)
        pm.Deterministic("harmful", (a > 0).astype("float64"))
        pm.Deterministic("constant", pt.as_tensor(2.0))
    return model, lambda: integrate(
        lambda d, b: total(stats.binom.logpmf(y, 8, special.expit(b * (x - d)))) + log_normal(d * b, 0, 3) + np.log(b),
        {"ld50": Flat(), "b": prior},
        start=[0, 3],
    )


@family(KIND)
def exponentiated_effect(rng):
    """exp of a t has no mean, though its tail is light as far as any lattice reaches."""
    y = rng.normal(0.5, 0.3, 8)
    with pm.Model() as model:
        mu = pm.Flat("mu")
        pm.Normal("y", mu, pt.exp(pm.Flat("log_sigma")), observed=y)
        pm.Deterministic("ratio", pt.exp(mu))
    found = known({"mu": stats.t(7, y.mean(), stats.sem(y))}, None)
    return model, lambda: found | {"ratio": found["mu"].through(np.exp, np.log)._replace(mean=np.inf, sd=np.inf)}


@family(KIND)
def reciprocal_of_a_normal(rng):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 3)
        pm.Normal("y", mu, 4, observed=5)
        pm.Deterministic("inverse", 1 / mu)
        pm.Deterministic("square", mu**2)
    mu, found = (
        stats.norm(1.8, 2.4),
        known({"square": stats.ncx2(1, 0.75**2, scale=2.4**2)}, stats.norm.logpdf(5, 0, 5)),
    )
    inverse = Marginal(
        lambda x: mu.cdf(0) - mu.cdf(1 / x) + (x > 0), np.array([-9, -1, -0.3, 0.15, 0.3, 1, 9]), np.inf, np.inf
    )
    return model, lambda: found | {"inverse": inverse}
