"""What `cc.compare` says of `pm.sample` at its defaults, with four chains."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pymc as pm

import conjcheck as cc
from tests.models import published
from tests.models.zoo import FAMILIES

RUNS = 10


def _schools() -> pm.Model:
    with pm.Model() as model:
        published.eight_schools([28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18])
    return model


def _two_modes() -> pm.Model:
    """Modes near 1 and 9, each with a large share."""
    y = [0.6, 0.8, 1, 1.3, 1.5, 8.5, 8.8, 9, 9.2, 9.4]
    with pm.Model() as model:
        pm.NormalMixture("y", [0.5, 0.5], [pm.Normal("mu", 0, 10), 0], [0.5, 10], observed=y)
    return model


def _runs(model: pm.Model, first_seed: int) -> Iterator[tuple[object, str]]:
    solution = cc.solve(model)
    for seed in range(first_seed, first_seed + RUNS):
        with warnings.catch_warnings(action="ignore"):
            fit = pm.sample(model=model, chains=4, random_seed=seed, progressbar=False)
        yield fit.posterior, cc.compare(solution, fit).verdict


def count_verdicts(first_seed: int) -> dict[str, dict[str, Counter]]:
    """Returns the verdicts of the models that are "hard" and "easy" for NUTS, each by the title of its row."""
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    hard = {"Centred eight schools": Counter(verdict for _, verdict in _runs(_schools(), first_seed))}
    for draws, verdict in _runs(_two_modes(), first_seed):
        sides = np.unique(draws["mu"] > 5).size
        hard.setdefault(f"Two modes, {'both found' if sides > 1 else 'one missed'}", Counter())[verdict] += 1
    easy = {}
    for name in ("logistic", "weibull-censored", "gamma-poisson"):
        runs = _runs(FAMILIES[name].pose()[0], first_seed)
        easy[f"Easy for NUTS: {name}"] = Counter(verdict for _, verdict in runs)
    return {"hard": hard, "easy": easy}
