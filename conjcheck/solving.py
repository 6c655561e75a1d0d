"""The exact posterior of a user's own model."""

import sys
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.cases.solved import remember
from conjcheck.validation.inputs.solved.drafts import drafts_of
from conjcheck.validation.inputs.solved.solving import solve_model


def solve(model: Any, tolerance: float = 1e-4, *, data: Any = None, **options: Any) -> Solution:
    """The posterior of a PyMC or Bambi model, with no MCMC, and with every marginal CDF right to `tolerance`.

    A ready model's name or a formula takes `data`, and `options` as `check` does.
    Raises `Unsolvable` if that cannot be done. Long work shows its progress on stderr.
    """
    draft, *others = drafts_of(model, data, options)
    if others:
        raise InputError("solve gives one posterior, so it cannot go with by")
    solution = solve_model(draft.model, tolerance, lambda line: print(f"Solving: {line}", file=sys.stderr, flush=True))
    return remember(solution, draft)
