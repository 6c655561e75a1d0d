"""Latent curves, fields and predictors, and variances that change."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import interpolate

from tests.models.truths.gaussian import linear, log_mvnormal, log_normal
from tests.models.truths.quadrature import integrate, total
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import any_scale

KIND = "latent structures"


@family(KIND)
def measurement_error(rng):
    """The slope times a latent predictor."""
    true = rng.normal(0, 2, 15)
    x, y, hyper = (
        rng.normal(true, 0.5),
        rng.normal(1 + 0.8 * true, 0.6),
        {"b": priors.normal(0, 2), "sigma": priors.gamma(3, 5)},
    )
    with pm.Model() as model:
        latent = pm.Normal("latent", 0, 2, shape=15)
        pm.Normal("x", latent, 0.5, observed=x)
        pm.Normal("y", pm.Normal("a", 0, 3) + hyper["b"]("b") * latent, hyper["sigma"]("sigma"), observed=y)
    share = 4 / 4.25

    def likelihood(b, sigma):
        noise = np.sqrt(sigma**2 + b**2 * share * 0.25)
        residual = y - b * share * x
        spread = total(log_normal(residual, residual.mean(1, keepdims=True), noise)) - log_normal(0, 0, noise / 15**0.5)
        return (
            spread
            + log_normal(residual.mean(1, keepdims=True), 0, np.sqrt(9 + noise**2 / 15))
            + log_normal(x, 0, 4.25**0.5).sum()
        )

    return model, lambda: integrate(likelihood, hyper)


@family(KIND)
def penalised_spline(rng):
    x = np.linspace(0, 1, 40)
    basis = interpolate.BSpline.design_matrix(x, np.r_[[0] * 3, np.linspace(0, 1, 8), [1] * 3], 3).toarray()
    y, hyper = rng.normal(np.sin(6 * x), 0.3), {"tau": any_scale(rng, 0.5), "sigma": any_scale(rng, 0.3)}
    with pm.Model() as model:
        w = pm.Deterministic("w", pm.Normal("steps", 0, hyper["tau"]("tau"), shape=10).cumsum())
        pm.Normal(
            "y", pm.Normal("a", 0, 5) + pm.math.dot(np.asfortranarray(basis), w), hyper["sigma"]("sigma"), observed=y
        )
    return model, lambda: integrate(
        lambda tau, s: linear(y, s, [(1, 5), (basis @ np.tri(10), tau)], {"a": 0, "w[6]": range(1, 8)}), hyper
    )


@family(KIND)
def latent_autoregression(rng):
    n, hyper = 20, {"rho": priors.uniform(-1, 1), "step": priors.gamma(3, 3)}
    y = rng.normal(np.cumsum(rng.normal(size=n)) * 0.6, 0.5)
    with pm.Model() as model:
        rho, step = (prior(name) for name, prior in hyper.items())
        pm.Normal("y", pm.AR("x", rho[None], step, init_dist=pm.Normal.dist(0, 2), shape=n), 0.5, observed=y)
    lag = np.subtract.outer(np.arange(n), np.arange(n))

    def given(rho, step):
        root = np.tril(rho[..., None] ** np.abs(lag)) * np.where(np.arange(n), step, 2)[:, None]
        return linear(y, 0.5, [(np.eye(n), root)], {"x[0]": 0, "x[19]": 19})

    return model, lambda: integrate(given, hyper)


@family(KIND)
def garch(rng):
    y = rng.standard_t(5, 60)
    hyper = {"omega": priors.half_normal(1), "alpha": priors.beta(2, 5), "beta": priors.beta(3, 3)}
    with pm.Model() as model:
        omega, alpha, beta = (prior(name) for name, prior in hyper.items())
        pm.GARCH11("y", omega=omega, alpha_1=alpha, beta_1=beta, initial_vol=1.0, observed=y)

    def likelihood(omega, alpha, beta):
        variance, log = 1.0, 0
        for value in y:
            log, variance = log + log_normal(value, 0, np.sqrt(variance)), omega + alpha * value**2 + beta * variance
        return log

    return model, lambda: integrate(likelihood, hyper)


@family(KIND)
def spatial_car(rng):
    n, hyper = 10, {"alpha": priors.beta(2, 2), "tau": priors.gamma(2, 2)}
    ring, y = np.roll(np.eye(n), 1, 0) + np.roll(np.eye(n), -1, 0), rng.normal(np.sin(np.arange(n)), 0.4)
    with pm.Model() as model:
        alpha, tau = (prior(name) for name, prior in hyper.items())
        pm.Normal("y", pm.CAR("phi", np.zeros(n), ring, alpha, tau), 0.4, observed=y)
    values, vectors = np.linalg.eigh(ring)

    def given(alpha, tau):
        return linear(
            y, 0.4, [(np.eye(n), vectors / np.sqrt(tau * np.abs(2 - alpha * values))[:, None])], {"phi[3]": 3}
        )

    def truth():
        # PyMC's CAR leaves out its constants.
        found = integrate(given, hyper)
        return replace(found, log_evidence=found.log_evidence + n / 2 * np.log(np.pi))

    return model, truth


@family(KIND)
def changing_spread(rng):
    x, prior = rng.uniform(0, 2, 30), priors.normal(0, 1)
    y = rng.normal(1 + x, np.exp(-1 + 0.7 * x))
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 3) + pm.Normal("b", 0, 3) * x, pt.exp(prior("c") + prior("d") * x), observed=y)
    return model, lambda: integrate(
        lambda c, d: log_mvnormal(y, 9 + 9 * np.outer(x, x) + np.exp(2 * (c + d * x))[..., None] * np.eye(30)),
        {"c": prior, "d": prior},
        start=[-1, 0.7],
    )


@family(KIND)
def hilbert_space_gp(rng):
    x, hyper = np.linspace(-3, 3, 25), {"ell": priors.inverse_gamma(5, 5), "eta": priors.exponential(1)}
    y = rng.normal(np.sin(1.5 * x), 0.3)
    with pm.Model() as model:
        ell, eta = (prior(name) for name, prior in hyper.items())
        f = pm.gp.HSGP(m=[12], L=[6.0], cov_func=eta**2 * pm.gp.cov.ExpQuad(1, ls=ell)).prior("f", X=x[:, None])
        pm.Normal("y", f, 0.3, observed=y)
    omega = np.pi * np.arange(1, 13) / 12
    basis = np.sin(omega * (x[:, None] + 6)) / 6**0.5

    def given(ell, eta):
        sds = eta * np.sqrt((2 * np.pi) ** 0.5 * ell) * np.exp(-((ell * omega) ** 2) / 4)
        return linear(y, 0.3, [(basis, sds[..., None] * np.eye(12))], {})

    return model, lambda: integrate(given, hyper)
