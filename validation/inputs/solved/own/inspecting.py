"""A user's model, opened for the checks that need no reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.log_density import LogDensity
from conjcheck.analytic.solver.density.black_box import BlackBox
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.analytic.solver.marginals.entries import variable
from conjcheck.analytic.solver.solution import Solution
from conjcheck.mcmc_models.compile.quantities import axes_of, dims_of
from conjcheck.mcmc_models.compile.tape.nodes import Untraceable
from conjcheck.mcmc_models.compile.traced import TracedModel
from conjcheck.mcmc_models.inspection.graph import Graph
from conjcheck.validation.cases.own_model import OwnModel
from conjcheck.validation.inputs.solved.drafts import Draft


def _variable(model: Any, name: str, shape: Sequence[int]) -> Variable:
    axes = axes_of(model, name, shape)
    return Variable(name, Support.BY_ENTRY, axes[0] if axes else (), axes[1:], dims_of(model, name))


def _unread(draft: Draft, why: str) -> OwnModel:
    model, shapes = draft.model, draft.model.eval_rv_shapes()
    names = [rv.name for rv in model.free_RVs]
    variables = [_variable(model, name, shapes[name]) for name in names]
    derived = [each.name for each in model.deterministics]
    return OwnModel(variables, names, None, why, None, draft.hidden, draft.optional, derived)


def inspected(draft: Draft, solution: object = None) -> OwnModel:
    """A solution has read the model already, and has held what it read to PyMC's own density."""
    problem: Problem
    if isinstance(solution, Solution):
        problem = solution.problem
    elif isinstance(draft.model, LogDensity):
        problem = BlackBox(draft.model)
    else:
        try:
            problem = TracedModel(draft.model)
            problem.confirm(problem.start[:, None] + np.zeros(2))
        except Untraceable as error:
            return _unread(draft, f"it cannot be read: {error}")
    variables = [variable(each) for each in problem.quantities]
    graph = Graph(problem) if isinstance(problem, TracedModel) else None
    names, derived = (
        [each.name for each in problem.unknowns],
        [each.name for each in draft.model.deterministics] if graph else [],
    )
    return OwnModel(variables, names, problem, "", graph, draft.hidden, draft.optional, derived)
