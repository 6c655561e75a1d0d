"""Right pairs whose two sides differ in more than their language. Each function returns a `Pair`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pymc as pm
import pytensor.tensor as pt
from jax.experimental.ode import odeint
from numpyro.infer.reparam import LocScaleReparam

import conjcheck as cc


class Pair(NamedTuple):
    a: Any
    b: Any
    names: dict | None = None


FORMS: dict[str, Callable[[], Pair]] = {}

# Rubin's (1981) eight schools.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
_RNG = np.random.default_rng(5)
X = _RNG.normal(3, 1, 25)
Y = _RNG.normal(1 + 2 * X, 1.5)


def form(make: Callable[[], Pair]) -> Callable[[], Pair]:
    FORMS[make.__name__.replace("_", "-")] = make
    return make


def stan_schools(parameters: str, model: str, transformed: str = "", prior: str = "tau ~ normal(0, 5);"):
    program = f"""data {{ vector[8] y; vector[8] se; }} parameters {{ real mu; real<lower=0> tau; {parameters} }}
    transformed parameters {{ {transformed} }} model {{ mu ~ normal(0, 5); {prior} {model} }}"""
    return cc.StanModel(program, {"y": EFFECTS, "se": ERRORS})


def centred_stan(**changes):
    return stan_schools("vector[8] theta;", "theta ~ normal(mu, tau); y ~ normal(theta, se);", **changes)


def non_centred_stan(**changes):
    model = "eta ~ std_normal(); y ~ normal(theta, se);"
    return stan_schools("vector[8] eta;", model, "vector[8] theta = mu + tau * eta;", **changes)


def marginal_stan(**changes):
    return stan_schools("", "y ~ normal(mu, sqrt(square(se) + square(tau)));", **changes)


def pymc_schools(*, centred: bool, names_theta: bool = True, prior=lambda: pm.HalfNormal("tau", 5)):
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        mu = pm.Normal("mu", 0, 5)
        tau = prior()
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            theta = mu + tau * pm.Normal("z", dims="school")
            theta = pm.Deterministic("theta", theta, dims="school") if names_theta else theta
        pm.Normal("y", theta, ERRORS, observed=EFFECTS)
    return model


def numpyro_schools():
    mu = numpyro.sample("mu", dist.Normal(0, 5))
    tau = numpyro.sample("tau", dist.HalfNormal(5))
    with numpyro.plate("school", 8):
        numpyro.sample("y", dist.Normal(numpyro.sample("theta", dist.Normal(mu, tau)), ERRORS), obs=EFFECTS)


def stan_line(parameters: str, model: str):
    program = f"data {{ vector[25] x; vector[25] y; }} parameters {{ {parameters} }} model {{ {model} }}"
    return cc.StanModel(program, {"x": X, "y": Y})


def pymc_line():
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * X
        pm.Normal("y", mean, pm.Exponential("sigma", 1), observed=Y)
    return model


def line_with_variance():
    model = """a ~ normal(0, 5); b ~ normal(0, 5); sqrt(v) ~ exponential(1); target += -0.5 * log(v);
    y ~ normal(a + b * x, sqrt(v));"""
    return stan_line("real a, b; real<lower=0> v;", model)


@form
def centred_and_non_centred():
    return Pair(centred_stan(), pymc_schools(centred=False))


@form
def non_centred_under_two_names():
    return Pair(pymc_schools(centred=False), non_centred_stan())


@form
def non_centred_with_no_derived_variable():
    return Pair(pymc_schools(centred=False, names_theta=False), centred_stan())


@form
def partly_centred():
    partly = numpyro.handlers.reparam(numpyro_schools, {"theta": LocScaleReparam(0.4)})
    return Pair(non_centred_stan(), cc.NumPyroModel(partly))


@form
def effects_integrated_out():
    return Pair(pymc_schools(centred=True), marginal_stan())


@form
def other_names():
    model = "alpha ~ normal(0, 5); beta ~ normal(0, 5); s ~ exponential(1); y ~ normal(alpha + beta * x, s);"
    return Pair(pymc_line(), stan_line("real<lower=0> s; real beta, alpha;", model))


@form
def scalars_in_a_vector():
    model = "beta ~ normal(0, 5); sigma ~ exponential(1); y ~ normal(beta[1] + beta[2] * x, sigma);"
    return Pair(stan_line("vector[2] beta; real<lower=0> sigma;", model), pymc_line())


@form
def a_variance_for_an_sd():
    return Pair(pymc_line(), line_with_variance(), {"sigma": "sqrt(v)"})


@form
def a_log_scale_with_its_jacobian():
    def model():
        log_sigma = numpyro.sample("log_sigma", dist.Normal().mask(False))
        sigma = numpyro.deterministic("sigma", jnp.exp(log_sigma))
        numpyro.factor("prior", log_sigma - sigma)
        mean = numpyro.sample("a", dist.Normal(0, 5)) + numpyro.sample("b", dist.Normal(0, 5)) * X
        numpyro.sample("y", dist.Normal(mean, sigma), obs=Y)

    return Pair(cc.NumPyroModel(model), pymc_line())


@form
def a_centred_predictor():
    program = """data { vector[25] x; vector[25] y; } parameters { real centre, b; real<lower=0> sigma; }
    transformed parameters { real a = centre - b * mean(x); }
    model { a ~ normal(0, 5); b ~ normal(0, 5); sigma ~ exponential(1); y ~ normal(centre + b * (x - mean(x)), sigma); }
    """
    return Pair(pymc_line(), cc.StanModel(program, {"x": X, "y": Y}))


def _matrix_pair(rows: int, columns: int) -> Pair:
    y = np.random.default_rng(1).normal(size=(rows, columns)) * 3
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("M", 0, pm.HalfNormal("s", 2), shape=y.shape), 1, observed=y)
    program = f"""data {{ matrix[{rows}, {columns}] y; }} parameters {{ matrix[{columns}, {rows}] M; real<lower=0> s; }}
    model {{ s ~ normal(0, 2); to_vector(M) ~ normal(0, s); to_vector(y) ~ normal(to_vector(M'), 1); }}"""
    return Pair(model, cc.StanModel(program, {"y": y}))


@form
def a_transposed_matrix():
    return _matrix_pair(2, 4)


@form
def a_transposed_square_matrix():
    return _matrix_pair(3, 3)._replace(names={"M": "M.T"})


@form
def labels_in_another_order():
    def counts(labels, y):
        with pm.Model(coords={"colour": labels}) as model:
            pm.Multinomial("y", 30, pm.Dirichlet("p", np.ones(3), dims="colour"), observed=y)
        return model

    return Pair(counts(["red", "green", "blue"], [4, 9, 17]), counts(["blue", "red", "green"], [17, 4, 9]))


@form
def a_correlation_matrix():
    y = np.random.default_rng(2).multivariate_normal(np.zeros(3), 0.5 + 0.5 * np.eye(3), 20)

    def model():
        factor = numpyro.sample("L", dist.LKJCholesky(3, 2.0))
        scales = numpyro.sample("sd", dist.HalfNormal(2).expand([3]))
        numpyro.sample("y", dist.MultivariateNormal(jnp.zeros(3), scale_tril=scales[:, None] * factor), obs=y)

    program = """data { array[20] vector[3] y; } parameters { corr_matrix[3] R; vector<lower=0>[3] sd; }
    transformed parameters { matrix[3, 3] L = cholesky_decompose(R); }
    model { R ~ lkj_corr(2); sd ~ normal(0, 2); y ~ multi_normal(zeros_vector(3), quad_form_diag(R, sd)); }"""
    return Pair(cc.NumPyroModel(model), cc.StanModel(program, {"y": y}))


@form
def a_gaussian_process_through_its_factor():
    x = np.linspace(0, 5, 6)
    y = np.sin(x) + np.random.default_rng(3).normal(0, 0.3, 6)
    with pm.Model() as model:
        covariance = pt.exp(-np.abs(x - x[:, None]) / pm.LogNormal("ell", 0, 0.5))
        pm.Normal("y", pm.MvNormal("f", np.zeros(6), covariance), 0.3, observed=y)
    program = """data { array[6] real x; vector[6] y; } parameters { real<lower=0> ell; vector[6] z; }
    transformed parameters { vector[6] f = cholesky_decompose(gp_exponential_cov(x, 1.0, ell)) * z; }
    model { ell ~ lognormal(0, 0.5); z ~ std_normal(); y ~ normal(f, 0.3); }"""
    return Pair(model, cc.StanModel(program, {"x": x, "y": y}))


@form
def two_ode_solvers():
    t = np.linspace(0.5, 5, 10)
    y = 5 / (1 + 9 * np.exp(-1.2 * t)) + np.random.default_rng(4).normal(0, 0.1, 10)

    def model():
        rate = numpyro.sample("r", dist.LogNormal(0, 0.5))
        capacity = numpyro.sample("K", dist.LogNormal(1.5, 0.5))
        curve = odeint(lambda n, _, r, k: r * n * (1 - n / k), jnp.array(0.5), jnp.r_[0, t], rate, capacity)
        numpyro.sample("y", dist.Normal(curve[1:], 0.1), obs=y)

    program = """functions { vector growth(real t, vector n, real r, real K) { return r * n .* (1 - n / K); } }
    data { array[10] real t; vector[10] y; } parameters { real<lower=0> r, K; }
    model { r ~ lognormal(0, 0.5); K ~ lognormal(1.5, 0.5);
      y ~ normal(ode_rk45_tol(growth, [0.5]', 0, t, 1e-5, 1e-5, 1000, r, K)[, 1], 0.1); }"""
    return Pair(cc.StanModel(program, {"t": t, "y": y}), cc.NumPyroModel(model))


@form
def labels_summed_out():
    y = np.random.default_rng(6).normal(np.repeat([-2, 2], [8, 12]))
    with pm.Model() as model:
        label = pm.Bernoulli("label", pm.Beta("w", 2, 2), shape=20)
        pm.Normal("y", pt.where(label, pm.Normal("high", 2, 1), pm.Normal("low", -2, 1)), 1, observed=y)
    program = """data { vector[20] y; } parameters { real<lower=0, upper=1> w; real high, low; }
    model { w ~ beta(2, 2); high ~ normal(2, 1); low ~ normal(-2, 1);
      for (each in y) target += log_mix(w, normal_lpdf(each | high, 1), normal_lpdf(each | low, 1)); }"""
    return Pair(model, cc.StanModel(program, {"y": y}))


@form
def rates_integrated_out():
    y = np.random.default_rng(7).negative_binomial(3, 0.3, 15)
    with pm.Model() as model:
        shape = pm.Gamma("shape", 4, 1)
        pm.Poisson("y", pm.Gamma("rate", shape, shape / pm.HalfNormal("mu", 10), shape=15), observed=y)

    def marginal():
        shape = numpyro.sample("shape", dist.Gamma(4, 1))
        numpyro.sample("y", dist.NegativeBinomial2(numpyro.sample("mu", dist.HalfNormal(10)), shape), obs=y)

    return Pair(cc.NumPyroModel(marginal), model)


@form
def a_discrete_variable_in_both():
    y = np.random.default_rng(8).poisson(np.repeat([6, 2], [7, 9]))

    def change_point(rewritten: bool):
        with pm.Model() as model:
            is_early = np.arange(16) < pm.DiscreteUniform("change", 1, 15)
            early, late = pm.Exponential("rate", 0.2, shape=2)
            pm.Poisson(
                "y", late + (early - late) * is_early if rewritten else pt.where(is_early, early, late), observed=y
            )
        return model

    return Pair(change_point(False), change_point(True))


@form
def data_in_single_precision():
    def model(x, y):
        mean = numpyro.sample("a", dist.Normal(0, 5)) + numpyro.sample("b", dist.Normal(0, 5)) * x
        numpyro.sample("y", dist.Normal(mean, numpyro.sample("sigma", dist.Exponential(1))), obs=y)

    return Pair(pymc_line(), cc.NumPyroModel(model, X.astype("float32"), Y.astype("float32")))


@form
def a_bare_function():
    def log_density(position):
        a, b, log_sigma = position
        residuals = (Y - a - b * X) / np.exp(log_sigma)
        return -(a**2 + b**2) / 50 - np.exp(log_sigma) - 24 * log_sigma - residuals @ residuals / 2

    return Pair(pymc_line(), cc.LogDensity(log_density, ["a", "b", "log_sigma"]), {"sigma": "exp(log_sigma)"})
