"""Smooth models with no structure to use."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import linalg, special, stats

from tests.models.truths.gaussian import log_normal
from tests.models.truths.quadrature import integrate, total
from tests.models.truths.truth import Truth
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import Flat, any_location, any_scale, between, whole

KIND = "smooth, to 5 parameters"
BOUNDS = "bounds and Potentials"


def _logistic(rng, p, n):
    x = np.column_stack([np.ones(n), rng.normal(rng.uniform(0, 1), 1, (n, p - 1))])
    y, prior = rng.random(n) < special.expit(x @ rng.normal(0, 0.7, p)), priors.normal(0, between(rng, 1, 3))
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ prior("beta", shape=p), observed=y)
    signed = (x * np.where(y, -1, 1)[:, None]).T
    names = {f"{'' if i in (0, p - 1) else '_'}beta[{i}]": prior for i in range(p)}
    return model, lambda: integrate(lambda *beta: -total(np.log1p(np.exp(np.hstack(beta) @ signed))), names)


@family(KIND, seeds=8)
def logistic(rng):
    return _logistic(rng, whole(rng, 2, 4), whole(rng, 10, 60))


@family(KIND)
def logistic_five(rng):
    return _logistic(rng, 5, 50)


@family(KIND, seeds=6)
def poisson_regression(rng):
    x = rng.normal(between(rng, 0.1, 10), 1, whole(rng, 6, 40))
    y, hyper = rng.poisson(np.exp(1 + 0.4 * (x - x.mean()))), {"a": any_location(rng, 3), "b": any_location(rng, 1)}
    with pm.Model() as model:
        pm.Poisson("y", pm.math.exp(hyper["a"]("a") + hyper["b"]("b") * x), observed=y)
    return model, lambda: integrate(lambda a, b: total(stats.poisson.logpmf(y, np.exp(a + b * x))), hyper, start=[0, 0])


@family(KIND, "censored", "potential", seeds=4)
def weibull(rng, variant):
    unit = between(rng, 0.1, 1e4)
    t, end = unit * rng.weibull(between(rng, 0.7, 3), whole(rng, 10, 40)), unit * rng.uniform(0.8, 1.5)
    hyper = {"k": any_scale(rng, 1.5), "scale": priors.log_normal_prior(unit, 1.5)}
    with pm.Model() as model:
        k, scale = (prior(name) for name, prior in hyper.items())
        if variant == "censored":
            pm.Censored("y", pm.Weibull.dist(k, scale), lower=None, upper=end, observed=np.minimum(t, end))
        else:
            pm.Weibull("y", k, scale, observed=t[t < end])
            pm.Potential("survivors", -np.sum(t >= end) * (end / scale) ** k)
    return model, lambda: integrate(
        lambda k, s: total(stats.weibull_min.logpdf(t[t < end], k, scale=s)) - np.sum(t >= end) * (end / s) ** k, hyper
    )


@family(KIND, seeds=3)
def robust_location(rng):
    unit = between(rng, 0.01, 100)
    y = unit * (3 + rng.standard_t(3, whole(rng, 12, 30)))
    hyper = {"mu": any_location(rng, 4 * unit), "sigma": any_scale(rng, unit), "nu": priors.gamma(2, 0.1)}
    with pm.Model() as model:
        mu, sigma, nu = (prior(name) for name, prior in hyper.items())
        pm.StudentT("y", nu=nu, mu=mu, sigma=sigma, observed=y)

    def likelihood(mu, sigma, nu):
        return total(-(nu + 1) / 2 * np.log1p(((y - mu) / sigma) ** 2 / nu)) + len(y) * stats.t.logpdf(0, nu, 0, sigma)

    return model, lambda: integrate(likelihood, hyper)


@family(KIND, seeds=5)
def negative_binomial(rng):
    mean = between(rng, 1, 200)
    y = rng.negative_binomial(2, 2 / (2 + mean), whole(rng, 8, 40))
    hyper = {"mu": any_scale(rng, mean), "alpha": priors.exponential(between(rng, 1, 10))}
    with pm.Model() as model:
        pm.NegativeBinomial("y", **{name: prior(name) for name, prior in hyper.items()}, observed=y)

    def truth():
        found = integrate(lambda mu, alpha: total(stats.nbinom.logpmf(y, alpha, alpha / (alpha + mu))), hyper)
        # As alpha vanishes the likelihood falls only as a power of log mu, so mu keeps a half-Cauchy's lack of an sd.
        return found | {"mu": found["mu"]._replace(sd=np.inf)} if hyper["mu"].family is pm.HalfCauchy else found

    return model, truth


@family(KIND, seeds=4)
def michaelis_menten(rng):
    dose = np.geomspace(0.1, between(rng, 3, 30), whole(rng, 8, 20))
    y, hyper = rng.normal(10 * dose / (2 + dose), 0.5), {"top": any_scale(rng, 10), "half": any_scale(rng, 2)}
    with pm.Model() as model:
        pm.Normal("y", hyper["top"]("top") * dose / (hyper["half"]("half") + dose), 0.5, observed=y)
    return model, lambda: integrate(lambda top, half: total(log_normal(y, top * dose / (half + dose), 0.5)), hyper)


@family(KIND, seeds=3)
def two_proportions(rng):
    """Deterministics of two variables at once."""
    n = rng.integers(20, 300, 2)
    y = rng.binomial(n, [0.3, 0.4])
    with pm.Model() as model:
        p, q = pm.Beta("p", 2, 2), pm.Beta("q", 2, 2)
        pm.Binomial("y", n, pt.stack([p, q]), observed=y)
        pm.Deterministic("log_odds_ratio", pm.math.logit(q) - pm.math.logit(p))

    def likelihood(shift, p):
        q = special.expit(special.logit(p) + shift)
        return total(stats.binom.logpmf(y, n, np.hstack([p, q]))) + stats.beta.logpdf(q, 2, 2) + np.log(q * (1 - q))

    return model, lambda: integrate(likelihood, {"log_odds_ratio": Flat(), "p": stats.beta(2, 2)}, start=[0, 0.3])


@family(BOUNDS, seeds=3)
def ordered_logistic(rng):
    y, prior = np.r_[0:3, rng.choice(3, whole(rng, 10, 50), p=[0.3, 0.3, 0.4])], priors.normal(0, 2)
    with pm.Model() as model:
        cuts = prior("cuts", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        pm.OrderedLogistic("y", eta=0, cutpoints=cuts, observed=y, compute_p=False)

    def joint(low, high):
        chances = np.diff(special.expit(np.hstack([low, high])), prepend=0, append=1)
        return total(np.bincount(y) * np.log(chances), prior.logpdf(low), prior.logpdf(high))

    def truth():
        low = integrate(lambda low, gap: joint(low, low + gap), {"cuts[0]": Flat(), "_": Flat(0)}, start=[0, 1])
        return low | integrate(
            lambda high, gap: joint(high - gap, high), {"cuts[1]": Flat(), "_": Flat(0)}, start=[0, 1]
        )

    return model, truth


@family(BOUNDS, seeds=4)
def dependent_bounds(rng):
    n = rng.integers(8, 60, 2)
    y = rng.binomial(n, [0.4, 0.5])
    with pm.Model() as model:
        low = pm.Uniform("low", 0, 1)
        pm.Binomial("y", n, pt.stack([low, pm.Uniform("high", low, 1)]), observed=y)

    def joint(low, high):
        return total(stats.binom.logpmf(y, n, np.hstack([low, high]))) - np.log1p(-low)

    def truth():
        unit = stats.uniform()
        low = integrate(lambda low, r: joint(low, low + r * (1 - low)) + np.log1p(-low), {"low": unit, "_": unit})
        return low | integrate(lambda high, r: joint(r * high, high) + np.log(high), {"high": unit, "_": unit})

    return model, truth


@family(BOUNDS, seeds=4)
def truncated(rng):
    """A prior cut off near the mass, and data cut off below."""
    y = stats.truncnorm.rvs(-0.5, np.inf, 0.5, size=whole(rng, 10, 40), random_state=rng)
    noise = priors.gamma(4, 4)
    with pm.Model() as model:
        pm.TruncatedNormal("y", pm.TruncatedNormal("mu", 0, 2, lower=-1, upper=1), noise("sigma"), lower=0, observed=y)
    return model, lambda: integrate(
        lambda mu, sigma: total(log_normal(y, mu, sigma) - special.log_ndtr(mu / sigma)),
        {"mu": stats.truncnorm(-0.5, 0.5, 0, 2), "sigma": noise},
    )


@family(BOUNDS, seeds=3)
def banana(rng):
    """No data: a Potential bends the prior."""
    bend, prior = between(rng, 0.2, 1), priors.normal(0, 1.5)
    with pm.Model() as model:
        pm.Potential("ridge", -((prior("b") - bend * prior("a") ** 2) ** 2))
    return model, lambda: integrate(
        lambda a, b: -((b - bend * a**2) ** 2), {"a": prior, "b": prior}, start=[0, 0], sds=[0.7, 0.7]
    )


@family("6 to 10 parameters, to 0.003", "6", "10", tolerance=3e-3)
def rotated_logistic(rng, variant):
    """Independent pairs of coefficients, which the model mixes by a rotation. Its Deterministic undoes that."""
    p, n, prior = int(variant), 40, priors.normal(0, 2)
    x = rng.normal(0.3, 1, (p // 2, n, 2))
    y, turn = rng.random((p // 2, n)) < special.expit(x @ [0.8, -0.5]), stats.ortho_group.rvs(p - 1, random_state=rng)
    # The first coefficient is not rotated, so that a free variable has a known marginal too.
    turn = linalg.block_diag(1, turn)
    with pm.Model() as model:
        w = prior("w", shape=p)
        pm.Deterministic("beta", turn @ w)
        pm.Bernoulli("y", logit_p=(linalg.block_diag(*x) @ turn) @ w, observed=y.ravel())

    def part(i):
        signed = (x[i] * np.where(y[i], 1, -1)[:, None]).T
        names = {f"beta[{2 * i + k}]": prior for k in (0, 1)}
        return integrate(lambda *beta: total(special.log_expit(np.hstack(beta) @ signed)), names)

    def truth():
        parts = [part(i) for i in range(p // 2)]
        marginals = {**parts[0].marginals, **parts[-1].marginals, "w[0]": parts[0]["beta[0]"]}
        return Truth(marginals, sum(one.log_evidence for one in parts), sum(one.error for one in parts))

    return model, truth
