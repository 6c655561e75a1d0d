"""Comparing two posteriors, borrowing a prior, and planning a study."""

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import hinting
from conjcheck.analytic.questions.borrowing import Borrowed
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.solution import StoredSolution
from conjcheck.analytic.updating.model import Model
from conjcheck.arguments import Numbers
from conjcheck.result import Result
from conjcheck.validation.inputs.priors.borrowed import borrowed_prior
from conjcheck.validation.options import Asking, Planning, Settings, parse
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
    """Compare one parameter between two independent posteriors. No MCMC is run.

    Parameters
    ----------
    treated, control : conjugate posterior, Solution or Result
        The two posteriors.
    parameter : str, optional
        The one to compare. By default it is the first.

    Returns
    -------
    Contrast
        The distributions of the difference and, where they exist, of the ratio and the odds ratio.

    Examples
    --------
    A draw from Beta(2, 1) exceeds a uniform one two times in three.

    >>> import conjcheck as cc
    >>> uniform = cc.BetaBernoulli(alpha=1, beta=1)
    >>> round(float(cc.contrast(uniform.update(y=[1]), uniform).probability_greater), 4)
    0.6667
    """
    return Contrast(_posterior(treated), _posterior(control), parameter)


@hinting
def borrow(
    pooled: Result | StoredSolution, *, robust: float = 0.0, model: str | None = None, noise_sd: float | None = None
) -> Borrowed:
    """Turn a pooled model's prediction for a new group into a prior: a mixture of conjugate ones.

    Parameters
    ----------
    pooled : Result or Solution
        Of a hierarchical ready model, or a meta-analysis.
    robust : float, default 0
        The share of a vague component.
    model : str, optional
        "beta-bernoulli", if that is wanted in place of "beta-binomial".
    noise_sd : float, optional
        The sd of one new observation, which a meta-analysis needs.

    Returns
    -------
    Borrowed
        The prior. Its `ess` is its effective sample size.

    Examples
    --------
    Four earlier groups of 50 are worth fewer than their 200 trials to a new one.

    >>> import conjcheck as cc
    >>> pooled = cc.solve("hierarchical-binomial", y=[11, 14, 9, 12], trials=[50] * 4)
    >>> bool(5 < cc.borrow(pooled).ess < 200)
    True
    """
    solution = pooled.posterior if isinstance(pooled, Result) else pooled
    if not isinstance(solution, StoredSolution):
        raise InputError(f"expected the result or the solution of a pooled model, not {pooled!r}")
    source = pooled._single_case if isinstance(pooled, Result) else solution
    known = {} if noise_sd is None else {"noise_sd": noise_sd}
    return borrowed_prior(source, model, known, robust)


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
    """Give the chance that a study will answer a question, for each sample size and true value.

    Parameters
    ----------
    prior : conjugate model
        The prior that the study will be analysed with.
    question : str
        Such as "p > 0.3". One about a contrast, such as "difference > 0", plans two arms.
    threshold : float, default 0.95
        The posterior probability that the question must reach.
    control_prior : conjugate model, optional
        The control arm's prior, if it is not the same.
    name : str, optional
        The plan's name in the report.
    n : array_like
        The trials, exposure or observations in an arm.
    truth : array_like, optional
        True values of the parameter to try. The chance under the prior itself is given too, if that is proper.
    control_truth : array_like, optional
        The control arm's true value: one, or one for each of `truth`.
    allocation : float, default 1
        The treated arm's size over the control's.

    Returns
    -------
    Result
        Its `summary()` has a row for each size and truth.

    Examples
    --------
    Four trials settle that p exceeds a half only if all succeed, which has a chance of 0.9 ** 4.

    >>> import conjcheck as cc
    >>> plan = cc.plan(cc.BetaBinomial(alpha=1, beta=1), question="p > 0.5", n=4, truth=0.9)
    >>> round(float(plan.summary()["probability"].iloc[0]), 4)
    0.6561
    """
    planning = parse(Planning, {"n": n, "truth": truth, "control_truth": control_truth, "allocation": allocation})
    if not isinstance(prior, Model) or not isinstance(control_prior, Model | None):
        raise InputError("a prior must be a model, such as conjcheck.BetaBinomial(alpha=1, beta=1)")
    record = plan_record(prior, control_prior, Asking(name, question, threshold), planning)
    return Result(results_of([record], Settings("plan")))
