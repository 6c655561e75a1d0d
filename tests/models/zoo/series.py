"""Time series and change points."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import signal, special, stats

from tests.models.truths.gaussian import Normal, linear, log_normal
from tests.models.truths.quadrature import enumerated, integrate, total
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import any_scale, between, whole

KIND = "time series"
CHANGE = "change points"


@family(KIND, "lags", "pm-ar", seeds=4)
def autoregression(rng, variant):
    order, unit = whole(rng, 1, 5), between(rng, 0.1, 10)
    y = signal.lfilter([1], [1, -0.6, 0.2], rng.normal(0.3, unit, whole(rng, 25, 80)))
    lags = np.column_stack([np.ones(len(y) - order), *(y[order - k : -k] for k in range(1, order + 1))])
    noise = any_scale(rng, unit)
    with pm.Model() as model:
        rho, sigma = pm.Normal("rho", 0, 1, shape=order + 1), noise("sigma")
        if variant == "lags":
            pm.Normal("y", lags @ rho, sigma, observed=y[order:])
        else:
            pm.AR("y", rho, sigma, constant=True, init_dist=pm.Normal.dist(0, 10, shape=order), observed=y)

    def given(sigma):
        log, rho = linear(y[order:], sigma, [(lags, 1)], {f"rho[{k}]": k for k in range(order + 1)})
        return log + (variant == "pm-ar") * log_normal(y[:order], 0, 10).sum(), rho

    return model, lambda: integrate(given, {"sigma": noise})


@family(KIND, seeds=4)
def stationary_ar1(rng):
    y = signal.lfilter([1], [1, -rng.uniform(-0.5, 0.97)], rng.normal(size=whole(rng, 15, 60)))
    hyper = {"phi": priors.uniform(-1, 1), "sigma": any_scale(rng, 1)}
    with pm.Model() as model:
        phi, sigma = (prior(name) for name, prior in hyper.items())
        pm.Normal("first", 0, sigma / pt.sqrt(1 - phi**2), observed=y[0])
        pm.Normal("rest", phi * y[:-1], sigma, observed=y[1:])
    return model, lambda: integrate(
        lambda phi, s: total(log_normal(y[0], 0, s / np.sqrt(1 - phi**2)), log_normal(y[1:], phi * y[:-1], s)), hyper
    )


@family(KIND, "built-in", "cumsum", seeds=2)
def local_level(rng, variant):
    n = whole(rng, 12, 28)
    y = rng.normal(np.cumsum(rng.normal(0, between(rng, 0.3, 1), n)), 0.7)
    hyper = {"step": any_scale(rng, 0.5), "sigma": priors.gamma(3, 4)}
    with pm.Model() as model:
        step, sigma = (prior(name) for name, prior in hyper.items())
        if variant == "built-in":
            level = pm.GaussianRandomWalk("level", sigma=step, init_dist=pm.Normal.dist(0, 5), shape=n)
        else:
            moves = pt.concatenate([[pm.Normal("start", 0, 5)], step * pm.Normal("z", shape=n - 1)])
            level = pm.Deterministic("level", moves.cumsum())
        pm.Normal("y", level, sigma, observed=y)
    show = {f"level[{t}]": range(t + 1) for t in (0, 7, n - 1)}
    return model, lambda: integrate(lambda step, s: linear(y, s, [(1, 5), (np.tri(n)[:, 1:], step)], show), hyper)


@family(KIND)
def arma(rng):
    """ARMA(1, 1), through `scan`."""
    y = signal.lfilter([1, 0.3], [1, -0.5], rng.normal(size=60))
    hyper = {"phi": priors.normal(0, 0.5), "theta": priors.uniform(-1, 1), "sigma": priors.half_normal(2)}
    with pm.Model() as model:
        phi, theta, sigma = (prior(name) for name, prior in hyper.items())
        errors = pytensor.scan(
            lambda now, last, error, phi, theta: now - phi * last - theta * error,
            sequences=[pt.as_tensor(y[1:]), pt.as_tensor(y[:-1])],
            outputs_info=[pt.zeros((), "float64")],
            non_sequences=[phi, theta],
            return_updates=False,
        )
        pm.Potential("likelihood", pm.logp(pm.Normal.dist(0, sigma), errors))

    def likelihood(phi, theta, sigma):
        error, log = 0, 0
        for now, last in zip(y[1:], y[:-1], strict=True):
            error = now - phi * last - theta * error
            log += log_normal(error, 0, sigma)
        return log

    return model, lambda: integrate(likelihood, hyper)


@family(CHANGE, seeds=8)
def poisson_change(rng):
    """After the coal-mining disasters model."""
    years, shape = 1900 + np.arange(whole(rng, 15, 70)), between(rng, 0.7, 3)
    y = rng.poisson(np.where(years <= rng.choice(years[3:-3]), 3, between(rng, 0.5, 3)))
    with pm.Model() as model:
        switch = pm.DiscreteUniform("switch", years[0], years[-1])
        rate = pm.math.switch(switch >= years, pm.Gamma("early", shape, 1), pm.Gamma("late", shape, 1))
        pm.Poisson("y", rate, observed=y)
    a = shape + np.array([y.cumsum(), y.sum() - y.cumsum()])
    b = 1.0 + np.array([years - years[0] + 1, years[-1] - years])
    log = (special.gammaln(a) - a * np.log(b) - special.gammaln(shape)).sum(axis=0) - special.gammaln(y + 1).sum()
    rates = {name: stats.gamma(a[i], scale=1 / b[i]) for i, name in enumerate(("early", "late"))}
    return model, lambda: enumerated(log - np.log(len(y)), rates, {"switch": years})


@family(CHANGE, seeds=4)
def normal_change(rng):
    """Two means and a common unknown sd."""
    n, noise = whole(rng, 12, 35), any_scale(rng, 1)
    t, places = np.arange(n), np.arange(1, n)
    y = rng.normal(np.where(t < n // 3, 0, rng.uniform(0.5, 3)))
    with pm.Model() as model:
        after = (t >= pm.DiscreteUniform("at", 1, n - 1)).astype("int64")
        pm.Normal("y", pm.Normal("mu", 0, 4, shape=2)[after], noise("sigma"), observed=y)

    def given(sigma):
        log, means = -np.log(n - 1) + total(log_normal(y, 0, sigma)), {}
        before = y.cumsum()[:-1]
        for name, count, sums in (("mu[0]", places, before), ("mu[1]", n - places, y.sum() - before)):
            precision = count / sigma**2 + 1 / 16
            means[name] = Normal(sums / sigma**2 / precision, precision**-0.5)
            log = log + (means[name].mean() ** 2 * precision - np.log(16 * precision)) / 2
        return log, means

    return model, lambda: integrate(given, {"sigma": noise}, states={"at": places})


@family(CHANGE, seeds=2)
def non_conjugate_change(rng):
    n, rate = whole(rng, 12, 25), priors.log_normal_prior(2, 1)
    t, places = np.arange(n), np.arange(2, n - 1)
    y = rng.poisson(np.where(t < n // 2, 5, 2))
    with pm.Model() as model:
        at = pm.DiscreteUniform("at", 2, n - 2)
        pm.Poisson("y", pt.where(t < at, rate("early"), rate("late")), observed=y)

    def likelihood(early, late):
        before = y.cumsum()[places - 1]
        log = before * np.log(early) - places * early + (y.sum() - before) * np.log(late) - (n - places) * late
        return log - special.gammaln(y + 1).sum() - np.log(len(places))

    return model, lambda: integrate(likelihood, {"early": rate, "late": rate}, states={"at": places})
