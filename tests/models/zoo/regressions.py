"""Normal regressions and Gaussian processes."""

import numpy as np
import pymc as pm
from scipy import stats

from tests.models.truths.gaussian import linear, log_mvnormal
from tests.models.truths.quadrature import integrate
from tests.models.truths.truth import known
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import Flat, any_scale, between, whole

KIND = "regressions"
GP = "Gaussian processes"


@family(KIND, seeds=10)
def line(rng):
    """An uncentred predictor, through `pm.Data`, with the fitted values as a Deterministic."""
    n, unit = whole(rng, 6, 60), between(rng, 1e-3, 1e4)
    x = rng.normal(between(rng, 1, 2000), 3, n)
    y = unit * rng.normal(2 + 0.05 * x, 1)
    noise, wide = any_scale(rng, unit), unit * between(rng, 10, 1000)
    with pm.Model(coords={"row": range(n)}) as model:
        a, b = pm.Normal("a", 0, wide), pm.Normal("b", 0, unit)
        fitted = pm.Deterministic("fitted", a + b * pm.Data("x", x, dims="row"), dims="row")
        pm.Normal("y", fitted, noise("sigma"), observed=pm.Data("seen", y, dims="row"), dims="row")

    def given(sigma):
        log, coefficients = linear(y, sigma, [(1, wide), (x, unit)], {"a": 0, "b": 1})
        # In these terms the fit at the first row is the sum of both coefficients.
        return log, coefficients | linear(y, sigma, [(1, wide), (x / x[0], unit * abs(x[0]))], {"fitted[0]": (0, 1)})[1]

    return model, lambda: integrate(given, {"sigma": noise})


@family(KIND, seeds=6)
def flat_regression(rng):
    """Flat in the coefficients and in log sigma, which gives Student t marginals."""
    p, df = whole(rng, 2, 6), whole(rng, 5, 30)
    x = np.column_stack([np.ones(p + df), rng.normal(between(rng, 1, 300), 2, (p + df, p - 1))])
    y = between(rng, 0.01, 100) * rng.normal(x @ rng.normal(size=p))
    with pm.Model() as model:
        sigma = pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma")))
        pm.Normal("y", pm.math.dot(x, pm.Flat("beta", shape=p)), sigma, observed=y)

    def truth():
        fit, (squares,), *_ = np.linalg.lstsq(x, y)
        errors = np.linalg.norm(np.linalg.pinv(x), axis=1) * np.sqrt(squares / df)
        found = known({f"beta[{i}]": stats.t(df, fit[i], errors[i]) for i in range(p)}, None)
        variance = known({"v": stats.invgamma(df / 2, scale=squares / 2)}, None)["v"]
        log_sigma = variance.through(lambda v: np.log(v) / 2, lambda s: np.exp(2 * s))
        return found | {"sigma": variance.through(np.sqrt, np.square), "log_sigma": log_sigma}

    return model, truth


@family(KIND)
def hundred_coefficients(rng):
    x = rng.normal(5, 1, (150, 100))
    y, noise = rng.normal(x @ rng.normal(0, 0.5, 100), 2), any_scale(rng, 2)
    with pm.Model(coords={"feature": [f"x{i}" for i in range(100)]}) as model:
        pm.Normal("y", pm.Normal("a", 0, 20) + x @ pm.Normal("w", dims="feature"), noise("sigma"), observed=y)
    show = {"a": 0, "w[x0]": 1, "w[x57]": 58, "w[x99]": 100}
    return model, lambda: integrate(lambda sigma: linear(y, sigma, [(1, 20), (x, 1)], show), {"sigma": noise})


@family(KIND, seeds=6)
def ridge(rng):
    """The coefficients' sd is learned, and the noise is stated as a precision."""
    n, p = whole(rng, 15, 50), whole(rng, 3, 14)
    x = rng.normal(size=(n, p))
    y = rng.normal(x @ rng.normal(0, between(rng, 0.1, 2), p))
    spread, precision = any_scale(rng, 1), priors.gamma(between(rng, 0.01, 2), between(rng, 0.01, 2))
    with pm.Model() as model:
        pm.Normal("y", (pm.Normal("w", 0, spread("s"), size=p) * x).sum(axis=1), tau=precision("tau"), observed=y)
    return model, lambda: integrate(
        lambda s, tau: linear(y, tau**-0.5, [(x, s)], {"w[0]": 0, "w[2]": 2}),
        {"s": spread, "tau": precision},
        start=[1, 1],
    )


@family(KIND, seeds=4)
def half_flat_noise(rng):
    n = whole(rng, 8, 30)
    x = rng.uniform(1990, 2020, n)
    y = rng.normal(0.3 * x, 4)
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b") * x, pm.HalfFlat("sigma"), observed=y)
    return model, lambda: integrate(
        lambda sigma: linear(y, sigma, [(1, np.inf), (x, np.inf)], {"a": 0, "b": 1}), {"sigma": Flat(0)}, start=[4]
    ).improper_prior()


@family(KIND, seeds=4)
def exponential_decay(rng):
    """Linear in two parameters given the other two."""
    t, rate, noise = np.linspace(0, 8, whole(rng, 15, 30)), priors.log_normal_prior(0.5, 0.7), any_scale(rng, 0.2)
    y = rng.normal(1 + 4 * np.exp(-0.6 * t), 0.2)
    with pm.Model() as model:
        curve = pm.Normal("floor", 0, 3) + pm.Normal("height", 0, 5) * pm.math.exp(-rate("k") * t)
        pm.Normal("y", curve, noise("sigma"), observed=y)

    def likelihood(k, sigma):
        shape = np.exp(-k * t)
        return log_mvnormal(y, 9 + 25 * shape[:, None] * shape[..., None] + sigma[..., None] ** 2 * np.eye(len(t)))

    return model, lambda: integrate(likelihood, {"k": rate, "sigma": noise})


def _wiggle(rng, n):
    x = np.sort(rng.uniform(0, 10, n))
    return x, rng.normal(1.5 * np.sin(x), 0.3), np.abs(x - x[:, None])


@family(GP, "squared", "matern")
def marginal_gp(rng, variant):
    x, y, gap = _wiggle(rng, whole(rng, 10, 15))
    hyper = {"ell": priors.inverse_gamma(5, 7), "eta": priors.half_normal(2), "sigma": priors.gamma(3, 8)}
    with pm.Model() as model:
        ell, eta, sigma = (prior(name) for name, prior in hyper.items())
        kernel = pm.gp.cov.ExpQuad if variant == "squared" else pm.gp.cov.Matern52
        pm.gp.Marginal(cov_func=eta**2 * kernel(1, ls=ell)).marginal_likelihood("y", x[:, None], y, sigma=sigma)

    def likelihood(ell, eta, sigma):
        r = gap / ell[..., None]
        shape = np.exp(-(r**2) / 2) if variant == "squared" else (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)
        # PyMC adds a jitter of 1e-6.
        return log_mvnormal(y, eta[..., None] ** 2 * shape + (sigma[..., None] ** 2 + 1e-6) * np.eye(len(y)))

    return model, lambda: integrate(likelihood, hyper)


@family(GP, seeds=3)
def latent_gp(rng):
    x, y, gap = _wiggle(rng, whole(rng, 8, 14))
    hyper = {"ell": priors.gamma(4, 3), "eta": any_scale(rng, 1)}
    with pm.Model() as model:
        ell, eta = (prior(name) for name, prior in hyper.items())
        f = pm.gp.Latent(cov_func=eta**2 * pm.gp.cov.Matern32(1, ls=ell)).prior("f", X=x[:, None])
        pm.Normal("y", f, 0.3, observed=y)

    def given(ell, eta):
        r = 3**0.5 * gap / ell[..., None]
        cov = np.nan_to_num(eta[..., None] ** 2 * (1 + r) * np.exp(-r), posinf=0) + 1e-6 * np.eye(len(y))
        variances, directions = np.linalg.eigh(cov)
        root = directions * np.sqrt(np.abs(variances))[:, None]
        return linear(y, 0.3, [(np.eye(len(y)), root)], {"f[0]": 0, "f[5]": 5})

    return model, lambda: integrate(given, hyper)
