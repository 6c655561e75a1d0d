"""Traps in which some of the posterior lies where a search from the model's starting point does not lead."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats
from scipy.integrate import cumulative_simpson

from tests.models.truths.gaussian import log_normal
from tests.models.truths.quadrature import enumerated
from tests.models.truths.truth import Marginal, Truth, blend, known, piecewise
from tests.models.zoo.family import family

KIND = "traps"


@family(KIND, "gap", "multinomial", "difference", "far-count")
def hidden_states(rng, variant):
    """Values of a discrete variable that no run of single steps from its start would reach."""
    y = rng.normal(3)
    with pm.Model() as model:
        if variant == "gap":
            values, chances = np.arange(7), np.array([0.4, 0.3, 0, 0, 0, 0.1, 0.2])
            k = pm.Categorical("k", chances)
        elif variant == "multinomial":
            values, chances = np.arange(9), stats.binom.pmf(np.arange(9), 8, 0.5)
            k = pm.Multinomial("k", 8, [0.5, 0.3, 0.2])[0]
        elif variant == "difference":
            values, trials = np.arange(10), np.subtract.outer(np.arange(4, 10), np.arange(5)).ravel()
            chances = stats.binom.pmf(values[:, None], trials, 0.7).mean(axis=1)
            k = pm.Binomial("k", pm.DiscreteUniform("born", 4, 9) - pm.DiscreteUniform("died", 0, 4), 0.7)
        else:
            values = np.arange(700)
            chances = stats.poisson.pmf(values[:, None], [5, 500]) @ [0.99, 0.01]
            k = pm.Mixture("k", [0.99, 0.01], pm.Poisson.dist([5, 500]))
        pm.Normal("y", k, noise := 1000 if variant == "far-count" else 3, observed=y)
    values, chances = values[chances > 0], chances[chances > 0]
    name = "k[0]" if variant == "multinomial" else "k"
    return model, lambda: enumerated(np.log(chances) + log_normal(y, values, noise), {}, {name: values})


@family(KIND, "parent", "gap", "far-count")
def hidden_choices(rng, variant):
    """The same, for many entries that are independent given the rest."""
    y, values = rng.normal(7, 1, 6), np.arange(450)
    with pm.Model() as model:
        if variant == "parent":
            chances = stats.binom.pmf(values, np.arange(2, 13)[:, None], 0.7)
            k = pm.Binomial("k", pm.DiscreteUniform("n", 2, 12), 0.7, shape=6)
        elif variant == "gap":
            chances = np.r_[0.4, 0.3, 0, 0, 0, 0.1, 0.2, np.zeros(443)][None]
            k = pm.Categorical("k", chances[0, :7], shape=6)
        else:
            chances = (stats.poisson.pmf(values[:, None], [3, 300]) @ [0.99, 0.01])[None]
            k = pm.Mixture("k", [0.99, 0.01], pm.Poisson.dist([3, 300]), shape=6)
        pm.Normal("y", k, noise := 500 if variant == "far-count" else 2, observed=y)
    joint = chances[:, None] * stats.norm.pdf(y[:, None], values, noise)
    first = (joint[:, 0] * joint[:, 1:].sum(axis=2).prod(axis=1)[:, None]).mean(axis=0)
    return model, lambda: enumerated(np.log(first[first > 0]), {}, {"k[0]": values[first > 0]})


@family(KIND, "sign", "spike", "conflict", expect="either")
def hidden_effect(rng, variant):
    """Each of six independent effects has a second mode, far from the first or far narrower."""
    with pm.Model() as model:
        if variant == "sign":
            pm.Normal("y", pm.Normal("x", 1, 3, shape=6) ** 2, 0.01, observed=np.full(6, 4.0))
        elif variant == "spike":
            pm.Normal("y", pm.NormalMixture("x", [0.9, 0.1], [0, 1.7], [1, 1e-4], shape=6), 2, observed=np.ones(6))
        else:
            pm.StudentT("y", nu=8, mu=pm.StudentT("x", nu=8, sigma=1, shape=6), sigma=1, observed=np.full(6, 1e4))
    joint, breaks = {
        "sign": (lambda x: log_normal(x, 1, 3) + log_normal(4, x**2, 0.01), [-2.03, -1.97, 1.97, 2.03]),
        "spike": (
            lambda x: np.log(0.9 * stats.norm.pdf(x) + 0.1 * stats.norm.pdf(x, 1.7, 1e-4)) + log_normal(1, x, 2),
            [-8, 1.699, 1.701, 8],
        ),
        "conflict": (
            lambda x: stats.t.logpdf(x, 8) + stats.t.logpdf(1e4 - x, 8),
            [-200, -9, 9, 200, 9_800, 9_991, 10_009, 10_200],
        ),
    }[variant]

    def truth():
        one = piecewise("x[0]", joint, breaks)
        return replace(one, log_evidence=6 * one.log_evidence)

    return model, truth


@family(KIND, expect="refusal")
def improper_effects(rng):
    """However far an effect goes, the outlier component explains its rows."""
    with pm.Model() as model:
        parts = [pm.Normal.dist(pm.Flat("x", shape=6), 1), pm.Normal.dist(0, 10, shape=6)]
        pm.Mixture("y", [0.9, 0.1], parts, observed=rng.normal(1, 1, (25, 6)))
    return model, None


@family(KIND, "censored", "hurdle", expect="refusal")
def point_mass(rng, variant):
    """PyMC's density gives such a prior's atom no weight, so an integral of it is not the posterior."""
    with pm.Model() as model:
        if variant == "censored":
            x = pm.Censored("x", pm.Normal.dist(1), 0, None)
        else:
            x = pm.HurdleGamma("x", 0.7, alpha=3, beta=2, default_transform=None)
        pm.Normal("y", x, observed=rng.normal())
    return model, None


@family(KIND)
def sum_of_conditions(rng):
    """To PyTensor, the sum of two booleans is their `or`."""
    y = rng.normal(1.5)
    with pm.Model() as model:
        k = pm.DiscreteUniform("k", 0, 5)
        pm.Normal("y", pt.gt(k, 1) + pt.gt(k, 3), observed=y)
    values = np.arange(6)
    return model, lambda: enumerated(log_normal(y, values > 1, 1) - np.log(6), {}, {"k": values})


@family(KIND, seeds=4)
def continuous_spike_and_slab(rng):
    """The slab's patch has a notch where the spike's takes over, which may fall between its nodes."""
    y, sds = rng.normal(rng.uniform(0, 0.8), 1, 4), np.array([10 ** rng.uniform(-3.5, -2), 10 ** rng.uniform(0, 1)])
    with pm.Model() as model:
        pm.Normal("y", pm.NormalMixture("b", [0.5, 0.5], [0, 0], sds), 1, observed=y)
    variances = 1 / (y.size + sds**-2)
    parts = [known({"b": stats.norm(v * y.sum(), np.sqrt(v))}, None)["b"] for v in variances]
    evidences = np.array([stats.multivariate_normal(cov=np.eye(y.size) + sd**2).pdf(y) / 2 for sd in sds])
    return model, lambda: Truth({"b": blend(parts, evidences / evidences.sum())}, np.log(evidences.sum()))


@family(KIND, seeds=2)
def n_mixture(rng):
    """Royle's (2004) repeated counts. Where few are seen, the populations are far larger than at the mode."""
    y = rng.binomial(rng.poisson(rng.uniform(3, 20), 4)[:, None], rng.uniform(0.3, 0.7), (4, 3))
    with pm.Model() as model:
        present = pm.Poisson("present", pm.Gamma("rate", 2, 0.2), shape=4, initval=y.max(axis=1) + 2)
        pm.Binomial("y", present[:, None], pm.Beta("p", 2, 2), observed=y)
    n = np.arange(420)

    def truth():
        log_rate, logit = np.linspace(-4, 5.6, 1201), np.linspace(-6, 7, 1201)
        rate, p = np.exp(log_rate), special.expit(logit)
        joint = np.outer(stats.gamma.pdf(rate, 2, scale=5) * rate, stats.beta.pdf(p, 2, 2) * p * (1 - p))
        for row in y:
            joint *= stats.poisson.pmf(n, rate[:, None]) @ stats.binom.pmf(row[:, None, None], n[:, None], p).prod(0)

        def marginal(values, masses):
            below, mean = cumulative_simpson(masses, initial=0) / masses.sum(), np.average(values, weights=masses)
            sd = np.sqrt(np.average((values - mean) ** 2, weights=masses))
            return Marginal(lambda x: np.interp(x, values, below), values[::10], mean, sd)

        cell = (log_rate[1] - log_rate[0]) * (logit[1] - logit[0])
        marginals = {"rate": marginal(rate, joint.sum(axis=1)), "p": marginal(p, joint.sum(axis=0))}
        return Truth(marginals, np.log(joint.sum() * cell), 1e-7)

    return model, truth


@family(KIND, tolerance=5e-3)
def wide_under_narrow(rng):
    """In six dimensions, a tenth of the mass lies around the same centre, and has no peak of its own."""
    sds = np.array([1, rng.uniform(8, 30)])
    with pm.Model() as model:
        pm.Mixture("x", [0.9, 0.1], [pm.MvNormal.dist(np.zeros(6), sd**2 * np.eye(6)) for sd in sds])
    parts = [known({"x": stats.norm(0, sd)}, None)["x"] for sd in sds]
    return model, lambda: Truth({"x[0]": blend(parts, [0.9, 0.1])}, 0.0)
