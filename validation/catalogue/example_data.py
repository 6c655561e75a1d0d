"""Data for the built-in suite: published figures with their source, and seeded simulations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# The mean and the covariance of the simulated lengths and masses.
SIZES_MEAN = [0.21, 4200.0]
SIZES_COV = [[2e-4, 8.0], [8.0, 640_000.0]]


class Data(NamedTuple):
    """An example's data set."""

    title: str
    source: str
    # Makes its columns, by role. Published data ignore the generator.
    columns: Callable[[np.random.Generator], dict[str, Any]]


def published(title: str, source: str, **columns: Any) -> Data:
    return Data(title, source, lambda rng: columns)


def simulated(title: str, columns: Callable[[np.random.Generator], dict[str, Any]]) -> Data:
    return Data(title, "Simulated.", columns)


def drawn(title: str, y: Callable[[np.random.Generator], Any]) -> Data:
    """Simulated data that have only the column y."""
    return simulated(title, lambda rng: {"y": y(rng)})


def censored(title: str, lifetimes: Callable[[np.random.Generator], np.ndarray], at: float) -> Data:
    """Simulated lifetimes, of which those that outlast the time `at` are censored there."""

    def columns(rng: np.random.Generator) -> dict[str, Any]:
        y = lifetimes(rng)
        return {"y": np.minimum(y, at), "event": y < at}

    return simulated(title, columns)


def _bishop_line(rng: np.random.Generator) -> dict[str, Any]:
    x = rng.uniform(-1, 1, 20)
    return {"x": x, "y": rng.normal(-0.3 + 0.5 * x, 0.2)}


def _stopping_distances(rng: np.random.Generator) -> dict[str, Any]:
    speed = rng.uniform(20, 110, 40)
    return {"x": {"speed": speed}, "y": rng.normal(2 + 0.25 * speed + 0.006 * speed**2, 4)}


def _lengths_and_masses(rng: np.random.Generator) -> dict[str, Any]:
    length, mass = rng.multivariate_normal(SIZES_MEAN, SIZES_COV, 30, method="cholesky").T
    return {"y": {"length": length, "mass": mass}}


def _defects(rng: np.random.Generator) -> dict[str, Any]:
    batch_sizes = [200, 350, 90, 500]
    return {"y": rng.binomial(batch_sizes, 0.03), "trials": batch_sizes}


def _polls(rng: np.random.Generator) -> dict[str, Any]:
    yes, no, unsure = rng.multinomial(40, [0.5, 0.35, 0.15], 6).T
    return {"y": {"yes": yes, "no": no, "unsure": unsure}}


_BDA = "Gelman et al., Bayesian Data Analysis, 3rd edition"
_PEAS = {"round yellow": 315, "round green": 108, "wrinkled yellow": 101, "wrinkled green": 32}

PLACENTA_PREVIA = published("placenta previa", f"{_BDA}, section 2.4.", y=[1, 0], count=[437, 543])
ASTHMA = published("asthma deaths", f"{_BDA}, section 2.6.", y=[3], exposure=[2])
HORSE_KICKS = published("horse kicks", "von Bortkiewicz, 1898.", y=[0, 1, 2, 3, 4], count=[144, 91, 32, 11, 2])
AIR_CONDITIONER = published("air conditioner", "Proschan, 1963.", y=[3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487])
PEAS = published("Mendel's peas", "Mendel, 1866.", y=list(_PEAS), count=list(_PEAS.values()))
BISHOP_LINE = Data(
    "Bishop's line", "Simulated after Bishop, Pattern Recognition and Machine Learning, 3.3.", _bishop_line
)
STOPPING = simulated("stopping distance", _stopping_distances)
SIZES = simulated("length and mass", _lengths_and_masses)
DEFECTS = simulated("defects", _defects)
POLLS = simulated("polls", _polls)
WEIGHINGS = drawn("weighings", lambda rng: rng.normal(2500, 40, 25))
GAUGE = drawn("gauge errors", lambda rng: rng.normal(0.5, 0.003, 25))
