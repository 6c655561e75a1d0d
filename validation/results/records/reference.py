"""The record of the answer that draws are held against."""

from typing import Any, Literal

from conjcheck.validation.results.records.base import Number, Record, Summary


class ExactParameter(Summary):
    """One parameter's posterior summary, with its posterior mode and its maximum-likelihood estimate."""

    map: Number = None
    mle: Number = None
    # The Monte Carlo standard error of a weighted mean.
    mcse_mean: Number = None


class Exact(Record):
    """A posterior that was found without MCMC: in closed form, or by the solver."""

    # A closed form's parameters, as a user would state them.
    posterior: dict[str, Any]
    # All that is needed to load the posterior again.
    state: dict[str, Any]
    log_evidence: Number
    quadrature_error: Number = None
    parameters: dict[str, ExactParameter]
    other_estimates: dict[str, Number] = {}
    mle_note: str | None = None
    # The distribution of a new row, whose inputs are `predictive_at`.
    predictive: dict[str, Summary]
    predictive_at: dict[str, Any] = {}
    # For a solved model: how it was solved, and a bound on the error of every marginal CDF.
    method: str | None = None
    error: Number = None
    # A weighted answer's bounds hold 99 times in 100. Only it has the three figures below.
    basis: Literal["exact", "weighted"] = "exact"
    ess: Number = None
    pareto_k: Number = None
    log_evidence_error: Number = None
