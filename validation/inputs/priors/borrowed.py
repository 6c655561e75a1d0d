"""Makes a closed-form model's prior from a pooled model: the distribution that it predicts for a new group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.questions.borrowing import Borrowed, borrow
from conjcheck.analytic.solver.solution import StoredSolution
from conjcheck.validation.inputs.priors.closed_form import build_prior
from conjcheck.validation.results.records.case import CaseRecord


class _Recipients(NamedTuple):
    """The closed-form models that can take a new group's variable as their prior."""

    # The usual one is first.
    models: tuple[str, ...]
    # Any proper prior of theirs. It only serves to build a model of the right kind.
    placeholder_prior: str


_RECIPIENTS_BY_VARIABLE = {
    "p_new": _Recipients(("beta-binomial", "beta-bernoulli"), "Beta(1, 1)"),
    "rate_new": _Recipients(("gamma-poisson",), "Gamma(1, 1)"),
    "theta_new": _Recipients(("normal-normal",), "Normal(0, 1)"),
}


def borrowed_prior(
    pooled: CaseRecord | StoredSolution, model: str | None, known: Mapping[str, Any], robust: float | None
) -> Borrowed:
    """Returns the new group's distribution as a prior for `model`, or for the usual model if that is None.

    `known` holds that model's known values. `robust` is the weight of a vague component that is mixed in.
    """
    solution, source = _solution_and_description(pooled)
    variables = [name for name in _RECIPIENTS_BY_VARIABLE if name in solution.marginals]
    if not variables:
        choices = ", ".join(_RECIPIENTS_BY_VARIABLE)
        raise InputError(f"a solved model can be a prior only through a new group's {choices}, and this has none")

    variable = variables[0]
    recipients = _RECIPIENTS_BY_VARIABLE[variable]
    if model is None:
        model = recipients.models[0]
    if model not in recipients.models:
        raise InputError(f"{variable} is a prior for {' or '.join(recipients.models)}, not {model}")
    template: Any = build_prior(model, recipients.placeholder_prior, known)
    return borrow(solution.marginals[variable], template, robust or 0.0, f"{variable} under {source}")


def _solution_and_description(pooled: CaseRecord | StoredSolution) -> tuple[StoredSolution, str]:
    if not isinstance(pooled, CaseRecord):
        return pooled, "a pooled model"
    assert pooled.exact
    description = f"the {pooled.model} model"
    if pooled.amount:
        description += f" of {pooled.amount}"
    return StoredSolution.from_state(pooled.exact.state["solution"]), description
