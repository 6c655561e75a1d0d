"""Time series, bounds, censoring, mixtures and several modes."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pymc as pm
import pytensor.tensor as pt
from numpyro import factor, plate, sample
from numpyro.contrib.control_flow import scan
from scipy import signal

from tests.models.restated.restatement import Restated, restated


@restated
def stationary_ar1(rng):
    y = signal.lfilter([1], [1, -0.8], rng.normal(size=30))

    def pymc():
        phi = pm.Uniform("phi", -1, 1)
        sigma = pm.HalfNormal("sigma", 2)
        pm.Normal("first", 0, sigma / pt.sqrt(1 - phi**2), observed=y[0])
        pm.Normal("rest", phi * y[:-1], sigma, observed=y[1:])

    def numpyro():
        phi = sample("phi", dist.Uniform(-1, 1))
        sigma = sample("sigma", dist.HalfNormal(2))
        sample("first", dist.Normal(0, sigma / jnp.sqrt(1 - phi**2)), obs=y[0])
        scan(lambda last, now: (sample("rest", dist.Normal(phi * last, sigma), obs=now), None), y[0], y[1:])

    stan = """parameters { real<lower=-1, upper=1> phi; real<lower=0> sigma; }
    model { sigma ~ normal(0, 2); y[1] ~ normal(0, sigma / sqrt(1 - phi^2)); y[2:] ~ normal(phi * y[:29], sigma); }"""
    return Restated({"y": y}, pymc, numpyro, stan)


@restated
def local_level(rng):
    y = rng.normal(np.cumsum(rng.normal(0, 0.6, 20)), 0.7)

    def pymc():
        step = pm.HalfNormal("step", 1)
        level = pm.GaussianRandomWalk("level", sigma=step, init_dist=pm.Normal.dist(0, step), shape=20)
        pm.Normal("y", level, pm.Gamma("sigma", 3, 4), observed=y)

    def numpyro():
        level = sample("level", dist.GaussianRandomWalk(sample("step", dist.HalfNormal(1)), 20))
        sample("y", dist.Normal(level, sample("sigma", dist.Gamma(3, 4))), obs=y)

    stan = """parameters { real<lower=0> step, sigma; vector[20] level; }
    model { step ~ std_normal(); sigma ~ gamma(3, 4); level ~ normal(append_row(0, level[:19]), step);
      y ~ normal(level, sigma); }"""
    return Restated({"y": y}, pymc, numpyro, stan)


@restated
def weibull(rng):
    t = 100 * rng.weibull(1.5, 25)
    ended = t[t < 120]
    survivors = 25 - len(ended)

    def pymc():
        k = pm.Gamma("k", 3, 2)
        scale = pm.LogNormal("scale", 4.5, 1.5)
        pm.Weibull("y", k, scale, observed=ended)
        pm.Potential("survivors", -survivors * (120 / scale) ** k)

    def numpyro():
        k = sample("k", dist.Gamma(3, 2))
        scale = sample("scale", dist.LogNormal(4.5, 1.5))
        sample("y", dist.Weibull(scale, k), obs=ended)
        factor("survivors", -survivors * (120 / scale) ** k)

    stan = """parameters { real<lower=0> k, scale; }
    model { k ~ gamma(3, 2); scale ~ lognormal(4.5, 1.5); y ~ weibull(k, scale);
      target += survivors * weibull_lccdf(120 | k, scale); }"""
    return Restated({"y": ended, "survivors": survivors}, pymc, numpyro, stan)


@restated
def robust_location(rng):
    y = 3 + rng.standard_t(3, 20)

    def pymc():
        nu = pm.Gamma("nu", 2, 0.1)
        pm.StudentT("y", nu=nu, mu=pm.Normal("mu", 0, 5), sigma=pm.Exponential("sigma", 1), observed=y)

    def numpyro():
        nu = sample("nu", dist.Gamma(2, 0.1))
        sample("y", dist.StudentT(nu, sample("mu", dist.Normal(0, 5)), sample("sigma", dist.Exponential(1))), obs=y)

    stan = """parameters { real mu; real<lower=0> nu, sigma; }
    model { nu ~ gamma(2, 0.1); mu ~ normal(0, 5); sigma ~ exponential(1); y ~ student_t(nu, mu, sigma); }"""
    return Restated({"y": y}, pymc, numpyro, stan)


@restated
def negative_binomial(rng):
    y = rng.negative_binomial(2, 2 / 32, 20)

    def pymc():
        pm.NegativeBinomial("y", mu=pm.HalfNormal("mu", 50), alpha=pm.Exponential("alpha", 0.2), observed=y)

    def numpyro():
        mu = sample("mu", dist.HalfNormal(50))
        sample("y", dist.NegativeBinomial2(mu, sample("alpha", dist.Exponential(0.2))), obs=y)

    stan = """parameters { real<lower=0> mu, alpha; }
    model { mu ~ normal(0, 50); alpha ~ exponential(0.2); y ~ neg_binomial_2(mu, alpha); }"""
    return Restated({"y": y}, pymc, numpyro, stan)


@restated
def ordered_logistic(rng):
    y = np.r_[0:3, rng.choice(3, 25, p=[0.3, 0.3, 0.4])]

    def pymc():
        cuts = pm.Normal("cuts", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        pm.OrderedLogistic("y", eta=0, cutpoints=cuts, observed=y, compute_p=False)

    def numpyro():
        cuts = sample("cuts", dist.ImproperUniform(dist.constraints.ordered_vector, (), (2,)))
        factor("prior", dist.Normal(0, 2).log_prob(cuts))
        sample("y", dist.OrderedLogistic(0.0, cuts), obs=y)

    stan = """parameters { ordered[2] cuts; }
    model { cuts ~ normal(0, 2); y ~ ordered_logistic(zeros_vector(28), cuts); }"""
    return Restated({"y": y + 1}, pymc, numpyro, stan)


@restated
def dependent_bounds(rng):
    n = rng.integers(8, 60, 2)
    y = rng.binomial(n, [0.4, 0.5])

    def pymc():
        low = pm.Uniform("low", 0, 1)
        pm.Binomial("y", n, pt.stack([low, pm.Uniform("high", low, 1)]), observed=y)

    def numpyro():
        low = sample("low", dist.Uniform(0, 1))
        sample("y", dist.Binomial(n, jnp.stack([low, sample("high", dist.Uniform(low, 1))])), obs=y)

    stan = """parameters { real<lower=0, upper=1> low; real<lower=low, upper=1> high; }
    model { high ~ uniform(low, 1); y ~ binomial(n, [low, high]'); }"""
    return Restated({"n": n, "y": y}, pymc, numpyro, stan)


@restated
def banana(rng):
    bend = rng.uniform(0.2, 1)

    def pymc():
        pm.Potential("ridge", -((pm.Normal("b", 0, 1.5) - bend * pm.Normal("a", 0, 1.5) ** 2) ** 2))

    def numpyro():
        factor("ridge", -((sample("b", dist.Normal(0, 1.5)) - bend * sample("a", dist.Normal(0, 1.5)) ** 2) ** 2))

    stan = "parameters { real a, b; } model { a ~ normal(0, 1.5); b ~ normal(0, 1.5); target += -(b - bend * a^2)^2; }"
    return Restated({"bend": bend}, pymc, numpyro, stan)


@restated
def free_weights(rng):
    """NumPyro enumerates each row's component."""
    y = rng.normal(np.repeat([-1.5, 2], [10, 14]))

    def pymc():
        pm.Mixture("y", pm.Dirichlet("w", [3, 5]), pm.Normal.dist(pm.Normal("mu", 0, 3, shape=2), 1), observed=y)

    def numpyro():
        w = sample("w", dist.Dirichlet(np.array([3.0, 5.0])))
        mu = sample("mu", dist.Normal(0, 3).expand([2]).to_event())
        with plate("row", 24):
            component = sample("component", dist.Categorical(w), infer={"enumerate": "parallel"})
            sample("y", dist.Normal(mu[component], 1), obs=y)

    stan = """parameters { simplex[2] w; vector[2] mu; }
    model { w ~ dirichlet([3, 5]); mu ~ normal(0, 3);
      for (each in y) target += log_mix(w[1], normal_lpdf(each | mu[1], 1), normal_lpdf(each | mu[2], 1)); }"""
    return Restated({"y": y}, pymc, numpyro, stan)


@restated
def zero_inflated(rng):
    y = rng.poisson(2.5, 30) * rng.binomial(1, 0.7, 30)

    def pymc():
        pm.ZeroInflatedPoisson("y", psi=pm.Beta("psi", 1, 1), mu=pm.Gamma("mu", 2, 0.5), observed=y)

    def numpyro():
        gate = 1 - sample("psi", dist.Beta(1, 1))
        sample("y", dist.ZeroInflatedPoisson(gate, sample("mu", dist.Gamma(2, 0.5))), obs=y)

    stan = """parameters { real<lower=0, upper=1> psi; real<lower=0> mu; }
    model { mu ~ gamma(2, 0.5); for (k in y) target += log(psi * exp(poisson_lpmf(k | mu)) + (1 - psi) * (k == 0)); }"""
    return Restated({"y": y}, pymc, numpyro, stan)


@restated
def cauchy_location(rng):
    """A mode near each of a few scattered rows."""
    y = rng.normal(0, 8, 4)

    def pymc():
        pm.Cauchy("y", pm.Normal("mu", 0, 15), 1, observed=y)

    def numpyro():
        sample("y", dist.Cauchy(sample("mu", dist.Normal(0, 15)), 1), obs=y)

    stan = "parameters { real mu; } model { mu ~ normal(0, 15); y ~ cauchy(mu, 1); }"
    return Restated({"y": y}, pymc, numpyro, stan)


@restated
def lost_sign(rng):
    y = rng.normal(rng.uniform(0.5, 6), 1, 12)

    def pymc():
        pm.Normal("y", pm.Normal("x", 0.5, 2) ** 2, pm.HalfNormal("sigma", 2), observed=y)

    def numpyro():
        sample("y", dist.Normal(sample("x", dist.Normal(0.5, 2)) ** 2, sample("sigma", dist.HalfNormal(2))), obs=y)

    stan = """parameters { real x; real<lower=0> sigma; }
    model { x ~ normal(0.5, 2); sigma ~ normal(0, 2); y ~ normal(x^2, sigma); }"""
    return Restated({"y": y}, pymc, numpyro, stan)
