"""A scale that the data hardly keep from zero, or from growing, with the effects that it governs."""

import numpy as np
import pymc as pm
from scipy import stats

from tests.models.weighted_hunt import parts
from tests.models.weighted_hunt.parts import PRIORS, one_of, regression
from tests.models.weighted_hunt.truth import (
    DRAWS,
    Truth,
    family,
    hierarchy,
    line,
    middles,
    on_a_grid,
    rotation,
    stratified,
)

_SCALE_PRIORS = (
    (lambda name: pm.HalfNormal(name, 1), stats.halfnorm()),
    (lambda name: pm.Exponential(name, 1), stats.expon()),
    (lambda name: pm.LogNormal(name, -1, 1.2), stats.lognorm(1.2, scale=np.exp(-1))),
)


def _funnel(rng, suffix: str, prior: parts.Prior, size: int, turn: np.ndarray | None = None) -> Truth:
    """Centred or not. The likelihood sees the effects, or a rotation of them."""
    likelihood = one_of(rng, parts.poisson, parts.binomial, parts.waiting)
    likelihood = likelihood(rng, rng.normal(0, one_of(rng, 0.05, 0.4, 1.0), size))
    scale_variable, scale_prior = one_of(rng, *_SCALE_PRIORS)
    scale = scale_variable(f"tau{suffix}")
    is_centred = rng.random() < 0.5
    effects = prior.variable(f"u{suffix}", 0, scale if is_centred else 1, size)
    effects = effects if is_centred else scale * effects
    likelihood.observe(f"y{suffix}", effects if turn is None else turn @ effects)
    edges = line(0, 1, 200, 1200)
    values = middles(edges)
    log_prior = prior.standard.logpdf(values)
    tau, standard, log_evidence = hierarchy(
        rng,
        np.geomspace(1e-5, 15, 701),
        scale_prior.logpdf,
        edges,
        lambda tau: log_prior + likelihood.logs(tau * values),
    )
    standard = standard if turn is None else standard @ turn
    return Truth({f"tau{suffix}": tau, f"u{suffix}": standard * tau[:, None] if is_centred else standard}, log_evidence)


@family
def funnel(rng):
    prior = PRIORS[one_of(rng, "normal", "normal", "student", "logistic")]
    return _funnel(rng, "", prior, int(rng.integers(8, 150))) | regression(rng)[1]


@family
def turned_funnel(rng):
    """No effect is independent of the others."""
    size = int(rng.integers(10, 50))
    return _funnel(rng, "", PRIORS["normal"], size, rotation(rng, size))


@family
def several_funnels(rng):
    truth = Truth({}, 0.0)
    for k in range(int(rng.integers(6, 10))):
        truth |= _funnel(rng, str(k), PRIORS["normal"], int(rng.integers(4, 25)))
    return truth


@family
def local_scales(rng):
    """Each effect has a scale of its own, and so a funnel of its own."""
    size = int(rng.integers(5, 14))
    likelihood = one_of(rng, parts.normal, parts.poisson)(rng, rng.normal(0, 1.5, size) * (rng.random(size) < 0.5))
    scales = pm.HalfNormal("scale", 1.5, shape=size)
    likelihood.observe("y", scales * pm.Normal("z", shape=size))
    blocks = []
    for k in range(size):

        def log_density(scale, z, k=k):
            logs = likelihood.logs((scale * z).ravel())[k].reshape(scale.size, z.size)
            return logs + stats.halfnorm.logpdf(scale, scale=1.5) + stats.norm.logpdf(z)

        blocks.append(on_a_grid(rng, [np.linspace(0, 8, 1601), np.linspace(-6, 6, 801)], log_density))
    draws = np.stack([each for each, _ in blocks], axis=1)
    return Truth({"scale": draws[..., 0], "z": draws[..., 1]}, sum(each for _, each in blocks))


@family
def funnel_with_no_data(rng):
    """Neal's funnel, under a chain of scales."""
    size = int(rng.integers(9, 100))
    top_sd = rng.uniform(0.7, 1.5)
    middle = pm.Normal("middle", pm.Normal("top", 0, top_sd), 0.5, shape=3)
    prior = PRIORS[one_of(rng, "normal", "logistic")]
    prior.variable("u", 0, pm.math.exp(middle / 2), (size // 3, 3))
    top = top_sd * stats.norm.ppf(stratified(rng))
    middles_drawn = rng.normal(top[:, None], 0.5, (DRAWS, 3))
    effects = np.exp(middles_drawn / 2)[:, None] * prior.standard.rvs(size=(DRAWS, size // 3, 3), random_state=rng)
    return Truth({"top": top, "middle": middles_drawn, "u": effects}, 0.0) | regression(rng)[1]


@family
def few_groups_under_a_wide_scale(rng):
    """The mouth of the funnel: so few groups hardly keep their scale from growing."""
    size = int(rng.integers(5, 9))
    likelihood = parts.poisson(rng, rng.normal(2, 1, size))
    likelihood.observe("y", pm.HalfCauchy("tau", 2) * pm.Normal("z", shape=size))
    edges = line(0, 0.05, 9, 3000)
    values = middles(edges)

    def log_densities(tau):
        return stats.norm.logpdf(values) + likelihood.logs(tau * values)

    tau, z, log_evidence = hierarchy(
        rng, np.geomspace(0.05, 60, 1501), stats.halfcauchy(0, 2).logpdf, edges, log_densities
    )
    return Truth({"tau": tau, "z": z}, log_evidence) | regression(rng)[1]
