"""Posteriors of any size, with exact chains and ways to spoil them.

No model has data, so exact chains are a map of normal ones, which owes nothing to the solver.
"""

from collections.abc import Callable, Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pymc as pm
from numpy.random import Generator
from scipy import special, stats

import conjcheck as cc
from tests.models.draws.scenarios import Draws, chains, through
from tests.models.judges.weighted import forced

LENGTH, LAG_ONE = 1000, 0.2
LABELLINGS = np.array(list(permutations([-3.0, 0.0, 3.0])))

type Fault = Callable[[np.ndarray, Generator], np.ndarray]


def normals(rng: Generator, *shape: int) -> np.ndarray:
    return chains(rng, *shape, lag_one=LAG_ONE, length=LENGTH)


def shuffled(values: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.permutation(values.reshape(-1, *values.shape[2:])).reshape(values.shape)


def in_one_draw(value: float) -> Fault:
    def fault(values: np.ndarray, rng: Generator) -> np.ndarray:
        values[rng.integers(len(values)), rng.integers(values.shape[1])] = value
        return values

    return fault


def in_entries(entries: int | slice, fault: Fault) -> Fault:
    def of_variable(values: np.ndarray, rng: Generator) -> np.ndarray:
        values[..., entries] = fault(values[..., entries], rng)
        return values

    return of_variable


def of(name: str, fault: Fault) -> Callable[[Draws, Generator], Draws]:
    return lambda draws, rng: draws | {name: fault(draws[name].copy(), rng)}


def keeping(is_kept: Callable[[Draws], np.ndarray], exact: Callable[[Generator], Draws]) -> Callable:
    """Each draw that is not kept gives way to a fresh one that is."""

    def fault(draws: Draws, rng: Generator) -> Draws:
        draws = {name: values.copy() for name, values in draws.items()}
        while (is_lost := ~is_kept(draws)).any():
            for name, values in exact(rng).items():
                draws[name][is_lost] = values[is_lost]
        return draws

    return fault


class Posterior(NamedTuple):
    model: pm.Model
    exact: Callable[[Generator], Draws]
    faults: dict[str, Callable[[Draws, Generator], Draws]]


def hierarchy(size: int) -> Posterior:
    with pm.Model() as model:
        pm.Normal("effect", pm.Normal("mu"), pm.LogNormal("tau", 0, 0.5), shape=size - 4)
        pm.Gamma("skewed", 8, 1)
        pm.StudentT("heavy", 3)

    def exact(rng: Generator) -> Draws:
        mu, tau = normals(rng), np.exp(normals(rng) / 2)
        effect = mu[..., None] + tau[..., None] * normals(rng, size - 4)
        skewed, heavy = (through(law, normals(rng)) for law in (stats.gamma(8), stats.t(3)))
        return {"mu": mu, "tau": tau, "effect": effect, "skewed": skewed, "heavy": heavy}

    def copied(values: np.ndarray, rng: Generator) -> np.ndarray:
        return np.broadcast_to(values[..., :1], values.shape)

    late = slice((size - 4) // 2, None)
    faults = {
        "one draw at 1e6": of("mu", in_one_draw(1e6)),
        "one draw of the last entry 40 sd out": of("effect", in_entries(-1, in_one_draw(60))),
        "one draw at 1e6 under a heavy tail": of("heavy", in_one_draw(1e6)),
        "the last entry shuffled": of("effect", in_entries(-1, shuffled)),
        "the later entries shuffled": of("effect", in_entries(late, shuffled)),
        "the later entries copied from one": of("effect", in_entries(late, copied)),
        "the later entries constant": of("effect", in_entries(late, lambda values, _: values[0, 0])),
        "a scale decoupled from its effects": of("tau", shuffled),
        "the neck missing (2% of the mass)": keeping(lambda draws: draws["tau"] > np.exp(-2.05 / 2), exact),
        "tails cut off (1% each)": keeping(lambda draws: np.abs(draws["mu"]) < 2.33, exact),
        "a normal with the right mean and sd": of("skewed", lambda _, rng: np.abs(8 + 8**0.5 * normals(rng))),
    }
    return Posterior(model, exact, faults)


def series(size: int) -> Posterior:
    """Every entry of the series has the same marginal. Beside it are a mirror image and modes of unequal weight."""
    factor = np.linalg.cholesky(0.7 ** np.abs(np.subtract.outer(range(size - 2), range(size - 2))))
    with pm.Model() as model:
        pm.MvNormal("level", np.zeros(size - 2), chol=factor)
        pm.NormalMixture("mirrored", [0.5, 0.5], [-4, 4], 1)
        pm.NormalMixture("uneven", [0.7, 0.3], [-4, 4], 1)

    def two_modes(rng: Generator, upper: float) -> np.ndarray:
        return normals(rng) + np.where(special.ndtr(normals(rng)) < upper, 4, -4)

    def exact(rng: Generator) -> Draws:
        level = normals(rng, size - 2) @ factor.T
        return {"level": level, "mirrored": two_modes(rng, 0.5), "uneven": two_modes(rng, 0.3)}

    faults = {
        "two entries swapped": of("level", lambda values, _: values[..., [*range(size - 4), -1, -2]]),
        "a mirror image missing": of("mirrored", lambda values, _: np.abs(values)),
        "a mode's weight 0.38 for 0.3": of("uneven", lambda _, rng: two_modes(rng, 0.38)),
    }
    return Posterior(model, exact, faults)


def labels(size: int) -> Posterior:
    with pm.Model() as model:
        centres = pm.Normal("centre", 0, 3, shape=3)
        # With this prior, each labelling is a normal about its row with an sd of 0.5.
        fits = -((centres - LABELLINGS) ** 2).sum(axis=1) / (2 * 0.5**2)
        pm.Potential("labellings", pm.math.logsumexp(fits) + (centres**2).sum() / (2 * 3**2))
        pm.Normal("rest", shape=size - 3)

    def among(rng: Generator, labellings: np.ndarray) -> np.ndarray:
        return rng.choice(labellings, (4, LENGTH)) + 0.5 * normals(rng, 3)

    faults = {
        "one labelling of six missing": of("centre", lambda _, rng: among(rng, LABELLINGS[1:])),
        "half the labellings missing, with right marginals": of(
            "centre", lambda _, rng: among(rng, LABELLINGS[[0, 3, 4]])
        ),
    }
    return Posterior(model, lambda rng: {"centre": among(rng, LABELLINGS), "rest": normals(rng, size - 3)}, faults)


def verdicts(posterior: Posterior, runs: int, rng: Generator) -> Iterator[tuple[str, str]]:
    solution = forced(posterior.model)
    for _ in range(runs):
        yield "exact", cc.compare(solution, posterior.exact(rng)).verdict
    for name, fault in posterior.faults.items():
        yield name, cc.compare(solution, fault(posterior.exact(rng), rng)).verdict
