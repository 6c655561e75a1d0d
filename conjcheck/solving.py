"""The posterior of a user's own model."""

from typing import Any, Unpack

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import hinting
from conjcheck.analytic.solver.solution import Solution
from conjcheck.arguments import ModelKeywords, analysis_options
from conjcheck.validation.inputs.solved.building import drafts_of, solve_draft
from conjcheck.validation.workflows.progress import showing_progress


@hinting
def solve(
    model: Any,
    tolerance: float | None = None,
    *,
    budget: float | None = None,
    data: Any = None,
    **options: Unpack[ModelKeywords],
) -> Solution:
    """Find a model's posterior without MCMC. Long work shows its progress.

    Parameters
    ----------
    model : object
        A PyMC or Bambi model, a `StanModel`, a `NumPyroModel`, a `LogDensity`, the name of a ready model, or a formula.
    tolerance : float, optional
        The largest error that is allowed in any marginal CDF, which is then met in the quickest way. By default the
        answer is exact, to 1e-4, where quadrature can reach that. Otherwise it is weighted, to 0.02 or better.
    budget : float, optional
        The counted seconds that the work may take.
    data : DataFrame, mapping or path, optional
        The table, for a ready model or a formula.
    **options
        The keywords of `check` that name a table's columns, say how it is read, and shape the model.

    Returns
    -------
    Solution

    Raises
    ------
    Unsolvable
        If the posterior cannot be found to the tolerance. The message says why, and what might help.

    Examples
    --------
    Under a standard normal prior, one observation of 3 with an sd of 1 gives a posterior mean of 1.5.

    >>> import pymc as pm
    >>> import conjcheck as cc
    >>> with pm.Model() as model:
    ...     y = pm.Normal("y", pm.Normal("mu"), 1, observed=3)
    >>> round(float(cc.solve(model).marginal("mu").mean()), 6)
    1.5
    """
    parsed = analysis_options(options, tolerance=tolerance, budget=budget)
    draft, *others = drafts_of(model, data, parsed, "exact")
    if others:
        raise InputError("solve gives one posterior, so it cannot go with by")
    with showing_progress():
        return solve_draft(draft, parsed.solving)
