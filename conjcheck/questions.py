"""Comparing two posteriors, borrowing a prior, and planning a study."""

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import given, hinting
from conjcheck.analytic.questions.borrowing import Borrowed
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.solution import StoredSolution
from conjcheck.analytic.updating.model import Model
from conjcheck.arguments import Numbers
from conjcheck.result import Result
from conjcheck.validation.inputs.priors.borrowed import borrowed_prior
from conjcheck.validation.options import Asking, Planning, Settings, take
from conjcheck.validation.workflows.planning import plan_record
from conjcheck.validation.workflows.runner import results_of


def _posterior(source: object) -> Model | Reference:
    posterior = source.posterior if isinstance(source, Result) else source
    if not isinstance(posterior, Model | Reference):
        raise InputError(f"expected a posterior, such as prior.update(y=...), not {source!r}")
    return posterior


def contrast(
    treated: Model | Reference | Result, control: Model | Reference | Result, *, parameter: str | None = None
) -> Contrast:
    """Compares a parameter, by default the first, between two independent posteriors. Runs no MCMC."""
    return Contrast(_posterior(treated), _posterior(control), parameter)


@hinting
def borrow(
    pooled: Result | StoredSolution, *, robust: float = 0.0, model: str | None = None, noise_sd: float | None = None
) -> Borrowed:
    """A pooled model's new group as a prior: a mixture of conjugate ones, whose `ess` is its effective sample size.

    `robust` is the share of a vague component. `model` is beta-bernoulli, if that is wanted in place of beta-binomial;
    a meta-analysis needs `noise_sd`, the sd of one new observation.
    """
    if not isinstance(source := pooled.posterior if isinstance(pooled, Result) else pooled, StoredSolution):
        raise InputError(f"expected the result or the solution of a pooled model, not {pooled!r}")
    return borrowed_prior(
        pooled._only if isinstance(pooled, Result) else source,
        model,
        {} if noise_sd is None else {"noise_sd": noise_sd},
        robust,
    )


@hinting
def plan(
    prior: Model,
    *,
    question: str,
    threshold: float = 0.95,
    control_prior: Model | None = None,
    name: str | None = None,
    n: Numbers | None = None,
    truth: Numbers | None = None,
    control_truth: Numbers | None = None,
    allocation: float = 1.0,
) -> Result:
    """The chance that the question's posterior probability will reach the threshold, for each `n` and `truth`.

    A question about a contrast, such as "difference > 0", plans two arms, and takes control_truth and allocation.
    """
    planning = Planning(**take(given(plan, locals()), Planning))
    if not isinstance(prior, Model) or not isinstance(control_prior, Model | None):
        raise InputError("a prior must be a model, such as conjcheck.BetaBinomial(alpha=1, beta=1)")
    record = plan_record(prior, control_prior, Asking(name, question, threshold), planning)
    return Result(results_of([record], Settings("plan")))
