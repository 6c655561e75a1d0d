"""The cost of the tape's value and gradient together, as a ratio to the value alone, on large models."""

import time
from collections.abc import Callable

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.traced import TracedModel

ROWS = 10_000
GROUPS = 500
POINTS = 200
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 10))
GROUP = RNG.integers(GROUPS, size=ROWS)
COUNTS = RNG.poisson(2, ROWS)
Y = RNG.normal(size=500)


def _effects() -> pt.TensorVariable:
    return X @ pm.Normal("beta", shape=10) + (pm.HalfNormal("tau") * pm.Normal("z", shape=GROUPS))[GROUP]


def _correlated() -> None:
    factor, _, _ = pm.LKJCholeskyCov("factor", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    slopes = pm.MvNormal("slopes", np.zeros(2), chol=factor, shape=(GROUPS, 2))
    pm.Bernoulli("y", logit_p=slopes[GROUP, 0] + slopes[GROUP, 1] * X[:, 0], observed=COUNTS % 2)


def _ordered() -> None:
    cuts = pm.Normal("cuts", [-1, 0, 1], transform=pm.distributions.transforms.ordered)
    pm.OrderedLogistic("y", _effects(), cuts, observed=COUNTS % 4, compute_p=False)


def _process(reparameterize: bool) -> None:
    gp = pm.gp.Latent(cov_func=pm.HalfNormal("height") ** 2 * pm.gp.cov.Matern32(2, pm.Gamma("length", 2, 2)))
    pm.Poisson("y", pt.exp(gp.prior("f", X[:200, :2], reparameterize=reparameterize)), observed=COUNTS[:200])


def _spatial() -> None:
    ring = np.roll(np.eye(GROUPS), 1, 0) + np.roll(np.eye(GROUPS), -1, 0)
    field = pm.CAR("field", np.zeros(GROUPS), ring, pm.Beta("alpha", 2, 2), pm.Gamma("tau", 2, 2))
    pm.Poisson("y", pt.exp(field), observed=COUNTS[:GROUPS])


def _volatility(is_scanned: bool) -> None:
    rho = pm.Uniform("rho", -1, 1)
    sigma = pm.HalfNormal("sigma")
    if is_scanned:
        shocks = sigma * pm.Normal("shocks", shape=500)
        level = pytensor.scan(lambda e, h, r: r * h + e, shocks, pt.zeros(()), rho, return_updates=False)
    else:
        level = pm.AR("level", [rho], sigma, init_dist=pm.Normal.dist(), shape=500)
    pm.StudentT("y", pm.Gamma("nu", 2, 0.1), sigma=pt.exp(level / 2), observed=Y)


MODELS: dict[str, Callable[[], object]] = {
    "logit": lambda: pm.Bernoulli("y", logit_p=_effects(), observed=COUNTS % 2),
    "probit": lambda: pm.Binomial("y", 20, pm.math.invprobit(_effects()), observed=COUNTS),
    "Poisson": lambda: pm.Poisson("y", pt.exp(_effects()), observed=COUNTS),
    "negative binomial": lambda: pm.NegativeBinomial("y", pt.exp(_effects()), pm.HalfNormal("a"), observed=COUNTS),
    "ordered logit": _ordered,
    "softmax": lambda: pm.Categorical("y", logit_p=X @ pm.Normal("beta", shape=(10, 4)), observed=COUNTS % 4),
    "censored Weibull": lambda: pm.Censored(
        "y", pm.Weibull.dist(pm.HalfNormal("k"), pt.exp(_effects())), None, 2, observed=np.exp(X[:, 0]).clip(0, 2)
    ),
    "LKJ slopes": _correlated,
    "GP, whitened": lambda: _process(True),
    "GP, centred": lambda: _process(False),
    "CAR": _spatial,
    "volatility": lambda: _volatility(False),
    "volatility, by scan": lambda: _volatility(True),
}


def _microseconds(function: TapeFunction, points: np.ndarray) -> float:
    times = []
    for _ in range(2):
        began = time.process_time()
        function(points)
        times.append(time.process_time() - began)
    return 1e6 * min(times) / points.shape[1]


def main() -> None:
    print("| Model | Value (µs a point) | With the gradient (ratio) | Measured over counted |\n|---|--:|--:|--:|")
    for name, write in MODELS.items():
        with pm.Model() as model:
            write()
        traced = TracedModel(model)
        both = traced.value_and_gradient([unknown.name for unknown in traced.unknowns])
        points = traced.start[:, None] + 0.1 * RNG.normal(size=(traced.size, POINTS))
        alone = _microseconds(traced.log_density, points)
        together = _microseconds(both, points)
        print(f"| {name} | {alone:.0f} | {together / alone:.1f} | {1e3 * together / both.work:.1f} |", flush=True)


if __name__ == "__main__":
    main()
