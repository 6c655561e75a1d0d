"""Normal hierarchies."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from tests.models.truths.gaussian import indicators, linear
from tests.models.truths.quadrature import integrate
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import any_scale, between, whole

KIND = "normal hierarchies"
FORMS = ("centred", "non-centred")


def effects(name, mean, sd, variant, **shape):
    if variant == "centred":
        return pm.Normal(name, mean, sd, **shape)
    return pm.Deterministic(name, mean + sd * pm.Normal(f"{name}_z", **shape), dims=shape.get("dims"))


def grouped(rng, groups, rows):
    """Unbalanced, with every group seen."""
    return np.concatenate([np.arange(groups), rng.integers(groups, size=rows - groups)])


@family(KIND, *FORMS, seeds=10)
def meta_analysis(rng, variant):
    studies, unit = whole(rng, 3, 20), between(rng, 1e-3, 1e3)
    se = unit * rng.uniform(0.4, 2, studies)
    y, spread = rng.normal(rng.normal(unit, unit * between(rng, 0.05, 3), studies), se), any_scale(rng, unit)
    with pm.Model(coords={"study": [f"study {j}" for j in range(studies)]}) as model:
        theta = effects("theta", pm.Normal("mu", 0, 5 * unit), spread("tau"), variant, dims="study")
        pm.Normal("y", theta, se, observed=y)
    show = {"mu": 0, "theta[study 0]": (0, 1), "theta[study 2]": (0, 3)}
    return model, lambda: integrate(
        lambda tau: linear(y, 1, [(1, 5 * unit), (np.eye(studies), tau)], show, se), {"tau": spread}
    )


@family(KIND, *FORMS, seeds=5)
def varying_intercepts(rng, variant):
    groups, unit = whole(rng, 4, 14), between(rng, 0.01, 100)
    g = grouped(rng, groups, groups * whole(rng, 3, 8))
    x = rng.normal(3, 1, len(g))
    y = unit * rng.normal(rng.normal(1, between(rng, 0.1, 2), groups)[g] - 0.7 * x)
    hyper = {"tau": any_scale(rng, unit), "sigma": any_scale(rng, unit)}
    with pm.Model() as model:
        a = effects("a", pm.Normal("mu", 0, 10 * unit), hyper["tau"]("tau"), variant, shape=groups)
        pm.Normal("y", a[pm.Data("g", g)] + pm.Normal("b", 0, 3 * unit) * x, hyper["sigma"]("sigma"), observed=y)
    show = {"mu": 0, "b": 1, "a[0]": (0, 2), "a[3]": (0, 5)}
    return model, lambda: integrate(
        lambda tau, sigma: linear(y, sigma, [(1, 10 * unit), (x, 3 * unit), (indicators(g), tau)], show), hyper
    )


@family(KIND, *FORMS)
def varying_slopes(rng, variant):
    g = grouped(rng, 6, 42)
    x = rng.normal(size=len(g))
    y = rng.normal(rng.normal(1, 1, 6)[g] + rng.normal(0.5, 0.7, 6)[g] * x, 0.5)
    hyper = {"sd_a": priors.exponential(1), "sd_b": priors.half_normal(1), "sigma": priors.half_cauchy(1)}
    with pm.Model(coords={"site": list("ABCDEF")}) as model:
        sd_a, sd_b, sigma = (prior(name) for name, prior in hyper.items())
        a = effects("a", pm.Normal("mu_a", 0, 5), sd_a, variant, dims="site")
        b = effects("b", pm.Normal("mu_b", 0, 5), sd_b, variant, dims="site")
        pm.Normal("y", a[g] + b[g] * x, sigma, observed=y)
    z, show = indicators(g), {"mu_b": 1, "a[A]": (0, 2), "b[F]": (1, 13)}
    return model, lambda: integrate(
        lambda sd_a, sd_b, sigma: linear(y, sigma, [(1, 5), (x, 5), (z, sd_a), (z * x[:, None], sd_b)], show), hyper
    )


@family(KIND, *FORMS, "by-hand")
def correlated_slopes(rng, variant):
    """Four variance parameters; three where the noise is known."""
    groups, sd, noise = 5, priors.gamma(4, 4), priors.half_normal(1)
    g = np.repeat(np.arange(groups), 8)
    x = rng.normal(size=len(g))
    true = rng.multivariate_normal([1, -1], [[1, 0.4], [0.4, 0.7]], groups, method="cholesky")
    y = rng.normal(true[g, 0] + true[g, 1] * x, 0.5)
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 3, shape=2)
        if variant == "by-hand":
            sds, rho = sd("chol_stds", shape=2), pm.Uniform("rho", -1, 1)
            chol = pt.stack([[sds[0], 0], [sds[1] * rho, sds[1] * pt.sqrt(1 - rho**2)]])
        else:
            chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=sd.dist(shape=2))
        if variant == "centred":
            ab = pm.MvNormal("ab", mu, chol=chol, shape=(groups, 2))
        else:
            ab = pm.Deterministic("ab", mu + pt.dot(chol, pm.Normal("z", shape=(2, groups))).T)
        pm.Normal("y", ab[g, 0] + ab[g, 1] * x, noise("sigma") if variant == "non-centred" else 0.5, observed=y)
    design = (indicators(g)[..., None] * np.column_stack([np.ones(len(g)), x])[:, None]).reshape(len(g), -1)

    def given(sd_a, sd_b, rho, sigma=0.5):
        chol = np.hstack([sd_a, 0 * rho, sd_b * rho, sd_b * np.sqrt(1 - rho**2)]).reshape(-1, 2, 2)
        blocks = [(1, 3), (x, 3), (design, np.kron(np.eye(groups), chol))]
        return linear(y, sigma, blocks, {"mu[1]": 1, "ab[0,1]": (1, 3)})

    # In two dimensions LKJ(eta) is Beta(eta, eta) on (-1, 1).
    correlation = {"rho": stats.uniform(-1, 2)} if variant == "by-hand" else {"chol_corr[0,1]": stats.beta(2, 2, -1, 2)}
    # Each marginal takes a grid of its own, which in four dimensions takes minutes.
    hyper = {"chol_stds[0]": sd, "_sd" if variant == "non-centred" else "chol_stds[1]": sd} | correlation
    return model, lambda: integrate(given, hyper | {"_sigma": noise} if variant == "non-centred" else hyper)


@family(KIND, *FORMS)
def nested(rng, variant):
    school = np.repeat(np.arange(4), 2)
    room = grouped(rng, 8, 40)
    y = rng.normal(rng.normal(rng.normal(50, 6, 4)[school], 4)[room], 3)
    hyper = {"sd_school": priors.half_normal(8), "sd_room": priors.exponential(4), "sigma": priors.half_normal(5)}
    with pm.Model() as model:
        sd_school, sd_room, sigma = (prior(name) for name, prior in hyper.items())
        schools = effects("school", pm.Normal("mu", 0, 100), sd_school, variant, shape=4)
        pm.Normal("y", effects("room", schools[school], sd_room, variant, shape=8)[room], sigma, observed=y)
    upper, lower, show = (
        indicators(school[room]),
        indicators(room),
        {"mu": 0, "school[1]": (0, 2), "room[0]": (0, 1, 5)},
    )
    return model, lambda: integrate(
        lambda a, b, sigma: linear(y, sigma, [(1, 100), (upper, a), (lower, b)], show), hyper
    )


@family(KIND, "plain", "zero-sum")
def crossed(rng, variant):
    subject, item = (index.ravel() for index in np.indices((6, 5)))
    y = rng.normal(2 + np.linspace(-2, 2, 6)[subject] + np.linspace(1.5, -1.5, 5)[item], 0.5)
    scale, effect = priors.half_normal(1.5), pm.ZeroSumNormal if variant == "zero-sum" else pm.Normal
    with pm.Model() as model:
        sds = scale("sds", shape=3)
        u, v = effect("u", sigma=sds[0], shape=6), effect("v", sigma=sds[1], shape=5)
        pm.Normal("y", pm.Normal("mu", 0, 5) + u[subject] + v[item], sds[2], observed=y)

    def given(a, b, sigma):
        # A zero-sum normal is a normal less its mean.
        u, v = (s[..., None] * (np.eye(k) - (variant == "zero-sum") / k) for s, k in ((a, 6), (b, 5)))
        return linear(
            y, sigma, [(1, 5), (indicators(subject), u), (indicators(item), v)], {"mu": 0, "u[5]": 6, "v[0]": 7}
        )

    return model, lambda: integrate(given, {f"sds[{i}]": scale for i in range(3)})


@family(KIND, seeds=5)
def zero_sum_anova(rng):
    groups = whole(rng, 3, 9)
    g = grouped(rng, groups, 5 * groups)
    y, hyper = rng.normal(rng.normal(10, 1, groups)[g]), {"tau": any_scale(rng, 1), "sigma": any_scale(rng, 1)}
    with pm.Model(coords={"arm": list("abcdefgh"[:groups])}) as model:
        tau, sigma = (prior(name) for name, prior in hyper.items())
        effect = pm.ZeroSumNormal("effect", sigma=tau, dims="arm")
        pm.Normal("y", pm.Normal("mu", 0, 20) + effect[g], sigma, observed=y)
    centring, show = np.eye(groups) - 1 / groups, {"mu": 0, "effect[a]": 1, f"effect[{'abcdefgh'[groups - 1]}]": groups}
    return model, lambda: integrate(
        lambda tau, sigma: linear(y, sigma, [(1, 20), (indicators(g), tau[..., None] * centring)], show), hyper
    )
