"""Easy models that their data make hard."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.models.truths.gaussian import Normal, linear, log_mvnormal, log_normal
from tests.models.truths.quadrature import enumerated, integrate, total
from tests.models.truths.truth import known, piecewise
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import Flat

KIND = "awkward data"


@family(KIND, "no-events", "vague-gamma", "a-million", "tiny", "huge")
def extreme(rng, variant):
    with pm.Model() as model:
        if variant == "no-events":
            pm.Binomial("y", 50, pm.Beta("x", 0.5, 0.5), observed=0)
            exact, log = stats.beta(0.5, 50.5), stats.betabinom.logpmf(0, 50, 0.5, 0.5)
        elif variant == "vague-gamma":
            pm.Poisson("y", pm.Gamma("x", 0.001, 0.001), observed=2)
            exact, log = stats.gamma(2.001, scale=1 / 1.001), stats.nbinom.logpmf(2, 0.001, 0.001 / 1.001)
        elif variant == "a-million":
            pm.Binomial("y", 10**8, pm.Uniform("x"), observed=10**6)
            exact, log = stats.beta(1e6 + 1, 99e6 + 1), -np.log(10**8 + 1)
        else:
            unit = 1e-12 if variant == "tiny" else 1e12
            pm.Normal("y", pm.Normal("x", 0, 3 * unit), 4 * unit, observed=5 * unit)
            exact, log = stats.norm(1.8 * unit, 2.4 * unit), stats.norm.logpdf(5 * unit, 0, 5 * unit)
    return model, lambda: replace(known({"x": exact}, log), error=3e-7 if variant == "a-million" else 1e-9)


@family(KIND)
def many_rows(rng):
    x = rng.normal(50, 10, 20_000)
    y, noise = rng.normal(3 + 0.1 * x, 2), priors.half_cauchy(5)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 20) + pm.Normal("b", 0, 20) * x, noise("sigma"), observed=y)
    return model, lambda: integrate(lambda s: linear(y, s, [(1, 20), (x, 20)], {"a": 0, "b": 1}), {"sigma": noise})


@family(KIND)
def diagnostic_test(rng):
    """Prevalence, sensitivity and specificity from one count: a thin curved ridge."""
    hyper = {"prevalence": priors.beta(1, 1), "sensitivity": priors.beta(40, 5), "specificity": priors.beta(60, 3)}
    with pm.Model() as model:
        p, se, sp = (prior(name) for name, prior in hyper.items())
        pm.Binomial("y", 400, p * se + (1 - p) * (1 - sp), observed=50)
    # Given the true positives and the false negatives, all three are betas.
    hit, miss = (index.ravel() for index in np.indices((51, 351)))
    shapes = [(1 + hit + miss, 401 - hit - miss), (40 + hit, 5 + miss), (410 - miss, 53 - hit)]
    log = sum(special.betaln(*after) - special.betaln(*p.args) for after, p in zip(shapes, hyper.values(), strict=True))
    log += np.log(special.comb(400, 50) * special.comb(50, hit) * special.comb(350, miss))
    return model, lambda: enumerated(log, {name: stats.beta(*ab) for name, ab in zip(hyper, shapes, strict=True)}, {})


@family(KIND)
def prior_in_conflict(rng):
    """Either the mean is near its prior and the noise is large, or the reverse: two modes in sigma."""
    y, noise = rng.normal(rng.uniform(7.5, 9), 0.3, 10), priors.half_cauchy(1)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), noise("sigma"), observed=y)
    return model, lambda: integrate(lambda s: linear(y, s, [(1, 1)], {"mu": 0}), {"sigma": noise}, start=[2], sds=[1])


@family(KIND)
def nearly_separated(rng):
    x, prior = np.linspace(-2, 2, 12), priors.cauchy(0, 2.5)
    with pm.Model() as model:
        pm.Bernoulli("y", pm.math.sigmoid(prior("b") * x), observed=x > 0)

    def joint(u):
        return total(special.log_expit(np.abs(x) * np.sinh(u))) + prior.logpdf(np.sinh(u)) + np.log(np.cosh(u))

    def truth():
        found = integrate(joint, {"b": Flat()}, start=[2])
        return found | {"b": found["b"].through(np.sinh, np.arcsinh)._replace(mean=np.inf, sd=np.inf)}

    return model, truth


@family(KIND)
def probit_on_raw_years(rng):
    year = rng.integers(1990, 2020, 40).astype(float)
    y = rng.random(40) < special.ndtr((year - 2005) / 10)
    with pm.Model() as model:
        pm.Bernoulli("y", pm.math.invprobit(pm.Normal("a", 0, 1000) + pm.Normal("b", 0, 1) * year), observed=y)
    return model, lambda: integrate(
        lambda a, b: total(special.log_ndtr(np.where(y, 1, -1) * (a + b * year))),
        {"a": stats.norm(0, 1000), "b": stats.norm()},
        start=[-200.5, 0.1],
    )


@family(KIND)
def quartic_in_raw_units(rng):
    x = np.linspace(100, 200, 25)
    design, y = np.vander(x, 5, increasing=True), rng.normal(np.sin(x / 20), 0.1)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("w", shape=5), 0.1, observed=y)
    sizes = np.linalg.norm(design, axis=0)
    inverse = np.linalg.pinv(design / sizes) / sizes[:, None]
    exact = {f"w[{i}]": stats.norm(inverse[i] @ y, 0.1 * np.linalg.norm(inverse[i])) for i in range(5)}
    return model, lambda: known(exact, None)


@family(KIND)
def dummy_trap(rng):
    """An intercept and every level, which only very wide priors tell apart."""
    g, noise = np.repeat(np.arange(3), 10), priors.half_normal(1)
    y = rng.normal(g, 0.1)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 1000) + pm.Normal("level", 0, 1000, shape=3)[g], noise("sigma"), observed=y)
    means = np.bincount(g, y) / 10

    def given(s):
        variance = 1e6 + s**2 / 10
        within = total(log_normal(y, means[g], s)) - 3 * log_normal(0, 0, s / 10**0.5)
        precision = 1e-6 + 3 / variance
        log = within + log_mvnormal(means, 1e6 + variance[..., None] * np.eye(3))
        return log, {"a": Normal(means.sum() / variance / precision, precision**-0.5)}

    return model, lambda: integrate(given, {"sigma": noise})


@family(KIND)
def periodic_signal(rng):
    """Amplitudes are Gaussian given the frequency, whose true peak is narrow among many aliases."""
    t, prior = np.sort(rng.uniform(0, 60, 20)), priors.uniform(0.1, 5)
    y = rng.normal(np.sin(rng.uniform(1, 4) * t + 1), 0.6)
    with pm.Model() as model:
        omega, w = prior("omega"), pm.Normal("w", shape=2)
        pm.Normal("y", w[0] * pt.sin(omega * t) + w[1] * pt.cos(omega * t), 0.6, observed=y)

    def joint(omega):
        return log_mvnormal(y, np.cos(omega[..., None] * (t - t[:, None])) + 0.36 * np.eye(20)) - np.log(4.9)

    return model, lambda: piecewise("omega", joint, np.linspace(0.1, 5, 50))


@family(KIND)
def smooth_switch(rng):
    t, rate = np.arange(30.0), priors.exponential(3)
    y, hyper = rng.poisson(np.where(t < 12, 4, 1.5)), {"at": priors.uniform(0, 29), "early": rate, "late": rate}
    with pm.Model() as model:
        at, early, late = (prior(name) for name, prior in hyper.items())
        pm.Poisson("y", early + (late - early) * pm.math.sigmoid(t - at), observed=y)

    def likelihood(at, early, late):
        mean = early + (late - early) * special.expit(t - at)
        return total(y * np.log(mean) - mean - special.gammaln(y + 1))

    return model, lambda: integrate(likelihood, hyper, start=[14, 3, 2], sds=[0.4, 0.3, 0.3])
