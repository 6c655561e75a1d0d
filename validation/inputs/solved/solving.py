"""Solves a PyMC model: one side turns its graph into functions, and the other integrates them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import pymc as pm

from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.analytic.solver.clock import Progress
from conjcheck.analytic.solver.solution import Solution
from conjcheck.analytic.solver.solve import solve
from conjcheck.mcmc_models.compile.tape.nodes import Untraceable
from conjcheck.mcmc_models.compile.traced import TracedModel
from conjcheck.mcmc_models.from_bambi import converted, is_bambi

_TIGHTEST, _LOOSEST = 1e-8, 0.05


def pymc_model(model: Any) -> pm.Model:
    """A PyMC model itself, or the one that a Bambi model builds."""
    model = converted(model).model if is_bambi(model) else model
    if not isinstance(model, pm.Model):
        raise InputError(f"a PyMC or Bambi model is needed, not {type(model).__name__}")
    return model


def solve_model(
    model: Any, tolerance: float = 1e-4, progress: Progress | None = None, powers: Mapping[str, float] | None = None
) -> Solution:
    """`progress` is given a line every few seconds. For several sets of `powers`, `Solution.powered` is cheaper."""
    model = pymc_model(model)
    if not isinstance(tolerance, Real) or not _TIGHTEST <= float(tolerance) <= _LOOSEST:
        raise InputError(f"tolerance must be a number from {_TIGHTEST:g} to {_LOOSEST:g}, not {tolerance!r}")
    if not model.free_RVs:
        raise InputError("the model has no free variable")
    try:
        solution = solve(TracedModel(model), float(tolerance), progress, model.name or "model")
    except Untraceable as error:
        raise Unsolvable(f"the model's density cannot be integrated: {error}") from None
    return solution.powered(powers) if powers else solution
