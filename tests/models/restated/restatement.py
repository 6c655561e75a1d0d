"""One model in three languages, and how far a solution in one of them is from a truth."""

import re
import zlib
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

import conjcheck as cc
from conjcheck.analytic.solver.plan import Request, weighted_plans
from conjcheck.analytic.solver.solve import solve
from conjcheck.front_ends.registry import open_model
from tests.models.judges.weighted import cdf_gaps

LANGUAGES = ("Stan", "NumPyro")


class Restated(NamedTuple):
    # Indices count from 0, and a Stan program adds 1 to them.
    data: dict[str, Any]
    # Each is called with no arguments: the first within a PyMC model.
    pymc: Callable[[], None]
    numpyro: Callable[[], None]
    # Without its data block, which is written from the data.
    stan: str

    @property
    def program(self) -> str:
        declarations = " ".join(f"{_stan_type(values)} {name};" for name, values in self.data.items())
        return f"data {{ {declarations} }} {self.stan}"

    def model(self, language: str):
        if language == "NumPyro":
            return cc.NumPyroModel(self.numpyro)
        if language == "Stan":
            return cc.StanModel(self.program, self.data)
        with pm.Model() as model:
            self.pymc()
        return model


def _stan_type(values) -> str:
    array = np.asarray(values)
    sizes = ", ".join(map(str, array.shape))
    if array.dtype.kind != "f":
        return f"array[{sizes}] int" if sizes else "int"
    return ("real", f"vector[{sizes}]", f"matrix[{sizes}]")[array.ndim]


RESTATED: dict[str, Callable[..., Restated]] = {}


def restated(write: Callable[..., Restated]) -> Callable[..., Restated]:
    """Registers a function of a generator. It is then called with a seed, and any sizes."""
    name = write.__name__.replace("_", "-")

    @wraps(write)
    def with_seed(seed: int, **sizes) -> Restated:
        return write(np.random.default_rng([zlib.crc32(name.encode()), seed]), **sizes)

    RESTATED[name] = with_seed
    return write


def weighted(model) -> cc.Solution:
    """By importance sampling, even where quadrature would be quicker."""
    return solve(open_model(model).density.problem, Request(0.02), planner=weighted_plans)


def worst_gap(solution: cc.Solution, exact: cc.Solution, language: str) -> tuple[float, str]:
    """The largest error in a CDF, and its entry. No free entry of the PyMC form may be missing."""
    truths = dict(exact.marginals)
    if language == "Stan":
        truths = {re.sub(r"(?<=[\[,])\d+", lambda i: str(int(i[0]) + 1), name): law for name, law in truths.items()}
    assert {name for name in truths if name.partition("[")[0] in exact.free_names} <= solution.marginals.keys()
    return max((gap, name) for name, gap in cdf_gaps(solution, truths).items())
