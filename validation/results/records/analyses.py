"""The records of the analyses that were asked for beside the posterior: contrasts, plans, predictions and rankings."""

from typing import Annotated, Any, Literal

from pydantic import Field

from conjcheck.validation.results.records.base import Number, Record, Summary


class ComparedArm(Record):
    """One of two groups that are compared, with its data in words."""

    group: str
    amount: str
    events: Number = None
    # Empty for the reference prior.
    prior: dict[str, Any]


class Compared(Record):
    """Two groups, the second of which is the control. The contrasts themselves are the case's parameters."""

    parameter: str
    arms: Annotated[list[ComparedArm], Field(min_length=2, max_length=2)]
    probability_greater: Number = None


class Pooling(Record):
    """Groups that share a distribution: their variable, the name of its mean, and each one's estimate by itself."""

    variable: str
    overall: str
    own: dict[str, Number]
    # What each group's estimate was made from, by a heading such as "Standard error".
    data: dict[str, dict[str, Number]] = {}
    # Each moderator, with the value of it at which the mean holds.
    centres: dict[str, float] = {}


class Design(Record):
    """A planned study, which succeeds if the posterior probability of the question reaches the threshold."""

    question: str
    threshold: float
    parameter: str
    unit: str
    # Null for one arm, and empty for the reference prior.
    control_prior: dict[str, Any] | None = None


class PlanRow(Record):
    """The chance that a planned study succeeds, at one sample size and one true value."""

    n: int | float
    # Null where the chance is averaged over the prior.
    truth: Number
    probability: float
    control_n: int | float | None = None
    control_truth: Number = None
    # For one arm, the successes, events or mean that answer the question.
    least: Number = None
    most: Number = None
    # Whether what the question asks is so at this truth: if it is, success is power, and if not, a type I error.
    is_true: bool | None = None


class Derivation(Record):
    """A function of the parameters, whose summary is among them. `error` bounds its CDF's, as `Exact.error` does."""

    expression: str
    basis: Literal["exact", "weighted"]
    error: float
    state: dict[str, Any]


class Estimate(Summary):
    """The summary of a prediction. `error` bounds that of its CDF."""

    basis: Literal["exact", "weighted"]
    error: float
    mcse_mean: Number = None


class Prediction(Record):
    """At one new row, counted from 1: the expected value, and a new observation."""

    row: int
    inputs: dict[str, Any]
    mean: Estimate | None = None
    new: Estimate
    # The columns in which it names a group that the data lack.
    new_groups: list[str] = []
    # The probability of each level of an ordered response.
    probabilities: dict[str, float] | None = None


class Best(Record):
    """The chance that this group's parameter is the greatest, and how far it is expected to fall short of that."""

    parameter: str
    probability: Number = None
    expected_loss: Number = None
    error: Number = None
    # The parameter's distribution, from which a resumed run ranks it again.
    state: dict[str, Any] = {}


class _Scored(Record):
    """How well one model fits, by its evidence and by leave-one-out cross-validation."""

    name: str
    log_evidence: Number = None
    log_evidence_error: Number = None
    # With its standard error over the rows, and its Monte Carlo error.
    elpd_loo: Number = None
    elpd_loo_se: Number = None
    elpd_loo_mcse: Number = None
    p_loo: Number = None
    pareto_k: Number = None
    warnings: list[str] = []


class Score(_Scored):
    """What a comparison must know of one model."""

    # Each row's elpd; and how often each row occurred, unless all did once.
    pointwise: list[float] = []
    counts: list[float] = []
    # By prior: how much higher the log evidence would be under one as narrow as the data allow.
    vagueness: dict[str, float] = {}
    # By prior: how much lower its logarithm is where the posterior lies than where it lies itself.
    misplacement: dict[str, float] = {}
    # A prior that PyMC leaves without its constant, which cancels only against the same prior.
    unnormalised: str | None = None


class Rival(_Scored):
    """One of several models of the same rows. The factor and the difference are against the best by that measure."""

    group: str | None = None
    log_bayes_factor: Number = None
    elpd_difference: Number = None
    elpd_difference_se: Number = None


class Borrowing(Record):
    """A prior fitted to a pooled model's new group. `error` is the fit's in the CDF, and `ess` is by ELIR."""

    source: str
    robust: float
    components: int
    error: float
    ess: float
    informative_ess: float
    unit: str

    @classmethod
    def of(cls, prior: object) -> "Borrowing | None":
        """The record of a borrowed prior, or None for any other."""
        origin = getattr(prior, "origin", None)
        return cls(**origin) if origin else None
