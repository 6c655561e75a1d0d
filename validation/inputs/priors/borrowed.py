"""A pooled model's new group, as the prior of a closed-form model."""

from collections.abc import Mapping
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.questions.borrowing import Borrowed, borrow
from conjcheck.analytic.solver.solution import StoredSolution
from conjcheck.validation.inputs.priors.closed_form import build_prior
from conjcheck.validation.results.records.case import CaseRecord

# By the new group's variable: the models that can take it, the usual one first, and any proper prior of theirs.
_TAKERS = {
    "p_new": (("beta-binomial", "beta-bernoulli"), "Beta(1, 1)"),
    "rate_new": (("gamma-poisson",), "Gamma(1, 1)"),
    "theta_new": (("normal-normal",), "Normal(0, 1)"),
}


def borrowed_prior(
    pooled: CaseRecord | StoredSolution, model: str | None, known: Mapping[str, Any], robust: float | None
) -> Borrowed:
    if isinstance(pooled, CaseRecord):
        assert pooled.exact
        solution = StoredSolution.from_state(pooled.exact.state["solution"])
        source = f"the {pooled.model} model" + (f" of {pooled.amount}" if pooled.amount else "")
    else:
        solution, source = pooled, "a pooled model"
    if (name := next((name for name in _TAKERS if name in solution.marginals), None)) is None:
        raise InputError(
            f"a solved model can be a prior only through a new group's {', '.join(_TAKERS)}, and this has none"
        )
    takers, any_prior = _TAKERS[name]
    if model not in (None, *takers):
        raise InputError(f"{name} is a prior for {' or '.join(takers)}, not {model}")
    like: Any = build_prior(model or takers[0], any_prior, known)
    return borrow(solution.marginals[name], like, robust or 0.0, f"{name} under {source}")
