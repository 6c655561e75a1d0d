"""Hierarchies beyond the usual ones."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.models.truths.gaussian import Normal, indicators, linear, log_normal
from tests.models.truths.quadrature import integrate, total
from tests.models.zoo import priors
from tests.models.zoo.counts import latent_normal_truth
from tests.models.zoo.family import family

KIND = "other hierarchies"


@family(KIND)
def positive_effects(rng):
    """A log-normal hierarchy that is written with `pm.LogNormal`."""
    y, mean, spread = rng.poisson(rng.lognormal(1, 0.5, 6)), priors.normal(0, 2), priors.half_normal(0.5)
    with pm.Model() as model:
        pm.Poisson("y", pm.LogNormal("rate", mean("mu"), spread("tau"), shape=6), observed=y)

    def truth():
        found = latent_normal_truth(lambda e, j: y[j] * e - np.exp(e) - special.gammaln(y[j] + 1), 6, mean, spread)
        return replace(
            found,
            marginals={"mu": found["mu"], "tau": found["tau"], "rate[0]": found["eta[0]"].through(np.exp, np.log)},
        )

    return model, truth


@family(KIND)
def logistic_random_intercepts(rng):
    """Several rows for each group, in any order, and a common slope."""
    g, x = rng.permutation(np.repeat(np.arange(8), 4)), rng.normal(size=32)
    y = rng.random(32) < special.expit(rng.normal(0, 1, 8)[g] + x)
    hyper = {"mu": priors.normal(0, 1.5), "b": priors.normal(0, 1), "tau": priors.half_normal(1)}
    with pm.Model() as model:
        mu, b, tau = (prior(name) for name, prior in hyper.items())
        pm.Bernoulli("y", logit_p=mu + tau * pm.Normal("z", shape=8)[g] + b * x, observed=y)
    z = np.arange(-6.4, 6.5, 0.2)

    def likelihood(mu, b, tau):
        odds, slopes, log = np.exp(mu + tau * z), np.exp(b * x), 0
        for j in range(8):
            rows = [1 / (1 + (odds * slopes[:, [i]]) ** (-1 if y[i] else 1)) for i in np.flatnonzero(g == j)]
            log = log + np.log(np.prod(rows, axis=0) @ (0.2 * stats.norm.pdf(z)))
        return log[:, None]

    return model, lambda: integrate(likelihood, hyper)


@family(KIND)
def group_variances(rng):
    """Each group has a precision of its own, from a common gamma."""
    y, hyper = rng.normal(0, rng.lognormal(0, 0.5, 9), (4, 9)), {"a": priors.gamma(3, 1), "b": priors.exponential(3)}
    with pm.Model() as model:
        pm.Normal("y", 0, tau=pm.Gamma("precision", hyper["a"]("a"), hyper["b"]("b"), shape=9), observed=y)

    def given(a, b):
        rate = b + (y**2).sum(0) / 2
        log = total(a * np.log(b) - (a + 2) * np.log(2 * np.pi * rate) + a * np.log(2 * np.pi) + np.log(a * (a + 1)))
        return log, {"precision[8]": stats.gamma(a + 2, scale=1 / rate[:, [8]])}

    return model, lambda: integrate(given, hyper)


@family(KIND)
def robust_effects(rng):
    """Effects from a t, as a scale mixture that the truth sums over."""
    y, spread = np.r_[rng.normal(0, 1.5, 7), 7], priors.gamma(4, 4)
    with pm.Model() as model:
        pm.Normal("y", pm.StudentT("theta", nu=4, mu=0, sigma=spread("tau"), shape=8), 1, observed=y)
    precision = np.exp(np.arange(-16, 3.5, 0.15))
    weights = 0.15 * precision * stats.gamma.pdf(precision, 2, scale=0.5)

    def given(tau):
        variance = tau**2 / precision
        each = weights * stats.norm.pdf(y[:, None, None], 0, np.sqrt(1 + variance))
        share = variance / (1 + variance)
        return np.log(each[-1]) + np.log(each[:-1].sum(-1)).sum(0)[:, None], {
            "theta[7]": stats.norm(7 * share, np.sqrt(share))
        }

    return model, lambda: integrate(given, {"tau": spread})


@family(KIND)
def all_or_nothing_groups(rng):
    """Many groups with no successes, so that the betas have poles."""
    n, y = np.full(12, 10), np.array([0, 0, 0, 0, 0, 0, 1, 3, 9, 10, 10, 0])
    hyper = {"a": priors.exponential(1), "b": priors.exponential(1)}
    with pm.Model() as model:
        pm.Binomial("y", n, pm.Beta("p", hyper["a"]("a"), hyper["b"]("b"), shape=12), observed=y)
    return model, lambda: integrate(
        lambda a, b: (
            total(stats.betabinom.logpmf(y, n, a, b)),
            {f"p[{j}]": stats.beta(a + y[j], b + 10 - y[j]) for j in (0, 7)},
        ),
        hyper,
    )


@family(KIND)
def batting_averages(rng):
    """A Pareto prior on the concentration, as in Stan's case study of repeated binary trials."""
    y = rng.binomial(45, rng.beta(25, 70, 18))
    with pm.Model() as model:
        phi, kappa = pm.Uniform("phi"), pm.Deterministic("kappa", pt.exp(pm.Exponential("log_kappa", 1.5)))
        pm.Binomial("y", 45, pm.Beta("p", phi * kappa, (1 - phi) * kappa, shape=18), observed=y)

    def likelihood(phi, log_kappa):
        # As rising products, which lose no digits when kappa is huge.
        steps = np.arange(45) * np.exp(-log_kappa)
        times = [(counts[:, None] > np.arange(45)).sum(axis=0) for counts in (y, 45 - y)]
        log = times[0] * np.log(phi + steps) + times[1] * np.log(1 - phi + steps) - 18 * np.log1p(steps)
        return total(log) + np.log(special.comb(45, y)).sum()

    def truth():
        found = integrate(likelihood, {"phi": stats.uniform(), "log_kappa": stats.expon(scale=1 / 1.5)})
        return found | {"kappa": found["log_kappa"].through(np.exp, np.log)._replace(sd=np.inf)}

    return model, truth


@family(KIND)
def bugs_priors(rng):
    """Gamma(0.001, 0.001) on both precisions."""
    g, vague = np.repeat(np.arange(6), 5), priors.gamma(0.001, 0.001)
    y = rng.normal(rng.normal(1500, 40, 6)[g], 50)
    with pm.Model() as model:
        batch = pm.Normal("batch", pm.Normal("mu", 0, tau=1e-10), tau=vague("between"), shape=6)
        pm.Normal("y", batch[g], tau=vague("within"), observed=y)
    return model, lambda: integrate(
        lambda b, w: linear(y, w**-0.5, [(1, 1e5), (indicators(g), b**-0.5)], {"mu": 0, "batch[0]": (0, 1)}),
        {"between": vague, "within": vague},
        start=[1e-3, 4e-4],
        sds=[1.5, 0.3],
    )


@family(KIND)
def heavy_tailed_mean(rng):
    """A hierarchy whose grand mean has a t prior, as is brms's default."""
    g, mean = np.repeat(np.arange(6), 4), priors.student(3, 0, 2.5)
    y, spread = rng.normal(rng.normal(4, 1.5, 6)[g]), priors.half_normal(2.5)
    with pm.Model() as model:
        pm.Normal("y", mean("mu") + spread("tau") * pm.Normal("z", shape=6)[g], 1, observed=y)
    means = np.bincount(g, y) / 4

    def given(mu, tau):
        log = log_normal(y, means[g], 1).sum() + total(
            log_normal(means, mu, np.hypot(tau, 0.5)) - log_normal(0, 0, 0.5)
        )
        precision = 1 + 4 * tau**2
        return log, {"z[0]": Normal(4 * tau * (means[0] - mu) / precision, precision**-0.5)}

    return model, lambda: integrate(given, {"mu": mean, "tau": spread})


@family(KIND)
def empty_groups(rng):
    g, hyper = rng.choice([0, 2, 3, 5], 24), {"tau": priors.half_cauchy(1), "sigma": priors.exponential(1)}
    y = rng.normal(g)
    with pm.Model() as model:
        a = pm.Normal("a", pm.Normal("mu", 0, 10), hyper["tau"]("tau"), shape=7)
        pm.Normal("y", a[g], hyper["sigma"]("sigma"), observed=y)
    show = {"a[0]": (0, 1), "a[6]": (0, 7)}
    return model, lambda: integrate(lambda tau, s: linear(y, s, [(1, 10), (indicators(g, 7), tau)], show), hyper)


@family(KIND)
def signal_or_noise(rng):
    """One row for each group, so that only the sum of the two variances is known."""
    y, hyper = rng.normal(0, 2, 30), {"tau": priors.half_normal(3), "sigma": priors.half_normal(3)}
    with pm.Model() as model:
        tau, sigma = (prior(name) for name, prior in hyper.items())
        pm.Normal("y", pm.Normal("theta", 0, tau, shape=30), sigma, observed=y)
    return model, lambda: integrate(
        lambda tau, sigma: total(log_normal(y, 0, np.hypot(tau, sigma))), hyper, start=[1.5, 1.5], sds=[0.3, 0.3]
    )
