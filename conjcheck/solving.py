"""The exact posterior of a user's own model."""

import sys
from typing import Any

from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.workflows.solving import solve_model


def solve(model: Any, tolerance: float = 1e-4) -> Solution:
    """The posterior of a PyMC or Bambi model, with no MCMC, and with every marginal CDF right to `tolerance`.

    Raises `Unsolvable` if that cannot be done. Long work shows its progress on stderr.
    """
    return solve_model(model, tolerance, lambda line: print(f"Solving: {line}", file=sys.stderr, flush=True))
