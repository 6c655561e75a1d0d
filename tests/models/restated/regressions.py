"""Regressions, and hierarchies beyond the usual ones."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pymc as pm
from numpyro import deterministic, handlers, plate, sample
from numpyro.infer.reparam import LocScaleReparam
from scipy.special import expit

from tests.models.restated.restatement import Restated, restated


@restated
def line(rng):
    """An uncentred predictor, and an outcome in large units."""
    x = rng.normal(2000, 3, 30)
    y = 1000 * rng.normal(2 + 0.05 * x)

    def pymc():
        pm.Normal("y", pm.Normal("a", 0, 1e6) + pm.Normal("b", 0, 1e3) * x, pm.HalfCauchy("sigma", 1e3), observed=y)

    def numpyro():
        mean = sample("a", dist.Normal(0, 1e6)) + sample("b", dist.Normal(0, 1e3)) * x
        sample("y", dist.Normal(mean, sample("sigma", dist.HalfCauchy(1e3))), obs=y)

    stan = """parameters { real a, b; real<lower=0> sigma; }
    model { a ~ normal(0, 1e6); b ~ normal(0, 1e3); sigma ~ cauchy(0, 1e3); y ~ normal(a + b * x, sigma); }"""
    return Restated({"x": x, "y": y}, pymc, numpyro, stan)


@restated
def flat_regression(rng):
    """Flat in the coefficients and in log sigma, which has no bound to show that it is a scale."""
    x = np.column_stack([np.ones(20), rng.normal(30, 2, (20, 5))])
    y = rng.normal(x @ rng.normal(size=6))

    def pymc():
        pm.Normal("y", x @ pm.Flat("beta", shape=6), pm.math.exp(pm.Flat("log_sigma")), observed=y)

    def numpyro():
        beta = sample("beta", dist.ImproperUniform(dist.constraints.real, (), (6,)))
        log_sigma = sample("log_sigma", dist.Normal().mask(False))
        sample("y", dist.Normal(x @ beta, jnp.exp(log_sigma)), obs=y)

    stan = "parameters { vector[6] beta; real log_sigma; } model { y ~ normal(x * beta, exp(log_sigma)); }"
    return Restated({"x": x, "y": y}, pymc, numpyro, stan)


@restated
def ridge(rng):
    x = rng.normal(size=(40, 12))
    y = rng.normal(x @ rng.normal(0, 0.6, 12))

    def pymc():
        w = pm.Normal("w", 0, pm.Exponential("s", 1), shape=12)
        pm.Normal("y", x @ w, tau=pm.Gamma("precision", 1, 1), observed=y)

    def numpyro():
        w = sample("w", dist.Normal(0, sample("s", dist.Exponential(1))).expand([12]).to_event())
        sample("y", dist.Normal(x @ w, sample("precision", dist.Gamma(1, 1)) ** -0.5), obs=y)

    stan = """parameters { real<lower=0> s, precision; vector[12] w; }
    model { s ~ exponential(1); precision ~ gamma(1, 1); w ~ normal(0, s); y ~ normal(x * w, inv_sqrt(precision)); }"""
    return Restated({"x": x, "y": y}, pymc, numpyro, stan)


@restated
def exponential_decay(rng):
    t = np.linspace(0, 8, 20)
    y = rng.normal(1 + 4 * np.exp(-0.6 * t), 0.2)

    def pymc():
        curve = pm.Normal("base", 0, 3) + pm.Normal("height", 0, 5) * pm.math.exp(-pm.LogNormal("k", -0.7, 0.7) * t)
        pm.Normal("y", curve, pm.Exponential("sigma", 3), observed=y)

    def numpyro():
        decay = jnp.exp(-sample("k", dist.LogNormal(-0.7, 0.7)) * t)
        curve = sample("base", dist.Normal(0, 3)) + sample("height", dist.Normal(0, 5)) * decay
        sample("y", dist.Normal(curve, sample("sigma", dist.Exponential(3))), obs=y)

    stan = """parameters { real base, height; real<lower=0> k, sigma; }
    model { base ~ normal(0, 3); height ~ normal(0, 5); k ~ lognormal(-0.7, 0.7); sigma ~ exponential(3);
      y ~ normal(base + height * exp(-k * t), sigma); }"""
    return Restated({"t": t, "y": y}, pymc, numpyro, stan)


@restated
def marginal_gp(rng):
    x = np.sort(rng.uniform(0, 10, 12))
    y = rng.normal(1.5 * np.sin(x), 0.3)
    squares = (x - x[:, None]) ** 2

    def pymc():
        shape = pm.math.exp(-squares / pm.InverseGamma("ell", 5, 7) ** 2 / 2)
        covariance = pm.HalfNormal("eta", 2) ** 2 * shape + pm.Gamma("sigma", 3, 8) ** 2 * np.eye(12)
        pm.MvNormal("y", np.zeros(12), cov=covariance, observed=y)

    def numpyro():
        shape = jnp.exp(-squares / sample("ell", dist.InverseGamma(5, 7)) ** 2 / 2)
        noise = sample("sigma", dist.Gamma(3, 8)) ** 2 * np.eye(12)
        sample("y", dist.MultivariateNormal(0, sample("eta", dist.HalfNormal(2)) ** 2 * shape + noise), obs=y)

    stan = """parameters { real<lower=0> ell, eta, sigma; }
    model { ell ~ inv_gamma(5, 7); eta ~ normal(0, 2); sigma ~ gamma(3, 8);
      y ~ multi_normal(zeros_vector(12), add_diag(gp_exp_quad_cov(to_array_1d(x), eta, ell), square(sigma))); }"""
    return Restated({"x": x, "y": y}, pymc, numpyro, stan)


@restated
def logistic(rng):
    x = np.column_stack([np.ones(40), rng.normal(0.5, 1, (40, 2))])
    y = rng.binomial(1, expit(x @ rng.normal(0, 0.7, 3)))

    def pymc():
        pm.Bernoulli("y", logit_p=x @ pm.Normal("beta", 0, 2, shape=3), observed=y)

    def numpyro():
        sample("y", dist.Bernoulli(logits=x @ sample("beta", dist.Normal(0, 2).expand([3]))), obs=y)

    stan = "parameters { vector[3] beta; } model { beta ~ normal(0, 2); y ~ bernoulli_logit_glm(x, 0, beta); }"
    return Restated({"x": x, "y": y}, pymc, numpyro, stan)


@restated
def poisson_regression(rng):
    """Some rows are masked, or are left out."""
    x = rng.normal(4, 1, 25)
    y = rng.poisson(np.exp(1 + 0.4 * (x - 4)))
    is_seen = np.arange(25) % 5 > 0

    def pymc():
        pm.Poisson("y", pm.math.exp(pm.Cauchy("a", 0, 3) + pm.Normal("b") * x[is_seen]), observed=y[is_seen])

    def numpyro():
        rate = jnp.exp(sample("a", dist.Cauchy(0, 3)) + sample("b", dist.Normal()) * x)
        with plate("row", 25), handlers.mask(mask=is_seen):
            sample("y", dist.Poisson(rate), obs=np.where(is_seen, y, 999))

    stan = "parameters { real a, b; } model { a ~ cauchy(0, 3); b ~ std_normal(); y ~ poisson_log(a + b * x); }"
    return Restated({"x": x[is_seen], "y": y[is_seen]}, pymc, numpyro, stan)


@restated
def michaelis_menten(rng):
    dose = np.geomspace(0.1, 6, 12)
    y = rng.normal(10 * dose / (2 + dose), 0.5)

    def pymc():
        pm.Normal("y", pm.HalfNormal("top", 20) * dose / (pm.Exponential("half", 0.3) + dose), 0.5, observed=y)

    def numpyro():
        curve = sample("top", dist.HalfNormal(20)) * dose / (sample("half", dist.Exponential(0.3)) + dose)
        sample("y", dist.Normal(curve, 0.5), obs=y)

    stan = """parameters { real<lower=0> top, half; }
    model { top ~ normal(0, 20); half ~ exponential(0.3); y ~ normal(top * dose ./ (half + dose), 0.5); }"""
    return Restated({"dose": dose, "y": y}, pymc, numpyro, stan)


@restated
def zero_sum_anova(rng):
    g = np.arange(30) % 6
    y = rng.normal(rng.normal(10, 1, 6)[g])

    def pymc():
        effect = pm.ZeroSumNormal("effect", sigma=pm.HalfNormal("tau", 2), shape=6)
        pm.Normal("y", pm.Normal("mu", 0, 20) + effect[g], pm.Exponential("sigma", 1), observed=y)

    def numpyro():
        effect = sample("effect", dist.ZeroSumNormal(sample("tau", dist.HalfNormal(2)), (6,)))
        sample(
            "y", dist.Normal(sample("mu", dist.Normal(0, 20)) + effect[g], sample("sigma", dist.Exponential(1))), obs=y
        )

    stan = """parameters { real mu; real<lower=0> tau, sigma; sum_to_zero_vector[6] effect; }
    model { mu ~ normal(0, 20); tau ~ normal(0, 2); sigma ~ exponential(1); effect ~ normal(0, tau);
      target += log(tau); y ~ normal(mu + effect[g], sigma); }"""
    return Restated({"g": g + 1, "y": y}, pymc, numpyro, stan)


@restated
def robust_effects(rng):
    y = np.r_[rng.normal(0, 1.5, 7), 7]

    def pymc():
        pm.Normal("y", pm.StudentT("theta", nu=4, mu=0, sigma=pm.Gamma("tau", 4, 4), shape=8), 1, observed=y)

    def numpyro():
        theta = sample("theta", dist.StudentT(4, 0, sample("tau", dist.Gamma(4, 4))).expand([8]))
        sample("y", dist.Normal(theta, 1), obs=y)

    stan = """parameters { real<lower=0> tau; vector[8] theta; }
    model { tau ~ gamma(4, 4); theta ~ student_t(4, 0, tau); y ~ normal(theta, 1); }"""
    return Restated({"y": y}, pymc, numpyro, stan)


@restated
def group_variances(rng):
    y = rng.normal(0, rng.lognormal(0, 0.5, 9), (4, 9))

    def pymc():
        precision = pm.Gamma("precision", pm.Gamma("a", 3, 1), pm.Exponential("b", 0.3), shape=9)
        pm.Normal("y", 0, tau=precision, observed=y)

    def numpyro():
        law = dist.Gamma(sample("a", dist.Gamma(3, 1)), sample("b", dist.Exponential(0.3)))
        with plate("group", 9):
            precision = sample("precision", law)
            with plate("repeat", 4):
                sample("y", dist.Normal(0, precision**-0.5), obs=y)

    stan = """parameters { real<lower=0> a, b; row_vector<lower=0>[9] precision; }
    model { a ~ gamma(3, 1); b ~ exponential(0.3); precision ~ gamma(a, b);
      for (i in 1:4) y[i] ~ normal(0, inv_sqrt(precision)); }"""
    return Restated({"y": y}, pymc, numpyro, stan)


@restated
def heavy_tailed_mean(rng):
    """NumPyro's own handler makes it non-centred."""
    g = np.repeat(np.arange(6), 4)
    y = rng.normal(rng.normal(4, 1.5, 6)[g])

    def pymc():
        mu = pm.StudentT("mu", nu=3, mu=0, sigma=2.5)
        a = pm.Deterministic("a", mu + pm.HalfNormal("tau", 2.5) * pm.Normal("a_decentered", shape=6))
        pm.Normal("y", a[g], 1, observed=y)

    @handlers.reparam(config={"a": LocScaleReparam(0)})
    def numpyro():
        law = dist.Normal(sample("mu", dist.StudentT(3, 0, 2.5)), sample("tau", dist.HalfNormal(2.5)))
        with plate("group", 6):
            a = sample("a", law)
        sample("y", dist.Normal(deterministic("fitted", a[g]), 1), obs=y)

    stan = """parameters { real mu; real<lower=0> tau; vector[6] a_decentered; }
    model { mu ~ student_t(3, 0, 2.5); tau ~ normal(0, 2.5); a_decentered ~ std_normal();
      y ~ normal(mu + tau * a_decentered[g], 1); }
    generated quantities { vector[6] a = mu + tau * a_decentered; real next = normal_rng(mu, tau); }"""
    return Restated({"g": g + 1, "y": y}, pymc, numpyro, stan)
