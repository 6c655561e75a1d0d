"""Hierarchies for counts."""

import numpy as np
import pymc as pm
from scipy import special, stats

from tests.models.truths.quadrature import integrate, total
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.hierarchies import FORMS, effects
from tests.models.zoo.priors import Flat, any_scale, between, whole

KIND = "count hierarchies"


def _trials(rng, groups):
    n = rng.integers(5, 60, groups)
    return n, rng.binomial(n, rng.beta(3, between(rng, 2, 12), groups))


def _beta_binomial(y, n, a, b):
    shown = {f"p[{j}]": stats.beta(a + y[j], b + n[j] - y[j]) for j in (0, 3)}
    return total(stats.betabinom.logpmf(y, n, a, b)), shown


@family(KIND, seeds=4)
def beta_binomial(rng):
    n, y = _trials(rng, whole(rng, 5, 25))
    size = (priors.exponential(20), priors.gamma(2, 0.1), priors.log_normal_prior(10, 1))[rng.integers(3)]
    hyper = {"phi": priors.beta(*rng.uniform(1, 3, 2)), "kappa": size}
    with pm.Model() as model:
        phi, kappa = (prior(name) for name, prior in hyper.items())
        pm.Binomial("y", n, pm.Beta("p", phi * kappa, (1 - phi) * kappa, shape=len(y)), observed=y)
    return model, lambda: integrate(lambda phi, kappa: _beta_binomial(y, n, phi * kappa, (1 - phi) * kappa), hyper)


@family(KIND)
def beta_binomial_by_potential(rng):
    """The hyperprior (a + b)^(-5/2) of Gelman et al., Bayesian Data Analysis, section 5.3."""
    n = rng.integers(30, 60, 20)
    y = rng.binomial(n, rng.beta(2, 4, 20))
    with pm.Model() as model:
        ab = pm.HalfFlat("ab", shape=2)
        pm.Potential("hyperprior", -2.5 * pm.math.log(ab.sum()))
        pm.Binomial("y", n, pm.Beta("p", ab[0], ab[1], shape=len(y)), observed=y)

    def given(a, b):
        log, shown = _beta_binomial(y, n, a, b)
        return np.where(a + b < 1e9, log - 2.5 * np.log(a + b), -np.inf), shown

    def truth():
        found = integrate(given, {"ab[0]": Flat(0), "ab[1]": Flat(0)}, start=[2, 4]).improper_prior()
        # As a + b grows the likelihood levels off at a binomial's, which leaves the prior's tail, (a + b)^(-3/2).
        return found | {name: found[name]._replace(mean=np.inf, sd=np.inf) for name in ("ab[0]", "ab[1]")}

    return model, truth


@family(KIND, seeds=4)
def gamma_poisson(rng):
    groups, unit = whole(rng, 5, 25), between(rng, 0.01, 100)
    exposure = rng.uniform(1, 20, groups) / unit
    y = rng.poisson(unit * rng.gamma(2, 0.5, groups) * exposure)
    hyper = {"alpha": priors.exponential(between(rng, 1, 4)), "beta": any_scale(rng, 2 / unit)}
    with pm.Model() as model:
        alpha, beta = (prior(name) for name, prior in hyper.items())
        pm.Poisson("y", pm.Gamma("rate", alpha, beta, shape=groups) * exposure, observed=y)

    def given(a, b):
        shown = {f"rate[{j}]": stats.gamma(a + y[j], scale=1 / (b + exposure[j])) for j in (0, 4)}
        return total(stats.nbinom.logpmf(y, a, b / (b + exposure))), shown

    return model, lambda: integrate(given, hyper)


def latent_normal_truth(log_likelihood, groups, mean, spread):
    """Of mu, tau and eta[0], where eta[j] ~ Normal(mu, tau), and `log_likelihood(eta, j)` is group j's."""
    z = np.arange(-7, 7.01, 0.125)
    weights = 0.125 * stats.norm.pdf(z)

    def others(mu, tau, first):
        eta = mu + tau * z
        return sum(np.log(np.exp(log_likelihood(eta, j)) @ weights) for j in range(first, groups))[:, None]

    def with_first(eta, z, tau):
        # With z in place of mu there is no funnel at tau = 0.
        return log_likelihood(eta, 0) + mean.logpdf(eta - tau * z) + others(eta - tau * z, tau, 1)

    hyper = integrate(lambda mu, tau: others(mu, tau, 0), {"mu": mean, "tau": spread}, start=[0, 0.5])
    return hyper | integrate(with_first, {"eta[0]": Flat(), "_z": stats.norm(), "_tau": spread}, start=[0, 0, 0.5])


@family(KIND, *FORMS)
def logit_normal(rng, variant):
    n = rng.integers(5, 20, whole(rng, 4, 7))
    y = rng.binomial(n, special.expit(rng.normal(-0.5, 0.7, len(n))))
    mean, spread = priors.normal(0, 1.5), priors.half_normal(0.6)
    with pm.Model() as model:
        eta = effects("eta", mean("mu"), spread("tau"), variant, shape=len(y))
        pm.Binomial("y", n, pm.Deterministic("p", pm.math.invlogit(eta)), observed=y)

    def truth():
        ways = np.log(special.comb(n, y))
        found = latent_normal_truth(lambda e, j: ways[j] + y[j] * e - n[j] * np.log1p(np.exp(e)), len(y), mean, spread)
        return found | {"p[0]": found["eta[0]"].through(special.expit, special.logit)}

    return model, truth


@family(KIND, *FORMS)
def log_normal_poisson(rng, variant):
    exposure = rng.uniform(1, 4, whole(rng, 4, 7))
    y = rng.poisson(exposure * rng.lognormal(0.3, 0.5, len(exposure)))
    mean, spread = priors.normal(0, 2), priors.half_normal(0.5)
    with pm.Model() as model:
        eta = effects("eta", mean("mu"), spread("tau"), variant, shape=len(y))
        pm.Poisson("y", exposure * pm.math.exp(eta), observed=y)
    constant = y * np.log(exposure) - special.gammaln(y + 1)
    return model, lambda: latent_normal_truth(
        lambda eta, j: constant[j] + y[j] * eta - exposure[j] * np.exp(eta), len(y), mean, spread
    )
