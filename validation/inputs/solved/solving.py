"""Solves a model: one side turns its graph into functions, and the other integrates them."""

from dataclasses import replace

import pymc as pm

from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.analytic.log_density import LogDensity
from conjcheck.analytic.solver.clock import Progress
from conjcheck.analytic.solver.density.black_box import BlackBox
from conjcheck.analytic.solver.plan import Request
from conjcheck.analytic.solver.solution import ModelContext, Solution
from conjcheck.analytic.solver.solve import solve
from conjcheck.mcmc_models.compile.tape.nodes import Untraceable
from conjcheck.mcmc_models.compile.traced import TracedModel


def solve_model(
    model: pm.Model | LogDensity,
    tolerance: float | None = None,
    progress: Progress | None = None,
    budget: float | None = None,
    is_hurried: bool = False,
    context: ModelContext = ModelContext(),
) -> Solution:
    """`progress` is given a report every few seconds. A PyMC model with a name gives it to the solution."""
    request = Request(tolerance, budget, is_hurried)
    if isinstance(model, LogDensity):
        return solve(BlackBox(model), request, context, progress)
    if not model.free_RVs:
        raise InputError("the model has no free variable")
    try:
        return solve(TracedModel(model), request, replace(context, name=model.name or context.name), progress)
    except Untraceable as error:
        raise Unsolvable(f"the model's density cannot be integrated: {error}") from None
