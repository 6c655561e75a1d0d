"""Simulated models of each kind that a weighted reference is promised for, at the largest promised sizes."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit, ndtr, softmax

MODELS: dict[str, Callable[[np.random.Generator], None]] = {}


def registering(models: dict, **variants: dict) -> Callable:
    """A decorator that adds a model to `models`, once for each named set of options."""

    def register(write: Callable) -> Callable:
        for name, options in (variants or {"": {}}).items():
            models[f"{write.__name__}-{name}".strip("-").replace("_", "-")] = partial(write, **options)
        return write

    return register


simulated = partial(registering, MODELS)


def build(name: str, seed: int = 0, **options: object) -> pm.Model:
    with pm.Model() as model:
        MODELS[name](np.random.default_rng(seed), **options)
    return model


def observe(rng, family: str, truth, eta) -> None:
    """Data simulated at the linear predictor `truth`, and their likelihood at `eta`."""
    if family == "logistic":
        pm.Bernoulli("y", logit_p=eta, observed=rng.random(truth.size) < expit(truth))
    elif family == "probit":
        pm.Bernoulli("y", pm.math.invprobit(eta), observed=rng.random(truth.size) < ndtr(truth))
    elif family == "poisson":
        pm.Poisson("y", pt.exp(eta), observed=rng.poisson(np.exp(truth)))
    elif family == "negative-binomial":
        counts = rng.poisson(np.exp(truth) * rng.gamma(3, 1 / 3, truth.size))
        pm.NegativeBinomial("y", mu=pt.exp(eta), alpha=pm.Exponential("alpha", 0.2), observed=counts)
    elif family == "student":
        noisy = truth + 0.7 * rng.standard_t(4, truth.size)
        pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=eta, sigma=pm.HalfNormal("sigma", 2), observed=noisy)
    elif family == "ordinal":
        ratings = np.digitize(truth + rng.logistic(size=truth.size), [-1.5, -0.3, 0.6, 1.8])
        ordered = pm.distributions.transforms.ordered
        cuts = pm.Normal("cuts", [-1.5, -0.5, 0.5, 1.5], 1.5, transform=ordered)
        pm.OrderedLogistic("y", eta=eta, cutpoints=cuts, observed=ratings, compute_p=False)
    elif family == "weibull":
        times = np.exp(truth) * rng.weibull(1.5, truth.size)
        lifetime = pm.Weibull.dist(pm.Gamma("shape", 2, 1), pt.exp(eta))
        pm.Censored("y", lifetime, lower=None, upper=2.0, observed=np.minimum(times, 2.0))


FAMILIES = ("logistic", "probit", "poisson", "negative-binomial", "student", "ordinal", "weibull")


@simulated(**{family: {"family": family} for family in FAMILIES}, few_rows={"family": "logistic", "rows": 400})
def regression(rng, family, rows=10_000, columns=100):
    x = rng.normal(size=(rows, columns))
    observe(rng, family, x @ rng.normal(0, columns**-0.5, columns), x @ pm.Normal("b", 0, 1, shape=columns))


@simulated()
def multinomial(rng, rows=10_000, columns=33):
    x = rng.normal(size=(rows, columns))
    chances = softmax(x @ rng.normal(0, 0.2, (columns, 4)), axis=1)
    logits = pt.concatenate([pt.zeros((rows, 1)), x @ pm.Normal("b", 0, 1, shape=(columns, 3))], axis=1)
    pm.Categorical("y", logit_p=logits, observed=rng.multinomial(1, chances).argmax(axis=1))


def effects(name: str, count: int, centred: bool):
    sd = pm.HalfNormal(f"{name}_sd", 2)
    return pm.Normal(name, 0, sd, shape=count) if centred else sd * pm.Normal(name, shape=count)


@simulated(
    **{family: {"family": family} for family in FAMILIES},
    centred={"family": "logistic", "centred": True},
    funnel={"family": "logistic", "centred": True, "groups": 12, "rows": 120, "sd": 0.1, "columns": 6},
    all_or_nothing={"family": "logistic", "groups": 200, "rows": 800, "sd": 4.0, "columns": 6},
    many_zeros={"family": "poisson", "centred": True, "rows": 1_500, "sd": 1.5, "mean": -2.5, "columns": 6},
    wide={"family": "logistic", "columns": 100},
)
def intercepts(rng, family, centred=False, groups=500, rows=10_000, sd=0.8, mean=0.0, columns=5):
    x, g = rng.normal(size=(rows, columns)), rng.integers(groups, size=rows)
    truth = mean + x @ rng.normal(0, 0.7 * columns**-0.5, columns) + rng.normal(0, sd, groups)[g]
    fixed = pm.Normal("a", 0, 2.5) + x @ pm.Normal("b", 0, 1, shape=columns)
    observe(rng, family, truth, fixed + effects("u", groups, centred)[g])


@simulated(
    logistic={"family": "logistic"},
    centred={"family": "poisson", "centred": True, "groups": 100, "rows": 1_000},
    three={"family": "logistic", "groups": 60, "rows": 1_200, "size": 3},
    small={"family": "logistic", "groups": 200, "rows": 1_000},
)
def slopes(rng, family, centred=False, groups=500, rows=10_000, size=2):
    x, g = np.column_stack([np.ones(rows), rng.normal(size=(rows, size - 1))]), rng.integers(groups, size=rows)
    truth = rng.multivariate_normal(np.full(size, 0.3), 0.15 + 0.25 * np.eye(size), groups)
    chol, _, _ = pm.LKJCholeskyCov("chol", n=size, eta=2, sd_dist=pm.Exponential.dist(1))
    mean = pm.Normal("mean", 0, 1.5, shape=size)
    if centred:
        b = pm.MvNormal("b", mean, chol=chol, shape=(groups, size))
    else:
        b = mean + (chol @ pm.Normal("z", shape=(size, groups))).T
    observe(rng, family, (truth[g] * x).sum(axis=1), (b[g] * x).sum(axis=1))


@simulated(
    crossed={"nested": False},
    nested={"nested": True},
    sparse={"nested": False, "sizes": (150, 100), "rows": 1_500, "centred": True},
)
def two_factors(rng, nested, sizes=(450, 50), rows=10_000, centred=False):
    first, x = rng.integers(sizes[0], size=rows), rng.normal(size=rows)
    second = first % sizes[1] if nested else rng.integers(sizes[1], size=rows)
    truth = 0.5 * x + rng.normal(0, 0.8, sizes[0])[first] + rng.normal(0, 0.5, sizes[1])[second]
    varying = effects("u", sizes[0], centred)[first] + effects("v", sizes[1], centred)[second]
    observe(rng, "logistic", truth, pm.Normal("a", 0, 2) + pm.Normal("b", 0, 1) * x + varying)


@simulated(
    poisson={"family": "poisson"},
    logistic={"family": "logistic"},
    student={"family": "student", "points": 60},
    basis={"family": "poisson", "points": 1_000, "basis": 40},
)
def process(rng, family, points=200, basis=0):
    x = np.sort(rng.uniform(0, 10, points))[:, None]
    kernel = pm.HalfNormal("eta", 1.5) ** 2 * pm.gp.cov.Matern52(1, ls=pm.Gamma("ell", 4, 2))
    gp = pm.gp.HSGP(m=[basis], c=1.5, cov_func=kernel) if basis else pm.gp.Latent(cov_func=kernel)
    observe(rng, family, 0.3 + np.sin(x[:, 0]), gp.prior("f", X=x))


@simulated()
def spline(rng, rows=2_000, knots=30):
    x = rng.uniform(0, 1, rows)
    hats = np.maximum(1 - np.abs(x[:, None] * (knots - 1) - np.arange(knots)), 0)
    weights = pm.Normal("a", 0, 2) + pt.cumsum(effects("steps", knots, False))
    observe(rng, "logistic", 2 * np.sin(7 * x), hats @ weights)


@simulated(intrinsic={"intrinsic": True}, proper={"intrinsic": False})
def areas(rng, intrinsic, side=14):
    row, column = np.divmod(np.arange(side**2), side)
    near = (np.abs(row[:, None] - row) + np.abs(column[:, None] - column) == 1).astype(int)
    truth = 1 + 0.6 * np.sin(row / 3) * np.cos(column / 3) + rng.normal(0, 0.15, side**2)
    if intrinsic:
        share = pm.Beta("rho", 1, 1)
        mixed = pt.sqrt(share / 0.7) * pm.ICAR("phi", W=near) + pt.sqrt(1 - share) * pm.Normal("theta", shape=side**2)
        field = pm.HalfNormal("sigma", 1) * mixed
    else:
        field = pm.CAR("phi", mu=np.zeros(side**2), W=near, alpha=pm.Beta("alpha", 2, 1), tau=pm.Gamma("tau", 2, 0.5))
    observe(rng, "poisson", truth, pm.Normal("a", 0, 2) + field)


@simulated()
def random_walk(rng, steps=500):
    level = pm.GaussianRandomWalk("level", sigma=pm.HalfNormal("sd", 0.5), init_dist=pm.Normal.dist(0, 3), shape=steps)
    observe(rng, "poisson", 1 + np.cumsum(rng.normal(0, 0.06, steps)), level)


@simulated(autoregressive={"walk": False}, walk={"walk": True})
def volatility(rng, walk, steps=500):
    truth = np.zeros(steps)
    for t in range(1, steps):
        truth[t] = 0.95 * truth[t - 1] + rng.normal(0, 0.3)
    returns, start = 0.01 * np.exp(truth / 2) * rng.standard_t(12, steps), pm.Normal.dist(0, 1)
    if walk:
        h = pm.GaussianRandomWalk("h", sigma=pm.Exponential("step", 10), init_dist=pm.Normal.dist(0, 100), shape=steps)
        pm.StudentT("y", nu=pm.Exponential("nu", 0.1), lam=pt.exp(-2 * h), observed=returns)
    else:
        h = pm.AR("h", rho=pm.Uniform("phi", -1, 1), sigma=pm.HalfNormal("sd", 1), init_dist=start, shape=steps)
        pm.Normal("y", 0, pt.exp((pm.Normal("mu", -8, 5) + h) / 2), observed=returns)


@simulated()
def measurement_error(rng, rows=300):
    true, z = rng.normal(1, 1.2, rows), rng.normal(size=(rows, 3))
    x = pm.Normal("x", pm.Normal("centre", 0, 3), pm.HalfNormal("spread", 2), shape=rows)
    pm.Normal("measured", x, 0.6, observed=true + rng.normal(0, 0.6, rows))
    eta = pm.Normal("a", 0, 2) + pm.Normal("slope", 0, 2) * x + z @ pm.Normal("b", shape=3)
    observe(rng, "logistic", true - 1 + z[:, 0] / 2, eta)


@simulated()
def imputed(rng, rows=400):
    true = rng.normal(size=(rows, 3))
    seen = np.ma.masked_array(true, rng.random(true.shape) < 0.12)
    x = pm.Normal("x", pm.Normal("centre", shape=3), pm.HalfNormal("spread", 2, shape=3), observed=seen)
    observe(rng, "poisson", true @ [0.5, -0.3, 0.1], pm.Normal("a", 0, 2) + x @ pm.Normal("b", shape=3))


@simulated()
def dirichlet_multinomial(rng, rows=40, kinds=5):
    counts = rng.multinomial(50, rng.dirichlet(8 * np.array([0.45, 0.3, 0.15, 0.07, 0.03]), rows))
    weights = pm.Dirichlet("mean", np.ones(kinds)) * pm.LogNormal("concentration", 1, 1)
    pm.Multinomial("y", 50, pm.Dirichlet("shares", weights, shape=(rows, kinds)), observed=counts)


def components(rng, labels, count: int, ordered: bool, chosen) -> None:
    transform = {"transform": pm.distributions.transforms.ordered} if ordered else {}
    means = pm.Normal("means", 0, 5, shape=count, initval=np.linspace(-1, 1, count), **transform)
    values = 3.5 * (labels - 1) + rng.normal(0, 0.7 + 0.2 * labels)
    pm.Normal("y", means[chosen], pm.LogNormal("sds", 0, 0.5, shape=count)[chosen], observed=values)


@simulated(ordered={"ordered": True}, exchangeable={"ordered": False})
def indicators(rng, ordered, rows=300):
    chosen = pm.Categorical("z", pm.Dirichlet("w", np.full(3, 2.0)), shape=rows)
    components(rng, rng.choice(3, rows, p=[0.5, 0.3, 0.2]), 3, ordered, chosen)


@simulated(two={"states": 2}, three={"states": 3})
def hidden_markov(rng, states, steps=300):
    labels = np.cumsum((rng.random(steps) < 0.12) * rng.integers(1, states, size=steps)) % states
    moves = pm.Dirichlet("moves", 1 + 3 * np.eye(states))
    chosen = pm.Categorical("s", np.full(states, 1 / states), shape=steps)
    pm.Potential("transitions", pt.log(states * moves[chosen[:-1], chosen[1:]]))
    components(rng, labels, states, True, chosen)
