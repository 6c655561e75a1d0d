"""Mixtures, and other posteriors with several modes."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from tests.models.truths.gaussian import log_normal
from tests.models.truths.quadrature import integrate, total
from tests.models.truths.truth import Marginal, Truth, blend
from tests.models.zoo import priors
from tests.models.zoo.family import family
from tests.models.zoo.priors import between, whole

KIND = "mixtures and several modes"


def _two_normals(y, w, first, second, sd_first=1.0, sd_second=1.0):
    return total(
        np.log(w * np.exp(log_normal(y, first, sd_first)) + (1 - w) * np.exp(log_normal(y, second, sd_second)))
    )


@family(KIND, seeds=6)
def unequal_modes(rng):
    """Fixed unequal weights, so that swapping the means gives a second, lighter mode."""
    n, w, prior = whole(rng, 15, 40), rng.uniform(0.35, 0.48), priors.normal(0, 4)
    y = rng.normal(np.where(np.arange(n) < w * n, -1, 1) * rng.uniform(1.2, 3))
    with pm.Model() as model:
        pm.NormalMixture("y", w=[w, 1 - w], mu=prior("mu", shape=2), sigma=1, observed=y)
    return model, lambda: integrate(
        lambda a, b: _two_normals(y, w, a, b), {"mu[0]": prior, "mu[1]": prior}, start=[0, 0], sds=[0.8, 0.8]
    )


@family(KIND)
def free_weights(rng):
    y, prior = rng.normal(np.repeat([-1.5, 2], [10, 14])), priors.normal(0, 3)
    with pm.Model() as model:
        pm.Mixture("y", pm.Dirichlet("w", [3, 5]), pm.Normal.dist(prior("mu", shape=2), 1), observed=y)
    hyper = {"w[0]": stats.beta(3, 5), "mu[0]": prior, "mu[1]": prior}
    return model, lambda: integrate(lambda *v: _two_normals(y, *v), hyper, start=[0.4, 0, 0], sds=[0.5, 0.7, 0.7])


@family(KIND, "ordered", "exchangeable")
def five_parameter_mixture(rng, variant):
    """The clusters are so far apart that, within a mode, no row's component is in doubt."""
    low, high = rng.normal(-10, 0.8, 25), rng.normal(10, 1.1, 35)
    mean, sd = priors.normal(0, 10), priors.gamma(8, 8)
    order = {"transform": pm.distributions.transforms.ordered, "initval": [-1, 1]} if variant == "ordered" else {}
    with pm.Model() as model:
        w = pm.Beta("w", 2, 2)
        pm.NormalMixture(
            "y", pt.stack([w, 1 - w]), mean("mu", shape=2, **order), sd("sd", shape=2), observed=np.r_[low, high]
        )

    def cluster(y, i):
        return integrate(lambda mu, s: total(log_normal(y, mu, s)), {f"mu[{i}]": mean, f"sd[{i}]": sd})

    def truth():
        weight = integrate(lambda w: 25 * np.log(w) + 35 * np.log1p(-w), {"w": stats.beta(2, 2)})
        parts = weight, cluster(low, 0), cluster(high, 1)
        one = replace(parts[0] | parts[1] | parts[2], log_evidence=sum(part.log_evidence for part in parts))
        if variant == "ordered":
            return one
        both = {f"{v}[{i}]": blend([one[f"{v}[0]"], one[f"{v}[1]"]], [0.5, 0.5]) for v in ("mu", "sd") for i in (0, 1)}
        return replace(one, marginals=both, log_evidence=one.log_evidence + np.log(2))

    return model, truth


@family(KIND, seeds=5)
def zero_inflated(rng):
    n = whole(rng, 15, 60)
    y = rng.poisson(between(rng, 1, 6), n) * (rng.random(n) < 0.7)
    hyper = {"psi": priors.beta(1, 1), "mu": priors.any_scale(rng, 3)}
    with pm.Model() as model:
        pm.ZeroInflatedPoisson("y", **{name: prior(name) for name, prior in hyper.items()}, observed=y)
    return model, lambda: integrate(
        lambda psi, mu: total(np.log(psi * stats.poisson.pmf(y, mu) + (1 - psi) * (y == 0))), hyper
    )


@family(KIND, seeds=5)
def cauchy_location(rng):
    """A mode near each of a few scattered rows."""
    y, prior = rng.normal(0, 8, whole(rng, 2, 6)), priors.normal(0, 15)
    with pm.Model() as model:
        pm.Cauchy("y", prior("mu"), 1, observed=y)
    return model, lambda: integrate(lambda mu: total(stats.cauchy.logpdf(y, mu)), {"mu": prior}, start=[0], sds=[4])


@family(KIND, seeds=4)
def lost_sign(rng):
    y, hyper = rng.normal(between(rng, 0.5, 6), 1, 12), {"x": priors.normal(0.5, 2), "sigma": priors.any_scale(rng, 1)}
    with pm.Model() as model:
        pm.Normal("y", hyper["x"]("x") ** 2, hyper["sigma"]("sigma"), observed=y)

    def side(sign):
        return integrate(
            lambda size, s: total(log_normal(y, size**2, s)) + hyper["x"].logpdf(sign * size),
            hyper | {"x": priors.Flat(0)},
            start=[np.sqrt(abs(y.mean())), 1],
        )

    def truth():
        low, high = side(-1), side(1)
        log_evidence, size = np.logaddexp(low.log_evidence, high.log_evidence), low["x"]
        low |= {"x": Marginal(lambda x: 1 - size.cdf(-x), -size.points, -size.mean, size.sd)}
        shares = np.exp([low.log_evidence - log_evidence, high.log_evidence - log_evidence])
        marginals = {name: blend([low[name], high[name]], shares) for name in hyper}
        return Truth(marginals, log_evidence, max(low.error, high.error))

    return model, truth


@family(KIND, seeds=3)
def frequency(rng):
    """A sinusoid seen at a few times has many aliases."""
    t, prior = np.sort(rng.uniform(0, 10, 6)), priors.uniform(0, 6)
    y = rng.normal(np.sin(2 * t), 0.5)
    with pm.Model() as model:
        pm.Normal("y", pt.sin(prior("omega") * t), 0.5, observed=y)
    return model, lambda: integrate(
        lambda omega: total(log_normal(y, np.sin(omega * t), 0.5)), {"omega": prior}, start=[3], sds=[0.3]
    )
