"""Simulated hierarchies that are not linear in their effects, or whose priors are far from normal."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import integrate
from scipy.special import expit

from tests.models.simulated import registering

MODELS: dict[str, Callable[[np.random.Generator], None]] = {}
ORDERED = pm.distributions.transforms.ordered
nonlinear = partial(registering, MODELS)


def build(name: str, seed: int = 0, **options: object) -> pm.Model:
    with pm.Model() as model:
        MODELS[name](np.random.default_rng(seed), **options)
    return model


# Psychometrics.


@nonlinear(
    small={"people": 300, "items": 25},
    large={"people": 1_000, "items": 50},
    pooled={"people": 200, "items": 20, "pooled": True},
)
def items(rng, people, items, pooled=False):
    """Two-parameter logistic item responses."""
    gaps = rng.normal(size=(people, 1)) - rng.normal(size=items)
    is_right = rng.logistic(size=(people, items)) < rng.lognormal(0, 0.3, items) * gaps
    if pooled:
        slope = pm.LogNormal("slope", 0, pm.HalfNormal("slope_sd", 1), shape=items)
        difficulty = pm.Normal("difficulty", pm.Normal("mean", 0, 3), pm.HalfNormal("sd", 2), shape=items)
    else:
        slope = pm.LogNormal("slope", 0, 0.5, shape=items)
        difficulty = pm.Normal("difficulty", 0, 2, shape=items)
    ability = pm.Normal("ability", shape=people)
    pm.Bernoulli("y", logit_p=slope * (ability[:, None] - difficulty), observed=is_right)


@nonlinear(small={"people": 200, "items": 10}, large={"people": 1_000, "items": 50})
def graded(rng, people, items, grades=4):
    """Samejima's graded responses."""
    true_cuts = np.linspace(-1.3, 1.3, grades - 1) + rng.normal(0, 0.5, (items, 1))
    latent = rng.lognormal(0.2, 0.3, items) * rng.normal(size=(people, 1)) + rng.logistic(size=(people, items))
    answers = (latent[..., None] > true_cuts).sum(axis=2)
    centres = np.linspace(-1, 1, grades - 1)
    cuts = pm.Normal("cuts", centres, 2, shape=(items, grades - 1), transform=ORDERED)
    eta = pm.LogNormal("slope", 0, 0.5, shape=items) * pm.Normal("ability", shape=people)[:, None]
    pm.OrderedLogistic("y", eta=eta, cutpoints=cuts, observed=answers, compute_p=False)


# Sparse regression.


def sparse_coefficients(prior: str, columns: int, global_scale):
    if prior == "lasso":
        return pm.Laplace("b", 0, pm.HalfNormal("scale", 1), shape=columns)
    if prior == "horseshoe":
        scales = pm.HalfCauchy("tau", global_scale) * pm.HalfCauchy("local", 1, shape=columns)
    else:
        unbounded = pm.HalfStudentT("tau", 2, global_scale) * pm.HalfStudentT("local", 3, shape=columns)
        slab = pm.InverseGamma("slab", 2, 8)
        scales = unbounded * pt.sqrt(slab / (slab + unbounded**2))
    return pm.Deterministic("b", scales * pm.Normal("z", shape=columns))


@nonlinear(
    horseshoe={"prior": "horseshoe"},
    regularised={"prior": "regularised"},
    lasso={"prior": "lasso"},
    horseshoe_small={"prior": "horseshoe", "columns": 20, "rows": 80},
    logistic={"prior": "regularised", "columns": 30, "is_binary": True},
)
def sparse(rng, prior, columns=100, rows=300, is_binary=False):
    x = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    truth = x[:, :5] @ [1.5, -1, 0.6, 0.3, 0.15]
    eta = pm.Normal("a", 0, 3) + x @ sparse_coefficients(prior, columns, 0.02)
    if is_binary:
        pm.Bernoulli("y", logit_p=eta, observed=rng.logistic(size=rows) < truth)
    else:
        pm.Normal("y", eta, pm.HalfNormal("sigma", 2), observed=truth + rng.normal(size=rows))


# Nonlinear mixed models.


@nonlinear(noncentred={"centred": False}, centred={"centred": True})
def doses(rng, centred, patients=12):
    """One compartment with first-order absorption, after a single oral dose."""
    hours = np.array([0.3, 0.6, 1, 2, 3.5, 5, 7, 9, 12, 24])
    typical = np.log([1.4, 0.04, 0.45])

    def log_level(logs, xp):
        absorption, clearance, volume = (xp.exp(logs[:, k : k + 1]) for k in range(3))
        elimination = clearance / volume
        rise_and_fall = xp.exp(-elimination * hours) - xp.exp(-absorption * hours)
        return xp.log(4.5 * absorption * rise_and_fall / (volume * (absorption - elimination)))

    levels = rng.lognormal(log_level(rng.normal(typical, [0.6, 0.25, 0.15], (patients, 3)), np), 0.15)
    mean = pm.Normal("mean", typical, 0.5)
    sds = pm.HalfNormal("sds", 0.5, shape=3)
    if centred:
        logs = pm.Normal("logs", mean, sds, shape=(patients, 3))
    else:
        logs = mean + sds * pm.Normal("z", shape=(patients, 3))
    pm.LogNormal("y", log_level(logs, pt), pm.HalfNormal("sigma", 0.5), observed=levels)


@nonlinear()
def growth(rng, plants=30):
    """Logistic growth curves, each with its own height and midpoint."""
    days = np.linspace(1, 16, 8)
    true_curves = rng.lognormal(5, 0.2, (plants, 1)) * expit((days - rng.normal(7, 1, (plants, 1))) / 2.5)
    log_heights = pm.Normal("log_heights", pm.Normal("height", 5, 1), pm.HalfNormal("height_sd", 1), shape=plants)
    midpoints = pm.Normal("midpoint", 8, 4) + pm.HalfNormal("midpoint_sd", 2) * pm.Normal("z", shape=plants)
    curves = pt.exp(log_heights)[:, None] * pt.sigmoid((days - midpoints[:, None]) / pm.LogNormal("pace", 1, 1))
    pm.Normal("y", curves, pm.HalfNormal("sigma", 20), observed=rng.normal(true_curves, 7))


@nonlinear()
def marketing(rng, weeks=130, channels=5, lags=6):
    """Geometric carry-over, and then Michaelis-Menten saturation, in each channel."""
    spend = rng.gamma(1.5, 0.3, (weeks + lags, channels)) * (rng.random((weeks + lags, channels)) < 0.75)
    earlier = np.stack([spend[lags - lag : lags - lag + weeks] for lag in range(lags)])
    ages = np.arange(lags)[:, None, None]
    season = np.column_stack([np.sin(np.arange(weeks) * np.pi / 26), np.cos(np.arange(weeks) * np.pi / 26)])

    def responses(retention, half_point):
        stock = (retention**ages * earlier).sum(axis=0) / (retention**ages).sum(axis=0)
        return stock / (stock + half_point)

    true_responses = responses(rng.uniform(0.1, 0.7, channels), rng.uniform(0.3, 1, channels))
    sales = 1 + true_responses @ rng.uniform(0.1, 0.8, channels) + season @ [0.1, 0.05] + rng.normal(0, 0.05, weeks)
    saturated = responses(pm.Beta("retention", 1, 3, shape=channels), pm.Gamma("half_point", 3, 4, shape=channels))
    baseline = pm.Normal("base", 1, 1) + season @ pm.Normal("season", 0, 0.5, shape=2)
    mean = baseline + saturated @ pm.HalfNormal("size", 1, shape=channels)
    pm.Normal("y", mean, pm.HalfNormal("sigma", 0.5), observed=sales)


# Ecology.


@nonlinear()
def recaptures(rng, animals=120, occasions=6, added=200):
    """A closed population, with a chance of capture for each animal, and with rows of zeros added for the unseen."""
    captures = rng.binomial(occasions, expit(rng.normal(-0.8, 0.9, animals)))
    captures = np.r_[captures[captures > 0], np.zeros(added, dtype=int)]
    logits = pm.Normal("mean", 0, 1.5) + pm.HalfNormal("sd", 1.5) * pm.Normal("z", shape=captures.size)
    pm.ZeroInflatedBinomial("y", psi=pm.Beta("share", 1, 1), n=occasions, p=pt.sigmoid(logits), observed=captures)


@nonlinear()
def occupancy(rng, species=25, sites=40, visits=4):
    """Each species has its own chances of being present at a site and of being seen on a visit."""
    is_present = rng.random((species, sites)) < expit(rng.normal(0, 1, (species, 1)))
    sightings = is_present * rng.binomial(visits, expit(rng.normal(-0.5, 0.8, (species, 1))), (species, sites))
    means = pm.Normal("means", 0, 1.5, shape=2)
    chances = pt.sigmoid(means + pm.HalfNormal("sds", 1.5, shape=2) * pm.Normal("z", shape=(species, 2)))
    pm.ZeroInflatedBinomial("y", psi=chances[:, :1], n=visits, p=chances[:, 1:], observed=sightings)


# Dynamics.


@nonlinear()
def predators(rng, years=20):
    """The equations of Lotka and Volterra, with unknown rates and starting numbers."""

    def slopes(state, _, rates):
        return [state[0] * (rates[0] - rates[1] * state[1]), state[1] * (rates[3] * state[0] - rates[2])]

    times = np.arange(1, years + 1)
    true_numbers = integrate.odeint(slopes, [30, 5], np.r_[0, times], args=([0.55, 0.028, 0.8, 0.024],))[1:]
    rates = pm.LogNormal("rates", np.log([0.6, 0.03, 0.8, 0.03]), 0.3)
    first = pm.LogNormal("first", np.log([30, 5]), 0.3)
    numbers = pm.ode.DifferentialEquation(slopes, times, n_states=2, n_theta=4, t0=0)(y0=first, theta=rates)
    counts = rng.lognormal(np.log(true_numbers), 0.2)
    pm.LogNormal("y", pt.log(numbers), pm.HalfNormal("sigma", 0.5, shape=2), observed=counts)


@nonlinear()
def regimes(rng, steps=200):
    """A hidden Markov model, summed by the forward algorithm in a `scan`."""
    values = rng.normal(3 * (np.cumsum(rng.random(steps) < 0.1) % 2), 1)
    means = pm.Normal("means", [0, 2], 3, transform=ORDERED)
    log_moves = pt.log(pm.Dirichlet("moves", 1 + 3 * np.eye(2)))
    log_emissions = pm.logp(pm.Normal.dist(means, pm.HalfNormal("sds", 2, shape=2)), values[:, None])
    forward = pytensor.scan(
        lambda emission, before, moves: emission + pt.logsumexp(before[:, None] + moves, axis=0),
        sequences=[log_emissions[1:]],
        outputs_info=[log_emissions[0]],
        non_sequences=[log_moves],
        return_updates=False,
    )
    pm.Potential("y", pt.logsumexp(forward[-1]))


@nonlinear()
def population(rng, years=40):
    """Ricker's growth with shocks, in a `scan`, and Poisson counts."""

    def grown(shock, before, rate, capacity, xp):
        return before + rate * (1 - xp.exp(before - capacity)) + shock

    true_logs = [2.5]
    for shock in rng.normal(0, 0.15, years):
        true_logs.append(grown(shock, true_logs[-1], 0.4, 4, np))
    logs = pytensor.scan(
        partial(grown, xp=pt),
        sequences=[pm.HalfNormal("sd", 0.3) * pm.Normal("z", shape=years)],
        outputs_info=[pm.Normal("first", 2.5, 0.5)],
        non_sequences=[pm.LogNormal("rate", -1, 0.4), pm.Normal("capacity", 4, 0.5)],
        return_updates=False,
    )
    pm.Poisson("y", pt.exp(logs), observed=rng.poisson(np.exp(true_logs[1:])))


# Smooths and crossed effects.


@nonlinear()
def two_smooths(rng, rows=200, knots=(20, 10)):
    """Penalised splines for both the mean and the log sd."""
    x = np.sort(rng.random(rows))

    def smooth(name, count):
        hats = np.maximum(1 - np.abs(x[:, None] * (count - 1) - np.arange(count)), 0)
        steps = pm.HalfStudentT(f"{name}_sd", 3, 1) * pm.Normal(f"{name}_steps", shape=count)
        return pm.Normal(name, 0, 3) + hats @ pt.cumsum(steps)

    values = rng.normal(2 * np.sin(9 * x) * x, np.exp(2 * np.sin(3 * x) - 2.5))
    pm.Normal("y", smooth("mean", knots[0]), pt.exp(smooth("log_sd", knots[1])), observed=values)


@nonlinear()
def poll(rng, rows=10_000, sizes=(50, 16, 5, 4, 4)):
    """A logistic model with several crossed effects, as in a survey that is weighted to a census."""
    x = rng.integers(2, size=(rows, 3))
    truth = x @ [0.3, -1, 0.2]
    eta = pm.Normal("a", 0, 2) + x @ pm.Normal("b", 0, 2, shape=3)
    for number, size in enumerate(sizes):
        group = rng.integers(size, size=rows)
        truth = truth + rng.normal(0, 0.3, size)[group]
        eta = eta + pm.Normal(f"u{number}", 0, pm.HalfNormal(f"sd{number}", 1), shape=size)[group]
    pm.Bernoulli("y", logit_p=eta, observed=rng.logistic(size=rows) < truth)
