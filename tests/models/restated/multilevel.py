"""Multilevel models. With a few groups they can be solved exactly, and with many they are the benchmark of speed."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pymc as pm
from numpyro import deterministic, plate, sample
from scipy.special import expit

from tests.models.restated.restatement import Restated, restated


def _rows(rng, groups, each):
    """Each row's group, unbalanced but with every group seen; and a predictor."""
    g = np.concatenate([np.arange(groups), rng.integers(groups, size=groups * (each - 1))])
    return g, rng.normal(size=len(g))


@restated
def centred_meta_analysis(rng, groups=8):
    se = rng.uniform(0.4, 2, groups)
    y = rng.normal(rng.normal(1, 1.5, groups), se)

    def pymc():
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 3), shape=groups)
        pm.Normal("y", theta, se, observed=y)

    def numpyro():
        mu = sample("mu", dist.Normal(0, 5))
        tau = sample("tau", dist.HalfNormal(3))
        with plate("study", groups):
            sample("y", dist.Normal(sample("theta", dist.Normal(mu, tau)), se), obs=y)

    stan = """parameters { real mu; real<lower=0> tau; vector[J] theta; }
    model { mu ~ normal(0, 5); tau ~ normal(0, 3); theta ~ normal(mu, tau); y ~ normal(theta, se); }"""
    return Restated({"J": groups, "y": y, "se": se}, pymc, numpyro, stan)


@restated
def non_centred_meta_analysis(rng, groups=8):
    se = rng.uniform(8, 18, groups)
    y = rng.normal(rng.normal(5, 6, groups), se)

    def pymc():
        theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=groups)
        pm.Normal("y", pm.Deterministic("theta", theta), se, observed=y)

    def numpyro():
        mu = sample("mu", dist.Normal(0, 5))
        tau = sample("tau", dist.HalfCauchy(5))
        with plate("study", groups):
            sample("y", dist.Normal(deterministic("theta", mu + tau * sample("z", dist.Normal())), se), obs=y)

    stan = """parameters { real mu; real<lower=0> tau; vector[J] z; }
    transformed parameters { vector[J] theta = mu + tau * z; }
    model { mu ~ normal(0, 5); tau ~ cauchy(0, 5); z ~ std_normal(); y ~ normal(theta, se); }"""
    return Restated({"J": groups, "y": y, "se": se}, pymc, numpyro, stan)


@restated
def varying_intercepts(rng, groups=8):
    g, x = _rows(rng, groups, 10)
    y = rng.normal(rng.normal(1.5, 0.6, groups)[g] - 0.7 * x, 0.8)

    def pymc():
        a = pm.Normal("a", pm.Normal("mu", 0, 10), pm.Exponential("tau", 1), shape=groups)
        pm.Normal("y", a[g] + pm.Normal("b", 0, 3) * x, pm.HalfNormal("sigma", 2), observed=y)

    def numpyro():
        law = dist.Normal(sample("mu", dist.Normal(0, 10)), sample("tau", dist.Exponential(1)))
        mean = sample("a", law.expand([groups]))[g] + sample("b", dist.Normal(0, 3)) * x
        sample("y", dist.Normal(mean, sample("sigma", dist.HalfNormal(2))), obs=y)

    stan = """parameters { real mu, b; real<lower=0> tau, sigma; vector<offset=mu, multiplier=tau>[J] a; }
    model { mu ~ normal(0, 10); b ~ normal(0, 3); tau ~ exponential(1); sigma ~ normal(0, 2);
      a ~ normal(mu, tau); y ~ normal(a[g] + b * x, sigma); }"""
    return Restated({"J": groups, "g": g + 1, "x": x, "y": y}, pymc, numpyro, stan)


@restated
def varying_slopes(rng, groups=6):
    g, x = _rows(rng, groups, 10)
    y = rng.normal(rng.normal(1, 1, groups)[g] + rng.normal(0.5, 0.7, groups)[g] * x, 0.5)

    def pymc():
        mu = pm.Normal("mu", 0, 5, shape=2)
        sd = pm.HalfNormal("sd", 1, shape=3)
        a = mu[0] + sd[0] * pm.Normal("u", shape=groups)
        b = mu[1] + sd[1] * pm.Normal("v", shape=groups)
        pm.Normal("y", a[g] + b[g] * x, sd[2], observed=y)

    def numpyro():
        mu = sample("mu", dist.Normal(0, 5).expand([2]))
        sd = sample("sd", dist.HalfNormal(1).expand([3]))
        with plate("group", groups):
            a = mu[0] + sd[0] * sample("u", dist.Normal())
            b = mu[1] + sd[1] * sample("v", dist.Normal())
        sample("y", dist.Normal(a[g] + b[g] * x, sd[2]), obs=y)

    stan = """parameters { vector[2] mu; vector<lower=0>[3] sd; vector[J] u, v; }
    model { mu ~ normal(0, 5); sd ~ std_normal(); u ~ std_normal(); v ~ std_normal();
      y ~ normal(mu[1] + sd[1] * u[g] + (mu[2] + sd[2] * v[g]) .* x, sd[3]); }"""
    return Restated({"J": groups, "g": g + 1, "x": x, "y": y}, pymc, numpyro, stan)


@restated
def nested(rng, groups=8):
    schools = groups // 2
    school = np.arange(groups) % schools
    room, _ = _rows(rng, groups, 6)
    y = rng.normal(rng.normal(rng.normal(50, 6, schools)[school], 4)[room], 3)

    def pymc():
        sd = pm.Gamma("sd", 3, 0.6, shape=3)
        a = pm.Normal("a", pm.Normal("mu", 0, 100), sd[0], shape=schools)
        pm.Normal("y", pm.Normal("b", a[school], sd[1], shape=groups)[room], sd[2], observed=y)

    def numpyro():
        sd = sample("sd", dist.Gamma(3, 0.6).expand([3]))
        a = sample("a", dist.Normal(sample("mu", dist.Normal(0, 100)), sd[0]).expand([schools]))
        sample("y", dist.Normal(sample("b", dist.Normal(a[school], sd[1]))[room], sd[2]), obs=y)

    stan = """parameters { vector<lower=0>[3] sd; real mu; vector[K] a; vector[J] b; }
    model { sd ~ gamma(3, 0.6); mu ~ normal(0, 100); a ~ normal(mu, sd[1]); b ~ normal(a[school], sd[2]);
      y ~ normal(b[room], sd[3]); }"""
    return Restated({"J": groups, "K": schools, "school": school + 1, "room": room + 1, "y": y}, pymc, numpyro, stan)


@restated
def crossed(rng, groups=6):
    items = 5 + groups // 10
    subject, item = (index.ravel() for index in np.indices((groups, items)))
    y = rng.normal(2 + rng.normal(0, 1.2, groups)[subject] + rng.normal(0, 1, items)[item], 0.5)

    def pymc():
        sd = pm.HalfNormal("sd", 1.5, shape=3)
        effects = pm.Normal("u", 0, sd[0], shape=groups)[subject] + pm.Normal("v", 0, sd[1], shape=items)[item]
        pm.Normal("y", pm.Normal("mu", 0, 5) + effects, sd[2], observed=y)

    def numpyro():
        sd = sample("sd", dist.HalfNormal(1.5).expand([3]))
        u = sample("u", dist.Normal(0, sd[0]).expand([groups]))
        v = sample("v", dist.Normal(0, sd[1]).expand([items]))
        sample("y", dist.Normal(sample("mu", dist.Normal(0, 5)) + u[subject] + v[item], sd[2]), obs=y)

    stan = """parameters { vector<lower=0>[3] sd; real mu; vector[J] u; vector[K] v; }
    model { sd ~ normal(0, 1.5); mu ~ normal(0, 5); u ~ normal(0, sd[1]); v ~ normal(0, sd[2]);
      y ~ normal(mu + u[subject] + v[item], sd[3]); }"""
    return Restated({"J": groups, "K": items, "subject": subject + 1, "item": item + 1, "y": y}, pymc, numpyro, stan)


@restated
def beta_binomial(rng, groups=10):
    n = rng.integers(5, 60, groups)
    y = rng.binomial(n, rng.beta(3, 7, groups))

    def pymc():
        phi = pm.Beta("phi", 2, 2)
        kappa = pm.Gamma("kappa", 2, 0.1)
        pm.Binomial("y", n, pm.Beta("p", phi * kappa, (1 - phi) * kappa, shape=groups), observed=y)

    def numpyro():
        phi = sample("phi", dist.Beta(2, 2))
        kappa = sample("kappa", dist.Gamma(2, 0.1))
        with plate("group", groups):
            sample("y", dist.Binomial(n, sample("p", dist.Beta(phi * kappa, (1 - phi) * kappa))), obs=y)

    stan = """parameters { real<lower=0, upper=1> phi; real<lower=0> kappa; vector<lower=0, upper=1>[J] p; }
    model { phi ~ beta(2, 2); kappa ~ gamma(2, 0.1); p ~ beta(phi * kappa, (1 - phi) * kappa); y ~ binomial(n, p); }"""
    return Restated({"J": groups, "n": n, "y": y}, pymc, numpyro, stan)


@restated
def gamma_poisson(rng, groups=10):
    exposure = rng.uniform(1, 20, groups)
    y = rng.poisson(rng.gamma(2, 0.5, groups) * exposure)

    def pymc():
        rate = pm.Gamma("rate", pm.Exponential("a", 0.5), pm.HalfNormal("b", 4), shape=groups)
        pm.Poisson("y", rate * exposure, observed=y)

    def numpyro():
        law = dist.Gamma(sample("a", dist.Exponential(0.5)), sample("b", dist.HalfNormal(4)))
        with plate("group", groups):
            sample("y", dist.Poisson(sample("rate", law) * exposure), obs=y)

    stan = """parameters { real<lower=0> a, b; vector<lower=0>[J] rate; }
    model { a ~ exponential(0.5); b ~ normal(0, 4); rate ~ gamma(a, b); y ~ poisson(rate .* exposure); }"""
    return Restated({"J": groups, "exposure": exposure, "y": y}, pymc, numpyro, stan)


@restated
def log_normal_poisson(rng, groups=7):
    log_exposure = rng.uniform(0, 2, groups)
    y = rng.poisson(np.exp(log_exposure + rng.normal(0.5, 0.5, groups)))

    def pymc():
        eta = pm.Normal("mu", 0, 2) + pm.HalfNormal("tau", 0.5) * pm.Normal("z", shape=groups)
        pm.Poisson("y", pm.math.exp(log_exposure + eta), observed=y)

    def numpyro():
        mu = sample("mu", dist.Normal(0, 2))
        tau = sample("tau", dist.HalfNormal(0.5))
        with plate("group", groups):
            sample("y", dist.Poisson(jnp.exp(log_exposure + mu + tau * sample("z", dist.Normal()))), obs=y)

    stan = """parameters { real mu; real<lower=0> tau; vector[J] z; }
    model { mu ~ normal(0, 2); tau ~ normal(0, 0.5); z ~ std_normal(); y ~ poisson_log(t + mu + tau * z); }"""
    return Restated({"J": groups, "t": log_exposure, "y": y}, pymc, numpyro, stan)


@restated
def logistic_random_intercepts(rng, groups=8):
    g, x = _rows(rng, groups, 8)
    y = rng.binomial(1, expit(rng.normal(0, 1, groups)[g] + x))

    def pymc():
        effects = pm.HalfNormal("tau", 1) * pm.Normal("z", shape=groups)
        pm.Bernoulli("y", logit_p=pm.Normal("mu", 0, 1.5) + effects[g] + pm.Normal("b") * x, observed=y)

    def numpyro():
        effects = sample("tau", dist.HalfNormal(1)) * sample("z", dist.Normal().expand([groups]))
        logits = sample("mu", dist.Normal(0, 1.5)) + effects[g] + sample("b", dist.Normal()) * x
        sample("y", dist.Bernoulli(logits=logits), obs=y)

    stan = """parameters { real mu, b; real<lower=0> tau; vector[J] z; }
    model { mu ~ normal(0, 1.5); b ~ std_normal(); tau ~ std_normal(); z ~ std_normal();
      y ~ bernoulli_logit(mu + tau * z[g] + b * x); }"""
    return Restated({"J": groups, "g": g + 1, "x": x, "y": y}, pymc, numpyro, stan)


# The ten above.
MULTILEVEL = (
    "centred-meta-analysis",
    "non-centred-meta-analysis",
    "varying-intercepts",
    "varying-slopes",
    "nested",
    "crossed",
    "beta-binomial",
    "gamma-poisson",
    "log-normal-poisson",
    "logistic-random-intercepts",
)
