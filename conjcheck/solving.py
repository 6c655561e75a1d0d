"""The posterior of a user's own model."""

import sys
from collections.abc import Sequence
from typing import Any, Literal

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import given, hinting
from conjcheck.analytic.solver.solution import Solution
from conjcheck.arguments import Column, Numbers
from conjcheck.validation.inputs.solved.building import drafts_of
from conjcheck.validation.options import Keys, Solving


@hinting
def solve(
    model: Any,
    tolerance: float | None = None,
    *,
    budget: float | None = None,
    data: Any = None,
    y: Column | None = None,
    x: Column | None = None,
    trials: Column | None = None,
    exposure: Column | None = None,
    se: Column | None = None,
    event: Column | None = None,
    count: Column | None = None,
    by: Column | None = None,
    success: str | int | bool | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    keep_totals: bool = False,
    versus: str | int | None = None,
    priors: Keys | Sequence[Keys] | None = None,
    family: str | None = None,
    link: str | None = None,
    times: Numbers | None = None,
    correlated: bool = False,
    control_y: Column | None = None,
    control_trials: Column | None = None,
    measure: str | None = None,
) -> Solution:
    """The posterior of a PyMC or Bambi model or a `LogDensity`, with no MCMC.

    With no `tolerance` it is exact, to 1e-4 in every marginal CDF, where quadrature can reach that. Otherwise it is
    weighted, to 0.02 or better. A `tolerance` that is given is met in the quickest way. `budget` limits the work, in
    counted seconds. A ready model's name or a formula takes `data`, and the keywords after it as `check` does.
    Raises `Unsolvable` if that cannot be done. Long work shows its progress on stderr.
    """
    options = given(solve, locals())
    solving = Solving(tolerance, options.pop("budget", None))
    draft, *others = drafts_of(model, options.pop("data", None), options, "exact")
    if others:
        raise InputError("solve gives one posterior, so it cannot go with by")
    return draft.solved(solving, lambda report: print(report.text, file=sys.stderr, flush=True), notes=draft.notes())
