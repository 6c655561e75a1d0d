"""Models that look easier than they are. Each must end in the right answer or a refusal."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from tests.models.truths.gaussian import indicators, linear, log_normal
from tests.models.truths.quadrature import enumerated, integrate, total
from tests.models.truths.truth import known, piecewise
from tests.models.zoo import priors
from tests.models.zoo.family import family

KIND = "traps"


@family(KIND, "kink", "bound", "step", "wide-t", expect="either")
def distant(rng, variant):
    """Gaussian wherever the prior has mass, but not where the data pull it."""
    y = rng.normal(40, 1, 9)
    centre = y.sum() / (9 + 1 / 9)
    edge = centre + 0.2
    with pm.Model() as model:
        mu = pm.StudentT("mu", nu=1e4, sigma=3) if variant == "wide-t" else pm.Normal("mu", 0, 3)
        pm.Normal("y", pt.minimum(mu, edge) if variant == "kink" else mu, 1, observed=y)
        if variant in ("bound", "step"):
            pm.Potential("beyond", pt.switch(mu > edge, -np.inf if variant == "bound" else -2.0, 0))

    def joint(mu):
        prior = stats.t.logpdf(mu, 1e4, 0, 3) if variant == "wide-t" else log_normal(mu, 0, 3)
        beyond = np.where(mu > edge, {"bound": -np.inf, "step": -2}.get(variant, 0), 0)
        return prior + beyond + total(log_normal(y, np.minimum(mu, edge) if variant == "kink" else mu, 1))

    return model, lambda: piecewise("mu", joint, [centre - 5, edge, centre + 8])


@family(KIND, expect="either")
def wide_student_likelihood(rng):
    """Near zero, a t of scale 1000 is as good as a normal."""
    y, prior = 1000 * np.r_[rng.normal(size=4), 9], priors.normal(0, 5000)
    with pm.Model() as model:
        pm.StudentT("y", nu=4, mu=prior("mu"), sigma=1000, observed=y)
    return model, lambda: integrate(lambda mu: total(stats.t.logpdf(y, 4, mu, 1000)), {"mu": prior})


@family(KIND, "small", "far", "narrow", "lifted", expect="either")
def hidden_mode(rng, variant):
    """A prior of two normals. In "lifted", the data give half the mass to one that has 1% of the prior."""
    weight, mean, sd, y, noise = {
        "small": (0.002, 12, 1, 6, 10),
        "far": (0.3, 1000, 1, 500, 1000),
        "narrow": (0.05, 2.5, 0.002, 1, 3),
        "lifted": (0.01, 30, 0.5, 19, 5),
    }[variant]
    w, means, sds = np.array([1 - weight, weight]), np.array([0, mean]), np.array([1, sd])
    with pm.Model() as model:
        pm.Normal("y", pm.NormalMixture("x", w, means, sds), noise, observed=y)
    variance = 1 / (sds**-2.0 + noise**-2.0)
    parts = stats.norm(variance * (means / sds**2 + y / noise**2), np.sqrt(variance))

    def truth():
        found = enumerated(np.log(w) + log_normal(y, means, np.hypot(sds, noise)), {"x": parts}, {})
        return found | {"x": found["x"]._replace(points=parts.ppf([[0.02], [0.3], [0.5], [0.7], [0.98]]).ravel())}

    return model, truth


@family(KIND, "plateau", "log-tau", "separated", "collinear", "one-row", expect="refusal")
def improper(rng, variant):
    with pm.Model() as model:
        if variant == "plateau":
            # However far mu goes, the outlier component explains the data, some 60 nats below the peak.
            parts = [pm.Normal.dist(pm.Flat("mu"), 1), pm.Normal.dist(0, 10)]
            pm.Mixture("y", [0.9, 0.1], parts, observed=rng.normal(2, 1, 15))
        elif variant == "log-tau":
            # The likelihood stays above zero as tau vanishes, though far below its peak.
            theta = pm.Normal("theta", pm.Normal("mu", 0, 10), pt.exp(pm.Flat("log_tau")), shape=8)
            pm.Normal("y", theta, 1, observed=np.linspace(-6, 6, 8))
        elif variant == "separated":
            x = np.linspace(-1, 1, 10)
            pm.Bernoulli("y", logit_p=pm.Flat("b") * x, observed=x > 0)
        elif variant == "collinear":
            pm.Normal("y", pm.Flat("a") + pm.Flat("b"), pm.HalfNormal("sigma"), observed=rng.normal(size=10))
        else:
            pm.Normal("y", 0, pm.HalfFlat("sigma"), observed=[1.3])
    return model, None


@family(KIND, "student", "variance", "cauchy", expect="either")
def missing_moments(rng, variant):
    y = rng.normal(size=3)
    squares = np.sum((y - y.mean()) ** 2)
    with pm.Model() as model:
        if variant == "student":
            pm.Normal("y", pm.Flat("x"), pt.exp(pm.Flat("log_sigma")), observed=y)
        elif variant == "variance":
            pm.Normal("y", 0, pt.sqrt(pm.InverseGamma("x", 1, 1)), observed=y[:1])
        else:
            pm.HalfCauchy("x", 2)
    exact, log_evidence = {
        "student": (stats.t(2, y.mean(), np.sqrt(squares / 6)), None),
        "variance": (stats.invgamma(1.5, scale=1 + y[0] ** 2 / 2), stats.t.logpdf(y[0], 2)),
        "cauchy": (stats.halfcauchy(scale=2), 0.0),
    }[variant]
    return model, lambda: known({"x": exact}, log_evidence)


@family(KIND, expect="either")
def two_groups_and_a_half_cauchy(rng):
    """The posterior of tau falls as tau⁻³, so it has a mean and no sd."""
    y, spread = np.array([-1.0, 2.0]), priors.half_cauchy(1)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("theta", pm.Flat("mu"), spread("tau"), shape=2), 1, observed=y)

    def truth():
        found = integrate(lambda tau: log_normal(3, 0, np.sqrt(2 + 2 * tau**2)), {"tau": spread})
        return (found | {"tau": found["tau"]._replace(sd=np.inf)}).improper_prior()

    return model, truth


@family(KIND, "half-normal", "vague-gamma", expect="either")
def vanishing_tau(rng, variant):
    """Centred effects of groups that do not differ, whose CDFs are nearly steps at zero."""
    g = np.repeat(np.arange(8), 6)
    y = rng.normal(size=len(g))
    y -= 0.9 * (np.bincount(g, y) / 6)[g]
    spread = priors.half_normal(1) if variant == "half-normal" else priors.gamma(0.3, 1)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 5) + pm.Normal("u", 0, spread("tau"), shape=8)[g], 1, observed=y)
    return model, lambda: integrate(
        lambda tau: linear(y, 1, [(1, 5), (indicators(g), tau)], {"mu": 0, "u[0]": 1}), {"tau": spread}
    )


@family(KIND, expect="either")
def lkj_near_one(rng):
    y, sd = rng.multivariate_normal([0, 0], [[1, 29.7], [29.7, 900]], 12, method="cholesky"), priors.exponential(10)
    with pm.Model() as model:
        chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=1, sd_dist=sd.dist(shape=2))
        pm.MvNormal("y", np.zeros(2), chol=chol, observed=y)

    def likelihood(a, b, rho):
        return total(log_normal(y[:, 0], 0, a), log_normal(y[:, 1], rho * b / a * y[:, 0], b * np.sqrt(1 - rho**2)))

    hyper = {"chol_stds[0]": sd, "chol_stds[1]": sd, "chol_corr[0,1]": stats.uniform(-1, 2)}
    return model, lambda: integrate(likelihood, hyper, start=[1, 30, 0.9])


@family(KIND, "prior-near", "flat", expect="either")
def offset_data(rng, variant):
    y, noise = 1e9 + rng.normal(size=12), priors.half_normal(2)
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu") if variant == "flat" else pm.Normal("mu", 1e9, 10), noise("sigma"), observed=y)

    def truth():
        blocks = [(1, np.inf if variant == "flat" else 10)]
        found = integrate(lambda sigma: linear(y - 1e9, sigma, blocks, {"mu": 0}), {"sigma": noise})
        # Floats near 1e9 are 1.2e-7 apart.
        found = replace(found | {"mu": found["mu"].shifted(1e9)}, error=5e-7)
        return found.improper_prior() if variant == "flat" else found

    return model, truth


@family(KIND, "laplace", "uniform", "lasso", expect="either")
def kinked(rng, variant):
    y = rng.uniform(0, 3, 7)
    with pm.Model() as model:
        if variant == "laplace":
            pm.Laplace("y", pm.Normal("x", 0, 5), 1, observed=y)
        elif variant == "uniform":
            pm.Uniform("y", 0, pm.HalfNormal("x", 5), observed=y)
        else:
            pm.Normal("y", pm.Laplace("x", 0, 0.3), 3, observed=y)
    joint, breaks = {
        "laplace": (lambda x: log_normal(x, 0, 5) + total(stats.laplace.logpdf(y, x)), [-6, *np.sort(y), 9]),
        "uniform": (lambda x: stats.halfnorm.logpdf(x, 0, 5) - 7 * np.log(x), [y.max(), 6, 40]),
        "lasso": (lambda x: stats.laplace.logpdf(x, 0, 0.3) + total(log_normal(y, x, 3)), [-8, 0, 8]),
    }[variant]
    return model, lambda: piecewise("x", joint, breaks)


@family(KIND, "logistic", "horseshoe", "labels", expect="refusal")
def too_many(rng, variant):
    """No truth is known for these, so only a refusal can be called right."""
    x = rng.normal(size=(60, 30))
    with pm.Model() as model:
        if variant == "logistic":
            pm.Bernoulli("y", logit_p=x @ pm.Normal("w", shape=30), observed=rng.random(60) < special.expit(x[:, 0]))
        elif variant == "horseshoe":
            w = pm.Normal("w", 0, pm.HalfCauchy("tau", 1) * pm.HalfCauchy("local", 1, shape=30))
            pm.Normal("y", x @ w, 1, observed=rng.normal(x[:, 0]))
        else:
            w = pm.Bernoulli("included", 0.5, shape=30) * pm.Normal("w", shape=30)
            pm.Normal("y", x @ w, 1, observed=rng.normal(x[:, 0]))
    return model, None
